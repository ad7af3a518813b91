"""`pubsim.Emulator`."""

import os
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from types import MappingProxyType

import grpc
import pytest
from google.cloud.pubsublite import cloudpubsub as lite

from pubsim import CallFailed, Emulator, EmulatorError, NoServer
from tests.support.google_clients import publisher_for, subscriber_for


@pytest.fixture
def shop(pubsim):
    pubsim.create_topic("orders")
    pubsim.create_subscription("packing", "orders", ack_deadline_seconds=600)
    return pubsim


def texts(messages):
    return [message.text for message in messages]


def test_importing_the_package_and_the_plugin_loads_nothing_else():
    code = "import sys, pubsim.testing.pytest_plugin; print(*sorted(m for m in sys.modules if 'pubsim' in m))"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert loaded == ["pubsim", "pubsim.testing", "pubsim.testing.pytest_plugin"]


def test_a_server_inherits_no_settings_and_ends_with_its_block(monkeypatch, tmp_path):
    monkeypatch.setenv("PUBSIM_DATA_DIR", str(tmp_path / "precious"))
    monkeypatch.setenv("PUBSUB_PROJECT1", "mine,topic")
    monkeypatch.setenv("PUBSUBC_CONFIG", str(tmp_path / "missing.json"))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "asyncio.py").write_text("raise SystemExit('shadowed')")
    with Emulator("--verbose") as emulator:
        assert emulator.request("GET", "/v1/projects/mine/topics") == {}
    assert not (tmp_path / "precious").exists()
    assert emulator.process.returncode == 0
    assert "ListTopics" in emulator.logs()
    with pytest.raises(EmulatorError, match="not running"):
        emulator.reset()


def test_a_failed_start_shows_what_the_server_said():
    with pytest.raises(EmulatorError, match=r"(?s)exited with code \d.*--max-storage"):
        Emulator("--max-storage", "plenty").start()


def test_attach_uses_a_running_server_and_leaves_it_running(shop):
    with Emulator.attach() as attached:
        attached.publish("orders", "boots")
    assert texts(shop.peek("packing")) == ["boots"]


def test_attach_says_when_nothing_answers(closed_address):
    with pytest.raises(NoServer, match="pubsim serve"):
        Emulator.attach(closed_address)


def test_a_refusal_can_leave_a_worker_process(shop):
    with pytest.raises(CallFailed) as refusal:
        shop.create_topic("orders")
    copy = pickle.loads(pickle.dumps(refusal.value))
    assert (str(copy), copy.status) == (str(refusal.value), "ALREADY_EXISTS")


def test_what_the_handle_publishes_reaches_googles_client(shop):
    message_id = shop.publish("orders", MappingProxyType({"size": 42}), ordering_key="ann", kind="shoe")
    with subscriber_for(shop) as subscriber:
        name = "projects/test-project/subscriptions/packing"
        [received] = subscriber.pull(subscription=name, max_messages=5).received_messages
    message = received.message
    assert (message.message_id, message.data, message.ordering_key) == (message_id, b'{"size": 42}', "ann")
    assert dict(message.attributes) == {"kind": "shoe"}


def test_publish_many_keeps_order_across_requests(shop):
    payloads = [b"%d" % number for number in range(2500)] + [bytes(range(256)) * 12_000] * 4
    message_ids = shop.publish_many("orders", payloads)
    peeked = shop.peek("packing")
    assert [message.data for message in peeked] == payloads
    assert [message.message_id for message in peeked] == message_ids


def test_publish_many_does_not_split_one_text_into_letters(shop):
    with pytest.raises(EmulatorError, match="takes a list"):
        shop.publish_many("orders", "boots")
    assert shop.peek("packing") == []


def test_the_clock_expires_a_lease(shop):
    started = shop.clock.freeze()
    shop.publish("orders", "boots")
    shop.pull("packing")
    shop.clock.advance(minutes=9, seconds=59)
    [held] = shop.peek("packing")
    assert (held.state, held.attempts, held.until) == ("leased", 1, started + timedelta(minutes=10))
    assert shop.pull("packing") == []
    assert shop.clock.advance(timedelta(seconds=1)) == held.until
    assert texts(shop.pull("packing")) == ["boots"]
    shop.clock.resume()
    assert shop.clock.now() > held.until


def test_reset_clears_data_faults_and_clock(shop):
    shop.fault("duplicate")
    shop.clock.freeze()
    shop.clock.advance(days=3)
    shop.reset()
    assert shop.request("GET", "/_pubsim/v1/resources") == {"topics": [], "subscriptions": []}
    assert shop.request("GET", "/_pubsim/v1/faults") == {"faults": []}
    assert shop.clock.now() <= datetime.now(UTC) + timedelta(minutes=1)


def test_a_projects_reset_leaves_the_rest(shop):
    shop.create_topic("other/orders")
    moved = shop.clock.advance(days=1)
    shop.reset("other")
    topics = shop.request("GET", "/_pubsim/v1/resources")["topics"]
    assert [topic["name"] for topic in topics] == ["projects/test-project/topics/orders"]
    assert shop.clock.now() >= moved


def test_short_names(pubsim):
    pubsim.create_topic("east/orders")
    assert pubsim.create_subscription("packing", "orders") == "projects/east/subscriptions/packing"
    pubsim.create_topic("west/orders")
    with pytest.raises(EmulatorError, match="projects/east/topics/orders or projects/west/topics/orders"):
        pubsim.publish("orders", "boots")
    pubsim.project = "east"
    pubsim.publish("orders", "boots")
    assert texts(pubsim.peek("east/packing")) == ["boots"]
    with pytest.raises(EmulatorError, match=r"Did you mean east/packing\?"):
        pubsim.peek("paking")


def test_an_id_with_signs_that_urls_use(pubsim):
    pubsim.create_topic("a%2Fb+c~")
    pubsim.create_subscription("s%41+", "a%2Fb+c~")
    pubsim.publish("a%2Fb+c~", "boots")
    assert texts(pubsim.peek("s%41+")) == ["boots"]


def test_wait_for_messages_returns_when_enough_have_come(shop):
    shop.publish("orders", "boots")
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(shop.wait_for_messages, "packing", 2, timeout=60)
        with pytest.raises(CallFailed, match="holds 1 of 2 messages"):
            shop.wait_for_messages("packing", 2, timeout=0.05)
        assert not waiting.done()
        shop.publish_many("orders", ["clogs", "pumps"])
        assert texts(waiting.result()) == ["boots", "clogs"]
    shop.publish_many("orders", ["more"] * 1200)
    assert len(shop.wait_for_messages("packing", 1100)) == 1100


def test_wait_drained_follows_a_real_subscriber(shop):
    shop.clock.freeze()
    shop.publish_many("orders", ["boots"] * 50)
    with subscriber_for(shop) as subscriber:
        stream = subscriber.subscribe("projects/test-project/subscriptions/packing", lambda each: each.ack())
        shop.wait_drained("packing", timeout=60)
        stream.cancel()
    assert shop.backlogs() == []


def test_history_tells_each_subscriptions_story(shop):
    dead = shop.create_topic("dead")
    policy = {"dead_letter_topic": dead, "max_delivery_attempts": 5}
    flaky = shop.create_subscription("flaky", "orders", dead_letter_policy=policy)
    hats = shop.create_subscription("hats", "orders", filter='attributes.kind = "hat"')
    mail = shop.create_subscription("mail", "orders")
    _, message_id = shop.publish_many("orders", ["clogs", "boots"], kind="shoe")
    shop.ack(*shop.pull("mail"))
    shop.pull("flaky")
    shop.clock.advance(10)
    for _ in range(4):
        shop.nack(*shop.pull("flaky"))

    history = shop.history(message_id)

    assert history.events[0].kind == "published"
    story = [event.kind for event in history.events if event.resource == flaky]
    assert story == ["delivered", "expired", *["delivered", "nacked"] * 4, "dead_lettered"]
    assert {name: (each.state, each.attempts) for name, each in history.subscriptions.items()} == {
        flaky: ("dead_lettered", 5),
        hats: ("filtered", 0),
        mail: ("acked", 1),
        "projects/test-project/subscriptions/packing": ("available", 0),
    }
    assert dead in history.subscriptions[flaky].reason


def test_a_fault_lasts_for_its_block(shop):
    publisher = publisher_for(shop, "rest")
    with shop.fault("error", method="Publish", code="ABORTED", resource="test-project/orders"):
        with pytest.raises(Exception, match="409"):
            publisher.publish(
                topic="projects/test-project/topics/orders", messages=[{"data": b"x"}], retry=None
            )
        with pytest.raises(CallFailed) as refusal:
            shop.publish("orders", "boots")
    assert refusal.value.status == "ABORTED"
    shop.publish("orders", "clogs")
    assert texts(shop.peek("packing")) == ["clogs"]


def test_a_spent_fault_leaves_its_block_quietly(shop):
    with shop.fault("storage_write", count=1):
        with pytest.raises(CallFailed):
            shop.publish("orders", "boots")
        shop.publish("orders", "clogs")
    assert texts(shop.peek("packing")) == ["clogs"]


def test_a_zone_outage_moves_a_topic(shop):
    primary = shop.placement("orders")[0]
    with shop.fault("zone", zone=primary):
        assert primary not in shop.placement("orders")


def test_enable_lite_works_after_grpc_has_read_its_roots(pubsim):
    """In a process of its own, since the first reading is final."""
    script = """if True:
        import os, grpc, pubsim
        from google.api_core.grpc_helpers import create_channel
        from google.auth.credentials import AnonymousCredentials

        emulator = pubsim.Emulator.attach()
        address = emulator.host_port.replace("127.0.0.1", "localhost")

        def check(channel=None):
            channel = channel or grpc.secure_channel(address, grpc.ssl_channel_credentials())
            print(channel.unary_unary("/grpc.health.v1.Health/Check").future(b"", timeout=60).code().name)

        check()
        os.environ.update(emulator.environment(lite=True))
        check()
        emulator.enable_lite()
        check()
        check(create_channel(address, AnonymousCredentials()))
    """
    variables = {name: value for name, value in os.environ.items() if "SSL_ROOTS" not in name}
    output = subprocess.check_output([sys.executable, "-c", script], env=variables, text=True)
    assert output.split() == ["UNAVAILABLE", "UNAVAILABLE", "OK", "OK"]


def test_a_lite_client_publishes_and_its_backlog_is_waited_for(shop):
    location = "projects/shop/locations/us-central1-a"
    topic, subscription = f"{location}/topics/events", f"{location}/subscriptions/audit"
    partitions = {"count": 1, "capacity": {"publishMibPerSec": 4, "subscribeMibPerSec": 4}}
    config = {"partitionConfig": partitions, "retentionConfig": {"perPartitionBytes": 30 << 30}}
    shop.request("POST", f"/v1/admin/{location}/topics?topicId=events", config)
    config = {"topic": topic, "deliveryConfig": {"deliveryRequirement": "DELIVER_AFTER_STORED"}}
    shop.request("POST", f"/v1/admin/{location}/subscriptions?subscriptionId=audit", config)
    before = dict(os.environ), grpc.ssl_channel_credentials

    shop.enable_lite()
    with lite.PublisherClient() as publisher:
        publisher.publish(topic, b"boots").result(60)

    assert [(each.subscription, each.count) for each in shop.backlogs()] == [(subscription, 1)]
    assert shop.request("GET", "/_pubsim/v1/resources?project=shop")["subscriptions"] == [
        {"name": subscription, "topic": topic, "delivery": "lite", "backlog": 1}
    ]
    with pytest.raises(EmulatorError, match="only a Lite client"):
        shop.pull("audit")
    with ThreadPoolExecutor() as pool:
        drained = pool.submit(shop.wait_drained, "audit", timeout=60)
        with pytest.raises(CallFailed, match="partition 0: no subscriber is reading"):
            shop.wait_drained("audit", timeout=0.05)
        shop.request("POST", f"/v1/cursor/{subscription}:commitCursor", {"cursor": {"offset": 1}})
        drained.result()
    shop.disable_lite()
    assert (dict(os.environ), grpc.ssl_channel_credentials) == before


@pytest.mark.parametrize(
    "call",
    [
        lambda shop, value: shop.publish("orders", {"sizes": value}),
        lambda shop, value: shop.publish("orders", "boots", sizes=value),
        lambda shop, value: shop.publish_many("orders", ["boots"] * 1001 + [{"sizes": value}]),
        lambda shop, value: shop.create_topic("refunds", labels=value),
        lambda shop, value: shop.seed({"projects": value}),
    ],
)
def test_a_value_that_is_not_json_is_named_and_nothing_is_published(shop, call):
    with pytest.raises(EmulatorError, match=r"as JSON: .*\bset\b"):
        call(shop, {42})
    assert shop.published("orders") == []
