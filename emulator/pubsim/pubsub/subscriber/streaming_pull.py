"""One StreamingPull stream: its requests, its flow control and its responses."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from pubsim import wire
from pubsim.core.calls import Call, SessionWriter
from pubsim.core.deferred import attempt
from pubsim.core.errors import ApiError, InvalidArgument, excerpt, try_again
from pubsim.core.fault_kinds import FaultKind
from pubsim.pubsub.client_libraries import DEFAULT_MAX_RESPONSE_BYTES, client_name, client_of
from pubsim.pubsub.config.subscription import check_ack_deadline
from pubsim.pubsub.context import Context
from pubsim.pubsub.delivery import UNLIMITED, Consumer, Delivery, Receipt, Refused, encode_deliveries
from pubsim.pubsub.resources.subscription import Subscription
from pubsim.pubsub.resources.subscriptions import Subscriptions
from pubsim.pubsub.subscriber import acking

_FIRST_REQUEST_ONLY = (
    "subscription",
    "max_outstanding_messages",
    "max_outstanding_bytes",
    "protocol_version",
)

# On every response, pongs included: Python's client takes a missing one as exactly-once turned off.
_PROPERTIES = {
    (exactly_once, ordered): wire.bytes_field(4, wire.int_field(1, exactly_once) + wire.int_field(2, ordered))
    for exactly_once in (False, True)
    for ordered in (False, True)
}


class StreamingPull(Consumer):
    delivery_type = "streaming_pull"
    is_stream = True

    def __init__(
        self, context: Context, subscriptions: Subscriptions, writer: SessionWriter, call: Call
    ) -> None:
        super().__init__()
        self._context = context
        self._subscriptions = subscriptions
        self._writer = writer
        self.client = client_name(call)
        self._client = client_of(call)
        self._subscription: Subscription | None = None
        self._max_messages = self._max_bytes = UNLIMITED
        self._owes_answer = False
        self._skipped_at_close_ns = 0
        self._applying = False
        self._too_large: list[Receipt] = []
        """The deliveries that its client's channel may not have taken."""

    def on_request(self, request: wire.pubsub.StreamingPullRequest) -> None:
        subscription = self._subscription
        if subscription is None:
            self._open(request)
            return
        for field in _FIRST_REQUEST_ONLY:
            if getattr(request, field):
                raise InvalidArgument(f"{field} must be set only in the first request on a stream.")
        self._apply(subscription, request)
        if request.ack_ids or request.modify_deadline_ack_ids:
            subscription.backlog.wake(self)
        else:
            # A keepalive. Go's may carry a new deadline, and it needs an answer all the same.
            self._owes_answer = True
            self._answer_keepalive(subscription)

    def on_requests_ended(self) -> None:
        self._client_left()
        # After the commit, so that confirmations go out first.
        attempt(self._context.store.journal.commit_patiently, lambda _: self.close(try_again()), self.close)

    def on_drained(self) -> None:
        if self._subscription is not None:
            self._subscription.backlog.wake(self)
            self._answer_keepalive(self._subscription)

    def on_closed(self) -> None:
        if self._writer.closed:
            self._leave()
        else:
            self._client_left()

    def skipped_ns(self, *, confirmed: bool) -> int:
        assert self._subscription is not None
        runtime, consumers = self._context.runtime, self._subscription.backlog.consumers
        if any(runtime.faults.matching(FaultKind.PARTITION, self._subscription.name)):
            return 0
        # A library keeps the messages that it has when it reopens its stream.
        reopened = self.client_id and any(other.client_id == self.client_id for other in consumers)
        return (
            runtime.clock.skipped_ns
            if self.attached or (confirmed and reopened)
            else self._skipped_at_close_ns
        )

    def room(self) -> tuple[int, int]:
        if self._applying or self._writer.congested:
            return 0, 0
        assert self._subscription is not None
        messages = self._max_messages - self.outstanding_messages
        if self._client.confirms_each_response and self._subscription.backlog.policy.exactly_once:
            # So that a refusal can name them all: the client would handle the others without a lease.
            messages = min(messages, self._client.max_named_ids)
        return messages, self._max_bytes - self.outstanding_bytes

    def deliver(self, deliveries: list[Delivery]) -> None:
        assert self._subscription is not None
        size = self._send(self._subscription, deliveries)
        if size > DEFAULT_MAX_RESPONSE_BYTES and not self._client.takes_large_responses:
            self._too_large = [
                *filter(self._subscription.backlog.is_leased, self._too_large),
                deliveries[0].receipt,
            ]

    def recall(self) -> None:
        assert self._subscription is not None
        if self._writer.recall():
            # The answer to a keepalive may have been among them.
            self._send(self._subscription)

    def close(self, error: ApiError) -> None:
        self._leave()
        self._writer.close(error)

    def _client_left(self) -> None:
        if self._subscription is not None and self.attached:
            self._leave()
            # A program that calls the API directly has a library's user agent, but seldom a client ID.
            confirms_receipt = self._client.confirms_receipt and bool(self.client_id)
            self._subscription.backlog.stream_left(self, self._too_large, confirms_receipt=confirms_receipt)

    def _leave(self) -> None:
        if self._subscription is None:
            return
        self._subscription.on_replaced.disconnect(self._move_to)
        if self.attached:
            self._skipped_at_close_ns = self._context.runtime.clock.skipped_so_far_ns
            self._subscription.backlog.stop_pulling(self)
            self._subscription.touch()

    def _open(self, request: wire.pubsub.StreamingPullRequest) -> None:
        subscription = self._subscriptions.get(request.subscription)
        subscription.check_pullable()
        check_ack_deadline(request.stream_ack_deadline_seconds)
        if request.max_outstanding_messages > 0:
            self._max_messages = request.max_outstanding_messages
        if request.max_outstanding_bytes > 0:
            self._max_bytes = request.max_outstanding_bytes
        self._apply(subscription, request)
        self.client_id = request.client_id
        if self.client_id:
            self.client += f" (client ID {excerpt(self.client_id)})"
        self._pull_from(subscription)

    def _move_to(self, successor: Subscription) -> None:
        self._leave()
        self.has_nacked = False
        self._pull_from(successor)

    def _pull_from(self, subscription: Subscription) -> None:
        self._subscription = subscription
        subscription.touch()
        subscription.on_replaced.connect(self._move_to)
        subscription.backlog.pull(self)

    def _apply(self, subscription: Subscription, request: wire.pubsub.StreamingPullRequest) -> None:
        """Checks the whole request before any of it takes effect."""
        parse, journal = subscription.backlog.parse_ack_ids, self._context.store.journal
        if request.stream_ack_deadline_seconds:
            check_ack_deadline(request.stream_ack_deadline_seconds)
        acks = parse(request.ack_ids)
        deadlines = [(seconds, parse(ack_ids)) for seconds, ack_ids in _by_deadline(request).items()]
        confirms = subscription.backlog.policy.exactly_once and bool(acks or deadlines)
        self.lease_seconds = request.stream_ack_deadline_seconds or self.lease_seconds
        # Room that its acks make must not go to a message that its nacks are about to recall.
        self._applying = True
        refused = subscription.backlog.ack(acks, self.client) if acks else Refused()
        stale: list[str] = []
        for seconds, receipts in deadlines:
            stale += subscription.backlog.extend(receipts, seconds).invalid
        self._applying = False
        if confirms:
            confirmation = _confirmation(request, refused, stale)
            attempt(
                journal.commit_patiently, lambda _: self._send(subscription, (), confirmation), self.close
            )

    def _answer_keepalive(self, subscription: Subscription) -> None:
        if self._owes_answer and not self._writer.congested:
            self._send(subscription)

    def _send(
        self, subscription: Subscription, deliveries: Sequence[Delivery] = (), fields: bytes = b""
    ) -> int:
        """Returns the size of the response."""
        self._owes_answer = False
        backlog = subscription.backlog
        backlog.stats.stream_responses += 1
        fields += _PROPERTIES[backlog.policy.exactly_once, backlog.policy.ordered]
        response = encode_deliveries(deliveries, fields)
        self._writer.send(response)
        return len(response)


def _by_deadline(request: wire.pubsub.StreamingPullRequest) -> dict[int, list[str]]:
    ack_ids, deadlines = request.modify_deadline_ack_ids[:], request.modify_deadline_seconds[:]
    if len(ack_ids) != len(deadlines):
        raise InvalidArgument(
            "Invalid arguments provided: the number of ack ids to modify must be equal to the number of "
            f"ack deadlines. The request has {len(ack_ids)} and {len(deadlines)}."
        )
    grouped: dict[int, list[str]] = defaultdict(list)
    for seconds, ack_id in zip(deadlines, ack_ids, strict=True):
        grouped[seconds].append(ack_id)
    for seconds in grouped:
        acking.check_deadline(seconds)
    return grouped


def _confirmation(request: wire.pubsub.StreamingPullRequest, refused: Refused, stale: list[str]) -> bytes:
    response = wire.pubsub.StreamingPullResponse()
    if request.ack_ids:
        acks = response.acknowledge_confirmation
        acks.ack_ids.extend(_without(request.ack_ids, refused.invalid + refused.unordered))
        acks.invalid_ack_ids.extend(refused.invalid)
        acks.unordered_ack_ids.extend(refused.unordered)
    if request.modify_deadline_ack_ids:
        deadlines = response.modify_ack_deadline_confirmation
        deadlines.ack_ids.extend(_without(request.modify_deadline_ack_ids, stale))
        deadlines.invalid_ack_ids.extend(stale)
    return response.SerializeToString()


def _without(ack_ids: Sequence[str], refused: list[str]) -> Sequence[str]:
    if not refused:
        return ack_ids
    left_out = set(refused)
    return [ack_id for ack_id in ack_ids if ack_id not in left_out]
