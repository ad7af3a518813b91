"""Reads an object as messages, in bounded memory and in short steps. This runs on a worker thread."""

from __future__ import annotations

import codecs
import io
import itertools
from collections.abc import Callable, Iterator
from typing import Any, BinaryIO, TypeAlias

from pubsim import wire
from pubsim.connectors.buckets.avro_reader import AvroReader
from pubsim.core.errors import excerpt
from pubsim.core.text import cut_to_bytes
from pubsim.pubsub import messages
from pubsim.pubsub.schemas.avro import without_logical_types
from pubsim.pubsub.schemas.definition import Mismatch

# Room for the topic's name, beside the largest message in a request.
_MAX_RECORD_BYTES = messages.MAX_REQUEST_BYTES - 1000
_CHUNK_BYTES = 1 << 20
_MAX_AVRO_VALUES = messages.MAX_REQUEST_BYTES
# Fewer, since these are built in memory. An exported message has about a hundred at most.
_MAX_EXPORTED_VALUES = 100_000

Source: TypeAlias = "wire.pubsub.IngestionDataSourceSettings.CloudStorage"
Warn: TypeAlias = Callable[[str], object]


def read_batches(file: BinaryIO, source: Source, skip: int, warn: Warn) -> Iterator[list[bytes]]:
    """Serialized PubsubMessages, after the first `skip`. What precedes a damaged part is still given.

    A batch is empty if a step's work gave no message. The caller can then stop, or serve another topic.
    """
    batch: list[bytes] = []
    size_bytes = 0
    for record in _records(file, source, warn):
        if record is not None and (skip := skip - 1) >= 0:
            continue
        if record is None or len(batch) == messages.MAX_MESSAGES or size_bytes + len(record) > _CHUNK_BYTES:
            yield batch
            batch, size_bytes = [], 0
        if record is not None:
            batch.append(record)
            size_bytes += len(record)
    if batch:
        yield batch


def _records(file: BinaryIO, source: Source, warn: Warn) -> Iterator[bytes | None]:
    """None ends a step."""
    kind = source.WhichOneof("input_format")
    try:
        records: Iterator[bytes | None]
        if kind == "text_format":
            records = map(_with_data, _pieces(file, source.text_format.delimiter.encode(), warn))
        elif kind == "avro_format":
            # Each record's own bytes: decoding and encoding again could change a union's branch.
            records = map(_with_data, AvroReader(file).records(_MAX_AVRO_VALUES, warn))
        else:
            records = _exported(AvroReader(file), warn)
        for record in records:
            if record and len(record) > _MAX_RECORD_BYTES:
                warn("has a record of over 10 MB, which is skipped")
            elif record != b"":
                yield record
    # Each codec has errors of its own.
    except Exception as error:
        reason = error if isinstance(error, Mismatch) else f"{type(error).__name__}: {excerpt(str(error))}"
        warn(f"cannot be read as {kind} ({reason}), so the rest of it is skipped")


def _with_data(data: bytes | None) -> bytes | None:
    return data and wire.bytes_field(1, data)


def _pieces(file: BinaryIO, delimiter: bytes, warn: Warn) -> Iterator[bytes | None]:
    rest, chunk = b"", file.read(_CHUNK_BYTES)
    if chunk.startswith((codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        warn("starts with a byte order mark, which stays in its first message, as in production")
    if delimiter == b"\n" and b"\r\n" in chunk:
        warn(r"has CRLF line ends, so its messages end in \r, as in production")
    while chunk:
        *pieces, rest = (rest + chunk).split(delimiter)
        yield from pieces
        if len(rest) > 2 * _MAX_RECORD_BYTES:
            # Still too long to be published, but no longer growing.
            rest = rest[-_MAX_RECORD_BYTES - len(delimiter) :]
        if chunk := file.read(_CHUNK_BYTES):
            yield None
    yield rest


def _exported(reader: AvroReader, warn: Warn) -> Iterator[bytes | None]:
    import fastavro

    schema = without_logical_types(reader.schema)
    for encoded in reader.records(_MAX_EXPORTED_VALUES, warn):
        yield encoded and _message(fastavro.schemaless_reader(io.BytesIO(encoded), schema, None))


def _message(record: Any) -> bytes:
    if not isinstance(record, dict) or not isinstance(record.get("data"), bytes):
        raise Mismatch("a record has no data field of bytes")
    attributes = {
        cut_to_bytes(key, messages.MAX_KEY_BYTES): cut_to_bytes(value, messages.MAX_VALUE_BYTES)
        for key, value in itertools.islice(record.get("attributes", {}).items(), messages.MAX_ATTRIBUTES)
    }
    return wire.pubsub.PubsubMessage(data=record["data"], attributes=attributes).SerializeToString()
