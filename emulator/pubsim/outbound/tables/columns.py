"""A table's schema, read from BigQuery's JSON form."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any
from unicodedata import category

from pubsim.core.errors import InvalidArgument, excerpt

MAX_COLUMNS = 2000
MAX_DEPTH = 15

SQLITE_TYPES = {
    "STRING": "TEXT",
    "BYTES": "BLOB",
    "INTEGER": "INTEGER",
    "FLOAT": "REAL",
    "BOOLEAN": "INTEGER",
    # As text, since SQLite would round them.
    "NUMERIC": "TEXT",
    "BIGNUMERIC": "TEXT",
    **dict.fromkeys(("TIMESTAMP", "DATE", "TIME", "DATETIME", "JSON", "GEOGRAPHY", "RECORD"), "TEXT"),
}
_ALIASES = {
    "INT64": "INTEGER",
    "FLOAT64": "FLOAT",
    "BOOL": "BOOLEAN",
    "STRUCT": "RECORD",
    "DECIMAL": "NUMERIC",
    "BIGDECIMAL": "BIGNUMERIC",
}
_MODES = ("NULLABLE", "REQUIRED", "REPEATED")
_NAME = re.compile(r"[\w &%=+:'<>#|-]{1,300}")


@dataclass(frozen=True)
class Column:
    """A table is a record too: the column that holds its columns."""

    name: str
    type: str
    mode: str
    fields: tuple["Column", ...] = ()

    @cached_property
    def by_name(self) -> dict[str, "Column"]:
        """In lower case: BigQuery ignores the case of column names."""
        return {column.name.lower(): column for column in self.fields}

    @property
    def sqlite_type(self) -> str:
        return "TEXT" if self.mode == "REPEATED" else SQLITE_TYPES[self.type]

    def to_json(self) -> dict[str, Any]:
        nested = {"fields": [column.to_json() for column in self.fields]} if self.fields else {}
        return {"name": self.name, "type": self.type, "mode": self.mode, **nested}


@dataclass(frozen=True)
class TableSchema:
    name: str
    record: Column
    primary_key: tuple[str, ...]

    @classmethod
    def parse(
        cls, name: str, fields: Sequence[Mapping[str, Any]], primary_key: Sequence[str]
    ) -> "TableSchema":
        record = Column(name, "RECORD", "REQUIRED", _parse_fields(fields, f"The table {name}", 0))
        for key in primary_key:
            if key.lower() not in record.by_name:
                raise InvalidArgument(f"The primary key names {excerpt(key)!r}, which is not a column.")
        return cls(name, record, tuple(record.by_name[key.lower()].name for key in primary_key))

    def to_json(self) -> dict[str, Any]:
        return {"fields": self.record.to_json()["fields"], "primary_key": list(self.primary_key)}


def _parse_fields(fields: Sequence[Mapping[str, Any]], owner: str, depth: int) -> tuple[Column, ...]:
    if not 1 <= len(fields) <= MAX_COLUMNS:
        raise InvalidArgument(f"{owner} must have from 1 to {MAX_COLUMNS} fields.")
    if depth > MAX_DEPTH:
        raise InvalidArgument(f"{owner} is nested more than {MAX_DEPTH} records deep.")
    columns = tuple(_parse_column(field, depth) for field in fields)
    if len({column.name.lower() for column in columns}) < len(columns):
        raise InvalidArgument(f"{owner} has two fields of one name. Case does not tell names apart.")
    return columns


def _parse_column(field: Mapping[str, Any], depth: int) -> Column:
    name, nested = str(field.get("name", "")), field.get("fields") or ()
    kind, mode = str(field.get("type", "")).upper(), str(field.get("mode") or "NULLABLE").upper()
    kind, owner = _ALIASES.get(kind, kind), f"The field {excerpt(name)!r}"
    # Combining marks are allowed too, which a regular expression cannot say.
    if not _NAME.fullmatch("".join("_" if category(letter)[0] == "M" else letter for letter in name)):
        raise InvalidArgument(f"{owner} has a name that BigQuery does not allow.")
    if kind not in SQLITE_TYPES:
        raise InvalidArgument(f"{owner} must have one of the types {', '.join(SQLITE_TYPES)}.")
    if mode not in _MODES:
        raise InvalidArgument(f"{owner} must have one of the modes {', '.join(_MODES)}.")
    if nested and kind != "RECORD":
        raise InvalidArgument(f"{owner} has fields, but is not a RECORD.")
    return Column(name, kind, mode, _parse_fields(nested, owner, depth + 1) if kind == "RECORD" else ())
