"""What a metric is: a name, the resources that have it, and how to read it from one of them."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from enum import StrEnum, auto
from typing import Any, Generic, NamedTuple, TypeVar

from pubsim.cloud import Cloud
from pubsim.core.counters import Histogram
from pubsim.core.errors import Code

R = TypeVar("R")

Labelled = dict[tuple[str, ...], float]
"""Values by the values of the metric's own labels."""

Reading = float | Labelled | Histogram | None
"""None where the metric does not apply."""


class Kind(StrEnum):
    GAUGE = auto()
    AGE = auto()
    """A gauge in seconds that grows with the clock, though nothing happens."""
    TOTAL = auto()
    """A delta in Cloud Monitoring; here its sum since the resource was created."""
    DISTRIBUTION = auto()


class Subject(NamedTuple):
    """A monitored resource. `state` is what its metrics are read from."""

    name: str
    labels: dict[str, str]
    state: Any


SharedSubjects = dict[Callable[[Cloud], Iterable[Subject]], list[Subject]]
"""Lets the metrics that are read together find their resources once."""


@dataclass(frozen=True, slots=True)
class Metric:
    service: str
    path: str
    kind: Kind
    description: str
    subjects: Callable[[Cloud], Iterable[Subject]]
    read: Callable[[Any, Cloud], Reading]
    labels: tuple[str, ...]

    @property
    def type(self) -> str:
        return f"{self.service}.googleapis.com/{self.path}"

    @property
    def prometheus_name(self) -> str:
        return f"{self.service}_{self.path.replace('/', '_')}"

    def find_subjects(self, cloud: Cloud, shared: SharedSubjects) -> Iterator[int]:
        """Adds its subjects to `shared`, unless they are there. Yields the count, to allow a pause."""
        if self.subjects not in shared:
            found = shared[self.subjects] = []
            for subject in self.subjects(cloud):
                found.append(subject)
                yield len(found)

    def total(self, subject: Subject, cloud: Cloud, only: Mapping[str, str] | None = None) -> float | None:
        """The sum over the metric's labels, or over the series that have the labels in `only`."""
        reading = self.read(subject.state, cloud)
        assert not isinstance(reading, Histogram)
        if reading is None or isinstance(reading, int | float):
            return reading
        wanted = [(self.labels.index(label), value) for label, value in (only or {}).items()]
        return sum(amount for key, amount in reading.items() if all(key[at] == text for at, text in wanted))


@dataclass
class Family(Generic[R]):
    """Defines the metrics of one kind of resource."""

    service: str
    prefix: str
    subjects: Callable[[Cloud], Iterable[Subject]]

    def __call__(
        self, name: str, kind: Kind, description: str, read: Callable[[R, Cloud], Reading], *labels: str
    ) -> Metric:
        return Metric(self.service, f"{self.prefix}/{name}", kind, description, self.subjects, read, labels)


def response_code(code: Code) -> str:
    return "success" if code is Code.OK else code.name.lower()


def by_label(amounts: Mapping[str, float]) -> Labelled:
    return {(label,): amount for label, amount in amounts.items()}
