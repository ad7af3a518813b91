"""A topic's messages, as the topic sees them: it appends, and sets how long they are retained."""

from collections import OrderedDict
from collections.abc import Callable, Sequence
from typing import NamedTuple

from pubsim import wire
from pubsim.core.deferred import Deferred, Eventually, then
from pubsim.core.signal import Signal
from pubsim.pubsub.delivery.log.budget import Budget
from pubsim.pubsub.delivery.log.compactor import Compactor
from pubsim.pubsub.delivery.log.history import MAX_HISTORY_BYTES, EventKind, History
from pubsim.pubsub.delivery.log.matching import attributes_of, matching
from pubsim.pubsub.delivery.log.reader import Contents, Reader
from pubsim.pubsub.delivery.log.recent import MAX_RECENT_BYTES, RecentMessages
from pubsim.pubsub.delivery.log.retention import RetentionWindow
from pubsim.pubsub.delivery.log.segment import Segment
from pubsim.pubsub.delivery.log.segment_log import SegmentLog
from pubsim.pubsub.delivery.policy import Filter
from pubsim.pubsub.stats import TopicStats
from pubsim.storage.batch import Batch
from pubsim.storage.placement import Placement
from pubsim.storage.store import Room, Store
from pubsim.wire.stamps import STAMP_BYTES, stamped

_CACHED_BYTES = 2 << 20


class Published(NamedTuple):
    """One publish. Its `bodies` are serialized PubsubMessages without their IDs and times."""

    ids: range
    bodies: Sequence[bytes]
    size_bytes: int
    publish_time_ns: int
    zones: tuple[str, ...]
    key: str

    def records(self) -> list[bytes]:
        return stamped(self.bodies, self.ids, [self.publish_time_ns] * len(self.ids))


class TopicLogs:
    """What the logs of all topics share."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self.recent_budget = Budget(store.runtime.settings.max_storage_bytes, MAX_RECENT_BYTES)
        self.history_budget = Budget(store.runtime.settings.max_storage_bytes, MAX_HISTORY_BYTES)
        self.compactor = Compactor(store)
        self._read: OrderedDict[tuple[int, int], tuple[list[bytes], int]] = OrderedDict()
        self._read_bytes = 0

    def read(self, segment: Segment, mask: int) -> list[bytes]:
        """Remembers the latest, since a topic's subscriptions take the same messages one after another."""
        key = segment.id, mask
        if key in self._read:
            return self._read[key][0]
        bodies, size_bytes = segment.bodies(mask), segment.size_of(mask) + 400
        while self._read_bytes > _CACHED_BYTES:
            self._read_bytes -= self._read.popitem(last=False)[1][1]
        self._read[key] = bodies, size_bytes
        self._read_bytes += size_bytes
        return bodies


class TopicLog:
    def __init__(self, logs: TopicLogs, log_id: int, placement: Placement) -> None:
        self.id = log_id
        self.name = placement.names[0]
        self.stats = TopicStats()
        self.retained: RetentionWindow | None = None
        self.on_published: Signal[Published] = Signal()
        self.segments = SegmentLog(logs.store, log_id, placement, logs.compactor)
        self.recent = RecentMessages(logs.recent_budget, self.segments)
        self.history = History(logs.history_budget, logs.store.runtime.clock)
        self.used = False
        """Whether it has ever been given a message, or had a tail. A reset passes over one that has not."""
        self.subscriptions = 0
        self.filtered: dict[Reader, Callable[[Published, int], None]] = {}
        """The readers that have a filter, each with what to tell of the messages that do not match."""
        self._windows: list[Reader] = []
        self._restored: dict[int, Reader] = {}
        """The subscriptions' readers by ID, until `finish_restoring`."""
        self._logs = logs
        self._store = logs.store

    def append(
        self, bodies: Sequence[bytes], key: str, room: Room, addressee: Reader | None = None
    ) -> Eventually[Sequence[int]]:
        """Gives the messages' IDs, once they are stored. With an addressee, no other reader gets them."""
        store, lengths = self._store, list(map(len, bodies))
        size_bytes, self.used = sum(lengths), True
        store.check_room(size_bytes, room)
        details = b""
        if store.journal.durable and (key or addressee):
            details = wire.stored.Batch(
                ordering_key=key, addressee=addressee.id if addressee else 0
            ).SerializeToString()
        first_id, now_ns = store.take_message_ids(len(bodies)), store.runtime.clock.now_ns()
        batch = Batch(first_id, bodies, size_bytes, now_ns, details, lengths=lengths)
        stored = self.segments.append(batch)
        if isinstance(stored, Deferred):
            store.used_bytes += size_bytes
            stored.listen(lambda _: store.free(size_bytes), lambda _: store.free(size_bytes))
        return then(stored, lambda _: self._admit(batch, key, addressee))

    def retain(self, duration_ns: int, start: int | None = None) -> None:
        """A duration of 0 retains nothing. `start` is for a restart."""
        self.retained = self.adjusted(self.retained, duration_ns, start)

    def adjusted(
        self, window: RetentionWindow | None, duration_ns: int, start: int | None
    ) -> RetentionWindow | None:
        """The window that a changed setting calls for. A new one begins at `start`, or else now."""
        if not duration_ns:
            if window is not None:
                window.close()
            return None
        if window is None:
            start = self.segments.stored_end if start is None else max(start, 1)
            sent_back = [(each, each.present) for each in self.segments.sent_back(start)]
            window = self.window(0, Contents(sent_back, start))
        window.set_duration(duration_ns)
        return window

    def window(self, reader_id: int, contents: Contents | None = None) -> RetentionWindow:
        """Without contents, it has what was saved under the ID."""
        reader = Reader(self.segments, reader_id)
        if contents is None:
            reader.restore()
        else:
            reader.replace(contents)
        self._windows = [*(each for each in self._windows if not each.closed), reader]
        return RetentionWindow(reader)

    def empty_window(self, reader_id: int) -> RetentionWindow:
        return self.window(reader_id, Contents([], self.segments.stored_end))

    def restore(self) -> None:
        """Then restore its subscriptions and snapshots, and call `finish_restoring`."""
        self.used = True
        self.segments.restore()
        self.history.first_id = self.segments.stored_end

    def restore_reader(self, reader: Reader) -> None:
        reader.restore()
        self._restored[reader.id] = reader

    def finish_restoring(self) -> None:
        """Hands out the dead letters that were sent back just before a crash, which lost their marks."""
        for segment in self.segments.sent_back(0):
            if addressee := self._restored.get(segment.addressee):
                for reader in self._keepers(addressee):
                    if reader.cursor < segment.end_id:
                        reader.add(segment, segment.present)
        self._restored.clear()
        self.segments.finish_restoring()
        self.segments.on_appended.emit()

    def drop(self) -> None:
        """Once it has no readers."""
        self.segments.drop()
        self.recent.close()
        self.history.close()

    def read(self, segment: Segment, mask: int) -> Sequence[bytes]:
        return self._logs.read(segment, mask) if self.subscriptions > 1 else segment.bodies(mask)

    def _admit(self, batch: Batch, key: str, addressee: Reader | None) -> range:
        log, ids = self.segments, range(batch.first_offset, batch.end_offset)
        size_bytes = batch.size_bytes + STAMP_BYTES * len(ids)
        published = Published(ids, batch.records, size_bytes, batch.publish_time_ns, batch.zones, key)
        remark = "" if self.subscriptions else "the topic had no subscription"
        if addressee is not None:
            remark = "a dead letter, sent back to one subscription"
        self.history.record(ids, (EventKind.PUBLISHED, self.name, remark, ""))
        if addressee is None:
            self.stats.add_publish(batch.records, batch.lengths, batch.size_bytes)
            if key:
                self.stats.keyed += len(ids)
            if not self.subscriptions and not log.has_cursors:
                self.stats.published_to_nobody += len(ids)
            takers = self._matches(published) if self.filtered else {}
        else:
            takers = dict.fromkeys(self._keepers(addressee), (1 << len(ids)) - 1)
        addressee_id = addressee.id if addressee else 0
        if takers or (log.has_cursors and addressee is None):
            segment = log.add(batch, key, addressee_id)
            self.recent.add(batch, addressee_id, segment)
            for reader, mask in takers.items():
                reader.add(segment, mask << segment.length - len(ids))
            if takers and addressee is None:
                log.release(segment, published.size_bytes)
        else:
            log.skip(batch)
            self.recent.add(batch, addressee_id, None)
        if self.on_published and addressee is None:
            self.on_published.emit(published)
        # Last, since a delivery can lead to a dead letter, and so to a later publish on this very topic.
        log.on_appended.emit()
        return ids

    def _keepers(self, addressee: Reader) -> list[Reader]:
        """Of a dead letter that is sent back. Windows keep it too, for a later seek by the addressee."""
        return [] if addressee.closed else [each for each in (addressee, *self._windows) if not each.closed]

    def _matches(self, published: Published) -> dict[Reader, int]:
        attributes, indexes = attributes_of(published.bodies), range(len(published.ids))
        by_filter: dict[Filter | None, int] = {}
        takers = {}
        for reader, passed_over in self.filtered.items():
            assert reader.filter is not None
            mask = by_filter.get(reader.filter)
            if mask is None:
                mask = by_filter[reader.filter] = matching(reader.filter, attributes, indexes)
            if mask:
                takers[reader] = mask
            if mask.bit_count() < len(indexes):
                passed_over(published, ~mask & ((1 << len(indexes)) - 1))
        return takers
