"""Checks a value against a column's type, as BigQuery does, and gives its form in SQLite."""

import base64
import json
import math
import re
from collections.abc import Callable
from decimal import ROUND_HALF_EVEN, ROUND_HALF_UP, Context, Decimal
from typing import Any, NoReturn

from pubsim.connectors.exporter import Unexportable
from pubsim.connectors.tables import temporal
from pubsim.connectors.tables.columns import DIGITS, Column
from pubsim.core.errors import excerpt
from pubsim.pubsub.schemas.definition import json_problem

_INT64 = range(-(2**63), 2**63)
_WHOLE_NUMBER = re.compile(r"[+-]?[0-9]{1,19}")
# Python's own conversions also take spaces, underscores and other scripts' digits.
_NUMBER = re.compile(r"[+-]?(?:(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]+)?|(?i:nan|inf|infinity))")


def parse_json(data: bytes | str) -> Any:
    """Fractions stay exact, for NUMERIC columns."""
    try:
        return _DECODER.decode(data.decode() if isinstance(data, bytes) else data)
    except (ValueError, ArithmeticError, RecursionError) as error:
        raise Unexportable(f"the data is not valid JSON ({json_problem(data, error)})") from None


def fitted(record: Column, fields: dict[Any, Any], drop_unknown: bool, path: str = "") -> dict[str, Any]:
    """By column name, with every column present."""
    columns, given = record.by_name, fields
    if not fields.keys() <= columns.keys():
        given = {str(key).lower(): item for key, item in fields.items()}
        if not drop_unknown and not given.keys() <= columns.keys():
            unknown = next(key for key in fields if str(key).lower() not in columns)
            raise Unexportable(f"the table has no column for the field {excerpt(f'{path}{unknown}', 100)!r}")
    values = {}
    for key, column in columns.items():
        values[column.name] = _field(column, given.get(key), drop_unknown, path + column.name)
    return values


def cell(value: Any) -> Any:
    """What `fitted` gave, as SQLite stores it."""
    return _ENCODER.encode(value) if isinstance(value, (list, dict)) else value


def cell_json(column: Column, stored: Any) -> str:
    """What `cell` gave, as JSON. A record or an array is that already."""
    if stored is not None and (column.mode == "REPEATED" or column.type == "RECORD"):
        return str(stored)
    return _ENCODER.encode(bool(stored) if column.type == "BOOLEAN" and stored is not None else stored)


def recast(column: Column, stored: Any) -> Any:
    """A cell written under another definition, as this column stores it. Raises Unexportable."""
    return cell(_field(column, parse_json(cell_json(column, stored)), drop_unknown=False, path=""))


def _field(column: Column, value: Any, drop_unknown: bool, path: str) -> Any:
    if column.mode == "REPEATED":
        if isinstance(value, dict) and column.by_name.keys() == {"key", "value"}:
            # BigQuery has no maps.
            value = [{"key": key, "value": item} for key, item in value.items()]
        if not isinstance(value, list | None) or None in (value or ()):
            raise Unexportable(f"the field {path!r} is not an array without nulls")
        return [_single(column, item, drop_unknown, path) for item in value or ()]
    if value is None and column.mode == "REQUIRED":
        raise Unexportable(f"the required field {path!r} is missing")
    return None if value is None else _single(column, value, drop_unknown, path)


def _single(column: Column, value: Any, drop_unknown: bool, path: str) -> Any:
    if column.type == "RECORD":
        if not isinstance(value, dict):
            raise Unexportable(f"the field {path!r} is not an object")
        return fitted(column, value, drop_unknown, f"{path}.")
    try:
        value = _decimal(column, value) if column.type in DIGITS else _CONVERSIONS[column.type](value)
    except (ValueError, TypeError, ArithmeticError, RecursionError, Unexportable):
        hint = ", which is JSON text in a string, with its quotes escaped" if column.type == "JSON" else ""
        raise Unexportable(f"the field {path!r} is not a valid {column.type}{hint}") from None
    if column.max_length is not None and len(value) > column.max_length:
        raise Unexportable(f"the field {path!r} is longer than its maxLength of {column.max_length}")
    return value


def _expect(value: Any, *kinds: type) -> Any:
    # By exact type, since a bool is an int.
    if type(value) not in kinds:
        raise TypeError
    return value


def _string(value: Any) -> str:
    text = value.decode() if isinstance(value, bytes) else str(_expect(value, str))
    # JSON can spell half of a surrogate pair, which is not text.
    text.encode()
    return text


def _bytes(value: Any) -> bytes:
    if isinstance(value, bytes):
        return value
    return base64.b64decode(_expect(value, str) + "=" * (-len(value) % 4), b"-_", validate=True)


def _integer(value: Any) -> int:
    if isinstance(value, str) and _WHOLE_NUMBER.fullmatch(value):
        return _integer(int(value))
    if not _INT64.start <= _expect(value, int, Decimal) < _INT64.stop or value != int(value):
        raise ValueError
    return int(value)


def _number(value: Any) -> Any:
    return (
        value if isinstance(value, str) and _NUMBER.fullmatch(value) else _expect(value, int, float, Decimal)
    )


def _float(value: Any) -> float | str:
    number = float(_number(value))
    # SQLite would store NaN as NULL, and JSON has none of the three.
    return number if math.isfinite(number) else json.dumps(number)


def _boolean(value: Any) -> bool:
    return bool(_expect({"true": True, "false": False}.get(value, value), bool))


def _decimal(column: Column, value: Any) -> str:
    whole_digits, scale = DIGITS[column.type]
    if isinstance(value, bytes):
        # As BigQuery's BigDecimalByteStringEncoder writes it.
        value = f"{int.from_bytes(value, 'little', signed=True)}e-{scale}"
    number, precision = Decimal(str(_number(value))), whole_digits + scale
    if not number.is_finite():
        raise ValueError
    if column.precision is not None:
        precision, scale = column.precision, column.scale or 0
    rounding = ROUND_HALF_EVEN if column.rounding_mode == "ROUND_HALF_EVEN" else ROUND_HALF_UP
    context = Context(prec=precision, rounding=rounding)
    return f"{number.quantize(Decimal(1).scaleb(-scale), context=context).normalize(context) or Decimal():f}"


def _json(value: Any) -> str:
    parse_json(_expect(value, str, bytes))
    return _string(value)


def _plain(value: bytes | Decimal) -> str | float:
    return base64.b64encode(value).decode() if isinstance(value, bytes) else float(value)


def _not_json(constant: str) -> NoReturn:
    raise ValueError(f"{constant} is not a number")


_DECODER = json.JSONDecoder(parse_float=Decimal, parse_constant=_not_json)
_ENCODER = json.JSONEncoder(separators=(",", ":"), default=_plain, allow_nan=False)
_CONVERSIONS: dict[str, Callable[[Any], Any]] = {
    "STRING": _string,
    "GEOGRAPHY": _string,
    "BYTES": _bytes,
    "INTEGER": _integer,
    "FLOAT": _float,
    "BOOLEAN": _boolean,
    "TIMESTAMP": temporal.timestamp_text,
    "DATETIME": temporal.datetime_text,
    "DATE": temporal.date_text,
    "TIME": temporal.time_text,
    "INTERVAL": temporal.interval_text,
    "JSON": _json,
}
