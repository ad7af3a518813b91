"""Follows one policy over the resources in its scope."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache

from pubsim.cloud import Cloud
from pubsim.control.alerts.policy import AlertPolicy
from pubsim.control.metrics import SPELLINGS
from pubsim.control.metrics.definition import Kind, SharedSubjects, Subject
from pubsim.core import times
from pubsim.core.faults import in_scope

# Cloud Monitoring's sampling period.
_DEFAULT_WINDOW_SECONDS = 60
_REMEMBERED_NAMES = 16_384


@dataclass(slots=True, eq=False)
class Incident:
    """One spell in which a resource broke a policy."""

    policy: str
    resource: str
    labels: dict[str, str]
    summary: str
    value: float
    """The latest reading that broke the policy."""
    opened_ns: int
    closed_ns: int | None = None


@dataclass(slots=True)
class _Series:
    total: float = 0
    increases: deque[tuple[int, float]] = field(default_factory=deque)
    """When the total grew within the window, and what it was before."""
    breaking_since_ns: int | None = None
    incident: Incident | None = None


class Watch:
    def __init__(self, cloud: Cloud, policy: AlertPolicy, report: Callable[[Incident], object]) -> None:
        """`report` is told of an incident as it opens and as it closes."""
        self.policy = policy
        self._cloud = cloud
        self._report = report
        self.metric = SPELLINGS[policy.metric]
        self._duration_ns = times.from_seconds(policy.duration_seconds)
        self._window_ns = times.from_seconds(policy.window_seconds or _DEFAULT_WINDOW_SECONDS)
        self._sampled_ns = cloud.runtime.clock.now_ns()
        self._covers = lru_cache(_REMEMBERED_NAMES)(lambda name: in_scope(name, policy.resource))
        # What was counted before the policy existed is not an increase.
        self._series = {key: _Series(value) for key, (_, value) in self._readings({}).items()}

    def sample(self, now_ns: int, subjects: SharedSubjects) -> list[int]:
        """Opens and closes incidents. Gives the times at which the clock alone may change the outcome."""
        readings = self._readings(subjects)
        for key in [key for key in self._series if key not in readings]:
            self._close(self._series.pop(key), now_ns)
        changes: list[int] = []
        for key, (subject, value) in readings.items():
            series = self._series.get(key) or self._series.setdefault(key, _Series())
            if self.metric.kind is Kind.TOTAL:
                value = self._increase(series, value, now_ns)
                if series.increases:
                    changes.append(series.increases[0][0] + self._window_ns)
            if (change_ns := self._judge(series, subject, value, now_ns)) is not None:
                changes.append(change_ns)
        self._sampled_ns = now_ns
        return changes

    def end(self, now_ns: int) -> None:
        for series in self._series.values():
            self._close(series, now_ns)

    def forget(self, is_gone: Callable[[str], bool]) -> None:
        self._series = {key: series for key, series in self._series.items() if not is_gone(key[0])}

    def _readings(self, subjects: SharedSubjects) -> dict[tuple[str, str | None], tuple[Subject, float]]:
        if self.metric.subjects not in subjects:
            subjects[self.metric.subjects] = list(self.metric.subjects(self._cloud))
        return {
            (subject.name, subject.labels.get("partition")): (subject, value)
            for subject in subjects[self.metric.subjects]
            if self._covers(subject.name)
            and (value := self.metric.total(subject, self._cloud, self.policy.labels)) is not None
        }

    def _increase(self, series: _Series, total: float, now_ns: int) -> float:
        if total < series.total:
            # The resource was deleted and made again since the last sample.
            series.total = 0
            series.increases.clear()
        if total > series.total:
            series.increases.append((now_ns, series.total))
        series.total = total
        while series.increases and series.increases[0][0] + self._window_ns <= now_ns:
            series.increases.popleft()
        return total - series.increases[0][1] if series.increases else 0

    def _judge(self, series: _Series, subject: Subject, value: float, now_ns: int) -> int | None:
        above, threshold = self.policy.comparison == "above", self.policy.threshold
        is_age = self.metric.kind is Kind.AGE
        crossing_ns = now_ns + times.from_seconds(threshold - value) if is_age else now_ns
        if not (value > threshold if above else value < threshold):
            self._close(series, now_ns)
            return crossing_ns + self._duration_ns + 1 if is_age and above else None
        if series.breaking_since_ns is None:
            series.breaking_since_ns = max(crossing_ns, self._sampled_ns) if above else now_ns
        opens_ns = series.breaking_since_ns + self._duration_ns
        if opens_ns > now_ns:
            return opens_ns
        if series.incident is None:
            series.incident = Incident(
                self.policy.name, subject.name, subject.labels, self._summary(subject), value, opens_ns
            )
            self._report(series.incident)
        series.incident.value = value
        return crossing_ns if is_age and not above else None

    def _summary(self, subject: Subject) -> str:
        partition = f" in partition {subject.labels['partition']}" if "partition" in subject.labels else ""
        lasting = f" for {times.format_duration(self._duration_ns)}" if self._duration_ns else ""
        limit = f"{self.policy.comparison} {self.policy.threshold:.12g}"
        return f"{self.metric.path}{partition} is {limit}{lasting}"

    def _close(self, series: _Series, now_ns: int) -> None:
        incident, series.incident, series.breaking_since_ns = series.incident, None, None
        if incident is not None:
            incident.closed_ns = now_ns
            self._report(incident)
