"""Metrics, alerts, cost and the console's routes, on a real server."""

import json

import pytest
import requests

from pubsim.cli.app import run
from pubsim.testing.client.control_client import CONTROL, CallFailed
from tests.support.google_clients import Clients, data, eventually
from tests.support.shop import REGION, Shop


@pytest.fixture
def shop(pubsim):
    return Clients(pubsim, "grpc", "shop")


def test_metrics_show_what_clients_did(pubsim, shop):
    subscription = shop.subscription(topic := shop.topic())
    shop.publish(topic, b"a", b"b")
    shop.ack(subscription, *shop.pull(subscription, 1))
    lines = pubsim.request("GET", "/metrics").splitlines()
    assert (
        'pubsub_subscription_num_undelivered_messages{project_id="shop",subscription_id="packing"} 1.0'
        in lines
    )
    values = pubsim.request("GET", f"{CONTROL}/{subscription}:metrics")["metrics"]
    assert (values["sent_message_count"], values["ack_message_count"]) == (1, 1)
    shop.subscriber.delete_subscription(subscription=subscription)
    assert "packing" not in pubsim.request("GET", "/metrics")


def test_an_incident_opens_and_closes(pubsim, shop):
    subscription = shop.subscription(topic := shop.topic())
    policy = {"name": "a/b stuck", "metric": "subscription/oldest_unacked_message_age", "threshold": 300}
    pubsim.request("POST", f"{CONTROL}/alerts", policy)
    shop.publish(topic, b"a")

    def incidents(state):
        return pubsim.request("GET", f"{CONTROL}/incidents?state={state}")["incidents"]

    assert incidents("open") == []
    pubsim.clock.advance(seconds=301)
    assert [(found["policy"], found["resource"]) for found in incidents("open")] == [
        ("a/b stuck", subscription)
    ]
    eventually(lambda: f"Alert opened: a/b stuck, on {subscription}" in pubsim.logs())
    shop.ack(subscription, *shop.pull(subscription))
    assert (len(incidents("open")), len(incidents("closed"))) == (0, 1)
    pubsim.request("DELETE", f"{CONTROL}/alerts/a%2Fb%20stuck")
    assert pubsim.request("GET", f"{CONTROL}/alerts") == {"policies": []}
    with pytest.raises(CallFailed, match="no metric 'nothing'"):
        pubsim.request("POST", f"{CONTROL}/alerts", policy | {"metric": "nothing"})


def test_the_cost_command(shop, capsys, tmp_path):
    def cost(*arguments, code=0):
        assert run(["cost", *map(str, arguments)]) == code
        return "".join(capsys.readouterr())

    shop.publish(shop.topic(), b"a")
    printed = cost("--period", "1ms")
    assert "Total: 95.22 USD a month" in printed
    assert ["Reservation", "4", "units", "4.5625", "18.25"] in map(str.split, printed.splitlines())
    assert "The traffic seen in 0.001s" in printed
    prices = tmp_path / "prices.toml"
    text = (
        cost("--show-prices")
        .replace("throughput_per_tib = 40", "throughput_per_tib = 4")
        .replace("USD", "EUR")
    )
    for encoding in ("utf-8-sig", "utf-16"):
        prices.write_text(text, encoding, newline="\r\n")
        estimate = json.loads(cost("--json", "--period", 0.001, "--prices", prices))
        assert (estimate["total"], estimate["currency"]) == (9.52, "EUR")
    assert "No such file" in cost("--prices", tmp_path / "missing.toml", code=1)


def test_the_cost_command_prices_lites_traffic_on_pubsub(pubsim, capsys):
    shop = Shop(pubsim)
    shop.lite()
    shop.control("POST", f"{REGION}/topics/clicks:publish", {"messages": [{"data": "YQ=="}]})
    assert run(["cost", "--period", "0.001"]) == 0
    assert "Lite's traffic would cost 95.22 USD on Pub/Sub" in capsys.readouterr().out


def test_links_and_sending_dead_letters_back(pubsim, shop):
    shop.subscription(dead := shop.topic("dead"), "review")
    subscription = shop.subscription(topic := shop.topic(), dead_letter_policy={"dead_letter_topic": dead})
    Clients(pubsim, "grpc", "audit").subscription(topic, "copy")
    shop.publish(topic, b"a")
    for _ in range(5):
        shop.nack(subscription, *shop.pull(subscription))
    links = pubsim.request("GET", f"{CONTROL}/projects/shop/links")["subscriptions"]
    assert [(link["backlog"], link.get("deadLetterTopic")) for link in links] == [
        (1, None),
        (0, dead),
        (1, None),
    ]
    projects = pubsim.request("GET", f"{CONTROL}/overview")["projects"]
    assert [(row["project"], row["topics"], row["backlog"]) for row in projects] == [
        ("audit", 0, 1),
        ("shop", 2, 1),
    ]
    outcome = pubsim.request("POST", f"{CONTROL}/projects/shop/subscriptions/review:redrive")
    assert outcome == {"sent": {subscription: 1}, "left": {}}
    assert data(shop.pull(subscription)) == [b"a"]
    assert data(shop.pull("projects/audit/subscriptions/copy")) == [b"a"]


def test_the_console_serves_its_own_files_only(pubsim):
    with requests.Session() as session:
        session.trust_env = False
        page = session.get(f"{pubsim.url}/ui")
        script = session.get(f"{pubsim.url}/ui/main.js")
    assert "default-src 'none'; script-src 'self';" in page.headers["Content-Security-Policy"]
    assert script.headers["Content-Type"].startswith("text/javascript")
    with pytest.raises(CallFailed, match="no file"):
        pubsim.request("GET", "/ui/..%2Fcloud.py")


def test_every_listing_says_the_same_of_a_subscription(pubsim):
    sinks = {
        "pulled": {},
        "pushed": {"pushConfig": {"pushEndpoint": "http://127.0.0.1:9/"}},
        "in-table": {"bigqueryConfig": {"table": "shop.sales.rows"}},
        "in-files": {"cloudStorageConfig": {"bucket": "files"}},
    }
    orders = pubsim.create_topic("shop/orders")
    for name, settings in sinks.items():
        pubsim.create_subscription(f"shop/{name}", orders, **settings)
    zone = "projects/shop/locations/us-central1-a"
    topic = {
        "partitionConfig": {"count": 1, "capacity": {"publishMibPerSec": 4, "subscribeMibPerSec": 4}},
        "retentionConfig": {"perPartitionBytes": 30 << 30},
    }
    pubsim.request("POST", f"/v1/admin/{zone}/topics?topicId=events", topic)
    reader = {
        "topic": f"{zone}/topics/events",
        "deliveryConfig": {"deliveryRequirement": "DELIVER_IMMEDIATELY"},
    }
    export = {"exportConfig": {"desiredState": "ACTIVE", "pubsubConfig": {"topic": orders}}}
    for name, settings in (("read", reader), ("bridge", reader | export)):
        pubsim.request("POST", f"/v1/admin/{zone}/subscriptions?subscriptionId={name}", settings)

    listed, linked, in_lite = (
        pubsim.request("GET", f"{CONTROL}/{path}")["subscriptions"]
        for path in ("resources", "projects/shop/links", "lite")
    )
    assert listed == [{field: link[field] for field in listed[0]} for link in linked]
    assert [(link["delivery"], link.get("destination")) for link in linked] == [
        ("cloud_storage", "gs://files"),
        ("bigquery", "shop.sales.rows"),
        ("pull", None),
        ("push", "http://127.0.0.1:9/"),
        ("export", orders),
        ("lite", None),
    ]
    assert [link["delivery"] for link in in_lite] == ["export", "lite"]
