"""How fast a backlog leaves by each route that the comparison with Google's emulator does not time."""

import json
import tempfile
import time
from collections.abc import Awaitable, Callable
from pathlib import Path

from benchmarks import http1, report
from benchmarks.client import Client, publish_request
from benchmarks.servers import PUBSIM, running

MESSAGES = 100_000


async def run() -> None:
    report.heading(f"Draining {MESSAGES:,} x 256 B", "Route", "Messages")
    with tempfile.TemporaryDirectory() as buckets:
        Path(buckets, "bench").mkdir()
        program = PUBSIM.with_flags("--buckets-dir", buckets)
        async with running(program) as server, Client.connected(server.port) as client:

            async def post(path: str, body: object) -> dict[str, list[dict[str, str]]]:
                return json.loads(await http1.fetch(server.port, "POST", path, body))

            async def by_grpc(name: str) -> None:
                while ack_ids := await client.pull(name, 1000):
                    await client.call("Acknowledge", subscription=name, ack_ids=ack_ids)

            async def by_rest(name: str) -> None:
                request = {"maxMessages": 1000, "returnImmediately": True}
                while received := (await post(f"/v1/{name}:pull", request)).get("receivedMessages"):
                    await post(f"/v1/{name}:acknowledge", {"ackIds": [item["ackId"] for item in received]})

            def by_export(**config: object) -> Callable[[str], Awaitable[None]]:
                async def drain(name: str) -> None:
                    subscription, mask = {"name": name, **config}, {"paths": list(config)}
                    await client.call("UpdateSubscription", subscription=subscription, update_mask=mask)
                    await post(f"/_pubsim/v1/{name}:waitDrained", {"timeoutSeconds": 120})

                return drain

            table = {"fields": [{"name": "data", "type": "BYTES"}]}
            await http1.fetch(server.port, "PUT", "/_pubsim/v1/tables/bench.bench.rows", table)
            files = {"bucket": "bench", "max_messages": 10_000}
            for route, drain in (
                ("Pull and Acknowledge by gRPC", by_grpc),
                ("Pull and Acknowledge by REST", by_rest),
                ("Text files in a bucket", by_export(cloud_storage_config=files)),
                ("Avro files in a bucket", by_export(cloud_storage_config=files | {"avro_config": {}})),
                ("Rows in a table", by_export(bigquery_config={"table": "bench.bench.rows"})),
            ):
                topic = await client.topic()
                subscription = await client.subscription(topic)
                await client.publish_all([publish_request(topic, 100, 256)] * (MESSAGES // 100))
                started = time.perf_counter()
                await drain(subscription)
                report.row(route, report.figure(MESSAGES / (time.perf_counter() - started), "/s"))
