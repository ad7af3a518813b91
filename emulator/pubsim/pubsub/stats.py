"""Running totals of a topic and of a subscription, for metrics, findings and the cost estimate."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from pubsim import wire
from pubsim.core import times
from pubsim.core.counters import LATENCY_BOUNDS_MS, SIZE_BOUNDS_BYTES, Histogram

MIN_BILLED_BYTES = 1000
"""Production bills each request that carries messages for at least this much."""
BILLED_STAMP_BYTES = 20 + 16
"""What it adds to a message for its publish time and its ID."""

_HEALTHY_ACK_LATENCY_NS = 30 * times.SECOND
_PARSED_MESSAGES = 16
_PARSED_BYTES = 32 << 10
_ALL_MEASURED = 100
_THEN_MEASURED_EVERY = 31


@dataclass(slots=True)
class Billed:
    """Messages are billed for their data, attributes, keys, times and IDs, but not for protobuf's framing.

    Finding the framing takes a parse, so it is measured on a sample of a request. In a long run of requests
    that are alike in count and size, only some are measured.
    """

    billed_bytes: int = 0
    _requests: int = 0
    _magnitudes: tuple[int, int] = (0, 0)
    _framing_bytes: float = 0
    """Of one message."""

    def _bill(self, bodies: Sequence[bytes], encoded_bytes: int, at_least: int) -> None:
        size_bytes = encoded_bytes + BILLED_STAMP_BYTES * len(bodies)
        if size_bytes > at_least:
            magnitudes = len(bodies).bit_length(), encoded_bytes.bit_length()
            in_turn = self._requests < _ALL_MEASURED or not self._requests % _THEN_MEASURED_EVERY
            if in_turn or magnitudes != self._magnitudes:
                self._magnitudes, self._framing_bytes = magnitudes, _framing_of(bodies, encoded_bytes)
            self._requests += 1
            size_bytes -= round(self._framing_bytes * len(bodies))
        self.billed_bytes += max(size_bytes, at_least)


def _framing_of(bodies: Sequence[bytes], encoded_bytes: int) -> float:
    most = min(_PARSED_MESSAGES, len(bodies) * _PARSED_BYTES // max(encoded_bytes, 1))
    if not most:
        return 0
    sample = bodies[:: -(-len(bodies) // most)]
    joined = b"".join(sample)
    columns = wire.views.PublishColumns.Messages.FromString(joined)
    texts = columns.ordering_keys[:] + columns.attributes.keys[:] + columns.attributes.values[:]
    return (len(joined) - sum(map(len, columns.data[:])) - len("".join(texts).encode())) / len(sample)


@dataclass(slots=True)
class TopicStats(Billed):
    published: int = 0
    published_to_nobody: int = 0
    """With no subscription, retention or snapshot to keep them."""
    keyed: int = 0
    message_sizes: Histogram = field(default_factory=lambda: Histogram(SIZE_BOUNDS_BYTES))

    def add_publish(self, bodies: Sequence[bytes], sizes: Sequence[int], encoded_bytes: int) -> None:
        self.published += len(sizes)
        self._bill(bodies, encoded_bytes, MIN_BILLED_BYTES)
        self.message_sizes.add_all(sizes, encoded_bytes)


@dataclass(slots=True)
class SubscriptionStats(Billed):
    """`sent` and `acked` are by delivery type; a filter's automatic acks have the type "filter"."""

    sent: Counter[str] = field(default_factory=Counter)
    acked: Counter[str] = field(default_factory=Counter)
    nacked: int = 0
    expired: int = 0
    extended: int = 0
    dead_lettered: int = 0
    outlived_retention: int = 0
    keyed_elsewhere: int = 0
    """How many of its topic's keyed messages it never got: they are older than it, or fail its filter."""
    nack_looped: bool = False
    """Whether a message that had failed several times was nacked."""
    expiry_rounds: int = 0
    """How often a deadline passed with no fault to blame. Leases that were out together count as one."""
    expiry_round_ns: int = 0
    refused_ack_ids: int = 0
    stream_responses: int = 0
    ack_latencies_ms: Histogram = field(default_factory=lambda: Histogram(LATENCY_BOUNDS_MS))
    unhealthy_at_ns: dict[str, int] = field(default_factory=dict)
    """When each criterion of the delivery latency health score was last missed."""
    pushes: Counter[tuple[str, str]] = field(default_factory=Counter)
    """By response class and response code."""
    push_latencies_ms: Histogram = field(default_factory=lambda: Histogram(LATENCY_BOUNDS_MS))

    def bill(self, delivery_type: str, bodies: Sequence[bytes], encoded_bytes: int) -> None:
        """For messages that go out together. An export or a filter makes no request, so it has no minimum."""
        if delivery_type == "push":
            for body in bodies:
                self._bill((body,), len(body), MIN_BILLED_BYTES)
        else:
            pulled = delivery_type in ("pull", "streaming_pull")
            self._bill(bodies, encoded_bytes, MIN_BILLED_BYTES if pulled else 0)

    def add_acks(self, delivery_type: str, count: int, delivered_ns: int, now_ns: int) -> None:
        self.acked[delivery_type] += count
        self.ack_latencies_ms.add((now_ns - delivered_ns) / times.MILLISECOND, count)
        if now_ns - delivered_ns > _HEALTHY_ACK_LATENCY_NS:
            self.unhealthy_at_ns["ack_latency"] = now_ns
