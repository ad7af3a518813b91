"""HTTP/1.1 on a connection that the port has accepted: uvicorn's httptools protocol, made safe to expose.

uvicorn's other parser, h11, is much slower. This one needs bounds on a request's head and duration,
and it loses the body of a request that offers an upgrade, as Java's HttpClient does with h2c.
"""

import asyncio
from collections.abc import Callable
from typing import Any

import httptools
from uvicorn.config import Config
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol
from uvicorn.server import ServerState

from pubsim.api.asgi import App, error_response
from pubsim.core.errors import InvalidArgument

REQUEST_SECONDS = 60.0
"""From a request's first byte to its last."""

IDLE_SECONDS = 620
"""Between requests, or with a response unread.

Longer than clients keep a spare connection, so that we never close one as it is reused.
"""

_MAX_HEAD_BYTES = 64 << 10
_MAX_PIPELINED_REQUESTS = 1000


def protocol_factory(app: App) -> Callable[[], asyncio.Protocol]:
    config = Config(
        app,
        http=_Protocol,
        interface="asgi3",
        ws="none",
        lifespan="off",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        timeout_keep_alive=IDLE_SECONDS,
    )
    config.load()
    state = ServerState()
    return lambda: _Protocol(config, state, {})


class _Protocol(HttpToolsProtocol):
    _bytes_without_body = 0
    _reading_request = False
    _request_timer: asyncio.TimerHandle | None = None
    _reader_timer: asyncio.TimerHandle | None = None
    _head_without_upgrade = b""
    _answering: Any = None

    def data_received(self, data: bytes) -> None:
        self._unset_keepalive_if_required()
        self._bytes_without_body += len(data)
        # Blank lines between requests count as the start of the next.
        self._reading_request = True
        try:
            self._feed(data)
        except httptools.HttpParserError:
            if len(self.pipeline) > _MAX_PIPELINED_REQUESTS:
                self._refuse(f"More than {_MAX_PIPELINED_REQUESTS} requests are pipelined.")
            else:
                self._refuse("The request is not valid HTTP/1.1.")
            return
        if self._bytes_without_body > _MAX_HEAD_BYTES:
            self._refuse(f"The request's headers are longer than {_MAX_HEAD_BYTES} bytes.")
        elif self._reading_request and self._request_timer is None:
            self._request_timer = self.loop.call_later(REQUEST_SECONDS, self.transport.abort)

    def connection_lost(self, exc: Exception | None) -> None:
        self._stop_request_timer()
        self._stop_reader_timer()
        self._unset_keepalive_if_required()
        # uvicorn tells only the newest request, though one before it may be under way.
        self.cycle = self._answering
        super().connection_lost(exc)

    def pause_writing(self) -> None:
        # uvicorn's own time-out closes politely, which waits for ever on a client that does not read.
        self._reader_timer = self.loop.call_later(IDLE_SECONDS, self.transport.abort)
        super().pause_writing()

    def resume_writing(self) -> None:
        self._stop_reader_timer()
        super().resume_writing()

    def on_message_begin(self) -> None:
        self._reading_request = True
        super().on_message_begin()

    def on_headers_complete(self) -> None:
        method = self.parser.get_method()
        if method == b"CONNECT" or len(self.pipeline) > _MAX_PIPELINED_REQUESTS:
            raise httptools.HttpParserError
        if self.parser.should_upgrade():
            lines = [b"%b %b HTTP/%b" % (method, self.url, self.parser.get_http_version().encode())]
            lines += [b"%b: %b" % header for header in self.headers if header[0] != b"upgrade"]
            self._head_without_upgrade = b"\r\n".join([*lines, b"\r\n"])
            return
        if not self.url.startswith(b"/"):
            scope: Any = self.scope
            scope["proxied_host"] = (httptools.parse_url(self.url).host or b"").decode("latin-1")
        super().on_headers_complete()
        if not self.pipeline:
            self._answering = self.cycle

    def on_response_complete(self) -> None:
        if self.pipeline:
            self._answering, _ = self.pipeline[-1]
        super().on_response_complete()

    def on_body(self, body: bytes) -> None:
        self._bytes_without_body = 0
        super().on_body(body)

    def on_message_complete(self) -> None:
        if not self._head_without_upgrade:
            self._bytes_without_body, self._reading_request = 0, False
            self._stop_request_timer()
            super().on_message_complete()

    def _feed(self, data: bytes) -> None:
        while data:
            try:
                self.parser.feed_data(data)
                return
            except httptools.HttpParserUpgrade as upgrade:
                if not self._head_without_upgrade:
                    raise httptools.HttpParserError from None
                # The parser takes all that follows for the new protocol. Start over without the offer.
                data, self._head_without_upgrade = self._head_without_upgrade + data[upgrade.args[0] :], b""
                self.parser = httptools.HttpRequestParser(self)

    def _stop_request_timer(self) -> None:
        if self._request_timer is not None:
            self._request_timer.cancel()
            self._request_timer = None

    def _stop_reader_timer(self) -> None:
        if self._reader_timer is not None:
            self._reader_timer.cancel()

    def _refuse(self, reason: str) -> None:
        self.transport.write(error_response(InvalidArgument(reason)).to_bytes())
        self.transport.close()
