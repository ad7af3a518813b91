"""Carries one bidirectional stream between grpcio and the dispatcher.

A stream of messages keeps each response until the delivery delay has passed. Each response costs a
write, so behind one that is on its way the next messages gather, and go out together.
"""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable
from enum import Enum, auto

from pubsim.api.dispatch import Dispatcher
from pubsim.api.methods.row import Method
from pubsim.core import times
from pubsim.core.calls import Call
from pubsim.core.errors import ApiError, as_api_error

_STREAMS_OF_MESSAGES = ("StreamingPull", "Subscribe")
_GATHER_NS = 5 * times.MILLISECOND
"""How long messages gather while publishes keep coming faster than the delay."""
_GATHER_NS_PER_STREAM, _LONGEST_GATHER_NS = 300_000, 50 * times.MILLISECOND
"""While many streams are being served, each waits for a round of them, or two if publishes keep coming."""
_CONGESTED_BYTES = 1 << 20
_STOP_READING_BYTES = 32 << 20
_OVERHEAD_BYTES = 256
"""Counted for each response, so that empty ones fill the buffer too."""


class _State(Enum):
    OPEN = auto()
    """The only one in which it takes messages."""
    SENDING = auto()
    """A response with messages is on its way, and others may then have to gather."""
    GATHERING = auto()
    FLUSHING = auto()
    """It opens once all is written."""


class GrpcStream:
    """The stream's ResponseWriter."""

    def __init__(self, dispatcher: Dispatcher, method: Method, call: Call, crowd: "set[GrpcStream]") -> None:
        """`crowd` is shared, and has the streams behind whose response messages are gathering."""
        self._state = _State.OPEN
        self._crowd = crowd
        self._loop = asyncio.get_running_loop()
        self._runtime = dispatcher.cloud.runtime
        self._delays = method.name in _STREAMS_OF_MESSAGES
        self._responses: deque[tuple[bytes, int]] = deque()
        """Each with the time on the wall clock when it may go."""
        self._buffered_bytes = 0
        self._closed = False
        self._error: ApiError | None = None
        self._writer_idle: asyncio.Future[None] | None = None
        self._paused = False
        self._may_read_again = asyncio.Event()
        self._stream = dispatcher.open(method, self, call)

    @property
    def congested(self) -> bool:
        return self._state is not _State.OPEN

    def send(self, response: bytes) -> None:
        if not self._closed:
            due_ns = self._runtime.delivery_due_ns if self._delays else 0
            self._responses.append((response, due_ns))
            self._buffered_bytes += len(response) + _OVERHEAD_BYTES
            if self._state is _State.OPEN and self._buffered_bytes > _CONGESTED_BYTES:
                self._state = _State.FLUSHING
            elif self._state is _State.OPEN and due_ns:
                self._state = _State.SENDING
                self._crowd.add(self)
            self._wake_writer()

    def recall(self) -> bool:
        recalled = sum(len(response) + _OVERHEAD_BYTES for response, _ in self._responses)
        self._responses.clear()
        self._buffered_bytes -= recalled
        return bool(recalled)

    def close(self, error: ApiError | None) -> None:
        if not self._closed:
            self._closed, self._error = True, error
            self._wake_writer()
            # The writer may be stuck behind a stalled reader; the rules need not wait for it.
            self._loop.call_soon(lambda: self._stream.on_closed())

    def pause_reading(self, paused: bool) -> None:
        self._paused = paused
        self._may_read_again.set()

    async def run(
        self, read: Callable[[], Awaitable[object]], write: Callable[[bytes], Awaitable[None]]
    ) -> ApiError | None:
        """Returns the status to end with. `read` gives something other than bytes after the last request."""
        reader = self._loop.create_task(self._read_requests(read))
        try:
            await self._write_responses(write)
        finally:
            self._closed = True
            self._responses.clear()
            self._crowd.discard(self)
            reader.cancel()
            self._stream.on_closed()
        return self._error

    async def _read_requests(self, read: Callable[[], Awaitable[object]]) -> None:
        try:
            while isinstance(request := await read(), bytes):
                self._stream.on_request(request)
                del request
                # Requests are answered even under congestion, so a client that only writes must be stopped.
                while self._paused or self._buffered_bytes > _STOP_READING_BYTES:
                    self._may_read_again.clear()
                    await self._may_read_again.wait()
            self._stream.on_requests_ended()
        except Exception as error:
            self._stream.close(as_api_error(error))

    async def _write_responses(self, write: Callable[[bytes], Awaitable[None]]) -> None:
        responses = self._responses
        while responses or not self._closed:
            if not responses:
                self._writer_idle = self._loop.create_future()
                await self._writer_idle
                continue
            # uvloop counts in milliseconds, and may wake early.
            if (wait_ns := responses[0][1] - self._runtime.wall_clock.now_ns()) > 0:
                await asyncio.sleep(max(wait_ns, times.MILLISECOND) / times.SECOND)
                continue
            size = len(responses[0][0]) + _OVERHEAD_BYTES
            await write(responses.popleft()[0])
            self._buffered_bytes -= size
            self._relieve()

    def _relieve(self) -> None:
        if self._buffered_bytes or self._state in (_State.OPEN, _State.GATHERING):
            return
        if self._state is _State.SENDING and self._round_ns() > _GATHER_NS:
            self._gather_for(self._round_ns())
            return
        self._state = _State.OPEN
        self._crowd.discard(self)
        self._may_read_again.set()
        try:
            self._stream.on_drained()
        except Exception as error:
            self._stream.close(as_api_error(error))
        # Messages were waiting, and they are fresh, so more are likely to come.
        if (
            self in self._crowd
            and self._runtime.wall_clock.now_ns() < self._runtime.delivery_due_ns + _GATHER_NS
        ):
            self._gather_for(max(_GATHER_NS, 2 * self._round_ns()))

    def _round_ns(self) -> int:
        return _GATHER_NS_PER_STREAM * len(self._crowd)

    def _gather_for(self, duration_ns: int) -> None:
        self._state = _State.GATHERING
        self._loop.call_later(min(duration_ns, _LONGEST_GATHER_NS) / times.SECOND, self._stop_gathering)

    def _stop_gathering(self) -> None:
        self._state = _State.FLUSHING
        self._relieve()

    def _wake_writer(self) -> None:
        if self._writer_idle is not None and not self._writer_idle.done():
            self._writer_idle.set_result(None)
