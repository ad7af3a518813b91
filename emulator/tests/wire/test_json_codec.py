import json
from random import Random

import pytest
from google.protobuf import json_format
from google.protobuf.descriptor import FieldDescriptor

from pubsim import wire
from pubsim.api.methods import METHODS
from pubsim.core.errors import InvalidArgument
from pubsim.wire.json_reader import MAX_VALUES, load_json, message_from_json
from pubsim.wire.json_writer import message_to_json

TYPES = sorted({name for method in METHODS if method.routes for name in (method.request, method.response)})
PUBLISH, SUBSCRIPTION = "google.pubsub.v1.PublishRequest", "google.pubsub.v1.Subscription"
JUNK = [None, True, -1, 1.5, 2**70, float("nan"), "", "x", "\ud800", "1e999s", [], [[]], [None], {}, {"": {}}]


def scalar(field, random):
    if field.enum_type:
        return random.choice(field.enum_type.values).number
    return {
        FieldDescriptor.TYPE_STRING: 'é"\n' + str(random.random()),
        FieldDescriptor.TYPE_BYTES: random.randbytes(7),
        FieldDescriptor.TYPE_BOOL: True,
    }.get(field.type, random.randrange(1000))


def fill(message, random):
    name = message.DESCRIPTOR.full_name
    if name == "google.protobuf.Any":
        return message.Pack(wire.rpc.ErrorInfo(reason="WHY"))
    if name == "google.protobuf.FieldMask":
        return message.paths.extend(["labels", "name"])
    if name == "google.protobuf.Struct":
        return message.update({"list": [1, "two", None]})
    for field in message.DESCRIPTOR.fields:
        value = getattr(message, field.name)
        if wire.is_map(field):
            value["key"] = "value"
        elif field.message_type:
            fill(value.add() if wire.is_repeated(field) else value, random)
        elif wire.is_repeated(field):
            value.append(scalar(field, random))
        else:
            setattr(message, field.name, scalar(field, random))
    return None


def full_message(type_name):
    message = wire.message_class(type_name)()
    fill(message, Random(type_name))
    return message


def places(value):
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        yield value, key
        if isinstance(item, dict | list):
            yield from places(item)


@pytest.mark.parametrize("type_name", TYPES)
def test_agrees_with_protobufs_own_codec(type_name):
    message = full_message(type_name)
    for as_numbers in (False, True):
        options = {"descriptor_pool": wire.POOL, "use_integers_for_enums": as_numbers}
        camel = json_format.MessageToDict(message, **options)
        snake = json_format.MessageToDict(message, preserving_proto_field_name=True, **options)
        assert message_to_json(message, int_enums=as_numbers) == camel
        assert (
            message_from_json(wire.message_class(type_name), camel)
            == message_from_json(wire.message_class(type_name), snake)
            == message
        )


def test_a_wrong_value_anywhere_is_read_or_refused_as_invalid():
    refusals = 0
    for type_name in sorted({method.request for method in METHODS if method.routes}):
        document = message_to_json(full_message(type_name))
        for owner, key in list(places(document)):
            good = owner[key]
            for owner[key] in JUNK:
                try:
                    message_from_json(wire.message_class(type_name), document).SerializeToString()
                except InvalidArgument:
                    refusals += 1
            owner[key] = good
    assert refusals > 1000


@pytest.mark.parametrize("text", ["+/+/+w==", "+/+/+w", "-_-_-w==", "-_-_-w"])
def test_reads_either_base64_alphabet(text):
    assert (
        message_from_json(wire.message_class(PUBLISH), {"messages": [{"data": text}]}).messages[0].data
        == b"\xfb\xff\xbf\xfb"
    )


@pytest.mark.parametrize(
    ("kind", "field", "members", "text"),
    [
        (wire.pubsub.Topic, "messageRetentionDuration", {"seconds": "600", "nanos": 5 * 10**8}, "600.5s"),
        (wire.pubsub.SeekRequest, "time", {"seconds": 60}, "1970-01-01T00:01:00Z"),
    ],
)
def test_reads_a_duration_or_a_time_as_an_object(kind, field, members, text):
    assert message_from_json(kind, {field: members}) == message_from_json(kind, {field: text})


@pytest.mark.parametrize(
    ("type_name", "document", "text"),
    [
        (PUBLISH, {"nope": 1}, 'Invalid JSON payload received. Unknown name "nope": Cannot find field.'),
        (PUBLISH, {"messages": [{}, {"x": 1}]}, "Unknown name \"x\" at 'messages[1]': Cannot find field."),
        (
            PUBLISH,
            {"messages": [{"data": "a!"}]},
            "Invalid value at 'messages[0].data' (TYPE_BYTES), Base64 decoding failed for \"a!\"",
        ),
        (PUBLISH, {"messages": [{"data": "hello world"}]}, 'Base64 decoding failed for "hello world"'),
        (PUBLISH, {"messages": [{"data": "aGk=\n"}]}, "Base64 decoding failed"),
        (SUBSCRIPTION, {"ackDeadlineSeconds": 16**5000}, "(TYPE_INT32), a number too large"),
        (PUBLISH, {"messages": [{"attributes": {"a": 1}}]}, "attributes[0].value' (TYPE_STRING), 1"),
        (PUBLISH, [], "Root element must be a message."),
        (SUBSCRIPTION, {"ackDeadlineSeconds": 2**31}, "'ack_deadline_seconds' (TYPE_INT32), 2147483648"),
        (SUBSCRIPTION, {"ackDeadlineSeconds": 10, "ack_deadline_seconds": 20}, "both spellings"),
        (SUBSCRIPTION, {"messageRetentionDuration": "7d"}, "Illegal duration format"),
        (SUBSCRIPTION, {"messageRetentionDuration": {"days": 7}}, "\"days\" at 'message_retention_duration'"),
        (PUBLISH, {"messages": [{"publishTime": {"seconds": 10**12}}]}, "Illegal timestamp format"),
        (SUBSCRIPTION, {"state": "ASLEEP"}, 'Subscription.State), "ASLEEP"'),
        (SUBSCRIPTION, {"pushConfig": {"noWrapper": {}, "pubsubWrapper": {}}}, "oneof field 'wrapper'"),
    ],
)
def test_refusals_name_the_place(type_name, document, text):
    with pytest.raises(InvalidArgument) as refusal:
        message_from_json(wire.message_class(type_name), document)
    assert text in refusal.value.message


@pytest.mark.parametrize(
    "text",
    [
        pytest.param(b"{", id="cut short"),
        pytest.param(b"\xff{}", id="not text"),
        pytest.param(b"[" * 100_000, id="deep"),
        pytest.param(b"{a:" * 100_000, id="deep and lenient"),
        pytest.param(b"9" * 5000, id="long number"),
        pytest.param(b"[" + b"{}," * MAX_VALUES + b"{}]", id="too many values"),
        pytest.param(b"['\"'," + b"{}," * MAX_VALUES + b"{}]", id="too many behind a quote"),
        pytest.param(b"{a: bare}", id="bare value"),
        pytest.param(b"{a: 1} {a: 2}", id="two documents"),
    ],
)
def test_refuses_bad_json(text):
    with pytest.raises(InvalidArgument, match="Invalid JSON payload received"):
        load_json(text)


@pytest.mark.parametrize(
    "text",
    [
        """{messages: [{'data': 'aGk=', ordering_key: 'é"\\''}]}""",
        """\ufeff{"messages": [{"data": "aGk=", "ordering_key": "\\u00e9\\"'",},],}\r\n""",
    ],
)
def test_takes_single_quotes_bare_keys_and_trailing_commas(text):
    assert load_json(text.encode()) == {"messages": [{"data": "aGk=", "ordering_key": "é\"'"}]}


@pytest.mark.parametrize(
    ("text", "place"),
    [
        (b"{messages: [{data: 'aGk=}]}", "near 20"),
        (b"""{"labels": ['a' 'b']}""", "near 17"),
        (b'{"a": 1\n"b": 2}', "line 2 column 1"),
    ],
)
def test_the_error_is_at_the_fault_and_not_at_a_quote_that_is_allowed(text, place):
    with pytest.raises(InvalidArgument, match=place):
        load_json(text)


def test_punctuation_in_strings_does_not_count_as_values():
    document = {"text": '{[,"' * MAX_VALUES}
    assert load_json(json.dumps(document).encode()) == document
