"""Retention, spilling, failed writes and zones."""

import random
import sys

import pytest

from pubsim.core.errors import Code, Unavailable
from pubsim.core.fault_kinds import Component, FaultKind
from pubsim.core.faults import Fault
from pubsim.storage.batch import Batch
from pubsim.storage.spill import MOST_UNWRITTEN_BYTES, WRITE_BYTES, PackedRecords, Spill
from tests.support.lite import GIB, REGION, LiteApi, at, grant, offsets, ranges, send, texts
from tests.support.schemas import ManualWorkers


@pytest.fixture
def api():
    return LiteApi(lite_min_partition_bytes=1)


def fail_zone(api, zone, component=Component.ALL):
    return api.faults.add(Fault(FaultKind.ZONE, zone=zone, component=component)).id


def test_messages_expire_by_age_whether_acknowledged_or_not(api):
    topic = api.lite_topic(retention_config={"per_partition_bytes": GIB, "period": {"seconds": 60}})
    subscription = api.lite_subscription(topic)
    api.append(topic, "a", "b")
    api.commit(subscription, 1)
    api.advance(30)
    api.append(topic, "c")
    api.advance(29.999)
    assert api.stored(subscription) == ["a", "b", "c"]
    api.advance(0.001)
    reader = api.reader(subscription)
    assert (reader.start, texts(reader)) == (2, ["c"])
    api.advance(30)
    assert (api.stats(topic).message_count, api.append(topic, "d")) == (0, 3)
    api.update("Topic", topic, "retention_config.period")
    api.advance(3600)
    assert api.stored(subscription) == ["d"]


def test_full_partition_drops_its_oldest_messages_one_by_one(api):
    topic = api.lite_topic(retention_config={"per_partition_bytes": 1024})
    subscription = api.lite_subscription(topic)
    slow = api.reader(api.lite_subscription(topic, "slow"), tokens=False)
    api.append(topic, *[{"data": text.encode(), "event_time": at(ord(text))} for text in "abc"])
    api.append(topic, "d", "e")
    assert api.stored(subscription) == list("bcde")
    stats = api.stats(topic)
    assert (stats.message_bytes, stats.minimum_event_time) == (1024, at(ord("b")))
    for kind in ("event_time", "publish_time"):
        assert api.call("ComputeTimeCursor", topic=topic, target={kind: at(0)}).cursor.offset == 1
    api.update("Topic", topic, "retention_config", retention_config={"per_partition_bytes": 300})
    grant(slow)
    assert texts(slow) == api.stored(subscription) == ["e"]


def test_older_records_move_to_disk_and_read_the_same():
    api = LiteApi(max_storage_bytes=1000)
    spill = api.cloud.lite.context.spill
    spill.memory_limit_bytes = 2000
    topic = api.lite_topic()
    contents = [f"{index:0500d}" for index in range(60)]
    for start in range(0, 60, 3):
        api.append(topic, *contents[start : start + 3])
    assert spill.memory_bytes < 4000 < 25_000 < spill.disk_bytes
    reader = api.reader(api.lite_subscription(topic), tokens=False)
    for _ in range(30):
        grant(reader, 2)
    assert texts(reader) == contents
    api.admin("DeleteTopic", name=topic)
    assert spill.memory_bytes == spill.disk_bytes == 0


def test_a_few_lasting_batches_do_not_pin_the_spill_files(api):
    spill = Spill(api.cloud.runtime)
    spill.memory_limit_bytes, spill.file_limit_bytes = 0, 10_000
    batches = [Batch(index, PackedRecords(b"%01000d" % index, [1000]), 1000, 0) for index in range(200)]
    for batch in batches:
        spill.add(batch.records)
    spill.make_room()
    spill.release(batch for batch in batches if batch.first_offset % 10)
    assert spill.disk_bytes < 70_000
    assert [int(batch.records[0]) for batch in batches[::10]] == list(range(0, 200, 10))


def test_a_large_release_leaves_turns_for_other_clients(api):
    spill = Spill(api.cloud.runtime)
    spill.memory_limit_bytes, spill.file_limit_bytes = 0, 2 * WRITE_BYTES
    pieces = [b"%c" % number * (WRITE_BYTES // 2) for number in range(48)]
    batches = spill_pieces(spill, pieces)
    spill.release(batch for index, batch in enumerate(batches) if index % 4)
    at_once = spill.disk_bytes
    api.wait(1)
    assert spill.disk_bytes <= 16 * WRITE_BYTES < at_once
    assert [batch.records.joined() for batch in batches[::4]] == pieces[::4]
    spill.release(batches[::4])


def spill_pieces(spill, pieces):
    batches = [Batch(0, PackedRecords(piece, [1, len(piece) - 1]), len(piece), 0) for piece in pieces]
    for batch in batches:
        spill.add(batch.records)
        spill.make_room()
    return batches


def test_records_read_the_same_before_and_after_the_worker_writes_them(api):
    workers = api.cloud.runtime.offload = ManualWorkers()
    spill = Spill(api.cloud.runtime)
    spill.memory_limit_bytes = 0
    pieces = [random.Random(seed).randbytes(WRITE_BYTES) for seed in range(3)]
    batches = spill_pieces(spill, pieces)
    ((write, _),) = workers.waiting["spill"]
    for step in (lambda: None, write):
        step()
        assert [batch.records[1] for batch in batches] == [piece[1:] for piece in pieces]
    later = spill_pieces(spill, pieces)
    spill.release(batches + later)
    workers.finish_all()
    assert spill.disk_bytes == 0


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
def test_a_full_disk_loses_no_record_and_bounds_what_waits_for_it(api, monkeypatch):
    with open("/dev/full", "r+b", buffering=0) as full:
        monkeypatch.setattr("tempfile.TemporaryFile", lambda **_: full)
        spill = Spill(api.cloud.runtime)
        spill.memory_limit_bytes = 0
        pieces = [b"%c" % number * WRITE_BYTES for number in range(MOST_UNWRITTEN_BYTES // WRITE_BYTES)]
        batches = spill_pieces(spill, pieces)
        with pytest.raises(Unavailable, match="No space left"):
            spill_pieces(spill, [b"one more"])
        assert [batch.records.joined() for batch in batches] == pieces


def test_publish_is_refused_and_nothing_lost_while_the_spill_folder_is_unusable(tmp_path):
    api = LiteApi(data_dir=tmp_path / "absent")
    api.cloud.lite.context.spill.memory_limit_bytes = 0
    topic = api.lite_topic()
    api.append(topic, "a")
    publisher = api.publisher(topic)
    send(publisher, "b")
    assert publisher.error.code == Code.UNAVAILABLE and "temporary file" in publisher.error.message
    (tmp_path / "absent").mkdir()
    api.append(topic, "b")
    assert api.stored(api.lite_subscription(topic)) == ["a", "b"]
    api.cloud.reset()


def test_failed_write_reaches_only_connected_readers_that_deliver_immediately(api):
    topic = api.lite_topic()
    eager, slow, careful = (
        api.lite_subscription(topic, name, delivery_config={"delivery_requirement": requirement})
        for name, requirement in (("eager", 1), ("slow", 1), ("careful", 2))
    )
    readers = [api.reader(eager), api.reader(slow, tokens=False), api.reader(careful)]
    api.append(topic, "a")
    api.faults.add(Fault(FaultKind.STORAGE_WRITE, count=1))
    publisher = api.publisher(topic)
    send(publisher, "lost")
    assert (publisher.error.code, ranges(publisher)) == (Code.UNAVAILABLE, [])
    assert api.append(topic, "c") == 2
    grant(readers[1])
    assert [offsets(reader) for reader in readers] == [[0, 1, 2], [0, 1, 2], [0, 2]]
    assert (api.stored(eager), api.stats(topic).message_count) == (["a", "c"], 2)


@pytest.mark.parametrize("component", Component)
def test_zonal_topic_is_unavailable_while_its_zone_is_down(api, component):
    topic, elsewhere = api.lite_topic(), api.lite_topic(parent=f"{REGION}-b")
    subscription = api.lite_subscription(topic)
    api.append(topic, "a")

    def streams():
        return [
            api.publisher(topic),
            api.reader(subscription),
            api.open("StreamingCommitCursor", initial={"subscription": subscription}),
            api.open("AssignPartitions", initial={"subscription": subscription, "client_id": bytes(16)}),
        ]

    before = streams()
    outage = fail_zone(api, "us-central1-a", component)
    assert [stream.error.code for stream in before + streams()] == [Code.UNAVAILABLE] * 8
    for call in (lambda: api.head(topic), lambda: api.commit(subscription, 1)):
        with pytest.raises(Unavailable):
            call()
    assert api.append(elsewhere, "x") == 0
    api.faults.remove(outage)
    api.append(topic, "b")
    assert api.stored(subscription) == ["a", "b"]


@pytest.fixture
def regional(api):
    topic = api.lite_topic(parent=REGION, reservation=api.reservation())
    return topic, api.lite_subscription(topic), api.cloud.lite.topics.get(topic).placement.current_zones()[0]


@pytest.mark.parametrize("component", Component)
def test_regional_topic_fails_over_unless_its_primary_is_lost_whole(api, regional, component):
    topic, subscription, primary = regional
    api.append(topic, "a")
    publisher = api.publisher(topic)
    fail_zone(api, primary, component)
    if component is Component.ALL:
        assert publisher.error.code == Code.UNAVAILABLE
    else:
        send(publisher, "b")
        assert api.stored(subscription) == ["a", "b"]


def test_nothing_skips_an_uncopied_tail_that_is_out_of_reach(api, regional):
    topic, subscription, primary = regional
    copy = api.subscription(api.topic())
    api.append(topic, "copied")
    lag = api.faults.add(Fault(FaultKind.REPLICATION_LAG, seconds=60))
    api.append(topic, {"data": b"uncopied", "event_time": at(2**32)})
    api.faults.remove(lag.id)
    outage = fail_zone(api, primary, Component.STORAGE)
    api.append(topic, "later")
    export = {"desired_state": "ACTIVE", "pubsub_config": {"topic": "projects/shop/topics/orders"}}
    api.lite_subscription(topic, "export", export_config=export)
    reader = api.reader(subscription)
    api.advance(1)
    assert (texts(reader), len(api.pull(copy))) == (["copied"], 1)
    assert api.stats(topic).message_count == 3
    sought = api.lite_subscription(topic, "sought")
    api.seek(sought, event_time=at(2**32))
    assert api.reader(sought).start == 1
    api.faults.remove(outage)
    api.advance(1)
    assert texts(reader) == [item.message.data.decode() for item in api.pull(copy)] == ["uncopied", "later"]


@pytest.mark.parametrize("cause", [FaultKind.ZONE, FaultKind.DISCONNECT])
def test_a_reader_that_is_reconnecting_through_a_reset_misses_nothing(api, cause):
    topic = api.lite_topic()
    subscription = api.lite_subscription(topic)
    api.append(topic, "a", "b")
    reader = api.reader(subscription)
    api.faults.add(Fault(cause, zone="us-central1-a"))
    assert reader.error.code == Code.UNAVAILABLE
    reader.stream.on_closed()
    api.cloud.reset(keep_resources=True)
    api.append(topic, "c", "d", "e")
    reader = api.reader(subscription, location={"cursor": {"offset": 2}})
    assert texts(reader) == ["c", "d", "e"]
    reader.cancel()
    refused = api.publisher(topic)
    send(refused)
    assert refused.error.code == Code.INVALID_ARGUMENT
    api.cloud.reset(keep_resources=True)
    assert api.append(topic, "nobody is expected back") == 0


def test_offsets_go_on_for_a_cut_off_reader_only_while_it_may_return(api):
    topic = api.lite_topic()
    api.append(topic, "a")
    api.reader(api.lite_subscription(topic))
    fail_zone(api, "us-central1-a")
    api.wait(60)
    for offset in (1, 2):
        api.cloud.reset(keep_resources=True)
        api.publisher(topic).cancel()
        assert api.append(topic, "the reader may be backing off") == offset
        api.wait(10)
    api.cloud.reset(keep_resources=True)
    assert api.append(topic, "it has gone") == 0
