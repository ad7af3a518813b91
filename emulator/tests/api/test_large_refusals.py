"""Exactly-once refusals that name more ack IDs than a gRPC client's trailers hold."""

from urllib.parse import quote

import pytest

from pubsim import wire
from pubsim.api.grpc.status import fit_details, fit_message
from pubsim.core.calls import Call
from pubsim.core.errors import Aborted, InvalidArgument, error_info
from tests.support.api import GO, JAVA, NODE, PYTHON, texts

MAX_NAMED = 60
UNKNOWN = {
    "rust": "tonic/0.14.2",
    "dotnet": "shop/2 grpc-dotnet/2.60.0",
    "near": "grpc-gopher/1",
    "none": None,
}
NAME_ALL_OR_NONE = [JAVA, *(Call({"user-agent": agent}.get, grpc=True) for agent in UNKNOWN.values())]
REST = Call({"user-agent": "grpc-java-netty/1.83.0"}.get)
REQUESTS = {
    "ack": ("Acknowledge", {}),
    "nack": ("ModifyAckDeadline", {"ack_deadline_seconds": 0}),
    "extend": ("ModifyAckDeadline", {"ack_deadline_seconds": 600}),
}


def send(api, caller, subscription, received, verb="ack"):
    rpc, fields = REQUESTS[verb]
    api.call(rpc, caller, subscription=subscription, ack_ids=[item.ack_id for item in received], **fields)


def refuse_beside_a_valid_id(api, caller, verb, stale_count):
    """Gives the stale IDs, those named in the trailers, and whether the valid ID took effect."""
    topic = api.topic()
    subscription = api.subscription(topic, enable_exactly_once_delivery=True)
    api.publish(topic, "valid")
    for start in range(0, stale_count, 50):
        api.publish(topic, *["stale"] * min(stale_count - start, 50))
    valid, *stale = api.pull(subscription)
    api.nack(subscription, *stale)
    with pytest.raises(InvalidArgument) as refusal:
        send(api, caller, subscription, [valid, *stale], verb)
    status = wire.rpc.Status.FromString(fit_details(refusal.value))
    named = {}
    for detail in status.details:
        named |= wire.rpc.ErrorInfo.FromString(detail.value).metadata
    assert set(named.values()) <= {"PERMANENT_FAILURE_INVALID_ACK_ID"}
    assert caller in (GO, REST) or trailer_bytes(refusal.value) < (64 if caller is NODE else 8) << 10
    api.advance(0 if verb == "nack" else 60)
    came_again = "valid" in texts(api.pull(subscription))
    return [item.ack_id for item in stale], sorted(named), came_again == (verb == "nack")


def trailer_bytes(error):
    other_trailers = 400
    return (
        len(quote(fit_message(error.message), safe=" ")) + len(fit_details(error)) * 4 // 3 + other_trailers
    )


@pytest.mark.parametrize("verb", REQUESTS)
def test_the_longest_whole_refusal_is_not_cut(api, verb):
    stale, named, took_effect = refuse_beside_a_valid_id(api, JAVA, verb, MAX_NAMED)
    assert (named, took_effect) == (stale, True)


@pytest.mark.parametrize("verb", REQUESTS)
@pytest.mark.parametrize("caller", NAME_ALL_OR_NONE, ids=["java", *UNKNOWN])
def test_a_longer_one_names_no_id_and_so_acks_none(api, caller, verb):
    _, named, took_effect = refuse_beside_a_valid_id(api, caller, verb, MAX_NAMED + 1)
    assert (named, took_effect) == ([], verb != "ack")


@pytest.mark.parametrize("verb", REQUESTS)
@pytest.mark.parametrize(("caller", "room"), [(PYTHON, MAX_NAMED), (NODE, 500)], ids=["python", "node"])
def test_a_client_that_fails_unnamed_ids_is_told_of_the_latest(api, caller, room, verb):
    stale, named, took_effect = refuse_beside_a_valid_id(api, caller, verb, 999)
    assert (named, took_effect) == (stale[-room:], True)


@pytest.mark.parametrize("verb", REQUESTS)
@pytest.mark.parametrize("caller", [GO, REST], ids=["go", "rest"])
def test_a_caller_with_room_gets_productions_result(api, caller, verb):
    stale, named, took_effect = refuse_beside_a_valid_id(api, caller, verb, 999)
    assert (named, took_effect) == (stale, True)


@pytest.mark.parametrize("caller", [JAVA, PYTHON, NODE], ids=["java", "python", "node"])
def test_many_early_acks_are_asked_for_again_and_repeats_are_not_stale(api, caller):
    subscription, stream = api.stream_of_whole_key(api.topic(), *["x"] * 600)
    first, *later = stream.received()
    with pytest.raises(Aborted):
        send(api, caller, subscription, later)
    for received in ([first], later, later):
        send(api, caller, subscription, received)
    api.wait(600)
    assert stream.received() == []


@pytest.mark.parametrize(("exactly_once", "sizes"), [(True, [60, 60, 30]), (False, [150])])
def test_python_gets_no_more_in_a_response_than_a_refusal_of_its_receipt_names(
    api, topic, exactly_once, sizes
):
    subscription = api.subscription(topic, enable_exactly_once_delivery=exactly_once)
    stream = api.stream(subscription, caller=PYTHON)
    api.publish(topic, *["x"] * 150)
    assert [len(response.received_messages) for response in stream.take()] == sizes


@pytest.mark.parametrize("info", [None, error_info("REASON", "domain", {"cause": "y" * 9000})])
@pytest.mark.parametrize("letter", "xé%")
def test_any_error_fits_in_8_kib(letter, info):
    error = InvalidArgument(letter * 9000, info=info)
    assert wire.rpc.Status.FromString(fit_details(error)).message == fit_message(error.message)
    assert trailer_bytes(error) < 8192
