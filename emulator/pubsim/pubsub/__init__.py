"""The rules of Pub/Sub. They are synchronous and own no sockets."""
