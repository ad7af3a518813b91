"""One row of the method table: all that gRPC, REST, reflection, IAM, faults and metrics know of an RPC."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from operator import attrgetter
from typing import Any, NamedTuple, TypeVar, get_args, get_type_hints

from google.protobuf.message import Message

from pubsim import wire
from pubsim.cloud import Cloud
from pubsim.core.calls import Call, Session, SessionWriter
from pubsim.core.deferred import Deferred, Eventually

MAX_REQUEST_BYTES = 10 * 1024 * 1024

Request = TypeVar("Request")

Response = Message | bytes | None
"""A message, its wire bytes, or None for one that is empty."""

Handler = Callable[[Cloud, Request, Call], Response | Deferred[Any]]

Opener = Callable[[Cloud, SessionWriter, Call], Session[Request]]

MorePermissions = Callable[[Cloud, Request], Iterable[tuple[str, str]]]
"""Yields (permission, full resource name)."""


class Route(NamedTuple):
    """As in google.api.http: Route("POST", "/v1/{topic=projects/*/topics/*}:publish", body="*")."""

    verb: str
    template: str
    body: str = ""


@dataclass(frozen=True, kw_only=True)
class Method:
    service: str
    name: str
    resource: str
    """The path of the request field that names what the call acts on. For a stream, in its first request."""
    permission: str | None
    """Needed on that resource or on its project."""
    more_permissions: MorePermissions[Any] | None = None
    routes: tuple[Route, ...] = ()
    handle: Callable[[Cloud, Any, Call], Eventually[Response]] | None = None
    open: Opener[Any] | None = None
    """Set in place of `handle` for a bidirectional stream."""
    writes: bool = False
    """The dispatcher answers after a commit, and on a full disk refuses the call unless it may free space.
    Publishes and acks leave it off: they know when they must wait."""
    max_bytes: int = MAX_REQUEST_BYTES
    parse: Callable[[bytes], object] | None = None
    """Reads the request's bytes in place of its own type's parser, for a call that has a faster view."""
    annotated: Callable[..., object]
    """The handler as it was written, whatever may wrap it in `handle`."""
    response_class: type[Message] | None = None

    # These wait for their first use, so that start-up builds no message classes.
    @cached_property
    def request(self) -> str:
        """A full type name, like `response`."""
        hints = get_type_hints(self.annotated)
        return self._type_name(hints["return" if self.open else "request"], "Request")

    @cached_property
    def response(self) -> str:
        hint = get_type_hints(self.annotated)["return"] if self.handle else None
        return self._type_name(self.response_class or hint, "Response")

    @cached_property
    def parser(self) -> Callable[[bytes], object]:
        return self.parse or wire.message_class(self.request).FromString

    @cached_property
    def resource_of(self) -> Callable[[object], str]:
        return attrgetter(self.resource)

    def is_called(self, name: str) -> bool:
        """By its bare name, or with as much of its service as the caller gives, joined by "." or "/"."""
        return f".{self.service}.{self.name}".endswith("." + name.strip("/").replace("/", "."))

    def _type_name(self, hint: object, suffix: str) -> str:
        """The message in an annotation. Failing that, by Google's convention: PullResponse, or else Empty."""
        for each in (hint, *get_args(hint)):
            if isinstance(each, type) and issubclass(each, Message):
                return each.DESCRIPTOR.full_name
        with suppress(KeyError):
            name = f"{self.service.rpartition('.')[0]}.{self.name}{suffix}"
            return wire.POOL.FindMessageTypeByName(name).full_name
        return "google.protobuf.Empty"


class Service(NamedTuple):
    name: str
    permission_prefix: str = "pubsub"
    root: str = "/v1"

    def rpc(
        self,
        permission: str | None,
        *routes: str,
        body: str = "*",
        more_permissions: MorePermissions[Request] | None = None,
        writes: bool = True,
        max_bytes: int = MAX_REQUEST_BYTES,
        parse: Callable[[bytes], Request] | None = None,
        stream: str = "",
        response: type[Message] | None = None,
    ) -> Callable[[Handler[Request] | Opener[Request]], Method]:
        """Makes a row of a handler, which gives the RPC its name and its types.

        A route is a verb and a path below the root, whose variable is the resource. A GET never writes.
        A stream has no route, so `stream` is the path of the resource in its first request.
        """
        parsed = tuple(
            Route(verb, f"{self.root}/{path}", "" if verb in ("GET", "DELETE") else body)
            for verb, path in map(str.split, routes)
        )

        def row(handler: Callable[..., Any]) -> Method:
            return Method(
                service=self.name,
                name=handler.__name__.title().replace("_", ""),
                resource=stream or routes[0].partition("{")[2].partition("=")[0],
                permission=permission and f"{self.permission_prefix}.{permission}",
                more_permissions=more_permissions,
                routes=parsed,
                handle=None if stream else handler,
                open=handler if stream else None,
                writes=writes and any(route.verb != "GET" for route in parsed),
                max_bytes=max_bytes,
                parse=parse,
                annotated=handler,
                response_class=response,
            )

        return row
