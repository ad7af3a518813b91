"""A Protocol Buffers definition: its messages, and the revisions that may follow it."""

from collections.abc import Iterator
from typing import Self

from google.protobuf import descriptor_pb2, descriptor_pool, json_format, message_factory
from google.protobuf.descriptor import Descriptor, FieldDescriptor
from google.protobuf.message import DecodeError, Message

from pubsim import wire
from pubsim.pubsub.schemas.definition import MAX_DEPTH, Mismatch, read_json, too_deep
from pubsim.pubsub.schemas.proto_json import JsonChecks, is_well_known

MAX_PARSED_BYTES = 256 << 20

_BYTES_PER_FIELD = 16


class ProtoDefinition:
    def __init__(self, descriptor_set: bytes, root_message: str) -> None:
        """Takes files that protoc has checked."""
        pool = descriptor_pool.DescriptorPool()
        try:
            for file in descriptor_pb2.FileDescriptorSet.FromString(descriptor_set).file:
                pool.Add(file)
            self._root = pool.FindMessageTypeByName(root_message.removeprefix("."))
        except KeyError:
            raise Mismatch(f"the root message {root_message!r} is not among the compiled types") from None
        except (TypeError, DecodeError) as error:
            raise Mismatch(str(error)) from None
        # Made from the leaves up: a class is made by recursion into the types of its fields.
        message_types = _reachable_types(self._root)
        try:
            self._parse = [message_factory.GetMessageClass(each) for each in message_types][-1].FromString
        except RecursionError:
            raise too_deep() from None
        self._most_required = max(sum(map(wire.is_required, each.fields)) for each in message_types)
        self._largest_bytes = max(map(_size_in_memory, message_types))
        self._check_value = JsonChecks().for_message(self._root)
        # Two bytes can declare a submessage, and each field that it lacks is then listed.
        self.binary_ns_per_byte = 50 + self._largest_bytes // 2 + 150 * self._most_required
        self.json_ns_per_byte = 10_000 if any(map(is_well_known, message_types)) else 600

    @property
    def parsed(self) -> Descriptor:
        return self._root

    def check_binary(self, data: bytes) -> None:
        # Two bytes can declare a submessage, which the parser lays out in full.
        if len(data) // 2 * self._largest_bytes > MAX_PARSED_BYTES:
            _check_size_in_memory(self._root, data)
        try:
            message = self._parse(data)
        except (DecodeError, UnicodeDecodeError):
            raise Mismatch(f"it is not a {self._root.name} in the binary encoding") from None
        if self._most_required and not message.IsInitialized():
            missing = message.FindInitializationErrors()  # type: ignore[attr-defined]
            raise Mismatch(f"the required field {missing[0]} is missing")

    def check_json(self, data: bytes) -> None:
        self._check_value(read_json(data, unique_keys=True), 0)

    def decode(self, data: bytes, is_json: bool) -> object:
        if not is_json:
            return _plain(self._parse(data))
        if data.count(b"{") * self._largest_bytes > MAX_PARSED_BYTES:
            raise _too_large()
        try:
            return _plain(json_format.Parse(data, self._parse(b""), descriptor_pool=self._root.file.pool))
        except json_format.Error as error:
            raise Mismatch(str(error)) from None

    def check_follows(self, earlier: Self) -> None:
        pending, seen = [(earlier._root, self._root)], set()
        while pending:
            pair = pending.pop()
            if pair not in seen:
                seen.add(pair)
                pending.extend(_compare_fields(*pair))


def _compare_fields(earlier: Descriptor, later: Descriptor) -> Iterator[tuple[Descriptor, Descriptor]]:
    """Yields the message types that must be compared in their turn."""
    for number in sorted({*earlier.fields_by_number, *later.fields_by_number}):
        old, new = earlier.fields_by_number.get(number), later.fields_by_number.get(number)
        if old and new:
            if _shape(old) != _shape(new):
                raise Mismatch(f"the field {old.full_name} has been edited")
            if old.message_type and new.message_type:
                yield old.message_type, new.message_type
        elif (lone := old or new) and wire.is_required(lone):
            raise Mismatch(f"the required field {lone.full_name} cannot be added or removed")
        elif old and old.name in later.fields_by_name:
            raise Mismatch(f"the field {old.full_name} has another number")


def _shape(field: FieldDescriptor) -> tuple[object, ...]:
    enum = field.enum_type and field.enum_type.name
    return field.name, field.json_name, field.type, enum, wire.is_repeated(field), wire.is_required(field)


def _reachable_types(root: Descriptor) -> list[Descriptor]:
    """The root comes last."""
    found, seen = [root], {root}
    for message_type in found:
        for field in message_type.fields:
            if field.message_type and field.message_type not in seen:
                seen.add(field.message_type)
                found.append(field.message_type)
    return found[::-1]


def _size_in_memory(message_type: Descriptor) -> int:
    return _BYTES_PER_FIELD * (1 + len(message_type.fields))


def _too_large() -> Mismatch:
    return Mismatch(f"it would take more than {MAX_PARSED_BYTES >> 20} MiB to parse")


def _check_size_in_memory(root: Descriptor, data: bytes) -> None:
    """Adds up the submessages. Data that makes no sense is left for the parser to refuse."""
    total, at = 0, 0
    open_messages: list[tuple[Descriptor | None, int]] = [(root, len(data))]
    try:
        while at < len(data) and len(open_messages) <= MAX_DEPTH + 1:
            message_type, end = open_messages[-1]
            if at >= end:
                open_messages.pop()
                continue
            tag, at = _read_varint(data, at)
            wire_type, size = tag & 7, 0
            if wire_type in (0, 2):
                size, at = _read_varint(data, at)
            field = message_type.fields_by_number.get(tag >> 3 & 0x1FFFFFFF) if message_type else None
            inner = field.message_type if field else None
            is_group = field is not None and field.type == field.TYPE_GROUP
            if wire_type == 3 or (wire_type == 2 and inner and not is_group):
                total += _size_in_memory(inner) if inner else 0
                if total > MAX_PARSED_BYTES:
                    raise _too_large()
                open_messages.append((inner, at + size if wire_type == 2 else end))
            elif wire_type == 4:
                open_messages.pop()
            else:
                at += {1: 8, 2: size, 5: 4}.get(wire_type, 0)
    except IndexError:
        return


def _read_varint(data: bytes, at: int) -> tuple[int, int]:
    value = 0
    for shift in range(0, 70, 7):
        value |= (data[at] & 0x7F) << shift
        at += 1
        if data[at - 1] < 0x80:
            return value, at
    raise IndexError


def _plain(message: Message) -> dict[str, object]:
    return {field.name: _plain_field(message, field) for field in wire.descriptor_of(message).fields}


def _plain_field(message: Message, field: FieldDescriptor) -> object:
    value = getattr(message, field.name)
    if wire.is_map(field):
        # proto2 lets a string hold any bytes.
        if any(isinstance(key, bytes) for key in value):
            raise Mismatch(f"a key of the map {field.full_name} is not UTF-8")
        return [{"key": key, "value": _plain_value(value[key])} for key in sorted(value)]
    if wire.is_repeated(field):
        return list(map(_plain_value, value))
    # Without presence, zero and "" cannot be told from a field that is not set.
    is_set = message.HasField(field.name) if field.has_presence else value != field.default_value
    return _plain_value(value) if is_set else None


def _plain_value(value: object) -> object:
    return _plain(value) if isinstance(value, Message) else value
