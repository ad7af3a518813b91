"""Passes a connection's bytes to grpcio and back, since grpcio cannot adopt an accepted socket."""

import asyncio
import os
import socket
import sys
from collections.abc import Callable
from functools import partial

Address = str | tuple[str, int]
"""On Linux an abstract Unix socket's name, elsewhere a host and port."""

_SEND_BUFFER_BYTES = 2 << 20
_READ_BYTES = 32 << 10


class _End(asyncio.BufferedProtocol):
    """Writes what it reads to the other end, and stops that end reading while its own writes back up."""

    def __init__(self, other: asyncio.Transport, closed: asyncio.Future[None] | None = None) -> None:
        self._other = other
        self._closed = closed
        self._buffer = memoryview(bytearray(_READ_BYTES))
        self.splice: Callable[[], bytes] | None = None
        """Set if the kernel can pass bytes from this end to the other."""

    def get_buffer(self, sizehint: int) -> memoryview:
        return self._buffer

    def buffer_updated(self, nbytes: int) -> None:
        other = self._other
        if not other.is_closing():
            other.write(self._buffer[:nbytes].tobytes())
        # A write that failed has closed the other end's descriptor.
        if (
            nbytes == _READ_BYTES
            and self.splice
            and not (other.is_closing() or other.get_write_buffer_size())
        ):
            other.write(self.splice())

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
    server, server_end = await loop.create_connection(lambda: _End(client), sock=link)
    if client.is_closing() or server.is_closing():
        client.close()
        server.close()
        return
    closed = loop.create_future()
    client_end = _End(server, closed)
    if sys.platform == "linux" and hasattr(os, "splice") and client.get_extra_info("ssl_object") is None:
        from pubsim.api.port.splice import splice

        # uvloop keeps a write that is under this limit until its turn ends, and nothing may overtake that.
        client.set_write_buffer_limits(_READ_BYTES - 1)
        server.set_write_buffer_limits(_READ_BYTES - 1)
        near, far = (each.get_extra_info("socket").fileno() for each in (client, server))
        client_end.splice = partial(splice, near, far)
        server_end.splice = partial(splice, far, near)
    client.set_protocol(client_end)
    client.resume_reading()
    server.write(first_bytes)
    try:
        await closed
    finally:
        client.close()
