"""Durations as people type them: 600, 10m, 1h30m, 250ms."""

import re
from collections.abc import Sequence
from typing import Annotated

from cyclopts import Parameter, Token

_UNIT_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
_PART = r"(\d{1,12}(?:\.\d+)?|\.\d+)(ms|s|m|h|d|$)"


def _to_seconds(_: type, tokens: Sequence[Token]) -> float:
    text = tokens[0].value
    if not re.fullmatch(f"(?:{_PART})+", text):
        raise ValueError("A duration is seconds, or a form like 250ms, 10m, 1h30m or 7d.")
    return sum(float(amount) * _UNIT_SECONDS[unit or "s"] for amount, unit in re.findall(_PART, text))


Seconds = Annotated[float, Parameter(converter=_to_seconds)]
OptionalSeconds = Annotated[float | None, Parameter(converter=_to_seconds)]
