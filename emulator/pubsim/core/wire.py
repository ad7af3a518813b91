"""Google's wire types, in a private pool.

Importing Google's client packages would cost half a second and pin users' versions of them,
so the types come from a descriptor set that `make protos` writes.
"""

from functools import cache
from pathlib import Path
from typing import Any, TypeAlias

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

# The classes are built at run time, so a type checker cannot see their fields.
Proto: TypeAlias = Any

POOL = descriptor_pool.DescriptorPool()
_DESCRIPTORS = Path(__file__).with_name("wire_types.binpb").read_bytes()
for _file in descriptor_pb2.FileDescriptorSet.FromString(_DESCRIPTORS).file:
    POOL.Add(_file)


@cache
def message_class(full_name: str) -> Any:
    return message_factory.GetMessageClass(POOL.FindMessageTypeByName(full_name))


class Package:
    """The message classes of one protobuf package, as attributes."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __getattr__(self, type_name: str) -> Any:
        try:
            found = message_class(f"{self._name}.{type_name}")
        except KeyError:
            raise AttributeError(type_name) from None
        setattr(self, type_name, found)
        return found


pubsub = Package("google.pubsub.v1")
lite = Package("google.cloud.pubsublite.v1")
iam = Package("google.iam.v1")
longrunning = Package("google.longrunning")
rpc = Package("google.rpc")
protobuf = Package("google.protobuf")
views = Package("pubsim.views")
stored = Package("pubsim.stored")


def copy(message: Proto) -> Proto:
    duplicate = type(message)()
    duplicate.CopyFrom(message)
    return duplicate


def is_repeated(field: Any) -> bool:
    # protobuf 7 removed `label`, and protobuf 5 has nothing else.
    return bool(field.is_repeated if hasattr(field, "is_repeated") else field.label == field.LABEL_REPEATED)


def is_required(field: Any) -> bool:
    return bool(field.is_required if hasattr(field, "is_required") else field.label == field.LABEL_REQUIRED)


def is_map(field: Any) -> bool:
    return field.message_type is not None and bool(field.message_type.GetOptions().map_entry)


def varint(value: int) -> bytes:
    encoded = bytearray()
    while value > 0x7F:
        encoded.append(value & 0x7F | 0x80)
        value >>= 7
    encoded.append(value)
    return bytes(encoded)


def field_header(number: int, size: int) -> bytes:
    """What precedes `size` bytes of a string, bytes or message field."""
    return varint(number << 3 | 2) + varint(size)


def bytes_field(number: int, payload: bytes) -> bytes:
    return field_header(number, len(payload)) + payload


def int_field(number: int, value: int) -> bytes:
    return varint(number << 3) + varint(value)
