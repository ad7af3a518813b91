"""Each byte trick beside protobuf's own way to the same message."""

import random

import pytest

from pubsim import wire
from pubsim.wire.stamps import STAMP_BYTES, THREE_DIGITS, publish_response, received_messages, stamped

FIRST_ID = 10**15 + 990
TIME_NS = 1_700_000_000_123_456_789


def messages(count):
    dice = random.Random(count)
    return [
        wire.pubsub.PubsubMessage(
            data=dice.randbytes(dice.choice([1, 100, 127, 128, 20_000])),
            attributes={"kind": "shoe"} if dice.random() < 0.5 else {},
            message_id="the publisher's own",
            publish_time={"seconds": 1, "nanos": 1},
        )
        for _ in range(count)
    ]


def serialized(messages):
    return [message.SerializeToString() for message in messages]


@pytest.mark.parametrize("count", [1, 2, 30])
@pytest.mark.parametrize("kind_of_ids", [lambda ids: ids, list])
@pytest.mark.parametrize("step_ns", [0, 877_000_000])
def test_a_stamp_sets_the_id_and_the_time(count, kind_of_ids, step_ns):
    plain, ids = messages(count), kind_of_ids(range(FIRST_ID, FIRST_ID + count))
    times_ns = [TIME_NS + step_ns * index for index in range(count)]
    records = stamped(serialized(plain), ids, times_ns)
    assert [len(record) - STAMP_BYTES for record in records] == [message.ByteSize() for message in plain]
    for message, message_id, time_ns in zip(plain, ids, times_ns, strict=True):
        message.message_id = str(message_id)
        message.publish_time.FromMilliseconds(time_ns // 1_000_000)
    assert list(map(wire.pubsub.PubsubMessage.FromString, records)) == plain
    assert wire.pubsub.PublishResponse.FromString(publish_response(ids)).message_ids == list(map(str, ids))


@pytest.mark.parametrize("attempts", [[0], [0] * 30, [200] * 30, list(range(1, 31))])
def test_the_pieces_join_into_a_response(attempts):
    plain = messages(len(attempts))
    columns = serialized(plain), range(FIRST_ID, FIRST_ID + len(plain)), [TIME_NS] * len(plain)
    pieces = received_messages(*columns, attempts, b"head-", THREE_DIGITS[: len(plain)])
    plain = map(wire.pubsub.PubsubMessage.FromString, stamped(*columns))
    assert wire.pubsub.PullResponse.FromString(b"".join(pieces)).received_messages[:] == [
        wire.pubsub.ReceivedMessage(ack_id=f"head-{index:03d}", message=message, delivery_attempt=attempt)
        for index, (message, attempt) in enumerate(zip(plain, attempts, strict=True))
    ]
