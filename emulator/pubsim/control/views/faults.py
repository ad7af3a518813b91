"""A fault as the control API spells it, and the checks that it can have the effect that it asks for."""

import re
from collections.abc import Collection, Iterable
from itertools import takewhile
from typing import Annotated, TypeVar

from pydantic import Field

from pubsim.api.methods import METHODS
from pubsim.control.bodies import Body
from pubsim.core import times
from pubsim.core.errors import Code, InvalidArgument, excerpt
from pubsim.core.fault_kinds import REQUIRED_FIELDS, Component, FaultKind, field_help
from pubsim.core.faults import ActiveFault, Fault
from pubsim.storage.zones import region_of

T = TypeVar("T")

_MAX_SECONDS = 366 * times.DAY // times.SECOND
_KINDS = {kind.value: kind for kind in FaultKind}
_COMPONENTS = {component.value: component for component in Component}
_CODES = {code.name: code for code in Code if code is not Code.OK}
_WILDCARD = re.compile(r"[*?[]")
_NAME = re.compile(
    r"projects(/[^/]+(/(topics|subscriptions|snapshots|schemas)(/[^/]+)?"
    r"|/locations(/[^/]+(/(topics|subscriptions|reservations|operations)(/[^/]+)?)?)?)?)?"
)
"""A resource's name, or its leading segments."""

_Seconds = Annotated[float, Field(gt=0, le=_MAX_SECONDS, strict=True)]


class FaultBody(Body):
    kind: str = Field(description=f"One of: {', '.join(_KINDS)}.")
    resource: Annotated[str, Field(min_length=1, max_length=1024)] | None = Field(
        None, description="A glob on full names, on PROJECT/ID, or on IDs if it has no slash."
    )
    count: Annotated[int, Field(ge=1, strict=True)] | None = Field(
        None, description="It ends after it has struck this often."
    )
    probability: Annotated[float, Field(ge=0, le=1, strict=True)] | None = Field(
        None, description="The chance that it strikes each time; for a zone, each topic."
    )
    duration_seconds: _Seconds | None = Field(None, description="It ends after this long on the clock.")
    zone: str | None = Field(None, description=field_help("zone"))
    component: str | None = Field(
        None, description=f"{field_help('component')} One of: {', '.join(_COMPONENTS)}."
    )
    method: str | None = Field(None, description=field_help("method"))
    code: str | None = Field(None, description=field_help("code"))
    after_effect: bool | None = Field(None, description=field_help("after_effect"))
    seconds: _Seconds | None = Field(None, description=field_help("seconds"))


class SetFault(FaultBody):
    id: str
    fired: int = Field(description="How often it has struck.")
    end_time: str | None = Field(description="When its duration ends, on the server's clock.")


class KindOfFault(Body):
    kind: str
    effect: str
    fields: list[str]


def read_fault(body: FaultBody, zones: Collection[str]) -> Fault:
    kind = _choose("kind", body.kind, _KINDS)
    given = body.model_dump(exclude_none=True, exclude={"kind"})
    _check_fields(kind, given)
    if body.zone is not None:
        check_zone(body.zone, zones)
    if body.component is not None:
        given["component"] = _choose("component", body.component, _COMPONENTS)
    if body.code is not None:
        given["code"] = _choose("code", body.code.upper(), _CODES)
    if body.method is not None:
        _check_method(kind, body.method)
    if body.resource is not None:
        given["resource"] = _scope(kind, body.resource)
    return Fault(kind, **given)


def describe(active: ActiveFault) -> SetFault:
    fault = active.fault
    fields = {name: getattr(fault, name) for name in fault.kind.fields}
    if "code" in fields:
        fields["code"] = fault.code.name
    end_time = times.rfc3339(active.ends.due_ns) if active.ends else None
    return SetFault(id=active.id, kind=fault.kind, fired=active.fired, end_time=end_time, **fields)


def describe_kind(kind: FaultKind) -> KindOfFault:
    return KindOfFault(kind=kind, effect=kind.effect, fields=list(map(_spelling, kind.fields)))


def _check_fields(kind: FaultKind, given: Collection[str]) -> None:
    for name in given:
        if name not in kind.fields:
            raise InvalidArgument(
                f"{_spelling(name)} does not apply to {kind} faults. "
                f"Valid fields: {', '.join(map(_spelling, kind.fields))}."
            )
    for name in REQUIRED_FIELDS:
        if name in kind.fields and name not in given:
            raise InvalidArgument(f'A {kind} fault needs the field "{name}".')


def _spelling(field: str) -> str:
    return FaultBody.model_fields[field].alias or field


def _scope(kind: FaultKind, resource: str) -> str:
    """Spells PROJECT/ID as a glob on full names, and refuses what could never be struck."""
    first, *rest = resource.split("/")
    if len(rest) == 1 and first not in ("projects", "topics", "subscriptions") and not first.startswith("*"):
        resource = f"projects/{first}/*/{rest[0]}"
    segments = resource.split("/")
    literal = list(takewhile(lambda segment: not _WILDCARD.search(segment), segments))
    # Only a call can name a project or a location.
    is_parent = literal == segments and segments[-2:-1] not in (["topics"], ["subscriptions"])
    names_nothing = (literal and not _NAME.fullmatch("/".join(literal))) or (
        is_parent and (kind.target != "calls" or len(segments) % 2)
    )
    if not all(segments) or any(map(str.isspace, resource)) or (rest and names_nothing):
        raise InvalidArgument(
            f'This {kind} fault on "{excerpt(resource)}" would never strike. Give an ID, PROJECT/ID or a '
            "full name, any of which may be a glob: orders, shop/*, projects/shop/topics/orders."
        )
    if kind.target == "topics" and "/subscriptions/" in resource:
        raise InvalidArgument(f"A {kind} fault strikes topics, so its resource cannot name a subscription.")
    return resource


def check_zone(zone: str, zones: Collection[str]) -> None:
    if zone not in zones:
        nearby = [known for known in zones if region_of(known) in (zone, region_of(zone))]
        raise _unknown("zone", zone, sorted(nearby or zones))


def _check_method(kind: FaultKind, name: str) -> None:
    streams_only = kind.target == "streams"
    methods = [method for method in METHODS if method.open or not streams_only]
    if not any(method.is_called(name) for method in methods):
        field = "streaming method" if streams_only else "method"
        raise _unknown(field, name, sorted({method.name for method in methods}))


def _choose(field: str, given: str, choices: dict[str, T]) -> T:
    if given not in choices:
        raise _unknown(field, given, choices)
    return choices[given]


def _unknown(field: str, given: str, choices: Iterable[str]) -> InvalidArgument:
    return InvalidArgument(f'Unknown {field} "{excerpt(given)}". Valid choices: {", ".join(choices)}.')
