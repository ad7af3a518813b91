"""A reset under an app that stays connected, and one that keeps what the app has made."""

import asyncio

import pytest

from pubsim.control import pacing
from pubsim.control.reset import start_over
from pubsim.control.routes.messages import backlogs
from pubsim.core import times
from pubsim.core.errors import Code, NotFound
from pubsim.core.fault_kinds import FaultKind
from pubsim.core.faults import Fault
from pubsim.core.runtime import Reset
from tests.support.api import Api, endpoints, texts
from tests.support.manual_disk import ManualDisk
from tests.support.seeds import EVERYTHING, Seeded

TOPIC, SUBSCRIPTION = "projects/shop/topics/orders", "projects/shop/subscriptions/packing"
WORKER = "worker@shop.iam.gserviceaccount.com"
LITE = "projects/shop/locations/us-central1-a"
LITE_TOPIC, LITE_SUBSCRIPTION = f"{LITE}/topics/clicks", f"{LITE}/subscriptions/counting"

every_kind = pytest.mark.parametrize(
    "kind", [(None, False), ("shop", False), (None, True), ("shop", True)], ids=str
)


def shop(settings=None, **packing):
    project = {
        "topics": {"orders": {"subscriptions": {"packing": packing}}},
        "lite": {"us-central1-a": {"topics": {"clicks": {"subscriptions": {"counting": {}}}}}},
        "iam": {"roles/pubsub.admin": [f"serviceAccount:{WORKER}"]},
    }
    return Seeded(**settings or {}).start({"projects": {"shop": project}})


def update(api, **fields):
    subscription = {"name": SUBSCRIPTION, **fields}
    api.call("UpdateSubscription", subscription=subscription, update_mask={"paths": list(fields)})


@every_kind
@pytest.mark.parametrize("exactly_once", [False, True])
def test_a_stream_goes_on_with_nothing_of_the_last_test(kind, exactly_once):
    api = shop(enableExactlyOnceDelivery=exactly_once, enableMessageOrdering=True)
    stream = api.stream(SUBSCRIPTION, max_outstanding_messages=1)
    for _ in range(2):
        api.publish(TOPIC, "held", "waiting", key="k")
        (held,) = stream.received()
        api.reset(*kind)

        api.publish(TOPIC, "next", key="k")
        (fresh,) = stream.received()
        stream.request(modify_deadline_ack_ids=[held.ack_id], modify_deadline_seconds=[0])
        stream.request(ack_ids=[held.ack_id])
        backlog = api.cloud.pubsub.subscriptions.get(SUBSCRIPTION).backlog
        assert (texts([fresh]), stream.closed, stream.received()) == (["next"], False, [])
        assert (backlog.count, backlog.stats.sent.total(), backlog.stats.nacked) == (1, 1, 0)
        stream.request(ack_ids=[fresh.ack_id])


@every_kind
def test_a_waiting_pull_gets_the_next_tests_message(kind):
    api = shop()
    api.pull(SUBSCRIPTION)
    pull = api.call("Pull", subscription=SUBSCRIPTION, max_messages=1)
    api.reset(*kind)
    api.publish(TOPIC, "next")
    assert texts(pull.value.received_messages) == ["next"]


def test_a_pulls_answer_that_has_not_left_is_emptied():
    api = shop({"delivery_delay_ms": 500})
    pull = api.call("Pull", subscription=SUBSCRIPTION, max_messages=1)
    api.publish(TOPIC, "old")
    api.reset()
    api.wait(1)
    assert not pull.value.received_messages


@pytest.mark.parametrize("keep_resources", [False, True])
@pytest.mark.parametrize("fault", [Fault(FaultKind.LATENCY, seconds=60), Fault(FaultKind.PARTITION)])
def test_a_stream_that_a_fault_was_holding_goes_on(keep_resources, fault):
    api = shop()
    stream = api.stream(SUBSCRIPTION)
    api.faults.add(fault)
    api.cloud.pubsub.topics.get(TOPIC).publish([b"\n\3old"], "")
    stream.request()
    api.reset(keep_resources=keep_resources)
    api.publish(TOPIC, "next")
    assert texts(stream.received()) == ["next"]
    api.wait(61)
    assert set(texts(stream.received())) == {"next"}


@pytest.mark.parametrize("project", [None, "shop"])
@pytest.mark.parametrize("change", ["settings", "topic deleted", "made anew"])
def test_a_stream_outlasts_the_undoing_of_what_a_test_changed(project, change):
    api = shop()
    seeded = api.export()
    if change == "made anew":
        api.call("DeleteSubscription", subscription=SUBSCRIPTION)
        api.subscription(api.topic("other"), filter="attributes:never")
    stream = api.stream(SUBSCRIPTION)
    if change == "settings":
        update(api, ack_deadline_seconds=99, labels={"a": "b"}, retry_policy={})
        topic = {"name": TOPIC, "message_retention_duration": {"seconds": 600}}
        api.call("UpdateTopic", topic=topic, update_mask={"paths": ["message_retention_duration"]})
        api.cloud.iam.grants.grant(SUBSCRIPTION, "roles/pubsub.viewer", ["allUsers"])
    elif change == "topic deleted":
        api.call("DeleteTopic", topic=TOPIC)
    api.reset(project)
    api.publish(TOPIC, "next")
    assert (texts(stream.received()), api.export()) == (["next"], seeded)


def test_a_stream_ends_if_its_subscription_is_gone_or_is_a_push_one_again():
    api = shop(pushConfig={"pushEndpoint": "http://localhost:1/"})
    update(api, push_config={})
    on_seeded, on_other = api.stream(SUBSCRIPTION), api.stream(api.subscription(TOPIC, "other"))
    api.reset()
    assert (on_seeded.error.code, on_other.error.code) == (Code.FAILED_PRECONDITION, Code.NOT_FOUND)


def test_an_unused_subscription_is_left_alone_but_for_its_expiry():
    api = shop(expirationPolicy={"ttl": "864000s"})
    subscriptions, stream = api.cloud.pubsub.subscriptions, api.stream(SUBSCRIPTION)
    before = subscriptions.get(SUBSCRIPTION)
    api.advance(100 * 86400)
    api.reset()
    assert subscriptions.get(SUBSCRIPTION) is before
    stream.cancel()
    api.advance(11 * 86400)
    assert SUBSCRIPTION not in subscriptions.registry


@every_kind
def test_calls_during_a_reset_find_the_seeded_resources_and_their_grants(monkeypatch, kind):
    monkeypatch.setattr(pacing, "_SLICE_SECONDS", 0)
    api = shop({"enforce_iam": True, "default_caller": WORKER})
    stream, published = api.stream(SUBSCRIPTION), []

    async def scenario():
        resetting = asyncio.create_task(start_over(api.services, *kind))
        while not resetting.done():
            published.extend(api.publish(TOPIC, "meanwhile"))
            api.ack(SUBSCRIPTION, *stream.received())
            await asyncio.sleep(0)
        resetting.result()

    asyncio.run(scenario())
    assert len(published) > 5 and not stream.closed


def test_a_stream_that_only_the_last_test_allowed_ends():
    api = shop({"enforce_iam": True})
    api.cloud.iam.set_default_caller(WORKER)
    stream = api.stream(SUBSCRIPTION)
    api.reset()
    assert stream.error.code == Code.PERMISSION_DENIED


@every_kind
def test_a_reset_never_passes_for_draining(kind):
    api = shop()
    api.publish(TOPIC, "stuck")

    async def scenario():
        waiting = asyncio.create_task(endpoints(backlogs, cloud=api.cloud).wait_drained("shop", "packing"))
        await asyncio.sleep(0)
        await start_over(api.services, *kind)
        await waiting

    with pytest.raises(NotFound):
        asyncio.run(scenario())


@pytest.mark.parametrize("project", [None, "shop"])
def test_keeping_resources_keeps_every_kind_and_brings_the_seeds_messages_back(tmp_path, project):
    seeded = Seeded(buckets_dir=tmp_path, tables_file=tmp_path / "tables.sqlite").start(EVERYTHING)
    made = Seeded(buckets_dir=tmp_path, tables_file=tmp_path / "other.sqlite").seed(EVERYTHING)

    def held(api):
        return [each.backlog.count for each in api.cloud.pubsub.subscriptions.registry]

    for api, expected in ((seeded, held(seeded)), (made, [0] * len(held(made)))):
        before = api.export()
        assert any(held(api))
        api.reset(project, keep_resources=True)
        assert (api.export(), held(api)) == (before, expected)


def test_keeping_resources_clears_retained_messages_faults_and_the_clock():
    api = Seeded()
    api.subscription(api.topic(message_retention_duration={"seconds": 3600}), retain_acked_messages=True)
    snapshot = api.call(
        "CreateSnapshot", name="projects/shop/snapshots/start", subscription=SUBSCRIPTION
    ).name
    api.publish(TOPIC, "old")
    api.advance(600)
    api.faults.add(Fault(FaultKind.DUPLICATE))
    api.reset(keep_resources=True)
    api.publish(TOPIC, "next")
    for target in ({"time": times.timestamp(0)}, {"snapshot": snapshot}):
        api.call("Seek", subscription=SUBSCRIPTION, **target)
        assert texts(api.pull(SUBSCRIPTION)) == ["next"]
    assert (api.clock.offset_ns, api.faults.active) == (0, {})


def test_a_crash_at_any_step_of_a_reset_leaves_a_folder_that_opens_with_every_resource():
    steps, finished = 0, False
    while not finished:
        disk = ManualDisk()
        api = Api(disk.open_journal())
        for rpc, fields in (
            ("CreateTopic", {"name": TOPIC}),
            ("CreateSubscription", {"name": SUBSCRIPTION, "topic": TOPIC}),
            ("CreateSubscription", {"name": f"{SUBSCRIPTION}-2", "topic": TOPIC}),
            ("DetachSubscription", {"subscription": f"{SUBSCRIPTION}-2"}),
            ("CreateSnapshot", {"name": "projects/shop/snapshots/start", "subscription": SUBSCRIPTION}),
            ("Publish", {"topic": TOPIC, "messages": [{"data": b"old"}]}),
        ):
            api.call(rpc, **fields)
            disk.settle()
        resetting, steps = api.cloud.resetting(Reset(keep_resources=True)), steps + 1
        finished = [next(resetting, True) for _ in range(steps)][-1]
        api.cloud.journal.commit()
        disk.settle()

        pubsub = Api(disk.open_journal()).cloud.pubsub
        topic = pubsub.topics.get(TOPIC)
        assert (len(topic.subscriptions), len(topic.detached), len(topic.snapshots)) == (1, 1, 1)
        assert pubsub.subscriptions.get(SUBSCRIPTION).backlog.count == 0
    assert steps > 4


def lite_publish(publisher, text):
    publisher.take()
    publisher.request(message_publish_request={"messages": [{"data": text.encode()}]})
    return publisher.take()[0].message_response.start_cursor.offset


@every_kind
def test_lite_clients_go_on_and_offsets_restart_once_they_have_left(kind):
    api = shop()
    at = {"subscription": LITE_SUBSCRIPTION}
    publisher = api.open("PublisherService.Publish", initial_request={"topic": LITE_TOPIC})
    committer, reader = api.open("StreamingCommitCursor", initial=at), api.open("Subscribe", initial=at)
    assert [lite_publish(publisher, "old") for _ in range(2)] == [0, 1]
    committer.request(commit={"cursor": {"offset": 99}})
    api.reset(*kind)

    assert reader.error.info.reason == "RESET"
    committer.request(commit={"cursor": {"offset": 1}})
    assert lite_publish(publisher, "next") == 2
    reader = api.open("Subscribe", initial=at)
    reader.request(flow_control={"allowed_messages": 9, "allowed_bytes": 9999})
    assert [each.message.data for each in reader.take()[1].messages.messages] == [b"next"]
    assert api.cloud.lite.subscriptions.get(LITE_SUBSCRIPTION).backlog_counts() == [1]

    for stream in (publisher, committer, reader):
        stream.cancel()
    api.reset(*kind)
    assert lite_publish(api.open("PublisherService.Publish", initial_request={"topic": LITE_TOPIC}), "x") == 0


@pytest.mark.parametrize(
    "change",
    [{"retention_config": {"per_partition_bytes": 40 << 30}}, {"partition_config": {"count": 2, "scale": 1}}],
)
def test_a_lite_topics_settings_go_back(change):
    api = shop()
    seeded = api.export()
    api.call(
        "AdminService.UpdateTopic", topic={"name": LITE_TOPIC, **change}, update_mask={"paths": list(change)}
    )
    assert api.export() != seeded
    api.reset()
    assert api.export() == seeded
