"""Whether calls cost the same in a large server as in a small one, and whether churn leaves a trace."""

import asyncio
import itertools
from collections.abc import Awaitable, Callable
from functools import partial

from benchmarks import report
from benchmarks.client import Client, encode, fresh_name, in_parallel, publish_request, rounds_per_second
from benchmarks.report import at_least, at_most
from benchmarks.servers import PUBSIM, running

# Runs of one server differ by up to 30% on a small machine.
SAME_SPEED, SAME_MEMORY = at_least(0.7), at_most(1.1)
# The allocators of grpcio's threads take a few MiB in the first rounds, and no more after them.
WARM_UP_ROUNDS = 2000


async def _cycles(client: Client, subscription: str, requests: list[bytes]) -> float:
    """Each cycle publishes, pulls, nacks, pulls and acks ten messages, so the backlog keeps its size."""
    cycle = itertools.cycle(requests)

    async def one_cycle() -> None:
        await client.send("Publish", next(cycle))
        await client.call(
            "ModifyAckDeadline", subscription=subscription, ack_ids=await client.pull(subscription, 10)
        )
        await client.call(
            "Acknowledge", subscription=subscription, ack_ids=await client.pull(subscription, 10)
        )

    return max([await rounds_per_second(one_cycle, 1, 1) for _ in range(3)])


async def _with_size(*, backlog: int = 1000, keys: int = 0, subscriptions: int = 1) -> float:
    async with running(PUBSIM) as server, Client.connected(server.port) as client:
        elsewhere = await client.topic()
        await in_parallel((client.subscription(elsewhere) for _ in range(subscriptions - 1)), 16)
        topic = await client.topic()
        subscription = await client.subscription(topic, enable_message_ordering=bool(keys))
        requests = [
            publish_request(topic, 10, 64, ordering_key=str(key) if keys else "") for key in range(keys or 1)
        ]
        await client.publish_all(itertools.islice(itertools.cycle(requests), backlog // 10))
        return await _cycles(client, subscription, requests)


async def create_and_delete(client: Client, _: str) -> None:
    own_topic, subscription = fresh_name("topics"), fresh_name("subscriptions")
    await client.call("CreateTopic", name=own_topic)
    await client.call("CreateSubscription", name=subscription, topic=own_topic)
    await client.send("Publish", publish_request(own_topic, 1, 256))
    await client.call("DeleteSubscription", subscription=subscription)
    await client.call("DeleteTopic", topic=own_topic)


async def open_and_cancel(client: Client, subscription: str) -> None:
    answered = asyncio.Event()
    stream = client.open(
        "StreamingPull", lambda _: answered.set(), subscription=subscription, stream_ack_deadline_seconds=60
    )
    stream.send(encode("StreamingPull"))
    await answered.wait()
    stream.cancel()


async def _churn(name: str, one_round: Callable[[Client, str], Awaitable[None]]) -> None:
    async with running(PUBSIM) as server, Client.connected(server.port) as client:
        topic = await client.topic()
        subscription = await client.subscription(topic)
        speed = partial(_cycles, client, subscription, [publish_request(topic, 10, 64)])
        await in_parallel((one_round(client, subscription) for _ in range(WARM_UP_ROUNDS)), 8)
        speed_before, memory_before = await speed(), server.memory_mib()
        await in_parallel((one_round(client, subscription) for _ in range(10_000)), 8)
        report.ratio_row(
            f"Memory after 10,000 {name}", server.memory_mib(), memory_before, "MiB", SAME_MEMORY
        )
        report.ratio_row(f"Speed after 10,000 {name}", await speed(), speed_before, "/s", SAME_SPEED)


async def run() -> None:
    report.heading("Growth", "Case", "Large, or after", "Small, or before", "Ratio", "Target")
    for name, large, small in (
        ("Backlog of 1,000,000, and of 1,000", {"backlog": 1_000_000}, {}),
        ("100,000 ordering keys, and 10", {"backlog": 1_000_000, "keys": 100_000}, {"keys": 10}),
        ("10,000 subscriptions, and 10", {"subscriptions": 10_000}, {"subscriptions": 10}),
    ):
        report.ratio_row(name, await _with_size(**large), await _with_size(**small), "/s", SAME_SPEED)
    await _churn("create-and-delete rounds", create_and_delete)
    await _churn("opened and cancelled streams", open_and_cancel)
