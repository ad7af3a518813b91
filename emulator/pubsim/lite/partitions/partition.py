"""One partition: its log, what it retains, and who is told when it grows."""

from collections import Counter
from collections.abc import Iterator
from typing import Protocol

from pubsim import wire
from pubsim.core.clock import Timer
from pubsim.core.deferred import Deferred, Eventually, attempt, then
from pubsim.core.errors import ApiError, Code, Unavailable
from pubsim.core.signal import Signal
from pubsim.lite.capacity import FlowState, Limit, Meter, TokenBucket, Usage
from pubsim.lite.context import Context
from pubsim.lite.names import missing
from pubsim.lite.partitions.batch_index import BatchIndex, describe_event_times
from pubsim.lite.partitions.idempotence import Producers
from pubsim.lite.partitions.log import PartitionLog
from pubsim.lite.partitions.messages import Messages, stamp
from pubsim.lite.partitions.replication import ReplicatedLog
from pubsim.storage.batch import Batch
from pubsim.storage.log import WriteFailed
from pubsim.storage.placement import Placement

TABLE = "lite_partitions"


class ParentTopic(Protocol):
    name: str
    placement: Placement
    retention_bytes: int
    retention_ns: int
    shared_publish_limits: tuple[Limit, ...]
    shared_subscribe_limits: tuple[Limit, ...]
    on_published: Signal[int, Batch]

    @property
    def available(self) -> bool: ...

    def check_available(self) -> None: ...

    def messages_evicted(self) -> None: ...


class Partition:
    def __init__(self, context: Context, topic: ParentTopic, number: int, log_id: int) -> None:
        runtime = context.runtime
        self.topic = topic
        self.number = number
        log_class = ReplicatedLog if topic.placement.copies_later else PartitionLog
        self.log = log_class(context.store, log_id, topic.placement)
        self.next_offset = 0
        """Above `head` while writes are on their way."""
        self.tail = 0
        """Nothing before this offset is retained."""
        self.has_event_times = False
        self.on_readable: Signal[()] = Signal()
        """Told when there may be more to read."""
        self.on_lost: Signal[BatchIndex] = Signal()
        """Told of a batch that storage lost after it was accepted."""
        self.publishers: dict[Meter, None] = {}
        self.producers = Producers(context.journal, log_id)
        self.publish_limit = Limit(TokenBucket(runtime, FlowState.NO_PARTITION_CAPACITY), Usage(runtime))
        self.subscribe_limit = Limit(TokenBucket(runtime, FlowState.NO_PARTITION_CAPACITY), Usage(runtime))
        self.published_messages = self.published_quota_bytes = self.published_raw_bytes = 0
        self.publish_requests: Counter[Code] = Counter()
        self._context = context
        self._indexes: dict[int, BatchIndex] = {}
        self._total_messages = self._total_bytes = self._evicted_bytes = 0
        self._expiry: Timer | None = None
        self._dropped = False

    @property
    def head(self) -> int:
        return self.log.stored_end

    @property
    def retained_bytes(self) -> int:
        return self._total_bytes - self._evicted_bytes

    def publish_limits(self) -> tuple[Limit, ...]:
        return (self.publish_limit, *self.topic.shared_publish_limits)

    def subscribe_limits(self) -> tuple[Limit, ...]:
        return (self.subscribe_limit, *self.topic.shared_subscribe_limits)

    def restore(self, row: bytes) -> None:
        saved = wire.stored.LitePartition.FromString(row)
        self.log.restore()
        for batch in self.log.batches.values():
            self._index(BatchIndex(batch))
        self.next_offset = self.log.stored_end = max(self.head, saved.next_offset)
        self.tail = saved.tail
        self._evicted_bytes = self.totals_before(self.tail)[1]

    def check_writable(self) -> None:
        self.topic.check_available()
        self._context.journal.check_writable()
        try:
            self._context.spill.make_room()
        except Unavailable as error:
            # Clients retry this status without a word, so the log has to tell.
            self._context.runtime.warn_once(f"Refusing Lite publishes. {error.message}")
            raise

    def append(self, messages: Messages) -> Eventually[None]:
        """Stores the messages from `next_offset` on. Call `check_writable` first."""
        now_ns = self._context.runtime.clock.now_ns()
        records = stamp(messages, self.next_offset, now_ns)
        batch = Batch(
            self.next_offset, records, sum(messages.sizes), now_ns, describe_event_times(messages, now_ns)
        )
        batch_index = BatchIndex(batch, messages.sizes)
        raw_bytes = sum(map(len, messages.records))
        self.next_offset = batch.end_offset
        self._save()
        outcome: Deferred[None] = Deferred()

        def stored(_: None) -> None:
            if self._dropped:
                raise missing(self.topic.name)
            if batch.first_offset < self.tail:
                # The partition was emptied during the write.
                return
            self.log.add(batch)
            self.published_messages += len(records)
            self.published_quota_bytes += batch.size_bytes
            self.published_raw_bytes += raw_bytes
            self._index(batch_index)
            self._context.spill.add(records)
            self.topic.on_published.emit(self.number, batch)
            # Readers that keep up get even a batch that is larger than the partition.
            self.on_readable.emit()
            self._evict()

        def failed(error: ApiError) -> None:
            if isinstance(error, WriteFailed):
                self.on_lost.emit(batch_index)
            outcome.fail(error)

        attempt(lambda: then(self.log.append(batch), stored), outcome.resolve, failed)
        return outcome

    def indexes_from(self, offset: int) -> Iterator[BatchIndex]:
        """What is retained at or after the offset, whether in reach or not."""
        offset = max(offset, self.tail)
        if offset in self._indexes:
            # A reader that keeps up needs one batch and no search.
            batch_index = self._indexes[offset]
            yield batch_index
            offset = batch_index.batch.end_offset
        if offset < self.head:
            for batch in self.log.read_from(offset):
                yield self._indexes[batch.first_offset]

    def readable_from(self, offset: int) -> Iterator[BatchIndex]:
        """Stops at the first batch with no copy in reach, since nothing may overtake it."""
        for batch_index in self.indexes_from(offset):
            if not self.log.in_reach(batch_index.batch):
                return
            yield batch_index

    def was_stored(self, offset: int) -> bool:
        batch_index = next(self.indexes_from(offset), None)
        return offset < self.tail or (batch_index is not None and batch_index.batch.first_offset <= offset)

    def totals_before(self, offset: int) -> tuple[int, int]:
        """Messages and quota bytes, from a start of no meaning: subtract two of these."""
        batch_index = next(self.indexes_from(offset), None)
        if batch_index is None:
            return self._total_messages, self._total_bytes
        index = batch_index.index_of(max(offset, self.tail))
        # After a restart, the first use of `sums` reads the batch from disk.
        size_bytes = batch_index.sums[index] if index else 0
        return batch_index.messages_before + index, batch_index.bytes_before + size_bytes

    def apply_retention(self) -> None:
        self._cancel_expiry()
        self._evict()

    def empty(self) -> None:
        """Drops its messages and figures. Its offsets go on, and so do its publishers' sequence numbers."""
        self._drop_messages()
        self.tail = self.log.stored_end = self.next_offset
        self.published_messages = self.published_quota_bytes = self.published_raw_bytes = 0
        self._total_messages = self._total_bytes = self._evicted_bytes = 0
        self.publish_requests.clear()
        self.publish_limit.usage.clear()
        self.subscribe_limit.usage.clear()
        self._save()

    def drop(self) -> None:
        self._dropped = True
        self._drop_messages()
        self.producers.drop()
        self._context.journal.delete(TABLE, str(self.log.id))

    def _drop_messages(self) -> None:
        self._cancel_expiry()
        self._context.spill.release(self.log.batches.values())
        self._indexes.clear()
        self.log.drop()

    def _index(self, batch_index: BatchIndex) -> None:
        batch = batch_index.batch
        batch_index.messages_before, batch_index.bytes_before = self._total_messages, self._total_bytes
        self._total_messages += len(batch.records)
        self._total_bytes += batch.size_bytes
        self._indexes[batch.first_offset] = batch_index
        self.has_event_times |= bool(batch.details)

    def _evict(self) -> None:
        """Drops the oldest messages while they are too old or too many, and waits for the next to age."""
        limit_bytes, period_ns = self.topic.retention_bytes, self.topic.retention_ns
        if self.retained_bytes <= limit_bytes and (self._expiry is not None or not period_ns):
            return
        clock, tail = self._context.runtime.clock, self.tail
        gone: list[Batch] = []
        for batch_index in self.indexes_from(tail):
            batch = batch_index.batch
            expired = period_ns and batch.publish_time_ns + period_ns <= clock.now_ns()
            excess = self._total_bytes - batch_index.bytes_before - limit_bytes
            count = (
                len(batch.records)
                if expired or excess >= batch.size_bytes
                else batch_index.count_covering(excess)
            )
            if count:
                self.tail = max(self.tail, batch.first_offset + count)
            if count < len(batch.records):
                if period_ns and self._expiry is None:
                    self._expiry = clock.call_at(batch.publish_time_ns + period_ns, self.apply_retention)
                break
            gone.append(batch)
        for batch in gone:
            self.log.remove(batch)
            del self._indexes[batch.first_offset]
        if self.tail != tail:
            self._evicted_bytes = self.totals_before(self.tail)[1]
            self._context.spill.release(gone)
            self._save()
            self.topic.messages_evicted()
            # What a reader was waiting behind may be gone.
            self.on_readable.emit()

    def _cancel_expiry(self) -> None:
        if self._expiry is not None:
            self._expiry.cancel()
            self._expiry = None

    def _save(self) -> None:
        self._context.journal.put(TABLE, str(self.log.id), self._encode)

    def _encode(self) -> bytes:
        row = wire.stored.LitePartition(next_offset=self.next_offset, tail=self.tail)
        return row.SerializeToString()
