import signal

from compat_tests.clients.remote import WAIT_SECONDS
from compat_tests.clients.steps import (
    SUBSCRIPTION,
    TOPIC,
    create,
    fault,
    numbered,
    port_of,
    texts_of,
    wait_drained,
)


def test_outage(server, client):
    create(client)
    stream = client.subscribe(SUBSCRIPTION)

    primary = server.request("GET", f"/_pubsim/v1/{TOPIC}:placement")["zones"][0]
    with fault(server, kind="zone", zone=primary):
        client.publish(TOPIC, ["one zone down"])
        assert texts_of(stream.consume(1)) == ["one zone down"]
        wait_drained(server)

    texts = numbered(20)
    with (
        fault(server, kind="error", code="UNAVAILABLE", method="Publish") as publishes_refused,
        fault(server, kind="error", code="UNAVAILABLE", method="StreamingPull") as streams_refused,
        fault(server, kind="disconnect"),
    ):
        publishing = client.start_publishing(TOPIC, texts)
        publishes_refused(2)
        streams_refused(2)
        assert not publishing.done()
    publishing.result(WAIT_SECONDS)
    assert texts_of(stream.consume(len(texts))) == texts
    wait_drained(server)


def test_restart(start_server, start_client, tmp_path):
    server = start_server("--data-dir", tmp_path)
    client, port = start_client(server), port_of(server)
    create(client, enableExactlyOnceDelivery=True)
    stream = client.subscribe(SUBSCRIPTION)
    client.publish(TOPIC, ["acked"])
    stream.consume(1)

    for ending in (signal.SIGTERM, signal.SIGKILL):
        client.publish(TOPIC, ["leased"])
        stale = stream.take()
        server.process.send_signal(ending)
        server.process.wait()
        publishing = client.start_publishing(TOPIC, ["published meanwhile"])
        server = start_server("--data-dir", tmp_path, "--port", port)
        publishing.result(WAIT_SECONDS)
        again = stream.take(2)
        assert texts_of(again) == ["leased", "published meanwhile"]
        assert client.ack(stale) == ["invalid"]
        assert client.ack(again) == ["success", "success"]
        wait_drained(server)
