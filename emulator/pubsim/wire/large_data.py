"""Lets large Pub/Sub messages be checked without their data being copied, as every parse does."""

from pubsim.wire import bytes_field

_DATA_TAG = _TOPIC_TAG = 0x0A
_MESSAGES_TAG = 0x12
_LONGEST_LENGTH_BYTES = 4
_LARGE_BYTES = 32 << 10


def cut_large_messages(request: bytes) -> tuple[list[bytes], bytes] | None:
    """A PublishRequest's messages, and the request with their data cut short. None unless all are large."""
    records, fields, at = [], [], 0
    while len(request) > _LARGE_BYTES and (span := _value_at(request, at)):
        start, end = span
        if request[at] == _MESSAGES_TAG and end - start > _LARGE_BYTES:
            records.append(request[start:end])
            fields.append(bytes_field(2, with_short_data(records[-1])))
        elif request[at] == _TOPIC_TAG and len(fields) == len(records):
            fields.append(request[at:end])
        else:
            break
        if (at := end) == len(request):
            return records, b"".join(fields)
    return None


def with_short_data(record: bytes) -> bytes:
    """The message with its data cut to one byte.

    Every client writes the data first. Any other message is left as it is.
    """
    start, end = _value_at(record, 0) or (0, 0)
    return b"\x0a\x01" + record[end - 1 :] if end > start and record[0] == _DATA_TAG else record


def _value_at(message: bytes, at: int) -> tuple[int, int] | None:
    """Where a value begins and ends, if a tag of one byte and a length stand at that place."""
    size = 0
    for count, byte in enumerate(message[at + 1 : at + 1 + _LONGEST_LENGTH_BYTES]):
        size |= (byte & 0x7F) << 7 * count
        if byte < 0x80:
            start = at + 2 + count
            return (start, start + size) if start + size <= len(message) else None
    return None
