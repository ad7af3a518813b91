import pytest

from pubsim.control.redrive import Redrive
from pubsim.core.faults import Fault, FaultKind
from tests.manual_disk import ManualDisk
from tests.support import Api, texts

ORDERS, DEAD = "projects/shop/topics/orders", "projects/shop/topics/dead"
PACKING, REVIEW = "projects/shop/subscriptions/packing", "projects/shop/subscriptions/review"


@pytest.fixture
def api():
    """With the dead letters "a" and "b" in REVIEW."""
    api = Api()
    api.subscription(api.topic("dead"), "review", enable_message_ordering=True)
    api.subscription(api.topic(), dead_letter_policy={"dead_letter_topic": DEAD, "max_delivery_attempts": 5})
    api.publish(ORDERS, "a", "b", key="customer", kind="shoe")
    kill(api)
    return api


def kill(api):
    for _ in range(5):
        api.nack(PACKING, *api.pull(PACKING))


def begin(api, message_ids=None):
    return Redrive(api.cloud, api.cloud.pubsub.subscriptions.get(REVIEW), message_ids)


def redrive(api, message_ids=None):
    job = begin(api, message_ids)
    assert not any(job.steps())
    return job


def test_dead_letters_return_as_they_were_published(api):
    assert redrive(api).sent == {ORDERS: 2}
    received = api.pull(PACKING)
    assert texts(received) == ["a", "b"]
    assert (received[0].message.attributes, received[0].message.ordering_key) == (
        {"kind": "shoe"},
        "customer",
    )
    assert api.pull(REVIEW) == []


def test_only_the_chosen_return(api):
    first, second = received = api.pull(REVIEW)
    api.nack(REVIEW, *received)
    redrive(api, {int(second.message.message_id)})
    assert texts(api.pull(PACKING)) == ["b"]
    assert [item.message for item in api.pull(REVIEW)] == [first.message]


@pytest.mark.parametrize(
    ("hinder", "reason"),
    [
        (lambda api: api.faults.add(Fault(FaultKind.STORAGE_WRITE)), "write to storage failed"),
        (lambda api: api.call("DeleteSubscription", subscription=PACKING), "is deleted"),
        (lambda api: api.call("DeleteTopic", topic=ORDERS), "lost its topic"),
        (lambda api: api.pull(REVIEW), "leased"),
    ],
)
def test_what_cannot_return_stays(api, hinder, reason):
    hinder(api)
    job = redrive(api)
    ((why, count),) = job.left.items()
    assert (reason in why, count, job.sent) == (True, 2, {})
    api.advance(11)
    assert texts(api.pull(REVIEW)) == ["a", "b"]


def test_other_messages_stay(api):
    api.publish(DEAD, "published here")
    assert redrive(api).left == {"it is not a dead letter": 1}
    assert texts(api.pull(REVIEW)) == ["published here"]


def test_a_message_that_dies_again_meanwhile_is_not_sent_twice(api):
    job = begin(api)
    for _ in job.steps():
        if api.cloud.pubsub.subscriptions.get(PACKING).backlog.count:
            kill(api)
    assert job.sent == {ORDERS: 2}
    assert texts(api.pull(REVIEW)) == ["a", "b"]


@pytest.mark.parametrize("disk_steps", range(8))
def test_a_crash_loses_none(disk_steps):
    disk = ManualDisk()
    api = Api(disk.open_journal())
    source = {
        "CloudPubSubDeadLetterSourceSubscription": "packing",
        "CloudPubSubDeadLetterSourceSubscriptionProject": "shop",
    }
    for topic, subscription in ((ORDERS, PACKING), (DEAD, REVIEW)):
        api.call("CreateTopic", name=topic)
        api.call("CreateSubscription", name=subscription, topic=topic)
    api.call("Publish", topic=DEAD, messages=[{"data": b"a", "attributes": source}])
    disk.settle()
    assert any(begin(api).steps())
    for _ in range(disk_steps):
        disk.step()
    restarted = Api(disk.open_journal())
    assert sum(found.backlog.count for found in restarted.cloud.pubsub.subscriptions.registry) >= 1
