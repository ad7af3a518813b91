"""An Avro definition: its messages, and the revisions that may follow it."""

import io
import math
from collections.abc import Callable
from functools import cached_property, partial
from typing import Any, Self

from pubsim.pubsub.schemas import avro_types as types
from pubsim.pubsub.schemas.avro_parser import defined_name, full_name, parse_avro
from pubsim.pubsub.schemas.avro_types import Budget, Named, Type
from pubsim.pubsub.schemas.definition import Mismatch, read_json

_FREE_VALUES = 100_000
_VALUES_PER_BYTE = 8
_READABLE_AS = {
    "int": ("long", "float", "double"),
    "long": ("float", "double"),
    "float": ("double",),
    "string": ("bytes",),
    "bytes": ("string",),
}
# Those that BigQuery knows, each with the types that Avro allows under it.
_LOGICAL_TYPES = {
    "timestamp-micros": ("long",),
    "timestamp-millis": ("long",),
    "date": ("int",),
    "time-micros": ("long",),
    "time-millis": ("int",),
    "decimal": ("bytes", "fixed"),
    "duration": ("fixed",),
}
_WITH_ATTRIBUTES = ("boolean", "int", "long", "float", "double", "bytes", "string")
# Well above the 77 that a column can hold.
_DECIMAL_DIGITS = 1000


class AvroDefinition:
    json_ns_per_byte = 400

    def __init__(self, text: str) -> None:
        self._schema = read_json(text.removeprefix("\ufeff").encode())
        self._root, height = parse_avro(self._schema)
        # One byte can sit at the bottom of that many records.
        self.binary_ns_per_byte = 800 + 250 * height

    @cached_property
    def parsed(self) -> Any:
        return _for_fastavro(self._schema, _checked)

    @cached_property
    def _parsed_for_rows(self) -> Any:
        return _for_fastavro(self._schema, lambda schema: _for_rows(_checked(schema)))

    @cached_property
    def _parsed_for_writing(self) -> Any:
        return without_logical_types(self._schema)

    def check_binary(self, data: bytes) -> None:
        budget = Budget(_FREE_VALUES + _VALUES_PER_BYTE * len(data))
        try:
            left = len(data) - self._root.skip(data, 0, budget.enter(self._root, 1, 0), budget)
        except IndexError:
            left = -1
        if left:
            raise Mismatch("the data ends too soon" if left < 0 else f"{left} bytes follow the value")

    def check_json(self, data: bytes) -> None:
        self._from_json(data)

    def decode(self, data: bytes, is_json: bool) -> object:
        import fastavro

        if not isinstance(self._root, types.Record):
            raise Mismatch("the schema is not a record")
        # The way through binary gives logical types their Python values.
        stream = io.BytesIO(self.to_binary(data, is_json))
        try:
            return fastavro.schemaless_reader(stream, self._parsed_for_rows, None)
        except (ValueError, ArithmeticError, OSError) as error:
            raise Mismatch(f"a value does not suit its logical type: {error}") from None

    def to_binary(self, data: bytes, is_json: bool) -> bytes:
        if not is_json:
            return data
        import fastavro

        stream = io.BytesIO()
        try:
            fastavro.schemaless_writer(stream, self._parsed_for_writing, self._from_json(data))
        except (ValueError, ArithmeticError) as error:
            raise Mismatch(str(error)) from None
        return stream.getvalue()

    def check_follows(self, earlier: Self) -> None:
        _check_reads(self._root, earlier._root, "the new revision")
        _check_reads(earlier._root, self._root, "the earlier revision")

    def _from_json(self, data: bytes) -> object:
        return self._root.from_json(read_json(data), self._root.height)


def without_logical_types(schema: Any) -> Any:
    """With them, fastavro refuses a value that Python cannot hold, such as a date in the year 10000."""
    return _for_fastavro(schema, _underlying)


def _for_fastavro(schema: Any, change: Callable[[Any], Any]) -> Any:
    """Marked as parsed: fastavro's own parser loses an empty namespace, and refuses what Avro ignores."""
    named: dict[str, Any] = {}
    schema = _rewritten(schema, change, named, "")
    marks = {"__fastavro_parsed": True, "__named_schemas": named}
    if isinstance(schema, list):
        return [branch | marks if isinstance(branch, dict) else branch for branch in schema]
    return schema | marks if isinstance(schema, dict) else schema


def _rewritten(schema: Any, change: Callable[[Any], Any], named: dict[str, Any], namespace: str) -> Any:
    """With full names, and `change` applied to each type that is an object. Fills `named`."""
    rewritten = partial(_rewritten, change=change, named=named, namespace=namespace)
    match schema:
        case list():
            return list(map(rewritten, schema))
        case str():
            return name if (name := full_name(schema, namespace)) in named else schema
        case {"type": "array", "items": items}:
            return change(schema | {"items": rewritten(items)})
        case {"type": "map", "values": values}:
            return change(schema | {"values": rewritten(values)})
        case {"type": "record" | "error" | "enum" | "fixed" as kind}:
            name = defined_name(schema, namespace)
            inner = name.rpartition(".")[0]
            named[name] = defined = change(schema | {"name": name, "namespace": inner})
            if kind in ("record", "error"):
                defined["fields"] = [
                    field | {"type": rewritten(field["type"], namespace=inner)} for field in schema["fields"]
                ]
            return defined
    return change(schema) if schema["type"] in _WITH_ATTRIBUTES else rewritten(schema["type"])


def _checked(schema: Any) -> Any:
    """Without a logical type that Avro says to ignore."""
    logical_type, kind = str(schema.get("logicalType")), schema["type"]
    if kind not in _LOGICAL_TYPES.get(logical_type, [kind]):
        return _underlying(schema)
    if logical_type == "decimal" and not _is_decimal(schema):
        # Readers ignore this too, but it keeps the bytes out of a NUMERIC column, which would misread them.
        return schema | {"logicalType": "invalid-decimal"}
    return schema


def _is_decimal(schema: Any) -> bool:
    precision, scale = schema.get("precision"), schema.get("scale", 0)
    if type(precision) is not int or type(scale) is not int or precision < 1 or not 0 <= scale <= precision:
        return False
    return schema["type"] == "bytes" or precision <= math.log10(2) * (8 * int(schema["size"]) - 1)


def _for_rows(schema: Any) -> Any:
    """The same bytes as BigQuery takes them. It has no enums or maps, and knows only some logical types."""
    match schema:
        case {"type": "enum"}:
            return {"type": "int"}
        case {"type": "map", "values": values}:
            pair = [{"name": "key", "type": "string"}, {"name": "value", "type": values}]
            return {"type": "array", "items": {"type": "record", "name": "Pair", "fields": pair}}
        case {"logicalType": "decimal"}:
            # fastavro would round a value that has more digits than its schema declares.
            return schema | {"precision": _DECIMAL_DIGITS}
    # An INTERVAL column takes a duration as its bytes.
    logical_type = str(schema.get("logicalType"))
    return schema if logical_type in _LOGICAL_TYPES and logical_type != "duration" else _underlying(schema)


def _underlying(schema: Any) -> Any:
    return {key: schema[key] for key in schema if key != "logicalType"}


def _check_reads(root_reader: Type, root_writer: Type, who: str) -> None:
    """Avro's schema resolution, for every value that the writer could write."""
    pending = [(root_reader, root_writer, "")]
    seen: set[tuple[Type, Type]] = set()
    while pending:
        reader, writer, where = pending.pop()
        if (reader, writer) in seen:
            continue
        seen.add((reader, writer))
        try:
            inner = _resolve(reader, writer)
        except Mismatch as mismatch:
            raise Mismatch(f"{who} {mismatch.reason}{where and f' in the field {where}'}") from None
        pending.extend(
            (inner_reader, inner_writer, name or where) for inner_reader, inner_writer, name in inner
        )


def _resolve(reader: Type, writer: Type) -> list[tuple[Type, Type, str]]:
    """The pairs inside these two that must resolve as well, each with its field's name if it has one."""
    if isinstance(writer, types.Union):
        return [(reader, branch, "") for branch in writer.branches]
    if isinstance(reader, types.Union):
        fitting = (branch for branch in reader.branches if _matches(branch, writer))
        if branch := reader.by_label.get(writer.label) or next(fitting, None):
            return [(branch, writer, "")]
    if not _matches(reader, writer):
        raise Mismatch(f"cannot read {writer.label} as {reader.label}")
    match reader, writer:
        case types.Array(), types.Array():
            return [(reader.items, writer.items, "")]
        case types.Fixed(), types.Fixed() if reader.size != writer.size:
            raise Mismatch(f"has another size for {reader.label}")
        case types.Enum(), types.Enum() if not reader.has_default and writer.symbols - reader.symbols:
            raise Mismatch(f"lacks the symbol {min(writer.symbols - reader.symbols)} and a default")
        case types.Record(), types.Record():
            return _pair_fields(reader, writer)
    return []


def _pair_fields(reader: types.Record, writer: types.Record) -> list[tuple[Type, Type, str]]:
    pairs = []
    for name, field in reader.fields.items():
        if written := next(filter(None, map(writer.fields.get, (name, *field.aliases))), None):
            pairs.append((field.type, written.type, name))
        elif not field.has_default:
            raise Mismatch(f"has no default for {reader.label}.{name}, which the other lacks")
    return pairs


def _matches(reader: Type, writer: Type) -> bool:
    if isinstance(reader, Named) and isinstance(writer, Named):
        return type(reader) is type(writer) and writer.names[0] in reader.names
    if isinstance(reader, Named) or isinstance(writer, Named):
        return False
    return reader.label == writer.label or reader.label in _READABLE_AS.get(writer.label, ())
