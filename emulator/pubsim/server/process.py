"""The server as a process: its event loop, its limits and its exit code."""

import asyncio
import contextlib
import os
import signal
import sys

from pubsim.core.errors import StartupError
from pubsim.server.listeners import listen
from pubsim.server.logs import configure_log
from pubsim.server.options import Options

_OPEN_FILES = 65_536
_WAKE_SECONDS = 0.25


def run(options: Options) -> int:
    # Until the event loop takes these over, there is nothing to save.
    for signal_number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(signal_number, lambda *_: os._exit(0))
    configure_log(options.verbose)
    os.environ.setdefault("GRPC_VERBOSITY", "ERROR")
    # We never use gRPC in a child process, and its fork handlers cost time on every call.
    os.environ["GRPC_ENABLE_FORK_SUPPORT"] = "0"
    try:
        # Listening before grpcio loads lets an early client wait, where a refused one would back off.
        listeners = listen(options.host, options.port)
        if os.environ.get("PUBSIM_IMAGE"):
            from pubsim.server import image

            listeners += image.prepare(options.host, listeners)
        from pubsim.server.serving import serve

        _new_loop().run_until_complete(serve(options, listeners))
    except StartupError as error:
        print(f"pubsim: {error}", file=sys.stderr)
        return 1
    return 0


def _new_loop() -> asyncio.AbstractEventLoop:
    if sys.platform == "win32":
        # The default loop there cannot watch a socket without reading from it.
        loop = asyncio.SelectorEventLoop()
        _keep_waking(loop)
        return loop
    import resource

    import uvloop

    # A gRPC connection takes three descriptors, and macOS allows 256 unless asked.
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _OPEN_FILES if hard == resource.RLIM_INFINITY else min(_OPEN_FILES, hard)
    with contextlib.suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))
    return uvloop.new_event_loop()


def _keep_waking(loop: asyncio.AbstractEventLoop) -> None:
    """On Windows Ctrl-C does not interrupt `select`, so an idle server would not notice it."""
    loop.call_later(_WAKE_SECONDS, _keep_waking, loop)
