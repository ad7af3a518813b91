"""The servers under test, each as a process on a free loopback port."""

import asyncio
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

import psutil

from benchmarks.client import Client
from benchmarks.h2 import Refused

START_TIMEOUT_SECONDS = 60


@dataclass(frozen=True)
class Program:
    name: str
    command: tuple[str, ...]

    def with_flags(self, *flags: str) -> "Program":
        return Program(self.name, (*self.command, *flags))


PUBSIM = Program("pubsim", (sys.executable, "-m", "pubsim", "serve"))
BARE_GRPCIO = Program("bare grpcio", (sys.executable, "-m", "benchmarks.bare_grpcio"))


def googles_emulator() -> Program | None:
    """Run from its jar: through gcloud it would start a second later."""
    gcloud = shutil.which("gcloud")
    if gcloud is None or shutil.which("java") is None:
        return None
    for jar in Path(gcloud).resolve().parent.parent.glob("platform/pubsub-emulator/lib/*-all.jar"):
        return Program(f"Google {jar.name.split('-')[-2]}", ("java", "-jar", str(jar)))
    return None


class Server:
    def __init__(self, program: Program) -> None:
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.program = program
        self.launched = time.perf_counter()
        command = [*program.command, "--host=127.0.0.1", f"--port={self.port}"]
        self.process = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)

    async def seconds_until(self, answers: Callable[[int], Awaitable[object]]) -> float:
        """From its launch."""
        while (elapsed := time.perf_counter() - self.launched) < START_TIMEOUT_SECONDS:
            try:
                await answers(self.port)
                return time.perf_counter() - self.launched
            except (OSError, Refused, asyncio.IncompleteReadError):
                if self.process.poll() is not None:
                    break
                await asyncio.sleep(0.004)
        raise RuntimeError(f"{self.program.name} did not answer in {elapsed:.0f} s")

    def memory_mib(self) -> float:
        """Resident, with any child processes."""
        processes = [self.process, *self.process.children(recursive=True)]
        return sum(process.memory_info().rss for process in processes) / 2**20

    def cpu_seconds(self) -> float:
        return sum(self.process.cpu_times()[:2])

    def stop(self) -> None:
        self.process.terminate()
        try:
            self.process.wait(5)
        except psutil.TimeoutExpired:
            self.process.kill()
            self.process.wait()


async def answers_grpc(port: int) -> None:
    async with Client.connected(port) as client:
        await client.call("ListTopics", project="projects/bench")


@asynccontextmanager
async def running(program: Program) -> AsyncIterator[Server]:
    server = Server(program)
    try:
        await server.seconds_until(answers_grpc)
        yield server
    finally:
        server.stop()
