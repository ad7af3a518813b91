import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pubsim import wire
from pubsim.core import times
from pubsim.core.errors import Code, InvalidArgument
from pubsim.lite import status
from tests.support.api import START_NS
from tests.support.lite import (
    MIB,
    LiteApi,
    as_message,
    at,
    client,
    delivered,
    grant,
    offsets,
    ranges,
    send,
    texts,
)


@pytest.fixture
def api():
    return LiteApi(lite_throttling=False)


@pytest.fixture
def topic(api):
    return api.lite_topic(partitions=2)


@pytest.fixture
def subscription(api, topic):
    return api.lite_subscription(topic)


def test_batches_get_consecutive_offsets_in_each_partition(api, topic):
    publisher = api.publisher(topic)
    send(publisher, "a", "b")
    send(publisher, "c")
    assert [each.message_response.start_cursor.offset for each in publisher.responses] == [0, 2]
    assert ranges(publisher) == [[(0, 0, 2)], [(2, 0, 1)]]
    assert (api.head(topic), api.head(topic, 1)) == (3, 0)


def test_offsets_are_right_across_every_length_of_varint(api, topic, subscription):
    reader = api.reader(subscription)
    for _ in range(17):
        api.append(topic, *["m"] * 999)
    assert offsets(reader) == list(range(17 * 999))


blobs = st.builds(bytes, st.sampled_from([0, 1, 120, 240, 300, 20_000]))
attribute_values = st.fixed_dictionaries({"values": st.lists(blobs, max_size=2)})
lite_messages = st.fixed_dictionaries(
    {"data": blobs},
    optional={
        "key": blobs,
        "event_time": st.just({"seconds": 5}),
        "attributes": st.dictionaries(st.sampled_from(["", "k", "größe"]), attribute_values),
    },
)


@settings(max_examples=150)
@given(st.lists(lite_messages, min_size=1, max_size=4), st.integers(1, 2))
def test_messages_arrive_whole_with_their_quota_size(batch, repeats):
    api = LiteApi(lite_throttling=False)
    topic = api.lite_topic()
    api.append(topic, *batch * repeats)
    received = delivered(api.reader(api.lite_subscription(topic)))
    for item, sent in zip(received, batch * repeats, strict=True):
        attributes = sent.get("attributes", {})
        size = len(sent["data"]) + len(sent.get("key", b"")) + 12 * ("event_time" in sent)
        size += sum(len(key.encode()) + sum(map(len, value["values"])) for key, value in attributes.items())
        assert item.message == wire.lite.PubSubMessage(**as_message(sent))
        assert item.size_bytes == max(256, size)
        assert times.nanoseconds(item.publish_time) == START_NS


def test_values_are_counted_against_the_message_that_has_them(api, topic, subscription):
    two, none = {"k": {"values": [bytes(300)] * 2}}, {"k": {"values": []}}
    api.append(topic, {"data": b"a", "attributes": two}, {"data": b"b", "attributes": none})
    assert [item.size_bytes for item in delivered(api.reader(subscription))] == [602, 256]


@pytest.mark.parametrize(
    "batch",
    [[], ["m"] * 1001, [bytes(MIB)] * 4, [{"event_time": {"seconds": 2**62}}]],
    ids=["empty", "long", "large", "event time"],
)
def test_batch_past_a_limit_ends_the_stream_and_stores_nothing(api, topic, batch):
    publisher = api.publisher(topic)
    send(publisher, *batch)
    assert publisher.error.code == Code.INVALID_ARGUMENT
    assert api.head(topic) == 0


def test_python_may_overshoot_the_batch_limit_by_its_last_message(api, topic, subscription):
    publisher = api.publisher(topic, call=client("PYTHON"))
    send(publisher, *[bytes(3 * MIB)] * 2)
    assert ranges(publisher) == [[(0, 0, 2)]]
    assert [len(response.messages.messages) for response in api.reader(subscription).take()] == [1, 1]
    send(publisher, bytes(4 * MIB))
    assert publisher.error.code == Code.INVALID_ARGUMENT


def test_bad_openings_are_refused(api, topic, subscription):
    twice = api.publisher(topic)
    twice.request(initial_request={"topic": topic})
    garbled = api.publisher(topic)
    garbled.stream.on_request(wire.bytes_field(2, wire.bytes_field(1, b"\xff")))
    for stream in (
        twice,
        garbled,
        api.publisher(topic, 2),
        api.publisher(topic, client_id=b"short"),
        api.reader(subscription, -1),
        api.reader(subscription, location={"cursor": {"offset": -1}}),
        api.open("Subscribe", flow_control={"allowed_messages": 1}),
        api.open("StreamingCommitCursor"),
        api.open("AssignPartitions", initial={"subscription": subscription, "client_id": b"short"}),
    ):
        assert stream.error.code == Code.INVALID_ARGUMENT
    assert api.publisher(topic + "-absent").error.code == Code.NOT_FOUND


def test_half_close_ends_a_stream_with_ok(api, topic, subscription):
    committer = api.open("StreamingCommitCursor", initial={"subscription": subscription})
    for stream in (api.publisher(topic), api.reader(subscription), committer):
        stream.stream.on_requests_ended()
        assert stream.closed and stream.error is None


def test_delivery_spends_message_and_byte_tokens(api, topic, subscription):
    api.append(topic, "a", "b", "c" * 1000, "d")
    reader = api.reader(subscription, tokens=False)
    assert reader.take() == []
    grant(reader, 1, 1511)
    assert offsets(reader) == [0]
    grant(reader, 10, 0)
    assert offsets(reader) == [1]
    found = status.subscription_status(api.cloud.lite, api.cloud.lite.subscriptions.get(subscription))
    assert found.partitions[0].flow_state == "NO_CLIENT_TOKENS"
    grant(reader, 0, 1)
    assert offsets(reader) == [2]
    grant(reader, 2**63 - 1, 2**63 - 1)
    grant(reader, 2**63 - 1, 2**63 - 1)
    assert offsets(reader) == [3]
    grant(reader, -1, 0)
    assert reader.error.code == Code.INVALID_ARGUMENT


def test_congested_reader_gets_nothing_until_it_drains(api, topic, subscription):
    reader = api.reader(subscription)
    reader.congested = True
    api.append(topic, "a")
    api.append(topic, "b")
    assert reader.take() == []
    reader.drain()
    assert len(reader.responses) == 1
    assert texts(reader) == ["a", "b"]


def test_reader_starts_where_it_asks(api, topic, subscription):
    api.append(topic, "a", "b", "c")
    api.commit(subscription, 1)
    for location, start in (
        (None, 1),
        ({"named_target": "COMMITTED_CURSOR"}, 1),
        ({"named_target": "HEAD"}, 3),
        ({"cursor": {"offset": 0}}, 0),
    ):
        reader = api.reader(subscription, location=location)
        assert (reader.start, offsets(reader)) == (start, list(range(start, 3)))
    assert api.reader(subscription, location={"cursor": {"offset": 4}}).error.code == Code.OUT_OF_RANGE
    assert not reader.closed


def test_in_stream_seek_moves_the_reader_and_zeroes_its_tokens(api, topic, subscription):
    api.append(topic, "a", "b")
    reader = api.reader(subscription)
    reader.take()
    reader.request(seek={"cursor": {"offset": 1}})
    assert [response.seek.cursor.offset for response in reader.take()] == [1]
    grant(reader)
    assert texts(reader) == ["b"]
    reader.request(seek={"cursor": {"offset": 3}})
    assert reader.error.code == Code.OUT_OF_RANGE


def test_second_reader_of_a_partition_evicts_the_first(api, topic, subscription):
    first, neighbour, second = api.reader(subscription), api.reader(subscription, 1), api.reader(subscription)
    assert (first.error.code, first.error.info.reason) == (Code.ABORTED, "DUPLICATE_SUBSCRIBER_CONNECTIONS")
    first.cancel()
    api.append(topic, "a")
    assert (texts(first), texts(second), neighbour.closed) == ([], ["a"], False)


def test_commits_override_each_other_and_are_each_acknowledged(api, subscription):
    committer = api.open("StreamingCommitCursor", initial={"subscription": subscription, "partition": 1})
    assert committer.take()[0].HasField("initial")
    for offset in (7, 4):
        committer.request(commit={"cursor": {"offset": offset}})
    assert [response.commit.acknowledged_commits for response in committer.take()] == [1, 1]
    assert api.cursors(subscription) == {1: 4}
    api.commit(subscription, 2)
    first = api.call("ListPartitionCursors", parent=subscription, page_size=1)
    rest = api.call("ListPartitionCursors", parent=subscription, page_token=first.next_page_token)
    assert [each.partition for each in (*first.partition_cursors, *rest.partition_cursors)] == [0, 1]
    for offset, partition in ((-1, 0), (0, 2)):
        with pytest.raises(InvalidArgument):
            api.commit(subscription, offset, partition)


def test_deleting_a_subscription_ends_its_streams(api, subscription):
    reader = api.reader(subscription)
    api.admin("DeleteSubscription", name=subscription)
    assert reader.error.code == Code.NOT_FOUND


def test_message_stats_cover_a_half_open_range(api, topic):
    api.append(topic, {"data": bytes(988), "event_time": at(50)}, {"event_time": at(90)})
    api.advance(10)
    api.append(topic, "c", {"event_time": at(70)})
    for start, end, count, size, published, event_ns in (
        (0, 99, 4, 1768, 0, 50 * times.SECOND),
        (1, 3, 2, 512, 0, 90 * times.SECOND),
        (1, 4, 3, 768, 0, 70 * times.SECOND),
        (2, 3, 1, 256, 10, START_NS + 10 * times.SECOND),
    ):
        stats = api.stats(topic, start, end)
        assert (stats.message_count, stats.message_bytes) == (count, size)
        assert times.nanoseconds(stats.minimum_publish_time) == START_NS + published * times.SECOND
        assert times.nanoseconds(stats.minimum_event_time) == event_ns
    assert api.stats(topic, 3, 1) == api.stats(topic, 4, 9) == wire.lite.ComputeMessageStatsResponse()


def test_time_cursor_is_the_first_message_at_or_after_the_target(api, topic):
    api.append(topic, {"event_time": at(50)}, {"event_time": at(90)})
    api.advance(10)
    api.append(topic, {"event_time": at(70)}, "no event time")
    second_ns = START_NS + 10 * times.SECOND

    def cursor(**target):
        response = api.call("ComputeTimeCursor", topic=topic, target=target)
        return response.cursor.offset if response.HasField("cursor") else None

    assert [cursor(event_time=at(seconds)) for seconds in (50, 51, 91)] == [0, 1, 3]
    moments = (START_NS, START_NS + 1, second_ns, second_ns + 1)
    assert [cursor(publish_time=times.timestamp(each)) for each in moments] == [0, 2, 2, None]
    with pytest.raises(InvalidArgument):
        cursor()


def test_status_shows_heads_lag_and_counters(api, topic, subscription):
    lite, progress = api.cloud.lite, []
    lite.subscriptions.get(subscription).on_progress.connect(lambda: progress.append(1))
    api.append(topic, "a", "b")
    api.advance(5)
    api.append(topic, bytes(1000))
    api.reader(subscription)
    api.commit(subscription, 1)
    found = status.topic_status(lite, lite.topics.get(topic))
    stored = found.partitions[0]
    assert (found.name, found.zones) == (topic, ("us-central1-a",))
    assert (stored.head, stored.storage_bytes, stored.sent_quota_bytes) == (3, 1512, 1512)
    assert (stored.published_messages, stored.publish_requests) == (3, {Code.OK: 2})
    assert stored.publish_utilization == pytest.approx(1512 / 10 / (4 * MIB))
    cursor = status.subscription_status(lite, lite.subscriptions.get(subscription)).partitions[0]
    assert (cursor.backlog_messages, cursor.backlog_quota_bytes, cursor.sent.messages) == (2, 1256, 3)
    assert (cursor.oldest_unacked_age_seconds, cursor.connected) == (5, True)
    assert (lite.subscriptions.get(subscription).backlog_counts(), progress) == ([2, 0], [1])
