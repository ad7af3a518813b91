import pytest

from pubsim import wire
from pubsim.wire.large_data import cut_large_messages, with_short_data


@pytest.mark.parametrize("size", [1, 2, 127, 128, 16_383, 16_384, 3_000_000])
def test_only_the_data_is_cut(size):
    others = {"attributes": {"kind": "shoe"}, "ordering_key": "key"}
    short = with_short_data(wire.pubsub.PubsubMessage(data=b"x" * size, **others).SerializeToString())
    assert wire.pubsub.PubsubMessage.FromString(short) == wire.pubsub.PubsubMessage(data=b"x", **others)


@pytest.mark.parametrize(
    "record", [b"", b"\x0a", b"\x0a\x00", b"\x0a\x05abc", b"\x0a\xff\xff", b"\x2a\x02ab"]
)
def test_a_message_with_no_data_first_or_a_broken_one_is_left_alone(record):
    assert with_short_data(record) == record


def request(*sizes, **fields):
    messages = [{"data": b"x" * size, "attributes": {"size": str(size)}} for size in sizes]
    return wire.pubsub.PublishRequest(messages=messages, **fields).SerializeToString()


@pytest.mark.parametrize(
    "whole", [request(40_000, 3_000_000, topic="orders"), request(40_000) + request(topic="orders")]
)
def test_large_messages_are_cut_out_as_protobuf_would(whole):
    records, short = cut_large_messages(whole)
    assert records == wire.views.RawPublishRequest.FromString(whole).messages[:]
    expected = wire.pubsub.PublishRequest.FromString(whole)
    for message in expected.messages:
        message.data = b"x"
    assert wire.pubsub.PublishRequest.FromString(short) == expected


@pytest.mark.parametrize(
    "other",
    [
        b"",
        request(10),
        request(40_000, 10),
        request(40_000)[:-1],
        request(40_000) + b"\x18\x01",
        b"\x0a\x00" * 40_000,
    ],
    ids=["empty", "small", "mixed", "cut off", "unknown field", "many topics"],
)
def test_any_other_request_is_left_to_protobuf(other):
    assert cut_large_messages(other) is None
