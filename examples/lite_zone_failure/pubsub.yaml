projects:
  shop:
    lite:
      us-central1:
        reservations:
          shared: {throughputCapacity: 8}
        topics:
          clicks:
            reservationConfig: {throughputReservation: shared}
            subscriptions:
              analytics:
