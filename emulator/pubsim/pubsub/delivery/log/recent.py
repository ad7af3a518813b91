"""A topic's latest messages, kept whether or not any reader wants them, and a walk over all that it has."""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Sequence

from pubsim.pubsub.delivery.log import bits
from pubsim.pubsub.delivery.log.budget import Budget, Holder
from pubsim.pubsub.delivery.log.segment import Part, Segment
from pubsim.pubsub.delivery.log.segment_log import SegmentLog
from pubsim.storage.batch import Batch

MAX_RECENT_BYTES = 32 << 20

_SMALL_BYTES = 8 << 10
_PACKED_BYTES = 64 << 10
# What a batch takes beside its data until it is packed, as measured on CPython.
_BATCH_BYTES = 340
_RECORD_BYTES = 60

MayMatch = Callable[[bytes, Sequence[int]], bool]
"""Is shown some messages end to end, and their IDs, so that a search can rule them out unparsed."""


class RecentMessages(Holder):
    """Every message from the first that it still has. Its segments are its own, so none is compacted."""

    def __init__(self, budget: Budget, log: SegmentLog) -> None:
        super().__init__(budget)
        self.dropped = 0
        """How many published messages it has let go."""
        self._log = log
        self._segments: list[Segment] = []
        self._unpacked: list[Batch] = []
        """The latest small publishes. Packing many at once costs far less than adding each to a segment."""
        self._unpacked_count = self._unpacked_bytes = 0

    def add(self, batch: Batch, addressee: int, stored: Segment | None) -> None:
        """`stored` is the segment that the log has just put the batch in."""
        count, small = len(batch.records), batch.size_bytes <= _SMALL_BYTES and not addressee
        if not small or self._unpacked_bytes > _PACKED_BYTES or self._unpacked_count + count > bits.WIDTH:
            self._pack()
        if small:
            size_bytes = _BATCH_BYTES + _RECORD_BYTES * count + batch.size_bytes
            self._unpacked.append(batch)
            self._unpacked_count += count
            self._unpacked_bytes += size_bytes
        else:
            segment = stored.copy() if stored and not stored.is_open else Segment(batch, "", addressee)
            self._segments.append(segment)
            size_bytes = segment.memory_bytes
        self.charge(size_bytes)

    def pages(
        self, start_id: int | None, may_match: MayMatch | None, *, newest_first: bool, everything: bool
    ) -> Iterator[Iterable[tuple[int, bytes]]]:
        """IDs and records. The topic may change at any time, and what is published meanwhile is left out.

        `everything` adds older messages that are still stored, and dead letters that were sent back.
        """
        low, high = 0, self._log.stored_end
        if start_id is not None:
            low, high = (low, min(high, start_id + 1)) if newest_first else (start_id, high)
        while part := self._next_part(low, high, newest_first, everything):
            segment, mask = part
            ids = segment.ids_of(mask)
            low, high = (low, ids[0]) if newest_first else (ids[-1] + 1, high)
            if (segment.addressee and not everything) or (may_match and not may_match(segment.packed, ids)):
                yield ()
            else:
                yield list(zip(ids, segment.records(mask), strict=True))[:: -1 if newest_first else 1]

    def find(self, message_id: int) -> bytes | None:
        """The message's record, while it is recent or stored."""
        part = self._next_part(message_id, message_id + 1, False, True)
        return part[0].records(part[1])[0] if part else None

    def _next_part(self, low: int, high: int, newest_first: bool, everything: bool) -> Part | None:
        self._pack()
        first_recent = self._segments[0].id if self._segments else high
        recent = _edge(self._segments, low, high, newest_first)
        if not everything or (recent and newest_first):
            return recent
        return _edge(self._log.stored, low, min(high, first_recent), newest_first) or recent

    def _pack(self) -> None:
        if self._unpacked:
            self._segments.append(segment := Segment.of_publishes(self._unpacked))
            self.charge(segment.memory_bytes - self._take_unpacked())

    def _take_unpacked(self) -> int:
        """Returns what they were charged."""
        size_bytes, self._unpacked = self._unpacked_bytes, []
        self._unpacked_count = self._unpacked_bytes = 0
        return size_bytes

    def _drop_oldest(self) -> int:
        if not self._segments:
            self.dropped += self._unpacked_count
            return self._take_unpacked()
        segment = self._segments.pop(0)
        self.dropped += 0 if segment.addressee else segment.length
        return segment.memory_bytes


def _edge(segments: Sequence[Segment], low: int, high: int, last: bool) -> Part | None:
    """The first or the last segment that has IDs in [low, high), with those messages."""
    if last:
        at = bisect_left(segments, high, key=lambda segment: segment.ids[0]) - 1
    else:
        at = bisect_left(segments, low, key=lambda segment: segment.ids[-1])
    if not 0 <= at < len(segments):
        return None
    mask = segments[at].since_id(low) & ~segments[at].since_id(high)
    return (segments[at], mask) if mask else None
