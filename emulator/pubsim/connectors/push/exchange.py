"""One request and its answer: all that the rules of push share with the HTTP client."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol, TypeAlias

from pubsim.pubsub.config.push import Url
from pubsim.pubsub.delivery import Receipt

REFUSED = "connection refused"


@dataclass(slots=True, eq=False)
class Exchange:
    receipt: Receipt
    message_id: int
    request: bytes
    sent_ns: int
    needs_new_connection: bool
    """For a repeat whose attempts count: only on a new connection is a close surely its own failure."""
    status: int = 0
    error: str = ""
    """Why there is no status."""


class Endpoint(Protocol):
    """No method calls back before it returns."""

    def send(self, exchanges: list[Exchange]) -> None: ...

    def cancel(self, exchange: Exchange) -> None: ...

    def close(self) -> None: ...


OnAnswered: TypeAlias = Callable[[list[Exchange]], object]
OpenEndpoint: TypeAlias = Callable[[Url, OnAnswered], Endpoint]
