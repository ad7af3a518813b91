"""A JavaScript function as a step: messages to its arguments, and its results to messages."""

from __future__ import annotations

import json
from collections.abc import Sequence
from functools import lru_cache

from pubsim import wire
from pubsim.core import times
from pubsim.core.errors import ApiError, FailedPrecondition, InvalidArgument, excerpt
from pubsim.pubsub.messages import MAX_REQUEST_BYTES
from pubsim.pubsub.transforms.engine import Engine

Outcome = bytes | ApiError | None
"""The new serialized PubsubMessage (ID, time and ordering key kept), why it failed, or None if dropped."""


def check_functions(engine: Engine, udfs: Sequence[wire.pubsub.JavaScriptUDF]) -> None:
    for udf in udfs:
        for _, problem in engine.run(udf.code, udf.function_name, [], True):
            raise load_failure(udf, problem)


def load_failure(udf: wire.pubsub.JavaScriptUDF, reason: str) -> ApiError:
    return FailedPrecondition(
        "Provided message transform configuration is invalid: "
        f"Failed to create JavaScript UDF: `{excerpt(udf.function_name)}`. {excerpt(reason)}"
    )


def run_function(
    engine: Engine, udf: wire.pubsub.JavaScriptUDF, records: Sequence[bytes], stop_at_failure: bool
) -> list[Outcome]:
    """The outcomes of the first records, one at least."""
    # Here, to keep it off the start-up path.
    import orjson

    messages = list(map(wire.pubsub.PubsubMessage.FromString, records))
    inputs = [orjson.dumps(_arguments(message)).decode() for message in messages]
    results = engine.run(udf.code, udf.function_name, inputs, stop_at_failure)
    return [
        _returned(udf, message, text) if succeeded else _failure(udf, text)
        for message, (succeeded, text) in zip(messages, results, strict=False)
    ]


def _arguments(message: wire.pubsub.PubsubMessage) -> object:
    # On a topic it is empty, as in production.
    metadata = {"message_id": message.message_id}
    if message.HasField("publish_time"):
        metadata["publish_time"] = _to_the_second(message.publish_time.seconds)
    if message.ordering_key:
        metadata["ordering_key"] = message.ordering_key
    attributes = message.attributes
    sorted_attributes = {key: attributes[key] for key in sorted(attributes)}
    return {"data": _as_text(message.data), "attributes": sorted_attributes}, metadata


def _as_text(data: bytes) -> str:
    try:
        return data.decode()
    except UnicodeDecodeError:
        # Production gives one character for each byte.
        return data.decode("latin-1")


@lru_cache(maxsize=16)
def _to_the_second(seconds: int) -> str:
    return times.rfc3339(min(max(seconds, 0), times.TIMESTAMP_SECONDS[-1]) * times.SECOND)


def _returned(udf: wire.pubsub.JavaScriptUDF, message: wire.pubsub.PubsubMessage, text: str) -> Outcome:
    try:
        result = json.loads(text)
        if result is None:
            return None
        # Null data means untouched, which lets bytes that are not UTF-8 pass.
        data, attributes = result
        if data is not None:
            # Production writes half of a surrogate pair as three bytes too.
            message.data = data.encode(errors="surrogatepass")
            if len(message.data) > MAX_REQUEST_BYTES:
                return _failure(udf, f"the returned data is larger than {MAX_REQUEST_BYTES} bytes")
        if attributes is not None:
            message.ClearField("attributes")
            for key, value in attributes:
                message.attributes[key] = value
    except (ValueError, TypeError, AttributeError, RecursionError):
        return _failure(udf, "the returned message is not made of valid Unicode text")
    return message.SerializeToString(deterministic=True)


def _failure(udf: wire.pubsub.JavaScriptUDF, reason: str) -> ApiError:
    return InvalidArgument(
        f"Failed to execute JavaScript UDF: `{excerpt(udf.function_name)}`. {excerpt(reason)}"
    )
