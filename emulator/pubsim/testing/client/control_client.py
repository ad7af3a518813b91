"""The HTTP client of the handle and the command line. It ignores proxy variables."""

import http.client
import json
import os
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from typing import Any
from urllib.parse import quote, urlencode, urlsplit

CONTROL = "/_pubsim/v1"
DEFAULT_HOST_PORT = "localhost:8085"

_CONNECT_SECONDS = 5
_HEADERS = {"Content-Type": "application/json", "User-Agent": "pubsim"}


class EmulatorError(Exception):
    """Anything that goes wrong between a caller and the emulator, in words for the user."""


class NoServer(EmulatorError):
    """Nothing answers at the address, or what answers is not pubsim."""


class CallFailed(EmulatorError):
    """The server refused a call. `status` is a code's name, such as NOT_FOUND."""

    def __init__(self, message: str, http_status: int, status: str, details: list[Any]) -> None:
        super().__init__(message)
        self.http_status = http_status
        self.status = status
        self.details = details

    def __reduce__(self) -> tuple[Any, ...]:
        """Process pools and Django's parallel runner pickle a worker's error."""
        return type(self), (*self.args, self.http_status, self.status, self.details)


def to_json(value: object, default: Callable[[Any], object] | None = None) -> str:
    try:
        return json.dumps(value, default=default)
    except (TypeError, ValueError) as error:
        raise EmulatorError(f"Cannot send this value as JSON: {error}.") from None


def path_of(name: str, suffix: str = "", *, prefix: str = CONTROL, **query: object) -> str:
    """The path for a resource name, with the query's values that are not None."""
    # An argument that is not UTF-8 is the server's to refuse.
    values = {key: value for key, value in query.items() if value is not None}
    given = urlencode(values, doseq=True, errors="backslashreplace")
    return f"{prefix}/{quote(name, errors='backslashreplace')}{suffix}" + (f"?{given}" if given else "")


class ControlClient:
    """Each call has its own connection, so threads can share a client."""

    def __init__(self, host_port: str | None = None, *, timeout_seconds: float | None = None) -> None:
        """With no address: PUBSUB_EMULATOR_HOST, else localhost:8085."""
        self._timeout_seconds = timeout_seconds
        given = host_port or os.environ.get("PUBSUB_EMULATOR_HOST") or DEFAULT_HOST_PORT
        self.host_port = given.strip().removeprefix("http://").removesuffix("/")
        self.url = f"http://{self.host_port}"
        try:
            address = urlsplit(self.url)
            host, port = address.hostname, address.port
            if not host or not port or address.path or " " in host or not given.strip().isprintable():
                raise ValueError(given)
        except ValueError:
            raise EmulatorError(f"The emulator's address must be HOST:PORT, not {given!r}.") from None
        self.host, self.port = host, port

    def request(self, verb: str, path: str, body: object = None) -> Any:
        """Sends bytes as they are and any other body as JSON. Gives parsed JSON, or else text."""
        with self._exchange(verb, path, body) as response:
            content = response.read()
        is_json = response.headers.get_content_type() == "application/json"
        return json.loads(content) if is_json and content else content.decode(errors="replace")

    def pages(self, path: str, field: str) -> Iterator[Any]:
        """The items of a listing, through all its pages."""
        page = self.request("GET", path)
        yield from page.get(field, ())
        while token := page.get("nextPageToken"):
            page = self.request("GET", path + ("&" if "?" in path else "?") + urlencode({"pageToken": token}))
            yield from page.get(field, ())

    def events(self, path: str) -> Iterator[tuple[str, Any]]:
        """Server-sent events as they come: each one's type and its JSON data."""
        with self._exchange("GET", path) as response:
            kind = "message"
            for line in response:
                field, _, value = line.partition(b": ")
                if field == b"event":
                    kind = value.decode().strip()
                elif field == b"data" and value.endswith(b"\n"):
                    yield kind, json.loads(value)
                    kind = "message"

    @contextmanager
    def _exchange(self, verb: str, path: str, body: object = None) -> Iterator[http.client.HTTPResponse]:
        content = body if body is None or isinstance(body, bytes) else to_json(body).encode()
        try:
            with closing(http.client.HTTPConnection(self.host, self.port, _CONNECT_SECONDS)) as connection:
                connection.connect()
                connection.sock.settimeout(self._timeout_seconds)
                connection.request(verb, path, content, _HEADERS)
                response = connection.getresponse()
                if response.status >= 300:
                    raise self._refusal(response, path)
                yield response
        except (OSError, http.client.HTTPException) as error:
            raise NoServer(
                f"No pubsim server answers at {self.host_port} ({error}). "
                "Start one with `pubsim serve`, or set PUBSUB_EMULATOR_HOST to its address."
            ) from None

    def _refusal(self, response: http.client.HTTPResponse, path: str) -> EmulatorError:
        try:
            error = json.loads(response.read())["error"]
            details = error.get("details", [])
            # Why a message fails its schema is told only there.
            reasons = [each.get("metadata", {}).get("message", "") for each in details]
            message = " ".join([error["message"], *(why for why in reasons if why not in error["message"])])
            return CallFailed(message, response.status, error["status"], details)
        except (ValueError, LookupError, TypeError):
            return NoServer(
                f"The server at {self.host_port} answered {path} with {response.status} {response.reason}. "
                "Is it pubsim?"
            )
