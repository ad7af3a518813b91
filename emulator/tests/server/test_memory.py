"""The memory that large publishes take in a running server."""

import json
import sys
from pathlib import Path

import grpc
import pytest

from pubsim import wire
from tests.support.google_clients import eventually
from tests.support.raw_clients import channel_to, connect, send, topic_and_subscription

TOPIC = "projects/shop/topics/orders"
SLOW = "function slow(m) { const start = Date.now(); while (Date.now() - start < 200); return m }"


def resident_mib(server):
    return int(Path(f"/proc/{server.process.pid}/status").read_text().split("VmRSS:")[1].split()[0]) >> 10


@pytest.mark.skipif(sys.platform != "linux", reason="reads another process's memory")
def test_refused_publishes_do_not_pile_up(own_server):
    server = own_server()
    request = wire.pubsub.PublishRequest(
        topic=TOPIC, messages=[{"data": bytes(9_000_000)}]
    ).SerializeToString()
    before = resident_mib(server)
    with channel_to(server) as channel:
        for _ in range(40):
            with pytest.raises(grpc.RpcError, match="NOT_FOUND"):
                channel.unary_unary("/google.pubsub.v1.Publisher/Publish")(request, timeout=30)
    assert resident_mib(server) - before < 200


@pytest.mark.skipif(sys.platform != "linux", reason="reads another process's memory")
def test_memory_follows_the_storage_limit_within_a_half(own_server):
    server = own_server("--max-storage", "40MiB")
    topic, _ = topic_and_subscription(server, "shop")
    request = wire.pubsub.PublishRequest(topic=topic, messages=[{"data": bytes(1024)}] * 1000)
    before = resident_mib(server)
    with channel_to(server) as channel, pytest.raises(grpc.RpcError, match="RESOURCE_EXHAUSTED"):
        for _ in range(100):
            channel.unary_unary("/google.pubsub.v1.Publisher/Publish")(
                request.SerializeToString(), timeout=30
            )
    assert 20 < resident_mib(server) - before < 60


def test_a_waiting_publish_takes_room_until_its_caller_hangs_up(own_server):
    server = own_server("--max-storage", "1MiB")
    server.request(
        "PUT",
        f"/v1/{TOPIC}",
        {"messageTransforms": [{"javascriptUdf": {"functionName": "slow", "code": SLOW}}]},
    )
    path, other = f"/v1/{TOPIC}:publish", "/v1/projects/shop/topics/other"
    server.request("PUT", other)
    body = json.dumps({"messages": [{"data": "AAAA" * 300}] * 1000}).encode()

    def status_of_another():
        return send(server, "POST", f"{other}:publish", {"messages": [{"data": "AAAA" * 100_000}]}).status

    with connect(server) as connection:
        connection.sendall(
            b"POST %b HTTP/1.1\r\nContent-Length: %d\r\n\r\n%b" % (path.encode(), len(body), body)
        )
        eventually(lambda: status_of_another() == 429)
    eventually(lambda: status_of_another() == 200)
