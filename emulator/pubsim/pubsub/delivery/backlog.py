"""One subscription's unacknowledged messages. Each call delivers whatever it has made deliverable."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial

from pubsim.core import times
from pubsim.core.deferred import Eventually
from pubsim.core.errors import Aborted, ApiError
from pubsim.core.signal import Signal, drop_callbacks
from pubsim.pubsub.delivery.consumer import Consumer, Delivery
from pubsim.pubsub.delivery.distributor import Distributor
from pubsim.pubsub.delivery.inspect import Inspector, Peeked, State
from pubsim.pubsub.delivery.log import bits
from pubsim.pubsub.delivery.log.history import NO_MATCH, EventKind
from pubsim.pubsub.delivery.log.reader import Contents, Reader
from pubsim.pubsub.delivery.log.retention import Expiry, RetentionWindow
from pubsim.pubsub.delivery.log.segment import Segment
from pubsim.pubsub.delivery.log.topic_log import Published, TopicLog
from pubsim.pubsub.delivery.policy import Filter, Policy
from pubsim.pubsub.delivery.receipts import Receipt, merged
from pubsim.pubsub.delivery.redrive import Origin, Redrive, SendBack
from pubsim.pubsub.delivery.seek import SeekEffect, effect_of, in_snapshot, retained_since, when_filtered
from pubsim.pubsub.delivery.state.entries import Phase
from pubsim.pubsub.delivery.state.lifecycle import Forward, Lifecycle, Nack
from pubsim.pubsub.delivery.watch import Watch
from pubsim.pubsub.stats import SubscriptionStats
from pubsim.pubsub.transforms.service import Pipeline
from pubsim.storage.store import Room

# A snapshot can outlast the subscription's retention. Giving its messages the shortest there is, is a guess.
_KEPT_AFTER_SNAPSHOT_NS = 10 * times.MINUTE


@dataclass(slots=True)
class Refused:
    """The ack IDs that an exactly-once subscription did not accept, in publish order."""

    invalid: list[str] = field(default_factory=list)
    unordered: list[str] = field(default_factory=list)


class Backlog:
    def __init__(
        self,
        name: str,
        reader_id: int,
        policy: Policy,
        matches: Filter | None,
        topic: TopicLog,
        forward: Forward,
    ) -> None:
        """It starts empty. Call `restore` or `save`, and then `configure`."""
        reader = self._reader = Reader(topic.segments, reader_id, matches)
        self._topic = topic
        self._forward = forward
        self._pipeline: Pipeline | None = None
        self._started: Distributor | None = None
        self._clock = reader.log.store.runtime.clock
        self._expiry = Expiry(reader, self._drop_expired, self._is_idle, self.deliver)
        self.name = name
        self.policy = policy
        self.stats = SubscriptionStats(keyed_elsewhere=topic.stats.keyed)
        self.consumers: Collection[Consumer] = ()
        self.retained: RetentionWindow | None = None
        """With `retain_acked_messages`: everything recent, acked or not."""
        self.last_error: str | None = None
        """Why its push endpoint or export destination takes nothing, while that lasts."""
        self.on_empty: Signal[()] = Signal()
        self.on_seek: Signal[()] = Signal()
        self.on_appended = reader.log.on_appended
        topic.subscriptions += 1
        if matches is not None:
            topic.filtered[reader] = self._passed_over

    @property
    def _distributor(self) -> Distributor:
        """Made at its first use, so that a subscription which nobody reads is quick to make and to reset."""
        if self._started is None:
            lifecycle = Lifecycle(
                self.name, self.policy, self._topic, self._reader, self._forward, self.stats, self.on_empty
            )
            self._started = Distributor(lifecycle, self._pipeline)
            self.consumers = self._started.consumers.keys()
        return self._started

    @property
    def _lifecycle(self) -> Lifecycle:
        return self._distributor.lifecycle

    # Settings

    def save(self) -> None:
        self._reader.save_cursor()

    def restore(self, kept_until_ns: int) -> None:
        """Leases have lapsed."""
        self._expiry.kept_until_ns = kept_until_ns
        self._topic.restore_reader(self._reader)

    def configure(
        self, policy: Policy, pipeline: Pipeline | None, retain_acked_ns: int, retained_from: int | None
    ) -> None:
        """`retained_from` is for a restart."""
        self.policy, self._pipeline = policy, pipeline
        if self._started:
            self._started.pipeline = pipeline
            self._lifecycle.follow(policy)
        if not self._reader.closed:
            if retain_acked_ns and retained_from is None:
                retained_from = self._reader.first_id()
            self.retained = self._topic.adjusted(self.retained, retain_acked_ns, retained_from)
            self._expiry.set_duration(policy.retention_ns)

    def clear(self) -> None:
        """Drops every message without a trace, those on their way to a client too."""
        if self._reader.count:
            if self._started:
                self._lifecycle.forget_deliveries()
            self._reader.replace(Contents([], self._reader.log.stored_end))
            self._expiry.schedule()
            for consumer in list(self.consumers):
                consumer.recall()

    def close(self) -> None:
        """Drops every message, and takes no more."""
        if not self._reader.closed:
            if self._started:
                self._lifecycle.forget_deliveries()
            self._expiry.close()
            self.retained = self._topic.adjusted(self.retained, 0, None)
            self._topic.subscriptions -= 1
            self._topic.filtered.pop(self._reader, None)
            self._reader.close()
            self.on_empty.emit()
        if self._started:
            drop_callbacks(self._lifecycle, self._lifecycle.flights, self._lifecycle.queue)
        drop_callbacks(self)

    # Consumers

    def pull(self, consumer: Consumer) -> None:
        """Delivers to the consumer whenever it has room, until `stop_pulling`."""
        self._distributor.attach(consumer)

    def wake(self, consumer: Consumer) -> None:
        self._distributor.wake(consumer)

    def deliver(self) -> None:
        """For when something outside it may have made messages deliverable, such as a zone's return."""
        if self._started:
            self._started.run()

    def stop_pulling(self, consumer: Consumer) -> None:
        """Its leases stand until they are acked or expire: an ack may come by another route."""
        self._distributor.detach(consumer)

    def stream_left(
        self, stream: Consumer, too_large: Collection[Receipt], *, confirms_receipt: bool
    ) -> None:
        """After `stop_pulling`, if it was the client that ended the stream."""
        self._distributor.closed_streams.add(stream, too_large, confirms_receipt=confirms_receipt)

    def close_consumers(self, error: ApiError) -> None:
        consumers = list(self.consumers)
        for consumer in consumers:
            self._distributor.detach(consumer)
        for consumer in consumers:
            consumer.close(error)

    def flush(self) -> bool:
        """Asks its export to write what it holds. True while that is writing."""
        return any(consumer.flush() for consumer in list(self.consumers))

    def watch(self, patience_ns: int, on_change: Callable[[Watch], object]) -> Watch:
        """One at a time."""
        return Watch(self._lifecycle, self._distributor, patience_ns, on_change)

    # Leases

    def parse_ack_ids(self, ack_ids: Sequence[str]) -> list[Receipt]:
        return self._lifecycle.ack_ids.parse(ack_ids)

    def ack(self, receipts: Iterable[Receipt], client: str = "") -> Refused:
        """For a client. Without exactly-once, its old ack ID counts while the message is leased again."""
        receipts, exactly_once = sorted(receipts), self.policy.exactly_once
        outcomes = [
            self._lifecycle.ack(receipt, any_delivery=not exactly_once, client=client) for receipt in receipts
        ]
        self._distributor.run()
        if not exactly_once:
            return Refused()
        return Refused(
            self._refuse(receipts, [invalid for invalid, _ in outcomes]),
            self._refuse(receipts, [unordered for _, unordered in outcomes]),
        )

    def settle(self, receipts: Iterable[Receipt]) -> None:
        """Acks for a consumer inside the server, whose receipt ends with its own lease."""
        for receipt in merged(receipts):
            self._lifecycle.ack(receipt, any_delivery=False)
        self._distributor.run()

    def count_stale(self, receipts: Iterable[Receipt]) -> int:
        """How many of these acks exactly-once delivery would refuse for good."""
        # Acknowledging what is not leased changes nothing, and tells stale IDs from harmless repeats.
        leased_under, ack = self._lifecycle.flights.leased_under, self._lifecycle.ack
        unleased = (receipt._replace(mask=receipt.mask & ~leased_under(receipt)) for receipt in receipts)
        return sum(ack(receipt, any_delivery=False)[0].bit_count() for receipt in unleased)

    def extend(self, receipts: Iterable[Receipt], seconds: int) -> Refused:
        """Moves a client's deadline to `seconds` from now. 0 is a nack."""
        if seconds:
            receipts = sorted(receipts)
            stale = [self._lifecycle.extend(receipt, seconds) for receipt in receipts]
        else:
            receipts = self._lifecycle.nack(map(Nack, receipts))
            stale = [receipt.mask for receipt in receipts]
            self._distributor.run()
        return Refused(self._refuse(receipts, stale)) if self.policy.exactly_once else Refused()

    def nack(self, receipts: Iterable[Receipt], cause: str, least_backoff_ns: int = 0) -> None:
        """For a consumer inside the server. Unless it pauses by itself, it must ask for a backoff."""
        self._lifecycle.nack(Nack(receipt, cause, least_backoff_ns) for receipt in merged(receipts))
        self._distributor.run()

    def release(self, receipts: Iterable[Receipt], reason: str) -> None:
        """Ends leases whose messages never reached anyone, so no attempt is counted."""
        self._lifecycle.release(receipts, reason)
        self._distributor.run()

    def note_fault(self, ack_ids: Sequence[str], reason: str) -> None:
        """For the histories of those that are still here."""
        for receipt in self.parse_ack_ids(ack_ids):
            entry = self._lifecycle.queue.entries.get(receipt.segment_id)
            if entry is not None:
                self._lifecycle.note(entry.segment, receipt.mask & entry.unacked, EventKind.FAULT, reason)

    def is_leased(self, receipt: Receipt) -> bool:
        return bool(self._lifecycle.flights.under(receipt))

    def still_leased(self, deliveries: Iterable[Delivery]) -> list[Delivery]:
        return self._lifecycle.still_leased(deliveries)

    def end_backoffs(self) -> None:
        for entry in self._lifecycle.queue.entries.values():
            for pause in list(entry.in_flight.get(0, ())):
                if pause.phase is Phase.BACKING_OFF:
                    self._lifecycle.resume(pause)
        self._distributor.run()

    # Moving messages

    def snapshot(self, reader_id: int) -> RetentionWindow:
        """Its unacked messages, and everything published from now on."""
        return self._topic.window(reader_id, self._reader.contents())

    def seek(self, target: int | RetentionWindow, reason: str) -> Eventually[None]:
        """To a time in nanoseconds, or to a snapshot."""
        kept_ns = _KEPT_AFTER_SNAPSHOT_NS if isinstance(target, RetentionWindow) else 0
        apply = partial(self._replace, reason, kept_ns)
        return when_filtered(self._reader, partial(self._contents_at, target), apply)

    def preview_seek(self, target: int | RetentionWindow) -> Eventually[SeekEffect]:
        count = partial(effect_of, self._reader)
        return when_filtered(self._reader, partial(self._contents_at, target), count)

    def redrive(self, message_ids: Collection[int] | None, origin: Origin, send_back: SendBack) -> Redrive:
        """On the subscription that holds the dead letters."""
        return Redrive(self._lifecycle, message_ids, origin, send_back)

    def take_back(self, records: Sequence[bytes], key: str, room: Room) -> Eventually[Sequence[int]]:
        """Stores messages for this subscription alone, past transforms, schema and filter."""
        return self._topic.append(records, key, room, self._reader)

    # Looking

    @property
    def count(self) -> int:
        return self._reader.count

    @property
    def size_bytes(self) -> int:
        return self._reader.size_bytes

    @property
    def leased_count(self) -> int:
        return self._lifecycle.flights.leased_count if self._started else 0

    @property
    def kept_until_ns(self) -> int:
        """Nothing expires before this."""
        return self._expiry.kept_until_ns

    def has_waiting(self) -> bool:
        """Whether a new consumer would get a message."""
        return self._lifecycle.queue.first_for(None) is not None

    def holds(self, message_id: int) -> bool:
        segment, mask = self._reader.log.locate(message_id) or (None, 0)
        return segment is not None and bool(mask & self._reader.unacked(segment))

    def oldest_publish_time_ns(self) -> int | None:
        return self._reader.oldest_publish_time_ns()

    def oldest_zones(self) -> tuple[str, ...] | None:
        return next((segment.zones for segment, _ in self._reader.parts()), None)

    def leased_message(self, receipt: Receipt) -> tuple[int, bytes, int] | None:
        """The ID, the message before any transform, and how often it has failed."""
        for lease, mask in self._lifecycle.flights.under(receipt):
            segment, first = lease.entry.segment, bits.first(mask, 1)
            return segment.ids_of(first)[0], segment.bodies(first)[0], self._lifecycle.failures(receipt)
        return None

    def peek(
        self, after_id: int = 0, state: State | None = None, may_match: Callable[[bytes], bool] | None = None
    ) -> Iterator[Iterator[Peeked]]:
        """Pages of messages, in publish order. The backlog may change between pages, but not within one.

        `may_match` is shown a page's records end to end, so that a search can rule it out unparsed.
        """
        return self._inspector().pages(after_id, state, may_match)

    def find(self, message_id: int) -> Peeked | None:
        return self._inspector().find(message_id)

    def reasons(self) -> Counter[tuple[State, str]]:
        """How many of its oldest messages are in each state, and why."""
        return self._inspector().reasons()

    def _inspector(self) -> Inspector:
        return Inspector(self._lifecycle, self.last_error, has_consumers=bool(self.consumers))

    def _refuse(self, receipts: Sequence[Receipt], masks: list[int]) -> list[str]:
        chosen = (receipt._replace(mask=mask) for receipt, mask in zip(receipts, masks, strict=True) if mask)
        ack_ids = self._lifecycle.ack_ids.spell(chosen)
        self.stats.refused_ack_ids += len(ack_ids)
        return ack_ids

    def _passed_over(self, published: Published, mask: int) -> None:
        indexes = bits.indexes_of(mask)
        self.stats.acked["filter"] += len(indexes)
        if published.key:
            self.stats.keyed_elsewhere += len(indexes)
        bodies = bits.select(published.bodies, indexes)
        self.stats.bill("filter", bodies, sum(map(len, bodies)))
        label = EventKind.FILTERED, self.name, NO_MATCH + self.policy.filter_text, ""
        self._topic.history.record(bits.select(published.ids, indexes), label)

    def _contents_at(self, target: int | RetentionWindow) -> Contents:
        if self._reader.closed or (isinstance(target, RetentionWindow) and target.closed):
            raise Aborted("The subscription or the snapshot was deleted during the seek.")
        if isinstance(target, RetentionWindow):
            return in_snapshot(self._reader, target)
        time_ns = max(target, self._clock.now_ns() - self.policy.retention_ns + 1)
        return retained_since(self._reader, (self.retained, self._topic.retained), time_ns)

    def _replace(self, reason: str, kept_ns: int, contents: Contents) -> None:
        lifecycle, reader = self._lifecycle, self._reader
        now_ns = self.stats.unhealthy_at_ns["seek_requests"] = self._clock.now_ns()
        before = list(reader.parts())
        lifecycle.forget_deliveries()
        reader.replace(contents)
        for segment, mask in before:
            if skipped := mask & ~reader.unacked(segment):
                lifecycle.note(segment, skipped, EventKind.ACKED, reason)
        for segment, mask in reader.parts():
            lifecycle.note(segment, mask, EventKind.REPLAYED, reason)
        self._expiry.kept_until_ns = kept_ns and now_ns + kept_ns
        self._expiry.schedule()
        self.on_seek.emit()
        if not reader.count:
            self.on_empty.emit()
        self._distributor.run()

    def _is_idle(self) -> bool:
        return self.policy.pulled and not self._lifecycle.flights.count

    def _drop_expired(self, segment: Segment, mask: int) -> bool:
        # Writes take real time, which a jump does not give them. What is backing off has had its chance.
        entry = self._lifecycle.queue.entries.get(segment.id)
        in_line = entry is None or mask & (entry.waiting | entry.leased | ~entry.unacked)
        if in_line and self.flush():
            return False
        if mask := mask & self._reader.unacked(segment):
            self.stats.outlived_retention += mask.bit_count()
            self._lifecycle.discard(segment, mask, EventKind.DROPPED, "its retention ended")
        return True
