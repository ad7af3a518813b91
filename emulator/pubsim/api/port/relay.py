"""Passes a connection's bytes to grpcio and back, since grpcio cannot adopt an accepted socket."""

import asyncio
import socket
import sys

from pubsim.api.port.splice import CAN_SPLICE, HEAD_BYTES, splice

Address = str | tuple[str, int]
"""On Linux an abstract Unix socket's name, elsewhere a host and port."""

_SEND_BUFFER_BYTES = 2 << 20


class _End(asyncio.BaseProtocol):
    """Passes what it reads to the other end, and stops that end reading while its own writes back up."""

    def __init__(self, other: asyncio.Transport, closed: asyncio.Future[None] | None = None) -> None:
        self._other = other
        self._closed = closed

    def pause_writing(self) -> None:
        if not self._other.is_closing():
            self._other.pause_reading()

    def resume_writing(self) -> None:
        if not self._other.is_closing():
            self._other.resume_reading()

    def connection_lost(self, exc: Exception | None) -> None:
        self._other.close()
        if self._closed is not None and not self._closed.done():
            self._closed.set_result(None)


class _CopyingEnd(_End, asyncio.Protocol):
    def data_received(self, data: bytes) -> None:
        if not self._other.is_closing():
            self._other.write(data)


class _SplicingEnd(_End, asyncio.BufferedProtocol):
    """Reads a little, and if there is more has the kernel pass it on."""

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._buffer = memoryview(bytearray(HEAD_BYTES))
        self._transports = transport, self._other

    def get_buffer(self, sizehint: int) -> memoryview:
        return self._buffer

    def buffer_updated(self, nbytes: int) -> None:
        other = self._other
        if other.is_closing():
            return
        if nbytes == HEAD_BYTES and not other.get_write_buffer_size():
            source, target = [each.get_extra_info("socket").fileno() for each in self._transports]
            other.write(splice(self._buffer, source, target))
        else:
            other.write(self._buffer[:nbytes].tobytes())


async def relay(client: asyncio.Transport, first_bytes: bytes, address: Address) -> None:
    """Takes a client whose reading is paused, and returns when its connection has ended. Cancel to end it."""
    loop = asyncio.get_running_loop()
    # uvloop's own way to connect refuses the name of an abstract Unix socket.
    if sys.platform == "linux":
        link = socket.socket(socket.AF_UNIX)
    else:
        link = socket.socket()
        link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    link.setblocking(False)
    # A large publish then goes in one write, and is not copied into the transport's own buffer.
    link.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _SEND_BUFFER_BYTES)
    await loop.sock_connect(link, address)
    end: type[_End] = (
        _SplicingEnd if CAN_SPLICE and client.get_extra_info("ssl_object") is None else _CopyingEnd
    )
    server, _ = await loop.create_connection(lambda: end(client), sock=link)
    if client.is_closing() or server.is_closing():
        client.close()
        server.close()
        return
    closed = loop.create_future()
    client.set_protocol(client_end := end(server, closed))
    client_end.connection_made(client)
    client.resume_reading()
    server.write(first_bytes)
    try:
        await closed
    finally:
        client.close()
