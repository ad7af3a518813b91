"""Hands a backlog's waiting messages to the consumers that have room, in turn."""

from collections import OrderedDict
from collections.abc import Callable

from pubsim.pubsub.delivery.closed_streams import ClosedStreams
from pubsim.pubsub.delivery.consumer import UNLIMITED, Consumer, Delivery
from pubsim.pubsub.delivery.faults import DeliveryFaults
from pubsim.pubsub.delivery.response_builder import ResponseBuilder
from pubsim.pubsub.delivery.state.lifecycle import Lifecycle
from pubsim.pubsub.delivery.transforms import transform_deliveries
from pubsim.pubsub.transforms.service import Pipeline
from pubsim.wire.stamps import STAMP_BYTES


class Distributor:
    def __init__(self, lifecycle: Lifecycle, pipeline: Pipeline | None) -> None:
        runtime = lifecycle.reader.log.store.runtime
        self.consumers: dict[Consumer, None] = {}
        self.pipeline = pipeline
        self.closed_streams = ClosedStreams(runtime, lifecycle)
        self.arrivals = 0
        self.left_ns = 0
        """When a consumer last left, on the wall clock."""
        self.on_run: Callable[[], object] | None = None
        """Told of every change that may give a consumer work."""
        self._runtime = runtime
        self.lifecycle = lifecycle
        self._faults = DeliveryFaults(runtime, lifecycle)
        self._in_turn: OrderedDict[Consumer, None] = OrderedDict()
        """Those that may have room, the longest unserved first."""
        self._running = False
        self._run_again = False
        lifecycle.on_change = self.run
        lifecycle.flights.on_room = self._queue_up
        lifecycle.queue.on_search_resumed = self._search_on

    def attach(self, consumer: Consumer) -> None:
        # A publish spends no time on a subscription that has no consumer.
        self.lifecycle.reader.log.on_appended.connect(self.run)
        consumer.attached = True
        self.arrivals += 1
        self.consumers[consumer] = None
        self.closed_streams.consumer_joined(self.consumers)
        self.wake(consumer)
        self._tell_if_nothing(consumer)

    def detach(self, consumer: Consumer) -> None:
        consumer.attached = consumer.transforming = False
        self.left_ns = self._runtime.wall_clock.now_ns()
        self.consumers.pop(consumer, None)
        self._in_turn.pop(consumer, None)
        self.lifecycle.queue.reserved.pop(consumer, None)
        if not self.consumers:
            self.lifecycle.reader.log.on_appended.disconnect(self.run)

    def wake(self, consumer: Consumer) -> None:
        self._queue_up(consumer)
        self.run()

    def run(self) -> None:
        if self.on_run is not None:
            self.on_run()
        if not self._in_turn:
            return
        if self._running:
            self._run_again = True
            return
        clock = self._runtime.clock
        if clock.jumping and self.lifecycle.policy.pulled:
            # A client cannot ack in the middle of a jump, so a lease given now would only expire again.
            clock.call_after_jump(self.run)
            return
        self._running = self._run_again = True
        try:
            while self._run_again:
                self._run_again = False
                self._serve_all()
        finally:
            self._running = False

    def _queue_up(self, consumer: Consumer) -> None:
        if consumer in self.consumers:
            self._in_turn[consumer] = None

    def _serve_all(self) -> None:
        lifecycle, releases, in_turn = self.lifecycle, self.closed_streams.releases, self._in_turn
        while releases and any(min(consumer.room()) > 0 for consumer in in_turn):
            releases.pop()()
        unleased = lifecycle.reader.count - lifecycle.flights.leased_count
        share = max(-(-unleased // max(len(in_turn), 1)), 1)
        while in_turn and self._serve(next(iter(in_turn)), share):
            pass
        for consumer in list(lifecycle.queue.reserved):
            while consumer in in_turn and self._serve(consumer, UNLIMITED):
                pass

    def _serve(self, consumer: Consumer, share: int) -> bool:
        """False if it has room and there is nothing for it."""
        messages, size_bytes = consumer.room()
        if messages <= 0 or size_bytes <= 0 or consumer.transforming:
            del self._in_turn[consumer]
            return True
        lifecycle = self.lifecycle
        if lifecycle.queue.first_for(consumer) is None:
            return False
        response = ResponseBuilder(lifecycle, consumer, min(messages, share), size_bytes)
        if self._runtime.faults.active or self._faults.reordering:
            self._faults.fill(response)
        else:
            response.fill()
        if not response.deliveries:
            return False
        self._in_turn.move_to_end(consumer)
        bodies: list[bytes] = []
        for delivery in response.deliveries:
            bodies += delivery.bodies
        lifecycle.stats.bill(consumer.delivery_type, bodies, response.taken_bytes - STAMP_BYTES * len(bodies))
        if self.pipeline is None:
            consumer.deliver(response.deliveries)
        else:
            consumer.transforming = True
            transform_deliveries(
                lifecycle, self.pipeline, response.deliveries, lambda kept: self._transformed(consumer, kept)
            )
        return True

    def _transformed(self, consumer: Consumer, kept: list[Delivery]) -> None:
        if consumer not in self.consumers:
            receipts = [delivery.receipt for delivery in kept]
            self.lifecycle.release(receipts, "its subscriber left while it was being transformed")
            self.run()
            return
        consumer.transforming = False
        if kept:
            consumer.deliver(kept)
        self.wake(consumer)
        if not (kept or self._running):
            self._tell_if_nothing(consumer)

    def _search_on(self) -> None:
        self.run()
        for consumer in list(self._in_turn):
            self._tell_if_nothing(consumer)

    def _tell_if_nothing(self, consumer: Consumer) -> None:
        if consumer.attached and not (consumer.transforming or self.lifecycle.queue.searching):
            consumer.found_nothing()
