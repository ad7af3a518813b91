import io
import json
from contextlib import suppress
from datetime import UTC, datetime
from decimal import Decimal

import avro.io as apache_io
import avro.schema as apache_schema
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pubsim import wire
from pubsim.core.errors import FailedPrecondition, InvalidArgument
from pubsim.pubsub.schemas.avro import AvroDefinition
from pubsim.pubsub.schemas.definition import Mismatch
from pubsim.pubsub.schemas.revision import JSON
from tests.support.schemas import PARENT, avro, commit, create, decoded, record, refusal_of

SUIT = {"type": "enum", "name": "Suit", "symbols": ["HEART", "SPADE"]}
PAIR = {"type": "fixed", "name": "Pair", "size": 2}
CHAIN = record("Link", next=["null", "Link"])


def array(items):
    return {"type": "array", "items": items}


def long(value):
    return wire.varint(value << 1 ^ value >> 63)


EVERYTHING = record(
    flag="boolean",
    small="int",
    big="long",
    real="double",
    raw="bytes",
    words=array("string"),
    counts={"type": "map", "values": "int"},
    suit=SUIT,
    pair=PAIR,
    maybe=["null", "string", "Order"],
)
INTS = st.integers(-(2**31), 2**31 - 1)
VALUES = st.deferred(
    lambda: st.fixed_dictionaries(
        {
            "flag": st.booleans(),
            "small": INTS,
            "big": st.integers(-(2**63), 2**63 - 1),
            "real": st.floats(allow_nan=False),
            "raw": st.binary(),
            "words": st.lists(st.text(max_size=80), max_size=3),
            "counts": st.dictionaries(st.text(), INTS, max_size=3),
            "suit": st.sampled_from(SUIT["symbols"]),
            "pair": st.binary(min_size=2, max_size=2),
            "maybe": st.none() | st.text() | VALUES,
        }
    )
)


def as_row(value):
    maybe = as_row(value["maybe"]) if isinstance(value["maybe"], dict) else value["maybe"]
    counts = [{"key": key, "value": count} for key, count in value["counts"].items()]
    return {**value, "suit": SUIT["symbols"].index(value["suit"]), "maybe": maybe, "counts": counts}


@given(VALUES, st.integers(0), st.binary(min_size=1, max_size=1))
def test_what_apaches_writer_makes_is_taken_whole_and_whatever_is_taken_can_be_read(value, position, byte):
    stream, definition = io.BytesIO(), AvroDefinition(json.dumps(EVERYTHING))
    writer = apache_io.DatumWriter(apache_schema.parse(json.dumps(EVERYTHING)))
    writer.write(value, apache_io.BinaryEncoder(stream))
    data = stream.getvalue()
    definition.check_binary(data)
    assert definition.decode(data, False) == as_row(value)
    cut = position % len(data)
    for broken in (data[:cut], data + byte):
        with pytest.raises(Mismatch):
            definition.check_binary(broken)
    changed = data[:cut] + byte + data[cut + 1 :]
    with suppress(Mismatch):
        definition.check_binary(changed)
        assert definition.decode(changed, False).keys() == value.keys()


@pytest.mark.parametrize(
    ("schema", "data", "complaint"),
    [
        ("int", b"\x02\x00", "1 bytes follow"),
        ("int", long(2**31), "out of range"),
        ("long", b"\xff" * 9 + b"\x02", "64 bits"),
        ("long", b"\x80" * 1000, "64 bits"),
        ("boolean", b"\x02", "0 or 1"),
        ("double", b"\0" * 7, "ends too soon"),
        (record(note="string"), b"\x02\xff", "note: a string is not valid UTF-8"),
        ("string", long(-1), "length of -1"),
        ("bytes", long(2**60), "is declared"),
        (SUIT, long(-1), "no symbol -1"),
        (SUIT, long(2), "no symbol 2"),
        (["null", "int"], long(-1) + b"\0", "no branch -1"),
        (["null", "int"], long(2), "no branch 2"),
        (array("int"), long(-1) + long(2) + b"\x02\x00\x00", "declared size"),
        (array("double"), long(90_000) + b"\0", "ends too soon"),
        (array("null"), long(10**9) + b"\0", "far more values"),
        (array(array("null")), long(1000) + (long(1000) + b"\0") * 1000 + b"\0", "far more values"),
        (CHAIN, b"\x02" * 100_000 + b"\0", "nested more than 100"),
    ],
    ids=range(18),
)
def test_binary_that_is_refused(api, schema, data, complaint):
    assert complaint in refusal_of(api, avro(schema), data, "BINARY")


@pytest.mark.parametrize(
    ("schema", "data"),
    [
        ("int", long(-(2**31))),
        (array("int"), long(-2) + long(2) + b"\x02\x04" + long(1) + b"\x06\x00"),
        (array("null"), long(1000) + b"\0"),
        (CHAIN, b"\x02" * 98 + b"\0"),
        (record(), b""),
    ],
    ids=range(5),
)
def test_binary_that_is_taken(api, schema, data):
    assert refusal_of(api, avro(schema), data, "BINARY") is None


def test_records_that_double_at_each_level_cannot_stall_the_check(api):
    schema = record("R0", nothing="null")
    for level in range(1, 60):
        schema = record(f"R{level}", left=schema, right=f"R{level - 1}")
    assert "far more values" in refusal_of(api, avro(schema), b"", "BINARY")


@pytest.mark.parametrize(
    ("schema", "text", "complaint"),
    [
        (record(id="int"), '{"id": 1} x', "not valid JSON"),
        (record(id="int"), '{"id": 1, "extra": 2}', "no field 'extra'"),
        (record(id={"type": "int", "default": 0}), "{}", "id is missing"),
        (record(note=["null", "string"]), '{"note": "x"}', '{"string": ...}'),
        (["int", "string"], "null", "tagged"),
        ("int", "2147483648", "range of int"),
        ("int", "true", "whole number"),
        ("long", "1.0", "whole number"),
        ("double", "NaN", "not valid JSON"),
        ("float", "1e39", "range of float"),
        ("string", r'"\ud800"', "surrogate"),
        ("bytes", r'"\u0100"', "u00ff"),
        (PAIR, '"abc"', "2 bytes"),
        (SUIT, '"CLUB"', "symbol of Suit"),
        (array("int"), "[" * 100_000, "nested more than"),
        (CHAIN, '{"next":{"Link":' * 200 + '{"next":null}' + "}}" * 200, "nested more than"),
    ],
    ids=range(16),
)
def test_json_that_is_refused(api, schema, text, complaint):
    assert complaint in refusal_of(api, avro(schema), text.encode(), "JSON")


def test_json_decodes_to_the_values_that_binary_would(api):
    schema = record(
        "shop.Order",
        at=["null", {"type": "long", "logicalType": "timestamp-millis"}],
        price={"type": "bytes", "logicalType": "decimal", "precision": 4, "scale": 2},
        suit=["string", SUIT],
        again=["null", "Suit"],
        ratio={"type": "double", "default": "not validated"},
    )
    suit = {"shop.Suit": "HEART"}
    text = json.dumps({"ratio": 1, "at": {"long": 1000}, "price": "\x00\xff", "suit": suit, "again": suit})
    assert decoded(api, avro(schema), text.encode(), "JSON") == {
        "at": datetime.fromtimestamp(1, UTC),
        "price": Decimal("2.55"),
        "suit": 0,
        "again": 0,
        "ratio": 1.0,
    }


@pytest.mark.parametrize(
    ("union", "text", "encoded"),
    [
        ([record("Sale", id="int"), record("Refund", id="int")], '{"Refund": {"id": 3}}', long(3)),
        (["int", "long"], '{"long": 3}', long(3)),
        (["double", "float"], '{"float": 0}', bytes(4)),
        ([SUIT, "string"], '{"string": "HEART"}', long(5) + b"HEART"),
        ([record("Empty"), {"type": "map", "values": "int"}], '{"map": {}}', long(0)),
    ],
)
def test_json_becomes_binary_with_its_union_branch_kept(api, union, text, encoded):
    [revision] = api.cloud.pubsub.schemas.get(create(api, avro(union)).name).revisions
    assert revision.avro_binary(text.encode(), JSON) == long(1) + encoded


def test_a_value_outside_its_logical_type_fails_only_that_export(api):
    with pytest.raises(Mismatch, match="logical type"):
        decoded(
            api, avro(record(at={"type": "long", "logicalType": "timestamp-millis"})), long(2**62), "BINARY"
        )


@pytest.mark.parametrize(
    ("definition", "complaint"),
    [
        ("{", "not valid JSON"),
        ("7", "expected an object"),
        ("[" * 100_000, "nested more than"),
        ("[" * 200 + "]" * 200, "nested more than"),
        (record(id="integer"), "id: unknown type 'integer'"),
        (record("no-dashes"), "expected a name"),
        (record(a=SUIT, b=SUIT), "already defined"),
        (record(itself="Order"), "always holds itself"),
        ({"type": "record", "name": "A"}, '"fields" is missing'),
        ({"type": "record", "name": "A", "fields": [{"name": "a", "type": "int"}] * 2}, "two fields"),
        ({**SUIT, "symbols": ["A", "A"]}, "repeats a symbol"),
        ({**PAIR, "size": -1}, "size of Pair"),
        (["int", "int"], "names a type twice"),
        (["int", ["null"]], "another union"),
    ],
    ids=range(14),
)
def test_definitions_that_are_refused(api, definition, complaint):
    schema = {"type": "AVRO", "definition": definition} if isinstance(definition, str) else avro(definition)
    with pytest.raises(InvalidArgument, match=f"AVRO schema definition is not valid: .*{complaint}"):
        api.call("ValidateSchema", parent=PARENT, schema=schema)


def test_a_definition_saved_on_windows_is_taken(api):
    text = "\ufeff" + json.dumps(record(id="int"), indent=2).replace("\n", "\r\n")
    assert refusal_of(api, {"type": "AVRO", "definition": text}, b"\x02", "BINARY") is None


@pytest.mark.parametrize(
    ("one", "other", "compatible"),
    [
        (record(id="int"), record(id="int", note={"type": ["null", "string"], "default": None}), True),
        (record(id="int"), record(id="int", note="string"), False),
        (record(id="int"), record(id="long"), False),
        (record(id="string"), record(id="bytes"), True),
        (record(id="int"), record(id=["null", "int"]), False),
        (record(id=["int", "null"]), record(id=["null", "int"]), True),
        (record(id="int"), record("Sale", id="int"), False),
        ({**record(), "aliases": ["Sale"]}, {**record("Sale"), "aliases": ["Order"]}, True),
        (SUIT, {**SUIT, "symbols": ["HEART"]}, False),
        (SUIT, {**SUIT, "symbols": ["HEART"], "default": "HEART"}, True),
        (PAIR, {**PAIR, "size": 3}, False),
        (array("int"), {"type": "map", "values": "int"}, False),
        (array(record(id="int")), array(record(id="string")), False),
        (CHAIN, CHAIN, True),
    ],
)
def test_each_revision_must_be_able_to_read_the_other(api, one, other, compatible):
    for schema_id, earlier, later in (("forth", one, other), ("back", other, one)):
        request = create(api, avro(earlier), schema_id).name, avro(later)
        if compatible:
            assert commit(api, *request).definition == json.dumps(later)
        else:
            with pytest.raises(FailedPrecondition, match="Compatibility checking failed"):
                commit(api, *request)
