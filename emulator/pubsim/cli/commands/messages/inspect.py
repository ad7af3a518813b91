"""The commands that show what the server holds, and change nothing."""

import itertools
import json
import sys
from collections.abc import Mapping
from typing import Annotated, Any

from cyclopts import Parameter, validators

from pubsim.cli.commands import app
from pubsim.cli.output import AsJson, Limit, content_of, print_json, print_table
from pubsim.core.text import printable
from pubsim.testing.client.control_client import ControlClient, EmulatorError, path_of
from pubsim.testing.client.names import find_name, project_id, short_name
from pubsim.testing.client.published import in_publish_order
from pubsim.testing.client.records import State

_PAGE_SIZE = 1000
_TABLE_DATA_BYTES = 80
_MORE = "There are more. --limit 0 shows all."
_BEFORE_CLIENT = {"delivered": "to", "expired": "held by"}
_INCOMPLETE = {
    "restart": "It was published before the server last started, and its events until then are not kept.",
    "limit": "Some of its events have made way for newer ones.",
}


@app.command
def ls(project: str | None = None, *, as_json: AsJson = False) -> None:
    """List topics and subscriptions of both products, with their backlogs.

    Parameters
    ----------
    project
        Only this project's.
    """
    listing = ControlClient().request("GET", path_of("resources", project=project_id(project)))
    if as_json:
        print_json(listing)
        return
    rows = [
        (short_name(each["topic"]), short_name(each["name"]), each["delivery"], each["backlog"])
        for each in listing["subscriptions"]
    ]
    rows += [
        (short_name(each["name"]), "-", "", "") for each in listing["topics"] if not each["subscriptions"]
    ]
    print_table(("topic", "subscription", "delivery", "backlog"), sorted(rows))


@app.command
def peek(
    subscription: str,
    /,
    *,
    state: State | None = None,
    search: str | None = None,
    limit: Limit = 100,
    as_json: AsJson = False,
) -> None:
    """Show a subscription's messages and why each is there, leasing none.

    Parameters
    ----------
    subscription
        ID, PROJECT/ID or whole name.
    state
        Only messages in this state.
    search
        Only messages with this text in their data, a KEY=VALUE attribute or their key, or with this ID.
    limit
        How many at most; 0 for all.
    """
    client = ControlClient()
    name = find_name(client, subscription, "subscriptions")
    shown, more = _first_messages(client, f"{name}/messages", limit, as_json, state=state, search=search)
    if as_json:
        print_json({"messages": shown})
    else:
        rows = [
            (each["messageId"], each["state"], each["attempts"], _reason(each), content_of(each))
            for each in shown
        ]
        print_table(("id", "state", "attempts", "reason", "message"), rows)
    if more:
        print(_MORE, file=sys.stderr)


@app.command
def find(
    text: str,
    /,
    *,
    topic: str | None = None,
    project: str | None = None,
    limit: Limit = 100,
    as_json: AsJson = False,
) -> None:
    """Find messages of both products: recent ones, acknowledged or not, and all that are still stored.

    Parameters
    ----------
    text
        Text in the data, a KEY=VALUE attribute or the key, in either case; or a whole ID.
    topic
        Only this topic's: ID, PROJECT/ID or whole name.
    project
        Only this project's.
    limit
        How many at most, the newest of a topic first; 0 for all.
    """
    client, project = ControlClient(), project_id(project)
    path = f"{find_name(client, topic, 'topics', project)}/messages" if topic else "messages"
    found, more = _first_messages(client, path, limit, as_json, search=text, project=project, order="newest")
    shown = in_publish_order(found)
    if as_json:
        print_json({"messages": shown})
    elif shown:
        rows = [
            (each["publishTime"], short_name(each["topic"]), each["messageId"], content_of(each))
            for each in shown
        ]
        print_table(("published", "topic", "id", "message"), rows)
    if more:
        print(_MORE, file=sys.stderr)
    elif not shown:
        dropped = client.request("GET", path_of(path, project=project, pageSize=1, maxDataBytes=0))["dropped"]
        older = f" {dropped:,} older messages were searched only if they are still stored." if dropped else ""
        print(f"No message has {text!r}.{older}", file=sys.stderr)


@app.command
def tail(
    topic: str,
    /,
    *,
    count: Annotated[
        int | None, Parameter(name=["--count", "-n"], validator=validators.Number(gte=1))
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Show a topic's messages as they are published, consuming none.

    Parameters
    ----------
    topic
        ID, PROJECT/ID or whole name.
    count
        Stop after this many.
    """
    client, seen = ControlClient(), 0
    name = find_name(client, topic, "topics")
    for kind, event in client.events(path_of(name, ":tail")):
        if kind == "ready":
            print(f"Watching {printable(name)}. Ctrl-C stops.", file=sys.stderr)
        elif kind == "skipped":
            print(f"Skipped {event['count']:,} messages that came too fast.", file=sys.stderr)
        elif kind == "end":
            raise EmulatorError(f"The tail has ended: {event['reason']}.")
        else:
            if as_json:
                print(json.dumps(event), flush=True)
            else:
                print(event["publishTime"], event["messageId"], content_of(event), sep="  ", flush=True)
            if (seen := seen + 1) == count:
                return
    raise EmulatorError(f"The server at {client.host_port} has gone.")


@app.command
def explain(message_id: str, /, *, as_json: AsJson = False) -> None:
    """Show what has happened to a message, and where it stands in every subscription."""
    path = path_of(f"messages/{message_id}", maxDataBytes=None if as_json else _TABLE_DATA_BYTES)
    history = ControlClient().request("GET", path)
    if as_json:
        print_json(history)
        return
    content = content_of(history["message"]) if "message" in history else "(no longer stored)"
    print(f"{history['messageId']}  {content}\n")
    print_table(("time", "event", "where", "reason"), map(_event_row, history["events"]))
    if "incomplete" in history:
        print(_INCOMPLETE[history["incomplete"]])
    print()
    standings = [
        (short_name(each["subscription"]), each["state"], each["attempts"], _reason(each))
        for each in history["subscriptions"]
    ]
    print_table(("subscription", "state", "attempts", "reason"), standings)


def _first_messages(
    client: ControlClient, path: str, limit: int, as_json: bool, **query: Any
) -> tuple[list[Any], bool]:
    """And whether there are more."""
    wanted = limit + 1 if limit else None
    size, data_bytes = min(wanted or _PAGE_SIZE, _PAGE_SIZE), None if as_json else _TABLE_DATA_BYTES
    pages = client.pages(path_of(path, pageSize=size, maxDataBytes=data_bytes, **query), "messages")
    found = list(itertools.islice(pages, wanted))
    return found[: limit or None], len(found) == wanted


def _event_row(event: Mapping[str, Any]) -> tuple[str, ...]:
    kind, details = event["kind"], [event["reason"]]
    if event.get("client", "") not in event["reason"]:
        details.append(f"{_BEFORE_CLIENT.get(kind, 'by')} {event['client']}")
    if "linkedMessageId" in event:
        details.append(f"{'was' if kind == 'published' else 'now'} message {event['linkedMessageId']}")
    if event["count"] > 1:
        kind += f" x{event['count']:,}"
        details.append(f"last at {event['lastTime']}")
    return event["time"], kind, short_name(event["resource"]), ", ".join(filter(None, details))


def _reason(standing: Mapping[str, str]) -> str:
    return standing["reason"] + (f", until {standing['until']}" if "until" in standing else "")
