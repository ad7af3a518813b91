import re

import pytest

from pubsim import wire
from pubsim.api.methods import METHODS
from pubsim.api.rest.origins import OriginPolicy
from pubsim.api.rest.request import build_request, parse_query
from pubsim.api.rest.routing import Router, decode_path
from pubsim.core.errors import InvalidArgument, PermissionDenied

ROUTER = Router(METHODS)
LITE = "/v1/admin/projects/1/locations/us-central1"


def request_for(verb, target, body=b""):
    path, _, query = target.encode().partition(b"?")
    match = ROUTER.find(verb, decode_path(path))
    return wire.message_class(match.method.request).FromString(build_request(match, parse_query(query), body))


def test_every_route_leads_to_its_own_row():
    for method in METHODS:
        for route in method.routes:
            path = re.sub(r"\*+", "abc", re.sub(r"\{[\w.]+=([^}]+)\}", r"\1", route.template))
            assert ROUTER.find(route.verb, path).method is method, path
            assert re.findall(r"\{([\w.]+)=", route.template) == [method.resource]


@pytest.mark.parametrize(
    ("path", "name"),
    [
        ("example.com:shop/topics/abc", "example.com:shop/topics/abc"),
        ("p/topics/a%2Bb%25c", "p/topics/a+b%c"),
        ("p/topics/a+b", "p/topics/a+b"),
        ("p/topics/a%2Fb", "p/topics/a%2Fb"),
    ],
)
def test_names_in_paths(path, name):
    assert request_for("GET", f"/v1/projects/{path}").topic == f"projects/{name}"
    assert request_for("POST", f"/v1/projects/{path}:publish").topic == f"projects/{name}"


def test_a_revision_stays_in_the_name():
    assert request_for("DELETE", "/v1/projects/p/schemas/abc%401f:deleteRevision").name.endswith("/abc@1f")


def test_body_as_one_field_with_the_rest_in_the_query():
    target = f"{LITE}/subscriptions?subscriptionId=abc&skipBacklog=True&alt=json"
    request = request_for("POST", target, b'{"topic": "t"}')
    assert (request.subscription_id, request.skip_backlog, request.subscription.topic) == ("abc", True, "t")


def test_detach_ignores_the_empty_string_that_node_sends_as_its_body():
    name = "projects/p/subscriptions/abc"
    assert request_for("POST", f"/v1/{name}:detach", b'""').subscription == name


def test_nested_query_parameter():
    request = request_for("GET", "/v1/projects/p/topics/abc:getIamPolicy?options.requestedPolicyVersion=3")
    assert request.options.requested_policy_version == 3


def test_the_path_names_the_resource():
    assert (
        request_for("PUT", "/v1/projects/p/topics/abc", b'{"name": "other"}').name == "projects/p/topics/abc"
    )


@pytest.mark.parametrize("query", ["nope=1", "pageSize.x=1", "pageSize=ten", "alt=proto"])
def test_bad_query(query):
    with pytest.raises(InvalidArgument):
        request_for("GET", f"/v1/projects/p/topics?{query}")


@pytest.mark.parametrize(
    ("loopback_only", "headers", "allowed"),
    [
        *[
            (True, {"host": host}, True)
            for host in (
                *("", "localhost:1", "app.localhost", "10.0.0.1:1", "[::1]:1", "pubsub:1", "LOCALHOST."),
                *(
                    "host.docker.internal:1",
                    "host.containers.internal",
                    "pubsub.googleapis.com",
                    "a.mine.test",
                ),
            )
        ],
        *[
            (True, {"host": host}, False)
            for host in ("evil.test", "localhost.evil.test", "127.0.0.1.evil.test", "xgoogleapis.com", "a@b")
        ],
        (False, {"host": "pubsub.default.svc"}, True),
        (False, {"host": "evil.test", "user-agent": "Mozilla/5.0"}, False),
        (False, {"host": "evil.test", "origin": "http://evil.test"}, False),
        (False, {"host": "10.0.0.1:1", "origin": "http://10.0.0.1:1"}, True),
        (False, {"host": "10.0.0.1:1", "origin": "http://10.0.0.1:2"}, False),
        *[
            (True, {"host": "localhost", "origin": origin}, True)
            for origin in ("http://localhost:7200", "https://127.0.0.2", "http://[::1]:1", "https://app.test")
        ],
        *[
            (True, {"host": "localhost", "origin": origin}, False)
            for origin in ("null", "", "http://localhost.evil.test", "http://app.test", "http://intranet")
        ],
    ],
)
def test_hosts_and_origins(loopback_only, headers, allowed):
    guard = OriginPolicy(["https://app.test"], ["*.mine.test"], loopback_only)
    encoded = {name.encode(): value.encode() for name, value in headers.items()}
    if allowed:
        assert dict(guard.check(encoded)).get(b"access-control-allow-origin") == encoded.get(b"origin")
    else:
        with pytest.raises(PermissionDenied):
            guard.check(encoded)
