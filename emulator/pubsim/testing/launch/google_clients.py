"""Google's Python clients in this process: large messages for those on our server, and a search for others.

A client reads its emulator's variable once, when it is built. Nothing here makes a call.
"""

import functools
import gc
import sys
import weakref
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import grpc

from pubsim.testing.launch.server_process import STARTED_PORTS

_TRANSPORTS = {
    f"google.pubsub_v1.services.{service}.transports.base": f"{service.title().replace('_', '')}Transport"
    for service in ("publisher", "subscriber", "schema_service")
}
_STORAGE_CLIENT = {"google.cloud.storage.client": "Client"}
"""It has no transport, and is watched as if it were one."""
_LIBRARIES = {*sys.stdlib_module_names, "google", "grpc", "_pytest"}
_MAX_RECEIVED = "grpc.max_receive_message_length"


class GoogleClients:
    def __init__(self) -> None:
        self._unwatched = _TRANSPORTS | _STORAGE_CLIENT
        self._suspects: list[weakref.ref[Any]] = []
        """The transports that are not yet known to be harmless."""
        self._our_channels: weakref.WeakSet[Any] = weakref.WeakSet()
        self._patches = ExitStack()

    @contextmanager
    def watching(self) -> Iterator[None]:
        for module in (grpc, grpc.aio):
            self._wrap(module, "insecure_channel", self._open_channel)
        with self._patches:
            yield

    def strays(self) -> list[str]:
        """Describes each open client that points at anything but a server which this process has started."""
        self._watch_new_modules()
        suspects, self._suspects = self._suspects, []
        found = [(suspect, address) for suspect in suspects if (address := self._stray_address(suspect()))]
        if found:
            # An earlier test's client may only be waiting for this.
            gc.collect()
        self._suspects += (suspect for suspect, _ in found)
        return sorted(f"{_describe(suspect)} points at {address}" for suspect, address in found if suspect())

    def _open_channel(self, original: Any, target: str, options: Any = None, *more: Any, **named: Any) -> Any:
        """For production the clients lift gRPC's limit of 4 MiB, and for an emulator they forget to."""
        if not _is_ours(target):
            return original(target, options, *more, **named)
        channel = original(target, tuple({_MAX_RECEIVED: -1, **dict(options or ())}.items()), *more, **named)
        self._our_channels.add(channel)
        return channel

    def _watch_new_modules(self) -> None:
        """Searching the heap is slow, so it is done once, and later clients report themselves."""
        imported = [module for module in self._unwatched if module in sys.modules]
        kinds = [getattr(sys.modules[module], self._unwatched.pop(module)) for module in imported]
        for kind in kinds:
            self._wrap(kind, "__init__", self._build_transport)
        if kinds:
            # Not isinstance, which would set off lazy proxies such as Django's settings.
            self._suspects += (weakref.ref(each) for each in gc.get_objects() if _is_a(each, kinds))

    def _build_transport(self, original: Any, transport: Any, *arguments: Any, **named: Any) -> None:
        original(transport, *arguments, **named)
        self._suspects.append(weakref.ref(transport))

    def _wrap(self, owner: object, name: str, around: Callable[..., Any]) -> None:
        original = getattr(owner, name)
        self._patches.callback(setattr, owner, name, original)
        setattr(
            owner, name, functools.wraps(original)(lambda *given, **named: around(original, *given, **named))
        )

    def _stray_address(self, transport: Any) -> str | None:
        """The channel decides: an async client names Google's host even when it is on an emulator."""
        if url := getattr(getattr(transport, "_base_connection", None), "API_BASE_URL", None):
            # For Storage, another emulator is as good as ours.
            return url if isinstance(url, str) and url.rstrip("/").endswith(".googleapis.com") else None
        address = getattr(transport, "_host", None)
        channel: Any = getattr(transport, "_grpc_channel", None)
        # Under a gRPC channel lie those that it intercepts, and last the one that knows its target.
        while type(channel).__module__.startswith("grpc.") and hasattr(channel, "_channel"):
            if channel in self._our_channels:
                return None
            channel = channel._channel
        if "Grpc" in type(transport).__name__:
            # A mock reaches nothing, and a client that is still being built has no channel.
            if not type(channel).__module__.startswith("grpc._cython") or _is_closed(channel):
                return None
            if hasattr(channel, "target"):
                address = (channel.target() if callable(channel.target) else channel.target).decode()
        return address.removeprefix("dns:///") if isinstance(address, str) and not _is_ours(address) else None


def _is_a(value: object, kinds: list[type]) -> bool:
    return any(map(type(value).__mro__.__contains__, kinds))


def _is_ours(address: str) -> bool:
    host, _, port = address.rpartition("/")[2].rpartition(":")
    return host in ("127.0.0.1", "localhost", "[::1]") and port.isdecimal() and int(port) in STARTED_PORTS


def _is_closed(channel: Any) -> bool:
    if hasattr(channel, "closed"):
        return bool(channel.closed())
    try:
        channel.check_connectivity_state(False)
    except ValueError:
        return True
    return False


@functools.cache
def _describe(suspect: "weakref.ref[Any]") -> str:
    """By the module's variable that holds the transport's client, directly or in an attribute."""
    transport = suspect()
    modules = [item for item in list(sys.modules.items()) if item[0].partition(".")[0] not in _LIBRARIES]
    kind = type(transport).__name__.removesuffix("Transport").replace("Grpc", "").replace("Rest", "")
    kind = "storage.Client" if kind == "Client" else kind.replace("AsyncIO", "Async") + "Client"
    # From an app's object, over an async client and the client in it, to the transport.
    for depth in (0, 1, 2, 3):
        for module_name, module in modules:
            for name, value in _attributes(module).items():
                if _holds(value, transport, depth):
                    return f"the {kind} in {module_name}.{name}"
    return f"a {kind}"


def _holds(value: object, transport: object, depth: int) -> bool:
    if not depth or type(value) is type(sys):
        return value is transport
    return any(_holds(each, transport, depth - 1) for each in _attributes(value).values())


def _attributes(value: object) -> dict[str, object]:
    """Without running any code of a lazy proxy."""
    try:
        return dict(object.__getattribute__(value, "__dict__"))
    except (AttributeError, TypeError):
        return {}
