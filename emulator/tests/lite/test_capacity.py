import pytest

from pubsim.core.errors import Code
from pubsim.core.fault_kinds import FaultKind
from pubsim.core.faults import Fault
from pubsim.lite import status
from tests.support.lite import MIB, REGION, ZONE, LiteApi, delivered, send

BLOCK = bytes(MIB // 16)
SECONDS = 5


@pytest.fixture
def api():
    return LiteApi()


def flood(api, topic, mib, partition=0):
    publisher = api.publisher(topic, partition)
    for _ in range(mib * 4):
        send(publisher, *[BLOCK] * 4)
    return publisher


def published_mib(publisher):
    return len(publisher.take()) / 4


def provisioned(mib_per_second):
    return pytest.approx(mib_per_second * SECONDS, rel=0.1)


@pytest.mark.parametrize("passing", ["real time", "real time on a frozen clock", "a jump"])
def test_publishing_is_slowed_to_the_partition_capacity(api, passing):
    topic = api.lite_topic(partitions=2)
    if passing != "real time":
        api.clock.freeze()
    publishers = [flood(api, topic, 24, partition) for partition in (0, 1)]
    found = status.topic_status(api.cloud.lite, api.cloud.lite.topics.get(topic))
    assert found.partitions[0].flow_state == "NO_PARTITION_CAPACITY"
    (api.advance if passing == "a jump" else api.wait)(SECONDS)
    assert [published_mib(each) for each in publishers] == [provisioned(4)] * 2
    assert not any(each.closed for each in publishers)


def test_publisher_under_its_limit_never_waits_on_a_frozen_clock(api):
    publisher = api.publisher(api.lite_topic())
    api.clock.freeze()
    for _ in range(50):
        send(publisher, *[BLOCK] * 6)
        assert len(publisher.take()) == 1
        api.wait(0.1)


def test_subscriptions_share_the_partition_subscribe_capacity(api):
    topic = api.lite_topic()
    flood(api, topic, 30)
    api.wait(10)
    readers = [api.reader(api.lite_subscription(topic, name)) for name in ("one", "two")]
    api.wait(SECONDS)
    received = [len(delivered(reader)) / 16 for reader in readers]
    assert sum(received) == provisioned(8)
    assert min(received) > 15


@pytest.mark.parametrize(("parent", "publish", "subscribe"), [(ZONE, 2, 4), (REGION, 0.5, 1)])
def test_reservation_units_buy_the_zonal_or_regional_rate(api, parent, publish, subscribe):
    reservation = api.reservation(2)
    topic = api.lite_topic(parent=parent, reservation=reservation)
    publisher = flood(api, topic, 24)
    api.wait(SECONDS)
    assert published_mib(publisher) == provisioned(publish)
    api.wait(60)
    reader = api.reader(api.lite_subscription(topic))
    api.wait(SECONDS)
    assert len(delivered(reader)) / 16 == provisioned(subscribe)


def test_topics_share_their_reservation(api):
    reservation = api.reservation(2)
    topics = [api.lite_topic(name, reservation=reservation) for name in ("one", "two")]
    publishers = [flood(api, topic, 15) for topic in topics]
    api.wait(SECONDS)
    assert [published_mib(each) for each in publishers] == [provisioned(1)] * 2
    api.wait(SECONDS)
    lite = api.cloud.lite
    used = status.reservation_status(lite, lite.reservations.get(reservation)).utilization
    assert used["ZONAL_PUBLISH"] == pytest.approx(1, rel=0.1)
    assert (
        status.topic_status(lite, lite.topics.get(topics[0])).partitions[0].flow_state
        == "NO_RESERVATION_CAPACITY"
    )


def test_partition_capacity_caps_a_reserved_topic(api):
    capped = {"count": 1, "capacity": {"publish_mib_per_sec": 4}}
    publisher = flood(api, api.lite_topic(reservation=api.reservation(100), partition_config=capped), 24)
    api.wait(SECONDS)
    assert published_mib(publisher) == provisioned(4)


@pytest.mark.parametrize("change", ["more units", "another reservation"])
def test_added_capacity_reaches_a_waiting_publisher(api, change):
    reservation = api.reservation(1)
    topic = api.lite_topic(parent=REGION, reservation=reservation)
    publisher = api.publisher(topic)
    send(publisher, bytes(3 * MIB))
    if change == "more units":
        api.update("Reservation", reservation, "throughput_capacity", throughput_capacity=100)
    else:
        larger = {"throughput_reservation": api.reservation(100, "larger")}
        api.update("Topic", topic, "reservation_config", reservation_config=larger)
    api.wait(0.2)
    assert len(publisher.take()) == 1


def test_publisher_that_gives_up_leaves_no_debt(api):
    topic = api.lite_topic()
    for _ in range(5):
        publisher = api.publisher(topic)
        send(publisher, bytes(3 * MIB))
        publisher.cancel()
    assert api.append(topic, "small") == 0


def test_throttled_stream_stops_reading_and_goes_on_later(api):
    publisher = flood(api, api.lite_topic(), 8)
    assert publisher.reading_paused
    publisher.stream.on_requests_ended()
    assert not publisher.closed
    api.wait(2)
    assert (published_mib(publisher), publisher.reading_paused) == (8, False)
    assert publisher.closed and publisher.error is None


def test_requests_past_the_queue_limit_are_left_for_the_client_to_resend(api):
    topic = api.lite_topic()
    publisher = flood(api, topic, 70)
    api.wait(30)
    assert publisher.error.code == Code.UNAVAILABLE
    assert 63 < published_mib(publisher) == api.head(topic) / 16 < 66


def test_throttling_can_be_turned_off():
    api = LiteApi(lite_throttling=False)
    topic = api.lite_topic()
    assert published_mib(flood(api, topic, 20)) == 20
    assert len(delivered(api.reader(api.lite_subscription(topic)))) == 20 * 16


@pytest.mark.parametrize("waiting", [0, 1])
def test_a_publish_whose_answer_is_lost_is_stored_even_when_capacity_is_short(api, waiting):
    topic = api.lite_topic()
    publisher = api.publisher(topic)
    for _ in range(waiting):
        send(publisher, bytes(MIB))
    api.faults.add(Fault(FaultKind.ERROR, method="Publish", count=1, after_effect=True))
    send(publisher, bytes(MIB))
    assert "after the call took effect" in publisher.error.message
    assert api.call("ComputeHeadCursor", topic=topic).head_cursor.offset == waiting + 1
