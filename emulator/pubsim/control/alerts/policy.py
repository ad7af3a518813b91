"""An alert policy, as the control API and seed files spell it."""

import difflib
import re
from fnmatch import fnmatchcase
from typing import Annotated, Literal, Self

from pydantic import Field, field_validator, model_validator

from pubsim.control.bodies import Body
from pubsim.control.metrics import SPELLINGS
from pubsim.control.metrics.definition import Kind
from pubsim.core.errors import excerpt

_MAX_WINDOW_SECONDS = 24 * 3600
_MAX_SECONDS = 366 * _MAX_WINDOW_SECONDS


class AlertPolicy(Body):
    name: Annotated[str, Field(min_length=1, max_length=200)]
    metric: Annotated[
        str,
        Field(
            max_length=200,
            description="Its Cloud Monitoring type or Prometheus name. Pub/Sub's prefix may be left out.",
            examples=["subscription/oldest_unacked_message_age"],
        ),
    ]
    resource: Annotated[
        str,
        Field(min_length=1, max_length=1000, description="A glob on full names or, with no slash, on IDs."),
    ] = "*"
    labels: Annotated[
        dict[str, str],
        Field(default_factory=dict, description="Counts only the series with these metric labels."),
    ]
    comparison: Literal["above", "below"] = "above"
    threshold: Annotated[float, Field(ge=0, le=1e18)]
    duration_seconds: Annotated[
        float, Field(ge=0, le=_MAX_SECONDS, description="How long it must hold, on the server's clock.")
    ] = 0
    window_seconds: Annotated[
        float | None,
        Field(
            gt=0,
            le=_MAX_WINDOW_SECONDS,
            description="A count is compared by its growth in this time: 60 if unset.",
        ),
    ] = None

    @field_validator("name")
    @classmethod
    def _fits_in_a_path(cls, name: str) -> str:
        if not name.isprintable():
            raise ValueError("it may not hold control characters")
        if name in (".", ".."):
            raise ValueError(f"no URL can hold {name!r}, so the policy could not be deleted")
        return name

    @field_validator("metric")
    @classmethod
    def _is_known(cls, name: str) -> str:
        if name not in SPELLINGS:
            nearest = difflib.get_close_matches(name, SPELLINGS, 1)
            hint = f"; did you mean {nearest[0]}?" if nearest else ""
            raise ValueError(f"there is no metric {name!r}{hint}")
        if SPELLINGS[name].kind is Kind.DISTRIBUTION:
            raise ValueError(f"{name} is a distribution, and has no one value to compare")
        return SPELLINGS[name].type

    @model_validator(mode="after")
    def _suits_the_metric(self) -> Self:
        metric = SPELLINGS[self.metric]
        if unknown := self.labels.keys() - metric.labels:
            known = ", ".join(metric.labels) or "none"
            raise ValueError(f"{metric.path} has no label {excerpt(min(unknown))!r} (it has: {known})")
        if self.window_seconds is not None and metric.kind is not Kind.TOTAL:
            raise ValueError(f"windowSeconds is for counts, and {metric.path} is a gauge")
        place = "locations/*/" if metric.service == "pubsublite" else ""
        form = f"projects/*/{place}{metric.path.partition('/')[0]}s/*"
        if "/" in self.resource and not _may_match(self.resource, form):
            raise ValueError(f"for {metric.type}, resource must be an ID, or a full name such as {form}")
        return self


def _may_match(glob: str, form: str) -> bool:
    """A wildcard may span segments, so only what comes before the first one is held to the form."""
    fixed, *rest = re.split(r"[^/]*[*?[]", glob, maxsplit=1)
    segments, wanted = fixed.removesuffix("/").split("/") if fixed else [], form.split("/")
    fits = len(segments) < len(wanted) if rest else len(segments) == len(wanted)
    other_kinds = {"topics", "subscriptions", "snapshots", "reservations"} - {wanted[-2]}
    return fits and all(map(fnmatchcase, segments, wanted)) and glob.split("/")[-2] not in other_kinds
