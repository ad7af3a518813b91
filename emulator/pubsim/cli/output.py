"""Tables for people and JSON for scripts. No control character gets through either."""

import json
from collections.abc import Iterable, Sequence
from typing import Annotated

from cyclopts import Parameter

from pubsim.core.text import printable

AsJson = Annotated[bool, Parameter(name="--json", negative="", help="Print JSON, for scripts.")]


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2))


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
