import re
from datetime import UTC, datetime

import fastavro
import pytest

from pubsim.connectors.buckets import storage_exporter
from pubsim.core.deferred import Deferred
from pubsim.core.errors import InvalidArgument
from pubsim.core.fault_kinds import FaultKind
from pubsim.core.faults import Fault
from tests.support.api import texts
from tests.support.connectors import Exporting, read_avro
from tests.support.schemas import record

KIND = "cloud_storage_config"
ACTIVE = ("ACTIVE", "ACTIVE")


@pytest.fixture
def api(tmp_path):
    api = Exporting(tmp_path)
    api.bucket.mkdir(parents=True)
    return api


def export(api, topic=None, fields=None, **config):
    topic = topic or api.topic()
    return topic, api.subscription(topic, cloud_storage_config={"bucket": "files", **config}, **fields or {})


def contents(api):
    return [path.read_bytes() for path in api.objects().values()]


def test_file_closes_after_five_minutes_and_only_then_acks(api):
    topic, name = export(api, filename_prefix="logs/o_", filename_suffix=".txt")
    config = api.call("GetSubscription", subscription=name)
    assert config.cloud_storage_config.HasField("text_config")
    assert config.ack_deadline_seconds == 300
    api.publish(topic, "a", "b")
    api.advance(299)
    api.publish(topic, "c")
    assert (api.objects(), api.backlog(name)) == ({}, 3)
    api.advance(1)
    (object_name,) = api.objects()
    assert re.fullmatch(r"logs/o_2027-01-15T08:00:00\+00:00_\w{6}\.txt", object_name)
    assert (contents(api), api.backlog(name)) == ([b"a\nb\nc"], 0)
    api.advance(3600)
    assert len(api.objects()) == 1


@pytest.mark.parametrize(
    ("layout", "start"),
    [("YYYY/MM/DD/hh_mm_ssZ", "2027/01/15/08_00_00Z_"), ("YY-MM-DDThhmmss/", "27-01-15T080000/")],
)
def test_datetime_format(api, layout, start):
    api.publish(export(api, filename_datetime_format=layout)[0], "a")
    api.advance(300)
    assert [name[:-6] for name in api.objects()] == [start]


@pytest.mark.parametrize(
    ("limit", "size", "count", "lines"),
    [({"max_messages": 1000}, 1, 700, [1000, 1000]), ({"max_bytes": 1000}, 600, 1, [2])],
)
def test_file_closes_at_its_first_limit(api, limit, size, count, lines):
    topic, name = export(api, **limit)
    for _ in range(3):
        api.publish(topic, *["x" * size] * count)
    assert [len(content.split(b"\n")) for content in contents(api)] == lines
    assert api.backlog(name) == 3 * count - sum(lines)


def test_file_of_many_small_publishes_closes_early(api, monkeypatch):
    monkeypatch.setattr(storage_exporter, "MAX_DELIVERIES_PER_FILE", 2)
    topic, name = export(api)
    for text in "abc":
        api.publish(topic, text)
    assert (contents(api), api.backlog(name)) == ([b"a\nb"], 1)


def test_jump_during_a_write_counts_for_the_next_file(api):
    topic, name = export(api, max_messages=1000)
    inline, written = api.cloud.runtime.offload, Deferred()
    api.cloud.runtime.offload = lambda worker, work: written
    api.publish(topic, *["a"] * 1000)
    api.publish(topic, "last")
    api.advance(300)
    assert api.backlog(name) == 1001
    api.cloud.runtime.offload = inline
    written.resolve({})
    api.advance(0)
    assert (contents(api), api.backlog(name)) == ([b"last"], 0)


def test_avro_holds_the_data(api):
    topic, _ = export(api, avro_config={})
    messages = [f"{number:0200}" for number in range(1000)]
    api.publish(topic, *messages)
    api.advance(300)
    schema, records = read_avro(*api.objects().values())
    assert (schema["namespace"], schema["name"]) == ("com.google.pubsub", "PubsubMessage")
    assert records == [{"data": text.encode()} for text in messages]


def test_avro_with_metadata(api):
    topic, name = export(api, avro_config={"write_metadata": True})
    (message_id,) = api.publish(topic, "a", key="k", kind="shoe")
    api.advance(300)
    assert read_avro(*api.objects().values())[1] == [
        {
            "subscription_name": name,
            "message_id": message_id,
            "publish_time": datetime(2027, 1, 15, 8, tzinfo=UTC),
            "attributes": {"kind": "shoe", "ordering_key": "k"},
            "data": b"a",
        }
    ]


def test_avro_in_the_topics_schema_keeps_a_unions_branch(api):
    topic = api.schema_topic(record("Order", event=[record("Made", id="int"), record("Gone", id="int")]))
    export(api, topic, avro_config={"use_topic_schema": True, "write_metadata": True})
    (message_id,) = api.publish(topic, '{"event": {"Gone": {"id": 7}}}')
    api.advance(300)
    (path,) = api.objects().values()
    (found,) = read_avro(path)[1]
    assert (found["event"], found["message_id"]) == ({"id": 7}, message_id)
    second_branch_then_seven = b"\x02\x0e"
    assert second_branch_then_seven + b"\x46projects/" in path.read_bytes()


def test_avro_in_the_topics_schema_keeps_a_type_out_of_the_enclosing_namespace(api):
    parts = [record("Part", id="int") | {"namespace": ""}, record("Part", name="string")]
    topic, _ = export(
        api, api.schema_topic(record("shop.Order", part=parts)), avro_config={"use_topic_schema": True}
    )
    api.publish(topic, '{"part": {"Part": {"id": 7}}}', '{"part": {"shop.Part": {"name": "a"}}}')
    api.advance(300)
    (path,) = api.objects().values()
    # Apache's Python reader puts such a type into the namespace.
    with path.open("rb") as file:
        found = [each["part"] for each in fastavro.reader(file, return_record_name=True)]
    assert found == [("Part", {"id": 7}), ("shop.Part", {"name": "a"})]


def test_avro_in_a_topics_schema_that_is_a_union(api):
    schema = ["null", record("shop.Made", id="int"), {"type": "array", "items": "shop.Made"}]
    topic, _ = export(api, api.schema_topic(schema), avro_config={"use_topic_schema": True})
    api.publish(topic, '{"shop.Made": {"id": 1}}', "null", '{"array": [{"id": 2}]}')
    api.advance(300)
    (path,) = api.objects().values()
    assert read_avro(path)[1] == [{"id": 1}, None, [{"id": 2}]]
    assert b"fastavro" not in path.read_bytes()


@pytest.mark.parametrize(
    ("schema", "kind"),
    [
        (record("Order", message_id="string"), "AVRO"),
        (record("Order", next=["null", "Order"]), "AVRO"),
        ('"string"', "AVRO"),
        ('syntax = "proto3"; message Order {}', "PROTOCOL_BUFFER"),
    ],
)
def test_unfit_topic_schema_is_refused(api, schema, kind):
    with pytest.raises(InvalidArgument, match="Incompatible schema"):
        export(
            api,
            api.schema_topic(schema, kind),
            avro_config={"use_topic_schema": True, "write_metadata": True},
        )


def test_use_topic_schema_counts_only_if_the_topic_has_one(api):
    topic, _ = export(api, avro_config={"use_topic_schema": True})
    api.publish(topic, "a")
    api.advance(300)
    (path,) = api.objects().values()
    assert read_avro(path)[1] == [{"data": b"a"}]


def test_a_large_message_in_the_topics_schema_is_written(api):
    topic, _ = export(api, api.schema_topic(record(note="string")), avro_config={"use_topic_schema": True})
    api.publish(topic, '{"note": "%s"}' % ("x" * 300_000))
    api.advance(300)
    (path,) = api.objects().values()
    assert read_avro(path)[1] == [{"note": "x" * 300_000}]


@pytest.mark.parametrize("noticed", [True, False])
def test_missing_bucket_costs_no_attempt_and_heals(api, noticed):
    dead = {"dead_letter_policy": {"dead_letter_topic": api.topic("dead")}}
    topic, name = export(api, fields=dead)
    api.publish(topic, "a")
    api.bucket.rmdir()
    if noticed:
        api.notice()
    api.advance(86400)
    assert (api.state(name, KIND), api.backlog(name)) == (("RESOURCE_ERROR", "NOT_FOUND"), 1)
    api.connectors.buckets.create("files")
    api.advance(300)
    assert (api.state(name, KIND), contents(api)) == (ACTIVE, [b"a"])


def test_without_a_folder_the_user_is_told_how_to_make_the_bucket(tmp_path, caplog):
    api = Exporting(tmp_path, buckets_dir=None, data_dir=tmp_path)
    name = export(api)[1]
    assert api.state(name, KIND) == ("RESOURCE_ERROR", "NOT_FOUND")
    assert "create it with a Storage client" in caplog.text
    api.connectors.buckets.create("files")
    assert api.state(name, KIND) == ACTIVE


def test_links_are_not_written_through(api, tmp_path):
    outside = tmp_path / "outside"
    outside.mkdir()
    (api.bucket / "logs").symlink_to(outside)
    (api.bucket.parent / "linked").symlink_to(outside)
    topic, name = export(api, filename_prefix="logs/deep/")
    linked = api.subscription(topic, "linked", cloud_storage_config={"bucket": "linked"})
    api.publish(topic, "a")
    api.advance(300)
    assert list(outside.iterdir()) == []
    assert (api.state(name, KIND)[1], api.state(linked, KIND)[1]) == ("PERMISSION_DENIED", "NOT_FOUND")
    (api.bucket / "logs").unlink()
    api.wait(301)
    assert (api.state(name, KIND), contents(api)) == (ACTIVE, [b"a"])


def test_seek_empties_the_open_file(api):
    topic, name = export(api)
    api.publish(topic, "purged")
    api.call("Seek", subscription=name, time={"seconds": 1_900_000_000})
    api.publish(topic, "kept")
    api.advance(300)
    assert contents(api) == [b"kept"]


def test_switch_to_pull_hands_over_the_open_file(api):
    topic, name = export(api)
    api.publish(topic, "a")
    api.call("UpdateSubscription", subscription={"name": name}, update_mask={"paths": [KIND]})
    assert texts(api.pull(name)) == ["a"]
    assert api.on_paths is None


def test_service_agent_needs_its_grants(tmp_path):
    api = Exporting.enforcing(tmp_path)
    api.connectors.buckets.create("files")
    _, name = export(api)
    api.grant("roles/storage.objectCreator")
    assert api.state(name, KIND) == ("RESOURCE_ERROR", "PERMISSION_DENIED")
    api.grant("roles/storage.legacyBucketReader")
    assert api.state(name, KIND) == ACTIVE


@pytest.mark.parametrize(
    "config",
    [
        {"bucket": "gs://files"},
        {"bucket": "../files"},
        {"bucket": "Files"},
        {"filename_prefix": "../"},
        {"filename_suffix": "/.."},
        {"filename_suffix": "a/"},
        {"filename_prefix": "a" * 993},
        {"filename_datetime_format": "YYYY-MM-DD"},
        {"filename_datetime_format": "YYYYYY-MM-DDThhmmss"},
        {"filename_datetime_format": "YYYY%MM-DDThhmmss"},
        {"max_duration": {"seconds": 59}},
        {"max_duration": {"seconds": 601}},
        {"max_bytes": 999},
        {"max_messages": 999},
        {"service_account_email": "nobody"},
    ],
)
def test_bad_config_is_refused(api, config):
    with pytest.raises(InvalidArgument):
        export(api, **config)


def test_full_file_whose_messages_were_all_duplicated_is_written_twice(api):
    topic, name = export(api, max_bytes=1000)
    api.faults.add(Fault(FaultKind.DUPLICATE))
    api.publish(topic, "x" * 1000)
    assert (contents(api), api.backlog(name)) == ([b"x" * 1000] * 2, 0)
