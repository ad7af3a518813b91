import base64

import pytest

from pubsim.core.calls import Call
from pubsim.core.errors import Code, InvalidArgument, PermissionDenied
from pubsim.core.fault_kinds import FaultKind
from pubsim.core.faults import Fault
from pubsim.iam.members import service_agent, token_for
from pubsim.lite import status
from pubsim.lite.export.messages import EVENT_TIME_ATTRIBUTE, partition_for_key
from tests.support.api import texts
from tests.support.lite import REGION, ZONE, LiteApi, at, delivered, numbered

SOURCE, EXPORT = f"{ZONE}/topics/events", f"{ZONE}/subscriptions/export"
DESTINATION, COPY = "projects/shop/topics/orders", "projects/shop/subscriptions/packing"
OWNER = "owner@corp.test"


@pytest.fixture
def api():
    api = LiteApi()
    api.lite_topic()
    api.subscription(api.topic())
    return api


def settings(destination=DESTINATION, state="ACTIVE", **more):
    return {"desired_state": state, "pubsub_config": {"topic": destination}, **more}


def export(api, *arguments, **more):
    return api.lite_subscription(SOURCE, "export", export_config=settings(*arguments, **more))


def state(api):
    config = api.admin("GetSubscription", name=EXPORT).export_config
    return config.State.Name(config.current_state)


def exported(api):
    api.wait(0.001)
    received = api.pull(COPY)
    if received:
        api.ack(COPY, *received)
    return texts(received)


def test_message_keeps_its_key_attributes_and_event_time(api):
    export(api)
    message = {"data": b"a", "key": b"k", "attributes": {"size": {"values": [b"9"]}}, "event_time": at(5)}
    api.append(SOURCE, message, "b", {"data": b"c", "key": b"k"})
    first, *rest = api.pull(COPY)
    event_time = base64.b64encode(at(5).SerializeToString()).decode()
    assert dict(first.message.attributes) == {"size": "9", EVENT_TIME_ATTRIBUTE: event_time}
    assert [item.message.ordering_key for item in (first, *rest)] == ["k", "", "k"]
    assert (texts([first, *rest]), api.cursors(EXPORT), state(api)) == (["a", "b", "c"], {0: 3}, "ACTIVE")


def test_waits_for_a_new_destination_and_after_a_failure_end_on_a_frozen_clock(api):
    api.clock.freeze()
    export(api, "projects/shop/topics/late")
    api.append(SOURCE, "a")
    copy = api.subscription(api.topic("late"), "copy")
    api.faults.add(Fault(FaultKind.STORAGE_WRITE, count=1))
    api.wait(2.5)
    assert (api.pull(copy), api.faults.active) == ([], {})
    api.wait(0.5)
    assert texts(api.pull(copy)) == ["a"]


def test_backlog_and_new_partitions_are_exported_on_a_frozen_clock(api):
    api.clock.freeze()
    contents = [str(index) for index in range(900)]
    api.append(SOURCE, *contents)
    export(api)
    assert exported(api) == contents
    api.update("Topic", SOURCE, "partition_config.count", partition_config={"count": 2})
    api.append(SOURCE, "new", partition=1)
    assert exported(api) == ["new"]


@pytest.mark.parametrize(("method", "name"), [("DeleteSubscription", EXPORT), ("DeleteTopic", SOURCE)])
def test_a_deletion_ends_an_export_that_waits_to_try_again(api, method, name):
    export(api)
    api.faults.add(Fault(FaultKind.STORAGE_WRITE, resource=DESTINATION, count=1))
    api.append(SOURCE, "too late")
    api.admin(method, name=name)
    api.advance(5)
    assert exported(api) == []


def test_paused_export_can_be_sought_and_resumed(api):
    api.append(SOURCE, "a", {"data": b"b", "event_time": at(2**32)})
    export(api, state="PAUSED")
    assert api.operation(api.seek(EXPORT, event_time=at(2**32))).done
    assert (state(api), exported(api)) == ("PAUSED", [])
    api.update(
        "Subscription", EXPORT, "export_config.desired_state", export_config={"desired_state": "ACTIVE"}
    )
    assert exported(api) == ["b"]
    api.seek(EXPORT, "TAIL")
    assert exported(api) == ["a", "b"]


@pytest.mark.parametrize("destination", [DESTINATION, numbered(DESTINATION)])
def test_missing_destination_halts_the_export_until_it_is_back(api, destination):
    export(api, destination)
    api.call("DeleteSubscription", subscription=COPY)
    api.call("DeleteTopic", topic=DESTINATION)
    api.append(SOURCE, "a")
    assert (state(api), api.cursors(EXPORT)) == ("NOT_FOUND", {})
    api.topic()
    assert state(api) == "ACTIVE"
    api.subscription(DESTINATION)
    api.wait(2)
    assert exported(api) == ["a"]


def test_destination_in_another_project_may_be_named_by_number():
    api = LiteApi()
    api.lite_topic(parent="projects/other/locations/us-east1-b")
    api.subscription(api.topic())
    source = "projects/other/locations/us-east1-b/topics/events"
    api.lite_subscription(source, export_config=settings(numbered(DESTINATION)))
    api.append(source, "a")
    assert exported(api) == ["a"]


def test_unexportable_messages_go_to_the_dead_letter_topic(api):
    dead_letters = f"{ZONE}/topics/dead"
    export(api, dead_letter_topic=dead_letters)
    bad = [
        {"data": b"key", "key": b"\xff"},
        {"data": b"values", "attributes": {"k": {"values": [b"1", b"2"]}}},
        {"data": b"long", "attributes": {"k": {"values": [bytes(1025)]}}},
        {"data": b"reserved", "attributes": {"goog-k": {"values": [b"1"]}}},
        {"data": b""},
    ]
    api.append(SOURCE, "a", *bad, "b")
    assert (state(api), exported(api)) == ("NOT_FOUND", [])
    dead = api.lite_subscription(api.lite_topic("dead"))
    api.wait(2)
    assert exported(api) == ["a", "b"]
    assert [item.message.data for item in delivered(api.reader(dead))] == [each["data"] for each in bad]
    found = status.subscription_status(api.cloud.lite, api.cloud.lite.subscriptions.get(EXPORT))
    assert found.partitions[0].sent.unexportable == {"INCOMPATIBLE": 4, "OVERSIZED": 1}
    assert (found.dead_letter_topic, found.partitions[0].backlog_messages) == (dead_letters, 0)


def test_unexportable_message_is_dropped_aloud_without_a_dead_letter_topic(api, caplog):
    export(api)
    api.append(SOURCE, {"data": b"bad", "key": b"\xff"}, "b")
    assert exported(api) == ["b"]
    assert "no dead-letter topic" in caplog.text


def test_dead_letters_are_routed_as_the_clients_route():
    assert [partition_for_key(b"a", count) for count in (2, 3, 10, 29)] == [1, 1, 9, 22]


@pytest.mark.parametrize("passing", ["wait", "advance"])
def test_failed_publish_is_tried_again_in_order(api, passing):
    export(api)
    fault = api.faults.add(Fault(FaultKind.STORAGE_WRITE, resource=DESTINATION))
    api.append(SOURCE, {"data": b"a", "key": b"k"}, "b")
    api.advance(365 * 86_400 / 20)
    api.append(SOURCE, "c")
    assert (exported(api), api.cursors(EXPORT)) == ([], {0: 0})
    api.faults.remove(fault.id)
    getattr(api, passing)(1)
    assert exported(api) == ["a", "b", "c"]


def test_subscribers_may_not_connect_to_an_export(api):
    reader = api.reader(api.lite_subscription(SOURCE, "export"))
    api.update("Subscription", EXPORT, "export_config", export_config=settings())
    assert reader.error.code == api.reader(EXPORT).error.code == Code.FAILED_PRECONDITION
    api.update("Subscription", EXPORT, "export_config")
    api.append(SOURCE, "a")
    assert (exported(api), api.stored(EXPORT)) == ([], ["a"])


@pytest.mark.parametrize(
    "fields",
    [
        {"state": "NOT_FOUND"},
        {"destination": ""},
        {"destination": SOURCE},
        {"dead_letter_topic": numbered(SOURCE)},
        {"dead_letter_topic": f"{REGION}-b/topics/dead"},
    ],
)
def test_invalid_export_is_refused(api, fields):
    with pytest.raises(InvalidArgument):
        export(api, **fields)


def test_ring_of_dead_letter_topics_is_refused(api):
    other = api.lite_topic("other")
    export(api, dead_letter_topic=other)
    with pytest.raises(InvalidArgument, match="lead back"):
        api.lite_subscription(other, export_config=settings(dead_letter_topic=SOURCE))


@pytest.fixture
def guarded():
    api = LiteApi(enforce_iam=True, default_caller=OWNER)
    for project in ("shop", "other"):
        api.cloud.iam.grants.grant(f"projects/{project}", "roles/owner", [f"user:{OWNER}"])
    api.lite_topic()
    return api


def test_export_to_another_project_waits_for_the_service_agent_grant(guarded):
    api, destination = guarded, "projects/other/topics/orders"
    api.call("CreateTopic", name=destination)
    api.subscription(destination)
    export(api, destination)
    api.append(SOURCE, "a")
    assert (state(api), exported(api)) == ("PERMISSION_DENIED", [])
    agent = service_agent("shop", "pubsublite")
    api.cloud.iam.grants.grant("projects/other", "roles/pubsub.publisher", [f"serviceAccount:{agent}"])
    assert (state(api), exported(api)) == ("ACTIVE", ["a"])


def test_lite_roles_cover_their_own_calls_only(guarded):
    api, ada = guarded, Call({"authorization": f"Bearer {token_for('ada@example.com')}"}.get)
    subscription = api.lite_subscription(SOURCE)
    api.cloud.iam.grants.grant("projects/shop", "roles/pubsublite.publisher", ["user:ada@example.com"])
    assert not api.publisher(numbered(SOURCE), call=ada).closed
    assert api.reader(subscription, call=ada).error.code == Code.PERMISSION_DENIED
    api.cloud.iam.grants.grant("projects/shop", "roles/pubsublite.admin", ["user:ada@example.com"])
    assert not api.reader(subscription, call=ada).closed
    config = {"topic": SOURCE, "export_config": settings()}
    with pytest.raises(PermissionDenied):
        api.admin("CreateSubscription", ada, parent=ZONE, subscription_id="export", subscription=config)
