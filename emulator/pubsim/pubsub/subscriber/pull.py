"""The Pull call: a consumer that takes one response, or gives up."""

from __future__ import annotations

from pubsim import wire
from pubsim.core import times
from pubsim.core.calls import Call
from pubsim.core.clock import Timer
from pubsim.core.deferred import Deferred, Eventually
from pubsim.core.errors import ApiError, invalid_argument
from pubsim.core.runtime import Runtime
from pubsim.pubsub.client_libraries import client_name
from pubsim.pubsub.delivery import UNLIMITED, Consumer, Delivery, encode_deliveries
from pubsim.pubsub.resources.subscription import Subscription

MAX_WAIT_SECONDS = 20.0


def pull(
    subscription: Subscription, request: wire.pubsub.PullRequest, call: Call, runtime: Runtime
) -> Eventually[bytes]:
    if request.max_messages <= 0:
        raise invalid_argument("max_messages")
    subscription.check_pullable()
    subscription.touch()
    response: Deferred[bytes] = Deferred()
    consumer = _Pull(request.max_messages, response, can_wait=not request.return_immediately)
    consumer.client = client_name(call)
    consumer.pull_from(subscription)
    if response.done:
        return response.value
    response.on_abandoned = consumer.give_up
    consumer.wait(runtime, _seconds_to_wait(call.seconds_left()))
    return response


def _seconds_to_wait(seconds_left: float | None) -> float:
    """Leaves time for the empty answer to arrive before the caller's deadline."""
    if seconds_left is None:
        return MAX_WAIT_SECONDS
    return min(MAX_WAIT_SECONDS, max(seconds_left - 1, seconds_left * 0.75))


class _Pull(Consumer):
    delivery_type = "pull"

    _subscription: Subscription

    def __init__(self, max_messages: int, response: Deferred[bytes], *, can_wait: bool) -> None:
        super().__init__()
        self.can_wait = can_wait
        self._response: Deferred[bytes] | None = response
        self._max_messages = max_messages
        self._timer: Timer | None = None
        self._waits_on: Runtime | None = None

    def pull_from(self, subscription: Subscription) -> None:
        self._subscription = subscription
        self.lease_seconds = subscription.backlog.policy.ack_deadline_seconds
        subscription.on_replaced.connect(self._move_to)
        subscription.backlog.pull(self)

    def wait(self, runtime: Runtime, seconds: float) -> None:
        self._waits_on = runtime
        self._timer = runtime.wall_clock.call_later(times.from_seconds(seconds), self.give_up)

    def room(self) -> tuple[int, int]:
        return self._max_messages, UNLIMITED

    def deliver(self, deliveries: list[Delivery]) -> None:
        self._leave()
        if self._waits_on is None:
            self._answer(deliveries)
        else:
            # Only a Pull that was there before a publish can overtake its answer.
            self._waits_on.after_delivery_delay(lambda: self._answer_if_leased(deliveries))

    def found_nothing(self) -> None:
        if self.attached and not self.can_wait:
            self.give_up()

    def close(self, error: ApiError) -> None:
        self._leave()
        if self._response is not None:
            self._response.fail(error)

    def _answer_if_leased(self, deliveries: list[Delivery]) -> None:
        """A reset may come during the delivery delay."""
        is_leased = self._subscription.backlog.is_leased
        self._answer(deliveries if any(is_leased(each.receipt) for each in deliveries) else [])

    def _move_to(self, successor: Subscription) -> None:
        self._subscription.backlog.stop_pulling(self)
        self.pull_from(successor)

    def give_up(self) -> None:
        self._leave()
        self._answer([])

    def _answer(self, deliveries: list[Delivery]) -> None:
        # Its leases keep this consumer alive, and must not keep the whole response with it.
        response, self._response = self._response, None
        if response is not None and not response.done:
            response.resolve(encode_deliveries(deliveries))

    def _leave(self) -> None:
        self._subscription.on_replaced.disconnect(self._move_to)
        self._subscription.backlog.stop_pulling(self)
        if self._timer is not None:
            self._timer.cancel()
