"""What every rule is handed in place of reaching for it: time, chance, settings, faults and resets."""

import itertools
import logging
import time
from collections.abc import Callable
from dataclasses import dataclass
from random import Random
from typing import Protocol, TypeVar

from pubsim.core import times
from pubsim.core.clock import Clock
from pubsim.core.counters import RequestStats
from pubsim.core.deferred import Eventually
from pubsim.core.faults import Faults
from pubsim.core.names import is_in_project
from pubsim.core.registry import Resource
from pubsim.core.settings import Settings

T = TypeVar("T")

log = logging.getLogger("pubsim")

_MAX_REMEMBERED_WARNINGS = 10_000


class Offload(Protocol):
    def __call__(self, worker: str, work: Callable[[], T]) -> Eventually[T]:
        """Runs slow work that touches no shared state. Each named worker is a thread, and keeps order."""


def _run_here(worker: str, work: Callable[[], T]) -> Eventually[T]:
    return work()


class Runtime:
    def __init__(self, settings: Settings, real_time_ns: Callable[[], int] = time.time_ns) -> None:
        self.settings = settings
        self.clock = Clock(real_time_ns)
        self.wall_clock = Clock(real_time_ns)
        """Never jumps or freezes: for what the outside world waits on."""
        self.random = Random(settings.seed)
        self.serial_numbers = itertools.count(real_time_ns())
        """Starting from the time keeps them above those of any earlier run, with nothing stored."""
        self.faults = Faults(self.clock, settings.seed)
        self.offload: Offload = _run_here
        """The server replaces this with worker threads; tests and the simulation keep one thread."""
        self.requests: dict[str, RequestStats] = {}
        """A resource that wants its calls counted adds itself here, and leaves when deleted."""
        self.delivery_due_ns = 0
        """On the wall clock. Messages that leave for a client before then wait for it on their way."""
        self._delivery_delay_ns = round(settings.delivery_delay_ms * times.MILLISECOND)
        self._warned: set[str] = set()

    def delay_deliveries(self) -> None:
        """Lets a publisher read its answer before a subscriber sees the messages, as in production."""
        if self._delivery_delay_ns:
            self.delivery_due_ns = self.wall_clock.now_ns() + self._delivery_delay_ns

    def after_delivery_delay(self, send: Callable[[], object]) -> None:
        if self.delivery_due_ns > self.wall_clock.now_ns():
            self.wall_clock.call_at(self.delivery_due_ns, send)
        else:
            send()

    def warn_once(self, message: str, key: str | None = None) -> None:
        if (key or message) in self._warned:
            return
        if len(self._warned) >= _MAX_REMEMBERED_WARNINGS:
            self._warned.clear()
        self._warned.add(key or message)
        log.warning("%s", message)

    def warn_again(self, key: str) -> None:
        """Lets a warning be given anew, once its cause has passed."""
        self._warned.discard(key)


@dataclass(frozen=True, slots=True)
class Reset:
    """What one reset reaches, and what it leaves."""

    project: str | None = None
    """None resets every project, and the faults and the clock too."""
    keep_resources: bool = False
    """Whether what clients have set up stays, emptied. Otherwise only what the seed declares does."""
    is_seeded: Callable[[Resource], bool] = lambda resource: False
    """Whether the seed declares it, and can put its settings back without deleting it."""

    def covers(self, name: str) -> bool:
        return self.project is None or is_in_project(name, self.project)

    def keeps(self, resource: Resource) -> bool:
        return self.keep_resources or self.is_seeded(resource)
