"""A `pubsim serve` child that cannot outlive this process."""

import mmap
import os
import re
import subprocess
import sys
import tempfile
import threading
from collections.abc import Sequence

from pubsim.testing.client.control_client import EmulatorError

_START_SECONDS = 60
_STOP_SECONDS = 10
_READY = re.compile(rb"Server started, listening on (\d+)")
# With one of these, a test run could reset a user's data folder or start with their topics.
_NOT_INHERITED = re.compile(r"PUBSIM_.*|PUBSUB_PROJECT\d+|PUBSUBC_CONFIG")

STARTED_PORTS: set[int] = set()
"""Of every server that this process has started."""


class ServerProcess:
    def __init__(self, flags: Sequence[str], *, shares_files: bool = False) -> None:
        """Returns when the server is ready. With `shares_files` it has our stderr and a shell's <(pipes)."""
        self._log = tempfile.TemporaryFile()  # noqa: SIM115 - closed by stop
        self._last_logs = ""
        self.process = subprocess.Popen(
            # -P: a module in the working directory must not stand in for one of ours.
            [sys.executable, "-P", "-m", "pubsim", "serve", "--port", "0", "--exit-with-stdin", *flags],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=None if shares_files else self._log,
            close_fds=not shares_files,
            env={name: value for name, value in os.environ.items() if not _NOT_INHERITED.fullmatch(name)},
            # Ctrl-C in a debugger is not meant for the server.
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
        try:
            self.port = self._await_port()
        except BaseException:
            self.stop()
            raise
        STARTED_PORTS.add(self.port)

    def logs(self) -> str:
        if self._log.closed or not os.fstat(self._log.fileno()).st_size:
            return self._last_logs
        # Reading by seek would move the position that the server writes at.
        with mmap.mmap(self._log.fileno(), 0, access=mmap.ACCESS_READ) as content:
            return content[:].decode(errors="replace")

    def stop(self) -> None:
        with self.process:
            if sys.platform == "win32" and self.process.stdin:
                # `terminate` kills there, which would leave the server's temporary files behind.
                self.process.stdin.close()
            else:
                self.process.terminate()
            try:
                self.process.wait(_STOP_SECONDS)
            except subprocess.TimeoutExpired:
                self.process.kill()
        self._last_logs = self.logs()
        self._log.close()

    def _await_port(self) -> int:
        watchdog = threading.Timer(_START_SECONDS, self.process.kill)
        watchdog.start()
        try:
            for line in self.process.stdout or ():
                if ready := _READY.search(line):
                    return int(ready[1])
            timed_out = watchdog.finished.wait(0)
            code = self.process.wait()
        finally:
            watchdog.cancel()
            watchdog.join()
        outcome = f"was not ready in {_START_SECONDS} s" if timed_out else f"exited with code {code}"
        logs = self.logs().strip()
        raise EmulatorError(f"pubsim serve {outcome}" + (f":\n{logs}" if logs else "."))
