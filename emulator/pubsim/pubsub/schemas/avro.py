"""An Avro definition: its messages, and the revisions that may follow it."""

import io
from collections.abc import Callable, Collection
from functools import cached_property, partial
from typing import Any, Self

from pubsim.pubsub.schemas import avro_types as types
from pubsim.pubsub.schemas.avro_parser import parse_avro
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
_WITH_ATTRIBUTES = ("boolean", "int", "long", "float", "double", "bytes", "string", "enum", "fixed")


class AvroDefinition:
    json_ns_per_byte = 400

    def __init__(self, text: str) -> None:
        self._schema = read_json(text.removeprefix("\ufeff").encode())
        self._root, height = parse_avro(self._schema)
        # One byte can sit at the bottom of that many records.
        self.binary_ns_per_byte = 800 + 250 * height

    @cached_property
    def parsed(self) -> Any:
        return _for_fastavro(_rewritten(self._schema, _in_usual_spelling))

    @cached_property
    def _parsed_for_rows(self) -> Any:
        named = self.parsed["__named_schemas"]
        enums = {name for name in named if named[name]["type"] == "enum"}
        return _for_fastavro(_rewritten(self.parsed, partial(_for_rows, enums)))

    @cached_property
    def _parsed_for_writing(self) -> Any:
        return without_logical_types(self.parsed)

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


def without_logical_types(parsed: Any) -> Any:
    """With them, fastavro refuses a value that Python cannot hold, such as a date in the year 10000."""
    return _for_fastavro(_rewritten(parsed, _underlying))


def _for_fastavro(schema: object) -> Any:
    """It refuses a few things that Avro tells readers to ignore."""
    import fastavro

    try:
        return fastavro.parse_schema(schema, _ignore_default_error=True)  # type: ignore[arg-type]
    except (fastavro.schema.SchemaParseException, ValueError, TypeError) as error:
        raise Mismatch(f"the schema cannot be used for an export: {error}") from None


def _rewritten(schema: Any, change: Callable[[Any], Any]) -> Any:
    """With `change` applied to each type that holds no other."""
    rewritten = partial(_rewritten, change=change)
    if isinstance(schema, list):
        return list(map(rewritten, schema))
    if isinstance(schema, dict):
        # By these marks, fastavro would take it for parsed.
        schema = {key: value for key, value in schema.items() if not key.startswith("__")}
    match schema:
        case {"type": "record" | "error", "fields": fields}:
            return schema | {"fields": [field | {"type": rewritten(field["type"])} for field in fields]}
        case {"type": "array", "items": items}:
            return schema | {"items": rewritten(items)}
        case {"type": "map", "values": values}:
            return schema | {"values": rewritten(values)}
    return change(schema)


def _in_usual_spelling(leaf: Any) -> Any:
    """A null or a reference as its bare name, and without a logical type that Avro says to ignore."""
    if isinstance(leaf, str):
        return leaf
    if (kind := leaf["type"]) not in _WITH_ATTRIBUTES:
        return kind
    return leaf if kind in _LOGICAL_TYPES.get(str(leaf.get("logicalType")), [kind]) else _underlying(leaf)


def _for_rows(enums: Collection[str], leaf: Any) -> Any:
    """BigQuery takes an enum as its index, and knows only some logical types."""
    if isinstance(leaf, str):
        return "int" if leaf in enums else leaf
    if leaf["type"] == "enum":
        return "int"
    # An INTERVAL column takes a duration as its bytes.
    logical_type = str(leaf.get("logicalType"))
    return leaf if logical_type in _LOGICAL_TYPES and logical_type != "duration" else _underlying(leaf)


def _underlying(leaf: Any) -> Any:
    return leaf if isinstance(leaf, str) else {key: leaf[key] for key in leaf if key != "logicalType"}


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
