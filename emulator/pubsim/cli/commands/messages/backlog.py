"""`pull`, `purge`, `seek` and `redrive`: the commands that change what a subscription holds."""

import json
import sys
from collections.abc import Iterator, Mapping
from datetime import datetime, timedelta
from typing import Annotated, Any, Literal

from cyclopts import Parameter

from pubsim.cli.commands import app
from pubsim.cli.durations import parse_seconds, parse_time
from pubsim.cli.output import AsJson, Limit, content_of, print_result
from pubsim.cli.resources.names import Place, existing_name, whole_name
from pubsim.core.text import counted
from pubsim.testing.client.control_client import CONTROL, ControlClient, EmulatorError, path_of
from pubsim.testing.client.names import check_not_lite, is_lite, project_id, short_name

_PULL_SIZE = 1000
_PAST_EVERY_MESSAGE = "9999-12-31T00:00:00Z"

Subscription = Annotated[str, Parameter(help="ID, PROJECT/ID or whole name, which may follow its kind.")]
AfterKind = Annotated[str | None, Parameter(show=False)]
Project = Annotated[str | None, Parameter(help="The project of a bare ID.")]


@app.command
def pull(
    subscription: Subscription,
    after_kind: AfterKind = None,
    /,
    *,
    ack: Annotated[bool, Parameter(name=["--ack", "--auto-ack"], negative="")] = False,
    limit: Limit = 1,
    project: Project = None,
    as_json: AsJson = False,
) -> None:
    """Take messages from a subscription, without waiting. They come back unless you add --ack.

    Parameters
    ----------
    ack
        Acknowledge each once it is printed.
    limit
        How many at most; 0 for all.
    """
    client = ControlClient()
    name = check_not_lite(_find(client, subscription, after_kind, project))
    count, start = 0, '{"messages": ['
    try:
        for messages in _pulls(client, name, limit, ack):
            for message in messages:
                if as_json:
                    print("," if count else start, json.dumps(message), sep="\n", end="")
                else:
                    print(message["publishTime"], message["messageId"], content_of(message), sep="  ")
                count += 1
            # A message that nobody has seen must not be acknowledged.
            sys.stdout.flush()
            if ack:
                ack_ids = [message["ackId"] for message in messages]
                client.request("POST", path_of(name, ":acknowledge", prefix="/v1"), {"ackIds": ack_ids})
    finally:
        if as_json and count:
            print("\n]}", flush=True)
    if as_json and not count:
        print(start + "]}")
    done = f"Acknowledged {counted(count)}." if ack else f"Leased {counted(count)}, until the ack deadline."
    print(done if count else "No message is available. `pubsim peek` shows any that wait.", file=sys.stderr)


def _pulls(client: ControlClient, name: str, limit: int, acked: bool) -> Iterator[list[dict[str, Any]]]:
    """Without acks it ends when only repeats come, since leases may run out before the backlog does."""
    seen: set[str] = set()
    while wanted := min(limit - len(seen), _PULL_SIZE) if limit else _PULL_SIZE:
        body = {"maxMessages": wanted, "returnImmediately": True}
        answer = client.request("POST", path_of(name, ":pull", prefix="/v1"), body)
        messages = [
            {"data": "", "attributes": {}, **each.pop("message"), **each}
            for each in answer.get("receivedMessages", ())
        ]
        ids = {message["messageId"] for message in messages}
        if not ids or (ids <= seen and not acked):
            return
        seen |= ids
        yield messages


@app.command
def purge(
    subscription: Subscription,
    after_kind: AfterKind = None,
    /,
    *,
    project: Project = None,
    as_json: AsJson = False,
) -> None:
    """Drop all of a subscription's unacknowledged messages."""
    client = ControlClient()
    name = _find(client, subscription, after_kind, project)
    effect = _seek(client, name, {"namedTarget": "HEAD"} if is_lite(name) else {"time": _PAST_EVERY_MESSAGE})
    print_result(effect, as_json, f"Purged {counted(effect['dropped'])} from {name}.")


@app.command
def seek(
    subscription: Subscription,
    after_kind: AfterKind = None,
    /,
    *,
    time: Annotated[
        str | None, Parameter(name=["--time", "--publish-time"], allow_leading_hyphen=True)
    ] = None,
    snapshot: str | None = None,
    snapshot_project: Annotated[str | None, Parameter(show=False)] = None,
    event_time: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None,
    starting_offset: Literal["beginning", "end"] | None = None,
    project: Project = None,
    as_json: AsJson = False,
) -> None:
    """Move a subscription to a time or a snapshot. What is older is dropped; what is newer and kept returns.

    Parameters
    ----------
    time
        Such as 2030-01-31T12:00:00Z, or -10m from now on the server's clock.
    snapshot
        ID, PROJECT/ID or whole name.
    event_time
        In Lite: the first message with this event time or a later one.
    starting_offset
        In Lite: the oldest message, or past the newest.
    """
    client = ControlClient()
    name = _find(client, subscription, after_kind, project)
    lite = is_lite(name)
    one_given = [time, snapshot, event_time, starting_offset].count(None) == 3
    target: dict[str, Any]
    if one_given and (moment := time or (lite and event_time)):
        where = _on_the_clock(client, moment)
        target = {"timeTarget": {"publishTime" if time else "eventTime": where}} if lite else {"time": where}
    elif one_given and snapshot and not lite:
        place = Place(snapshot_project or Place.of(name).project)
        where = whole_name(client, snapshot, "snapshots", False, place)
        target = {"snapshot": where}
    elif one_given and starting_offset and lite:
        where = f"the {starting_offset}"
        target = {"namedTarget": "HEAD" if starting_offset == "end" else "TAIL"}
    else:
        choices = "--time, --event-time and --starting-offset" if lite else "--time and --snapshot"
        raise EmulatorError(f"Give exactly one of {choices}.")
    effect = _seek(client, name, target)
    counts = f"{effect['restored']:,} brought back, {effect['kept']:,} kept"
    print_result(effect, as_json, f"Moved {name} to {where}: {counted(effect['dropped'])} dropped, {counts}.")


def _on_the_clock(client: ControlClient, text: str) -> str:
    try:
        if not text.startswith(("-", "+")):
            return parse_time(text)
        now = datetime.fromisoformat(client.request("GET", f"{CONTROL}/clock")["now"])
        step = timedelta(seconds=parse_seconds(text[1:]))
        return parse_time((now - step if text[0] == "-" else now + step).isoformat())
    except (ValueError, OverflowError):
        raise EmulatorError(f"A time is like 2030-01-31T12:00:00Z, or -10m from now; not {text!r}.") from None


def _seek(client: ControlClient, name: str, target: Mapping[str, Any]) -> dict[str, Any]:
    effect = client.request("POST", path_of(name, ":previewSeek"), target)
    client.request("POST", path_of(name, ":seek", prefix="/v1/admin" if is_lite(name) else "/v1"), target)
    return {"name": name, **effect}


@app.command
def redrive(
    subscription: Subscription,
    after_kind: AfterKind = None,
    /,
    *,
    search: str = "",
    message_id: Annotated[list[int] | None, Parameter(negative="")] = None,
    project: Project = None,
    as_json: AsJson = False,
) -> int:
    """Send the dead letters in a dead-letter topic's subscription back to where they failed.

    Parameters
    ----------
    search
        Only those that `peek --search` shows.
    message_id
        Only this one. Repeatable.
    """
    client = ControlClient()
    name = check_not_lite(_find(client, subscription, after_kind, project))
    outcome = client.request("POST", path_of(name, ":redrive"), {"search": search, "messageIds": message_id})
    sent, left = ({key: n for key, n in outcome[part].items() if n} for part in ("sent", "left"))
    lines = [f"Sent {counted(count)} back to {short_name(source)}." for source, count in sent.items()]
    lines += [f"Left {counted(count)}: {reason.rstrip('.')}." for reason, count in left.items()]
    print_result(outcome, as_json, *(lines or ["Sent 0 messages back."]))
    return int(bool(left) and not sent)


def _find(client: ControlClient, first: str, after_kind: str | None, project: str | None) -> str:
    if after_kind is not None and first not in ("subscription", "lite-subscription"):
        raise EmulatorError(f"Name one subscription, as NAME or `subscription NAME`; {first!r} is too much.")
    lite = after_kind is not None and first == "lite-subscription"
    name = first if after_kind is None else after_kind
    return existing_name(client, name, "subscriptions", lite, Place(project_id(project)))
