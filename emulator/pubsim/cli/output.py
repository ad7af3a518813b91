"""Tables for people and JSON for scripts. No control character gets through either."""

import base64
import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Annotated, Any

from cyclopts import Parameter, validators

from pubsim.core.text import printable
from pubsim.testing.client.records import preview

AsJson = Annotated[bool, Parameter(name="--json", negative="", help="Print JSON, for scripts.")]
Limit = Annotated[int, Parameter(name=["--limit", "-n"], validator=validators.Number(gte=0))]


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2))


def print_result(value: object, as_json: bool, *lines: str) -> None:
    """The value for scripts, or else the lines that say it in words."""
    if as_json:
        print_json(value)
    else:
        print(*map(printable, lines), sep="\n")


def print_yaml(value: object, *, explicit_start: bool = False) -> None:
    import yaml

    dumper = type("Dumper", (getattr(yaml, "CSafeDumper", yaml.SafeDumper),), {})
    yaml.add_representer(str, _text_in_lines, dumper)
    yaml.add_multi_representer(str, _text_in_lines, dumper)
    print(yaml.dump(value, Dumper=dumper, sort_keys=False, width=110, explicit_start=explicit_start), end="")


def _text_in_lines(dumper: Any, text: str) -> Any:
    """So that a schema or a function reads as it was written."""
    return dumper.represent_scalar("tag:yaml.org,2002:str", str(text), style="|" if "\n" in text else None)


def content_of(message: Mapping[str, Any]) -> str:
    data = base64.b64decode(message["data"])
    key = f"  (key {printable(message['orderingKey'])})" if "orderingKey" in message else ""
    return preview(data + b"..." * (len(data) < message.get("dataBytes", 0)), message["attributes"]) + key


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """One line a row, never cut or wrapped, so that names can be copied and lines searched."""
    from rich.cells import cell_len

    lines = [
        [heading.upper() for heading in headings],
        *([printable(str(cell)) for cell in row] for row in rows),
    ]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        padded = (cell + " " * (width - cell_len(cell)) for cell, width in zip(line, widths, strict=True))
        print("  ".join(padded).rstrip())
