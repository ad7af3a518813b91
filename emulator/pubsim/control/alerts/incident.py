"""One spell in which a resource broke a policy."""

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(slots=True, eq=False)
class Incident:
    policy: str
    resource: str
    labels: Mapping[str, str]
    summary: str
    value: float
    """The latest reading that broke the policy."""
    opened_ns: int
    closed_ns: int | None = None
