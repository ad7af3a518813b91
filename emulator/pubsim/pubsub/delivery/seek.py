"""Seek: which retained messages make up a subscription's new backlog."""

from collections.abc import Callable, Iterable
from typing import NamedTuple, TypeVar

from pubsim.core.deferred import Eventually, then
from pubsim.pubsub.delivery.log.matching import matching_in
from pubsim.pubsub.delivery.log.reader import Contents, Reader
from pubsim.pubsub.delivery.log.retention import RetentionWindow
from pubsim.pubsub.delivery.log.segment import Part, Segment

T = TypeVar("T")

_FILTERED_ON_THE_LOOP = 5000

_Verdicts = dict[int, tuple[int, int]]
"""By segment: the messages that were tried against the filter, and those that match."""


class SeekEffect(NamedTuple):
    """How many unacked messages a seek drops, acked ones it brings back, and unacked ones it keeps."""

    dropped: int
    restored: int
    kept: int


def effect_of(reader: Reader, contents: Contents) -> SeekEffect:
    after = kept = 0
    for segment, mask in _all_parts(reader, contents):
        after += mask.bit_count()
        kept += (mask & reader.unacked(segment)).bit_count()
    return SeekEffect(reader.count - kept, after - kept, kept)


def retained_since(reader: Reader, windows: Iterable[RetentionWindow | None], time_ns: int) -> Contents:
    """Unacked messages, and acked ones that a window retains."""
    own, first_id = reader.contents(), reader.log.first_id_since(time_ns)
    unacked, cursor = own.parts, own.cursor
    for window in filter(None, windows):
        unacked += (part for part in window.contents().parts if part[0].addressee == reader.id)
        cursor = min(cursor, window.start)
    cursor = max(cursor, first_id)
    parts = []
    for segment, mask in sorted(unacked, key=_in_publish_order):
        covered = 0 if segment.addressee else segment.since_id(cursor)
        if mask := mask & segment.since_id(first_id) & ~covered:
            parts.append((segment, mask))
    return Contents(parts, cursor)


def in_snapshot(reader: Reader, snapshot: RetentionWindow) -> Contents:
    parts, cursor = snapshot.contents()
    return Contents([part for part in parts if part[0].addressee in (0, reader.id)], cursor)


def when_filtered(
    reader: Reader, find_contents: Callable[[], Contents], apply: Callable[[Contents], T]
) -> Eventually[T]:
    """Applies what passes the reader's filter. If that takes a thread, the contents are found anew."""
    matches = reader.filter
    if matches is None:
        return apply(find_contents())

    def finish(verdicts: _Verdicts) -> T:
        parts = []
        for segment, mask in _all_parts(reader, find_contents()):
            tried, matched = verdicts.get(segment.id, (0, 0))
            untried = _unknown(reader, segment, mask) & ~tried
            failing = tried & ~matched | untried & ~matching_in(segment, untried, matches)
            if mask := mask & ~failing:
                parts.append((segment, mask))
        return apply(Contents(parts, reader.log.stored_end))

    unknown = [
        (segment.copy(), untried)
        for segment, mask in _all_parts(reader, find_contents())
        if not segment.is_open and (untried := _unknown(reader, segment, mask))
    ]
    if sum(mask.bit_count() for _, mask in unknown) <= _FILTERED_ON_THE_LOOP:
        return finish({})

    def try_all() -> _Verdicts:
        return {segment.id: (mask, matching_in(segment, mask, matches)) for segment, mask in unknown}

    return then(reader.log.store.runtime.offload("seek", try_all), finish)


def _all_parts(reader: Reader, contents: Contents) -> list[Part]:
    return sorted([*contents.parts, *reader.log.parts(contents.cursor)], key=_in_publish_order)


def _in_publish_order(part: Part) -> int:
    return part[0].id


def _unknown(reader: Reader, segment: Segment, mask: int) -> int:
    """What the reader holds has passed its filter, and a dead letter that was sent back need not."""
    return 0 if segment.addressee else mask & ~reader.unacked(segment)
