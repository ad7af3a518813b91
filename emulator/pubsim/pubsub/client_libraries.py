"""What is known of a caller's client, from its sources. Of any other, the worst is assumed."""

import re
import sys
from typing import NamedTuple

from pubsim.core.calls import Call
from pubsim.core.settings import MIB

DEFAULT_MAX_RESPONSE_BYTES = 4 * MIB
"""What a gRPC channel takes unless told otherwise. Python and Java make such channels for an emulator."""


class Client(NamedTuple):
    takes_large_responses: bool = False

    max_named_ids: int = 60
    """How many refused ack IDs fit in its trailers: 8 KiB for most gRPC channels, and 64 KiB in Node."""

    fails_unnamed_ids: bool = False
    """How it reads an ack ID that an exactly-once refusal leaves out. Java and Rust read a success."""

    confirms_receipt: bool = False
    """Whether its library extends each streamed message's lease within 100 ms of reading it."""

    confirms_each_response: bool = False
    """Whether it does that in one call for each response, and handles all that a refusal leaves out."""


_REST = Client(takes_large_responses=True, max_named_ids=sys.maxsize)
_BY_LANGUAGE = {
    "go": Client(takes_large_responses=True, max_named_ids=sys.maxsize, confirms_receipt=True),
    "java": Client(confirms_receipt=True),
    "node": Client(
        takes_large_responses=True, max_named_ids=500, fails_unnamed_ids=True, confirms_receipt=True
    ),
    "python": Client(fails_unnamed_ids=True, confirms_receipt=True, confirms_each_response=True),
}
_MAX_NAME_LENGTH = 100
_LANGUAGE = re.compile(rf"(?:^| )grpc-({'|'.join(_BY_LANGUAGE)})[-/]")


def splits_acks_by_size(call: Call) -> bool:
    """The Node and Ruby libraries fill a request by its IDs' length. `gccl` marks a library's own call."""
    versions = call.header("x-goog-api-client") or ""
    return "gccl/" in versions and ("gl-node/" in versions or "gl-ruby/" in versions)


def client_of(call: Call) -> Client:
    if not call.grpc:
        return _REST
    match = _LANGUAGE.search(call.header("user-agent") or "")
    return _BY_LANGUAGE[match[1]] if match else Client()


def client_name(call: Call) -> str:
    """For a message's history: its user agent, less what gRPC's C core adds to every one."""
    agent = (call.header("user-agent") or "").partition(" grpc-c/")[0][:_MAX_NAME_LENGTH]
    return agent or f"a {'gRPC' if call.grpc else 'REST'} client"
