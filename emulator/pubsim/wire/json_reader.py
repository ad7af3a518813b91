"""JSON to messages, taking what Google's REST APIs take and refusing the rest in their words.

Each type gets a reader compiled from its descriptor, which turns JSON into the arguments of the
type's constructor. That is several times faster than `json_format`, which keeps the well-known types.
"""

import json
import re
from collections.abc import Callable
from functools import cache
from typing import Any, NoReturn

import orjson
from google.protobuf import json_format
from google.protobuf.descriptor import Descriptor, EnumDescriptor, FieldDescriptor
from google.protobuf.message import DecodeError, Message
from pybase64 import b64decode

from pubsim import wire
from pubsim.core.errors import InvalidArgument, excerpt
from pubsim.wire.json_writer import has_own_json_form

MAX_VALUES = 250_000
_MAX_LENIENT_DEPTH = 100

INVALID_JSON = "Invalid JSON payload received."
_TOO_DEEP = f"{INVALID_JSON} Message too deep. Max recursion depth reached."

_Reader = Callable[[Any], Any]

_STRING = re.compile(rb'"(?:[^"\\]++|\\.)*+"?', re.DOTALL)
_LENIENT_SYNTAX = re.compile(r"['A-Za-z_,\]}]")
_INTEGER = re.compile(r"[-+]?[0-9]{1,20}")
_TO_STANDARD_BASE64 = str.maketrans("-_", "+/")
_TYPE_NAMES = {number: name for name, number in vars(FieldDescriptor).items() if name.startswith("TYPE_")}
_INTEGER_RANGES = {
    FieldDescriptor.CPPTYPE_INT32: range(-(2**31), 2**31),
    FieldDescriptor.CPPTYPE_INT64: range(-(2**63), 2**63),
    FieldDescriptor.CPPTYPE_UINT32: range(2**32),
    FieldDescriptor.CPPTYPE_UINT64: range(2**64),
}
_BOOLEANS = {"true": True, "1": True, "false": False, "0": False}
_WELL_KNOWN_FORMS = {
    "Duration": "Illegal duration format; duration must end with 's'. "
    "It is seconds and an 's', like \"1.5s\", not",
    "Timestamp": "Illegal timestamp format; timestamps must end with 'Z' or have a valid timezone offset. "
    'One is like "2030-01-31T12:00:00Z", not',
}


class BadField(InvalidArgument):
    """JSON that does not fit its message. `field` is the path to the place, and empty at the root."""

    def __init__(self, message: str, field: str = "") -> None:
        super().__init__(message)
        self.field = field


class _Refusal(Exception):
    """Gathers the path of the bad value on its way up, so that good input pays nothing for paths."""

    def __init__(self, before_path: str, after_path: str) -> None:
        self.before_path = before_path
        self.after_path = after_path
        self.path = ""

    def under(self, step: str) -> "_Refusal":
        self.path = step + self.path
        return self


def check_value_count(text: bytes) -> None:
    """Parsed, each value takes many times its room in the text."""
    if len(text) > MAX_VALUES and _count_values(text) > MAX_VALUES:
        outside_strings, strings = _STRING.subn(b"", text, count=2 * MAX_VALUES)
        if strings == 2 * MAX_VALUES or _count_values(outside_strings) > MAX_VALUES:
            raise InvalidArgument(f"{INVALID_JSON} It holds more than {MAX_VALUES} values.")


def load_json(text: bytes) -> Any:
    """An empty text is an empty object. As at Google, single quotes, bare keys and trailing commas pass."""
    check_value_count(text)
    try:
        return orjson.loads(text) if text and not text.isspace() else {}
    except orjson.JSONDecodeError as error:
        # Where the strict parser stops at something that is allowed, the fault lies further on.
        reason, is_lenient = str(error), _LENIENT_SYNTAX.match(error.doc, error.pos)
    # Counted whole, since a double quote inside single ones would hide values from `check_value_count`.
    if _count_values(text) <= MAX_VALUES:
        import pyjson5

        try:
            return pyjson5.decode(text.decode(json.detect_encoding(text)), maxdepth=_MAX_LENIENT_DEPTH)
        except pyjson5.Json5NestingTooDeep:
            raise InvalidArgument(_TOO_DEEP) from None
        except (pyjson5.Json5Exception, ValueError, OverflowError) as error:
            if is_lenient and isinstance(error, pyjson5.Json5Exception):
                reason = error.message or reason
    raise InvalidArgument(f"{INVALID_JSON} {reason}.")


def message_from_json(message_class: type[wire.M], value: object) -> wire.M:
    """Takes what `json.loads` gives, with fields in either spelling. Raises InvalidArgument."""
    if not isinstance(value, dict):
        raise BadField(f'{INVALID_JSON} Unknown name "": Root element must be a message.')
    try:
        return message_class(**_message_reader(wire.descriptor_of(message_class))(value))
    except _Refusal as refusal:
        path = excerpt(refusal.path.lstrip("."))
        place = f" at '{path}'" if path else ""
        raise BadField(refusal.before_path + place + refusal.after_path, path) from None
    except DecodeError:
        # protobuf copies a Struct by parsing it, and has a limit on depth there.
        raise InvalidArgument(_TOO_DEEP) from None


@cache
def fields_by_spelling(descriptor: Descriptor) -> dict[str, FieldDescriptor]:
    return {name: field for field in descriptor.fields for name in (field.name, field.json_name)}


def _count_values(text: bytes) -> int:
    return text.count(b",") + text.count(b"[") + text.count(b"{")


def _refuse(field_type: str, value: object, reason: str = "") -> NoReturn:
    if isinstance(value, dict | list):
        shown = "an object" if isinstance(value, dict) else "a list"
    elif isinstance(value, int) and value.bit_length() > 1024:
        # Lenient JSON can give one in hex that Python refuses to print.
        shown = "a number too large to show"
    else:
        shown = excerpt(json.dumps(value, default=str))
    raise _Refusal("Invalid value", f" ({field_type}), {reason}{shown}")


def _refuse_name(name: object, reason: str) -> NoReturn:
    raise _Refusal(f"{INVALID_JSON} Unknown name {excerpt(json.dumps(name, default=str))}", f": {reason}")


@cache
def _message_reader(descriptor: Descriptor) -> _Reader:
    readers = {
        spelling: (field.name, _field_reader(field))
        for spelling, field in fields_by_spelling(descriptor).items()
    }
    oneofs = [(oneof.name, [field.name for field in oneof.fields]) for oneof in descriptor.oneofs]

    def read(members: Any) -> dict[str, Any]:
        if not isinstance(members, dict):
            _refuse(f"type.googleapis.com/{descriptor.full_name}", members)
        arguments = {}
        for spelling, value in members.items():
            if spelling not in readers:
                _refuse_name(spelling, "Cannot find field.")
            name, read_value = readers[spelling]
            if name in arguments:
                _refuse_name(spelling, "The field is given in both spellings.")
            if value is not None:
                try:
                    arguments[name] = read_value(value)
                except _Refusal as refusal:
                    raise refusal.under(f".{name}") from None
        for oneof, names in oneofs:
            given = [name for name in names if name in arguments]
            if len(given) > 1:
                reason = f"oneof field '{oneof}' is already set. Cannot set '{given[1]}'"
                raise _Refusal("Invalid value", f" (oneof), {reason}")
        return arguments

    return read


def _field_reader(field: FieldDescriptor) -> _Reader:
    if wire.is_map(field):
        return _map_reader(*map(_value_reader, wire.map_parts(field)))
    read = _value_reader(field)
    return _list_reader(read) if wire.is_repeated(field) else read


def _list_reader(read_item: _Reader) -> _Reader:
    def read(items: Any) -> list[Any]:
        values: list[Any] = []
        try:
            # Google takes a lone value for a list of one.
            for item in items if isinstance(items, list) else [items]:
                values.append(read_item(item))
        except _Refusal as refusal:
            raise refusal.under(f"[{len(values)}]") from None
        return values

    return read


def _map_reader(read_key: _Reader, read_item: _Reader) -> _Reader:
    def read(entries: Any) -> dict[Any, Any]:
        # PHP writes an empty map as an empty list.
        if entries == []:
            return {}
        if not isinstance(entries, dict):
            _refuse("Map", entries)
        values: dict[Any, Any] = {}
        try:
            for key, item in entries.items():
                values[read_key(key)] = read_item(item)
        except _Refusal as refusal:
            raise refusal.under(f"[{len(values)}].value") from None
        return values

    return read


def _value_reader(field: FieldDescriptor) -> _Reader:
    if (message_type := field.message_type) is not None:
        if message_type.full_name == "google.protobuf.FieldMask":
            return _read_mask
        if has_own_json_form(message_type):
            return lambda value: _read_well_known(message_type, value)
        return _message_reader(message_type)
    if field.enum_type is not None:
        return _enum_reader(field.enum_type)
    if field.cpp_type in _INTEGER_RANGES:
        return lambda value: _read_integer(value, _INTEGER_RANGES[field.cpp_type], _TYPE_NAMES[field.type])
    return _SCALAR_READERS[field.type]


def _read_string(value: Any) -> str:
    if not isinstance(value, str):
        _refuse("TYPE_STRING", value)
    if not value.isascii():
        try:
            value.encode()
        except UnicodeEncodeError:
            _refuse("TYPE_STRING", value, "Invalid UTF-8 in ")
    return value


def _read_bytes(value: Any) -> bytes:
    if not isinstance(value, str):
        _refuse("TYPE_BYTES", value)
    try:
        return b64decode(value, None, True)
    except ValueError:
        unpadded = value.translate(_TO_STANDARD_BASE64).rstrip("=")
    try:
        return b64decode(unpadded + "=" * (-len(unpadded) % 4), validate=True)
    except ValueError:
        _refuse("TYPE_BYTES", value, "Base64 decoding failed for ")


def _read_bool(value: Any) -> bool:
    """A query string has only text, and gcloud writes `True`."""
    if isinstance(value, str) and value.lower() in _BOOLEANS:
        return _BOOLEANS[value.lower()]
    if not isinstance(value, bool):
        _refuse("TYPE_BOOL", value)
    return value


def _read_integer(value: Any, allowed: range, field_type: str) -> int:
    whole = _INTEGER.fullmatch(value) if isinstance(value, str) else type(value) is int
    if not (whole or (isinstance(value, float) and value.is_integer())) or int(value) not in allowed:
        _refuse(field_type, value)
    return int(value)


def _enum_reader(enum: EnumDescriptor) -> _Reader:
    numbers = {value.name: value.number for value in enum.values}

    def read(value: Any) -> int:
        if isinstance(value, str) and value.upper() in numbers:
            return numbers[value.upper()]
        allowed = _INTEGER_RANGES[FieldDescriptor.CPPTYPE_INT32]
        return _read_integer(value, allowed, f"type.googleapis.com/{enum.full_name}")

    return read


def _read_mask(value: Any) -> Any:
    """Paths keep their spelling: the rules take either."""
    if isinstance(value, dict):
        return _message_reader(wire.protobuf.FieldMask.DESCRIPTOR)(value)
    return {"paths": [path.strip() for path in _read_string(value).split(",") if path.strip()]}


def _read_well_known(descriptor: Descriptor, value: Any) -> Message:
    message = wire.message_class(descriptor.full_name)()
    try:
        if isinstance(value, dict) and descriptor.name in _WELL_KNOWN_FORMS:
            # Google takes {"seconds": 5} too. As text, its range is checked.
            value = json_format.MessageToDict(type(message)(**_message_reader(descriptor)(value)))
        return json_format.ParseDict(value, message, descriptor_pool=wire.POOL)
    # Which of these a bad value raises depends on the type and on protobuf's version.
    except (
        json_format.Error,
        ValueError,
        TypeError,
        LookupError,
        AttributeError,
        OverflowError,
        SystemError,
    ):
        form = _WELL_KNOWN_FORMS.get(descriptor.name, "Cannot read")
        _refuse(f"type.googleapis.com/{descriptor.full_name}", value, f"{form} ")


_SCALAR_READERS: dict[int, _Reader] = {
    FieldDescriptor.TYPE_STRING: _read_string,
    FieldDescriptor.TYPE_BYTES: _read_bytes,
    FieldDescriptor.TYPE_BOOL: _read_bool,
}
