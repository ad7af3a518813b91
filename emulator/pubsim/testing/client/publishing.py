"""Publishes any number of messages, in requests that fit production's limits."""

import json
from binascii import b2a_base64
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from typing import Any

from pubsim.testing.client.control_client import (
    CONTROL,
    CallFailed,
    ControlClient,
    EmulatorError,
    path_of,
    to_json,
)
from pubsim.testing.client.names import is_lite

_REQUEST_MESSAGES = 1000
_REQUEST_BYTES = 2 << 20
_MAX_CONTROL_BYTES = 10 << 20


def publish_all(
    client: ControlClient,
    topic: str,
    payloads: Iterable[bytes],
    attributes: Mapping[str, str],
    ordering_key: str,
) -> Iterator[list[str]]:
    """In order. Yields each request's message IDs."""
    path = path_of(topic, ":publish", prefix=CONTROL if is_lite(topic) else "/v1")
    shared = {"attributes": dict(attributes), "orderingKey": ordering_key}
    # What the messages share is encoded once, and base64 needs no escaping.
    head = to_json({**{name: value for name, value in shared.items() if value}, "data": ""})[:-2].encode()
    for batch in _batches(payloads, len(head)):
        messages = (b'"},' + head).join([b2a_base64(payload, newline=False) for payload in batch])
        yield client.request("POST", path, b'{"messages":[%b%b"}]}' % (head, messages))["messageIds"]


def publish_checked(
    client: ControlClient, topic: str, messages: Iterable[tuple[str, Mapping[str, Any]]]
) -> Iterator[list[str]]:
    """For messages in REST's form, each with a name for errors. If one is refused, none is published."""
    encode, names, keys, encoded = json.JSONEncoder(separators=(",", ":")).encode, [], [], []
    for name, message in messages:
        names.append(name)
        keys.append(message["orderingKey"])
        encoded.append(encode(message).encode())
    batches, start = list(_batches(encoded, 0)), 0
    for batch in batches:
        # A larger one is a single message, whose size only the publish itself can take.
        if len(_body(batch)) <= _MAX_CONTROL_BYTES:
            _check(client, topic, batch, names[start : start + len(batch)])
        start += len(batch)
    next_keys = iter(keys)
    for batch in batches:
        # Pub/Sub's own call takes one ordering key at a time.
        prefix = CONTROL if len(set(islice(next_keys, len(batch)))) > 1 or is_lite(topic) else "/v1"
        yield client.request("POST", path_of(topic, ":publish", prefix=prefix), _body(batch))["messageIds"]


def _check(client: ControlClient, topic: str, batch: list[bytes], names: list[str]) -> None:
    """A refusal does not say which message is at fault, so the halves are tried."""
    try:
        client.request("POST", path_of(topic, ":publish", validateOnly=True), _body(batch))
    except CallFailed as error:
        if error.status != "INVALID_ARGUMENT":
            raise
        if len(batch) == 1:
            raise EmulatorError(f"{names[0]}: {error}") from None
        half = len(batch) // 2
        _check(client, topic, batch[:half], names[:half])
        _check(client, topic, batch[half:], names[half:])
        raise


def _body(batch: list[bytes]) -> bytes:
    return b'{"messages":[%b]}' % b",".join(batch)


def _batches(payloads: Iterable[bytes], extra_bytes: int) -> Iterator[list[bytes]]:
    batch: list[bytes] = []
    batch_bytes = 0
    for payload in payloads:
        size = len(payload) + extra_bytes
        if batch and (len(batch) == _REQUEST_MESSAGES or batch_bytes + size > _REQUEST_BYTES):
            yield batch
            batch, batch_bytes = [], 0
        batch.append(payload)
        batch_bytes += size
    if batch:
        yield batch
