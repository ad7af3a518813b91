"""Faults as plain values, the set of those that are active, and their dice.

A roll is a hash of the seed and of what it is rolled for, so that it does not depend on what
else has happened, or in which order.
"""

import itertools
import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from functools import lru_cache
from hashlib import blake2b
from random import Random
from typing import NamedTuple

from pubsim.core import times
from pubsim.core.clock import Clock, Timer
from pubsim.core.errors import Code, Unavailable, excerpt, not_found
from pubsim.core.fault_kinds import Component, FaultKind
from pubsim.core.names import by_number, id_of, project_of
from pubsim.core.signal import Signal

_FIRST_FEW = 3
_STRIKES_TOLD = 10
_MAX_SUBJECTS = 10_000
_ENDED_KEPT = 100
_RANDOM_SUFFIX = re.compile(r"[0-9a-f]{6,}(-[0-9a-f]{4,})*")


@dataclass(frozen=True, slots=True)
class Fault:
    kind: FaultKind
    resource: str | None = None
    count: int | None = None
    probability: float = 1.0
    duration_seconds: float | None = None
    zone: str | None = None
    component: Component = Component.ALL
    method: str | None = None
    code: Code = Code.UNAVAILABLE
    after_effect: bool = False
    seconds: float = 0.0
    strikes_early: bool = False
    """One of a topic's first few messages is struck for certain, so that no seed spares a short test."""


class Attempt(NamedTuple):
    """One delivery of one message. Both count from 1."""

    place: int
    """In its topic's publish order."""
    number: int


@dataclass(slots=True)
class ActiveFault:
    id: str
    fault: Fault
    fired: int = 0
    ends: Timer | None = None
    salt: str = ""
    rolls: Counter[str] = field(default_factory=Counter)
    """By subject, for those that are not messages."""

    def dice(self, subject: str, *numbers: int) -> float:
        """From 0 up to 1."""
        text = f"{self.salt} {_lasting_part(subject)} {numbers}"
        return int.from_bytes(blake2b(text.encode(), digest_size=6).digest()) / (1 << 48)

    def comes_up(self, subject: str, attempt: Attempt | None = None) -> bool:
        if self.fault.probability == 1:
            return True
        if attempt is None:
            if len(self.rolls) > _MAX_SUBJECTS:
                self.rolls.clear()
            self.rolls[subject] += 1
            return self.dice(subject, self.rolls[subject]) < self.fault.probability
        early = self.fault.strikes_early and attempt.place <= _FIRST_FEW
        if early and attempt == (1 + int(self.dice(subject) * _FIRST_FEW), 1):
            return True
        return self.dice(subject, *attempt) < self.fault.probability

    def takes_in(self, resource: str) -> bool:
        """An outage lasts, so its probability is rolled once for each resource, and not for each call."""
        chance = self.fault.probability
        return chance == 1 or self.dice(resource) < chance


@lru_cache(maxsize=256)
def _lasting_part(subject: str) -> str:
    """Tests often put a UUID in their resources' names, and a replay would have another."""
    return _RANDOM_SUFFIX.sub("", subject)


@dataclass(slots=True)
class Strikes:
    count: int = 0
    first: list[str] = field(default_factory=list)
    """What the first few struck."""


class ZoneDown(Unavailable):
    """Each call or stream that ends with this uses up one of the count of its `causes`."""

    def __init__(self, message: str, causes: Iterable[ActiveFault]) -> None:
        super().__init__(message)
        self.causes = list(causes)


class Faults:
    def __init__(self, clock: Clock, seed: int | None) -> None:
        self._clock = clock
        self._ids = itertools.count(1)
        self.active: dict[str, ActiveFault] = {}
        """Hot paths test this before anything else, so that faults cost nothing while none is set."""
        self.on_changed: Signal[()] = Signal()
        self.reseed(seed)

    def reseed(self, seed: int | None) -> None:
        """For the faults that are added from now on. None draws a new seed."""
        self.seed = Random().randrange(10**9) if seed is None else seed
        self.strikes: dict[FaultKind, Strikes] = {}
        self._added: Counter[FaultKind] = Counter()
        self._ended: deque[tuple[Fault, int]] = deque(maxlen=_ENDED_KEPT)

    def add(self, fault: Fault) -> ActiveFault:
        self._added[fault.kind] += 1
        salt = f"{self.seed} {fault.kind} {self._added[fault.kind]}"
        active = ActiveFault(str(next(self._ids)), fault, salt=salt)
        if fault.duration_seconds is not None:
            duration_ns = times.from_seconds(fault.duration_seconds)
            active.ends = self._clock.call_later(duration_ns, lambda: self.remove(active.id))
        self.active[active.id] = active
        self.on_changed.emit()
        return active

    def remove(self, fault_id: str) -> None:
        if fault_id not in self.active:
            raise not_found(f"faults/{excerpt(fault_id)}")
        self._end(fault_id)
        self.on_changed.emit()

    def clear(self) -> None:
        for fault_id in list(self.active):
            self._end(fault_id)
        self.on_changed.emit()

    def heal(self, zone: str, component: Component) -> None:
        """In one step. A fault on the whole zone goes on for its other component, until its own end."""
        for active in self.of_kind(FaultKind.ZONE):
            if active.fault.zone != zone:
                continue
            if component in (active.fault.component, Component.ALL):
                self._end(active.id)
            elif active.fault.component is Component.ALL:
                other = Component.STORAGE if component is Component.FRONTEND else Component.FRONTEND
                active.fault = replace(active.fault, component=other)
        self.on_changed.emit()

    def matching(self, kind: FaultKind, *resources: str) -> Iterator[ActiveFault]:
        """The faults of a kind whose scope takes in any of the names."""
        for active in self.of_kind(kind):
            scope = active.fault.resource
            if scope is None or any(in_scope(name, scope) for name in resources):
                yield active

    def may_have_lost_acks(self, since_ns: int, *resources: str) -> bool:
        """Whether a fault on their calls, streams or zones has been set at any time since then."""
        faults = [active.fault for active in self.active.values()]
        faults += (fault for fault, ended_ns in self._ended if ended_ns >= since_ns)
        return any(
            fault.resource is None or any(in_scope(name, fault.resource) for name in resources)
            for fault in faults
            if fault.kind is FaultKind.ZONE or fault.kind.target in ("calls", "streams")
        )

    def of_kind(self, kind: FaultKind) -> list[ActiveFault]:
        return [active for active in self.active.values() if active.fault.kind is kind]

    def roll(self, active: ActiveFault, subject: str, attempt: Attempt | None = None) -> bool:
        """Whether the fault strikes a delivery, or else the subject's next call. It uses up the count."""
        return active.comes_up(subject, attempt) and self.use(active, subject, attempt)

    def use(self, active: ActiveFault, subject: str, attempt: Attempt | None = None) -> bool:
        """Counts a strike, unless the fault is spent or has ended."""
        if active.fired == active.fault.count or active.id not in self.active:
            return False
        active.fired += 1
        strikes = self.strikes.setdefault(active.fault.kind, Strikes())
        strikes.count += 1
        if strikes.count <= _STRIKES_TOLD:
            strikes.first.append(f"message {attempt.place} of {subject}" if attempt else excerpt(subject))
        # A spent partition stays, since removing it is what releases the calls that it holds.
        if active.fired == active.fault.count and active.fault.kind is not FaultKind.PARTITION:
            self.remove(active.id)
        return True

    def strike(self, kind: FaultKind, *resources: str) -> Fault | None:
        struck = (active for active in self.matching(kind, *resources) if self.roll(active, resources[0]))
        return next((active.fault for active in struck), None)

    def _end(self, fault_id: str) -> None:
        active = self.active.pop(fault_id)
        self._ended.append((active.fault, self._clock.now_ns()))
        if active.ends is not None:
            active.ends.cancel()


def in_scope(name: str, scope: str) -> bool:
    if "/" not in scope and fnmatchcase(id_of(name), scope):
        return True
    # Lite names a project by ID or by number, and a scope may use either.
    is_one_project = not any(wildcard in project_of(scope) for wildcard in "*?[")
    return fnmatchcase(name, scope) or fnmatchcase(
        by_number(name), by_number(scope) if is_one_project else scope
    )
