"""`publish`."""

import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from pubsim.cli.commands import app
from pubsim.cli.message_files import read_lines, read_printed, read_whole
from pubsim.cli.output import AsJson, print_result
from pubsim.core.errors import ApiError
from pubsim.core.text import counted
from pubsim.core.text_files import STANDARD_INPUT
from pubsim.testing.client.control_client import ControlClient, EmulatorError
from pubsim.testing.client.names import find_name
from pubsim.testing.client.publishing import publish_all, publish_checked

_PROGRESS_FROM = 5000


@app.command
def publish(
    topic: str,
    message: str | None = None,
    /,
    *,
    file: Annotated[Path | None, Parameter(name=["--file", "-f"], allow_leading_hyphen=True)] = None,
    whole: Annotated[bool, Parameter(negative="")] = False,
    jsonl: Annotated[Path | None, Parameter(allow_leading_hyphen=True)] = None,
    attribute: Annotated[tuple[str, ...], Parameter(name=["--attribute", "-a"], negative="")] = (),
    ordering_key: Annotated[str, Parameter(name=["--ordering-key", "--key"])] = "",
    as_json: AsJson = False,
) -> None:
    """Publish a message, or one for each line of a file or of standard input.

    Parameters
    ----------
    topic
        ID, PROJECT/ID or whole name.
    message
        The data. Without it, lines are read.
    file
        A text file to read in place of standard input. Blank lines are skipped.
    whole
        Send the file, or standard input, as one message, byte for byte.
    jsonl
        A file of messages as tail, pull, peek, find or gcloud prints them in JSON; - is standard input.
    attribute
        KEY=VALUE, or several with commas between, for every message. Repeatable.
    ordering_key
        For every message.
    """
    if whole and message is not None and file is None:
        # Whoever writes `--whole order.json` means the file.
        file, message = Path(message), None
    if (message is not None) + (file is not None or whole) + (jsonl is not None) > 1:
        raise EmulatorError("Give only one of a message, --file and --jsonl.")
    attributes = dict(pair for given in attribute for pair in _pairs(given))
    client = ControlClient()
    topic = find_name(client, topic, "topics")
    if jsonl is not None:
        requests = _replay(client, topic, jsonl, attributes, ordering_key)
    else:
        requests = (
            message_ids
            for payloads in _payloads(message, file or STANDARD_INPUT, whole)
            for message_ids in publish_all(client, topic, payloads, attributes, ordering_key)
        )
    just_one = whole or message is not None
    count, ids = _send(requests, keep_ids=as_json or just_one)
    words = ids[0] if just_one else f"Published {counted(count)}."
    print_result({"topic": topic, "messageIds": ids}, as_json, words)


def _send(requests: Iterable[list[str]], keep_ids: bool) -> tuple[int, list[str]]:
    """A terminal shows a running count, once the input turns out to be long."""
    count, kept_ids, line_end = 0, [], ""
    try:
        for message_ids in requests:
            count += len(message_ids)
            if keep_ids:
                kept_ids += message_ids
            if count >= _PROGRESS_FROM and sys.stderr.isatty():
                line_end = "\n"
                print(f"\r{counted(count)} so far", end="", file=sys.stderr, flush=True)
    except (EmulatorError, ApiError, KeyboardInterrupt):
        if count:
            print(f"{line_end}pubsim: Stopped after {counted(count)}.", file=sys.stderr)
        raise
    sys.stderr.write(line_end)
    return count, kept_ids


def _pairs(attribute: str) -> list[tuple[str, str]]:
    if "=" not in attribute:
        raise EmulatorError(f"An attribute is KEY=VALUE, not {attribute!r}.")
    parts = attribute.split(",")
    return [part.partition("=")[::2] for part in (parts if all("=" in p for p in parts) else [attribute])]


def _payloads(message: str | None, file: Path, whole: bool) -> Iterable[list[bytes]]:
    if message is not None:
        return [[os.fsencode(message)]]
    if file == STANDARD_INPUT and sys.stdin.isatty():
        print(f"{'All of it' if whole else 'Each line'} becomes a message. End with Ctrl-D.", file=sys.stderr)
    return [[read_whole(file)]] if whole else read_lines(file)


def _replay(
    client: ControlClient, topic: str, file: Path, attributes: Mapping[str, str], ordering_key: str
) -> Iterator[list[str]]:
    messages = (
        (place, each | {"attributes": each["attributes"] | attributes}) for place, each in read_printed(file)
    )
    if ordering_key:
        messages = ((place, each | {"orderingKey": ordering_key}) for place, each in messages)
    return publish_checked(client, topic, messages)
