"""Adds what the server adds to Pub/Sub messages, and builds responses from them, without parsing any.

Protobuf lets a later field override an earlier one, so setting a field is appending to the bytes
that the publisher sent. Message IDs have sixteen digits.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache, partial

from pubsim.wire import field_header, int_field

STAMP_BYTES = 32
"""What an ID and a publish time add to a message."""

THREE_DIGITS = tuple(b"%03d" % number for number in range(1000))

_NS_PER_MS = 1_000_000
_header = lru_cache(field_header)


def stamped(bodies: Sequence[bytes], ids: Sequence[int], times_ns: Sequence[int]) -> list[bytes]:
    """Adds each message's ID and publish time, the time cut to milliseconds as in production."""
    return list(map(b"".join, zip(bodies, *_stamps(ids, times_ns), strict=True)))


def publish_response(message_ids: Sequence[int]) -> bytes:
    if isinstance(message_ids, range) and len(message_ids) > 1:
        runs = _spelled(message_ids.start, len(message_ids))
        return b"".join([(b"\x0a\x10" + start).join([b"", *last_digits]) for start, last_digits in runs])
    return b"\x0a\x10%d" * len(message_ids) % tuple(message_ids)


def received_messages(
    bodies: Sequence[bytes],
    ids: Sequence[int],
    times_ns: Sequence[int],
    attempts: Sequence[int],
    ack_head: bytes,
    ack_suffixes: Sequence[bytes],
) -> list[bytes]:
    """Pieces that join into field 1 of a PullResponse. An ack ID is the head and three digits."""
    ack_opening = _header(1, len(ack_head) + 3) + ack_head
    # Six pieces a message, filled in by column so that no Python runs per message.
    pieces = [ack_opening] * (6 * len(bodies))
    sizes, ack_size = map(len, bodies), len(ack_opening) + 3
    if attempts.count(attempts[0]) == len(attempts):
        pieces[0::6] = map(_opening_by_size(ack_size, attempts[0]), sizes)
    else:
        pieces[0::6] = map(partial(_opening, ack_size), attempts, sizes)
    pieces[1::6] = bodies
    pieces[2::6], pieces[3::6] = _stamps(ids, times_ns)
    pieces[5::6] = ack_suffixes
    return pieces


def _stamps(ids: Sequence[int], times_ns: Sequence[int]) -> tuple[list[bytes], list[bytes]]:
    """Each in two pieces, since most of the first is the same for neighbouring messages."""
    if not (isinstance(ids, range) and len(ids) > 1 and times_ns.count(times_ns[0]) == len(ids)):
        return [_time_and_id_header(ns // _NS_PER_MS) for ns in times_ns], [b"%d" % each for each in ids]
    heads: list[bytes] = []
    tails: list[bytes] = []
    for start, last_digits in _spelled(ids.start, len(ids)):
        heads += [_time_and_id_header(times_ns[0] // _NS_PER_MS) + start] * len(last_digits)
        tails += last_digits
    return heads, tails


@lru_cache(maxsize=8)
def _opening_by_size(ack_field_size: int, attempt: int) -> Callable[[int], bytes]:
    return lru_cache(maxsize=4096)(partial(_opening, ack_field_size, attempt))


@lru_cache(maxsize=4096)
def _opening(ack_field_size: int, attempt: int, body_size: int) -> bytes:
    """A ReceivedMessage up to where its message begins. The ack ID follows the message."""
    record_size = body_size + STAMP_BYTES
    fields = (int_field(3, attempt) if attempt else b"") + field_header(2, record_size)
    return field_header(1, len(fields) + record_size + ack_field_size) + fields


def _spelled(first_id: int, count: int) -> list[tuple[bytes, Sequence[bytes]]]:
    """Consecutive IDs, as runs that differ only in three digits: formatting each costs more than its copy."""
    thousands, rest = divmod(first_id, 1000)
    run = (b"%d" % thousands, THREE_DIGITS[rest : rest + count])
    taken = 1000 - rest
    return [run] if count <= taken else [run, *_spelled(first_id + taken, count - taken)]


@lru_cache(maxsize=256)
def _time_and_id_header(publish_time_ms: int) -> bytes:
    seconds, milliseconds = divmod(publish_time_ms, 1000)
    # Zero nanos are written too: nothing else would override a time that the publisher supplied.
    time = b"\x08%b\x10%b" % (_five_bytes(seconds), _five_bytes(milliseconds * _NS_PER_MS))
    return _header(4, len(time)) + time + _header(3, 16)


@lru_cache(maxsize=2048)
def _five_bytes(value: int) -> bytes:
    """A varint may be longer than it needs to be, which gives every stamp the same size."""
    return bytes([*(value >> shift & 0x7F | 0x80 for shift in (0, 7, 14, 21)), value >> 28])
