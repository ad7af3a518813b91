"""The handle that a test holds on a server."""

import os
import subprocess
from typing import Any, Self

from pubsim.testing.clock import Clock
from pubsim.testing.control_client import CONTROL, ControlClient, EmulatorError
from pubsim.testing.environment import client_environment
from pubsim.testing.server_process import ServerProcess


class Emulator:
    """A pubsim server in a process of its own, on a free port. `with` starts it and stops it."""

    def __init__(self, *serve_flags: str | os.PathLike[str]) -> None:
        self._flags = [os.fspath(flag) for flag in serve_flags]
        self._server: ServerProcess | None = None
        self._connected: ControlClient | None = None

    @classmethod
    def attach(cls, host_port: str | None = None) -> Self:
        """Uses a running server, and never stops it. By default the one in PUBSUB_EMULATOR_HOST."""
        emulator = cls()
        emulator._connected = ControlClient(host_port)
        emulator.request("GET", "/")
        return emulator

    def start(self) -> Self:
        if self._connected is None:
            self._server = ServerProcess(self._flags)
            self._connected = ControlClient(f"127.0.0.1:{self._server.port}")
        return self

    def stop(self) -> None:
        if self._server is not None:
            self._server.stop()
            self._connected = None

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *exception: object) -> None:
        self.stop()

    @property
    def host_port(self) -> str:
        return self._client.host_port

    @property
    def url(self) -> str:
        return self._client.url

    @property
    def process(self) -> subprocess.Popen[bytes]:
        return self._own_server.process

    @property
    def clock(self) -> Clock:
        return Clock(self._client)

    def logs(self) -> str:
        """What the server has written to stderr."""
        return self._own_server.logs()

    def environment(self, lite: bool = False, gcloud: bool = False) -> dict[str, str]:
        """The variables that point clients at this server, as `pubsim env` prints them."""
        return client_environment(self._client, lite=lite, gcloud=gcloud)

    def request(self, verb: str, path: str, body: object = None) -> Any:
        """Any call of the REST or control API, by its whole path. A refusal raises CallFailed."""
        return self._client.request(verb, path, body)

    def reset(self, project: str | None = None) -> None:
        """Goes back to the seed file, with no faults and a real clock; or resets one project only."""
        self.request("POST", f"{CONTROL}/reset", {"project": project})

    @property
    def _client(self) -> ControlClient:
        if self._connected is None:
            raise EmulatorError("This emulator is not running: use it in a `with` block, or call start().")
        return self._connected

    @property
    def _own_server(self) -> ServerProcess:
        if self._server is None:
            raise EmulatorError("This handle has started no server.")
        return self._server
