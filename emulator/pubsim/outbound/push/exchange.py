"""One request and its answer: all that the rules of push share with the HTTP client."""

from collections.abc import Callable
from typing import Protocol, TypeAlias

from pubsim.pubsub.ack_ids import Receipt
from pubsim.pubsub.push_config import Url


class Exchange:
    __slots__ = ("error", "receipt", "request", "sent_ns", "status")

    def __init__(self, receipt: Receipt, request: bytes, sent_ns: int) -> None:
        self.receipt = receipt
        self.request = request
        self.sent_ns = sent_ns
        self.status = 0
        self.error = ""
        """Why there is no status."""


class Endpoint(Protocol):
    """No method calls back before it returns."""

    def send(self, exchanges: list[Exchange]) -> None: ...

    def cancel(self, exchange: Exchange) -> None: ...

    def close(self) -> None: ...


OnAnswered: TypeAlias = Callable[[list[Exchange]], object]
OpenEndpoint: TypeAlias = Callable[[Url, OnAnswered], Endpoint]
