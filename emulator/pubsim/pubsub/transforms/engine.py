"""The server's end of one JavaScript worker process."""

import importlib.util
import os
import pickle
import subprocess
import sys
import weakref
from contextlib import suppress

from pubsim.core.errors import FailedPrecondition
from pubsim.pubsub.transforms import worker
from pubsim.pubsub.transforms.worker import Result


class Engine:
    """Used by one thread. The process starts on first use, and again after it has been ended."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None

    def run(self, code: str, name: str, inputs: list[str], stop_at_failure: bool) -> list[Result]:
        """The results of the first inputs, one at least. With no inputs: why the code does not load."""
        if self._process is None or self._process.poll() is not None:
            self._process = self._start()
        assert self._process.stdin is not None and self._process.stdout is not None
        results: list[Result]
        try:
            self._process.stdin.write(pickle.dumps((code, name, inputs, stop_at_failure)))
            self._process.stdin.flush()
            results, goes_on = pickle.load(self._process.stdout)
        except (OSError, EOFError, pickle.UnpicklingError):
            results, goes_on = [(False, "the JavaScript engine stopped")], False
            if len(inputs) > 1:
                # Going on one by one puts the blame on the right message.
                self._end()
                return self.run(code, name, inputs[:1], stop_at_failure)
        if not goes_on:
            self._end()
        return results

    def _start(self) -> subprocess.Popen[bytes]:
        if importlib.util.find_spec("quickjs") is None:
            raise FailedPrecondition(
                "JavaScript transforms need the Python package quickjs-ng, which is not installed. "
                "It has no build for Intel Macs: use the Docker image there."
            )
        process = subprocess.Popen(
            [sys.executable, "-P", worker.__file__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            # Or what a function does with a Date would depend on whose machine it runs on.
            env={**os.environ, "TZ": "UTC0"},
        )
        self._end = weakref.finalize(self, _end, process)
        return process


def _end(process: subprocess.Popen[bytes]) -> None:
    process.kill()
    # Leaving the block closes the pipes and waits.
    with suppress(OSError), process:
        pass
