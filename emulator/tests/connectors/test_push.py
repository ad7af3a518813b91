import base64
import json

import jwt
import pytest

from pubsim.connectors.push.http_client import allowed_addresses
from pubsim.connectors.push.window import FIRST_WINDOW, LARGEST_WINDOW
from pubsim.core.errors import FailedPrecondition, InvalidArgument
from pubsim.pubsub.config.push import Url, is_metadata_host
from tests.support.api import Api, texts
from tests.support.connectors import URL, Pushing

ACCOUNT = "pusher@shop.iam.gserviceaccount.com"


@pytest.mark.parametrize(("deleted", "pushed"), [(False, ["a"]), (True, [])])
def test_a_push_waits_out_the_delivery_delay(deleted, pushed):
    push = Pushing(delay_ms=2)
    push.send("a")
    push.wait(0.0019)
    assert push.hook.texts() == []
    if deleted:
        push.call("DeleteSubscription", subscription=push.name)
    push.wait(0.0001)
    assert push.hook.texts() == pushed


def test_wrapped_body_has_productions_fields():
    push = Pushing()
    push.wait(0.25)
    (message_id,) = push.send("héllo", key='k"', kind='a"\n')
    ((headers, body),) = push.hook.requests()
    time = "2027-01-15T08:00:00.250Z"
    assert json.loads(body) == {
        "message": {
            "attributes": {"kind": 'a"\n'},
            "data": base64.b64encode("héllo".encode()).decode(),
            "messageId": message_id,
            "message_id": message_id,
            "orderingKey": 'k"',
            "publishTime": time,
            "publish_time": time,
        },
        "subscription": push.name,
    }
    assert headers == {
        "Host": "localhost:9",
        "User-Agent": "CloudPubSub-Google",
        "Content-Type": "application/json",
        "Content-Length": str(len(body)),
    }


def test_unwrapped_push_without_metadata_has_only_the_data():
    push = Pushing({"no_wrapper": {}})
    push.send("raw", kind="a")
    assert push.hook.requests() == [
        ({"Host": "localhost:9", "User-Agent": "CloudPubSub-Google", "Content-Length": "3"}, b"raw")
    ]


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("a b", "x"),
        ("é", "x"),
        ("note", "x\r\nInjected: 1"),
        ("content-LENGTH", "0"),
        ("Transfer-Encoding", "chunked"),
        ("Host", "elsewhere"),
        ("Authorization", "Bearer x"),
        ("X-Goog-Pubsub-Message-Id", "1"),
    ],
)
def test_attribute_unfit_for_a_header_is_left_out_and_logged_once(key, value, caplog):
    push = Pushing({"no_wrapper": {"write_metadata": True}})
    ids = push.send("raw", "raw", key="k", **{key: value, "Content-Type": "text/plain"})
    assert push.hook.requests()[0][0] == {
        "Host": "localhost:9",
        "User-Agent": "CloudPubSub-Google",
        "Content-Type": "text/plain",
        "Content-Length": "3",
        "x-goog-pubsub-subscription-name": push.name,
        "x-goog-pubsub-message-id": ids[0],
        "x-goog-pubsub-publish-time": "2027-01-15T08:00:00Z",
        "x-goog-pubsub-ordering-key": "k",
    }
    assert caplog.text.count(repr(key)) == 1


@pytest.mark.parametrize("status", [102, 200, 201, 202, 203, 204, 206, 301, 404, 429, 500])
def test_only_five_statuses_ack(status):
    push = Pushing()
    push.send("a")
    push.hook.answer(status)
    assert push.state.backlog.count == (status not in (102, 200, 201, 202, 204))


def test_backoff_doubles_to_a_minute_and_holds_the_whole_subscription():
    push = Pushing()
    push.send("a")
    for pause in [0.1, 0.2, 0.4, 0.8, 1.6, 3.2, 6.4, 12.8, 25.6, 51.2, 60]:
        push.hook.answer(500)
        push.advance(pause - 0.0001)
        assert push.hook.texts() == []
        push.advance(0.0001)
        assert push.hook.texts() == ["a"]
    push.hook.answer(500)
    push.send("b")
    assert push.hook.texts() == []
    push.advance(60)
    assert push.hook.texts() == ["a", "b"]


def test_longer_of_retry_policy_and_backoff_wins():
    push = Pushing(retry_policy={})
    push.send("a")
    push.hook.answer(500)
    push.advance(9.9)
    assert not push.hook.open
    push.advance(0.1)
    assert push.hook.texts() == ["a"]


def test_window_grows_on_success_and_shrinks_on_failure():
    push = Pushing()
    push.send(*range(1000))
    push.send(*range(1000))
    assert [push.hook.answer() for _ in range(6)] == [FIRST_WINDOW, 16, 32, 64, 128, LARGEST_WINDOW]
    while push.hook.open:
        push.hook.answer(500)
    push.advance(0.1)
    assert len(push.hook.open) == LARGEST_WINDOW // 2


def test_messages_that_always_fail_do_not_starve_the_rest():
    push = Pushing()
    push.send(*["bad"] * 50, *["good"] * 50)
    for _ in range(15):
        while push.hook.open:
            push.hook.answer(lambda text: 500 if text == "bad" else 204)
        push.advance(60)
    assert push.state.backlog.count == 50


def test_time_out_is_the_ack_deadline_in_real_time():
    push = Pushing(ack_deadline_seconds=20)
    push.send("a")
    push.advance(3600)
    push.wait(10)
    push.send("b")
    push.wait(9.99)
    assert push.hook.texts() == ["a", "b"]
    push.wait(0.02)
    assert push.hook.texts() == ["b"]
    assert "ack deadline" in push.state.backlog.last_error
    push.wait(10)
    assert push.state.backlog.stats.pushes == {("deadline_exceeded", "deadline_exceeded"): 2}


def test_one_message_of_a_key_is_under_way_and_a_failure_keeps_the_order():
    push = Pushing(enable_message_ordering=True)
    push.send("a1", "a2", key="a")
    push.send("b1", "b2", key="b")
    assert push.hook.texts() == ["a1", "b1"]
    push.hook.answer(lambda text: 500 if text == "a1" else 204)
    push.advance(0.1)
    assert push.hook.texts() == ["a1", "b2"]
    push.hook.answer()
    assert push.hook.texts() == ["a2"]


def test_attempts_are_counted_and_end_in_the_dead_letter_topic():
    push = Pushing(dead_letter_policy={"dead_letter_topic": "projects/shop/topics/dead"})
    graveyard = push.subscription(push.dead, "graveyard")
    push.send("a")
    for attempt in range(1, 6):
        assert push.hook.bodies()[0]["deliveryAttempt"] == attempt
        push.hook.answer(500)
        push.advance(60)
    assert texts(push.pull(graveyard)) == ["a"]
    assert not push.hook.open


def test_failing_endpoint_is_logged_once_with_a_hint_and_without_its_query(caplog):
    push = Pushing()
    push.send("a")
    for _ in range(3):
        push.hook.answer(0, "connection refused")
        push.advance(60)
    (line,) = caplog.messages
    assert "http://localhost:9/push failed: connection refused" in line
    assert "host.docker.internal" in line
    assert "secret" not in line
    push.hook.answer()
    assert push.state.backlog.last_error is None


def test_an_endpoint_that_was_reached_gets_no_hint_about_containers(caplog):
    push = Pushing()
    push.send("a")
    push.hook.answer(0, "TLS failed (WRONG_VERSION_NUMBER)")
    (line,) = caplog.messages
    assert line.endswith("Retrying with backoff.")


def test_new_endpoint_starts_without_the_old_ones_backoff():
    push = Pushing()
    push.send("a")
    push.hook.answer(500)
    push.call("ModifyPushConfig", subscription=push.name, push_config={"push_endpoint": URL + "2"})
    assert push.hook.closed
    assert push.hooks[1].texts() == ["a"]


def test_switch_to_pull_lets_requests_under_way_finish():
    push = Pushing()
    push.send("taken", "refused")
    with pytest.raises(FailedPrecondition):
        push.pull(push.name)
    push.call("ModifyPushConfig", subscription=push.name, push_config={})
    push.hook.answer(lambda text: 204 if text == "taken" else 500)
    assert texts(push.pull(push.name)) == ["refused"]
    assert push.hook.closed


def test_reset_leaves_no_timer_or_connection():
    push = Pushing()
    push.send(*range(20))
    push.hook.answer(500)
    push.advance(0.1)
    push.cloud.reset()
    assert push.hook.closed
    assert (push.clock.timer_count, push.cloud.runtime.wall_clock.timer_count) == (0, 0)


def test_token_is_in_real_time_and_is_renewed_before_it_expires():
    push = Pushing({"oidc_token": {"service_account_email": ACCOUNT}})

    def claims():
        push.send("a")
        token = push.hook.requests()[0][0]["Authorization"].removeprefix("Bearer ")
        push.hook.answer()
        return jwt.decode(token, options={"verify_signature": False})

    push.advance(86400)
    first = claims()
    assert (first["aud"], first["iat"], first["exp"]) == (URL, 1_800_000_000, 1_800_003_600)
    push.wait(60)
    assert claims() == first
    push.wait(3400)
    assert claims()["iat"] == 1_800_003_460


@pytest.mark.parametrize(
    "push",
    [
        {"push_endpoint": "localhost:80"},
        {"push_endpoint": "ftp://localhost/"},
        {"push_endpoint": "http:///path"},
        {"push_endpoint": "http://localhost:99999/"},
        {"push_endpoint": "http://localhost/a\r\nb"},
        {"push_endpoint": "http://[::1/"},
        {"push_endpoint": "http://a..b/"},
        {"push_endpoint": URL, "attributes": {"x-goog-version": "v2"}},
        {"push_endpoint": URL, "oidc_token": {"audience": "a"}},
    ],
)
def test_bad_config_is_refused(api, push):
    with pytest.raises(InvalidArgument):
        api.subscription(api.topic(), push_config=push)


def test_strict_takes_only_https():
    api = Api(strict=True)
    topic = api.topic()
    with pytest.raises(InvalidArgument, match="Invalid push endpoint given"):
        api.subscription(topic, push_config={"push_endpoint": URL})
    name = api.subscription(topic, push_config={"push_endpoint": "https://localhost/"})
    assert api.call("GetSubscription", subscription=name).push_config.attributes == {}


@pytest.mark.parametrize(
    "host",
    [
        "169.254.169.254",
        "169.254.169.254.",
        "2852039166",
        "0xa9fea9fe",
        "0251.0376.0251.0376",
        "169.254.43518",
        "%31%36%39.254.169.254",
        "169\u3002254\u3002169\u3002254",
        "[::ffff:169.254.169.254]",
        "[64:ff9b::a9fe:a9fe]",
        "[fd00:ec2::254%25eth0]",
        "Metadata.Google.Internal.",
        "user@metadata:80",
        "100.100.100.200",
    ],
)
def test_metadata_service_is_known_in_any_spelling(host):
    assert is_metadata_host(Url.parse(f"http://{host}/").host)


@pytest.mark.parametrize(
    "host", ["169.254.1.2", "host.containers.internal", "::1", "metadata-api", "10.0.0.1"]
)
def test_other_hosts_are_allowed(host):
    assert not is_metadata_host(host)


def test_resolved_addresses_are_checked_too():
    assert allowed_addresses(["::1", "169.254.1.2"]) == ["169.254.1.2", "::1"]
    with pytest.raises(OSError, match="metadata"):
        allowed_addresses(["127.0.0.1", "169.254.169.254"])
