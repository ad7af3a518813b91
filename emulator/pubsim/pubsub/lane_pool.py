"""Shares a few worker lanes among many owners, so that one owner's slow work holds up only itself."""

from collections import Counter
from collections.abc import Callable, Hashable
from typing import TypeVar

from pubsim.core.deferred import Deferred, Eventually
from pubsim.core.runtime import Runtime

T = TypeVar("T")


class LanePool:
    def __init__(self, runtime: Runtime, name: str, count: int) -> None:
        self._runtime = runtime
        self._name = name
        self._load = [0] * count
        self._lane_of: dict[Hashable, int] = {}
        self._unfinished: Counter[Hashable] = Counter()

    def busy_with(self, owner: Hashable) -> bool:
        return owner in self._lane_of

    def run(self, owner: Hashable, work: Callable[[int], T]) -> Eventually[T]:
        """`work` is told its lane. An owner keeps a lane while it has work there, so that stays in order."""
        lane = self._lane_of.get(owner, self._load.index(min(self._load)))
        result = self._runtime.offload(f"{self._name}-{lane}", lambda: work(lane))
        if isinstance(result, Deferred):
            self._lane_of[owner] = lane
            self._load[lane] += 1
            self._unfinished[owner] += 1
            result.listen(lambda _: self._finished(owner), lambda _: self._finished(owner))
        return result

    def _finished(self, owner: Hashable) -> None:
        self._load[self._lane_of[owner]] -= 1
        self._unfinished[owner] -= 1
        if not self._unfinished[owner]:
            del self._unfinished[owner], self._lane_of[owner]
