"""What Lite's four streams share: one opening request, and one way to end."""

from abc import ABC, abstractmethod
from collections import Counter
from typing import Any, Generic, TypeAlias, TypeVar, cast

from google.protobuf.message import Message

from pubsim.core import times
from pubsim.core.calls import SessionWriter
from pubsim.core.errors import ApiError, Code, InvalidArgument

CLIENT_ID_BYTES = 16
ERROR_DOMAIN = "pubsublite.googleapis.com"
# Google's clients wait up to 10 s between attempts.
RECONNECT_NS = 15 * times.SECOND


Initial = TypeVar("Initial")
Request = TypeVar("Request")
AnyStream: TypeAlias = "Stream[Any, Any]"


class Streams(dict[AnyStream, None]):
    """The open streams of one resource."""

    def __init__(self) -> None:
        self._cut_off: Counter[type] = Counter()
        """By kind, so that a new publisher is not taken for a returning reader."""
        self._give_up_ns: int | None = None

    def add(self, stream: AnyStream) -> None:
        self[stream] = None
        self._cut_off -= Counter([type(stream)])

    def remove(self, stream: AnyStream, *, reopens: bool) -> None:
        del self[stream]
        if reopens:
            self._cut_off[type(stream)] += 1
            self._give_up_ns = None

    def has_clients(self, now_ns: int) -> bool:
        """For a reset. It ends the faults, so the wait for a cut-off client runs from the first one."""
        if self._give_up_ns is None:
            self._give_up_ns = now_ns + RECONNECT_NS
        elif now_ns >= self._give_up_ns:
            self._cut_off.clear()
        return bool(self or self._cut_off)


class Stream(ABC, Generic[Initial, Request]):
    opening_kind = "initial"

    def __init__(self, writer: SessionWriter) -> None:
        self.writer = writer
        self.ended = False
        self._groups: list[Streams] = []

    def on_request(self, request: Request) -> None:
        if self.ended:
            return
        kind = self._kind_of(request)
        try:
            if kind is None or (kind == self.opening_kind) == bool(self._groups):
                raise InvalidArgument(
                    f"A stream must begin with one {self.opening_kind}, followed by other requests."
                )
            if self._groups:
                self._handle(kind, request)
            else:
                self._open(getattr(request, kind))
        except ApiError as error:
            self.end(error)

    def on_requests_ended(self) -> None:
        self.end(None)

    def on_drained(self) -> None:
        """Only a subscriber's stream sends more than it is asked for."""

    def on_closed(self) -> None:
        # The writer is still open if it was the client that left.
        self._part(reopens=self.writer.closed)

    def end(self, error: ApiError | None) -> None:
        self.writer.close(error)
        self._part(reopens=error is not None and error.code is Code.UNAVAILABLE)

    def _part(self, *, reopens: bool) -> None:
        if not self.ended:
            self.ended = True
            for group in self._groups:
                group.remove(self, reopens=reopens)
            if self._groups:
                self._leave()

    def _join(self, *groups: Streams) -> None:
        """Marks the stream as open, and puts it among those that a resource ends when it goes."""
        self._groups = list(groups)
        for group in groups:
            group.add(self)

    def _kind_of(self, request: Request) -> str | None:
        kind: str | None = cast(Message, request).WhichOneof("request")
        return kind

    @abstractmethod
    def _open(self, initial: Initial) -> None:
        """Checks the request, and then calls `_join`."""

    @abstractmethod
    def _handle(self, kind: str, request: Request) -> None: ...

    def _leave(self) -> None:
        """Undoes `_open`."""


def end_all(streams: Streams, error: ApiError) -> None:
    """Closes every writer first, so that no stream is handed what another leaves behind."""
    ending = list(streams)
    for stream in ending:
        stream.writer.close(error)
    for stream in ending:
        stream.end(error)


def check_client_id(client_id: bytes) -> None:
    if len(client_id) != CLIENT_ID_BYTES:
        raise InvalidArgument(f"client_id has {len(client_id)} bytes, but must have {CLIENT_ID_BYTES}.")
