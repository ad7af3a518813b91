import pytest

from pubsim.core.errors import Unavailable
from pubsim.core.fault_kinds import Component, FaultKind
from pubsim.core.faults import Fault
from tests.support.api import texts
from tests.support.lite import REGION, LiteApi

HOME = ("us-central1-a", "us-central1-b", "us-central1-c")


def fail(api, *zones, component="all", **scope):
    for zone in zones:
        api.faults.add(Fault(FaultKind.ZONE, zone=zone, component=Component(component), **scope))


def zones_of(api, topic):
    return api.cloud.pubsub.topics.get(topic).placement.current_zones()


def pinned_topic(api, *regions, topic_id="orders"):
    return api.topic(topic_id, message_storage_policy={"allowed_persistence_regions": regions})


def takes_publishes(api, topic):
    try:
        return bool(api.publish(topic, "a"))
    except Unavailable:
        return False


@pytest.mark.parametrize("component", list(Component))
@pytest.mark.parametrize("zone", HOME)
def test_pubsub_does_not_notice_one_zone(api, zone, component):
    topic = pinned_topic(api, "us-central1")
    subscription = api.subscription(topic)
    api.publish(topic, "before")
    fail(api, zone, component=component)
    api.publish(topic, "during")
    assert texts(api.pull(subscription)) == ["before", "during"]
    assert len(set(zones_of(api, topic))) == 2
    assert component == "frontend" or zone not in zones_of(api, topic)


def test_home_is_the_first_region_of_the_storage_policy(api):
    assert set(zones_of(api, api.topic("plain"))) < set(HOME)
    zones = zones_of(api, pinned_topic(api, "europe-west1", "us-east1"))
    assert [zone[:-2] for zone in zones] == ["europe-west1"] * 2


def test_with_its_region_down_a_topic_stores_elsewhere_and_delivery_waits_in_order(api):
    topic = pinned_topic(api, "us-central1", "us-east1")
    subscription = api.subscription(topic)
    api.publish(topic, "before")
    fail(api, *HOME)
    api.publish(topic, "during")
    stream = api.stream(subscription)
    assert zones_of(api, topic)[0].startswith("us-east1")
    assert stream.received() == []
    api.faults.clear()
    assert texts(stream.received()) == ["before", "during"]


def test_with_every_allowed_region_down_publishes_are_refused(api):
    topic = pinned_topic(api, "us-central1")
    fail(api, *HOME)
    with pytest.raises(Unavailable, match="us-central1"):
        api.publish(topic, "a")


def test_outage_ends_after_it_has_refused_its_count_of_calls(api):
    topic = pinned_topic(api, "us-central1")
    fail(api, *HOME, count=2)
    outcomes = []
    for _ in range(3):
        outcomes.append(takes_publishes(api, topic))
        api.wait(0.001)
    assert outcomes == [False, False, True]
    assert not api.faults.active


def test_outage_with_a_probability_takes_in_the_same_share_of_topics_throughout(api):
    topics = [pinned_topic(api, "us-central1", topic_id=f"topic-{n}") for n in range(100)]
    fail(api, HOME[0])
    fail(api, HOME[1], probability=0.3)
    outcomes = [takes_publishes(api, topic) for topic in topics]
    assert 15 < outcomes.count(False) < 45
    assert [takes_publishes(api, topic) for topic in topics] == outcomes


def test_outage_can_be_limited_to_some_topics(api):
    topics = [pinned_topic(api, "us-central1", topic_id=topic_id) for topic_id in ("orders", "refunds")]
    fail(api, *HOME, resource="orders")
    assert [takes_publishes(api, topic) for topic in topics] == [False, True]


@pytest.mark.parametrize(("seconds", "readable"), [(4.9, ["copied"]), (5, ["copied", "lagging"])])
def test_regional_lite_copy_is_made_once_its_lag_has_passed(seconds, readable):
    api = LiteApi()
    topic = api.lite_topic(parent=REGION, reservation=api.reservation())
    subscription = api.lite_subscription(topic)
    api.append(topic, "copied")
    api.faults.add(Fault(FaultKind.REPLICATION_LAG, seconds=5))
    api.append(topic, "lagging")
    api.advance(seconds)
    fail(api, api.cloud.lite.topics.get(topic).placement.current_zones()[0], component="storage")
    api.advance(60)
    assert api.stored(subscription) == readable


def test_batches_that_expire_uncopied_are_let_go():
    api = LiteApi()
    retention = {"per_partition_bytes": 30 << 30, "period": {"seconds": 60}}
    topic = api.lite_topic(parent=REGION, reservation=api.reservation(), retention_config=retention)
    found = api.cloud.lite.topics.get(topic)
    fail(api, found.placement.current_zones()[1], component="storage")
    for _ in range(5):
        api.append(topic, "a")
        api.advance(60)
    assert len(found.partitions[0].log._uncopied) == 1


def test_zonal_lite_outage_counts_the_streams_that_it_refuses():
    api = LiteApi()
    topic = api.lite_topic()
    fail(api, "us-central1-a", count=2)
    refused = []
    for _ in range(3):
        refused.append(api.publisher(topic).closed)
        api.wait(0.001)
    assert refused == [True, True, False]
