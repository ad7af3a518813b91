projects:
  shop:
    buckets:
      uploads:
        notifications:
          - {topic: files, eventTypes: [OBJECT_FINALIZE]}
      rejects:
    topics:
      files:
        subscriptions:
          importer:
            filter: 'hasPrefix(attributes.objectId, "orders/")'
            deadLetterPolicy: {deadLetterTopic: failed-files, maxDeliveryAttempts: 5}
      failed-files:
        subscriptions:
          archive:
            cloudStorageConfig: {bucket: rejects, filenameSuffix: .json, maxDuration: 60s}
