"""The table as Prometheus text, in pieces small enough that the server answers calls between them."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, cast

import prometheus_client
from prometheus_client.samples import Sample

from pubsim.cloud import Cloud
from pubsim.control.metrics import METRICS
from pubsim.control.metrics.definition import Kind, Metric, SharedSubjects, Subject
from pubsim.core.counters import Histogram

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"

_SAMPLES_PER_PIECE = 500
_HEADER_LINES = 2


@dataclass(frozen=True, slots=True)
class _Piece:
    family: prometheus_client.Metric

    def collect(self) -> list[prometheus_client.Metric]:
        return [self.family]


def exposition(cloud: Cloud) -> Iterator[bytes]:
    """An empty piece is only a chance to pause."""
    subjects: SharedSubjects = {}
    for metric in METRICS:
        for _ in metric.find_subjects(cloud, subjects):
            yield b""
        samples = (
            sample for subject in subjects[metric.subjects] for sample in _samples(metric, subject, cloud)
        )
        family = prometheus_client.Metric(metric.prometheus_name, metric.description, family_type(metric))
        skipped = 0
        while piece := list(itertools.islice(samples, _SAMPLES_PER_PIECE)):
            family.samples = piece
            text = prometheus_client.generate_latest(cast(Any, _Piece(family)))
            yield text.split(b"\n", skipped)[-1]
            skipped = _HEADER_LINES
        yield b""


def family_type(metric: Metric) -> str:
    """Prometheus wants `_total` on a counter and no `_count` on a gauge. Untyped keeps Google's names."""
    if metric.kind is Kind.DISTRIBUTION:
        return "histogram"
    return "unknown" if metric.kind is Kind.TOTAL or metric.path.endswith("_count") else "gauge"


def _samples(metric: Metric, subject: Subject, cloud: Cloud) -> list[Sample]:
    """A list, since the reading may change before the next piece."""
    name, labels, reading = metric.prometheus_name, dict(subject.labels), metric.read(subject.state, cloud)
    if reading is None:
        return []
    if isinstance(reading, int | float):
        return [Sample(name, labels, reading)]
    if isinstance(reading, Histogram):
        return _buckets(name, labels, reading) if any(reading.counts) else []
    return [
        Sample(name, labels | dict(zip(metric.labels, key, strict=True)), amount)
        for key, amount in reading.items()
    ]


def _buckets(name: str, labels: dict[str, str], histogram: Histogram) -> list[Sample]:
    bounds = [*map(str, histogram.bounds), "+Inf"]
    counts = list(itertools.accumulate(histogram.counts))
    return [
        *(
            Sample(f"{name}_bucket", labels | {"le": bound}, count)
            for bound, count in zip(bounds, counts, strict=True)
        ),
        Sample(f"{name}_sum", labels, histogram.total),
        Sample(f"{name}_count", labels, counts[-1]),
    ]
