"""A message of either product, as the control API shows it."""

from __future__ import annotations

import base64
from typing import Annotated, Any, NamedTuple, TypeAlias

from pydantic import Field

from pubsim import wire
from pubsim.control.bodies import Body


class LiteMessage(NamedTuple):
    """With a PubsubMessage's names for what both have."""

    message_id: str
    data: bytes
    attributes: dict[str, str]
    ordering_key: str
    publish_time: wire.protobuf.Timestamp
    partition: int
    offset: int
    event_time: str | None


Parsed: TypeAlias = "wire.pubsub.PubsubMessage | LiteMessage"


class Message(Body):
    message_id: Annotated[str, Field(description="In Lite, PARTITION:OFFSET.")]
    data: Annotated[str, Field(description="Base64, cut to `maxDataBytes` if that was given.")]
    data_bytes: Annotated[int, Field(description="The size of the whole data.")]
    attributes: dict[str, str]
    ordering_key: str | None
    publish_time: str
    partition: int | None = None
    offset: int | None = None
    event_time: str | None = None


def parse(record: bytes) -> wire.pubsub.PubsubMessage:
    return wire.pubsub.PubsubMessage.FromString(record)


def fields_of(message: Parsed, max_data_bytes: int | None) -> dict[str, Any]:
    """Those of a Message."""
    data = message.data
    fields = {
        "message_id": message.message_id,
        "data": base64.b64encode(data[:max_data_bytes]).decode(),
        "data_bytes": len(data),
        "attributes": dict(sorted(message.attributes.items())),
        "ordering_key": message.ordering_key or None,
        "publish_time": message.publish_time.ToJsonString(),
    }
    if isinstance(message, LiteMessage):
        fields |= {"partition": message.partition, "offset": message.offset, "event_time": message.event_time}
    return fields
