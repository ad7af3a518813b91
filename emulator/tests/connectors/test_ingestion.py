import json
import os

import avro.schema
import fastavro
import pytest
from avro.datafile import DataFileWriter
from avro.io import DatumWriter

from pubsim.core.errors import FailedPrecondition, InvalidArgument
from pubsim.core.runtime import Reset
from pubsim.pubsub.config.object_globs import compile_glob
from tests.support.api import texts
from tests.support.connectors import SUBSCRIPTION, TOPIC, Exporting, SlowWorkers, drain, ingest
from tests.support.schemas import Rows, record


@pytest.fixture
def api(tmp_path):
    api = Exporting(tmp_path, Rows())
    api.bucket.mkdir(parents=True)
    return api


def states(api):
    topic = api.call("GetTopic", topic=TOPIC)
    source = topic.ingestion_data_source_settings.cloud_storage
    return topic.State.Name(topic.state), source.State.Name(source.state)


def test_old_new_and_replaced_objects_are_read_once_each(api):
    api.put("a", b"1\n\n2\n")
    ingest(api)
    api.put("b", b"3")
    api.notice("b")
    api.put("a", b"4")
    api.notice()
    api.notice()
    assert texts(drain(api)) == ["1", "2", "3", "4"]


def test_a_stored_delimiter_of_several_bytes_is_found_across_chunks_and_stops_no_update(api, tmp_path):
    ingest(api)
    topic = api.cloud.pubsub.topics.get(TOPIC)
    topic.config.ingestion_data_source_settings.cloud_storage.text_format.delimiter = "||"
    long = "x" * ((1 << 20) - 1)
    api.put("a", f"{long}||b\nc".encode())
    api = Exporting(tmp_path, api.cloud.journal)
    api.call("UpdateTopic", topic={"name": TOPIC, "labels": {"a": "b"}}, update_mask={"paths": ["labels"]})
    api.wait(3)
    assert texts(drain(api)) == [long, "b\nc"]


def test_crlf_and_byte_order_mark_stay_and_are_logged(api, caplog):
    api.put("a", "\ufeff1\r\n2\r\n".encode())
    ingest(api)
    assert texts(drain(api)) == ["\ufeff1\r", "2\r"]
    assert "CRLF" in caplog.text
    assert "byte order mark" in caplog.text


def test_record_over_ten_megabytes_is_skipped(api, caplog):
    api.put("a", b"1\n" + b"x" * 22_000_000 + b"\n2")
    ingest(api)
    assert texts(drain(api)) == ["1", "2"]
    assert "over 10 MB" in caplog.text


def test_glob_and_minimum_time_choose_objects(api):
    for name, seconds in {"early.txt": 99, "in/on-time.txt": 100, "late.csv": 101}.items():
        os.utime(api.put(name, name.encode()), (seconds, seconds))
    ingest(api, match_glob="**.txt", minimum_object_create_time={"seconds": 100})
    assert texts(drain(api)) == ["in/on-time.txt"]
    ingest(api)
    assert texts(drain(api)) == ["early.txt", "late.csv"]


def test_old_file_that_is_moved_in_counts_as_a_new_object(api, tmp_path):
    ingest(api, minimum_object_create_time={"seconds": 100})
    (old := tmp_path / "old").write_text("1")
    os.utime(old, (99, 99))
    old.rename(api.bucket / "moved")
    api.notice()
    assert texts(drain(api)) == ["1"]


def test_old_objects_wait_for_the_first_subscription_or_the_end_of_a_set_up(api):
    api.put("a", b"1")
    api.topic(ingestion_data_source_settings={"cloud_storage": {"bucket": "files"}})
    api.wait(3)
    with api.connectors.pausing_ingestion():
        api.subscription(TOPIC)
        api.wait(3)
        second = api.subscription(TOPIC, "second")
    api.wait(3)
    assert texts(drain(api)) == texts(api.pull(second)) == ["1"]
    late = api.topic("late", ingestion_data_source_settings={"cloud_storage": {"bucket": "files"}})
    api.wait(3)
    name = api.subscription(late, "late")
    api.wait(3)
    assert texts(api.pull(name)) == ["1"]


@pytest.mark.parametrize("codec", ["snappy", "zstandard", "bzip2", "xz"])
def test_each_of_avros_codecs_is_read(api, codec):
    with (api.bucket / "a").open("wb") as file:
        fastavro.writer(file, record("Order", id="int"), [{"id": 1}], codec=codec)
    ingest(api, avro_format={})
    assert [item.message.data for item in drain(api)] == [b"\x02"]


def test_value_that_python_cannot_hold_does_not_end_an_avro_file(api):
    day = record("shop.Day", day={"type": "int", "logicalType": "date"})
    days = [{"first": {"day": number}, "again": None} for number in (1 << 30, 1)]
    with (api.bucket / "a").open("wb") as file:
        fastavro.writer(file, record("shop.Order", first=day, again=["null", "Day"]), days)
    ingest(api, avro_format={})
    assert [item.message.data for item in drain(api)] == [b"\x80\x80\x80\x80\x08\x00", b"\x02\x00"]


def test_avro_records_become_their_binary_encoding_and_a_bad_file_is_passed_over(api, caplog):
    api.put("a-bad", b"not avro")
    schema = avro.schema.parse(json.dumps(record("Order", id="int", name="string")))
    with DataFileWriter((api.bucket / "good").open("wb"), DatumWriter(), schema, codec="deflate") as writer:
        writer.append({"id": 1, "name": "a"})
        writer.append({"id": 2, "name": "bc"})
    ingest(api, avro_format={})
    assert [item.message.data for item in drain(api)] == [b"\x02\x02a", b"\x04\x04bc"]
    assert "'files/a-bad' cannot be read" in caplog.text


def test_exported_avro_comes_back_with_its_attributes(api):
    source = api.topic("source")
    api.subscription(
        source, "export", cloud_storage_config={"bucket": "files", "avro_config": {"write_metadata": True}}
    )
    api.publish(source, "a", kind="shoe")
    api.advance(300)
    ingest(api, pubsub_avro_format={})
    assert [(item.message.data, dict(item.message.attributes)) for item in drain(api)] == [
        (b"a", {"kind": "shoe"})
    ]


def test_lines_that_the_schema_refuses_are_skipped_alone(api):
    api.schema_topic(record("Order", id="int"))
    api.put("a", b'{"id": 1}\nbad\n{"id": 2}\n{"id": 3}')
    ingest(api)
    assert texts(drain(api)) == ['{"id": 1}', '{"id": 2}', '{"id": 3}']


def test_full_storage_pauses_it_and_a_restart_goes_on_from_there(tmp_path):
    api = Exporting(tmp_path, Rows(), max_storage_bytes=50_000)
    lines = [f"{number:024}" for number in range(2500)]
    api.put("a", "\n".join(lines).encode())
    ingest(api)
    assert api.backlog(SUBSCRIPTION) == 1000
    for expected in (lines[1000:], []):
        restarted = Exporting(tmp_path, api.cloud.journal, max_storage_bytes=50_000)
        restarted.wait(3)
        assert texts(drain(restarted)) == expected


def test_an_object_that_was_being_read_does_not_outlast_a_reset(tmp_path):
    api = Exporting(tmp_path, buckets_dir=None, data_dir=tmp_path)
    api.connectors.buckets.create("files")
    ingest(api)
    api.cloud.reset(keep_resources=True)
    (api.connectors.buckets.folders.root / "files" / "a").write_bytes(b"line\n" * 2500)
    with api.connectors.pausing_ingestion():
        api.notice("a")
    workers = SlowWorkers(api)
    api.wait(0.001)
    with api.connectors.pausing_ingestion():
        steps = api.cloud.resetting(Reset(keep_resources=True))
        # Past the topic, which has had no message yet and so stays.
        for _ in range(3):
            next(steps)
        workers.finish()
        list(steps)
    api.wait(0.001)
    workers.finish()
    assert api.backlog(SUBSCRIPTION) == 0


def test_missing_bucket_shows_and_heals(api):
    api.bucket.rmdir()
    ingest(api)
    assert states(api) == ("INGESTION_RESOURCE_ERROR", "BUCKET_NOT_FOUND")
    api.put("a", b"1")
    api.notice()
    assert (states(api), texts(drain(api))) == (("ACTIVE", "ACTIVE"), ["1"])


def test_service_agent_needs_its_grants(tmp_path):
    api = Exporting.enforcing(tmp_path)
    api.put("a", b"1")
    ingest(api)
    assert states(api)[1] == "CLOUD_STORAGE_PERMISSION_DENIED"
    api.grant("roles/storage.admin")
    assert (states(api)[1], drain(api)) == ("PUBLISH_PERMISSION_DENIED", [])
    api.grant("roles/pubsub.publisher", resource=TOPIC)
    api.wait(1)
    assert texts(drain(api)) == ["1"]


def test_a_bucket_may_be_named_with_its_scheme(api):
    api.put("a", b"1")
    ingest(api, bucket="gs://files")
    assert api.call("GetTopic", topic=TOPIC).ingestion_data_source_settings.cloud_storage.bucket == "files"
    assert texts(drain(api)) == ["1"]


@pytest.mark.parametrize("delimiter", ["\r\n", "é", ""])
def test_a_delimiter_is_one_byte(api, delimiter):
    with pytest.raises(FailedPrecondition, match="must be a single character"):
        ingest(api, text_format={"delimiter": delimiter})


@pytest.mark.parametrize("source", ["aws_kinesis", "aws_msk", "azure_event_hubs", "confluent_cloud"])
def test_an_empty_source_is_refused(api, source):
    with pytest.raises(FailedPrecondition, match="Missing a required field"):
        api.topic(ingestion_data_source_settings={source: {}})


def test_empty_settings_are_refused_at_creation_and_clear_in_an_update(api):
    with pytest.raises(InvalidArgument, match="missing a data source type"):
        api.topic(ingestion_data_source_settings={})
    ingest(api)
    field = "ingestion_data_source_settings"
    updated = api.call("UpdateTopic", topic={"name": TOPIC, field: {}}, update_mask={"paths": [field]})
    assert not updated.HasField(field)


def test_remote_source_is_checked_echoed_and_logged_once(api, caplog):
    kinesis = dict.fromkeys(("stream_arn", "consumer_arn", "aws_role_arn"), "arn:aws:x")
    with pytest.raises(FailedPrecondition, match="AwsKinesis::gcp_service_account"):
        api.topic(ingestion_data_source_settings={"aws_kinesis": kinesis})
    for topic_id in ("one", "two"):
        settings = {"aws_kinesis": {**kinesis, "gcp_service_account": "a@example.com"}}
        name = api.topic(topic_id, ingestion_data_source_settings=settings)
    assert (
        api.call("GetTopic", topic=name).ingestion_data_source_settings.aws_kinesis.stream_arn == "arn:aws:x"
    )
    assert caplog.text.count("not simulated") == 1


@pytest.mark.parametrize(
    ("pattern", "matched", "missed"),
    [
        ("*.txt", "a.txt", "in/a.txt"),
        ("**/*.txt", "a.txt", "a.txt.gz"),
        ("in/**/a", "in/x/y/a", "in/xa"),
        ("a?c", "abc", "a/c"),
        ("[a-c][!0-9]", "bx", "b1"),
        ("{a,b{c,d}}.x", "bd.x", "b.x"),
        (r"a\*,", "a*,", "ab,"),
        ("*a" * 40 + "b", "a" * 200 + "b", "a" * 200),
    ],
)
def test_globs(pattern, matched, missed):
    matches = compile_glob(pattern)
    assert (matches(matched), matches(missed)) == (True, False)


@pytest.mark.parametrize("pattern", ["[a", "{a", "a}", "a\\", "{" * 500 + "}" * 500, "a" * 1025])
def test_bad_glob_is_refused(api, pattern):
    with pytest.raises(InvalidArgument, match="match_glob"):
        ingest(api, match_glob=pattern)
