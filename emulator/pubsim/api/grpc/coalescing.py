"""Delays unary calls for a moment while they come thick and fast, so that several are handled together.

A delay is free only while the server has other work to get on with, so it ends as soon as there is none.
A client that waits for each answer gains nothing by it, and is tried less and less often.
"""

import asyncio
import time
from collections.abc import Callable

_LARGE_BYTES = 256 << 10
_QUICK_SECONDS = 0.05
_SHORTEST_DELAY_SECONDS, _LONGEST_DELAY_SECONDS = 0.004, 0.04
_FIRST_RUN, _LONGEST_RUN = 16, 1024
# Past this, the clients could be sending more while the group runs.
_GROUP_BYTES = 512 << 10
_WORK_SECONDS = 0.000_015
_IDLE_SECONDS = 0.000_15


class CoalescingPolicy:
    def __init__(self, now: Callable[[], float] = time.perf_counter) -> None:
        self._now = now
        self._run = 0
        self._run_needed = _FIRST_RUN
        self._last_at = 0.0
        self._last_group = 0

    def longest_delay(self, size_bytes: int) -> float:
        """Asked for each call, except during a delay. Call `delay_ended` after one that is not 0."""
        now = self._now()
        gap, self._last_at = now - self._last_at, now
        self._run = self._run + 1 if gap <= _QUICK_SECONDS and size_bytes < _LARGE_BYTES else self._run // 2
        if self._run < self._run_needed:
            return 0
        self._run = self._run_needed
        # A publish to many streams leaves much work behind it, and the next calls queue behind that.
        return min(max(2 * gap, _SHORTEST_DELAY_SECONDS), _LONGEST_DELAY_SECONDS)

    def delay_ended(self, calls: int) -> None:
        self._last_at = self._now()
        if calls > 1:
            self._run_needed = _FIRST_RUN
        elif self._last_group <= 1:
            self._run, self._run_needed = 0, min(2 * self._run_needed, _LONGEST_RUN)
        self._last_group = calls


class CallCoalescer:
    """In a group, the rules find the CPU's caches warm, and answers and deliveries share a write."""

    def __init__(self) -> None:
        self._policy = CoalescingPolicy()
        self._loop = asyncio.get_running_loop()
        self._group: asyncio.Event | None = None
        self._calls = self._bytes = 0
        self._empty_turn_seconds = 0.001
        """The shortest turn of the event loop so far, which differs much between systems."""

    def join(self, size_bytes: int) -> asyncio.Event | None:
        """What the call should wait for, if anything."""
        if self._group is None and (seconds := self._policy.longest_delay(size_bytes)):
            self._group, now = asyncio.Event(), time.perf_counter()
            self._calls = self._bytes = 0
            self._loop.call_soon(self._turn, self._group, now + seconds, now, now)
        self._calls += 1
        self._bytes += size_bytes
        return self._group

    def _turn(self, group: asyncio.Event, deadline: float, last_turn: float, last_work: float) -> None:
        """Runs on every turn of the event loop, since its timers cannot wait for less than a millisecond."""
        now = time.perf_counter()
        self._empty_turn_seconds = min(self._empty_turn_seconds, now - last_turn)
        if now - last_turn > 2 * self._empty_turn_seconds + _WORK_SECONDS:
            last_work = now
        if now < deadline and now - last_work < _IDLE_SECONDS and self._bytes < _GROUP_BYTES:
            self._loop.call_soon(self._turn, group, deadline, now, last_work)
        else:
            self._group = None
            self._policy.delay_ended(self._calls)
            group.set()
