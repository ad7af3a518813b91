import json

import pytest
from google.protobuf import descriptor_pb2, timestamp_pb2

from pubsim.core.errors import AlreadyExists, FailedPrecondition, InvalidArgument
from tests.support.connectors import ERROR_ATTRIBUTE, TABLE, Exporting, declare, query
from tests.support.schemas import Rows, avro, commit, create, record

KIND = "bigquery_config"
ACTIVE, MISMATCH = ("ACTIVE", "ACTIVE"), ("RESOURCE_ERROR", "SCHEMA_MISMATCH")


@pytest.fixture
def api(tmp_path):
    return Exporting(tmp_path, Rows())


def export(api, topic=None, fields=None, **config):
    topic = topic or api.topic()
    return topic, api.subscription(
        topic, bigquery_config={"table": "shop:sales.orders", **config}, **fields or {}
    )


@pytest.mark.parametrize(("kind", "stored"), [("BYTES", b"[1]"), ("STRING", "[1]"), ("JSON", "[1]")])
def test_raw_data_with_metadata(api, kind, stored):
    declare(
        api,
        data=kind,
        subscription_name="STRING",
        message_id="STRING",
        publish_time="TIMESTAMP",
        attributes="JSON",
    )
    topic, name = export(api, write_metadata=True)
    (message_id,) = api.publish(topic, "[1]", key="k", a="b")
    assert query(api) == [
        (stored, name, message_id, "2027-01-15T08:00:00.000000Z", '{"a": "b", "ordering_key": "k"}')
    ]
    assert api.backlog(name) == 0


@pytest.mark.parametrize(
    ("column", "good", "stored", "bad"),
    [
        ("STRING", '"é"', "é", "1"),
        ("STRING", "null", None, r'"\ud800"'),
        ("BYTES", '"/w=="', b"\xff", '"!"'),
        ("INT64", '"-9223372036854775808"', -(2**63), "9223372036854775808"),
        ("INT64", "2.0", 2, "2.5"),
        ("INT64", "3", 3, "1e999999999"),
        ("FLOAT64", "0.1", 0.1, "true"),
        ("FLOAT64", '"NaN"', "NaN", "NaN"),
        ("BOOL", "false", 0, "0"),
        ("NUMERIC", "12345678901234567890.123456789", "12345678901234567890.123456789", "1e29"),
        ("TIMESTAMP", '"2027-01-01 02:00:00+02:00"', "2027-01-01T00:00:00.000000Z", '"noon"'),
        ("TIMESTAMP", "1000001", "1970-01-01T00:00:01.000001Z", "9000000000000000000"),
        ("TIMESTAMP", '"2027-1-5 8:00:00.5-3:30"', "2027-01-05T11:30:00.500000Z", '"1701010112345678"'),
        ("TIMESTAMP", '"2027-01-01 09:00:00 Asia/Tokyo"', "2027-01-01T00:00:00.000000Z", '"2027-01-01 A/B"'),
        ("TIMESTAMP", '"2027-01-01"', "2027-01-01T00:00:00.000000Z", '"2027-01-01T00:00:00.123456789Z"'),
        ("DATETIME", '"2027-01-01 02:00:00"', "2027-01-01T02:00:00", '"2027-01-01T02:00:00+02:00"'),
        ("DATETIME", "142646670379712519", "2027-02-03T04:05:06.000007", "1000001"),
        ("TIME", "17521704967", "04:05:06.000007", "-1"),
        ("INTERVAL", '"1-2 3 4:5:6.5"', "1-2 3 4:5:6.5", '"P1D"'),
        ("BIGINT", "1", 1, '"1_0"'),
        ("FLOAT64", '"1e3"', 1000.0, '"1_0"'),
        ("NUMERIC", "-1e-20", "0", '" 1"'),
        ({"type": "NUMERIC", "precision": "4", "scale": "2"}, "12.345", "12.35", "99.995"),
        ({"type": "NUMERIC", "precision": 2, "roundingMode": "ROUND_HALF_EVEN"}, "2.5", "2", "100"),
        ({"type": "STRING", "maxLength": "2"}, '"éé"', "éé", '"abc"'),
        ("DATE", '"2027-1-5"', "2027-01-05", '"20270105"'),
        ("DATE", "1", "1970-01-02", '"2027-02-30"'),
        ("TIME", '"08:30:00"', "08:30:00", '"25:00:00"'),
        ("JSON", '"[1]"', "[1]", '"[1"'),
        ("JSON", r'"{\"a\": 1}"', '{"a": 1}', '{"a": 1}'),
        ("JSON", '"1"', "1", "1"),
        ({"type": "INT64", "mode": "REQUIRED"}, "1", 1, "null"),
        ({"type": "INT64", "mode": "REPEATED"}, "[1, 2]", "[1,2]", "[1, null]"),
        (
            {"type": "RECORD", "fields": [{"name": "a", "type": "BYTES"}]},
            '{"A": "AA"}',
            '{"a":"AA=="}',
            '{"b": 1}',
        ),
    ],
)
def test_table_schema_converts_or_refuses_each_type(api, column, good, stored, bad):
    declare(api, value=column)
    topic, name = export(api, use_table_schema=True)
    api.publish(topic, f'{{"value": {bad}}}', f'{{"VALUE": {good}}}')
    assert (query(api), api.backlog(name)) == ([(stored,)], 1)


def test_a_record_that_is_no_object_is_refused_by_its_path(api):
    declare(api, box={"type": "RECORD", "fields": [{"name": "part", **PART}]})
    topic, name = export(api, use_table_schema=True)
    api.publish(topic, '{"box": {"part": 1}}')
    reason = api.cloud.pubsub.subscriptions.get(name).backlog.last_error
    assert reason == "the field 'box.part' is not an object"


@pytest.mark.parametrize(
    "data", ["plain", "[]", "[" * 100_000, '{"_CHANGE_TYPE": "UPSERT"}', r'{"\ud800": 1}']
)
def test_what_is_no_row_is_dead_lettered_with_the_reason(api, data):
    declare(api, id="INT64")
    dead = api.topic("dead")
    graveyard = api.subscription(dead, "graveyard")
    topic, name = export(
        api, None, {"dead_letter_policy": {"dead_letter_topic": dead}}, use_table_schema=True
    )
    api.publish(topic, data)
    (received,) = api.pull(graveyard)
    assert received.message.attributes[ERROR_ATTRIBUTE]
    assert (api.state(name, KIND), query(api)) == (ACTIVE, [])


@pytest.mark.parametrize("cycle", [True, False])
def test_dead_letters_that_come_back_or_cannot_leave_do_not_spin(api, cycle):
    declare(api, data="JSON")
    topic, dead = api.topic(), api.topic("dead")
    _, name = export(api, topic, {"dead_letter_policy": {"dead_letter_topic": topic if cycle else dead}})
    api.call("DeleteTopic", topic=dead)
    api.publish(topic, "plain")
    api.advance(10)
    assert 5 < api.cloud.pubsub.subscriptions.get(name).backlog.stats.nacked < 50
    assert (api.backlog(name), api.state(name, KIND)) == (1, MISMATCH)


@pytest.mark.parametrize("mend", ["column", "setting"])
def test_unknown_field_waits_in_the_backlog_until_it_is_mended(api, mend):
    declare(api, id="INT64")
    topic, name = export(api, use_table_schema=True)
    api.publish(topic, '{"id": 1, "extra": 5}', '{"id": 2}')
    api.advance(3600)
    assert (query(api), api.state(name, KIND)) == ([(2,)], MISMATCH)
    if mend == "column":
        declare(api, id="INT64", extra="INT64")
    else:
        changes = {"name": name, KIND: {"drop_unknown_fields": True}}
        api.call(
            "UpdateSubscription", subscription=changes, update_mask={"paths": [f"{KIND}.drop_unknown_fields"]}
        )
    assert query(api) == ([(2, None), (1, 5)] if mend == "column" else [(2,), (1,)])
    assert api.state(name, KIND) == ACTIVE


def test_bad_message_holds_back_its_key_and_nothing_is_written_twice(api):
    declare(api, id="INT64")
    topic, name = export(api, None, {"enable_message_ordering": True}, use_table_schema=True)
    api.publish(topic, '{"id": 1}', '{"id": "x"}', '{"id": 3}', key="a")
    api.publish(topic, '{"id": 4}', key="b")
    api.advance(600)
    assert (query(api), api.backlog(name)) == ([(1,), (4,)], 2)
    declare(api, id="INT64", more="INT64")
    assert query(api) == [(1, None), (4, None)]


def test_key_goes_on_in_order_after_a_dead_letter(api):
    declare(api, id="INT64")
    fields = {"enable_message_ordering": True, "dead_letter_policy": {"dead_letter_topic": api.topic("dead")}}
    topic, name = export(api, None, fields, use_table_schema=True)
    api.publish(topic, '{"id": 1}', '{"id": "x"}', '{"id": 3}', key="a")
    api.publish(topic, '{"id": 4}', key="a")
    api.advance(2)
    assert (query(api), api.backlog(name)) == ([(1,), (3,), (4,)], 0)


def test_avro_topic_schema_fills_columns_by_name(api):
    when = {"type": "long", "logicalType": "timestamp-millis"}
    topic = api.schema_topic(record("Order", id="long", when=when, tags={"type": "map", "values": "int"}))
    _, name = export(api, topic, use_topic_schema=True)
    declare(api, id="INT64", when="TIMESTAMP")
    api.publish(topic, '{"id": 1, "when": 1500, "tags": {"a": 2}}')
    assert api.state(name, KIND) == MISMATCH
    pair = [{"name": "key", "type": "STRING"}, {"name": "value", "type": "INT64"}]
    declare(api, id="INT64", when="TIMESTAMP", tags={"type": "RECORD", "mode": "REPEATED", "fields": pair})
    assert query(api) == [(1, "1970-01-01T00:00:01.500000Z", '[{"key":"a","value":2}]')]


def test_protobuf_topic_schema_fills_columns_by_name(api):
    definition = 'syntax = "proto3"; message Order { int64 id = 1; string name = 2; bool extra = 3; }'
    topic = api.schema_topic(definition, "PROTOCOL_BUFFER", "BINARY")
    declare(api, id="INT64", name="STRING")
    export(api, topic, use_topic_schema=True, drop_unknown_fields=True)
    api.publish(topic, "\x08\x07\x12\x01a")
    assert query(api) == [(7, "a")]


SIZE = {"type": "enum", "name": "Size", "symbols": ["SMALL", "LARGE"]}
DURATION = {"type": "fixed", "name": "Span", "size": 12, "logicalType": "duration"}
PART = {"type": "RECORD", "fields": [{"name": "size", "type": "INT64"}]}
DECIMAL = {"type": "bytes", "logicalType": "decimal", "scale": 1}
ONE_BYTE = DECIMAL | {"type": "fixed", "name": "Price", "size": 1}


@pytest.mark.parametrize(
    ("field", "value", "column", "stored", "unfit"),
    [
        (SIZE, "LARGE", "INT64", 1, "STRING"),
        (["null", "string"], {"string": "7"}, "NUMERIC", "7", "INT64"),
        ("long", 7, "INT64", 7, "TIMESTAMP"),
        ("int", 7, "INT64", 7, {"type": "INT64", "mode": "REPEATED"}),
        ({"type": "long", "logicalType": "local-timestamp-micros"}, 7, "INT64", 7, "DATETIME"),
        ({"type": "string", "logicalType": "uuid"}, "none", "STRING", "none", "BYTES"),
        # Avro ignores a logical type that does not suit the type under it.
        ({"type": "string", "logicalType": "date"}, "soon", "STRING", "soon", "INT64"),
        ({"type": "long", "logicalType": "time-millis"}, 1500, "INT64", 1500, "TIME"),
        ([{"type": "null"}, {"type": "string"}], {"string": "a"}, "STRING", "a", "INT64"),
        ({"type": "int", "logicalType": "time-millis"}, 1500, "TIME", "00:00:01.500000", "INT64"),
        ("bytes", "\x00\xa2\x2f\x4d\xff", "NUMERIC", "-3", "STRING"),
        (DECIMAL | {"precision": 2}, "\x04\xd2", "NUMERIC", "123.4", "BYTES"),
        (DECIMAL, "\x04\xd2", "BYTES", b"\x04\xd2", "NUMERIC"),
        (DECIMAL | {"precision": 2, "scale": 3}, "\x04", "BYTES", b"\x04", "NUMERIC"),
        (ONE_BYTE | {"precision": 2}, "\xff", "NUMERIC", "-0.1", "BYTES"),
        (ONE_BYTE | {"precision": 3}, "\xff", "BYTES", b"\xff", "NUMERIC"),
        ({"type": "fixed", "name": "Nothing", "size": 0}, "", "BYTES", b"", "STRING"),
        ([SIZE | {"default": "OTHER"}], {"shop.Size": "LARGE"}, "INT64", 1, "STRING"),
        (DURATION, "\x0e\0\0\0\x03\0\0\0\x3c\xf0\0\0", "INTERVAL", "1-2 3 0:1:1.5", "BYTES"),
        (record("Part", size=SIZE), {"size": "LARGE"}, PART, '{"size":1}', "JSON"),
        (
            {"type": "array", "items": record("Part", size=SIZE)},
            [{"size": "SMALL"}],
            {**PART, "mode": "REPEATED"},
            '[{"size":0}]',
            {"type": "RECORD", "mode": "REPEATED", "fields": [{"name": "other", "type": "INT64"}]},
        ),
    ],
)
def test_avro_type_goes_only_to_the_columns_that_production_allows(api, field, value, column, stored, unfit):
    # A named type is defined where it is first used, and from then on referred to.
    again = field["name"] if isinstance(field, dict) and "name" in field else "null"
    topic = api.schema_topic(
        record("shop.Order", value=field, again=["null", again][: 1 + (again != "null")])
    )
    declare(api, value=unfit, again=column)
    with pytest.raises(InvalidArgument, match="Incompatible schema"):
        export(api, topic, use_topic_schema=True)
    declare(api, value=column, again=column if again != "null" else "BOOL")
    _, name = export(api, topic, use_topic_schema=True)
    api.publish(topic, json.dumps({"value": value, "again": None}))
    assert (query(api), api.state(name, KIND)) == ([(stored, None)], ACTIVE)


def test_an_avro_type_may_be_referred_to_by_an_object(api):
    topic = api.schema_topic(record("shop.Order", first=SIZE, second={"type": "Size", "doc": "Again"}))
    declare(api, first="INT64", second="INT64")
    export(api, topic, use_topic_schema=True)
    api.publish(topic, '{"first": "SMALL", "second": "LARGE"}')
    assert query(api) == [(0, 1)]


@pytest.mark.parametrize(
    ("naming", "label"),
    [({"namespace": ""}, "Size"), ({"name": ".Size"}, "Size"), ({"namespace": None}, "shop.Size")],
)
def test_an_avro_type_keeps_its_namespace(api, naming, label):
    topic = api.schema_topic(record("shop.Order", first=["null", SIZE | naming], second=["null", "Size"]))
    declare(api, first="INT64", second="INT64")
    export(api, topic, use_topic_schema=True)
    api.publish(topic, json.dumps({"first": {label: "SMALL"}, "second": {label: "LARGE"}}))
    assert query(api) == [(0, 1)]


@pytest.mark.parametrize(
    "schema",
    [
        (record(tags={"type": "map", "values": "int"}), "AVRO"),
        ('syntax = "proto3"; message Order { map<string, int32> tags = 1; }', "PROTOCOL_BUFFER"),
    ],
)
@pytest.mark.parametrize(
    ("members", "stored"),
    [
        ({"key": "STRING", "value": "INT64", "note": "STRING"}, '[{"key":"a","value":2,"note":null}]'),
        ({"key": "STRING"}, '[{"key":"a"}]'),
    ],
)
def test_a_maps_column_may_have_other_members(api, schema, members, stored):
    fields = [{"name": name, "type": kind} for name, kind in members.items()]
    declare(api, tags={"type": "RECORD", "mode": "REPEATED", "fields": fields})
    topic, _ = export(api, api.schema_topic(*schema), use_topic_schema=True, drop_unknown_fields=True)
    api.publish(topic, '{"tags": {"a": 2}}')
    assert query(api) == [(stored,)]


def test_a_protobuf_timestamp_may_have_a_part_that_is_zero(api):
    files = descriptor_pb2.FileDescriptorSet()
    timestamp_pb2.DESCRIPTOR.CopyToProto(files.file.add())
    file = files.file.add(name="order.proto", syntax="proto3", dependency=[files.file[0].name])
    at = {"name": "at", "number": 1, "label": "LABEL_OPTIONAL", "type_name": ".google.protobuf.Timestamp"}
    file.message_type.add(name="Order", field=[at])
    compiled = {"root_message": "Order", "compiled_bytes": files.SerializeToString()}
    name = create(api, {"type": "PROTOCOL_BUFFER", "compiled_proto_schema": compiled}).name
    declare(api, at="TIMESTAMP")
    topic = api.topic(schema_settings={"schema": name, "encoding": "JSON"})
    export(api, topic, use_topic_schema=True)
    moments = ["2027-01-01T00:00:00.000000Z", "1970-01-01T00:00:00.500000Z"]
    api.publish(topic, *(json.dumps({"at": moment}) for moment in moments))
    assert query(api) == [(moment,) for moment in moments]


def test_a_proto3_field_that_is_not_set_is_null(api):
    fields = "string at = 1; int32 n = 2; bool on = 3; optional int32 given = 4; map<int32, int32> by = 5;"
    topic = api.schema_topic(f'syntax = "proto3"; message Order {{ {fields} }}', "PROTOCOL_BUFFER")
    pair = [{"name": "key", "type": "INT64"}, {"name": "value", "type": "INT64"}]
    by = {"type": "RECORD", "mode": "REPEATED", "fields": pair}
    declare(api, at="TIMESTAMP", n="INT64", on="BOOL", given="INT64", by=by)
    export(api, topic, use_topic_schema=True)
    api.publish(topic, '{"given": 0, "by": {"0": 0}}')
    assert query(api) == [(None, None, None, 0, '[{"key":0,"value":0}]')]


def test_a_field_that_a_new_revision_adds_fails_only_its_messages(api):
    topic = api.schema_topic(record(id="int"))
    declare(api, id="INT64")
    _, name = export(api, topic, use_topic_schema=True)
    commit(api, "projects/shop/schemas/order", avro(record(id="int", note={"type": "string", "default": ""})))
    api.publish(topic, '{"id": 1, "note": ""}', '{"id": 2}')
    assert (query(api), api.backlog(name), api.state(name, KIND)) == ([(2,)], 1, MISMATCH)


def test_a_message_whose_revision_is_deleted_is_not_written(api):
    topic = api.schema_topic(record(id="int"))
    _, name = export(api, topic, use_topic_schema=True)
    first = api.call("GetSchema", name="projects/shop/schemas/order")
    api.publish(topic, '{"id": 1}')
    commit(api, first.name, avro(record(id="int")))
    api.publish(topic, '{"id": 2}')
    api.call("DeleteSchemaRevision", name=f"{first.name}@{first.revision_id}")
    declare(api, id="INT64")
    assert (query(api), api.backlog(name)) == ([(2,)], 1)
    assert "has been deleted" in api.cloud.pubsub.subscriptions.get(name).backlog.last_error


@pytest.mark.parametrize("option", ["use_table_schema", "use_topic_schema"])
def test_a_large_message_is_parsed_outside_the_server(api, option, monkeypatch):
    topic = api.schema_topic(record(id="string", padding="string"))
    declare(api, id="NUMERIC")
    _, name = export(api, topic, drop_unknown_fields=True, **{option: True})
    monkeypatch.delattr("pubsim.connectors.tables.rows.fitted")
    api.publish(topic, *(json.dumps({"id": key, "padding": "x" * 300_000}) for key in ("one", "2")))
    assert query(api) == [("2",)]
    assert "'id' is not a valid NUMERIC" in api.cloud.pubsub.subscriptions.get(name).backlog.last_error


def test_change_with_a_lower_sequence_number_has_no_effect(api):
    declare(api, ["id"], id="INT64", name="STRING")
    topic, name = export(api, use_table_schema=True)

    def change(how, sequence, key=1):
        fields = {"_CHANGE_TYPE": how, "_CHANGE_SEQUENCE_NUMBER": sequence, "id": key, "name": sequence}
        api.publish(topic, json.dumps(fields))
        return [name for _, name in query(api)]

    assert [change("UPSERT", number) for number in ("10/a", "F/FF", "10/0A")] == [
        ["10/a"],
        ["10/a"],
        ["10/0A"],
    ]
    assert [change("DELETE", "11"), change("UPSERT", "10/B"), change("UPSERT", "1", key=2)] == [[], [], ["1"]]
    assert (change("UPSERT", "later"), api.backlog(name)) == (["1"], 1)
    query(api, f'DROP TABLE "{TABLE}"')
    api.publish(topic, '{"id": 3}')
    assert change("UPSERT", "0") == [None, "0"]


def test_change_types_act_by_primary_key(api):
    declare(api, ["id"], id="INT64", name="STRING")
    topic, _ = export(api, use_table_schema=True)
    changes = [("UPSERT", 1, "a"), ("UPSERT", 2, "b"), ("UPSERT", 1, "c"), ("DELETE", 2, None)]
    api.publish(
        topic, *(json.dumps({"_CHANGE_TYPE": how, "id": key, "name": name}) for how, key, name in changes)
    )
    assert query(api) == [(1, "c")]


@pytest.mark.parametrize("option", ["use_table_schema", "use_topic_schema"])
@pytest.mark.parametrize("drop_unknown", [True, False])
def test_pseudocolumns_may_be_in_any_case(api, option, drop_unknown):
    topic = api.schema_topic(record(id="int", _change_type="string", _Change_Sequence_Number="string"))
    declare(api, ["id"], id="INT64")
    export(api, topic, drop_unknown_fields=drop_unknown, **{option: True})
    for key, how, sequence in [
        (1, "UPSERT", "2"),
        (2, "UPSERT", "2"),
        (1, "DELETE", "1"),
        (2, "DELETE", "3"),
    ]:
        api.publish(topic, json.dumps({"id": key, "_change_type": how, "_Change_Sequence_Number": sequence}))
    assert query(api) == [(1,)]


def test_a_change_type_that_is_an_enum_is_not_taken_for_an_insert(api):
    change = {"type": "enum", "name": "Change", "symbols": ["DELETE", "UPSERT"]}
    topic = api.schema_topic(record(id="int", _CHANGE_TYPE=change))
    declare(api, ["id"], id="INT64")
    _, name = export(api, topic, use_topic_schema=True)
    api.publish(topic, '{"id": 1, "_CHANGE_TYPE": "DELETE"}')
    assert (query(api), api.state(name, KIND)) == ([], MISMATCH)


@pytest.mark.parametrize(
    ("old", "value", "unfit", "fit"),
    [
        ("STRING", "2027-01-05", {"type": "STRING", "mode": "REPEATED"}, "DATE"),
        ("STRING", "[1]", PART, "JSON"),
        ("STRING", "soon", "TIMESTAMP", {"type": "STRING", "maxLength": 4}),
        (
            PART,
            {"size": 1},
            {"type": "RECORD", "fields": [{"name": "size", "type": "JSON"}]},
            {"type": "RECORD", "fields": [*PART["fields"], {"name": "other", "type": "JSON"}]},
        ),
        (PART, {"size": 1}, {"type": "RECORD", "fields": [{"name": "other", "type": "JSON"}]}, PART),
    ],
)
def test_a_column_changes_only_to_a_type_that_its_rows_fit(api, old, value, unfit, fit):
    declare(api, value=old)
    topic, _ = export(api, use_table_schema=True)
    api.publish(topic, json.dumps({"value": value}), "{}")
    with pytest.raises(FailedPrecondition, match="drop the table first"):
        declare(api, value=unfit)
    declare(api, value=fit)
    assert len(json.loads(api.connectors.tables.page(TABLE, 0, 10))["rows"]) == 2


@pytest.mark.parametrize(
    ("old", "value", "new", "stored"),
    [
        ("STRING", "2027-1-5", "DATE", "2027-01-05"),
        ("DATE", "2027-01-05", "TIMESTAMP", "2027-01-05T00:00:00.000000Z"),
        (
            PART,
            {"size": 1},
            {"type": "RECORD", "fields": [{"name": "SIZE", "type": "NUMERIC"}]},
            '{"SIZE":"1"}',
        ),
    ],
)
def test_rows_take_the_form_of_a_changed_column(api, old, value, new, stored):
    declare(api, value=old)
    api.publish(export(api, use_table_schema=True)[0], *[json.dumps({"value": value})] * 2)
    declare(api, value=new)
    assert query(api) == [(stored,)] * 2


def test_a_refused_change_leaves_every_row_as_it_was(api):
    declare(api, data="STRING")
    api.publish(export(api)[0], "2027-1-5", "soon")
    with pytest.raises(FailedPrecondition):
        declare(api, data="DATE")
    assert query(api) == [("2027-1-5",), ("soon",)]


@pytest.mark.parametrize(
    "columns",
    [{"other": "STRING"}, {"data": "INT64"}, {"data": "STRING", "id": {"type": "INT64", "mode": "REQUIRED"}}],
)
def test_missing_or_unfit_table_loses_nothing_and_heals(api, columns):
    topic, name = export(api, fields={"dead_letter_policy": {"dead_letter_topic": api.topic("dead")}})
    api.publish(topic, "a")
    assert api.state(name, KIND) == ("RESOURCE_ERROR", "NOT_FOUND")
    declare(api, **columns)
    assert api.state(name, KIND) == MISMATCH
    declare(api, data="STRING")
    assert (api.state(name, KIND), query(api)) == (ACTIVE, [("a",)])


def test_unwritable_file_loses_nothing_and_heals(api):
    declare(api, data="STRING")
    topic, name = export(api)
    query(api, f"""CREATE TRIGGER no BEFORE INSERT ON "{TABLE}" BEGIN SELECT RAISE(ABORT, 'no'); END""")
    api.publish(topic, "a")
    assert (api.state(name, KIND)[0], api.backlog(name)) == ("RESOURCE_ERROR", 1)
    query(api, f'DROP TABLE "{TABLE}"')
    api.wait(1)
    assert (api.state(name, KIND), query(api)) == (ACTIVE, [("a",)])


def test_names_stay_text(api):
    name = "cafe\u0301' -- select"
    declare(api, **{name: "STRING", "data": "STRING"})
    api.publish(export(api)[0], "'); DROP TABLE x")
    assert query(api, f'SELECT "{name}", data FROM "{TABLE}"') == [(None, "'); DROP TABLE x")]


def test_restart_keeps_tables_and_reset_drops_only_those(api, tmp_path):
    declare(api, data="STRING")
    topic, _ = export(api)
    query(api, "CREATE TABLE mine (a)")
    restarted = Exporting(tmp_path, api.cloud.journal)
    restarted.publish(topic, "a")
    assert query(api) == [("a",)]
    with pytest.raises(FailedPrecondition, match="drop the table first"):
        declare(restarted, data="BYTES")
    restarted.cloud.reset()
    assert query(api, "SELECT name FROM sqlite_master") == [("mine",)]


def test_writer_needs_its_grant(tmp_path):
    api, writer = Exporting.enforcing(tmp_path), "writer@shop.iam.gserviceaccount.com"
    declare(api, data="STRING")
    topic, name = export(api, service_account_email=writer)
    api.publish(topic, "a")
    api.grant("roles/bigquery.dataEditor")
    assert (api.state(name, KIND)[1], query(api)) == ("PERMISSION_DENIED", [])
    api.grant("roles/bigquery.dataEditor", writer)
    assert query(api) == [("a",)]


@pytest.mark.parametrize(
    "columns",
    [
        {},
        {"a": "TEXT"},
        {'a"': "STRING"},
        {"a": "STRING", "A": "STRING"},
        {"a": "RECORD"},
        {"a": {"type": "INT64", "maxLength": 1}},
        {"a": {"type": "STRING", "maxLength": "many"}},
        {"a": {"type": "NUMERIC", "precision": 1, "scale": 2}},
        {"a": {"type": "BOOL", "mode": "x"}},
    ],
)
def test_bad_schema_is_refused(api, columns):
    with pytest.raises(InvalidArgument):
        declare(api, **columns)


def test_names_that_differ_only_in_case_are_refused(api):
    declare(api, data="STRING")
    with pytest.raises(AlreadyExists):
        api.connectors.tables.declare("shop.sales.ORDERS", [{"name": "a", "type": "STRING"}])


@pytest.mark.parametrize(
    "config", [{"table": "orders"}, {"table": 'a.b.c"'}, {"use_topic_schema": True, "use_table_schema": True}]
)
def test_bad_config_is_refused(api, config):
    with pytest.raises(InvalidArgument):
        export(api, **config)


def test_bigtable_is_checked_and_keeps_its_messages(api, caplog):
    topic = api.topic()
    with pytest.raises(InvalidArgument):
        api.subscription(topic, bigtable_config={"table": "orders"})
    name = api.subscription(topic, bigtable_config={"table": "projects/shop/instances/a/tables/b"})
    api.publish(topic, "a")
    assert (api.backlog(name), caplog.text.count("not simulated")) == (1, 1)
