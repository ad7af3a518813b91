"""Alert policies, and the incidents that they open.

With no policy, nothing here runs. With one, metrics are sampled once a second of real time and on
every read. Within a clock jump only a timer or the passing of time can change an outcome, so samples
are taken at those moments, thinning out as the jump goes on so that a long one stays quick.
A sample is taken in steps, between which the server answers calls.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Generator, Iterator
from functools import cache, partial
from typing import TYPE_CHECKING, Any

from pubsim.cloud import Cloud
from pubsim.core import times
from pubsim.core.clock import Timer
from pubsim.core.errors import AlreadyExists, NotFound, ResourceExhausted, excerpt
from pubsim.core.runtime import Reset, log
from pubsim.storage.json_table import JsonTable

if TYPE_CHECKING:
    from pubsim.control.alerts.policy import AlertPolicy
    from pubsim.control.alerts.watch import Incident, Watch
    from pubsim.control.metrics.definition import SharedSubjects

MAX_POLICIES = 100
MAX_CLOSED_INCIDENTS = 1000

# Two samples of a jump are at least this share of the time jumped so far apart.
_JUMP_RESOLUTION = 16
_SUBJECTS_PER_STEP = 250


class Alerts:
    def __init__(self, cloud: Cloud) -> None:
        self._cloud = cloud
        self._clock = cloud.runtime.clock
        self._watches: dict[str, Watch] = {}
        self._open: dict[Incident, None] = {}
        self._closed: deque[Incident] = deque(maxlen=MAX_CLOSED_INCIDENTS)
        self._timer: Timer | None = None
        self._jumped_from_ns = 0
        self._sample = self._take_sample()
        self._next_change_ns: int | None = None
        """When the clock alone may change an outcome, as of the latest sample."""
        self._clock.on_jumping.connect(self._jump_began)
        cloud.on_reset.connect(self._reset)
        self._saved: JsonTable[dict[str, Any]] = JsonTable(cloud.journal, "alert_policies")
        if self._saved.items:
            from pubsim.control.alerts.policy import AlertPolicy

            for fields in self._saved.items.values():
                self._watch(AlertPolicy.model_construct(**fields))

    @property
    def policies(self) -> list[AlertPolicy]:
        return [watch.policy for watch in self._watches.values()]

    @property
    def open_count(self) -> int:
        """As of the latest sample."""
        return len(self._open)

    def add(self, policy: AlertPolicy) -> None:
        if policy.name in self._watches:
            raise AlreadyExists(f"There is already an alert policy named {policy.name!r}.")
        if len(self._watches) >= MAX_POLICIES:
            raise ResourceExhausted(f"There can be at most {MAX_POLICIES} alert policies.")
        self._saved.put(policy.name, policy.model_dump())
        self._watch(policy)

    def remove(self, name: str) -> None:
        if name not in self._watches:
            raise NotFound(f"There is no alert policy named {excerpt(name)!r}.")
        self._saved.remove(name)
        self._watches.pop(name).end(self._clock.now_ns())
        if not self._watches:
            self._cancel_timer()

    def incidents(self) -> list[Incident]:
        """As of the latest sample, the newest first."""
        return sorted([*self._closed, *self._open], key=lambda incident: -incident.opened_ns)

    def sampling(self) -> Iterator[bool]:
        """The steps of a fresh sample. Callers share it: were two under way, a reading could go back."""
        earlier = self._sample
        while next(earlier, False):
            yield True
        if self._sample is earlier:
            self._sample = self._take_sample()
        fresh = self._sample
        while next(fresh, False):
            yield True

    def _watch(self, policy: AlertPolicy) -> None:
        from pubsim.control.alerts.watch import Watch

        watch = self._watches[policy.name] = Watch(self._cloud, policy, self._report)
        watch.sample(self._clock.now_ns(), {})
        if self._timer is None:
            self._plan()

    def _take_sample(self) -> Generator[bool, None, None]:
        subjects: SharedSubjects = {}
        changes: list[int] = []
        for name, watch in list(self._watches.items()):
            for count in watch.metric.find_subjects(self._cloud, subjects):
                if not count % _SUBJECTS_PER_STEP:
                    yield True
            if self._watches.get(name) is watch:
                changes += watch.sample(self._clock.now_ns(), subjects)
                yield True
        self._next_change_ns = min(changes, default=None)

    def _jump_began(self) -> None:
        self._jumped_from_ns = self._clock.now_ns()
        self._clock.call_after_jump(lambda: self._finish_after_jump(self.sampling()))
        if self._watches:
            self._step(self.sampling())

    def _finish_after_jump(self, steps: Iterator[bool]) -> None:
        self._cancel_timer()
        if next(steps, False):
            self._clock.call_after_jump(partial(self._finish_after_jump, steps))
        else:
            self._plan()

    def _step(self, steps: Iterator[bool]) -> None:
        self._cancel_timer()
        if not next(steps, False):
            self._plan()
        elif self._clock.jumping:
            self._timer = self._clock.call_later(0, partial(self._step, steps))
        else:
            # Not 0, which could fire in this same turn of the event loop.
            self._timer = self._cloud.runtime.wall_clock.call_later(1, partial(self._step, steps))

    def _plan(self) -> None:
        if not self._watches:
            return
        clock, begin = self._clock, partial(self._step, self.sampling())
        if not clock.jumping:
            self._timer = self._cloud.runtime.wall_clock.call_later(times.SECOND, begin)
        elif moments := [at for at in (self._next_change_ns, clock.next_due_ns) if at is not None]:
            gap_ns = max(times.SECOND, (clock.now_ns() - self._jumped_from_ns) // _JUMP_RESOLUTION)
            self._timer = clock.call_at(max(min(moments), clock.now_ns() + gap_ns), begin)

    def _cancel_timer(self) -> None:
        if self._timer is not None:
            self._timer.cancel()
            self._timer = None

    def _report(self, incident: Incident) -> None:
        if incident.closed_ns is None:
            self._open[incident] = None
            log.warning("Alert opened: %s, on %s: %s.", incident.policy, incident.resource, incident.summary)
        else:
            del self._open[incident]
            self._closed.append(incident)
            log.warning("Alert closed: %s, on %s.", incident.policy, incident.resource)

    def _reset(self, reset: Reset) -> None:
        """Policies belong to no project, so only a reset of everything removes them."""
        self._sample.close()
        if reset.project is None and not reset.keep_resources:
            self._cancel_timer()
            self._saved.remove(*self._saved.items)
            for held in (self._watches, self._open, self._closed):
                held.clear()
            return
        is_reset = cache(reset.covers)
        for watch in self._watches.values():
            watch.forget(is_reset)
        self._open = {incident: None for incident in self._open if not is_reset(incident.resource)}
        kept = (incident for incident in self._closed if not is_reset(incident.resource))
        self._closed = deque(kept, MAX_CLOSED_INCIDENTS)
