"""What is stored, and what it costs, when publishes are small, many or only partly wanted."""

import random
import tracemalloc

import pytest

from pubsim.core.errors import Aborted, ResourceExhausted
from pubsim.pubsub.delivery.log.segment import Segment
from pubsim.storage.batch import Batch
from tests.support.api import Api, texts
from tests.support.manual_disk import ManualDisk
from tests.support.schemas import ManualWorkers

RARE = 'attributes.kind = "rare"'
HOUR = {"seconds": 3600}


def used(api):
    return api.cloud.store.used_bytes


def publish_mixed(api, topic, count, every):
    messages = [
        {"data": b"%1000d" % number, "attributes": {"kind": "common" if number % every else "rare"}}
        for number in range(count)
    ]
    return api.call("Publish", topic=topic, messages=messages)


def numbers(received):
    return list(map(int, texts(received)))


def test_a_publish_costs_the_same_for_one_idle_subscription_as_for_many():
    costs = []
    for count in (1, 50):
        api = Api()
        topic = api.topic()
        for number in range(count):
            api.subscription(topic, f"idle-{number}")
        for _ in range(100):
            api.publish(topic, "x" * 100)
        costs.append(used(api))
    assert costs[0] == costs[1] < 100 * 150


def test_what_nobody_wants_is_not_stored(api):
    topic = api.topic()
    api.publish(topic, "before any subscription")
    api.subscription(topic, filter=RARE)
    api.publish(topic, "common")
    assert used(api) == 0


@pytest.mark.parametrize("how", ["filter", "acks"])
def test_a_publish_of_which_little_is_wanted_gives_up_the_rest(api, how):
    topic = api.topic()
    subscription = api.subscription(topic, filter=RARE if how == "filter" else "", ack_deadline_seconds=600)
    ids = publish_mixed(api, topic, 1000, every=400).message_ids
    received = api.pull(subscription)
    rare = [item for item in received if item.message.attributes["kind"] == "rare"]
    if how == "acks":
        api.ack(subscription, *(item for item in received if item not in rare))
    api.wait(1)
    assert used(api) < 10_000
    api.ack(subscription, rare[1])
    api.nack(subscription, rare[0], rare[2])
    again = api.pull(subscription)
    assert [item.message for item in again] == [rare[0].message, rare[2].message]
    assert [item.message.message_id for item in again] == [ids[0], ids[800]]


def test_any_of_what_a_compacted_segment_kept_is_read_right():
    bodies = [b"%d" % index * (index + 1) for index in range(6)]
    for kept in range(1, 64):
        segment = Segment(Batch(100, bodies, 21, 0), "", 0)
        segment.keep_only(kept)
        for mask in {kept & each for each in range(64)}:
            indexes = [index for index in range(6) if mask >> index & 1]
            assert list(segment.ids_of(mask)) == [100 + index for index in indexes]
            assert segment.bodies(mask) == [bodies[index] for index in indexes]
            assert segment.size_of(mask) == sum(segment.sizes(mask))


def test_a_lease_keeps_neither_its_publish_nor_its_response_in_memory(api):
    topic = api.topic()
    subscription = api.subscription(topic, ack_deadline_seconds=600)
    tracemalloc.start()
    try:
        for _ in range(5):
            publish_mixed(api, topic, 1000, every=1000)
            api.ack(subscription, *api.pull(subscription)[1:])
        api.wait(1)
        held, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert held - api.cloud.pubsub.context.logs.recent_budget.used_bytes < 1_000_000


def test_a_full_store_gives_up_unwanted_bytes_before_it_refuses():
    api = Api(max_storage_bytes=2_500_000)
    topic = api.topic()
    subscription = api.subscription(topic, filter=RARE)
    for _ in range(20):
        publish_mixed(api, topic, 1000, every=1000)
    assert len(api.pull(subscription)) == 20


def test_acking_some_small_publishes_makes_room_in_a_full_store():
    api = Api(max_storage_bytes=200_000)
    topic = api.topic()
    subscription = api.subscription(topic)
    with pytest.raises(ResourceExhausted):
        for _ in range(200):
            api.publish(topic, "x" * 1000)
    api.ack(subscription, *api.pull(subscription, 10))
    assert api.publish(topic, "x" * 1000)


def test_small_publishes_keep_their_own_ids_times_and_keys(api):
    topics = [api.topic(name) for name in ("one", "two")]
    subscription = api.subscription(topics[0], enable_message_ordering=True)
    expected = []
    for number in range(2500):
        key = f"key {number % 7}" if number % 5 else ""
        expected += [(*api.publish(topics[0], str(number), key=key), api.real_time_ns, key)]
        api.publish(topics[1], "between")
        api.real_time_ns += 1_000_000
    found = []
    while received := api.pull(subscription, 300):
        messages = [item.message for item in received]
        found += [
            (each.message_id, each.publish_time.ToNanoseconds(), each.ordering_key) for each in messages
        ]
        api.ack(subscription, *received)
    assert (found, used(api)) == (expected, 0)


def test_small_publishes_become_few_rows_and_acks_in_any_order_survive_restarts():
    disk, chance = ManualDisk(), random.Random(1)
    api, topic = Api(disk.open_journal()), "projects/shop/topics/orders"
    subscription = "projects/shop/subscriptions/packing"
    api.call("CreateTopic", name=topic)
    api.call("CreateSubscription", name=subscription, topic=topic)
    left = []
    for start in range(0, 4800, 1200):
        for number in range(start, start + 1200):
            api.call("Publish", topic=topic, messages=[{"data": b"%d" % number}])
        disk.settle()
        left += range(start, start + 1200)
        received = [item for _ in range(5) for item in api.pull(subscription)]
        assert numbers(received) == left
        acked = chance.sample(received, len(received) * 2 // 3)
        api.ack(subscription, *acked)
        left = sorted(set(left) - set(numbers(acked)))
        api.wait(1)
        disk.settle()
        api = Api(disk.open_journal(), api.real_time_ns)
    assert disk.count("batches") < 1000


def test_a_jump_over_many_small_publishes_takes_few_timers(api):
    topic = api.topic()
    subscription = api.subscription(topic, message_retention_duration={"seconds": 600})
    for _ in range(3000):
        api.publish(topic, "x")
        api.real_time_ns += 1_000_000
    assert len(list(api.clock.advancing(598_499_500_000))) < 10
    assert api.cloud.pubsub.subscriptions.get(subscription).backlog.count == 1500


def test_a_long_search_through_blocked_keys_pauses_and_then_finds_the_free_one(api):
    topic = api.topic()
    subscription = api.subscription(topic, enable_message_ordering=True, ack_deadline_seconds=600)
    for number in range(8000):
        api.publish(topic, "blocked", key=str(number % 1000))
    assert len(api.pull(subscription)) == 1000
    api.publish(topic, "free", key="other")
    pull = api.call("Pull", subscription=subscription, max_messages=10, return_immediately=True)
    assert not pull.done
    api.wait(0.001)
    assert texts(pull.value.received_messages) == ["free"]


@pytest.fixture
def seeking(api):
    """A seek whose filter has much to try, paused on its worker."""
    topic = api.topic(message_retention_duration=HOUR)
    for _ in range(6):
        publish_mixed(api, topic, 1000, every=500)
    subscription = api.subscription(topic, filter=RARE)
    workers = api.cloud.runtime.offload = ManualWorkers()
    return topic, subscription, workers, api.call("Seek", subscription=subscription, time={"seconds": 1})


def test_a_long_filtered_seek_takes_in_what_is_published_meanwhile(api, seeking):
    topic, subscription, workers, seek = seeking
    publish_mixed(api, topic, 3, every=2)
    assert not seek.done
    workers.finish("seek")
    assert numbers(api.pull(subscription)) == [0, 500] * 6 + [0, 2]


def test_a_long_filtered_seek_fails_if_its_subscription_goes_meanwhile(api, seeking):
    topic, subscription, workers, seek = seeking
    api.call("DeleteSubscription", subscription=subscription)
    workers.finish("seek")
    api.call("DeleteTopic", topic=topic)
    assert isinstance(seek.error, Aborted) and used(api) == 0
