"""The messages of a publish, and production's checks on them. Each stays in the bytes that were sent."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from pubsim import wire
from pubsim.core.errors import FailedPrecondition, InvalidArgument, check_range, excerpt, too_large
from pubsim.wire.large_data import cut_large_messages

MAX_MESSAGES = 1000
MAX_REQUEST_BYTES = 10_000_000
MAX_ATTRIBUTES = 100
MAX_KEY_BYTES = 256
MAX_VALUE_BYTES = 1024
MAX_ORDERING_KEY_BYTES = 1024

_QUOTAS = "Refer to https://cloud.google.com/pubsub/quotas for more information."


@dataclass(slots=True)
class Publication:
    """A publish request that has been parsed but not checked."""

    topic: str
    records: Sequence[bytes]
    size_bytes: int
    columns: wire.views.PublishColumns.Messages

    @classmethod
    def parse(cls, request: bytes) -> Publication:
        records, short = cut_large_messages(request) or (None, request)
        raw, columns = (
            wire.views.RawPublishRequest.FromString(short),
            wire.views.PublishColumns.FromString(short),
        )
        return cls(raw.topic, records or raw.messages[:], len(request), columns.messages)

    @classmethod
    def of(cls, topic: str, records: Iterable[bytes]) -> Publication:
        return cls.parse(wire.views.RawPublishRequest(topic=topic, messages=records).SerializeToString())

    def check(self) -> None:
        check_range("message_count", len(self.records), 1, MAX_MESSAGES)
        if self.size_bytes > MAX_REQUEST_BYTES:
            raise too_large("request_size", self.size_bytes, MAX_REQUEST_BYTES)
        if self.columns.HasField("attributes"):
            self._check_attributes()
        data = self.columns.data
        all_have_data = len(data) == len(self.records) and all(data)
        if not all_have_data and not all(message.attributes or message.data for message in self._messages()):
            raise InvalidArgument(
                "One or more messages in the publish request is empty. "
                "Each message must contain either non-empty data, or at least one attribute."
            )

    def ordering_key(self) -> str:
        """The one key that all the messages must share."""
        given = self.columns.ordering_keys[:]
        if not given:
            return ""
        keys = set(given)
        if len(given) < len(self.records):
            keys.add("")
        check_ordering_keys(keys)
        if len(keys) > 1:
            raise FailedPrecondition(
                "In a single publish request, all messages must have no ordering key "
                "or they must all have the same ordering key. [code=539b]"
            )
        return keys.pop()

    def _messages(self) -> Iterable[wire.pubsub.PubsubMessage]:
        return map(wire.pubsub.PubsubMessage.FromString, self.records)

    def _check_attributes(self) -> None:
        """The columns show whether a limit can be passed at all; only then is each message read."""
        attributes = self.columns.attributes
        all_keys, values = attributes.keys[:], attributes.values[:]
        keys = set(all_keys)
        # An empty key may be left off the wire, which leaves its value without a partner.
        unpaired = len(all_keys) != len(values) or not keys
        longest_value = max(map(len, values), default=0)
        if unpaired or len(keys) > MAX_ATTRIBUTES or longest_value * 4 > MAX_VALUE_BYTES:
            for message in self._messages():
                _check_attribute_sizes(message.attributes)
                keys.update(message.attributes)
        for key in sorted(keys):
            _check_key(key)


def check_ordering_keys(keys: Iterable[str]) -> None:
    if (longest := max(len(key.encode()) for key in keys)) > MAX_ORDERING_KEY_BYTES:
        raise InvalidArgument(
            f"An ordering key in the request is too long. The length is {longest} characters, "
            f"but the maximum allowed is {MAX_ORDERING_KEY_BYTES}. {_QUOTAS} It is counted in bytes."
        )


def _check_attribute_sizes(attributes: Mapping[str, str]) -> None:
    if len(attributes) > MAX_ATTRIBUTES:
        raise InvalidArgument(
            f"There are too many attributes in the request. The request contains {len(attributes)} "
            f"attributes, but the maximum allowed is {MAX_ATTRIBUTES}. {_QUOTAS}"
        )
    for key in attributes:
        size = len(attributes[key].encode())
        if size > MAX_VALUE_BYTES:
            raise InvalidArgument(
                f'The attribute "{excerpt(key)}" in the request has a value that is too large. '
                f"The size is {size} bytes, but the maximum allowed is {MAX_VALUE_BYTES}. {_QUOTAS}"
            )


def _check_key(key: str) -> None:
    # Schemas and the clients' tracing both write googclient_ keys.
    reserved = key[:4].lower() == "goog" and not key.startswith("googclient_")
    if not key or reserved or len(key.encode()) > MAX_KEY_BYTES:
        raise InvalidArgument(
            f"The request contains an attribute key that is not valid (key={excerpt(key)}). Attribute keys "
            "must be non-empty and must not begin with 'goog' (case-insensitive). "
            f"One has at most {MAX_KEY_BYTES} bytes."
        )
