import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from compat_tests.clients.programs import among
from compat_tests.clients.remote import WAIT_SECONDS, outgoing
from compat_tests.clients.steps import (
    PROJECT,
    SUBSCRIPTION,
    TOPIC,
    create,
    fault,
    keyed,
    numbered,
    texts_by_key,
    texts_of,
    wait_drained,
)
from pubsim.pubsub.subscriber.acking import MAX_ACK_IDS

# Clients ping every 30 s. Go and Java reopen a stream that is still silent 15 to 25 s later.
IDLE_SECONDS = 65
LONGEST_LEASE_SECONDS = 600


@pytest.fixture
def server(server):
    """No lease runs out just because the machine is busy."""
    server.clock.freeze()
    return server


def test_batched_publish(server, client):
    create(client)
    sent = [outgoing(text, place="Zürich", number=text[-4:]) for text in numbered(2500, "naïve ✓")]
    ids = client.publish(TOPIC, sent)
    received = client.subscribe(SUBSCRIPTION).consume(len(sent))
    assert len(set(ids)) == len(sent)
    by_id = {message.id: outgoing(message.data, **message.attributes) for message in received}
    assert by_id == dict(zip(ids, sent, strict=True))
    wait_drained(server)


def test_large_messages_fit_the_default_channel(server, client):
    create(client)
    sent = [letter * 3_000_000 for letter in "abc"]
    client.publish(TOPIC, sent)
    assert texts_of(client.subscribe(SUBSCRIPTION).consume(3)) == sent
    wait_drained(server)


def test_idle_stream_lasts_across_keepalives(idler):
    time.sleep(max(0, idler.since + IDLE_SECONDS - time.monotonic()))
    assert "StreamingPull" not in idler.server.logs(), "a stream is logged when it ends"
    idler.client.publish(TOPIC, ["after the wait"])
    assert texts_of(idler.stream.consume(1)) == ["after the wait"]
    assert idler.client.ack(idler.held) == ["success"]
    wait_drained(idler.server)


@pytest.mark.parametrize("exactly_once", [False, True], ids=["at_least_once", "exactly_once"])
def test_ordering(server, client, exactly_once):
    create(client, enableMessageOrdering=True, enableExactlyOnceDelivery=exactly_once)
    stream, texts = client.subscribe(SUBSCRIPTION), numbered(15)
    client.publish(TOPIC, keyed("abc", texts))
    assert texts_by_key(stream.consume(45)) == dict.fromkeys("abc", texts)
    wait_drained(server)


def test_ordering_with_exactly_once_gives_one_of_a_key_at_a_time(server, client):
    create(client, enableMessageOrdering=True, enableExactlyOnceDelivery=True)
    texts = numbered(3)
    client.publish(TOPIC, keyed("a", texts))
    stream = client.subscribe(SUBSCRIPTION)
    for text in texts:
        [message] = stream.take()
        assert (message.data, len(server.peek(SUBSCRIPTION, state="leased"))) == (text, 1)
        assert client.ack([message]) == ["success"]
    wait_drained(server)


def test_a_burst_of_acks_fits_the_limit_on_a_request(server, client):
    count = MAX_ACK_IDS + 300
    create(client)
    client.publish(TOPIC, numbered(count))
    client.ack(client.subscribe(SUBSCRIPTION, max_messages=2 * count).take(count))
    wait_drained(server)


def test_nack_replays_the_rest_of_its_key(server, client):
    create(client, enableMessageOrdering=True)
    texts = numbered(6)
    client.publish(TOPIC, keyed("a", texts))
    stream = client.subscribe(SUBSCRIPTION)
    stream.consume(2)
    client.nack(stream.take())
    # The client still hands over the three that it had, and then come the four again.
    assert [message.data for message in stream.consume(7)] == texts[3:] + texts[2:]
    wait_drained(server)


def test_exactly_once(server, client):
    create(client, enableExactlyOnceDelivery=True)
    stream = client.subscribe(SUBSCRIPTION)
    client.publish(TOPIC, ["once"])
    assert client.nack(stream.take()) == ["success"]
    expired = stream.take()
    server.clock.advance(seconds=LONGEST_LEASE_SECONDS + 1, expire_leases=True)
    current = stream.take()
    assert current[0].id == expired[0].id
    assert client.ack(expired) == ["invalid"]
    assert client.ack(current) == ["success"]
    wait_drained(server)


def test_a_held_message_outlasts_jumps(server, client):
    create(client, enableExactlyOnceDelivery=True)
    stream = client.subscribe(SUBSCRIPTION)
    client.publish(TOPIC, ["held"])
    held = stream.take()
    for _ in range(5):
        server.clock.advance(seconds=LONGEST_LEASE_SECONDS + 1)
    assert client.ack(held) == ["success"]
    wait_drained(server)


@pytest.mark.parametrize("language", among("go", "rust"))
def test_what_is_nacked_during_shutdown_is_free_at_once(server, client):
    """These stop reading, then settle what they hold, and only then end their stream."""
    create(client)
    client.publish(TOPIC, ["done", "undone", "unread"])
    held = {message.data: message for message in client.subscribe(SUBSCRIPTION, max_messages=2).take(2)}
    stopping = client.start("stop", subscription=SUBSCRIPTION)
    client.ack([held["done"]])
    client.nack([held["undone"]])
    stopping.result(WAIT_SECONDS)
    assert texts_of(client.subscribe(SUBSCRIPTION).consume(2)) == ["undone", "unread"]
    wait_drained(server)


def test_an_ack_just_before_shutdown_counts(server, client):
    create(client)
    stream = client.subscribe(SUBSCRIPTION)
    client.publish(TOPIC, ["done"])
    stream.consume(1)
    stream.stop()
    wait_drained(server)


def test_a_message_too_large_for_the_channel_holds_up_no_other(server, client, language):
    create(client)
    for text in ("x" * 5_000_000, "after"):
        client.publish(TOPIC, [text])
    stream = client.subscribe(SUBSCRIPTION)
    while stream.consume(1)[0].data != "after":
        pass
    waiting = [(held.state, held.attempts) for held in server.peek(SUBSCRIPTION, state="backing_off")]
    assert waiting == ([("backing_off", 0)] if language in ("python", "java") else [])


def test_exactly_once_refuses_many_expired_acks_at_once(server, client, language):
    """A refusal names each ack ID in the call's trailers, which clients limit in size."""
    create(client, enableExactlyOnceDelivery=True)
    client.publish(TOPIC, numbered(1000))
    stream = client.subscribe(SUBSCRIPTION, max_messages=2000)
    expired = stream.take(1000)
    server.clock.advance(seconds=LONGEST_LEASE_SECONDS + 1, expire_leases=True)
    current = stream.take(1000)
    named = 500 if language == "node" else 60
    assert set(client.ack(expired[:named])) == {"invalid"}
    assert "success" not in client.ack(expired[named:])
    assert set(client.ack(current)) == {"success"}
    wait_drained(server)


def test_exactly_once_retries_or_reports_a_failed_ack(server, client):
    create(client, enableExactlyOnceDelivery=True)
    client.publish(TOPIC, ["retried"])
    stream = client.subscribe(SUBSCRIPTION)
    retried = stream.take()
    with fault(server, kind="error", method="Acknowledge", code="ABORTED") as refused:
        acking = client.start("settle", handles=[retried[0].handle], ack=True)
        refused(1)
    assert acking.result(WAIT_SECONDS) == ["success"]
    wait_drained(server)

    client.publish(TOPIC, ["denied"])
    with fault(server, kind="error", method="Acknowledge", code="PERMISSION_DENIED"):
        assert client.ack(stream.take()) != ["success"]


def test_dead_letters(server, client):
    dead_topic, dead = f"{PROJECT}/topics/dead", f"{PROJECT}/subscriptions/dead"
    create(client, dead_topic, dead)
    create(client, deadLetterPolicy={"deadLetterTopic": dead_topic, "maxDeliveryAttempts": 5})
    client.publish(TOPIC, [outgoing("poison", kind="shoe")])
    stream = client.subscribe(SUBSCRIPTION)
    for attempt in range(1, 6):
        [message] = stream.take()
        assert message.attempt == attempt
        client.nack([message])
    [letter] = client.subscribe(dead).consume(1)
    assert (letter.data, letter.attempt, letter.attributes["kind"]) == ("poison", 0, "shoe")
    assert letter.attributes["CloudPubSubDeadLetterSourceDeliveryCount"] == "5"
    wait_drained(server)


def test_a_settled_jump_waits_for_each_nack(server, client):
    dead_topic, dead = f"{PROJECT}/topics/dead", f"{PROJECT}/subscriptions/dead"
    create(client, dead_topic, dead)
    policy = {"deadLetterTopic": dead_topic, "maxDeliveryAttempts": 5}
    create(client, deadLetterPolicy=policy, retryPolicy={"minimumBackoff": "60s"})
    client.publish(TOPIC, ["poison"])
    stream = client.subscribe(SUBSCRIPTION)
    first = stream.take()
    with ThreadPoolExecutor() as pool:
        jump = pool.submit(server.clock.advance, hours=1, settle=True, timeout=60)
        client.nack(first)
        for _ in range(4):
            client.nack(stream.take())
        jump.result()
    assert [letter.text for letter in server.peek(dead)] == ["poison"]


def test_seek_replays_on_an_open_stream(server, client):
    create(client, retainAckedMessages=True)
    stream, snapshot = client.subscribe(SUBSCRIPTION), f"{PROJECT}/snapshots/between"
    early, late = numbered(3, "early"), numbered(3, "late")

    def receives(texts):
        assert texts_of(stream.consume(len(texts))) == texts
        wait_drained(server)

    client.publish(TOPIC, early)
    receives(early)
    client.call("Subscriber.CreateSnapshot", name=snapshot, subscription=SUBSCRIPTION)
    client.publish(TOPIC, late)
    receives(late)
    client.call("Subscriber.Seek", subscription=SUBSCRIPTION, snapshot=snapshot)
    receives(late)
    client.call("Subscriber.Seek", subscription=SUBSCRIPTION, time="2020-01-01T00:00:00Z")
    receives(early + late)
