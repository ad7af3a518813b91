"""Reads an Avro 1.11 schema into types. Like production, it does not look into default values."""

import re
import sys
from typing import Any

from pubsim.pubsub.schemas import avro_types as types
from pubsim.pubsub.schemas.avro_types import Named, Record, Type
from pubsim.pubsub.schemas.definition import MAX_DEPTH, Mismatch, too_deep, unexpected

_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_PRIMITIVES = {
    primitive.label: primitive
    for primitive in (
        types.Null(),
        types.Boolean(),
        types.Integer("int", 32),
        types.Integer("long", 64),
        types.Real("float", 4, 3.4028235e38),
        types.Real("double", 8, sys.float_info.max),
        types.Bytes(),
        types.String(),
    )
}


def parse_avro(schema: object, *, any_names: bool = False) -> tuple[Type, int]:
    """The type, and how deep its records nest. Some writers of files do not keep Avro's rules for names."""
    parser = _Parser(any_names)
    root = parser.parse(schema, "", 0)
    for named in parser.named.values():
        _measure(named, 0)
    return root, max((named.height for named in parser.named.values()), default=0)


class _Parser:
    def __init__(self, any_names: bool) -> None:
        self.named: dict[str, Named] = {}
        self._any_names = any_names

    def parse(self, schema: Any, namespace: str, depth: int) -> Type:
        if depth > MAX_DEPTH:
            raise too_deep()
        if isinstance(schema, list):
            return _union([self.parse(branch, namespace, depth + 1) for branch in schema])
        if isinstance(schema, str):
            return self._look_up(schema, namespace)
        match kind := _member(schema, "type", str):
            case "array":
                return types.Array(self.parse(_member(schema, "items", object), namespace, depth + 1))
            case "map":
                return types.Map(self.parse(_member(schema, "values", object), namespace, depth + 1))
            case "record" | "error" | "enum" | "fixed":
                return self._define(kind, schema, namespace, depth)
        return self._look_up(kind, namespace)

    def _look_up(self, name: str, namespace: str) -> Type:
        found = _PRIMITIVES.get(name) or self.named.get(full_name(name, namespace)) or self.named.get(name)
        if found is None:
            raise Mismatch(f"unknown type {name!r}")
        return found

    def _define(self, kind: str, schema: dict[str, Any], namespace: str, depth: int) -> Type:
        label = defined_name(schema, namespace)
        namespace, _, short_name = label.rpartition(".")
        self._check_names(label.split("."))
        if label in self.named or short_name in _PRIMITIVES:
            raise Mismatch(f"the type {label} is already defined")
        names = [short_name, *(alias.rpartition(".")[2] for alias in _aliases(schema))]
        if kind == "enum":
            symbols = _member(schema, "symbols", list)
            self._check_names(symbols)
            if len(set(symbols)) < len(symbols):
                raise Mismatch(f"the enum {label} repeats a symbol")
            self.named[label] = types.Enum(label, names, frozenset(symbols), "default" in schema)
        elif kind == "fixed":
            size = schema.get("size")
            if type(size) is not int or size < 0:
                raise unexpected(size, f"the size of {label}")
            self.named[label] = fixed = types.Fixed(label, names, size)
            fixed.takes_bytes = size > 0
        else:
            self.named[label] = record = Record(label, names)
            for field in _member(schema, "fields", list):
                self._add_field(record, field, namespace, depth)
        return self.named[label]

    def _add_field(self, record: Record, field: Any, namespace: str, depth: int) -> None:
        name = _member(field, "name", str)
        self._check_names([name])
        if name in record.fields:
            raise Mismatch(f"the record {record.label} has two fields named {name}")
        try:
            field_type = self.parse(_member(field, "type", object), namespace, depth + 1)
            if field.get("order", "ignore") not in ("ascending", "descending", "ignore"):
                raise unexpected(field["order"], "an order of ascending, descending or ignore")
        except Mismatch as mismatch:
            mismatch.fields.append(name)
            raise
        record.fields[name] = types.Field(field_type, _aliases(field), "default" in field)

    def _check_names(self, names: list[Any]) -> None:
        for name in names:
            if not isinstance(name, str) or not (self._any_names or _NAME.fullmatch(name)):
                raise unexpected(name, "a name of letters, digits and '_' that starts with no digit")


def _union(branches: list[Type]) -> Type:
    union = types.Union(branches)
    if any(isinstance(branch, types.Union) for branch in branches):
        raise Mismatch("a union cannot hold another union")
    if len(union.by_label) < len(branches):
        raise Mismatch("a union names a type twice")
    return union


def _measure(record: Type, depth: int) -> None:
    """Comes after parsing, because a record may refer to one that is still being read."""
    if not isinstance(record, Record) or record.height:
        return
    if depth >= MAX_DEPTH:
        raise Mismatch(f"{record.label} always holds itself, or is more than {MAX_DEPTH} records deep")
    members = [field.type for field in record.fields.values()]
    for member in members:
        _measure(member, depth + 1)
    record.weight = 1 + sum(member.weight for member in members)
    record.takes_bytes = any(member.takes_bytes for member in members)
    record.height = 1 + max((member.height for member in members), default=0)
    if record.height > MAX_DEPTH:
        raise too_deep()


def _member(owner: object, key: str, expected: type) -> Any:
    if not isinstance(owner, dict):
        raise unexpected(owner, f'an object with a "{key}"')
    if key not in owner:
        raise Mismatch(f'"{key}" is missing')
    if not isinstance(owner[key], expected):
        raise unexpected(owner[key], f'"{key}" to be {"a string" if expected is str else "an array"}')
    return owner[key]


def _aliases(owner: dict[str, Any]) -> list[str]:
    aliases: list[str] = _member(owner, "aliases", list) if "aliases" in owner else []
    if not all(isinstance(alias, str) for alias in aliases):
        raise Mismatch("aliases must be strings")
    return aliases


def defined_name(schema: dict[str, Any], namespace: str) -> str:
    if schema.get("namespace") is not None:
        namespace = _member(schema, "namespace", str)
    return full_name(_member(schema, "name", str), namespace)


def full_name(name: str, namespace: str) -> str:
    return f"{namespace}.{name}" if namespace and "." not in name else name.removeprefix(".")
