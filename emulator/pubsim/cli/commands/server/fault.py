"""`fault`."""

from dataclasses import asdict, dataclass
from typing import Annotated

from cyclopts import App, Parameter

from pubsim.cli.commands import app
from pubsim.cli.durations import OptionalSeconds
from pubsim.cli.output import AsJson, print_json, print_result, print_table
from pubsim.core.fault_kinds import Component, FaultKind, field_help
from pubsim.testing.client.control_client import CONTROL, ControlClient, path_of
from pubsim.testing.client.faults import Fault

fault = app.command(
    App(name="fault", help="Set, list or end faults: zone outages, errors, latency, duplicates.")
)


@Parameter(name="*")
@dataclass(kw_only=True)
class Settings:
    resource: str | None = None
    """Only where it matches: an ID, PROJECT/ID or a whole name, with wildcards."""
    count: int | None = None
    """End after striking this often."""
    probability: float | None = None
    """The chance that it strikes each time."""
    duration_seconds: Annotated[OptionalSeconds, Parameter(name="--duration")] = None
    """End after this long on the server's clock: seconds, or a form like 10m."""
    zone: Annotated[str | None, Parameter(help=field_help("zone"))] = None
    component: Annotated[Component | None, Parameter(help=field_help("component"))] = None
    method: Annotated[str | None, Parameter(help=field_help("method"))] = None
    code: Annotated[str | None, Parameter(help=field_help("code"))] = None
    after_effect: Annotated[bool, Parameter(help=field_help("after_effect"), negative="")] = False
    seconds: Annotated[OptionalSeconds, Parameter(help=field_help("seconds"))] = None


@fault.command
def add(
    kind: Annotated[FaultKind, Parameter(name_transform=str.lower)],
    /,
    *,
    settings: Settings | None = None,
    as_json: AsJson = False,
) -> None:
    """Set a fault, and print its ID."""
    fields, defaults = asdict(settings or Settings()), asdict(Settings())
    given = {name: value for name, value in fields.items() if value != defaults[name]}
    added = Fault(ControlClient(), kind, given)
    print_result({"id": added.id}, as_json, added.id)


@fault.default
@fault.command
def ls(*, as_json: AsJson = False) -> None:
    """List the faults that are set."""
    listing = ControlClient().request("GET", f"{CONTROL}/faults")
    if as_json:
        print_json(listing)
        return
    own_columns = ("id", "kind", "fired")
    rows = [
        [
            *(each[name] for name in own_columns),
            " ".join(f"{name}={value}" for name, value in each.items() if name not in own_columns),
        ]
        for each in listing["faults"]
    ]
    print_table((*own_columns, "settings"), rows)


@fault.command
def rm(fault_id: int, /) -> None:
    """End one fault."""
    ControlClient().request("DELETE", path_of(f"faults/{fault_id}"))


@fault.command
def clear() -> None:
    """End every fault."""
    ControlClient().request("DELETE", f"{CONTROL}/faults")
