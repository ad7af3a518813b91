import pytest

from pubsim import wire
from pubsim.wire.large_data import with_short_data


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
