"""Exactly-once refusals that name more ack IDs than a gRPC client's trailers hold."""

from urllib.parse import quote

import pytest

from pubsim.api.grpc_status import fit_details, fit_message
from pubsim.core import wire
from pubsim.core.calls import Call
from pubsim.core.errors import Aborted, InvalidArgument, error_info
from pubsim.pubsub.acking import MAX_NAMED
from tests.support import texts

JAVA = "grpc-java-netty/1.83.0"


def ack_as(user_agent, api, subscription, received):
    call = Call({"user-agent": user_agent}.get)
    api.call("Acknowledge", call, subscription=subscription, ack_ids=[item.ack_id for item in received])


def refusal_beside_a_valid_id(api, user_agent, stale_count):
    """Also says whether the valid ID took effect."""
    topic = api.topic()
    subscription = api.subscription(topic, enable_exactly_once_delivery=True)
    api.publish(topic, "valid", *["stale"] * stale_count)
    valid, *stale = api.pull(subscription)
    api.nack(subscription, *stale)
    with pytest.raises(InvalidArgument) as refusal:
        ack_as(user_agent, api, subscription, [valid, *stale])
    api.advance(60)
    return refusal.value, "valid" not in texts(api.pull(subscription))


def test_the_longest_whole_refusal_is_not_cut(api):
    error, took_effect = refusal_beside_a_valid_id(api, JAVA, MAX_NAMED)
    [detail] = wire.rpc.Status.FromString(fit_details(error, JAVA)).details
    assert (len(wire.rpc.ErrorInfo.FromString(detail.value).metadata), took_effect) == (MAX_NAMED, True)


@pytest.mark.parametrize("user_agent", [JAVA, "shop/2 grpc-dotnet/2.60.0"])
def test_a_longer_one_names_no_id_and_applies_none(api, user_agent):
    error, took_effect = refusal_beside_a_valid_id(api, user_agent, MAX_NAMED + 1)
    assert (error.info, took_effect) == (None, False)


@pytest.mark.parametrize(
    "user_agent",
    ["grpc-python/1.76.0 grpc-c/51.0.0", "grpc-node-js/1.14.0", "grpc-go/1.80.0", "curl/8", None],
)
def test_other_callers_get_productions_result(api, user_agent):
    error, took_effect = refusal_beside_a_valid_id(api, user_agent, 999)
    assert (len(error.info.metadata), took_effect) == (999, True)


def test_many_early_acks_are_asked_for_again_and_repeats_are_not_stale(api):
    topic = api.topic()
    subscription = api.subscription(topic, enable_exactly_once_delivery=True, enable_message_ordering=True)
    stream = api.stream(subscription)
    api.publish(topic, *["x"] * 100, key="k")
    first, *later = stream.received()
    with pytest.raises(Aborted):
        ack_as(JAVA, api, subscription, later)
    for received in ([first], later, later):
        ack_as(JAVA, api, subscription, received)
    api.advance(600)
    assert stream.received() == []


@pytest.mark.parametrize("info", [None, error_info("REASON", "domain", {"cause": "y" * 9000})])
@pytest.mark.parametrize("letter", "xé%")
def test_any_error_fits_in_8_kib(letter, info):
    error = InvalidArgument(letter * 9000, info=info)
    details = fit_details(error, JAVA)
    assert wire.rpc.Status.FromString(details).message == fit_message(error.message)
    other_trailers = 400
    assert len(quote(fit_message(error.message))) + len(details) * 4 // 3 + other_trailers < 8192
