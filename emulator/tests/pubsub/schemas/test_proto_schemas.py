import json

import pytest
from google.protobuf import any_pb2, descriptor_pb2, timestamp_pb2

from pubsim import wire
from pubsim.core.errors import FailedPrecondition, InvalidArgument
from tests.support.schemas import PARENT, commit, create, decoded, proto, refusal_of

ORDER = proto(
    """enum Size { SMALL = 0; LARGE = 1; }
    int32 id = 1; string gift_note = 2; bytes raw = 3; Size size = 4; Order next = 5;
    repeated float prices = 6; map<int32, bool> seen = 7;
    oneof payer { string card = 8; uint64 account = 9; }"""
)
STRICT = proto(
    "enum Size { SMALL = 0; } required int32 id = 1; optional Order next = 2; optional Size size = 3;",
    "proto2",
)


def nested(depth):
    data = b""
    for _ in range(depth):
        data = wire.bytes_field(5, data)
    return data


def compiled(root="shop.Event", name="event.proto", with_imports=True):
    event = descriptor_pb2.FileDescriptorProto(
        name=name, package="shop", syntax="proto3", dependency=[timestamp_pb2.DESCRIPTOR.name]
    )
    event.message_type.add(name="Unused")
    event.message_type.add(name="Event").field.add(
        name="at", number=1, label=1, type=11, type_name=".google.protobuf.Timestamp"
    )
    files = descriptor_pb2.FileDescriptorSet(file=[event])
    if with_imports:
        files.file.add().ParseFromString(timestamp_pb2.DESCRIPTOR.serialized_pb)
    config = {"root_message": root, "compiled_bytes": files.SerializeToString()}
    return {"type": "PROTOCOL_BUFFER", "compiled_proto_schema": config}


@pytest.mark.parametrize(
    ("schema", "data", "complaint"),
    [
        (ORDER, b"\x08\x01\x12\x01x", None),
        (ORDER, wire.int_field(99, 1), None),
        (ORDER, nested(50), None),
        (ORDER, b"\x08\x01\x08", "not a Order"),
        (ORDER, b"\x12\x01\xff", "not a Order"),
        (ORDER, wire.field_header(2, 2**31), "not a Order"),
        (ORDER, nested(2000), "not a Order"),
        (STRICT, b"\x08\x01", None),
        (STRICT, b"\x08\x01\x12\x00", "required field next.id is missing"),
    ],
    ids=range(9),
)
def test_binary(api, schema, data, complaint):
    refusal = refusal_of(api, schema, data, "BINARY")
    assert refusal is None if complaint is None else complaint in refusal


@pytest.mark.parametrize(
    "text",
    [
        "{}",
        '{"id": "7", "giftNote": "x", "raw": "-_8", "size": "LARGE", "prices": [1, "NaN", "2"]}',
        '{"id": 1e2, "gift_note": null, "raw": "+/8=", "size": 9, "seen": {"-1": true}, "next": {}}',
        '{"account": "18446744073709551615", "card": null, "size": "1"}',
    ],
)
def test_json_that_is_taken_can_be_decoded(api, text):
    assert refusal_of(api, ORDER, text.encode(), "JSON") is None
    assert "gift_note" in decoded(api, ORDER, text.encode(), "JSON")


@pytest.mark.parametrize(
    ("schema", "text", "complaint"),
    [
        (ORDER, "[]", "expected an object"),
        (ORDER, "\ufeff{}", "byte order mark"),
        (ORDER, '{"next": ""}', "next: expected an object"),
        (ORDER, '{"extra": 1}', "no field 'extra'"),
        (ORDER, '{"id": 2147483648}', "whole number"),
        (ORDER, '{"id": 1.5}', "whole number"),
        (ORDER, '{"id": "1e999"}', "whole number"),
        (ORDER, '{"account": -1}', "whole number"),
        (ORDER, '{"prices": [true]}', "expected a number"),
        (ORDER, '{"prices": [null]}', "expected a number"),
        (ORDER, '{"prices": 1}', "expected an array"),
        (ORDER, '{"raw": "a!b"}', "base64"),
        (ORDER, '{"size": "HUGE"}', "value of Size"),
        (ORDER, '{"size": "LARGE\\u0000"}', "value of Size"),
        (ORDER, '{"seen": {"x": true}}', "whole number"),
        (ORDER, '{"card": "", "account": 1}', "payer is set twice"),
        (ORDER, '{"giftNote": "", "gift_note": ""}', "set twice"),
        (ORDER, '{"seen": {"1": true, "1": true}}', "'1' twice"),
        (ORDER, '{"next":' * 200 + "{}" + "}" * 200, "nested more than"),
        (STRICT, '{"id": 1, "next": {}}', "required field id"),
        (STRICT, '{"id": 1, "size": 9}', "value of Size"),
    ],
    ids=range(21),
)
def test_json_that_is_refused(api, schema, text, complaint):
    assert complaint in refusal_of(api, schema, text.encode(), "JSON")


def test_an_error_that_mentions_a_warning_is_still_shown(api):
    with pytest.raises(InvalidArgument, match='"WARNING" is already defined'):
        create(api, proto("enum Level { WARNING = 0; } enum Alert { WARNING = 0; }"))


def test_exports_get_plain_values(api):
    values = decoded(api, ORDER, b"\x08\x07\x20\x01\x3a\x04\x08\x02\x10\x01\x42\x01v", "BINARY")
    assert values == {
        "id": 7,
        "gift_note": None,
        "raw": None,
        "size": 1,
        "next": None,
        "prices": [],
        "seen": [{"key": 2, "value": True}],
        "card": "v",
        "account": None,
    }


def test_empty_submessages_of_a_wide_type_cannot_fill_the_memory(api):
    fields = "".join(f"string f{number} = {number};" for number in range(3, 2000))
    wide = proto(f"repeated Order parts = 1; bytes raw = 2; {fields}")
    assert "MiB to parse" in refusal_of(api, wide, b"\x0a\x00" * 1_000_000, "BINARY")
    assert refusal_of(api, wide, b"\x0a\x00" + wire.bytes_field(2, b"\x0a\x00" * 1_000_000), "BINARY") is None


@pytest.mark.parametrize(
    ("definition", "complaint"),
    [
        ('syntax = "proto3";\nmessage A { int32 a = 1 }', '2:25: Expected ";"'),
        ("message A {} message B {}", "Too many message types"),
        ('syntax = "proto3";', "No message types"),
        ('edition = "2023"; message A {}', "only proto2 and proto3"),
        ('import "google/protobuf/timestamp.proto"; message A {}', "cannot import"),
        ("message A {" * 20_000 + "}" * 20_000, ""),
    ],
    ids=range(6),
)
def test_definitions_that_are_refused_in_silence(api, capfd, definition, complaint):
    with pytest.raises(
        InvalidArgument, match=f"Protocol Buffer schema definition is not valid: .*{complaint}"
    ):
        api.call(
            "ValidateSchema", parent=PARENT, schema={"type": "PROTOCOL_BUFFER", "definition": definition}
        )
    assert capfd.readouterr() == ("", "")


def test_a_definition_cannot_import_a_file_that_exists(api, tmp_path, monkeypatch):
    (file := tmp_path / "near.proto").write_text("message Near {}")
    monkeypatch.chdir(tmp_path)
    imports = f'import "near.proto"; import "{file.as_posix()}"; message A {{}}'
    with pytest.raises(InvalidArgument, match=r"cannot import.*near\.proto"):
        create(api, {"type": "PROTOCOL_BUFFER", "definition": imports})


def test_a_definition_saved_on_windows_is_taken(api):
    text = '\ufeffsyntax = "proto3";\r\npackage shop.v1;\r\n// é\r\nmessage A {\r\n  int32 id = 1;\r\n}\r\n'
    assert refusal_of(api, {"type": "PROTOCOL_BUFFER", "definition": text}, b'{"id": 1}', "JSON") is None


def test_a_compiled_schema_may_import_and_is_echoed(api):
    schema = compiled(name='--plugin="x".proto')
    assert create(api, schema).compiled_proto_schema.root_message == "shop.Event"
    assert not api.call("ListSchemas", parent=PARENT).schemas[0].HasField("compiled_proto_schema")
    assert refusal_of(api, schema, json.dumps({"at": "2027-01-01T00:00:00Z"}).encode(), "JSON") is None
    assert "valid Timestamp" in refusal_of(api, schema, b'{"at": "noon"}', "JSON")


def test_an_any_without_its_value_is_refused(api):
    files = descriptor_pb2.FileDescriptorSet()
    any_pb2.DESCRIPTOR.CopyToProto(files.file.add())
    config = {"root_message": "google.protobuf.Any", "compiled_bytes": files.SerializeToString()}
    schema = {"type": "PROTOCOL_BUFFER", "compiled_proto_schema": config}
    data = b'{"@type": "type.googleapis.com/google.protobuf.Any"}'
    assert "not a valid Any" in refusal_of(api, schema, data, "JSON")


@pytest.mark.parametrize(
    ("schema", "complaint"),
    [
        (compiled(root="Event"), "root message 'Event'"),
        (compiled(with_imports=False), "timestamp.proto"),
        (
            {
                "type": "PROTOCOL_BUFFER",
                "compiled_proto_schema": {"root_message": "A", "compiled_bytes": b"\xff"},
            },
            "not a FileDescriptorSet",
        ),
    ],
    ids=range(3),
)
def test_compiled_schemas_that_are_refused(api, schema, complaint):
    with pytest.raises(InvalidArgument, match=complaint):
        create(api, schema)


@pytest.mark.parametrize(
    ("fields", "complaint"),
    [
        ("required int32 id = 1; optional string note = 4;", None),
        ("required int64 id = 1;", "Order.id has been edited"),
        ("required int32 key = 1;", "Order.id has been edited"),
        ("required int32 id = 1; repeated Order next = 2;", "Order.next has been edited"),
        ("required int32 id = 1; optional Order next = 7;", "another number"),
        ("required int32 id = 1; required string note = 4;", "cannot be added or removed"),
    ],
)
def test_a_revision_may_only_add_or_remove_optional_fields(api, fields, complaint):
    request = create(api, STRICT).name, proto(fields, "proto2")
    if complaint is None:
        assert fields in commit(api, *request).definition
    else:
        with pytest.raises(FailedPrecondition, match=complaint):
            commit(api, *request)
