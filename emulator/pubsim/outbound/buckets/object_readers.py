"""Reads an object as messages, in bounded memory. This runs on a worker thread."""

import codecs
import itertools
from collections.abc import Callable, Iterator
from typing import Any, BinaryIO

from pubsim.core import wire
from pubsim.core.text import cut_to_bytes
from pubsim.pubsub import messages
from pubsim.pubsub.schemas.avro import without_logical_types

# Room for the topic's name, beside the largest message in a request.
_MAX_RECORD_BYTES = messages.MAX_REQUEST_BYTES - 1000
_CHUNK_BYTES = 1 << 20

Warn = Callable[[str], object]


def read_batches(file: BinaryIO, source: wire.Proto, skip: int, warn: Warn) -> Iterator[list[bytes]]:
    """Serialized PubsubMessages, after the first `skip`. What precedes a damaged part is still given."""
    batch: list[bytes] = []
    size_bytes = 0
    for record in itertools.islice(_records(file, source, warn), skip, None):
        if batch and (len(batch) == messages.MAX_MESSAGES or size_bytes + len(record) > _CHUNK_BYTES):
            yield batch
            batch, size_bytes = [], 0
        batch.append(record)
        size_bytes += len(record)
    if batch:
        yield batch


def _records(file: BinaryIO, source: wire.Proto, warn: Warn) -> Iterator[bytes]:
    kind = source.WhichOneof("input_format")
    records: Iterator[bytes]
    if kind == "text_format":
        records = map(_with_data, _pieces(file, source.text_format.delimiter.encode(), warn))
    else:
        records = map(_with_data, _avro_data(file)) if kind == "avro_format" else _exported(file)
    try:
        for record in filter(None, records):
            if len(record) > _MAX_RECORD_BYTES:
                warn("has a record of over 10 MB, which is skipped")
            else:
                yield record
    # A damaged Avro file makes its reader raise almost anything.
    except Exception as error:
        warn(f"cannot be read as {kind} ({type(error).__name__}: {error}), so the rest of it is skipped")


def _with_data(data: bytes) -> bytes:
    return data and wire.bytes_field(1, data)


def _pieces(file: BinaryIO, delimiter: bytes, warn: Warn) -> Iterator[bytes]:
    rest, chunk = b"", file.read(_CHUNK_BYTES)
    if chunk.startswith((codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        warn("starts with a byte order mark, which stays in its first message, as in production")
    if delimiter == b"\n" and b"\r\n" in chunk:
        warn(
            r"has CRLF line ends, so its messages end in \r, as in production; a delimiter of \r\n avoids it"
        )
    while chunk:
        *pieces, rest = (rest + chunk).split(delimiter)
        yield from pieces
        if len(rest) > 2 * _MAX_RECORD_BYTES:
            # Still too long to be published, but no longer growing.
            rest = rest[-_MAX_RECORD_BYTES - len(delimiter) :]
        chunk = file.read(_CHUNK_BYTES)
    yield rest


def _avro_data(file: BinaryIO) -> Iterator[bytes]:
    """Each record's own bytes: decoding and encoding again could change a union's branch."""
    import fastavro

    blocks: Any = fastavro.block_reader(file)
    schema = without_logical_types(fastavro.parse_schema(blocks.writer_schema, _ignore_default_error=True))
    for block in blocks:
        encoded, start = block.bytes_.getvalue(), 0
        for _ in range(block.num_records):
            fastavro.schemaless_reader(block.bytes_, schema, None)
            yield encoded[start : (start := block.bytes_.tell())]


def _exported(file: BinaryIO) -> Iterator[bytes]:
    import fastavro

    record: Any
    for record in fastavro.reader(file):
        if not isinstance(record, dict) or not isinstance(record.get("data"), bytes):
            raise ValueError("a record has no data field of bytes")
        attributes = {
            cut_to_bytes(key, messages.MAX_KEY_BYTES): cut_to_bytes(value, messages.MAX_VALUE_BYTES)
            for key, value in itertools.islice(record.get("attributes", {}).items(), messages.MAX_ATTRIBUTES)
        }
        yield wire.pubsub.PubsubMessage(data=record["data"], attributes=attributes).SerializeToString()
