"""One revision of a schema: its definition, and the messages that it accepts."""

from __future__ import annotations

import base64
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, cast

from pubsim import wire
from pubsim.core.errors import InvalidArgument, error_info, too_large
from pubsim.pubsub.schemas.definition import Definition, Mismatch

if TYPE_CHECKING:
    from pubsim.pubsub.schemas.avro import AvroDefinition

SCHEMA_DOCS = "Refer to https://cloud.google.com/pubsub/docs/schemas for more information."
INVALID_DATA = "Invalid data in message: Message failed schema validation."
MAX_DEFINITION_BYTES = 300 * 1024
PROTOCOL_BUFFER, AVRO = 1, 2
JSON, BINARY = 1, 2
ENCODINGS = {JSON: "JSON", BINARY: "BINARY"}
ENCODING_ATTRIBUTE = "googclient_schemaencoding"
NAME_ATTRIBUTE = "googclient_schemaname"
REVISION_ATTRIBUTE = "googclient_schemarevisionid"


@dataclass(frozen=True, eq=False)
class Revision:
    config: wire.pubsub.Schema
    """A Schema, under its plain name."""
    descriptors: bytes = b""
    """What protoc made of it, with `root_message`. Both are stored, so that a restart compiles nothing."""
    root_message: str = ""

    @classmethod
    def compile(cls, given: wire.pubsub.Schema) -> Revision:
        """Slow, and safe on any thread. Name, ID and time are left for the caller to set."""
        _check_form(given)
        config = wire.pubsub.Schema(type=given.type, definition=given.definition)
        try:
            if given.type == AVRO:
                revision = cls(config)
            else:
                from pubsim.pubsub.schemas import protoc

                if given.definition:
                    revision = cls(config, *protoc.compile_text(given.definition))
                else:
                    compiled = given.compiled_proto_schema
                    config.compiled_proto_schema.CopyFrom(compiled)
                    descriptors = protoc.check_compiled(compiled.compiled_bytes)
                    revision = cls(config, descriptors, compiled.root_message)
            _ = revision.definition
        except Mismatch as mismatch:
            language = "AVRO" if given.type == AVRO else "Protocol Buffer"
            raise InvalidArgument(f"{language} schema definition is not valid: {mismatch}.") from None
        return revision

    @classmethod
    def from_row(cls, row: dict[str, str]) -> Revision:
        config = wire.pubsub.Schema.FromString(base64.b64decode(row["schema"]))
        return cls(config, base64.b64decode(row["descriptors"]), row["root_message"])

    def to_row(self) -> dict[str, str]:
        return {
            "schema": base64.b64encode(self.config.SerializeToString()).decode(),
            "descriptors": base64.b64encode(self.descriptors).decode(),
            "root_message": self.root_message,
        }

    def __reduce__(self) -> tuple[object, ...]:
        """For a worker process, which has the definition ready if it has seen this revision before."""
        return _unpickled, (self.config.SerializeToString(), self.descriptors, self.root_message)

    @property
    def id(self) -> str:
        return self.config.revision_id

    @cached_property
    def definition(self) -> Definition:
        if self.config.type == AVRO:
            from pubsim.pubsub.schemas.avro import AvroDefinition

            return AvroDefinition(self.config.definition)
        from pubsim.pubsub.schemas.proto import ProtoDefinition

        return ProtoDefinition(self.descriptors, self.root_message)

    @cached_property
    def checks(self) -> dict[int, tuple[Callable[[bytes], None], int]]:
        """By encoding: the check, and the most nanoseconds that it takes for each byte."""
        definition = self.definition
        return {
            JSON: (definition.check_json, definition.json_ns_per_byte),
            BINARY: (definition.check_binary, definition.binary_ns_per_byte),
        }

    @cached_property
    def attributes(self) -> dict[int, bytes]:
        """By encoding: what to append to a serialized message to add the encoding and this revision's ID."""
        return {
            encoding: _serialized({ENCODING_ATTRIBUTE: name, REVISION_ATTRIBUTE: self.id})
            for encoding, name in ENCODINGS.items()
        }

    @cached_property
    def name_attribute(self) -> bytes:
        return _serialized({NAME_ATTRIBUTE: self.config.name})

    def decode(self, data: bytes, encoding: int) -> object:
        """As Python values, for a table. Raises Mismatch."""
        self.checks[encoding][0](data)
        return self.definition.decode(data, encoding == JSON)

    def avro_binary(self, data: bytes, encoding: int) -> bytes:
        """Unlike Python values, it keeps each union's branch. Raises Mismatch."""
        self.checks[encoding][0](data)
        return cast("AvroDefinition", self.definition).to_binary(data, encoding == JSON)

    def view(self, *, full: bool = True, with_id: bool = True) -> wire.pubsub.Schema:
        shown = wire.copy(self.config)
        if with_id:
            shown.name = f"{shown.name}@{self.id}"
        if not full:
            shown.ClearField("definition")
            shown.ClearField("compiled_proto_schema")
        return shown


@lru_cache(maxsize=64)
def _unpickled(config: bytes, descriptors: bytes, root_message: str) -> Revision:
    return Revision(wire.pubsub.Schema.FromString(config), descriptors, root_message)


def _serialized(attributes: dict[str, str]) -> bytes:
    return wire.pubsub.PubsubMessage(attributes=attributes).SerializeToString(deterministic=True)


def _check_form(schema: wire.pubsub.Schema) -> None:
    if schema.type not in (PROTOCOL_BUFFER, AVRO):
        raise InvalidArgument("The schema's type must be specified.")
    compiled = schema.compiled_proto_schema
    if not schema.HasField("compiled_proto_schema"):
        if not schema.definition:
            raise InvalidArgument("The schema's definition must be specified.")
    elif schema.type != PROTOCOL_BUFFER or schema.definition:
        raise InvalidArgument("A compiled_proto_schema needs the type PROTOCOL_BUFFER and no definition.")
    elif not compiled.root_message or not compiled.compiled_bytes:
        raise InvalidArgument("A compiled_proto_schema must include both root_message and compiled_bytes.")
    size = len(schema.definition.encode() or compiled.compiled_bytes)
    if size > MAX_DEFINITION_BYTES:
        raise too_large("schema definition size", size, MAX_DEFINITION_BYTES)


def find_accepting(
    revisions: Sequence[Revision],
    encoding: int,
    payloads: Sequence[bytes],
    spare_ns: float = math.inf,
    ns_left: Callable[[], float] = lambda: math.inf,
) -> list[int] | str:
    """For each payload, the index of the first revision under which it is valid. Or why one is refused.

    Stops before a check that might take more than `ns_left`. Asking that is slow beside a small check,
    so it is put off until the checks might have used up `spare_ns`.
    """
    found: list[int] = []
    for data in payloads:
        refusals = []
        for index, revision in enumerate(revisions):
            check, ns_per_byte = revision.checks[encoding]
            spare_ns -= len(data) * ns_per_byte
            # Explaining a refusal takes time by the size of the schema, not of the data.
            if (spare_ns < 0 or index) and (spare_ns := ns_left() - len(data) * ns_per_byte) < 0:
                return found
            try:
                check(data)
            except Mismatch as mismatch:
                refusals.append(str(mismatch))
            else:
                found.append(index)
                break
        else:
            return refusals[0]
    return found


def refusal(revisions: Sequence[Revision], encoding: int, why: str) -> InvalidArgument:
    first = revisions[0]
    reason = f"INVALID_{ENCODINGS[encoding]}_{'AVRO' if first.config.type == AVRO else 'PROTO'}_MESSAGE"
    details = {
        "message": f"Message failed schema validation: {why}.",
        "revisionInfo": "Could not validate message with any schema revision for schema: "
        f"{first.config.name}, last checked revision: revision_id={revisions[-1].id}",
    }
    return InvalidArgument(INVALID_DATA, info=error_info(reason, "pubsub.googleapis.com", details))
