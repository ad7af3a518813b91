"""The real file and its writer thread, on a small volume. The test's thread stands in for the event loop."""

import shutil
import sys
import time
from contextlib import suppress
from queue import Empty
from types import SimpleNamespace

import pytest

from pubsim.core import times
from pubsim.core.errors import ResourceExhausted
from pubsim.core.settings import MIB
from pubsim.storage.sqlite import space as sqlite_space
from pubsim.storage.sqlite import writer as sqlite_writer
from tests.storage.on_disk import OnDisk
from tests.support.api import START_NS, Api, texts

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="limits the size of files")

TOPIC = "projects/shop/topics/orders"
SUBSCRIPTION = "projects/shop/subscriptions/packing"


class Volume:
    """Mounting one needs a privilege. So a commit runs under a limit on file size, of what is free."""

    def __init__(self, folder, monkeypatch):
        self.folder = folder
        self.capacity = 4 * MIB
        self._transact = sqlite_writer.transact
        monkeypatch.setattr(sqlite_writer, "transact", self._transact_within_limit)
        monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=self.capacity - self.used()))

    def used(self, pattern="*"):
        return sum(map(sqlite_space._size_of, self.folder.glob(pattern)))

    def _transact_within_limit(self, connection, statements):
        import resource

        assert self.used() <= self.capacity
        before = resource.getrlimit(resource.RLIMIT_FSIZE)
        limit = self.used("*-wal") + self.capacity - self.used()
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, before[1]))
        try:
            return self._transact(connection, statements)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, before)


class Server(OnDisk):
    def __init__(self, folder):
        self._folder = folder
        self.start()

    def start(self):
        super().__init__(self._folder)

    def restart(self):
        self.close()
        self.start()

    def until(self, condition):
        deadline = time.monotonic() + 60
        while not condition():
            assert time.monotonic() < deadline
            with suppress(Empty):
                self.posted.get(timeout=0.01)()

    def fill(self, size, at_once=20):
        """Publishes singly until even one is refused, and gives how many were confirmed."""
        confirmed = 0
        while at_once:
            self.settle()
            calls = []
            with suppress(ResourceExhausted):
                for _ in range(at_once):
                    calls.append(Api.call(self, "Publish", topic=TOPIC, messages=[{"data": b"x" * size}]))
            self.settle()
            taken = sum(call.error is None for call in calls)
            confirmed += taken
            at_once = at_once if taken == at_once else at_once // 2
        return confirmed

    def backlog(self):
        return sum(len(received) for received in iter(lambda: self.pull(SUBSCRIPTION), []))


@pytest.fixture
def volume(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite_writer, "_IDLE_SECONDS", 0.05)
    monkeypatch.setattr(sqlite_writer, "_RETRY_SECONDS", 0.02)
    return Volume(tmp_path, monkeypatch)


@pytest.fixture
def server(volume):
    server = Server(volume.folder)
    server.subscription(server.topic(), enable_exactly_once_delivery=True)
    yield server
    server.close()


def ack(server):
    while received := server.pull(SUBSCRIPTION, 50):
        server.ack(SUBSCRIPTION, *received)


def purge(server):
    server.call("Seek", subscription=SUBSCRIPTION, time=times.timestamp(START_NS + times.DAY))


def delete(server):
    server.call("DeleteSubscription", subscription=SUBSCRIPTION)
    server.subscription(TOPIC)


def reset(server):
    server.cloud.reset()
    server.settle()
    server.subscription(server.topic())


@pytest.mark.parametrize("free", [ack, purge, delete, reset])
@pytest.mark.parametrize(("size", "restarts"), [(1000, False), (5000, True), (100_000, False)])
def test_what_messages_have_filled_can_be_emptied_and_filled_again(volume, server, free, size, restarts):
    first = server.fill(size)
    assert first * size > volume.capacity / 5
    if restarts:
        server.restart()
    free(server)
    second = server.fill(size)
    assert second >= first * 0.9
    server.restart()
    assert server.backlog() == second


def test_one_topic_can_be_deleted_from_among_anothers_messages(server):
    other = server.topic("other")
    kept = server.subscription(other, "kept")
    published = 0
    with pytest.raises(ResourceExhausted, match="--data-dir"):
        while True:
            for _ in range(3):
                server.publish(TOPIC, "x" * 1900)
            published += len(server.publish(other, "x" * 1500))
    delete(server)
    server.publish(other, "x" * 100_000)
    server.restart()
    assert len(server.pull(kept)) == published + 1


def test_large_messages_may_take_most_of_the_volume(volume, server):
    volume.capacity = 64 * MIB
    assert server.fill(MIB, at_once=4) > 45
    purge(server)
    server.until(lambda: volume.used() < MIB)


@pytest.mark.parametrize("free", [ack, purge, delete, reset])
@pytest.mark.parametrize("restarts", [False, True])
def test_a_volume_that_another_program_has_filled_can_be_emptied(volume, server, free, restarts):
    server.fill(1000)
    server.until(lambda: not volume.used("*-wal"))
    if restarts:
        server.close()
    volume.capacity = volume.used()
    if restarts:
        server.start()
    with pytest.raises(ResourceExhausted):
        server.publish(TOPIC, "refused")
    free(server)
    server.publish(TOPIC, "later")
    server.restart()
    assert texts(server.pull(SUBSCRIPTION)) == ["later"]


@pytest.mark.parametrize("free", [ack, reset])
def test_a_volume_that_fills_before_a_checkpoint_can_be_emptied(volume, server, monkeypatch, free):
    monkeypatch.setattr(sqlite_writer, "_IDLE_SECONDS", 60)
    volume.capacity = 1000 * MIB
    for _ in range(12):
        server.publish(TOPIC, "x" * MIB)
    volume.capacity = volume.used()
    assert volume.used("*.sqlite") < MIB
    free(server)
    assert server.publish(TOPIC, "x" * MIB)


def test_a_reset_fits_though_the_reserve_is_smaller_than_the_data(volume, server, monkeypatch):
    monkeypatch.setattr(sqlite_space, "_MAX_RESERVE_BYTES", MIB // 4)
    server.fill(1000)
    server.until(lambda: not volume.used("*-wal"))
    volume.capacity = volume.used()
    reset(server)
    assert server.publish(TOPIC, "later")


def test_writes_are_taken_again_once_somebody_else_frees_space(volume, server):
    volume.capacity = volume.used()
    with pytest.raises(ResourceExhausted):
        server.publish(TOPIC, "x" * MIB)
    server.settle()
    with pytest.raises(ResourceExhausted, match="too little of its disk is free"):
        server.topic("refused")
    volume.capacity = 4 * MIB

    def is_taken():
        with suppress(ResourceExhausted):
            return server.topic("later")

    server.until(is_taken)
