"""What a partition keeps in memory about a batch, so that sizes and times need no look at its records."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from pubsim import wire
from pubsim.core import times
from pubsim.lite.partitions.messages import Messages, sequenced
from pubsim.storage.batch import Batch
from pubsim.storage.spill import joined_records, running_sums


def describe_event_times(messages: Messages, publish_time_ns: int) -> bytes:
    """A batch's earliest and latest event time. As text, since a time may not fit 64 bits."""
    times_ns = messages.event_times_ns
    if not times_ns:
        return b""
    if len(times_ns) < len(messages.records):
        times_ns = [*times_ns, publish_time_ns]
    return b"%d %d" % (min(times_ns), max(times_ns))


class BatchIndex:
    __slots__ = ("_sums", "batch", "bytes_before", "earliest_event_ns", "latest_event_ns", "messages_before")

    def __init__(self, batch: Batch, sizes: Sequence[int] = ()) -> None:
        """Without `sizes` they are read from the records when first needed, so that a restart reads none."""
        self.batch = batch
        self._sums = running_sums(sizes) if sizes else None
        self.earliest_event_ns = self.latest_event_ns = batch.publish_time_ns
        if batch.details:
            self.earliest_event_ns, self.latest_event_ns = map(int, batch.details.split())
        self.messages_before = self.bytes_before = 0
        """Running totals of the partition, so that any range's totals are a subtraction."""

    @property
    def sums(self) -> Sequence[int]:
        """`sums[i]` is the quota bytes of the batch's first i messages."""
        if self._sums is None:
            self._sums = running_sums([item.size_bytes for item in self._read(0, len(self.batch.records))])
        return self._sums

    def index_of(self, offset: int) -> int:
        """How many of its messages come before the offset."""
        return min(max(0, offset - self.batch.first_offset), len(self.batch.records))

    def count_covering(self, size_bytes: int) -> int:
        """How many of its first messages it takes to make up that many bytes, or else all."""
        return min(bisect_left(self.sums, size_bytes), len(self.batch.records)) if size_bytes > 0 else 0

    def event_times_ns(self, start: int, end: int) -> list[int]:
        """By index in the batch. A message with no event time has its publish time."""
        if self.earliest_event_ns == self.latest_event_ns:
            return [self.earliest_event_ns] * (end - start)
        return [
            times.nanoseconds(item.message.event_time)
            if item.message.HasField("event_time")
            else self.batch.publish_time_ns
            for item in self._read(start, end)
        ]

    def _read(self, start: int, end: int) -> Sequence[wire.lite.SequencedMessage]:
        return sequenced(joined_records(self.batch, start, end))


@dataclass(slots=True)
class ReadRange:
    """The messages for one response. Their records are read only once it is known that they may go."""

    end_offset: int
    count: int = 0
    quota_bytes: int = 0
    pieces: list[tuple[Batch, int, int]] = field(default_factory=list)

    def fill(
        self, unread: Iterable[BatchIndex], most_messages: int, most_bytes: int, wanted_bytes: int
    ) -> bool:
        """Takes what fits, and says whether any is left. One message alone may exceed `wanted_bytes`."""
        for batch_index in unread:
            sums, start = batch_index.sums, batch_index.index_of(self.end_offset)
            room = wanted_bytes - self.quota_bytes
            if not self.count:
                room = max(room, sums[start + 1] - sums[start])
            room = min(room, most_bytes - self.quota_bytes)
            whole = len(sums) - 1
            end = whole if sums[whole] - sums[start] <= room else bisect_right(sums, sums[start] + room) - 1
            end = min(end, start + most_messages - self.count)
            if end > start:
                self.pieces.append((batch_index.batch, start, end))
                self.count += end - start
                self.quota_bytes += sums[end] - sums[start]
                self.end_offset = batch_index.batch.first_offset + end
            if end < whole:
                return True
        return False

    def chunks(self) -> list[bytes]:
        return [joined_records(*piece) for piece in self.pieces]
