"""Which columns the fields of a topic's schema may go to, by Google's table of type mappings."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from google.protobuf.descriptor import Descriptor, FieldDescriptor
from google.protobuf.descriptor import FieldDescriptor as Kind

from pubsim import wire
from pubsim.connectors.tables.columns import SQLITE_TYPES

_NUMERIC = ("NUMERIC", "BIGNUMERIC")
_INTEGER, _FLOAT, _BYTES = (("INTEGER", *_NUMERIC), ("FLOAT", *_NUMERIC), ("BYTES", *_NUMERIC))
_STRING = ("STRING", "JSON", "TIMESTAMP", "DATETIME", "DATE", "TIME", *_NUMERIC)
_AVRO = {
    "null": tuple(SQLITE_TYPES),
    "boolean": ("BOOLEAN",),
    "int": _INTEGER,
    "long": _INTEGER,
    "float": _FLOAT,
    "double": _FLOAT,
    "bytes": _BYTES,
    "fixed": _BYTES,
    "string": _STRING,
    "enum": ("INTEGER",),
}
_AVRO_LOGICAL = {
    "timestamp-micros": ("TIMESTAMP",),
    "timestamp-millis": ("TIMESTAMP",),
    "date": ("DATE",),
    "time-micros": ("TIME",),
    "time-millis": ("TIME",),
    "duration": ("INTERVAL",),
    "decimal": _NUMERIC,
    "invalid-decimal": ("BYTES",),
}
_PROTO = {
    Kind.CPPTYPE_DOUBLE: _FLOAT,
    Kind.CPPTYPE_FLOAT: _FLOAT,
    Kind.CPPTYPE_INT32: (*_INTEGER, "DATE"),
    Kind.CPPTYPE_UINT32: (*_INTEGER, "DATE"),
    Kind.CPPTYPE_INT64: (*_INTEGER, "DATE", "DATETIME", "TIMESTAMP"),
    Kind.CPPTYPE_UINT64: _NUMERIC,
    Kind.CPPTYPE_BOOL: ("BOOLEAN",),
    Kind.CPPTYPE_STRING: _STRING,
    Kind.CPPTYPE_ENUM: ("INTEGER",),
}
_PROTO_EXCEPTIONS = {Kind.TYPE_BYTES: _BYTES, Kind.TYPE_SINT32: _INTEGER}


class Field(NamedTuple):
    name: str
    column_types: tuple[str, ...]
    repeated: bool = False
    members: Callable[[], list["Field"]] = list
    """Found on demand, since a record may hold itself."""
    nullable: bool = False


def fields_of(schema: Any) -> list[Field]:
    """Takes a message's descriptor, or fastavro's parsed schema. Only a record has fields."""
    if isinstance(schema, Descriptor):
        return list(map(_proto_field, schema.fields))
    is_record = isinstance(schema, dict) and "fields" in schema
    return _avro_members(schema["__named_schemas"], schema) if is_record else []


def _proto_field(field: FieldDescriptor) -> Field:
    repeated, inner, oneof = wire.is_repeated(field), field.message_type, field.containing_oneof
    # In proto3, an optional field is a oneof of one.
    if oneof is not None and len(oneof.fields) > 1:
        return Field(field.name, ())
    # To production, even a plain proto3 field is nullable.
    nullable = not wire.is_required(field)
    if inner is None:
        types = _PROTO_EXCEPTIONS.get(field.type) or _PROTO[field.cpp_type]
        return Field(field.name, types, repeated, nullable=nullable)
    types = ("RECORD", "TIMESTAMP") if inner.full_name == "google.protobuf.Timestamp" else ("RECORD",)
    return Field(field.name, types, repeated, partial(fields_of, inner), nullable)


def _avro_members(named: dict[str, Any], record: dict[str, Any]) -> list[Field]:
    return [_avro_field(named, field["name"], field["type"]) for field in record["fields"]]


def _avro_field(named: dict[str, Any], name: str, schema: Any) -> Field:
    if isinstance(schema, list):
        branches = [branch for branch in schema if branch != "null"] or ["null"]
        field = _avro_field(named, name, branches[0]) if len(branches) == 1 else Field(name, ())
        return field._replace(nullable="null" in schema)
    if isinstance(schema, str):
        schema = named.get(schema) or {"type": schema}
    match schema["type"]:
        case "record" | "error":
            return Field(name, ("RECORD",), False, partial(_avro_members, named, schema))
        case "array":
            item = _avro_field(named, name, schema["items"])
            return Field(name, ()) if item.repeated else item._replace(repeated=True)
        case "map":
            pair = [Field("key", ("STRING",)), _avro_field(named, "value", schema["values"])]
            return Field(name, ("RECORD",), True, pair.copy)
    types = _AVRO_LOGICAL.get(str(schema.get("logicalType"))) or _AVRO[schema["type"]]
    return Field(name, types, nullable=schema["type"] == "null")
