"""Looks at a backlog's messages without leasing them, and says why each is still there."""

from collections import Counter
from collections.abc import Callable, Iterator
from enum import StrEnum
from typing import NamedTuple

from pubsim.pubsub.delivery.log import bits
from pubsim.pubsub.delivery.log.segment import Segment
from pubsim.pubsub.delivery.state.entries import InFlight, Lost, Phase
from pubsim.pubsub.delivery.state.lifecycle import Lifecycle

EXPLAINED_AT_LEAST = 10_000


class State(StrEnum):
    AVAILABLE = "available"
    LEASED = "leased"
    BACKING_OFF = "backing_off"
    BLOCKED = "blocked"
    FORWARDING = "forwarding"
    ACKED_EARLY = "acked_early"


class Peeked(NamedTuple):
    message_id: int
    record: bytes
    failures: int
    state: State
    reason: str
    until_ns: int | None


class _Group(NamedTuple):
    """Messages of one segment that are in the same state for the same reason."""

    mask: int
    state: State
    reason: str
    until_ns: int | None = None


class Inspector:
    def __init__(self, lifecycle: Lifecycle, last_error: str | None, *, has_consumers: bool) -> None:
        self._lifecycle = lifecycle
        self._reader = lifecycle.reader
        self._last_error = last_error
        self._has_consumers = has_consumers

    def pages(
        self, after_id: int, state: State | None, may_match: Callable[[bytes], bool] | None
    ) -> Iterator[Iterator[Peeked]]:
        """Leaves out what is published meanwhile, so that a busy topic cannot keep a search going."""
        from_id, end_id = after_id + 1, self._reader.log.stored_end
        while from_id < end_id and (part := next(self._reader.parts(from_id), None)):
            segment, mask = part
            if not (mask := mask & ~segment.since_id(end_id)):
                return
            from_id = segment.ids_of(bits.BIT[mask.bit_length() - 1])[0] + 1
            yield self._page(segment, mask, state, may_match)

    def find(self, message_id: int) -> Peeked | None:
        segment, mask = self._reader.log.locate(message_id) or (None, 0)
        return next(self._page(segment, mask)) if segment and mask & self._reader.unacked(segment) else None

    def reasons(self) -> Counter[tuple[State, str]]:
        counts: Counter[tuple[State, str]] = Counter()
        effort = 0
        for segment, mask in self._reader.parts():
            for group in self._groups(segment, mask):
                counts[group.state, group.reason] += group.mask.bit_count()
                effort += 1
            if effort >= EXPLAINED_AT_LEAST:
                break
        return counts

    def _page(
        self,
        segment: Segment,
        mask: int,
        state: State | None = None,
        may_match: Callable[[bytes], bool] | None = None,
    ) -> Iterator[Peeked]:
        if may_match is not None and not may_match(b"".join(segment.records(mask))):
            return
        groups = [group for group in self._groups(segment, mask) if state in (None, group.state)]
        by_index = {index: group for group in groups for index in bits.indexes_of(group.mask)}
        mask = bits.from_indexes(by_index)
        failed = self._reader.failures(segment, mask)
        for index, message_id, record in zip(
            sorted(by_index), segment.ids_of(mask), segment.records(mask), strict=True
        ):
            failures = next(count for count, some in failed.items() if some >> index & 1)
            yield Peeked(message_id, record, failures, *by_index[index][1:])

    def _groups(self, segment: Segment, mask: int) -> list[_Group]:
        groups, queue = [], self._lifecycle.queue
        if (entry := queue.entries.get(segment.id)) is not None:
            for flight, part in self._lifecycle.flights.overlapping(entry, mask & ~entry.waiting):
                groups.append(self._in_flight(flight, part))
            if early := mask & entry.acked_early:
                reason = "acked, but an earlier message of its ordering key is not"
                groups.append(_Group(early, State.ACKED_EARLY, reason))
            mask &= entry.waiting | ~entry.unacked
        if mask:
            by_key = segment.by_key(mask) if queue.keys else {"": mask}
            groups += (_Group(part, *self._why_waiting(segment, key)) for key, part in by_key.items())
        return groups

    def _in_flight(self, flight: InFlight, mask: int) -> _Group:
        until_ns = self._lifecycle.flights.ends_ns(flight)
        if flight.lost is Lost.TOO_LARGE:
            return _Group(mask, State.BACKING_OFF, flight.lost, until_ns)
        if flight.lost is Lost.UNREAD:
            return _Group(mask, State.AVAILABLE, f"{flight.lost}, and goes to the next subscriber")
        if flight.consumer is not None:
            reason = f"delivered by {flight.consumer.delivery_type.replace('_', ' ')} and not yet acked"
            return _Group(mask, State.LEASED, reason, until_ns)
        if flight.phase is Phase.BACKING_OFF:
            return _Group(mask, State.BACKING_OFF, "waiting to be delivered again after a failure", until_ns)
        if flight.phase is Phase.HELD_BACK:
            return _Group(mask, State.BACKING_OFF, "a reorder fault holds it back for a later one to pass")
        return _Group(mask, State.FORWARDING, "being forwarded to the dead-letter topic")

    def _why_waiting(self, segment: Segment, key: str) -> tuple[State, str]:
        queue, placement = self._lifecycle.queue, self._reader.log.placement
        if not placement.in_reach(segment.zones):
            return State.BLOCKED, f"no copy is in reach: it is stored in {' and '.join(segment.zones)}"
        key_queue = queue.keys.get(key)
        if key_queue is not None and (key_queue.paused or key_queue.leased):
            holding = "backing off or being forwarded" if key_queue.paused else "not yet acked"
            return State.BLOCKED, f"an earlier message of its ordering key is {holding}"
        if self._last_error:
            return State.AVAILABLE, self._last_error
        if not self._has_consumers:
            return State.AVAILABLE, "no subscriber is pulling"
        oldest = queue.first_for(None) if self._reader.log.store.zones.any_down else None
        if oldest is not None and not placement.in_reach(oldest.entry.segment.zones):
            return State.BLOCKED, "an earlier message has no copy in reach"
        return State.AVAILABLE, "every subscriber is at its flow-control limit"
