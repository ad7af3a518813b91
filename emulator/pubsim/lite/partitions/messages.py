"""Lite messages as bytes: their size for quota, and the form in which they are stored.

A stored record is one `messages` field of a MessageResponse, whole, so a response is records joined.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import repeat
from operator import add

from pubsim import wire
from pubsim.core import times
from pubsim.storage.spill import PackedRecords

MIN_QUOTA_BYTES = 256
EVENT_TIME_BYTES = 12
_BYTES = [bytes([value]) for value in range(256)]


@dataclass(slots=True)
class Messages:
    """Serialized PubSubMessages on their way in."""

    records: list[bytes]
    sizes: list[int]
    """Quota bytes."""
    event_times_ns: list[int]
    """Of those messages that have one."""

    @classmethod
    def measured(cls, records: list[bytes], columns: wire.views.LiteColumns | None = None) -> Messages:
        """A caller that has already parsed the records as `columns` saves doing so again."""
        if columns is None:
            columns = wire.views.LiteColumns.FromString(b"".join(records))
        return cls(records, _quota_sizes(records, columns), list(map(times.nanoseconds, columns.event_times)))

    def extend(self, more: Messages) -> None:
        self.records += more.records
        self.sizes += more.sizes
        self.event_times_ns += more.event_times_ns


@dataclass(slots=True)
class PublishRequest:
    """Stands in for Google's type of that name."""

    kind: str | None
    initial_request: wire.lite.InitialPublishRequest
    first_sequence: int
    messages: Messages
    size_bytes: int

    @classmethod
    def parse(cls, request: bytes) -> PublishRequest:
        raw = wire.views.RawLitePublishRequest.FromString(request)
        columns = wire.views.LitePublishColumns.FromString(request).batch.messages
        batch = raw.message_publish_request
        messages = Messages.measured(batch.messages[:], columns)
        kind = raw.WhichOneof("request_type")
        # Only an opening request keeps a part of `raw`, which would hold a second copy of the messages.
        initial = raw.initial_request if kind == "initial_request" else _NO_INITIAL_REQUEST
        return cls(kind, initial, batch.first_sequence_number, messages, len(request))


_NO_INITIAL_REQUEST = wire.lite.InitialPublishRequest()


def _quota_sizes(records: Sequence[bytes], columns: wire.views.LiteColumns) -> list[int]:
    count = len(records)
    if max(map(len, records), default=0) <= MIN_QUOTA_BYTES - EVENT_TIME_BYTES:
        return [MIN_QUOTA_BYTES] * count
    data, keys, timed = columns.data, columns.keys, len(columns.event_times)
    # Columns line up with messages only when a field is in all of them or in none.
    if len(data) == count and len(keys) in (0, count) and timed in (0, count):
        attributes = _uniform_attribute_sizes(records, columns) if columns.HasField("attributes") else ()
        if attributes is not None:
            sizes = list(map(len, data))
            for column in (list(map(len, keys)), attributes, [EVENT_TIME_BYTES] * timed):
                if column:
                    sizes = list(map(add, sizes, column))
            return sizes if min(sizes) >= MIN_QUOTA_BYTES else [max(size, MIN_QUOTA_BYTES) for size in sizes]
    return [_quota_size(record) for record in records]


def _uniform_attribute_sizes(records: Sequence[bytes], columns: wire.views.LiteColumns) -> list[int] | None:
    """None unless every message has the same attribute keys."""
    keys, values = columns.attributes.keys[:], columns.attributes.values
    width = len(set(keys))
    # A key is in a message at most once, so this many keys means that each message has them all.
    if len(keys) != width * len(records) or len(values) != len(keys) or not width:
        return None
    shared = len("".join(keys[:width]).encode())
    lengths = iter(_value_sizes(values))
    return [shared + sum(row) for row in zip(*[lengths] * width, strict=True)]


def _value_sizes(attribute_values: Sequence[wire.views.LiteColumns.Values]) -> list[int]:
    return [len(b"".join(each.values[:])) for each in attribute_values]


def _quota_size(record: bytes) -> int:
    message = wire.views.LiteColumns.FromString(record)
    attributes = message.attributes
    size = sum(map(len, message.data[:] + message.keys[:]))
    size += len("".join(attributes.keys[:]).encode()) + sum(_value_sizes(attributes.values))
    return max(MIN_QUOTA_BYTES, size + (EVENT_TIME_BYTES if message.event_times else 0))


def stamp(messages: Messages, first_offset: int, publish_time_ns: int) -> PackedRecords:
    """Wraps each message with its size, publish time and offset, in one join.

    The offset comes last. A run of 128 offsets shares all of its varint but the first byte.
    """
    published = wire.bytes_field(2, times.timestamp(publish_time_ns).SerializeToString())
    pieces: list[bytes] = []
    lengths: list[int] = []
    while (start := len(lengths)) < len(messages.records):
        high, low = divmod(first_offset + start, 128)
        end = start + 128 - low
        records, sizes = messages.records[start:end], messages.sizes[start:end]
        before, after = _cursor_field_around(high)
        trailer_bytes = len(published) + len(before) + 1 + len(after)
        headers, totals = zip(*map(_header, map(len, records), sizes, repeat(trailer_bytes)), strict=True)
        run = [b"", b"", published + before, b"", after] * len(records)
        run[0::5], run[1::5] = headers, records
        first_byte = low + (128 if high else 0)
        run[3::5] = _BYTES[first_byte : first_byte + len(records)]
        pieces += run
        lengths += totals
    return PackedRecords(b"".join(pieces), lengths)


@lru_cache(maxsize=1024)
def _cursor_field_around(high: int) -> tuple[bytes, bytes]:
    """What goes before and after the first byte of an offset with these upper bits."""
    rest = wire.varint(high) if high else b""
    return wire.field_header(1, 2 + len(rest)) + b"\x08", rest


@lru_cache(maxsize=16_384)
def _header(message_bytes: int, quota_bytes: int, trailer_bytes: int) -> tuple[bytes, int]:
    """What goes before a message, and the length of the whole record."""
    fields = wire.int_field(4, quota_bytes) + wire.field_header(3, message_bytes)
    header = wire.field_header(1, len(fields) + message_bytes + trailer_bytes) + fields
    return header, len(header) + message_bytes + trailer_bytes


def sequenced(joined: bytes) -> Sequence[wire.lite.SequencedMessage]:
    """The SequencedMessages in stored records."""
    return wire.lite.MessageResponse.FromString(joined).messages


def messages_response(chunks: list[bytes]) -> bytes:
    """A SubscribeResponse of stored records."""
    return b"".join([wire.field_header(3, sum(map(len, chunks))), *chunks])
