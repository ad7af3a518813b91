"""Keeps Python's garbage collector from stalling a server that holds millions of objects.

A full collection visits them all: half a second for 10,000 subscriptions. So full collections come often,
and once many objects have survived they are frozen, which later collections skip. A deleted resource or an
ended lease has no reference cycle, so it is freed all the same.
"""

import gc
from collections.abc import Callable

from pubsim.cloud import Cloud
from pubsim.core import times
from pubsim.core.runtime import Reset

_THRESHOLDS = (20_000, 0, 0)
_OBJECTS_PER_LOT = 50_000
# Loading the control API fills one lot, which is not worth a thaw.
_LOTS_WORTH_A_THAW = 3
_FEW_RESOURCES = 500
_RESOURCES_PER_LOT = 200
# The streams that a reset has ended must be gone first.
_THAW_DELAY_NS = 500 * times.MILLISECOND


class Collector:
    def __init__(self, cloud: Cloud, is_seeding: Callable[[], bool]) -> None:
        """Turns the collector on. What start-up has made is frozen."""
        self._catalogs = cloud.pubsub.topics, cloud.pubsub.subscriptions
        self._wall_clock = cloud.runtime.wall_clock
        self._is_seeding = is_seeding
        self._lots = self._made = 0
        for catalog in self._catalogs:
            catalog.registry.on_changed.connect(self._changed)
        cloud.on_reset.connect(self._reset)
        gc.freeze()
        gc.set_threshold(*_THRESHOLDS)
        gc.callbacks.append(self._collected)
        gc.enable()

    def _collected(self, phase: str, info: dict[str, int]) -> None:
        if phase == "stop" and info["generation"] == 2 and len(gc.get_objects()) > _OBJECTS_PER_LOT:
            self._freeze()

    def _changed(self, name: str, resource: object) -> None:
        """A reset frees as many objects as it makes, and Python collects only when there are more."""
        self._made += resource is not None
        if self._made >= _RESOURCES_PER_LOT:
            self._made = 0
            if not self._is_small():
                gc.collect()
                self._freeze()

    def _freeze(self) -> None:
        self._lots += 1
        gc.freeze()

    def _is_small(self) -> bool:
        return sum(len(catalog.registry) for catalog in self._catalogs) <= _FEW_RESOURCES

    def _reset(self, reset: Reset) -> None:
        if reset.project is None and self._lots >= _LOTS_WORTH_A_THAW:
            self._wall_clock.call_later(_THAW_DELAY_NS, self._thaw_if_small)

    def _thaw_if_small(self) -> None:
        """Frees what was frozen and has since become garbage with a cycle, such as a closed connection."""
        if self._is_seeding():
            # A seed holds many objects before it makes any resource.
            self._wall_clock.call_later(_THAW_DELAY_NS, self._thaw_if_small)
        elif self._lots >= _LOTS_WORTH_A_THAW and self._is_small():
            gc.unfreeze()
            gc.collect()
            self._lots = 0
