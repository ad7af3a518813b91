"""Recent messages and search, through the views that the control API serves."""

import asyncio
import base64
import json
import random
import tracemalloc

import pytest

from pubsim.control import pacing
from pubsim.control.views.backlogs import page_of
from pubsim.control.views.lite_messages import lite_page_of
from pubsim.control.views.paging import Wanted
from pubsim.control.views.topic_messages import found_in, published_to
from pubsim.core.errors import InvalidArgument
from tests.support.lite import MIB, LiteApi


@pytest.fixture
def api():
    return LiteApi()


@pytest.fixture
def small():
    """It keeps 256 KiB of recent messages."""
    return LiteApi(max_storage_bytes=4 * MIB)


def listing(api, name, size=1000, partition=None, offset=None, **wanted):
    topics = api.cloud.lite.topics if "/locations/" in name else api.cloud.pubsub.topics
    return asyncio.run(published_to(api.cloud, topics.get(name), Wanted(size, **wanted), partition, offset))


def search(api, text, size=1000, project=None, **wanted):
    return asyncio.run(found_in(api.cloud, project, Wanted(size, search=text, **wanted)))


def through_pages(read):
    messages, token = [], ""
    while token is not None:
        page = read(token)
        messages, token = messages + page.messages, page.next_page_token
    return messages


def texts(messages):
    return [base64.b64decode(message.data).decode() for message in messages]


def ids(messages):
    return [message.message_id for message in messages]


def test_a_topic_lists_what_nobody_took_and_what_was_acked(api):
    topic = api.topic()
    sent = api.publish(topic, "to nobody")
    name = api.subscription(topic)
    sent += api.publish(topic, "acked", "large" * 5000) + api.publish(
        topic, "waiting", key="ann", kind="shoe"
    )
    api.ack(name, *api.pull(name, 2))
    page = listing(api, topic)
    assert ids(page.messages) == sent
    assert texts(page.messages) == ["to nobody", "acked", "large" * 5000, "waiting"]
    assert (page.messages[-1].ordering_key, page.messages[-1].attributes) == ("ann", {"kind": "shoe"})
    assert (page.total, page.dropped) == (4, 0)


def test_a_busy_topic_pushes_out_only_its_own_messages_and_says_so(small):
    quiet, busy = small.topic("quiet"), small.topic("busy")
    small.publish(quiet, "keep me")
    sent = [each for _ in range(300) for each in small.publish(busy, *["x" * 1000] * 5)]
    assert texts(listing(small, quiet).messages) == ["keep me"]
    assert listing(small, quiet).dropped == 0
    page = listing(small, busy)
    assert 150 < len(page.messages) < 262
    assert (ids(page.messages), page.total) == (sent[page.dropped :], 1500)


@pytest.mark.parametrize(("batch_size", "size_bytes"), [(1, 10), (20, 1000)])
def test_what_is_kept_of_acked_messages_stays_within_an_eighth_of_max_storage(small, batch_size, size_bytes):
    topics = [small.topic(f"topic-{number}") for number in range(3)]
    names = [small.subscription(topic, f"sub-{number}") for number, topic in enumerate(topics)]

    def traffic(rounds):
        for _ in range(rounds):
            for topic, name in zip(topics, names, strict=True):
                small.publish(topic, *["x" * size_bytes] * batch_size)
                small.ack(name, *small.pull(name))

    traffic(1)
    tracemalloc.start()
    try:
        traffic(1200 // batch_size)
        grown_bytes = tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()
    assert 200_000 < grown_bytes < 4 * MIB / 8 * 1.1


def test_recent_messages_share_the_bytes_of_stored_ones(api):
    topic = api.topic()
    api.subscription(topic)
    tracemalloc.start()
    try:
        for _ in range(20):
            api.publish(topic, *["x" * 1000] * 100)
        assert tracemalloc.get_traced_memory()[0] < 1.2 * 2_000_000
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("seed", range(4))
def test_pages_of_a_search_give_all_that_is_recent_or_stored_once_and_in_order(small, seed):
    dice, topic, other = random.Random(seed), small.topic(), small.topic("other")
    name, sent, unacked = small.subscription(topic), [], set()
    for _ in range(60):
        batch = ["needle".ljust(dice.choice([10, 300, 3000])) for _ in range(dice.choice([1, 3, 30]))]
        sent += small.publish(topic, *batch)
        small.publish(other, "straw")
        for each in small.pull(name):
            if dice.random() < 0.2:
                unacked.add(each.message.message_id)
                small.extend(name, 600, each)
            else:
                small.ack(name, each)
        small.wait(0.3)
    recent = listing(small, topic)
    assert recent.dropped and unacked - set(ids(recent.messages))
    forward = ids(through_pages(lambda token: search(small, "needle", 17, token=token)))
    assert forward == sorted(set(forward))
    assert unacked | set(ids(recent.messages)) <= set(forward) <= set(sent)
    backward = through_pages(lambda token: search(small, "needle", 17, token=token, newest_first=True))
    assert ids(backward) == forward[::-1]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("ORDER-17", [0]),
        ("kind=shoe", [0]),
        ("kind=", [0, 1]),
        ("Kind", [0, 1]),
        ("d=ha", [1]),
        ("ann", [1]),
        ("Größe", [2, 3]),
        ("0001", []),
        ("kind=ann", []),
        ("needle", [4]),
    ],
)
def test_a_search_and_a_peek_match_what_people_see(api, text, expected):
    topic = api.topic()
    name = api.subscription(topic)
    sent = [
        *api.publish(topic, "order-17", kind="shoe"),
        *api.publish(topic, "a shoe", key="Ann", kind="hat"),
        *api.publish(topic, "GRÖSSE", json.dumps({"Größe": 42})),
        *api.publish(topic, "x" * ((256 << 10) - 3) + "needle"),
    ]
    subscription = api.cloud.pubsub.subscriptions.get(name)
    for wanted, indexes in ((text, expected), (sent[1], [1])):
        assert ids(search(api, wanted).messages) == [sent[index] for index in indexes]
        assert ids(asyncio.run(page_of(subscription, Wanted(10, search=wanted))).messages) == ids(
            search(api, wanted).messages
        )


@pytest.mark.parametrize("length", [0, 10, 65, 200, 1000])
def test_an_attribute_is_found_whatever_bytes_spell_its_length(api, length):
    value = "é" * (length // 2)
    api.publish(api.topic(), "x", note=value)
    api.append(api.lite_topic(), {"attributes": {"note": {"values": [value.encode()]}}})
    assert len(search(api, f"note={value}").messages) == 2


def test_a_search_covers_both_products_and_what_a_deleted_topic_left(api):
    topic, lite_topic = api.topic(), api.lite_topic(partitions=2)
    api.subscription(topic)
    [first] = api.publish(topic, "order-17")
    api.call("DeleteTopic", topic=topic)
    tagged = {"data": b"hat", "key": b"\xff", "attributes": {"order": {"values": [b"order-17", b"18"]}}}
    api.append(lite_topic, "straw", tagged, partition=1)
    found = through_pages(lambda token: search(api, "order-17", 1, token=token))
    assert [(each.topic, each.message_id) for each in found] == [(topic, first), (lite_topic, "1:1")]
    assert (found[1].partition, found[1].offset, found[1].ordering_key) == (1, 1, "\\xff")
    assert ids(search(api, "order=order-17,18").messages) == ids(search(api, "1:1").messages) == ["1:1"]
    assert len(search(api, "order-17", project="shop").messages) == 2
    assert search(api, "order-17", project="other").messages == []


def test_a_search_lets_others_run_and_outlives_its_topic(api, monkeypatch):
    monkeypatch.setattr(pacing, "_SLICE_SECONDS", 0)
    topic = api.topic()
    name = api.subscription(topic)
    needles = [api.publish(topic, "straw" * 2000, "needle")[1] for _ in range(50)]

    async def scenario():
        searching = asyncio.create_task(found_in(api.cloud, None, Wanted(1000, search="needle")))
        for _ in range(40):
            await asyncio.sleep(0)
            api.publish(topic, "straw")
        api.call("DeleteSubscription", subscription=name)
        api.call("DeleteTopic", topic=topic)
        return ids((await searching).messages)

    found = asyncio.run(scenario())
    assert 0 < len(found) < 50 and found == needles[: len(found)]


def test_a_deleted_topic_gives_back_its_share(api):
    topic = api.topic()
    api.publish(topic, "boots")
    logs = api.cloud.pubsub.context.logs
    assert logs.recent_budget.used_bytes and logs.history_budget.used_bytes
    api.call("DeleteTopic", topic=topic)
    assert [(each.used_bytes, each.holders) for each in (logs.recent_budget, logs.history_budget)] == [
        (0, {})
    ] * 2


def test_lite_is_listed_by_partition_and_offset(api):
    topic = api.lite_topic(partitions=2)
    api.append(topic, "c", partition=1)
    for start in range(0, 1500, 500):
        api.append(topic, *map(str, range(start, start + 500)))
    everything = [f"0:{offset}" for offset in range(1500)]
    assert ids(through_pages(lambda token: listing(api, topic, 700, token=token))) == [*everything, "1:0"]
    newest = through_pages(lambda token: listing(api, topic, 700, 0, token=token, newest_first=True))
    assert ids(newest) == everything[::-1]
    assert texts(listing(api, topic, 2, partition=0, offset=999).messages) == ["999", "1000"]
    with pytest.raises(InvalidArgument, match="no partition 2"):
        listing(api, topic, partition=2)


def test_lite_says_how_many_its_retention_dropped(api):
    topic = api.lite_topic(retention_config={"per_partition_bytes": 30 << 30, "period": {"seconds": 60}})
    api.append(topic, "old", "older")
    api.advance(61)
    api.append(topic, "new")
    page = listing(api, topic)
    assert (ids(page.messages), page.total, page.dropped) == (["0:2"], 3, 2)


def test_a_lite_peek_starts_at_each_committed_cursor(api):
    topic = api.lite_topic(partitions=2)
    name = api.lite_subscription(topic)
    api.append(topic, "a", "b", "c")
    api.append(topic, "d", partition=1)
    api.commit(name, 1)
    api.reader(name, 1)
    subscription = api.cloud.lite.subscriptions.get(name)
    held = through_pages(lambda token: asyncio.run(lite_page_of(subscription, Wanted(1, token))))
    assert [(each.message_id, each.reason) for each in held] == [
        ("0:1", "no subscriber is reading"),
        ("0:2", "no subscriber is reading"),
        ("1:0", "its subscriber has not committed that far"),
    ]
    assert asyncio.run(lite_page_of(subscription, Wanted(10), state="leased")).messages == []


@pytest.mark.parametrize("text", ["иван", "ИВАН", "émile 🙂", 'é "x"'])
def test_a_search_ignores_the_case_of_what_json_has_escaped(api, text):
    topic, escaped = api.topic(), json.dumps(["Иван", "Émile 🙂", 'É "X"', "C:\\users"])
    sent = [*api.publish(topic, escaped), *api.publish(topic, "x", note=escaped)]
    api.publish(topic, json.dumps("Ивонна"))
    assert ids(search(api, text).messages) == sent


@pytest.mark.parametrize(("state", "why"), [("PAUSED", "paused"), ("ACTIVE", "does not exist")])
def test_a_lite_peek_says_why_an_export_has_stopped(api, state, why):
    topic = api.lite_topic()
    settings = {"desired_state": state, "pubsub_config": {"topic": "projects/shop/topics/absent"}}
    subscription = api.cloud.lite.subscriptions.get(api.lite_subscription(topic, export_config=settings))
    api.append(topic, "a")
    (held,) = asyncio.run(lite_page_of(subscription, Wanted(10))).messages
    assert why in held.reason
