"""A REST client and a webhook, both as cheap as the gRPC client."""

import asyncio
import json
import re
from collections.abc import Callable

_LENGTH = re.compile(rb"content-length: *(\d+)", re.IGNORECASE)


def request_bytes(verb: str, path: str, body: object = None) -> bytes:
    payload = b"" if body is None else json.dumps(body).encode()
    head = f"{verb} {path} HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
    return f"{head}Content-Length: {len(payload)}\r\n\r\n".encode() + payload


class Connection:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader = reader
        self._writer = writer

    @classmethod
    async def open(cls, port: int) -> "Connection":
        return cls(*await asyncio.open_connection("127.0.0.1", port))

    async def exchange(self, request: bytes) -> bytes:
        self._writer.write(request)
        head = await self._reader.readuntil(b"\r\n\r\n")
        length = _LENGTH.search(head)
        body = await (self._reader.readexactly(int(length[1])) if length else self._read_chunks())
        if head[9:12] != b"200":
            raise RuntimeError(f"{request[:80]!r} was answered {head[9:12].decode()}: {body[:400]!r}")
        return body

    async def _read_chunks(self) -> bytes:
        chunks = []
        while size := int(await self._reader.readline(), 16):
            chunks.append((await self._reader.readexactly(size + 2))[:-2])
        await self._reader.readline()
        return b"".join(chunks)

    def close(self) -> None:
        self._writer.close()


async def fetch(port: int, verb: str, path: str, body: object = None) -> bytes:
    connection = await Connection.open(port)
    try:
        return await connection.exchange(request_bytes(verb, path, body))
    finally:
        connection.close()


class Webhook:
    """Answers 204 to everything."""

    async def start(self, on_bodies: Callable[[list[bytes]], object]) -> str:
        self._server = await asyncio.get_running_loop().create_server(
            lambda: _WebhookConnection(on_bodies), "127.0.0.1", 0, backlog=4096
        )
        return f"http://127.0.0.1:{self._server.sockets[0].getsockname()[1]}/"

    def close(self) -> None:
        self._server.close()


class _WebhookConnection(asyncio.Protocol):
    def __init__(self, on_bodies: Callable[[list[bytes]], object]) -> None:
        self._on_bodies = on_bodies
        self._received = b""

    def connection_made(self, transport: asyncio.Transport) -> None:
        self._transport = transport

    def data_received(self, data: bytes) -> None:
        self._received += data
        head, separator, body = self._received.partition(b"\r\n\r\n")
        if separator and len(body) >= int(_LENGTH.search(head)[1]):
            self._received = b""
            self._on_bodies([body])
            self._transport.write(b"HTTP/1.1 204 No Content\r\n\r\n")
