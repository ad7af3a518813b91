"""A command for each verb and kind, with the kind's flags."""

import inspect
import sys
from collections.abc import Callable, Sequence
from typing import Annotated, Any

from cyclopts import App, CycloptsError, Parameter

from pubsim.cli.output import AsJson, print_result, print_yaml
from pubsim.cli.resources import calls, values
from pubsim.cli.resources.kinds import KINDS, Flag, Kind
from pubsim.cli.resources.names import Place, existing_name, whole_name
from pubsim.cli.resources.values import Reference
from pubsim.core.text import printable
from pubsim.testing.client.control_client import CallFailed, ControlClient, EmulatorError
from pubsim.testing.client.names import is_lite, project_id

_NAMES = Annotated[str, Parameter(name="NAME", help="ID, PROJECT/ID or whole name; one or more.")]
_PROJECT = Annotated[str | None, Parameter(help="The project of a bare ID.")]
_LOCATION = Annotated[str | None, Parameter(name=["--location", "--zone"], help="Its zone or region.")]


def _read(flag: Flag, given: Any) -> Any:
    if not callable(flag.read):
        return flag.read[given]
    text = ",".join(given) if isinstance(given, list) else given
    try:
        return flag.read(text)
    except ValueError as error:
        raise CycloptsError(msg=f"Invalid value {text!r} for --{flag.name}. {error}") from None


def _run(verb: str, kind: Kind, names: Sequence[str], arguments: dict[str, Any]) -> int:
    """As in gcloud, a refused name does not stop the others."""
    client = ControlClient()
    place = Place(project_id(arguments.get("project")), arguments.get("location"))
    flags = [
        (flag, _read(flag, given))
        for flag in kind.flags
        if (given := arguments.get(_identifier(flag.name))) is not None
        # --clear-labels=false asks for nothing.
        if callable(flag.read) or given in flag.read
    ]
    if verb == "update" and not flags:
        raise EmulatorError(f"Say what to change. `pubsim update {kind.name} --help` lists the flags.")
    if verb == "create":
        whole = [_new_name(client, kind, name, place, arguments) for name in names]
    else:
        whole = [existing_name(client, name, kind.collection, kind.lite, place) for name in names]
    if verb == "update" and not kind.lite and (in_lite := next(filter(is_lite, whole), None)):
        raise EmulatorError(f"{in_lite} is in Lite. Use `pubsim update lite-{kind.name}`.")
    failed = False
    for name in dict.fromkeys(whole):
        given = [(flag, _resolved(client, flag, value, name, arguments)) for flag, value in flags]
        try:
            _do(verb, client, kind, name, given, arguments.get("as_json", False))
        except CallFailed as error:
            print("pubsim:", printable(f"Cannot {verb} {name}: {error}"), file=sys.stderr)
            failed = True
    return int(failed)


def _do(verb: str, client: ControlClient, kind: Kind, name: str, given: calls.Given, as_json: bool) -> None:
    words = ""
    if verb == "describe":
        result = calls.read(client, name)
    elif verb == "delete":
        counts, words = calls.delete(client, name)
        result = {"name": name, **counts}
    else:
        result = (calls.create if verb == "create" else calls.update)(client, kind, name, given)
    if verb == "describe" and not as_json:
        print_yaml(result, explicit_start=True)
    else:
        print_result(result, as_json, f"{verb.title()}d {name}{words}.")


def _new_name(client: ControlClient, kind: Kind, name: str, place: Place, arguments: dict[str, Any]) -> str:
    """What the name and the flags leave open is as for the topic or subscription that it is made from."""
    project = name.split("/")[name.startswith("projects/")] if "/" in name else place.project
    located = not kind.lite or place.location or "/locations/" in name
    if kind.parent and not (project and located):
        within = Place(arguments.get(f"{kind.parent}_project") or project)
        found = existing_name(client, arguments[kind.parent], f"{kind.parent}s", kind.lite, within)
        place = Place(project or Place.of(found).project, place.location or Place.of(found).location)
    return whole_name(client, name, kind.collection, kind.lite, place)


def _resolved(client: ControlClient, flag: Flag, value: Any, owner: str, arguments: dict[str, Any]) -> Any:
    if not isinstance(value, Reference):
        return value
    project = arguments.get(_identifier(f"{flag.name}-project")) or arguments.get("project")
    place = Place(project_id(project) or Place.of(owner).project, Place.of(owner).location)
    return whole_name(client, value.name, value.collection, value.lite, place)


def _identifier(flag_name: str) -> str:
    return flag_name.replace("-", "_")


def _annotation(flag: Flag, shown: bool) -> Any:
    read, common = flag.read, Parameter(help=flag.help, show=shown)
    if not callable(read):
        # Without n_tokens, completion takes `bool | None` for a flag with a value.
        switch = Parameter(negative=f"--no-{flag.name}" if False in read else "", n_tokens=0)
        return Annotated[bool | None, common, switch]
    repeats = read in (values.pairs, values.items, values.removals)
    parameter = Parameter(negative="", allow_leading_hyphen=read is values.text_file)
    return Annotated[(list[str] if repeats else str) | None, common, parameter]


def _command(verb: str, kind: Kind) -> Callable[..., int]:
    def command(first: str, /, *more: str, **arguments: Any) -> int:
        return _run(verb, kind, [first, *more], arguments)

    options: dict[str, Any] = {"project": _PROJECT, **({"location": _LOCATION} if kind.lite else {})}
    for flag in kind.flags if verb in ("create", "update") else ():
        # An update takes the flags of what cannot change, so that the server says why.
        if flag.verb in ("", verb) or flag.name in ("topic", "message-filter", "enable-message-ordering"):
            options[_identifier(flag.name)] = _annotation(flag, shown=flag.verb in ("", verb))
            if isinstance(flag.read, Reference) and not kind.lite:
                options[_identifier(f"{flag.name}-project")] = Annotated[str | None, Parameter(show=False)]
    parameter, more = inspect.Parameter, Annotated[str, Parameter(show=False)]
    parameters = [
        parameter("name", parameter.POSITIONAL_ONLY, annotation=_NAMES),
        parameter("more", parameter.VAR_POSITIONAL, annotation=more),
    ]
    for name, annotation in options.items():
        default = parameter.empty if verb == "create" and name == kind.parent else None
        parameters.append(parameter(name, parameter.KEYWORD_ONLY, default=default, annotation=annotation))
    parameters.append(parameter("as_json", parameter.KEYWORD_ONLY, default=False, annotation=AsJson))
    command.__dict__["__signature__"] = inspect.Signature(parameters)
    command.__annotations__ = {each.name: each.annotation for each in parameters}
    return command


def __getattr__(verb: str) -> App:
    """`verbs.create` and so on, made for the one verb that is used."""
    if verb not in ("create", "update", "delete", "describe"):
        raise AttributeError(verb)
    # The default layout breaks long flags across lines.
    app = App(name=verb, help_formatter="plain")
    for kind in KINDS:
        words = kind.name.replace("lite-", "Lite ")
        app.command(_command(verb, kind), name=kind.name, help=f"{verb.title()} {words}s.")
    return app
