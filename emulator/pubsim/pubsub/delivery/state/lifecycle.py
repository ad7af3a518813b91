"""Every move of a subscription's messages between their states.

    waiting --lease--> leased --ack--> gone
       ^                  | nack or expiry
       |<-----------------+  no retry policy
       |<-- backing off <-+  retry policy
       |<-- forwarding <--+  out of attempts; gone once the dead-letter topic has stored it

With ordering keys there is one more: a message acked before an earlier one of its key is
"acked early". It is gone once the earlier ones are, and waits again if one of them fails, as do
the later ones that are leased; see Google's ordering guide.

Nothing here delivers. The backlog does that after each call, and on `on_change` after a timer.
"""

import itertools
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import NamedTuple, Protocol

from pubsim.core.deferred import Eventually, attempt
from pubsim.core.errors import ApiError
from pubsim.core.signal import Signal
from pubsim.pubsub.delivery.consumer import Consumer, Delivery
from pubsim.pubsub.delivery.log import bits
from pubsim.pubsub.delivery.log.history import FINAL_KINDS, SETBACK_KINDS, EventKind
from pubsim.pubsub.delivery.log.reader import Reader
from pubsim.pubsub.delivery.log.segment import Segment
from pubsim.pubsub.delivery.log.topic_log import TopicLog
from pubsim.pubsub.delivery.policy import Policy
from pubsim.pubsub.delivery.receipts import AckIds, Receipt, merged
from pubsim.pubsub.delivery.state.entries import Entry, InFlight, Phase, Run
from pubsim.pubsub.delivery.state.in_flight import Flights
from pubsim.pubsub.delivery.state.ready_queue import ReadyQueue
from pubsim.pubsub.stats import SubscriptionStats
from pubsim.storage.store import Room

_LAPSED_REMEMBERED = 100_000


class Copies(NamedTuple):
    """Where messages were written again, and their new IDs in the same order."""

    topic: TopicLog
    ids: Sequence[int]


class Forward(Protocol):
    def __call__(
        self,
        bodies: Sequence[bytes],
        times_ns: Sequence[int],
        key: str,
        room: Room,
        attempts: int,
        cause: str,
    ) -> Eventually[Copies]:
        """Publishes to the dead-letter topic."""


class Nack(NamedTuple):
    receipt: Receipt
    cause: str = ""
    least_backoff_ns: int = 0


class _DeadLetters(NamedTuple):
    flight: InFlight
    attempts: int
    cause: str
    backoff_ns: int
    """For if the forward fails."""


class Lifecycle:
    def __init__(
        self,
        name: str,
        policy: Policy,
        topic: TopicLog,
        reader: Reader,
        forward: Forward,
        stats: SubscriptionStats,
        on_empty: Signal[()],
    ) -> None:
        store = reader.log.store
        self.name = name
        self.topic = topic
        self.reader = reader
        self.queue = ReadyQueue(reader, ordered=policy.ordered)
        self.follow(policy)
        self.flights = Flights(store, self.queue, self._ran_out)
        self.ack_ids = AckIds(name)
        self.stats = stats
        self.on_change: Callable[[], object] = lambda: None
        self.on_empty = on_empty
        self._forward = forward
        self._clock = store.runtime.clock
        self._deliveries = store.runtime.serial_numbers
        self._first_delivery = self._first_since_seek = next(self._deliveries)
        self._lapsed: dict[int, int] = {}
        """Exactly-once only: by delivery, the messages whose lease ended without an ack."""

    def follow(self, policy: Policy) -> None:
        self.policy, self.queue.one_per_key = policy, policy.exactly_once

    def lease(self, entry: Entry, mask: int, size_bytes: int, consumer: Consumer) -> Delivery:
        """For messages that were taken from the queue."""
        segment, number = entry.segment, next(self._deliveries)
        if entry.duplicated & mask:
            self._end(self.flights.overlapping(entry, mask))
        self.flights.lease(entry, mask, size_bytes, consumer, number)
        indexes = bits.indexes_of(mask)
        self.stats.sent[consumer.delivery_type] += len(indexes)
        self.note(segment, mask, EventKind.DELIVERED, consumer.delivery_type, consumer.client)
        return Delivery(
            segment.id,
            number,
            self.ack_ids.head(segment.id, number),
            indexes,
            segment.ids_of(mask),
            self.topic.read(segment, mask),
            self._attempts(segment, mask, indexes),
            segment.publish_times_ns(mask),
        )

    def ack(self, receipt: Receipt, *, any_delivery: bool, client: str = "") -> tuple[int, int]:
        """Returns the masks that exactly-once delivery refuses: as invalid, and as out of order.

        With `any_delivery`, an old receipt counts while its message is leased again, even after a seek.
        """
        if receipt.delivery < (self._first_delivery if any_delivery else self._first_since_seek):
            return receipt.mask, 0
        invalid = receipt.mask & self._lapsed.get(receipt.delivery, 0)
        entry = self.queue.entries.get(receipt.segment_id)
        if entry is None:
            return invalid, 0
        leases = self.flights.under(receipt)
        acked = sum([mask for _, mask in leases])
        # A duplicate needs its own ack, or the backlog would be empty while its handler still ran.
        duplicates = entry.duplicated & ~entry.set_back
        if any_delivery and (others := receipt.mask & entry.leased & ~acked & ~duplicates):
            leases += self.flights.overlapping(entry, others)
            acked |= others
        if repeated := acked & entry.waiting:
            # A duplicate is still to go out, and needs the room that the first copy took.
            self._end([(lease, mask & repeated) for lease, mask in leases if mask & repeated])
            acked &= ~repeated
        invalid |= receipt.mask & entry.unacked & ~acked
        unordered = self._out_of_order(entry, acked) if acked and self.policy.exactly_once else 0
        if acked := acked & ~unordered:
            self._accept_ack(entry, acked, leases, client)
        return invalid, unordered

    def extend(self, receipt: Receipt, seconds: int) -> int:
        """Moves the deadline to `seconds` from now. Returns the mask that the receipt does not lease."""
        extended = 0
        for lease, mask in self.flights.under(receipt):
            extended |= mask
            self.flights.extend(lease, mask, seconds)
        self.stats.extended += extended.bit_count()
        return receipt.mask & ~extended

    def nack(self, nacks: Iterable[Nack]) -> list[Receipt]:
        """Returns what its receipt does not lease, in publish order."""
        stale: list[Receipt] = []
        dead: list[_DeadLetters] = []
        # Later messages fail first, since an earlier one recalls those of its key.
        for receipt, cause, least_backoff_ns in sorted(nacks, reverse=True):
            leases = self.flights.under(receipt)
            mask = sum([mask for _, mask in leases])
            if mask:
                lease, _ = leases[0]
                assert lease.consumer is not None
                lease.consumer.has_nacked = True
                lease.entry.overdue &= ~mask
                self.stats.nacked += mask.bit_count()
                self.stats.unhealthy_at_ns["nack_requests"] = self._clock.now_ns()
                reason = cause or "the subscriber nacked it"
                self.note(lease.entry.segment, mask, EventKind.NACKED, reason, lease.consumer.client)
                if mask & lease.entry.looping:
                    self.stats.nack_looped = True
                self._end(leases, lapsed=True)
                dead += self._fail(lease.entry, mask, cause, least_backoff_ns)
            if mask != receipt.mask:
                stale.append(receipt._replace(mask=receipt.mask & ~mask))
        self._dead_letter_all(dead)
        return stale[::-1]

    def release(self, receipts: Iterable[Receipt], reason: str) -> None:
        """Ends leases whose messages never reached anyone, so no attempt is counted."""
        for receipt in reversed(merged(receipts)):
            if leases := self.flights.under(receipt):
                entry, mask = leases[0][0].entry, sum([mask for _, mask in leases])
                self.note(entry.segment, mask, EventKind.RECALLED, reason)
                self._end(leases, lapsed=True)
                self._retry(entry, mask, 0)

    def still_leased(self, deliveries: Iterable[Delivery]) -> list[Delivery]:
        """Without what has been settled since, or taken away by a seek or the end of retention."""
        kept = []
        for delivery in deliveries:
            leased = self.flights.leased_under(delivery.receipt)
            if leased.bit_count() == len(delivery.indexes):
                kept.append(delivery)
            elif leased:
                kept.append(
                    delivery.only([at for at, index in enumerate(delivery.indexes) if leased >> index & 1])
                )
        return kept

    def failures(self, receipt: Receipt) -> int:
        """The most that any of its unacked messages has had."""
        entry = self.queue.entries.get(receipt.segment_id)
        return max(self.reader.failures(entry.segment, receipt.mask)) if entry else 0

    def expire(self, lease: InFlight, reason: str) -> None:
        entry, mask = lease.entry, lease.mask
        if lease.lost is not None:
            self.release([lease.receipt], lease.lost)
            return
        self.stats.expired += mask.bit_count()
        self.stats.unhealthy_at_ns["expired_ack_deadlines"] = self._clock.now_ns()
        self.note(
            entry.segment, mask, EventKind.EXPIRED, reason, lease.consumer.client if lease.consumer else ""
        )
        self._end([(lease, mask)], lapsed=True)
        self._dead_letter_all(self._fail(entry, mask, "", 0))

    def resume(self, pause: InFlight) -> None:
        if mask := pause.mask:
            self.flights.end(pause, mask)
            self.queue.put_back(pause.entry, mask)

    def duplicate(self, entry: Entry, mask: int) -> None:
        """Queues leased messages once more. Until they go out again, an ack only ends the lease."""
        self.note(entry.segment, mask, EventKind.FAULT, "a duplicate fault sends it again, acked or not")
        entry.duplicated |= mask
        self.queue.put_back(entry, mask)

    def discard(self, segment: Segment, mask: int, kind: EventKind, reason: str) -> None:
        """Removes messages for good without an ack, whatever their state."""
        self.note(segment, mask, kind, reason)
        self._let_go(segment, mask)

    def hand_over(
        self, flight: InFlight, sent_ids: Sequence[int], copies: Copies, kind: EventKind, reason: str
    ) -> None:
        """Lets go of messages whose copies are stored, and links each pair in both histories."""
        new_ids, old_ids = zip(*sorted(zip(copies.ids, sent_ids, strict=True)), strict=True)
        copies.topic.history.record(new_ids, (EventKind.PUBLISHED, copies.topic.name, "", ""), old_ids)
        # It has fewer if a seek or the end of retention came first.
        if flight.mask:
            segment, copy_of = flight.entry.segment, dict(zip(old_ids, new_ids, strict=True))
            ids = segment.ids_of(flight.mask)
            self.topic.history.record(ids, (kind, self.name, reason, ""), [copy_of[each] for each in ids])
            self._let_go(segment, flight.mask)

    def forget_deliveries(self) -> None:
        """Every message waits again, and every lease given so far is over."""
        if self.flights.count:
            self.flights.clear()
        self.queue.clear()
        self._lapsed.clear()
        self._first_since_seek = next(self._deliveries)

    def note(self, segment: Segment, mask: int, kind: EventKind, reason: str, client: str = "") -> None:
        history, label = self.topic.history, (kind, self.name, reason, client)
        entry = None if kind in FINAL_KINDS else self.queue.entries.get(segment.id)
        if entry is not None and (repeated := mask & entry.looping):
            history.record_repeat(segment.ids_of(repeated), label)
            mask &= ~repeated
        if mask:
            history.record(segment.ids_of(mask), label)
            if entry is not None and kind in SETBACK_KINDS:
                entry.count_setback(mask)

    def room_for_copy(self, segment: Segment, mask: int) -> Room:
        """For writing messages elsewhere, and then letting go of them here."""
        return Room.MOVE if self.reader.is_sole_keeper(segment, mask) else Room.COPY

    def _attempts(self, segment: Segment, mask: int, indexes: Sequence[int]) -> list[int]:
        if not self.policy.max_attempts:
            return [0] * len(indexes)
        groups = self.reader.failures(segment, mask)
        if len(groups) == 1:
            return [next(iter(groups)) + 1] * len(indexes)
        attempts = {index: count + 1 for count, group in groups.items() for index in bits.indexes_of(group)}
        return [attempts[index] for index in indexes]

    def _out_of_order(self, entry: Entry, acked: int) -> int:
        unordered = 0
        for run, part in entry.runs_of(acked) if self.queue.ordered else ():
            if run.key_queue is not None:
                in_order = bits.before_first(entry.unacked & run.mask & ~part)
                unordered |= part & ~in_order if run is run.key_queue.head else part
        return unordered

    def _accept_ack(self, entry: Entry, acked: int, leases: list[tuple[InFlight, int]], client: str) -> None:
        now_ns = self._clock.now_ns()
        for lease, mask in leases:
            if lease.consumer is not None and (mask := mask & acked):
                self.stats.add_acks(lease.consumer.delivery_type, mask.bit_count(), lease.since_ns, now_ns)
                self.flights.end(lease, mask)
        # Libraries ack by calls of their own, which lack the client ID that their stream gave.
        taker = leases[0][0].consumer if leases else None
        if taker is not None and taker.client.startswith(client):
            client = taker.client
        self.note(entry.segment, acked, EventKind.ACKED, "", client)
        key_queues = []
        for run, part in entry.runs_of(acked) if self.queue.ordered else ():
            if run.key_queue is not None:
                key_queues.append(run.key_queue)
                entry.acked_early |= part
                acked &= ~part
        done = self.queue.advance(key_queues) if key_queues else {}
        if acked:
            done[entry] = done.get(entry, 0) | acked
        self._remove(done)

    def _let_go(self, segment: Segment, mask: int) -> None:
        entry = self.queue.entries.get(segment.id)
        if entry is not None and (loaded := mask & entry.unacked):
            self._end(self.flights.overlapping(entry, loaded), lapsed=True)
            key_queues = [run.key_queue for run, _ in entry.runs_of(loaded) if run.key_queue]
            self.queue.remove(entry, loaded)
            self.reader.remove(segment, mask)
            self._remove(self.queue.advance(key_queues))
        else:
            self.reader.remove(segment, mask)
            self._remove({})

    def _remove(self, done: dict[Entry, int]) -> None:
        for entry, mask in done.items():
            self.queue.remove(entry, mask)
            self.reader.remove(entry.segment, mask)
        if self.on_empty and not self.reader.count:
            self.on_empty.emit()

    def _ran_out(self, flight: InFlight) -> None:
        if flight.phase is Phase.LEASED:
            if flight.lost is None and flight.since_ns >= self.stats.expiry_round_ns:
                self._begin_expiry_round(flight)
            self.expire(flight, "its ack deadline passed")
        else:
            self.resume(flight)
        self.on_change()

    def _begin_expiry_round(self, lease: InFlight) -> None:
        self.stats.expiry_round_ns = self._clock.now_ns()
        faults = self.reader.log.store.runtime.faults
        if not faults.may_have_lost_acks(lease.since_ns, self.name, self.topic.name):
            self.stats.expiry_rounds += 1

    def _fail(self, entry: Entry, mask: int, cause: str, least_backoff_ns: int) -> list[_DeadLetters]:
        """Returns those out of attempts. All are paused first, since a forward can deliver at once."""
        entry.waiting &= ~mask
        dead, retries = [], []
        for count, group in self.reader.count_failure(entry.segment, mask).items():
            backoff_ns = max(self.policy.backoff_ns(count), least_backoff_ns)
            if 0 < self.policy.max_attempts <= count:
                for part in entry.segment.split_at_keys(group):
                    flight = self.flights.pause(entry, part, Phase.FORWARDING)
                    dead.append(_DeadLetters(flight, count, cause, backoff_ns))
            else:
                retries.append((group, backoff_ns))
        for group, backoff_ns in retries:
            self._retry(entry, group, backoff_ns)
        return dead

    def _retry(self, entry: Entry, mask: int, backoff_ns: int) -> None:
        for run, part in entry.runs_of(mask) if self.queue.ordered else ():
            self._recall_later(run, part)
        if backoff_ns:
            self.flights.back_off(entry, mask, backoff_ns)
        else:
            self.queue.put_back(entry, mask)

    def _recall_later(self, failed: Run, mask: int) -> None:
        """Later messages on this key go out again too, acked or not."""
        key_queue = failed.key_queue
        if key_queue is None:
            return
        last_id = (key_queue.unsent or key_queue.tail).entry.segment.id
        later = ~bits.before_first(mask)
        run: Run | None = failed
        while run is not None and (entry := run.entry).segment.id <= last_id:
            if recalled := (entry.leased | entry.acked_early) & run.mask & later:
                self.note(entry.segment, recalled, EventKind.RECALLED, "an earlier message of its key failed")
                self._end(self.flights.overlapping(entry, recalled), lapsed=True)
                entry.acked_early &= ~recalled
                entry.waiting |= recalled
            run, later = run.next, -1
        if failed.entry.segment.id <= last_id:
            key_queue.unsent = failed

    def _dead_letter_all(self, dead: list[_DeadLetters]) -> None:
        for letters in sorted(dead, key=lambda letters: letters.flight.position):
            self._dead_letter(letters)

    def _dead_letter(self, letters: _DeadLetters) -> None:
        flight, attempts, cause, backoff_ns = letters
        entry, segment = flight.entry, flight.entry.segment

        def forward() -> Eventually[Copies]:
            mask = flight.mask
            key, room = segment.key(bits.lowest_index(mask)), self.room_for_copy(segment, mask)
            return self._forward(
                segment.bodies(mask), segment.publish_times_ns(mask), key, room, attempts, cause
            )

        def stored(sent_ids: Sequence[int], copies: Copies) -> None:
            self.stats.dead_lettered += flight.mask.bit_count()
            reason = f"to {copies.topic.name} after {attempts} attempts"
            self.hand_over(flight, sent_ids, copies, EventKind.DEAD_LETTERED, reason)
            self.on_change()

        def failed(error: ApiError) -> None:
            if error.blames_input and flight.mask.bit_count() > 1:
                # One by one, to find those that the topic refuses; by timers, so that calls get their turn.
                for index in bits.indexes_of(flight.mask):
                    alone = self.flights.split(flight, bits.BIT[index])
                    again = partial(self._dead_letter, letters._replace(flight=alone))
                    alone.timer = self._clock.call_later(0, again)
            elif mask := flight.mask:
                self.note(segment, mask, EventKind.RECALLED, f"dead-lettering failed: {error.message}")
                self.flights.end(flight, mask)
                self._retry(entry, mask, backoff_ns)
                self.on_change()

        if flight.mask:
            attempt(forward, partial(stored, segment.ids_of(flight.mask)), failed)

    def _end(self, flights: list[tuple[InFlight, int]], *, lapsed: bool = False) -> None:
        for flight, mask in flights:
            if lapsed and flight.delivery and self.policy.exactly_once:
                if len(self._lapsed) >= _LAPSED_REMEMBERED:
                    # A forgotten ID still cannot ack: it is only no longer refused once its message is gone.
                    self._lapsed = dict(itertools.islice(self._lapsed.items(), _LAPSED_REMEMBERED // 2, None))
                self._lapsed[flight.delivery] = self._lapsed.get(flight.delivery, 0) | mask
            self.flights.end(flight, mask)
