"""A gRPC client that is cheaper than the servers it drives.

grpcio's client costs as much per call as its server, and would hide every difference between
two servers on small calls. This one sends prepared bytes and never decodes a header: a call has
succeeded if its response carries a message.
"""

import asyncio
import struct
from collections import deque
from collections.abc import Callable
from functools import cache

_PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
_DATA, _HEADERS, _RESET, _SETTINGS, _PING, _GOAWAY, _WINDOW_UPDATE = 0, 1, 3, 4, 6, 7, 8
_END_STREAM = _ACK = 1
_END_HEADERS = 4
_INITIAL_WINDOW_SIZE, _MAX_FRAME_SIZE = 4, 5
_CANCEL = 8
_WINDOW = 1 << 30
_FRAME = struct.Struct(">IBI")


class Refused(Exception):
    """The call ended with no message."""


def _frame(kind: int, flags: int, stream_id: int, payload: bytes) -> bytes:
    return _FRAME.pack(len(payload) << 8 | kind, flags, stream_id) + payload


@cache
def _headers(path: str) -> bytes:
    fields = {":method": "POST", ":scheme": "http", ":path": path, ":authority": "localhost"}
    fields |= {"content-type": "application/grpc", "te": "trailers"}
    return b"".join(
        b"\0%c%b%c%b" % (len(name), name.encode(), len(value), value.encode())
        for name, value in fields.items()
    )


class Stream:
    def __init__(
        self,
        channel: "Channel",
        stream_id: int,
        on_message: Callable[[bytes], object],
        on_end: Callable[[], object],
    ) -> None:
        self.id = stream_id
        self.on_message = on_message
        self.on_end = on_end
        self.window = channel.stream_window
        self.unsent: deque[memoryview] = deque()
        self.ends_with_last = False
        self.received = bytearray()
        self.unreturned = 0
        self._channel = channel

    def send(self, message: bytes) -> None:
        self.unsent.append(memoryview(b"\0%b%b" % (len(message).to_bytes(4, "big"), message)))
        self._channel.send_from(self)

    def cancel(self) -> None:
        self._channel.cancel(self)


class Channel(asyncio.Protocol):
    def __init__(self) -> None:
        self.stream_window = self._window = 65_535
        self._frame_size = 16_384
        self._next_id = 1
        self._streams: dict[int, Stream] = {}
        self._blocked: dict[Stream, None] = {}
        self._incoming = bytearray()
        self._outgoing: list[bytes] = []
        self._unreturned = 0
        self._loop = asyncio.get_running_loop()

    @classmethod
    async def connect(cls, port: int) -> "Channel":
        _, channel = await asyncio.get_running_loop().create_connection(cls, "127.0.0.1", port)
        return channel

    def call(self, path: str, request: bytes) -> asyncio.Future[bytes]:
        answer: asyncio.Future[bytes] = self._loop.create_future()
        responses: list[bytes] = []

        def ended() -> None:
            if not answer.done():
                answer.set_result(responses[0]) if responses else answer.set_exception(Refused(path))

        stream = self.open(path, responses.append, ended)
        stream.ends_with_last = True
        stream.send(request)
        return answer

    def open(
        self, path: str, on_message: Callable[[bytes], object], on_end: Callable[[], object] = lambda: None
    ) -> Stream:
        stream = self._streams[self._next_id] = Stream(self, self._next_id, on_message, on_end)
        self._next_id += 2
        self._write(_frame(_HEADERS, _END_HEADERS, stream.id, _headers(path)))
        return stream

    def cancel(self, stream: Stream) -> None:
        self._blocked.pop(stream, None)
        if self._streams.pop(stream.id, None):
            self._write(_frame(_RESET, 0, stream.id, _CANCEL.to_bytes(4, "big")))

    def close(self) -> None:
        self._streams.clear()
        self._transport.abort()

    def send_from(self, stream: Stream) -> None:
        while stream.unsent and stream.id in self._streams:
            room = min(self._window, stream.window, self._frame_size)
            if room <= 0:
                self._blocked[stream] = None
                return
            message = stream.unsent.popleft()
            if len(message) > room:
                stream.unsent.appendleft(message[room:])
                message = message[:room]
            self._window -= len(message)
            stream.window -= len(message)
            flags = _END_STREAM if stream.ends_with_last and not stream.unsent else 0
            self._write(_frame(_DATA, flags, stream.id, message))

    def connection_made(self, transport: asyncio.Transport) -> None:
        self._transport = transport
        settings = struct.pack(">HIHI", _INITIAL_WINDOW_SIZE, _WINDOW, _MAX_FRAME_SIZE, 1 << 22)
        self._write(_PREFACE + _frame(_SETTINGS, 0, 0, settings))
        self._return_window(0, _WINDOW)

    def connection_lost(self, error: Exception | None) -> None:
        for stream in list(self._streams.values()):
            self._end(stream)

    def data_received(self, data: bytes) -> None:
        incoming, start = self._incoming, 0
        incoming += data
        while len(incoming) - start >= _FRAME.size:
            head, flags, stream_id = _FRAME.unpack_from(incoming, start)
            end = start + _FRAME.size + (head >> 8)
            if end > len(incoming):
                break
            self._on_frame(head & 0xFF, flags, stream_id, incoming[start + _FRAME.size : end])
            start = end
        del incoming[:start]

    def _on_frame(self, kind: int, flags: int, stream_id: int, payload: bytearray) -> None:
        stream = self._streams.get(stream_id)
        if kind == _DATA:
            self._on_data(stream, payload)
        elif kind == _WINDOW_UPDATE:
            if stream_id == 0:
                self._window += int.from_bytes(payload, "big")
            elif stream is not None:
                stream.window += int.from_bytes(payload, "big")
            self._unblock()
        elif kind == _SETTINGS and not flags & _ACK:
            self._on_settings(dict(struct.iter_unpack(">HI", payload)))
        elif kind == _PING and not flags & _ACK:
            self._write(_frame(_PING, _ACK, 0, payload))
        elif kind == _GOAWAY:
            self._transport.close()
        if stream is not None and (kind == _RESET or (kind in (_DATA, _HEADERS) and flags & _END_STREAM)):
            self._end(stream)

    def _on_data(self, stream: Stream | None, payload: bytearray) -> None:
        self._unreturned += len(payload)
        if self._unreturned > _WINDOW // 2:
            self._unreturned = self._return_window(0, self._unreturned)
        if stream is None:
            return
        stream.unreturned += len(payload)
        if stream.unreturned > _WINDOW // 2:
            stream.unreturned = self._return_window(stream.id, stream.unreturned)
        received = stream.received
        received += payload
        while len(received) >= (end := 5 + int.from_bytes(received[1:5], "big")):
            message = bytes(memoryview(received)[5:end])
            del received[:end]
            stream.on_message(message)

    def _on_settings(self, settings: dict[int, int]) -> None:
        self._frame_size = settings.get(_MAX_FRAME_SIZE, self._frame_size)
        growth = settings.get(_INITIAL_WINDOW_SIZE, self.stream_window) - self.stream_window
        self.stream_window += growth
        for stream in self._streams.values():
            stream.window += growth
        self._write(_frame(_SETTINGS, _ACK, 0, b""))
        self._unblock()

    def _unblock(self) -> None:
        blocked, self._blocked = self._blocked, {}
        for stream in blocked:
            self.send_from(stream)

    def _end(self, stream: Stream) -> None:
        self._blocked.pop(stream, None)
        self._streams.pop(stream.id, None)
        stream.on_end()

    def _return_window(self, stream_id: int, size: int) -> int:
        self._write(_frame(_WINDOW_UPDATE, 0, stream_id, size.to_bytes(4, "big")))
        return 0

    def _write(self, frame: bytes) -> None:
        if not self._outgoing:
            self._loop.call_soon(self._flush)
        self._outgoing.append(frame)

    def _flush(self) -> None:
        frames, self._outgoing = self._outgoing, []
        if not self._transport.is_closing():
            self._transport.write(b"".join(frames))
