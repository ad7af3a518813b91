"""`find` and `explain`, and the commands for Lite's messages."""

import json
import subprocess
import sys

import pytest

LITE_TOPIC = "projects/shop/locations/us-central1-a/topics/clicks"


@pytest.fixture
def shop(pubsim):
    pubsim.create_topic("shop/orders")
    pubsim.create_subscription("packing", "orders")
    lite = {"topics": {"clicks": {"partitionConfig": {"count": 2}, "subscriptions": ["audit"]}}}
    pubsim.seed({"projects": {"shop": {"lite": {"us-central1-a": lite}}}})
    return pubsim


def test_an_acked_message_is_found_and_explained(shop, cli):
    message_id = shop.publish("orders", "order-17 \x1b[2J", kind="shoe")
    for _ in range(20):
        shop.nack(*shop.pull("packing"))
    shop.ack(*shop.pull("packing"))
    _, row = cli("find", "kind=shoe").out.splitlines()
    assert row.split()[1:] == ["shop/orders", message_id, "order-17", "\\x1b[2J", "[kind=shoe]"]
    explained = cli("explain", message_id).out
    assert explained.startswith(f"{message_id}  order-17")
    assert "nacked x15" in explained and "pull, to pubsim" in explained
    assert len(explained.splitlines()) < 22


def test_find_shows_the_newest_in_publish_order(shop, cli):
    sent = shop.publish_many("orders", [f"order-{number}" for number in range(5)])
    shop.publish("clicks", "order-5")
    printed = cli("find", "order", "--topic", "orders", "--limit", "2", "--json")
    assert [each["messageId"] for each in json.loads(printed.out)["messages"]] == sent[-2:]
    assert "There are more" in printed.err
    assert len(cli("find", "order", "--project", "shop").out.splitlines()) == 7
    none = cli("find", "order", "--project", "other")
    assert (none.out, none.err) == ("", "No message has 'order'.\n")


def test_lite_is_published_to_tailed_peeked_at_and_searched(shop, cli):
    command = [sys.executable, "-m", "pubsim", "tail", "clicks", "-n", "2", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as tail:
        assert tail.stderr.readline() == f"Watching {LITE_TOPIC}. Ctrl-C stops.\n"
        sent = [
            cli("publish", "clicks", text, "--key", "a", "-a", "kind=shoe").out for text in ("boots", "clogs")
        ]
        tailed = [json.loads(line) for line in tail.stdout]
    assert sent == ["1:0\n", "1:1\n"]
    assert [(each["partition"], each["offset"], each["orderingKey"]) for each in tailed] == [
        (1, 0, "a"),
        (1, 1, "a"),
    ]
    assert [row.split()[0] for row in cli("peek", "audit").out.splitlines()] == ["ID", "1:0", "1:1"]
    assert cli("find", "clogs").out.splitlines()[1].split()[1:4] == [LITE_TOPIC, "1:1", "clogs"]


def test_explain_says_who_held_a_message_whose_deadline_passed(pubsim, cli):
    pubsim.create_topic("refunds")
    pubsim.create_subscription("audit", "refunds")
    message_id = pubsim.publish("refunds", "boots")
    pubsim.pull("audit")
    pubsim.clock.advance(minutes=1)
    assert "its ack deadline passed, held by pubsim" in cli("explain", message_id).out
