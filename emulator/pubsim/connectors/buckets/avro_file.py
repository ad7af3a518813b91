"""The bytes of a storage subscription's Avro file. This runs on a worker thread."""

from __future__ import annotations

import io
import json
import os
from typing import Any

from pubsim import wire
from pubsim.connectors.exporter import exported_metadata

METADATA_FIELDS: list[dict[str, Any]] = [
    {"name": "subscription_name", "type": "string"},
    {"name": "message_id", "type": "string"},
    {"name": "publish_time", "type": {"type": "long", "logicalType": "timestamp-micros"}},
    {"name": "attributes", "type": {"type": "map", "values": "string"}},
]
_DATA_FIELD = {"name": "data", "type": "bytes"}
_BLOCK_BYTES = 1 << 16


class AvroFile:
    """An Avro record is its fields end to end, so data that is already encoded goes in untouched."""

    def __init__(self, subscription: str, with_metadata: bool, topic_schema: Any = None) -> None:
        import fastavro

        self._fastavro: Any = fastavro
        self._subscription = subscription
        self._of_topic = topic_schema is not None
        metadata = METADATA_FIELDS if with_metadata else []
        self._metadata = fastavro.parse_schema(_record("Metadata", metadata)) if with_metadata else None
        if topic_schema is None:
            name = "PubsubMessageWithMetadata" if with_metadata else "PubsubMessage"
            self._schema = _record(name, [*metadata, _DATA_FIELD])
        elif with_metadata:
            self._schema = {**topic_schema, "fields": [*topic_schema["fields"], *metadata]}
        else:
            self._schema = topic_schema
        self._marker = os.urandom(16)
        self._blocks: list[bytes] = []
        self._block, self._count = io.BytesIO(), 0

    def add(self, message: wire.pubsub.PubsubMessage, data: bytes) -> None:
        """With a topic's schema, `data` is in Avro's binary encoding. A failure adds nothing."""
        fields = io.BytesIO()
        if self._metadata is not None:
            metadata = exported_metadata(self._subscription, message)
            self._fastavro.schemaless_writer(fields, self._metadata, metadata)
        self._block.writelines(
            (data, fields.getvalue()) if self._of_topic else (fields.getvalue(), _long(len(data)), data)
        )
        self._count += 1
        if self._block.tell() >= _BLOCK_BYTES:
            self._end_block()

    def parts(self) -> list[bytes]:
        if self._count:
            self._end_block()
        # Not by fastavro's writer, which would parse the schema, and refuses some that are valid.
        header = io.BytesIO()
        entries = {"avro.codec": "null", "avro.schema": json.dumps(_unmarked(self._schema))}
        self._fastavro.schemaless_writer(header, {"type": "map", "values": "string"}, entries)
        return [b"Obj\x01", header.getvalue(), self._marker, *self._blocks]

    def _end_block(self) -> None:
        encoded = self._block.getvalue()
        self._blocks += (_long(self._count), _long(len(encoded)), encoded, self._marker)
        self._block, self._count = io.BytesIO(), 0


def _record(name: str, fields: list[dict[str, Any]]) -> dict[str, Any]:
    return {"type": "record", "name": name, "namespace": "com.google.pubsub", "fields": fields}


def _unmarked(schema: Any) -> Any:
    """Without the marks by which fastavro knows a parsed schema."""
    if isinstance(schema, dict):
        return {key: value for key, value in schema.items() if not key.startswith("__")}
    return list(map(_unmarked, schema)) if isinstance(schema, list) else schema


def _long(count: int) -> bytes:
    return wire.varint(count << 1)
