"""Schemas in Avro and Protocol Buffers, and the validation of messages."""
