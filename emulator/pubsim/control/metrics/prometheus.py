"""The table as Prometheus text, in pieces small enough that the server answers calls between them.

prometheus_client's writer takes a whole family at once, and is several times as slow.
"""

import itertools
from collections.abc import Iterator

from pubsim.cloud import Cloud
from pubsim.control.metrics import METRICS
from pubsim.control.metrics.definition import Kind, Metric, SharedSubjects, Subject
from pubsim.core.counters import Histogram

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"

_SUBJECTS_PER_PIECE = 200


def exposition(cloud: Cloud) -> Iterator[bytes]:
    """An empty piece is only a chance to pause."""
    shared: SharedSubjects = {}
    for metric in METRICS:
        for _ in metric.find_subjects(cloud, shared):
            yield b""
        name, subjects = metric.prometheus_name, shared[metric.subjects]
        header = f"# HELP {name} {metric.description}\n# TYPE {name} {family_type(metric)}\n"
        for start in range(0, len(subjects), _SUBJECTS_PER_PIECE):
            piece = subjects[start : start + _SUBJECTS_PER_PIECE]
            text = "".join(line for subject in piece for line in _lines(name, metric, subject, cloud))
            # A family with no samples has no header either.
            if text:
                text, header = header + text, ""
            yield text.encode()


def family_type(metric: Metric) -> str:
    """Prometheus wants `_total` on a counter and no `_count` on a gauge. Untyped keeps Google's names."""
    if metric.kind is Kind.DISTRIBUTION:
        return "histogram"
    return "untyped" if metric.kind is Kind.TOTAL or metric.path.endswith("_count") else "gauge"


def _lines(name: str, metric: Metric, subject: Subject, cloud: Cloud) -> Iterator[str]:
    labels, reading = subject.labels, metric.read(subject.state, cloud)
    if isinstance(reading, int | float):
        yield _line(name, labels, reading)
    elif isinstance(reading, dict):
        for key, amount in reading.items():
            yield _line(name, labels | dict(zip(metric.labels, key, strict=True)), amount)
    elif isinstance(reading, Histogram) and any(reading.counts):
        bounds = [*map(str, reading.bounds), "+Inf"]
        for bound, count in zip(bounds, itertools.accumulate(reading.counts), strict=True):
            yield _line(f"{name}_bucket", labels | {"le": bound}, count)
        yield _line(f"{name}_sum", labels, reading.total)
        yield _line(f"{name}_count", labels, sum(reading.counts))


def _line(name: str, labels: dict[str, str], value: float) -> str:
    pairs = [f'{label}="{_escaped(text)}"' for label, text in sorted(labels.items())]
    return f"{name}{{{','.join(pairs)}}} {float(value)}\n"


def _escaped(text: str) -> str:
    return text.replace("\\", r"\\").replace('"', r"\"").replace("\n", r"\n")
