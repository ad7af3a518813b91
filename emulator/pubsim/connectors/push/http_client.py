"""Carries pushes over HTTP/1.1, with a pool of connections for each subscription.

It sits on httptools and not on a general client for two reasons: those hide status 102, which
acks, and they cost several times as much for each request. Redirects, cookies and proxies are
simply absent.

A kept connection may close with a request on it and no answer. If the endpoint had read the request,
that is a failed attempt. If it was only closing an idle connection, the request goes again at no
cost. TCP tells which: a socket that is closed with data unread, or gets data later, sends a reset.
"""

import asyncio
import contextlib
import functools
import os
import socket
import ssl
from collections import deque
from typing import cast

import httptools

from pubsim.connectors.push.exchange import REFUSED, Exchange, OnAnswered
from pubsim.pubsub.config.push import Url, is_metadata_host

MAX_RESPONSE_BYTES = 64 << 10
# Short, because a webhook with one thread serves nobody else while a connection stays open.
_IDLE_SECONDS = 0.5
_ADDRESSES_KEPT_SECONDS = 1.0
# A quick endpoint frees a connection before a new one could be opened, which would then be wasted.
_WAIT_FOR_CONNECTION_SECONDS = 0.005
_OPENING = b"HTTP/"
_NO_ANSWER = "the connection closed before an answer"
_FIRST_LOOK_FOR_RESET_SECONDS, _LAST_LOOK_FOR_RESET_SECONDS = 0.001, 0.1

_tls_context = functools.cache(ssl.create_default_context)


class HttpEndpoint:
    """A request takes whichever connection is ready first, so one stalled connect holds up nothing."""

    def __init__(self, url: Url, on_answered: OnAnswered) -> None:
        self.keeps_connections = False
        """Whether any connection has carried two answers."""
        self._url = url
        self._on_answered = on_answered
        self._loop = asyncio.get_running_loop()
        self._waiting: deque[Exchange] = deque()
        self._connecting: dict[asyncio.Task[None], None] = {}
        self._connections: set[_Connection] = set()
        self._idle: dict[_Connection, None] = {}
        self._answered: list[Exchange] = []
        self._sweep: asyncio.TimerHandle | None = None
        self._lookup: asyncio.Task[list[str]] | None = None
        self._lookup_expires_at = 0.0

    def send(self, exchanges: list[Exchange]) -> None:
        unsent = []
        for exchange in exchanges:
            if not self._idle:
                unsent.append(exchange)
            elif exchange.needs_new_connection:
                self._waiting.append(exchange)
                # `lost` replaces it. A webhook with one thread would not serve a second beside it.
                self._idle.popitem()[0].drop()
            else:
                self._idle.popitem()[0].carry(exchange)
        self._waiting += unsent
        if unsent and self.keeps_connections and self._connections:
            self._loop.call_later(_WAIT_FOR_CONNECTION_SECONDS, self._connect_for, unsent)
        elif unsent:
            self._connect_for(unsent)

    def cancel(self, exchange: Exchange) -> None:
        with contextlib.suppress(ValueError):
            self._waiting.remove(exchange)
        self._drop_needless_connects()
        for connection in self._connections:
            if connection.exchange is exchange:
                connection.drop()

    def close(self) -> None:
        self._waiting.clear()
        self._drop_needless_connects()
        for connection in self._connections:
            connection.drop()

    def answer(self, exchange: Exchange, status: int = 0, error: str = "") -> None:
        """Answers are reported together, once for each turn of the event loop."""
        exchange.status, exchange.error = status, error
        if not self._answered:
            self._loop.call_soon(self._report)
        self._answered.append(exchange)

    def opened(self, connection: "_Connection") -> None:
        self._connections.add(connection)
        if self._sweep is None:
            self._sweep = self._loop.call_later(_IDLE_SECONDS, self._drop_unused)

    def ready(self, connection: "_Connection") -> None:
        if not self._waiting:
            self._idle[connection] = None
        elif connection.reused and self._waiting[0].needs_new_connection:
            connection.drop()
        else:
            connection.carry(self._waiting.popleft())

    def closing(self, connection: "_Connection") -> None:
        self._idle.pop(connection, None)

    def lost(self, connection: "_Connection", unsent: Exchange | None) -> None:
        self._connections.discard(connection)
        if unsent is not None:
            unsent.needs_new_connection = True
            self._waiting.appendleft(unsent)
        # Connects stall for seconds while a webhook's accept queue is full, and now it may have room.
        if self._waiting:
            self._connect()

    def _report(self) -> None:
        answered, self._answered = self._answered, []
        self._on_answered(answered)

    def _drop_unused(self) -> None:
        for connection in self._connections:
            if connection.exchange is None and not connection.used_lately:
                connection.drop()
            connection.used_lately = False
        self._drop_needless_connects()
        self._sweep = self._loop.call_later(_IDLE_SECONDS, self._drop_unused) if self._connections else None

    def _drop_needless_connects(self) -> None:
        if not self._waiting:
            for task in self._connecting:
                task.cancel()

    def _connect_for(self, exchanges: list[Exchange]) -> None:
        for _ in set(exchanges).intersection(self._waiting):
            self._connect()

    def _connect(self) -> None:
        task = self._loop.create_task(self._open_for_next())
        self._connecting[task] = None
        task.add_done_callback(self._connecting.pop)

    async def _open_for_next(self) -> None:
        try:
            connection = await self._open()
        except OSError as error:
            if self._waiting:
                self.answer(self._waiting.popleft(), error=_describe(error))
            return
        if not self._waiting:
            connection.drop()
        elif connection.open:
            self.ready(connection)
        else:
            self.answer(self._waiting.popleft(), error="the endpoint closed the connection at once")

    async def _open(self) -> "_Connection":
        url = self._url
        tls = await asyncio.to_thread(_tls_context) if url.scheme == "https" else None
        addresses = await self._addresses()
        errors: list[OSError] = []
        for address in list(addresses):
            try:
                _, connection = await self._loop.create_connection(
                    lambda: _Connection(self),
                    address,
                    url.port,
                    ssl=tls,
                    server_hostname=url.host if tls else None,
                )
            except OSError as error:
                errors.append(error)
            else:
                addresses.insert(0, addresses.pop(addresses.index(address)))
                return connection
        # An error of TLS tells more than another address's refusal, and that more than a lack of IPv6.
        raise max(errors, key=lambda error: (isinstance(error, ssl.SSLError), _describe(error) == REFUSED))

    async def _addresses(self) -> list[str]:
        if self._lookup is None or (self._lookup.done() and self._loop.time() > self._lookup_expires_at):
            self._lookup = self._loop.create_task(self._look_up())
            # Read here, or asyncio logs a failure that every waiter has walked away from.
            self._lookup.add_done_callback(lambda task: task.cancelled() or task.exception())
            self._lookup_expires_at = self._loop.time() + _ADDRESSES_KEPT_SECONDS
        return await asyncio.shield(self._lookup)

    async def _look_up(self) -> list[str]:
        found = await self._loop.getaddrinfo(self._url.host, self._url.port, type=socket.SOCK_STREAM)
        return allowed_addresses([str(address[0]) for *_, address in found])


def allowed_addresses(addresses: list[str]) -> list[str]:
    """Connections go to these very addresses, so a second look-up cannot give another."""
    if any(map(is_metadata_host, addresses)):
        raise OSError("its name resolves to a cloud's metadata service, to which nothing is pushed")
    # IPv4 first: containers often resolve names to IPv6 addresses that they cannot reach.
    return sorted(dict.fromkeys(addresses), key=lambda address: ":" in address)


class _Connection(asyncio.Protocol):
    """An exchange is answered once its status is known. The rest is read only to reuse the connection."""

    def __init__(self, pool: HttpEndpoint) -> None:
        self.exchange: Exchange | None = None
        self.open = True
        self.used_lately = True
        self.reused = False
        self._pool = pool
        self._parser: httptools.HttpResponseParser | None = None
        self._transport: asyncio.Transport
        self._in_response = False
        self._closed_by_endpoint = False
        self._received_bytes = 0

    def carry(self, exchange: Exchange) -> None:
        self.exchange = exchange
        self.used_lately = self._in_response = True
        self._received_bytes = 0
        self._transport.write(exchange.request)

    def drop(self, error: str = "") -> None:
        exchange, self.exchange = self.exchange, None
        if exchange is not None and error:
            self._pool.answer(exchange, error=error)
        self._closing()
        self._transport.abort()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._parser = httptools.HttpResponseParser(self)
        # HTTP lets a client take lines that end in a bare LF, as hand-written webhooks send them.
        self._parser.set_dangerous_leniencies(lenient_optional_cr_before_lf=True)
        self._pool.opened(self)

    def data_received(self, data: bytes) -> None:
        if self._parser is None or not self._in_response:
            self.drop()
            return
        if self._may_be_stale and not _OPENING.startswith(data[: len(_OPENING)]):
            # The last answer goes on past its end, as a 204 with a body does. That must not fail this push.
            data = b"".join(data.partition(_OPENING)[1:])
        self._received_bytes += len(data)
        try:
            self._parser.feed_data(data)
        except (httptools.HttpParserError, httptools.HttpParserUpgrade):
            self.drop("its answer is not valid HTTP")
        if self._in_response and self._received_bytes > MAX_RESPONSE_BYTES:
            self.drop("its answer's headers are too long")
        elif self.open and not self._in_response:
            self._pool.ready(self)

    def eof_received(self) -> bool:
        """True keeps the socket open, to see whether a reset follows."""
        self._closing()
        if self.exchange is None or not self._may_be_stale:
            return False
        if self._transport.get_extra_info("sslcontext") is not None:
            return False
        self._closed_by_endpoint = True
        self._look_for_reset(_FIRST_LOOK_FOR_RESET_SECONDS)
        return True

    def connection_lost(self, error: Exception | None) -> None:
        exchange, self.exchange, self._parser = self.exchange, None, None
        self._closing()
        # A reset alone may be a handler's abort, and TLS hides what follows a close. Then the request
        # counts as read, unless the endpoint may be one that closes after every answer without saying so.
        unread = self._may_be_stale and (
            self._closed_by_endpoint or isinstance(error, BrokenPipeError) or not self._pool.keeps_connections
        )
        if exchange is not None and not unread:
            self._pool.answer(exchange, error=_NO_ANSWER)
        self._pool.lost(self, exchange if unread else None)

    def on_headers_complete(self) -> None:
        status = self._status()
        # 100 and 103 only announce the real answer.
        if self.exchange is not None and (status >= 200 or status in (101, 102)):
            exchange, self.exchange = self.exchange, None
            self.used_lately = True
            self._pool.keeps_connections |= self.reused
            self._pool.answer(exchange, status)

    def on_message_complete(self) -> None:
        if self._status() < 200 or not self._in_response:
            return
        self._in_response, self.reused = False, True
        assert self._parser is not None
        if not self._parser.should_keep_alive() or self._transport.get_write_buffer_size():
            self.drop()

    @property
    def _may_be_stale(self) -> bool:
        return self.reused and not self._received_bytes

    def _look_for_reset(self, delay: float) -> None:
        if self.exchange is None or self._transport.is_closing():
            return
        if self._transport.get_extra_info("socket").getsockopt(socket.SOL_SOCKET, socket.SO_ERROR):
            self._transport.abort()
        elif delay > _LAST_LOOK_FOR_RESET_SECONDS:
            self.drop(_NO_ANSWER)
        else:
            asyncio.get_running_loop().call_later(delay, self._look_for_reset, 2 * delay)

    def _status(self) -> int:
        assert self._parser is not None
        return int(self._parser.get_status_code())

    def _closing(self) -> None:
        self.open = False
        self._pool.closing(self)


def _describe(error: OSError) -> str:
    if isinstance(error, ConnectionRefusedError):
        return REFUSED
    if isinstance(error, socket.gaierror):
        return "its host name does not resolve"
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"its certificate is not trusted ({error.verify_message}; SSL_CERT_FILE can name its CA)"
    if isinstance(error, ssl.SSLError):
        return f"TLS failed ({error.reason})"
    return os.strerror(error.errno).lower() if error.errno else str(error) or type(error).__name__
