"""Puts the parts together, serves until told to stop, and takes them apart."""

import asyncio
import contextlib
import os
import re
import signal
import socket
import sys
import threading
from collections.abc import Callable
from pathlib import Path

from pubsim.api.awaiting import WaitingCalls
from pubsim.api.dispatch import Dispatcher
from pubsim.api.grpc.server import GrpcServer
from pubsim.api.port.multiplexer import Port
from pubsim.cloud import Cloud
from pubsim.connectors.service import Connectors
from pubsim.control.alerts.service import Alerts
from pubsim.control.services import Services
from pubsim.core.settings import Settings
from pubsim.server.collector import Collector
from pubsim.server.heap import tune_heap
from pubsim.server.logs import log_call
from pubsim.server.options import Options
from pubsim.server.timers import ClockDriver
from pubsim.server.web_loader import WebLoader
from pubsim.server.worker_threads import WorkerThreads
from pubsim.storage.journal import Journal

_LAST_ANSWERS_SECONDS = 0.05
_GRACE_SECONDS = 0.25


async def serve(options: Options, listeners: list[socket.socket]) -> None:
    stopping = asyncio.Event()
    _stop_on_request(stopping.set, options)
    with contextlib.closing(_open_journal(options.settings)) as journal:
        services = _build_services(options, journal, stopping.set)
        waiting = WaitingCalls()
        grpc_server = GrpcServer(services.dispatcher, waiting)
        web = WebLoader(services, waiting, options, listeners)
        port = Port(listeners, await grpc_server.start(), web.protocol_factory, services.cloud.runtime)

        # Early clients wait in the listeners' queue until the port opens.
        await _seed_at_start(services, options.config)

        Collector(services.cloud, services.lock.locked)
        port.open()
        if os.environ.get("PUBSIM_IMAGE"):
            from pubsim.server import image

            image.announce(options.host, listeners)
        prefix, stream = ("[pubsub] INFO: ", sys.stderr) if options.as_gcloud else ("", sys.stdout)
        ready = f"{prefix}Server started, listening on {listeners[0].getsockname()[1]}"
        # Clients need the server even if nobody reads its output.
        with contextlib.suppress(BrokenPipeError):
            print(ready, file=stream, flush=True)
        await stopping.wait()

        port.close()
        waiting.end_all()
        services.dispatcher.close_streams()
        # A stopping grpcio answers new calls with CANCELLED, which ends a subscriber for good.
        # A closed connection is UNAVAILABLE, so the clients must be gone first.
        await port.hang_up(_LAST_ANSWERS_SECONDS)
        closing = (grpc_server.stop(_GRACE_SECONDS), services.connectors.close())
        await asyncio.wait(map(asyncio.create_task, closing), timeout=2 * _GRACE_SECONDS)


def _open_journal(settings: Settings) -> Journal:
    if settings.data_dir is None:
        return Journal()
    from pubsim.migration import migrate
    from pubsim.storage.sqlite.journal import open_journal

    return open_journal(settings.data_dir, asyncio.get_running_loop().call_soon_threadsafe, migrate)


def _build_services(options: Options, journal: Journal, shut_down: Callable[[], object]) -> Services:
    cloud = Cloud(options.settings, journal)
    cloud.runtime.offload = WorkerThreads()
    # What fell due while the server was down happens before any call.
    cloud.runtime.clock.run_due()
    ClockDriver(cloud.runtime.clock)
    ClockDriver(cloud.runtime.wall_clock)
    dispatcher = Dispatcher(cloud)
    if options.verbose:
        dispatcher.observer = log_call
    services = Services(cloud, dispatcher, Connectors(cloud), Alerts(cloud), shut_down)
    tune_heap(cloud)
    return services


def _stop_on_request(stop: Callable[[], object], options: Options) -> None:
    loop = asyncio.get_running_loop()

    def request_stop(*_: object) -> None:
        loop.call_soon_threadsafe(stop)

    def watch_stdin() -> None:
        with contextlib.suppress(OSError):
            while os.read(0, 4096):
                pass
        request_stop()

    for signal_number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(signal_number, request_stop)
    if options.exit_with_stdin:
        threading.Thread(target=watch_stdin, name="stdin", daemon=True).start()


async def _seed_at_start(services: Services, config: tuple[Path, ...]) -> None:
    """Applies the start-up seed, if there is one, and has resets go back to it. Raises StartupError."""
    wrapper_variable = r"PUBSUB_PROJECT\d+|PUBSUBC_CONFIG|PUBSUB_TOPIC|PUBSUB_SUBSCRIPTION"
    if config or any(re.fullmatch(wrapper_variable, name) for name in os.environ):
        from pubsim.seed.startup import start

        await start(services, config, os.environ)
