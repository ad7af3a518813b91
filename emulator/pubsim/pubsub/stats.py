"""Running totals of a topic and of a subscription, for metrics and the cost estimate."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from pubsim.core import times
from pubsim.core.counters import LATENCY_BOUNDS_MS, SIZE_BOUNDS_BYTES, Histogram

MIN_BILLED_BYTES = 1000
"""Production bills each publish request and each delivery for at least this much."""

_HEALTHY_ACK_LATENCY_NS = 30 * times.SECOND


@dataclass(slots=True)
class TopicStats:
    published: int = 0
    billed_bytes: int = 0
    message_sizes: Histogram = field(default_factory=lambda: Histogram(SIZE_BOUNDS_BYTES))

    def add_publish(self, sizes: Sequence[int], total_bytes: int) -> None:
        self.published += len(sizes)
        self.billed_bytes += max(total_bytes, MIN_BILLED_BYTES)
        self.message_sizes.add_all(sizes)


@dataclass(slots=True)
class SubscriptionStats:
    """`sent` and `acked` are by delivery type; a filter's automatic acks have the type "filter"."""

    sent: Counter[str] = field(default_factory=Counter)
    acked: Counter[str] = field(default_factory=Counter)
    billed_bytes: int = 0
    nacked: int = 0
    expired: int = 0
    extended: int = 0
    dead_lettered: int = 0
    refused_ack_ids: int = 0
    stream_responses: int = 0
    ack_latencies_ms: Histogram = field(default_factory=lambda: Histogram(LATENCY_BOUNDS_MS))
    unhealthy_at_ns: dict[str, int] = field(default_factory=dict)
    """When each criterion of the delivery latency health score was last missed."""
    pushes: Counter[tuple[str, str]] = field(default_factory=Counter)
    """By response class and response code."""
    push_latencies_ms: Histogram = field(default_factory=lambda: Histogram(LATENCY_BOUNDS_MS))

    def add_acks(self, delivery_type: str, count: int, delivered_ns: int, now_ns: int) -> None:
        self.acked[delivery_type] += count
        self.ack_latencies_ms.add((now_ns - delivered_ns) / times.MILLISECOND, count)
        if now_ns - delivered_ns > _HEALTHY_ACK_LATENCY_NS:
            self.unhealthy_at_ns["ack_latency"] = now_ns
