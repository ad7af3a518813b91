"""One bad message costs that message, on every way in and out. Where none is known, a bug is planted."""

import sqlite3
from contextlib import closing

import pytest

from pubsim.connectors.buckets import avro_file, notifications
from pubsim.connectors.buckets.contents import _Scanner
from pubsim.connectors.push.requests import Requests
from pubsim.connectors.tables import rows
from pubsim.connectors.tables.table_file import TableFile
from pubsim.lite.export import messages as export_messages
from pubsim.pubsub.delivery import TopicLog
from pubsim.pubsub.transforms import steps
from tests.support.api import texts
from tests.support.connectors import (
    ERROR_ATTRIBUTE,
    TABLE,
    Exporting,
    Pushing,
    declare,
    drain,
    events,
    ingest,
    notify,
    query,
    read_avro,
)
from tests.support.lite import ZONE, LiteApi, delivered

ORDERS, DEAD = "projects/shop/topics/orders", "projects/shop/topics/dead"
PACKING, LETTERS = "projects/shop/subscriptions/packing", "projects/shop/subscriptions/letters"
POLICY = {"dead_letter_policy": {"dead_letter_topic": DEAD}}
SOURCE = f"{ZONE}/topics/events"


def transform(body):
    udf = {"function_name": "f", "code": f"function f(m) {{ {body}; return m }}"}
    return {"message_transforms": [{"javascript_udf": udf}]}


@pytest.fixture
def api(tmp_path):
    api = Exporting(tmp_path, max_storage_bytes=100_000)
    api.bucket.mkdir(parents=True)
    api.subscription(api.topic("dead"), "letters")
    return api


@pytest.fixture
def plant(monkeypatch, bugs):
    """Makes a function raise whenever its arguments mention "poison"."""

    def plant(owner, name, error=KeyError):
        original = getattr(owner, name)

        def planted(*arguments, **named):
            if "poison" in repr(arguments):
                raise error("planted")
            return original(*arguments, **named)

        monkeypatch.setattr(owner, name, planted)

    yield plant
    assert bugs and all("planted" in str(bug) for bug in bugs)
    bugs.clear()


def dead_letters(api):
    return [(item.message.data, item.message.attributes.get(ERROR_ATTRIBUTE)) for item in api.pull(LETTERS)]


@pytest.mark.parametrize("where", [(rows, "fitted"), (TableFile, "write")], ids=["row", "write"])
def test_table_export(api, plant, where):
    plant(*where)
    declare(api, data="STRING")
    api.subscription(api.topic(), bigquery_config={"table": TABLE}, **POLICY)
    api.publish(ORDERS, "a", "poison", "b")
    assert query(api) == [("a",), ("b",)]
    assert dead_letters(api) == [(b"poison", "pubsim failed with KeyError. The server's log has the details")]


def test_table_export_of_a_row_that_the_users_own_index_refuses(api):
    declare(api, data="STRING")
    with closing(sqlite3.connect(api.connectors.tables.file.path)) as connection:
        connection.execute(f'CREATE UNIQUE INDEX once ON "{TABLE}" (data)')
    api.subscription(api.topic(), bigquery_config={"table": TABLE}, **POLICY)
    api.publish(ORDERS, "a", "a", "b")
    ((data, reason),) = dead_letters(api)
    assert (query(api), data, "UNIQUE constraint failed" in reason) == ([("a",), ("b",)], b"a", True)


def test_table_export_of_a_proto2_map_key_that_is_not_text(api):
    definition = 'syntax = "proto2"; message M { map<string, int32> m = 2; }'
    topic = api.schema_topic(definition, "PROTOCOL_BUFFER", "BINARY")
    pair = [{"name": "key", "type": "STRING"}, {"name": "value", "type": "INT64"}]
    declare(api, m={"type": "RECORD", "mode": "REPEATED", "fields": pair})
    api.subscription(topic, bigquery_config={"table": TABLE, "use_topic_schema": True}, **POLICY)
    good = b"\x12\x05\x0a\x01a\x10\x01"
    bad = good + good.replace(b"a", b"\xe9")
    api.call("Publish", topic=topic, messages=[{"data": bad}, {"data": good}])
    assert query(api) == [('[{"key":"a","value":1}]',)]
    assert [data for data, _ in dead_letters(api)] == [bad]


def test_storage_export_leaves_no_part_of_it_in_a_file_and_no_empty_file(api, plant):
    plant(avro_file, "exported_metadata")
    topic = api.schema_topic({"type": "record", "name": "R", "fields": [{"name": "t", "type": "string"}]})
    config = {"bucket": "files", "avro_config": {"use_topic_schema": True, "write_metadata": True}}
    api.subscription(topic, cloud_storage_config=config, **POLICY)
    api.publish(topic, *(f'{{"t": "{text}"}}' for text in ("a", "poison", "b")))
    api.advance(300)
    (path,) = api.objects().values()
    assert [record["t"] for record in read_avro(path)[1]] == ["a", "b"]
    assert texts(api.pull(LETTERS)) == ['{"t": "poison"}']


def test_push(plant):
    plant(Requests, "_envelope")
    push = Pushing(**POLICY)
    push.subscription(DEAD, "letters")
    push.send("a", "poison", "b")
    assert push.hook.texts() == ["a", "b"]
    push.hook.answer()
    push.advance(60)
    assert texts(push.pull(LETTERS)) == ["poison"]


def test_subscription_transform(api, plant):
    plant(steps, "run_function")
    api.subscription(api.topic(), **transform(""), **POLICY)
    stream = api.stream(PACKING, deadline=600)
    api.publish(ORDERS, "a", "b", "poison", "c")
    api.wait(60)
    attempts = [(item.message.data, item.delivery_attempt) for item in stream.received()]
    assert (attempts, texts(api.pull(LETTERS))) == ([(b"a", 1), (b"b", 1), (b"c", 1)], ["poison"])


@pytest.mark.parametrize("key", ["", "k"])
def test_dead_letter_that_its_topic_refuses(api, key):
    picky = api.topic("picky", **transform("JSON.parse(m.data)"))
    letters = api.subscription(picky, "picky-letters")
    api.subscription(
        api.topic(), dead_letter_policy={"dead_letter_topic": picky}, enable_message_ordering=True
    )
    api.publish(ORDERS, "1", "2", "not json", "3", "4", key=key)
    for _ in range(5):
        api.nack(PACKING, *api.pull(PACKING))
    api.wait(0.001)
    assert (texts(api.pull(letters)), texts(api.pull(PACKING))) == (["1", "2", "3", "4"], ["not json"])


def test_ingestion(api, plant):
    plant(TopicLog, "append")
    api.put("lines", b"a\npoison\nb")
    ingest(api, text_format={})
    assert texts(drain(api)) == ["a", "b"]


def test_ingestion_of_more_than_the_store_could_ever_hold(api, caplog):
    api.put("lines", b"\n".join([b"a" * 60_000, b"x" * 200_000, b"b" * 60_000]))
    ingest(api, text_format={})
    assert [text[0] for text in texts(drain(api))] == ["a", "b"]
    assert "which are skipped: Storage is full" in caplog.text


@pytest.mark.parametrize("where", [(notifications, "events"), (TopicLog, "append")], ids=["event", "publish"])
def test_notifications(api, plant, where):
    api.subscription(api.topic())
    notify(api)
    plant(*where)
    for name in ("a", "poison", "z"):
        api.put(name, b"1")
    api.notice()
    api.put("later", b"1")
    api.notice()
    assert [name for _, name in events(api)] == ["a", "z", "later"]


@pytest.mark.parametrize("where", ["_read", "scan"])
def test_a_bucket_is_still_watched(api, plant, where):
    api.subscription(api.topic())
    notify(api)
    plant(_Scanner, where)
    for name in ("poison", "later"):
        api.put(name, b"1")
        api.notice(name)
    assert events(api)[-1] == ("FINALIZE", "later")


def lite_export(*sources, **destination):
    """Gives the server, and a function that tells what has been exported and what dead-lettered."""
    api = LiteApi(max_storage_bytes=100_000)
    api.subscription(api.topic(**destination))
    api.lite_topic()
    letters = api.reader(api.lite_subscription(dead := api.lite_topic("dead")))
    config = {"desired_state": "ACTIVE", "pubsub_config": {"topic": ORDERS}, "dead_letter_topic": dead}
    api.lite_subscription(SOURCE, "export", export_config=config)
    api.append(SOURCE, *sources)

    def outcome():
        api.wait(3)
        return texts(api.pull(PACKING)), [item.message.data.decode() for item in delivered(letters)]

    return api, outcome


def test_lite_export_to_a_transform_that_throws():
    _, outcome = lite_export("1", "not json", "2", **transform("JSON.parse(m.data)"))
    assert outcome() == (["1", "2"], ["not json"])


def test_lite_export_of_more_than_the_store_could_ever_hold():
    _, outcome = lite_export("a", "x" * 200_000, "b")
    assert outcome() == (["a", "b"], ["x" * 200_000])


@pytest.mark.parametrize(
    "where", [(export_messages, "_convert"), (TopicLog, "append")], ids=["read", "publish"]
)
def test_lite_export(plant, where):
    plant(*where)
    _, outcome = lite_export("a", "poison", "b")
    assert outcome() == (["a", "b"], ["poison"])


def test_a_message_is_not_blamed_when_the_machine_runs_out_of_something(plant, monkeypatch):
    plant(TopicLog, "append", OSError)
    _, outcome = lite_export("a", "poison", "b")
    assert outcome() == ([], [])
    monkeypatch.undo()
    assert outcome() == (["a", "poison", "b"], [])
