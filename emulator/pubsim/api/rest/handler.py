"""The method table by REST."""

import asyncio
import re
from functools import lru_cache, partial

import orjson

from pubsim import wire
from pubsim.api.awaiting import WaitingCalls, give_up
from pubsim.api.dispatch import Dispatcher
from pubsim.api.methods import METHODS
from pubsim.api.rest.asgi import Headers, Receive, Response, Scope, read_body
from pubsim.api.rest.partial_response import parse_selection, select
from pubsim.api.rest.request import build_request, parse_query
from pubsim.api.rest.routing import Router, decode_path
from pubsim.cloud import Cloud
from pubsim.core import names
from pubsim.core.calls import Call
from pubsim.core.deferred import Deferred
from pubsim.core.errors import ApiError, Code, NotFound, excerpt
from pubsim.wire.json_writer import dump_json, message_to_json

_PRETTY = orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE
_PROJECT_PATH = re.compile(r"/v1/(projects/[^/]+)(/billingInfo)?")
_SECONDS = re.compile(rb"\d{1,9}(\.\d+)?")
# Such as /v1 and /upload/storage/v1. Given an emulator's address, some clients leave the version out.
_GOOGLE_PREFIX = re.compile(r"(?:(?:/[a-z]+){0,3}/v[0-9]\w*|/batch|/b|/projects|/\$discovery)(?:/|$)")


def no_route(verb: str, path: str) -> ApiError:
    """A Google client would read 404 as "there is no such resource", and go on."""
    route = f"{excerpt(verb)} {excerpt(path)}"
    if _GOOGLE_PREFIX.match(path):
        return ApiError(
            f"pubsim does not serve {route}. It has the APIs of Pub/Sub and Pub/Sub Lite, and of other "
            "services only what a Pub/Sub pipeline touches.",
            code=Code.UNIMPLEMENTED,
        )
    return NotFound(f"Nothing is served at {route}.")


class RestApi:
    def __init__(self, dispatcher: Dispatcher, waiting: WaitingCalls) -> None:
        self._dispatcher = dispatcher
        self._waiting = waiting
        self._find_route = lru_cache(maxsize=256)(Router(METHODS).find)

    async def answer(self, scope: Scope, headers: Headers, receive: Receive) -> Response:
        verb, path = scope["method"], decode_path(scope["raw_path"])
        if verb == "POST" and b"x-http-method-override" in headers:
            verb = headers[b"x-http-method-override"].decode("latin-1").upper()
        match = self._find_route(verb, path)
        if match is None:
            return _get_project(self._dispatcher.cloud, verb, path)
        method, response_class = match.method, wire.message_class(match.method.response)
        # Our own commands stand in for gRPC clients, and so get room for base64.
        room_bytes = method.max_bytes * (2 if headers.get(b"user-agent") == b"pubsim" else 1)
        body = await read_body(headers, receive, room_bytes, method.max_bytes)
        query_string = scope["query_string"]
        if verb == "GET" and scope["method"] == "POST" and not body.startswith(b"{"):
            # Google's clients move a query that is too long for a URL into the body.
            query_string += b"&" + body
        query = parse_query(query_string)
        selection = (
            parse_selection(query.selection, wire.descriptor_of(response_class)) if query.selection else None
        )
        call = Call(partial(_header, headers), partial(_seconds_left, headers))
        request = build_request(match, query, body)
        # Calls that arrived together take each step together, and so find its code in the CPU's caches.
        await asyncio.sleep(0)
        result = self._dispatcher.call(method, request, call)
        if isinstance(result, Deferred):
            del body, request
            result = await self._wait_for(result, receive)
        else:
            await asyncio.sleep(0)
        fields = message_to_json(response_class.FromString(result), int_enums=query.int_enums)
        if selection:
            fields = select(fields, selection)
        return Response(orjson.dumps(fields, option=_PRETTY if query.pretty else None))

    async def _wait_for(self, result: Deferred[bytes], receive: Receive) -> bytes:
        async def watch_client() -> None:
            # With the body read, the only event left is the disconnect.
            await receive()
            give_up(result)

        watcher = asyncio.create_task(watch_client())
        try:
            return await self._waiting.wait_for(result)
        finally:
            watcher.cancel()


def _header(headers: Headers, name: str) -> str | None:
    value = headers.get(name.encode())
    return None if value is None else value.decode("latin-1")


def _seconds_left(headers: Headers) -> float | None:
    seconds = _SECONDS.fullmatch(headers.get(b"x-server-timeout", b""))
    return float(seconds[0]) if seconds else None


def _get_project(cloud: Cloud, verb: str, path: str) -> Response:
    """How gcloud and Terraform learn a project's number. Terraform then asks Cloud Billing about it too."""
    match = _PROJECT_PATH.fullmatch(path)
    if match is None or verb != "GET":
        raise no_route(verb, path)
    names.check_project_name(match[1])
    project = names.id_of(match[1])
    if match[2]:
        fields = {"name": match[1] + match[2], "projectId": project, "billingEnabled": True}
    else:
        cloud.lite.projects.learn(project)
        number = names.project_number(project)
        fields = {"projectNumber": number, "projectId": project, "lifecycleState": "ACTIVE", "name": project}
    return Response(dump_json(fields))
