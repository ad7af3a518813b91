"""A long run of mixed clients, churn and chaos: memory must stay flat, and every message be accounted for.

Google's Python client publishes and subscribes, plain, ordered and exactly-once; one subscription
is pushed to, one is pulled over REST, and resources and streams come and go beside them.
"""

import argparse
import asyncio
import json
import os
import statistics
import sys
import time
from base64 import b64decode
from collections import defaultdict
from contextlib import suppress
from functools import partial

import uvloop
from google.cloud import pubsub_v1

from benchmarks import growth, http1
from benchmarks.client import Client
from benchmarks.h2 import Refused
from benchmarks.servers import PUBSIM, running

MESSAGES_PER_SECOND = 400
KEYS = 8
MOST_GROWTH = 1.05


class Ledger:
    """Each message's data is its number."""

    def __init__(self) -> None:
        self.sent = 0
        self.confirmed: set[int] = set()
        self.received: dict[str, set[int]] = defaultdict(set)
        self.problems: list[str] = []
        self._acked_once: set[str] = set()

    def confirm(self, number: int, future: pubsub_v1.publisher.futures.Future) -> None:
        if future.exception() is None:
            self.confirmed.add(number)

    def on_plain(self, message: pubsub_v1.subscriber.message.Message) -> None:
        self.received["plain"].add(int(message.data))
        message.ack()

    def on_ordered(self, message: pubsub_v1.subscriber.message.Message) -> None:
        number, seen = int(message.data), self.received["ordered"]
        if number >= KEYS and number - KEYS not in seen:
            self.problems.append(f"{number} arrived before {number - KEYS} of its key")
        seen.add(number)
        message.ack()

    def on_exactly_once(self, message: pubsub_v1.subscriber.message.Message) -> None:
        message_id = message.message_id
        if message_id in self._acked_once:
            self.problems.append(f"{message_id} arrived after its ack succeeded")
        self.received["exactly-once"].add(int(message.data))
        message.ack_with_response().add_done_callback(
            lambda ack: ack.exception() or self._acked_once.add(message_id)
        )

    def on_json(self, kind: str, messages: list[dict[str, str]]) -> None:
        self.received[kind].update(int(b64decode(message["data"])) for message in messages)

    def balance(self, kinds: list[str]) -> None:
        for kind in kinds:
            if lost := self.confirmed - self.received[kind]:
                self.problems.append(f"{kind}: {len(lost)} confirmed messages never arrived")
            if invented := [number for number in self.received[kind] if not 0 <= number < self.sent]:
                self.problems.append(f"{kind}: {len(invented)} messages were never published")


async def _publish(ledger: Ledger, topic: str) -> None:
    options = pubsub_v1.types.PublisherOptions(enable_message_ordering=True)
    publisher = pubsub_v1.PublisherClient(publisher_options=options)
    while True:
        for number in range(ledger.sent, ledger.sent + MESSAGES_PER_SECOND // 10):
            ledger.sent += 1
            future = publisher.publish(topic, b"%-200d" % number, ordering_key=str(number % KEYS))
            future.add_done_callback(partial(ledger.confirm, number))
        await asyncio.sleep(0.1)


async def _pull_by_rest(ledger: Ledger, port: int, subscription: str) -> None:
    while True:
        # Chaos fails a call now and then.
        with suppress(RuntimeError):
            response = await http1.fetch(port, "POST", f"/v1/{subscription}:pull", {"maxMessages": 500})
            if received := json.loads(response).get("receivedMessages"):
                ledger.on_json("pull", [item["message"] for item in received])
                ack_ids = [item["ackId"] for item in received]
                await http1.fetch(port, "POST", f"/v1/{subscription}:acknowledge", {"ackIds": ack_ids})


async def _churn(port: int, idle_subscription: str) -> None:
    while True:
        async with Client.connected(port) as client:
            with suppress(Refused, TimeoutError):
                await growth.create_and_delete(client, "")
                await asyncio.wait_for(growth.open_and_cancel(client, idle_subscription), 5)
        await asyncio.sleep(0.05)


async def soak(minutes: float) -> list[str]:
    ledger, webhook = Ledger(), http1.Webhook()
    endpoint = await webhook.start(
        lambda bodies: ledger.on_json("push", [json.loads(b)["message"] for b in bodies])
    )
    kinds = {
        "plain": {},
        "ordered": {"enable_message_ordering": True},
        "exactly-once": {"enable_exactly_once_delivery": True},
        "push": {"push_config": {"push_endpoint": endpoint}},
        "pull": {},
    }
    async with (
        running(PUBSIM.with_flags("--chaos", "--seed=1")) as server,
        Client.connected(server.port) as client,
    ):
        os.environ["PUBSUB_EMULATOR_HOST"] = f"127.0.0.1:{server.port}"
        topic = await client.topic()
        names = {
            kind: await client.subscription(topic, ack_deadline_seconds=10, **kinds[kind]) for kind in kinds
        }
        subscriber = pubsub_v1.SubscriberClient()
        subscriber.subscribe(names["plain"], ledger.on_plain)
        subscriber.subscribe(names["ordered"], ledger.on_ordered)
        subscriber.subscribe(names["exactly-once"], ledger.on_exactly_once)
        idle = await client.subscription(await client.topic())
        load = [asyncio.create_task(part) for part in (_publish(ledger, topic), _churn(server.port, idle))]
        pulling = asyncio.create_task(_pull_by_rest(ledger, server.port, names["pull"]))
        memory = []
        for _ in range(20):
            await asyncio.sleep(minutes * 3)
            memory.append(server.memory_mib())
            print(
                f"{time.strftime('%T')}  {len(ledger.confirmed):,} confirmed  {memory[-1]:.1f} MiB",
                flush=True,
            )
        ledger.problems += [
            f"a client stopped: {task.exception()!r}" for task in (*load, pulling) if task.done()
        ]
        for task in load:
            task.cancel()
        await asyncio.sleep(5)
        for name in names.values():
            await http1.fetch(server.port, "POST", f"/_pubsim/v1/{name}:waitDrained", {"timeoutSeconds": 180})
        pulling.cancel()
    ledger.balance(list(kinds))
    middle, end = statistics.median(memory[8:12]), statistics.median(memory[-4:])
    print(f"{len(ledger.confirmed):,} of {ledger.sent:,} confirmed; {middle:.1f} MiB halfway, {end:.1f} last")
    return ledger.problems + (["memory kept growing"] if end > middle * MOST_GROWTH else [])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks.soak")
    parser.add_argument("--minutes", type=float, default=20)
    problems = uvloop.run(soak(parser.parse_args().minutes))
    print("\n".join(problems[:20]) or "Passed.", flush=True)
    sys.stderr.flush()
    # The subscribers' threads would retry against the stopped server for minutes.
    os._exit(1 if problems else 0)
