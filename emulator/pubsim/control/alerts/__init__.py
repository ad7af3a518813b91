"""Alert policies, and the incidents that they open.

With no policy, nothing here runs. With one, metrics are sampled once a second of real time and on
every read. Within a clock jump only a timer or the passing of time can change an outcome, so samples
are taken at those moments, thinning out as the jump goes on so that a long one stays quick.
"""

from collections import deque
from typing import TYPE_CHECKING

from pubsim.cloud import Cloud
from pubsim.control.alerts.incident import Incident
from pubsim.core import times
from pubsim.core.clock import Timer
from pubsim.core.errors import AlreadyExists, NotFound, ResourceExhausted, excerpt
from pubsim.core.names import project_of
from pubsim.core.runtime import log

if TYPE_CHECKING:
    from pubsim.control.alerts.policy import AlertPolicy
    from pubsim.control.alerts.watch import Watch
    from pubsim.control.metrics.definition import SharedSubjects

MAX_POLICIES = 100
MAX_CLOSED_INCIDENTS = 1000

# Two samples of a jump are at least this share of the time jumped so far apart.
_JUMP_RESOLUTION = 16


class Alerts:
    def __init__(self, cloud: Cloud) -> None:
        self._cloud = cloud
        self._clock = cloud.runtime.clock
        self._watches: dict[str, Watch] = {}
        self._open: dict[Incident, None] = {}
        self._closed: deque[Incident] = deque(maxlen=MAX_CLOSED_INCIDENTS)
        self._timer: Timer | None = None
        self._jumped_from_ns = 0
        self._clock.on_jumping.append(self._jump_began)
        self._clock.on_moved.append(self._sample)
        cloud.on_reset.append(self._reset)

    @property
    def policies(self) -> "list[AlertPolicy]":
        return [watch.policy for watch in self._watches.values()]

    @property
    def open_count(self) -> int:
        """As of the latest sample."""
        return len(self._open)

    def add(self, policy: "AlertPolicy") -> None:
        from pubsim.control.alerts.watch import Watch

        if policy.name in self._watches:
            raise AlreadyExists(f"There is already an alert policy named {policy.name!r}.")
        if len(self._watches) >= MAX_POLICIES:
            raise ResourceExhausted(f"There can be at most {MAX_POLICIES} alert policies.")
        watch = self._watches[policy.name] = Watch(self._cloud, policy, self._report)
        changes = watch.sample(self._clock.now_ns(), {})
        if self._timer is None:
            self._schedule(changes)

    def remove(self, name: str) -> None:
        if name not in self._watches:
            raise NotFound(f"There is no alert policy named {excerpt(name)!r}.")
        self._watches.pop(name).end(self._clock.now_ns())
        self._sample()

    def incidents(self) -> list[Incident]:
        """As of now, the newest first."""
        self._sample()
        return sorted([*self._closed, *self._open], key=lambda incident: -incident.opened_ns)

    def _jump_began(self) -> None:
        self._jumped_from_ns = self._clock.now_ns()
        self._sample()

    def _sample(self) -> None:
        now_ns = self._clock.now_ns()
        subjects: SharedSubjects = {}
        self._schedule(
            [change for watch in self._watches.values() for change in watch.sample(now_ns, subjects)]
        )

    def _schedule(self, changes: list[int]) -> None:
        clock = self._clock
        if self._timer is not None:
            self._timer.cancel()
            self._timer = None
        if not self._watches:
            return
        if not clock.jumping:
            self._timer = self._cloud.runtime.wall_clock.call_later(times.SECOND, self._sample)
        elif moments := [moment for moment in (*changes, clock.next_due_ns) if moment is not None]:
            gap_ns = max(times.SECOND, (clock.now_ns() - self._jumped_from_ns) // _JUMP_RESOLUTION)
            self._timer = clock.call_at(max(min(moments), clock.now_ns() + gap_ns), self._sample)

    def _report(self, incident: Incident) -> None:
        if incident.closed_ns is None:
            self._open[incident] = None
            log.warning("Alert opened: %s, on %s: %s.", incident.policy, incident.resource, incident.summary)
        else:
            del self._open[incident]
            self._closed.append(incident)
            log.warning("Alert closed: %s, on %s.", incident.policy, incident.resource)

    def _reset(self, project: str | None) -> None:
        """A project's reset leaves the policies, which belong to no project."""
        if project is None:
            for name in list(self._watches):
                self._watches.pop(name).end(self._clock.now_ns())
        self._sample()
        kept = [incident for incident in self._closed if project not in (None, project_of(incident.resource))]
        self._closed = deque(kept, MAX_CLOSED_INCIDENTS)
