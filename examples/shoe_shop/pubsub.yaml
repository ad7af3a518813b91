projects:
  shop:
    topics:
      orders:
        subscriptions:
          packaging: {filter: 'attributes.kind = "shoe"', ackDeadlineSeconds: 30}
          notify-ordered:
      packages:
        subscriptions:
          shipping:
          notify-packed:
      shipments:
        subscriptions:
          order-status:
          # shop.py makes this a push subscription, once it knows its webhook's port.
          notify-shipped:
