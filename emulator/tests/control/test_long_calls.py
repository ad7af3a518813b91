"""Control calls that outlast one turn of the event loop: others run meanwhile, and callers may leave."""

import asyncio
import base64
import json
from types import SimpleNamespace

import pytest

from pubsim.connectors.service import Connectors
from pubsim.control import pacing
from pubsim.control.routes.messages import backlogs
from pubsim.control.routes.server import clock_and_reset
from pubsim.control.views.backlogs import page_of
from pubsim.control.views.paging import Wanted
from pubsim.control.views.tail import TailResponse
from pubsim.core import times
from pubsim.seed import routes as seeds
from tests.support.api import START_NS, Api, endpoints
from tests.support.seeds import Seeded


@pytest.fixture
def api(monkeypatch):
    """Long work pauses at every chance."""
    monkeypatch.setattr(pacing, "_SLICE_SECONDS", 0)
    return Api()


def clock_calls(api, seeder=None, lock=None):
    parts = {"connectors": Connectors(api.cloud), "seeder": seeder, "lock": lock or asyncio.Lock()}
    return endpoints(clock_and_reset, cloud=api.cloud, **parts)


def test_a_jump_lets_others_run_and_finishes_without_its_caller(api):
    fired = []
    for second in range(1, 101):
        api.clock.call_later(second * times.SECOND, lambda second=second: fired.append(second))
    calls = clock_calls(api)

    async def scenario():
        caller = asyncio.create_task(calls.advance_clock(clock_and_reset.Advance(seconds=100)))
        while not fired:
            await asyncio.sleep(0)
        assert len(fired) < 100
        caller.cancel()
        await calls.advance_clock(clock_and_reset.Advance(seconds=1))

    asyncio.run(scenario())
    assert fired == list(range(1, 101))
    assert api.clock.now_ns() == START_NS + 101 * times.SECOND


def test_a_reset_returns_after_the_seed_is_back(api):
    async def seed(reset):
        await asyncio.sleep(0)
        api.topic(f"seeded-for-{reset.project}")

    api.topic("old")
    seeder = SimpleNamespace(restore=seed, can_restore=lambda _: False)
    asyncio.run(clock_calls(api, seeder).reset(clock_and_reset.Reset(project="shop")))
    assert [topic.name for topic in api.cloud.pubsub.topics.registry] == [
        "projects/shop/topics/seeded-for-shop"
    ]


@pytest.mark.parametrize("project", [None, "shop"])
@pytest.mark.parametrize("turns", [1, 10, 100])
def test_a_reset_during_a_seed_leaves_none_of_it(monkeypatch, project, turns):
    monkeypatch.setattr(pacing, "_SLICE_SECONDS", 0)
    api = Seeded()
    seed = {"projects": {"shop": {"topics": [f"topic-{number}" for number in range(50)]}}}
    content = base64.b64encode(json.dumps(seed).encode())
    upload = next(
        route.endpoint for route in seeds.router(api.services).routes if route.name == "upload_seed"
    )
    calls = clock_calls(api, lock=api.services.lock)

    async def scenario():
        seeding = asyncio.create_task(upload(seeds.SeedUpload(name="seed", content=content)))
        for _ in range(turns):
            await asyncio.sleep(0)
        assert not seeding.done()
        await calls.reset(clock_and_reset.Reset(project=project))
        await seeding

    asyncio.run(scenario())
    assert not api.cloud.pubsub.topics.registry


def test_a_search_keeps_its_place_while_the_backlog_changes(api):
    topic = api.topic()
    name = api.subscription(topic)
    needles = [api.publish(topic, "straw" * 2000, "needle")[1] for _ in range(50)]

    async def scenario():
        search = asyncio.create_task(
            page_of(api.cloud.pubsub.subscriptions.get(name), Wanted(1000, search="needle"))
        )
        await asyncio.sleep(0)
        while not search.done():
            api.ack(name, *api.pull(name, 1))
            api.publish(topic, "a later needle")
            for _ in range(4):  # As often as the search pauses for one of the publishes.
                await asyncio.sleep(0)
        return search.result()

    page = asyncio.run(scenario())
    assert [message.message_id for message in page.messages] == needles
    assert api.cloud.pubsub.subscriptions.get(name).backlog.stats.acked.total() >= 25


def test_a_tail_leaves_nothing_behind_when_its_reader_goes(api):
    topics = api.cloud.pubsub.topics
    topic = topics.get(api.topic())
    listeners = len(topics.registry.on_changed)

    async def scenario():
        incoming, sent = asyncio.Queue(), asyncio.Queue()
        response = TailResponse(topics.registry, topic, None)
        tail = asyncio.create_task(response({"type": "http"}, incoming.get, sent.put))
        await sent.get()
        assert topic.log.on_published
        incoming.put_nowait({"type": "http.disconnect"})
        await tail

    asyncio.run(scenario())
    assert not topic.log.on_published
    assert len(topics.registry.on_changed) == listeners


def test_a_wait_for_messages_notices_a_seek(api):
    topic = api.topic()
    name = api.subscription(topic, retain_acked_messages=True)
    ids = api.publish(topic, "again")
    api.ack(name, *api.pull(name))
    calls = endpoints(backlogs, cloud=api.cloud)

    async def scenario():
        wanted = backlogs.WaitMessages(timeout_seconds=3600)
        waiting = asyncio.create_task(calls.wait_messages("shop", "packing", wanted))
        await asyncio.sleep(0)
        api.call("Seek", subscription=name, time={})
        return await asyncio.wait_for(waiting, 30)

    assert [message.message_id for message in asyncio.run(scenario()).messages] == ids
