"""Throughput limits, which slow traffic and never fail it.

A transfer is charged at once to its partition's bucket and its reservation's, and goes ahead when
both have earned that much. So those who share a bucket are served in the order they asked.
Buckets earn in real time, because a client waits in real time, and also by jumps of the clock.
"""

import math
from collections import deque
from collections.abc import Callable, Sequence
from enum import StrEnum
from typing import NamedTuple

from pubsim.core import times
from pubsim.core.runtime import Runtime
from pubsim.lite.context import Context
from pubsim.lite.timer import DualClockTimer

# Short, so that even a run of a few seconds comes close to the provisioned rate.
BURST_SECONDS = 0.2
USAGE_SECONDS = 10


class FlowState(StrEnum):
    NOT_FLOW_CONTROLLED = "NOT_FLOW_CONTROLLED"
    NO_PARTITION_CAPACITY = "NO_PARTITION_CAPACITY"
    NO_RESERVATION_CAPACITY = "NO_RESERVATION_CAPACITY"
    NO_CLIENT_TOKENS = "NO_CLIENT_TOKENS"


class TokenBucket:
    """`earned` and `spent` only rise, so a charge is paid once `earned` reaches what `spent` was then."""

    __slots__ = ("_real_ns", "_runtime", "_virtual_ns", "earned", "rate", "shortage", "spent")

    def __init__(self, runtime: Runtime, shortage: FlowState) -> None:
        self._runtime = runtime
        self._real_ns = self._virtual_ns = 0
        self.shortage = shortage
        self.rate = 0
        """Bytes a second; 0 is no limit."""
        self.earned = self.spent = 0.0

    def set_rate(self, rate: int) -> None:
        self.refill()
        if not self.rate:
            self.earned = self.spent + rate * BURST_SECONDS
        self.rate = rate

    def refill(self) -> None:
        real_ns, virtual_ns = self._runtime.wall_clock.now_ns(), self._runtime.clock.now_ns()
        seconds = max(real_ns - self._real_ns, virtual_ns - self._virtual_ns) / times.SECOND
        self._real_ns, self._virtual_ns = real_ns, virtual_ns
        self.earned = min(self.earned + seconds * self.rate, self.spent + self.rate * BURST_SECONDS)

    def seconds_until(self, earned: float) -> float:
        self.refill()
        return max(0.0, earned - self.earned) / self.rate if self.rate else 0.0


class Usage:
    """How much has passed, in all and of late."""

    __slots__ = ("_by_second", "_clock", "total")

    def __init__(self, runtime: Runtime) -> None:
        self._clock = runtime.wall_clock
        self._by_second: deque[list[float]] = deque(maxlen=USAGE_SECONDS + 1)
        self.total = 0.0

    def add(self, amount: float) -> None:
        self.total += amount
        second = self._clock.now_ns() // times.SECOND
        if self._by_second and self._by_second[-1][0] == second:
            self._by_second[-1][1] += amount
        else:
            self._by_second.append([second, amount])

    def clear(self) -> None:
        self._by_second.clear()
        self.total = 0.0

    def per_second(self) -> float:
        now, fraction = divmod(self._clock.now_ns(), times.SECOND)
        recent = sum(amount for second, amount in self._by_second if second >= now - USAGE_SECONDS)
        return recent / (USAGE_SECONDS + fraction / times.SECOND)


class Limit(NamedTuple):
    bucket: TokenBucket
    usage: Usage
    cost_per_byte: float = 1


class Meter:
    """One stream's account. `limits` is a function because a topic can change its reservation."""

    def __init__(
        self, context: Context, limits: Callable[[], Sequence[Limit]], on_paid: Callable[[], object]
    ) -> None:
        self._throttling = context.runtime.settings.lite_throttling
        self._on_capacity_changed = context.on_capacity_changed
        self._limits = limits
        self._on_paid = on_paid
        self._timer = DualClockTimer(context.runtime, self._reconsider)
        self._charges: list[tuple[Limit, float]] = []
        self._charged_bytes = 0
        self._paid_bytes = 0
        self.state = FlowState.NOT_FLOW_CONTROLLED

    @property
    def waiting(self) -> bool:
        return bool(self._charges)

    def next_read_bytes(self, most_bytes: int) -> int:
        """How much to ask for, for one who can choose: little enough that the flow stays even."""
        if self._paid_bytes:
            return self._paid_bytes
        for bucket, _, cost in self._limits() if self._throttling else ():
            if bucket.rate:
                most_bytes = min(most_bytes, int(bucket.rate * BURST_SECONDS / cost))
        return most_bytes

    def take(self, size_bytes: int) -> bool:
        """Whether the bytes may pass now. If not, ask again after `on_paid`."""
        if self._charges:
            return False
        limits = self._limits()
        if self._throttling and size_bytes > self._paid_bytes:
            self._charge(limits, size_bytes - self._paid_bytes)
            if not self._settle():
                return False
        self._paid_bytes = max(0, self._paid_bytes - size_bytes)
        for _, usage, cost in limits:
            usage.add(size_bytes * cost)
        return True

    def _reconsider(self) -> None:
        if not self._charges:
            return
        current = [limit.bucket for limit in self._limits()]
        if any(limit.bucket not in current for limit, _ in self._charges):
            self.cancel()
            self._on_paid()
        elif self._settle():
            self._on_paid()

    def cancel(self) -> None:
        """Gives back what was charged for a transfer that will not happen."""
        for limit, _ in self._charges:
            limit.bucket.earned += self._charged_bytes * limit.cost_per_byte
        self._stop_waiting()

    def _charge(self, limits: Sequence[Limit], size_bytes: int) -> None:
        self._charged_bytes = size_bytes
        for limit in limits:
            bucket = limit.bucket
            if bucket.rate:
                bucket.refill()
                bucket.spent += size_bytes * limit.cost_per_byte
                if bucket.spent > bucket.earned:
                    self._charges.append((limit, bucket.spent))

    def _settle(self) -> bool:
        waits = [(limit.bucket.seconds_until(due), limit.bucket.shortage) for limit, due in self._charges]
        seconds, shortage = max(waits, default=(0.0, self.state))
        if seconds:
            self.state = shortage
            self._on_capacity_changed.connect(self._reconsider)
            self._timer.set(math.ceil(seconds * times.SECOND))
            return False
        self._paid_bytes += self._charged_bytes
        if waits:
            self._stop_waiting()
        return True

    def _stop_waiting(self) -> None:
        self._charges.clear()
        self._timer.cancel()
        self._on_capacity_changed.disconnect(self._reconsider)
        self.state = FlowState.NOT_FLOW_CONTROLLED
