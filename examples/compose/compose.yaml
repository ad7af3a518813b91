services:
  pubsub:
    build: ../..
    command: [pubsim, serve, --config, /seed/pubsub.yaml, --data-dir, /data]
    ports: ["127.0.0.1:8085:8085"]
    volumes:
      - ./pubsub.yaml:/seed/pubsub.yaml:ro
      - pubsub-data:/data

  # Put your own service here. It starts once the seed is in.
  app:
    build: ../..
    command: [pubsim, peek, packing]
    environment:
      PUBSUB_EMULATOR_HOST: pubsub:8085
    depends_on:
      pubsub: {condition: service_healthy}

volumes:
  pubsub-data:
