"""Lite on a disk that writes when the test says so."""

import pytest

from pubsim.core import times
from pubsim.core.deferred import Deferred
from pubsim.core.errors import Code
from pubsim.core.fault_kinds import Component, FaultKind
from pubsim.core.faults import Fault
from tests.support import api as support
from tests.support.lite import (
    CLIENT_ID,
    NUMBER,
    REGION,
    ZONE,
    LiteApi,
    at,
    client,
    delivered,
    ranges,
    send,
    texts,
)
from tests.support.manual_disk import ManualDisk

TOPIC, SUBSCRIPTION = f"{ZONE}/topics/events", f"{ZONE}/subscriptions/audit"


class DurableApi(LiteApi):
    """Its unary calls wait for the disk; its streams do not."""

    def __init__(self, disk, real_time_ns=support.START_NS):
        super().__init__(disk.open_journal(), real_time_ns, lite_min_partition_bytes=1)
        self.disk = disk

    def call(self, *arguments, **fields):
        result = super().call(*arguments, **fields)
        if not isinstance(result, Deferred):
            return result
        self.disk.settle()
        assert result.done and not result.error
        return result.value

    def store(self, *items, sequence=0, **options):
        publisher = self.publisher(TOPIC, **options)
        send(publisher, *items, sequence=sequence)
        self.disk.settle()
        return ranges(publisher)

    def crashed(self):
        return DurableApi(self.disk, self.real_time_ns + times.SECOND)


@pytest.fixture
def api():
    api = DurableApi(ManualDisk())
    api.lite_subscription(api.lite_topic(partitions=2, reservation=api.reservation()))
    return api


def test_publish_and_commit_are_answered_only_once_stored(api):
    publisher, reader = api.publisher(TOPIC), api.reader(SUBSCRIPTION)
    committer = api.open("StreamingCommitCursor", initial={"subscription": SUBSCRIPTION})
    committer.take()
    for text in "abc":
        send(publisher, text)
    committer.request(commit={"cursor": {"offset": 1}})
    assert publisher.responses == reader.responses == committer.responses == []
    api.disk.settle()
    assert ranges(publisher) == [[(0, 0, 1)], [(1, 0, 1)], [(2, 0, 1)]]
    assert (texts(reader), len(committer.take())) == (["a", "b", "c"], 1)
    assert api.crashed().cursors(SUBSCRIPTION) == {0: 1}


def test_restart_keeps_resources_messages_and_a_pending_seek(api):
    api.update("Topic", TOPIC, "retention_config", retention_config={"per_partition_bytes": 1600})
    api.store("dropped", bytes(1000), {"event_time": at(7)}, "d")
    before = delivered(api.reader(SUBSCRIPTION)), api.stats(TOPIC), api.admin("GetTopic", name=TOPIC)
    api.commit(SUBSCRIPTION, 4)
    seek = api.seek(SUBSCRIPTION, "TAIL")
    api = api.crashed()
    assert (
        delivered(api.reader(SUBSCRIPTION)),
        api.stats(TOPIC),
        api.admin("GetTopic", name=TOPIC),
    ) == before
    assert (len(before[0]), api.operation(seek).done) == (3, False)
    api.reader(SUBSCRIPTION, 1)
    assert api.operation(seek).done
    assert api.cloud.lite.projects.id_of(NUMBER) == "shop"
    assert len(api.cloud.lite.topics.get(TOPIC).reservation.topics) == 1


def test_offsets_of_expired_and_lost_messages_are_not_used_again(api):
    api.update("Topic", TOPIC, "retention_config.period", retention_config={"period": {"seconds": 60}})
    api.store("a")
    api.faults.add(Fault(FaultKind.STORAGE_WRITE, count=1))
    api.store("lost")
    api.advance(60)
    api.disk.settle()
    assert api.crashed().store("c") == [[(2, 0, 1)]]


@pytest.mark.parametrize("lost", [False, True])
@pytest.mark.parametrize("steps", range(5))
def test_resend_after_a_crash_at_any_moment_is_stored_once(api, lost, steps):
    options = {"client_id": CLIENT_ID, "call": client("JAVA")}
    if lost:
        api.faults.add(Fault(FaultKind.STORAGE_WRITE))
    send(api.publisher(TOPIC, **options), "a")
    for _ in range(steps):
        api.disk.step()
    api = api.crashed()
    api.store("a", **options)
    assert api.stored(SUBSCRIPTION) == ["a"]


def test_python_batch_after_a_crash_is_stored_though_it_equals_the_last(api):
    options = {"client_id": CLIENT_ID, "call": client("PYTHON")}
    api.store("tick", **options)
    api = api.crashed()
    api.store("tick", **options)
    assert api.stored(SUBSCRIPTION) == ["tick", "tick"]


@pytest.mark.parametrize("failure", ["fault", "full disk"])
def test_pipelined_batches_do_not_overtake_one_that_failed(api, failure):
    if failure == "fault":
        api.faults.add(Fault(FaultKind.STORAGE_WRITE, count=1))
    api.disk.full = failure == "full disk"
    publisher = api.publisher(TOPIC)
    send(publisher, "a")
    send(publisher, "b")
    api.disk.settle()
    api.disk.full = False
    api.disk.settle()
    assert publisher.error.code in (Code.UNAVAILABLE, Code.RESOURCE_EXHAUSTED)
    assert api.stored(SUBSCRIPTION) == []


def test_resend_on_a_new_stream_waits_for_the_write_in_flight(api):
    first = api.publisher(TOPIC, client_id=CLIENT_ID)
    send(first, "a")
    first.cancel()
    assert api.store("a", "b", client_id=CLIENT_ID) == [[(1, 1, 2)]]


def test_export_goes_on_from_its_cursor_after_a_restart(api):
    copy = api.subscription(api.topic())
    export = {"desired_state": "ACTIVE", "pubsub_config": {"topic": "projects/shop/topics/orders"}}
    name = api.lite_subscription(TOPIC, "export", export_config=export)
    api.store(
        *[{"data": text.encode(), "key": key} for text, key in zip("abc", (b"1", b"2", b"1"), strict=True)]
    )
    send(api.publisher(TOPIC), "d")
    while api.head(TOPIC) < 4:
        api.disk.step()
    api = api.crashed()
    api.wait(0.001)
    api.disk.settle()
    assert (support.texts(api.pull(copy)), api.cursors(name)) == (["a", "b", "c", "d"], {0: 4})


def test_reset_during_a_write_leaves_nothing_on_disk(api):
    api.store("a", client_id=CLIENT_ID)
    api.commit(SUBSCRIPTION, 1)
    api.seek(SUBSCRIPTION, "TAIL")
    send(api.publisher(TOPIC, client_id=CLIENT_ID), "b", sequence=1)
    api.cloud.reset()
    api.disk.settle()
    journal = api.disk.open_journal()
    kinds = "projects reservations topics partitions producers subscriptions cursors operations"
    assert [row for kind in kinds.split() for row in journal.rows(f"lite_{kind}")] == []
    assert api.disk.count("batches") == 0


def test_a_lagging_write_keeps_its_lag_when_another_shares_its_commit(api):
    topic = api.lite_topic("regional", REGION, reservation=api.reservation(reservation_id="second"))
    subscription = api.lite_subscription(topic, "regional")
    api.faults.add(Fault(FaultKind.REPLICATION_LAG, seconds=5, count=1))
    send(api.publisher(topic), "lagging")
    send(api.publisher(topic), "behind it")
    api.disk.settle()
    primary = api.cloud.lite.topics.get(topic).placement.current_zones()[0]
    outage = Fault(FaultKind.ZONE, zone=primary, component=Component.STORAGE, duration_seconds=1)
    api.faults.add(outage)
    assert api.stored(subscription) == []
    api.advance(5)
    api.faults.add(outage)
    assert api.stored(subscription) == ["lagging", "behind it"]


def test_a_reset_forgets_a_lagging_write_that_is_on_its_way(api):
    topic = api.lite_topic("regional", REGION, reservation=api.reservation(reservation_id="second"))
    api.faults.add(Fault(FaultKind.REPLICATION_LAG, seconds=5, count=1))
    send(api.publisher(topic), "lagging")
    api.cloud.reset(keep_resources=True)
    api.disk.settle()
    assert api.cloud.lite.topics.get(topic).partitions[0].log._lags_ns == {}


def test_a_full_disk_takes_commits_and_deletes(api):
    api.store("a", "b")
    committer, publisher = (
        api.open("StreamingCommitCursor", initial={"subscription": SUBSCRIPTION}),
        api.publisher(TOPIC),
    )
    committer.take()
    send(publisher, "too large")
    api.disk.nearly_full = True
    committer.request(commit={"cursor": {"offset": 1}})
    api.call("CommitCursor", subscription=SUBSCRIPTION, partition=1, cursor={"offset": 2})
    assert (publisher.closed, len(committer.take()), committer.closed) == (True, 1, False)
    api = api.crashed()
    assert api.cursors(SUBSCRIPTION) == {0: 1, 1: 2}
    api.admin("DeleteTopic", name=TOPIC)
    assert api.disk.count("batches") == 0
