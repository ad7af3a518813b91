projects:
  shop:
    topics:
      orders:
        subscriptions:
          packing:
        messages:
          - data: {id: 1, size: 38}
            attributes: {kind: shoe}
