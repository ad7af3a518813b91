"""Lets a large Pub/Sub message be checked without its data being copied, as every parse does."""

_DATA_TAG = 0x0A
_LONGEST_LENGTH_BYTES = 4


def with_short_data(record: bytes) -> bytes:
    """The message with its data cut to one byte.

    Every client writes the data first. Any other message is left as it is.
    """
    size = 0
    if record and record[0] == _DATA_TAG:
        for count, byte in enumerate(record[1 : 1 + _LONGEST_LENGTH_BYTES]):
            size |= (byte & 0x7F) << 7 * count
            if byte < 0x80:
                if size and (end := 2 + count + size) <= len(record):
                    return b"\x0a\x01" + record[end - 1 :]
                break
    return record
