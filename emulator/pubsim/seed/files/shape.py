"""What a value may look like. One description both checks a seed and writes its JSON Schema."""

import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, Protocol

from google.protobuf.descriptor import Descriptor, FieldDescriptor

from pubsim import wire
from pubsim.core.errors import InvalidArgument, excerpt
from pubsim.core.text import camel, snake
from pubsim.seed.files.document import MAX_DEPTH, Position, Unquoted, nearest
from pubsim.wire.json_reader import message_from_json
from pubsim.wire.json_writer import has_own_json_form

Json = dict[str, Any]

_JSON_LITERAL = re.compile(r"(?i)true|false|-?(0|[1-9]\d{0,40})(\.\d+)?(e[-+]?\d{1,2})?", re.ASCII)
_YAML_BOOLEANS = {"yes": True, "on": True, "no": False, "off": False}


class Shape(Protocol):
    def read(self, value: Any, position: Position) -> Any:
        """The value with camelCase field names and no nulls. Raises a SeedError."""

    def schema(self, definitions: Json) -> Json: ...


@dataclass(frozen=True)
class Leaf:
    convert: Callable[[Any], Any]
    described: Json

    def read(self, value: Any, position: Position) -> Any:
        with position.blamed():
            return self.convert(value)

    def schema(self, definitions: Json) -> Json:
        return self.described


@dataclass(frozen=True)
class Many:
    """A list. As in the API, a lone value is a list of one."""

    item: Shape

    def read(self, value: Any, position: Position) -> list[Any]:
        if not isinstance(value, list):
            return [] if is_blank(value) else [self.item.read(value, position)]
        return [self.item.read(item, position.at(index)) for index, item in enumerate(value)]

    def schema(self, definitions: Json) -> Json:
        item = self.item.schema(definitions)
        return {"anyOf": [{"type": ["array", "null"], "items": item}, item]}


@dataclass(frozen=True)
class Named:
    """A mapping whose keys the user chooses. Records that need no settings may be a list of names."""

    item: Shape

    def read(self, value: Any, position: Position) -> Json:
        if isinstance(value, list) and isinstance(self.item, Record):
            if not all(isinstance(name, str) for name in value):
                raise position.error(
                    "A list here holds only names. For settings, write each as `NAME:` with no dash."
                )
            value = dict.fromkeys(value)
        members = _members(value, position).items()
        return {TEXT.read(key, position): self.item.read(item, position.at(key)) for key, item in members}

    def schema(self, definitions: Json) -> Json:
        mapping = {"type": ["object", "null"], "additionalProperties": self.item.schema(definitions)}
        names = {"type": "array", "items": {"type": "string"}}
        return {"anyOf": [mapping, names]} if isinstance(self.item, Record) else mapping


@dataclass(frozen=True)
class Record:
    title: str
    fields: Mapping[str, Shape]
    required: tuple[str, ...] = ()
    shorthand: str | None = None
    """The field that a bare text stands for."""
    ignored: str | None = None
    """A pattern of further keys, which mean nothing."""

    def read(self, value: Any, position: Position) -> Json:
        if self.shorthand and isinstance(value, str):
            value = {self.shorthand: value}
        found: Json = {}
        for key, item in _members(value, position).items():
            name = key if key in self.fields else camel(key)
            if name in found:
                raise position.at(key).error("This field is given in both spellings.")
            if name in self.fields:
                if item is not None:
                    found[name] = self.fields[name].read(item, position.at(key))
            elif not (self.ignored and re.match(self.ignored, key)):
                raise position.at(key).error(f"There is no such field here. {self._advice(name)}")
        for name in self.required:
            if name not in found:
                raise position.error(f"This needs the field {name!r}.")
        return found

    def _advice(self, unknown: str) -> str:
        for name, shape in self.fields.items():
            if isinstance(shape, Record) and unknown in shape.fields:
                return f"Did you mean '{name}: {{{unknown}: ...}}'?"
        return hint(unknown, self.fields)

    def schema(self, definitions: Json) -> Json:
        if self.title not in definitions:
            described = definitions[self.title] = {
                "type": ["object", "null", *(["string"] if self.shorthand else [])],
                "additionalProperties": False,
                "properties": {},
                **({"patternProperties": {self.ignored: {}}} if self.ignored else {}),
                **({"required": list(self.required)} if self.required else {}),
            }
            for name, shape in self.fields.items():
                described["properties"] |= dict.fromkeys((name, snake(name)), shape.schema(definitions))
        return {"$ref": f"#/$defs/{self.title}"}


def hint(given: str, valid: Mapping[str, object]) -> str:
    near = nearest(given, valid)
    return f"Did you mean {near!r}?" if near else f"The choices are {', '.join(valid)}."


def is_blank(value: object) -> bool:
    return value is None or (isinstance(value, Unquoted) and not value)


def as_json(value: Any, depth: int = 0) -> Any:
    """For free-form values: unquoted text is a number or a boolean only as JSON spells it, in any case."""
    if depth > MAX_DEPTH:
        raise InvalidArgument(f"This is nested more than {MAX_DEPTH} deep.")
    if isinstance(value, dict):
        return {_text(key): as_json(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list):
        return [as_json(item, depth + 1) for item in value]
    if isinstance(value, Unquoted) and (not value or _JSON_LITERAL.fullmatch(value)):
        return json.loads(value.lower() or "null")
    return _text(value) if isinstance(value, str) else value


@cache
def fields_of(descriptor: Descriptor) -> dict[str, Shape]:
    """The API's own fields of a message type."""
    return {field.json_name: _field_shape(field) for field in descriptor.fields}


def _members(value: Any, position: Position) -> Json:
    if is_blank(value) or value == []:
        return {}
    if not isinstance(value, dict):
        raise position.error(f"This must be a mapping, like `name: value`, and is {_shown(value)}.")
    return value


def _shown(value: object) -> str:
    if isinstance(value, dict | list):
        return "a mapping" if isinstance(value, dict) else "a list"
    return excerpt(json.dumps(value), 80)


def _text(value: Any) -> str:
    if not isinstance(value, str):
        raise InvalidArgument(f"This must be text, and is {_shown(value)}. Put it in quotes.")
    if not value.isascii() and re.search("[\ud800-\udfff]", value):
        raise InvalidArgument("This text has half of a surrogate pair, so it is not valid Unicode.")
    return str(value)


def _text_or_json(value: Any) -> str:
    return _text(value) if isinstance(value, str) else json.dumps(as_json(value), ensure_ascii=False)


TEXT = Leaf(_text, {"type": ["string", "number", "boolean"]})
TEXT_OR_JSON = Leaf(_text_or_json, {"description": "Text, or a structure that is written as JSON."})


def _field_shape(field: FieldDescriptor) -> Shape:
    if wire.is_map(field):
        return Named(_value_shape(wire.map_parts(field)[1]))
    return Many(_value_shape(field)) if wire.is_repeated(field) else _value_shape(field)


def _value_shape(field: FieldDescriptor) -> Shape:
    message = field.message_type
    if message is not None and not has_own_json_form(message):
        return Record(message.full_name, fields_of(message))
    if field.type == FieldDescriptor.TYPE_STRING:
        return TEXT
    if field.enum_type is not None:
        described: Json = {"anyOf": [{"enum": list(field.enum_type.values_by_name)}, {"type": "integer"}]}
    elif field.type == FieldDescriptor.TYPE_BOOL:
        described = {"type": "boolean"}
    elif message is not None and message.name == "Struct":
        described = {"type": "object"}
    elif message is not None or field.type == FieldDescriptor.TYPE_BYTES:
        described = {"type": "string", "description": message.name if message else "Base64"}
    else:
        described = {"type": ["integer", "string"], "pattern": r"^[-+]?\d+$"}
    return Leaf(partial(_read_as_the_api_does, field), described)


def _read_as_the_api_does(field: FieldDescriptor, value: Any) -> Any:
    if not isinstance(value, str):
        value = as_json(value)
    elif field.type == FieldDescriptor.TYPE_BOOL:
        value = _YAML_BOOLEANS.get(value.lower(), value)
    elif field.type == FieldDescriptor.TYPE_BYTES:
        # In a file, long base64 is wrapped.
        value = "".join(value.split())
    elif field.enum_type and not value.isdigit() and value.upper() not in field.enum_type.values_by_name:
        raise InvalidArgument(
            f"{excerpt(value)!r} is not valid. {hint(value, field.enum_type.values_by_name)}"
        )
    assert field.containing_type is not None
    message_from_json(wire.message_class(field.containing_type.full_name), {field.name: value})
    return value
