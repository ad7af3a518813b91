"""One revision of a schema: its definition, and the messages that it accepts."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from pubsim.core import wire
from pubsim.core.errors import InvalidArgument, error_info, too_large
from pubsim.pubsub.schemas.definition import Definition, Mismatch

MAX_DEFINITION_BYTES = 300 * 1024
PROTOCOL_BUFFER, AVRO = 1, 2
JSON, BINARY = 1, 2
ENCODINGS = {JSON: "JSON", BINARY: "BINARY"}
ENCODING_ATTRIBUTE = "googclient_schemaencoding"
REVISION_ATTRIBUTE = "googclient_schemarevisionid"


@dataclass(frozen=True, eq=False)
class Revision:
    config: wire.Proto
    """A Schema, under its plain name."""
    descriptors: bytes = b""
    """What protoc made of it, with `root_message`. Both are stored, so that a restart compiles nothing."""
    root_message: str = ""

    @classmethod
    def compile(cls, given: wire.Proto) -> "Revision":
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
                    revision = cls(
                        config, protoc.check_compiled(compiled.compiled_bytes), compiled.root_message
                    )
            _ = revision.definition
        except Mismatch as mismatch:
            language = "AVRO" if given.type == AVRO else "Protocol Buffer"
            raise InvalidArgument(f"{language} schema definition is not valid: {mismatch}.") from None
        return revision

    @classmethod
    def from_row(cls, row: dict[str, str]) -> "Revision":
        config = wire.pubsub.Schema.FromString(base64.b64decode(row["schema"]))
        return cls(config, base64.b64decode(row["descriptors"]), row["root_message"])

    def to_row(self) -> dict[str, str]:
        return {
            "schema": base64.b64encode(self.config.SerializeToString()).decode(),
            "descriptors": base64.b64encode(self.descriptors).decode(),
            "root_message": self.root_message,
        }

    @property
    def id(self) -> str:
        return str(self.config.revision_id)

    @cached_property
    def definition(self) -> Definition:
        if self.config.type == AVRO:
            from pubsim.pubsub.schemas.avro import AvroDefinition

            return AvroDefinition(self.config.definition)
        from pubsim.pubsub.schemas.proto import ProtoDefinition

        return ProtoDefinition(self.descriptors, self.root_message)

    def view(self, *, full: bool = True, with_id: bool = True) -> wire.Proto:
        shown = wire.copy(self.config)
        if with_id:
            shown.name = f"{shown.name}@{self.id}"
        if not full:
            shown.ClearField("definition")
            shown.ClearField("compiled_proto_schema")
        return shown


def _check_form(schema: wire.Proto) -> None:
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


def first_accepting(revisions: Sequence[Revision], encoding: int, data: bytes) -> int:
    """The index of the first revision under which the data is valid."""
    refusals = []
    for index, revision in enumerate(revisions):
        try:
            if encoding == JSON:
                revision.definition.check_json(data)
            else:
                revision.definition.check_binary(data)
        except Mismatch as mismatch:
            refusals.append(str(mismatch))
        else:
            return index
    first = revisions[0]
    reason = f"INVALID_{ENCODINGS[encoding]}_{'AVRO' if first.config.type == AVRO else 'PROTO'}_MESSAGE"
    details = {
        "message": f"Message failed schema validation: {refusals[0]}.",
        "revisionInfo": "Could not validate message with any schema revision for schema: "
        f"{first.config.name}, last checked revision: revision_id={revisions[-1].id}",
    }
    raise InvalidArgument(
        "Invalid data in message: Message failed schema validation.",
        info=error_info(reason, "pubsub.googleapis.com", details),
    )


def validated(revisions: Sequence[Revision], encoding: int, records: Sequence[bytes]) -> list[bytes]:
    """The serialized messages, each with the attributes of the first revision that accepts it."""
    parse = wire.pubsub.PubsubMessage.FromString
    accepting = [first_accepting(revisions, encoding, parse(record).data) for record in records]
    added = {index: _attributes(revisions[index], encoding) for index in set(accepting)}
    return [record + added[index] for record, index in zip(records, accepting, strict=True)]


def _attributes(revision: Revision, encoding: int) -> bytes:
    """Appended to a serialized message, these bytes add to its attributes."""
    attributes = {
        "googclient_schemaname": revision.config.name,
        ENCODING_ATTRIBUTE: ENCODINGS[encoding],
        REVISION_ATTRIBUTE: revision.id,
    }
    return bytes(wire.pubsub.PubsubMessage(attributes=attributes).SerializeToString(deterministic=True))
