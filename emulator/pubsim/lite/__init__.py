"""The rules of Pub/Sub Lite."""
