"""Cheap tallies that the rules keep, and that metrics read."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, field

from pubsim.core.errors import Code

SIZE_BOUNDS_BYTES = tuple(4**power for power in range(3, 13))
LATENCY_BOUNDS_MS = (1, 5, 10, 50, 100, 500, 1_000, 5_000, 10_000, 60_000, 600_000)


class Histogram:
    """`counts[i]` holds the values in (bounds[i - 1], bounds[i]]; the last count holds the rest."""

    __slots__ = ("bounds", "counts", "total")

    def __init__(self, bounds: Sequence[float]) -> None:
        self.bounds = bounds
        self.counts = [0] * (len(bounds) + 1)
        self.total = 0.0

    def add(self, value: float, times: int = 1) -> None:
        self.counts[bisect_left(self.bounds, value)] += times
        self.total += value * times

    def add_all(self, values: Sequence[int], total: int) -> None:
        bucket = bisect_left(self.bounds, min(values))
        if bucket == bisect_left(self.bounds, max(values)):
            self.counts[bucket] += len(values)
            self.total += total
        else:
            for value in values:
                self.add(value)


@dataclass(slots=True)
class RequestStats:
    """The calls made on one resource, by bare method name."""

    counts: dict[tuple[str, Code], int] = field(default_factory=dict)
    publish_latencies_ms: Histogram | None = None
    """No other call's latency is a metric."""

    def add(self, method: str, code: Code, latency_ms: float) -> None:
        self.counts[method, code] = self.counts.get((method, code), 0) + 1
        if method == "Publish":
            self.publish_latencies_ms = self.publish_latencies_ms or Histogram(LATENCY_BOUNDS_MS)
            self.publish_latencies_ms.add(latency_ms)
