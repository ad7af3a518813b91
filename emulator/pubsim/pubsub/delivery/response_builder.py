"""Chooses and leases the messages of one response, within the consumer's limits."""

import itertools
from bisect import bisect_left, bisect_right

from pubsim.pubsub.client_libraries import DEFAULT_MAX_RESPONSE_BYTES
from pubsim.pubsub.delivery.consumer import Consumer, Delivery
from pubsim.pubsub.delivery.log import bits
from pubsim.pubsub.delivery.state.entries import Entry, Run
from pubsim.pubsub.delivery.state.lifecycle import Lifecycle

MAX_RESPONSE_MESSAGES = 1000
# Production sends up to 10 MB, but in emulator mode Google's Python client accepts only gRPC's
# default of 4 MiB. A ReceivedMessage adds under 64 bytes to its message, and a transform a second stamp.
_MAX_RESPONSE_BYTES = DEFAULT_MAX_RESPONSE_BYTES - MAX_RESPONSE_MESSAGES * 96


class ResponseBuilder:
    __slots__ = (
        "_lifecycle", "_room_bytes", "_taken", "consumer", "deliveries", "room_messages", "taken_bytes",
    )  # fmt: skip

    def __init__(self, lifecycle: Lifecycle, consumer: Consumer, messages: int, size_bytes: int) -> None:
        self._lifecycle = lifecycle
        self._room_bytes = size_bytes
        self._taken: dict[Entry, tuple[int, int]] = {}
        self.consumer = consumer
        self.room_messages = min(messages, MAX_RESPONSE_MESSAGES)
        self.deliveries: list[Delivery] = []
        self.taken_bytes = 0

    def fill(self) -> None:
        while (run := self.next_run()) is not None and self.take(run, run.mask):
            pass
        self.lease()

    def next_run(self) -> Run | None:
        """None if the response is full, or nothing more can go out."""
        if self.room_messages <= 0 or self.taken_bytes >= self._room_bytes:
            return None
        run = self._lifecycle.queue.first_for(self.consumer)
        # Delivery waits at the first message that has no copy in reach.
        return run if run is not None and self.in_reach(run.entry) else None

    def in_reach(self, entry: Entry) -> bool:
        return self._lifecycle.reader.log.placement.in_reach(entry.segment.zones)

    def take(self, run: Run, among: int) -> int:
        """Takes the first of these that are waiting and fit, and returns them."""
        mask, size_bytes = self._what_fits(run, among)
        if mask:
            self._lifecycle.queue.take(run, mask, self.consumer)
            earlier, earlier_bytes = self._taken.get(run.entry, (0, 0))
            self._taken[run.entry] = earlier | mask, earlier_bytes + size_bytes
            self.room_messages -= mask.bit_count()
            self.taken_bytes += size_bytes
        return mask

    def lease(self) -> None:
        """The runs of one entry share a lease."""
        for entry, (mask, size_bytes) in self._taken.items():
            self.deliveries.append(self._lifecycle.lease(entry, mask, size_bytes, self.consumer))

    def _what_fits(self, run: Run, among: int) -> tuple[int, int]:
        segment, waiting = run.entry.segment, run.entry.waiting & among
        if len(run.entry.runs) > 1:
            # Past a gap, an older message of another key may be waiting.
            waiting = bits.leading_run(waiting)
        alone = run.key_queue is not None and (self.consumer.one_per_key or self._lifecycle.queue.one_per_key)
        mask = bits.first(waiting, 1 if alone else self.room_messages)
        flow_bytes = self._room_bytes - self.taken_bytes
        response_bytes = _MAX_RESPONSE_BYTES - self.taken_bytes
        if (size_bytes := segment.size_of(mask)) <= min(flow_bytes, response_bytes):
            return mask, size_bytes
        totals = list(itertools.accumulate(segment.sizes(mask)))
        # Flow control stops after the message that reaches its limit; a response stops before.
        count = min(bisect_left(totals, flow_bytes) + 1, bisect_right(totals, response_bytes))
        mask = bits.first(mask, count if self.taken_bytes else max(count, 1))
        return mask, segment.size_of(mask)
