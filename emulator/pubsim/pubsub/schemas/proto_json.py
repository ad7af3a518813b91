"""Checks a message against Protocol Buffers' JSON mapping, without building it.

json_format is several times slower, and takes what the mapping does not: any iterable as a message,
true as a number, junk in base64, and a missing required field.
"""

import re
import sys
from collections.abc import Callable
from decimal import Decimal
from functools import partial
from typing import Any

from google.protobuf import json_format, message_factory
from google.protobuf.descriptor import Descriptor, EnumDescriptor, FieldDescriptor
from google.protobuf.descriptor import FieldDescriptor as Kind

from pubsim import wire
from pubsim.pubsub.schemas.definition import MAX_DEPTH, Mismatch, check_text, too_deep, unexpected

Check = Callable[[Any, int], object]
"""Takes a JSON value and its depth."""

_NUMBER = re.compile(r"-?[0-9]{1,400}(?:\.[0-9]{1,400})?(?:[eE][+-]?[0-9]{1,3})?")
_WHOLE_NUMBER = re.compile(r"-?[0-9]{1,10}")
_BASE64 = re.compile(r"[A-Za-z0-9+/_-]*")


def _integer(low: int, end: int, value: Any, depth: int) -> None:
    number: Any = value
    if type(value) is str and _NUMBER.fullmatch(value):
        number = Decimal(value)
    if type(number) not in (int, float, Decimal) or not low <= number < end or number % 1:
        raise unexpected(value, f"a whole number from {low} to {end - 1}")


def _real(largest: float, value: Any, depth: int) -> None:
    number = float(value) if type(value) is str and _NUMBER.fullmatch(value) else value
    is_number = type(number) in (float, int) and abs(number) <= largest
    if not is_number and value not in ("NaN", "Infinity", "-Infinity"):
        raise unexpected(value, f"a number within {largest:.1e} of zero")


def _boolean(value: Any, depth: int) -> None:
    if type(value) is not bool:
        raise unexpected(value, "a boolean")


def _boolean_key(value: Any, depth: int) -> None:
    if value not in ("true", "false"):
        raise unexpected(value, '"true" or "false"')


def _base64(value: Any, depth: int) -> None:
    digits = check_text(value).rstrip("=")
    padding = len(value) - len(digits)
    if not _BASE64.fullmatch(digits) or len(digits) % 4 == 1 or padding not in (0, -len(digits) % 4):
        raise unexpected(value, "base64")


def _enum(enum: EnumDescriptor, value: Any, depth: int) -> None:
    if type(value) is str and "\0" not in value and check_text(value) in enum.values_by_name:
        return
    number = int(value) if type(value) is str and _WHOLE_NUMBER.fullmatch(value) else value
    is_number = type(number) is int and -(2**31) <= number < 2**31
    if not is_number or (enum.is_closed and number not in enum.values_by_number):
        raise unexpected(value, f"a value of {enum.name}")


def is_well_known(message_type: Descriptor) -> bool:
    return message_type.file.name.startswith("google/protobuf/")


def _well_known(message_type: Descriptor, value: Any, depth: int) -> None:
    """These each have a spelling of their own. Only a compiled schema can hold them."""
    message = message_factory.GetMessageClass(message_type)()
    try:
        json_format.ParseDict(value, message, descriptor_pool=message_type.file.pool)
    # What a bad value raises depends on the type and on protobuf's version.
    except Exception as error:
        raise Mismatch(f"it is not a valid {message_type.name}: {str(error)!a}") from None


def _list(check_item: Check, value: Any, depth: int) -> None:
    if type(value) is not list:
        raise unexpected(value, "an array")
    for item in value:
        check_item(item, depth)


def _map(check_key: Check, check_item: Check, value: Any, depth: int) -> None:
    if type(value) is not dict:
        raise unexpected(value, "an object")
    for key, item in value.items():
        check_key(key, depth)
        check_item(item, depth + 1)


_SCALARS: dict[int, Check] = {
    Kind.CPPTYPE_INT32: partial(_integer, -(2**31), 2**31),
    Kind.CPPTYPE_INT64: partial(_integer, -(2**63), 2**63),
    Kind.CPPTYPE_UINT32: partial(_integer, 0, 2**32),
    Kind.CPPTYPE_UINT64: partial(_integer, 0, 2**64),
    Kind.CPPTYPE_FLOAT: partial(_real, 3.4028235e38),
    Kind.CPPTYPE_DOUBLE: partial(_real, sys.float_info.max),
    Kind.CPPTYPE_BOOL: _boolean,
    Kind.CPPTYPE_STRING: lambda value, depth: check_text(value),
}


class JsonChecks:
    """The checks of one schema's messages, each made when it is first needed."""

    def __init__(self) -> None:
        self._tables: dict[Descriptor, tuple[dict[str, tuple[str, Check]], frozenset[str]]] = {}

    def for_message(self, message_type: Descriptor) -> Check:
        return partial(_well_known if is_well_known(message_type) else self._message, message_type)

    def _message(self, message_type: Descriptor, value: Any, depth: int) -> None:
        if type(value) is not dict:
            raise unexpected(value, "an object")
        if depth >= MAX_DEPTH:
            raise too_deep()
        fields, required = self._tables.get(message_type) or self._make_table(message_type)
        filled = set()
        for key, item in value.items():
            if key not in fields:
                raise Mismatch(f"{message_type.name} has no field {key!r}")
            if item is None:
                continue
            slot, check = fields[key]
            if slot in filled:
                raise Mismatch(f"{slot} is set twice")
            filled.add(slot)
            try:
                check(item, depth + 1)
            except Mismatch as mismatch:
                mismatch.fields.append(key)
                raise
        if not required <= filled:
            raise Mismatch(f"the required field {min(required - filled)} is missing")

    def _make_table(self, message_type: Descriptor) -> tuple[dict[str, tuple[str, Check]], frozenset[str]]:
        fields = {}
        for field in message_type.fields:
            # The members of a oneof share one slot, as do a field's two spellings.
            slot = (field.containing_oneof or field).name
            fields[field.name] = fields[field.json_name] = slot, self._for_field(field)
        required = frozenset(field.name for field in message_type.fields if wire.is_required(field))
        self._tables[message_type] = fields, required
        return fields, required

    def _for_field(self, field: FieldDescriptor) -> Check:
        if wire.is_map(field):
            key, item = wire.map_parts(field)
            check_key = _boolean_key if key.type == Kind.TYPE_BOOL else self._for_value(key)
            return partial(_map, check_key, self._for_value(item))
        return partial(_list, self._for_value(field)) if wire.is_repeated(field) else self._for_value(field)

    def _for_value(self, field: FieldDescriptor) -> Check:
        if field.message_type:
            return self.for_message(field.message_type)
        if field.enum_type:
            return partial(_enum, field.enum_type)
        return _base64 if field.type == Kind.TYPE_BYTES else _SCALARS[field.cpp_type]
