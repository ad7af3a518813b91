"""The rows of google.iam.v1.IAMPolicy, on Pub/Sub's four kinds of resource."""

from typing import Any

from pubsim.api.methods.row import Handler, Method, Route
from pubsim.cloud import Cloud
from pubsim.core import wire
from pubsim.core.calls import Call
from pubsim.core.iam import policy_calls
from pubsim.core.iam.roles import KINDS
from pubsim.core.wire import Proto

PACKAGE = "google.iam.v1"


def _catalog(cloud: Cloud, resource: str) -> Any:
    return getattr(cloud.pubsub, policy_calls.kind_of(resource))


def check_exists(cloud: Cloud, resource: str) -> None:
    _catalog(cloud, resource).get(resource)


def _get(cloud: Cloud, request: Proto, call: Call) -> Proto:
    check_exists(cloud, request.resource)
    return policy_calls.get_policy(cloud.iam, request)


def _set(cloud: Cloud, request: Proto, call: Call) -> Proto:
    check_exists(cloud, request.resource)
    return policy_calls.set_policy(cloud.iam, request)


def _test(cloud: Cloud, request: Proto, call: Call) -> Proto:
    # The API promises an empty set, not NOT_FOUND, for a resource that does not exist.
    exists = request.resource in _catalog(cloud, request.resource).registry
    held = policy_calls.held_permissions(cloud.iam, request, call)
    return wire.iam.TestIamPermissionsResponse(permissions=held if exists else ())


def _row(name: str, response: str, verb: str, handle: Handler, *, guarded: bool = True) -> Method:
    action = name[0].lower() + name[1:]
    body = "" if verb == "GET" else "*"

    def needed(cloud: Cloud, request: Proto) -> list[tuple[str, str]]:
        return [(f"pubsub.{policy_calls.kind_of(request.resource)}.{action}", request.resource)]

    return Method(
        service=f"{PACKAGE}.IAMPolicy",
        name=name,
        request=f"{PACKAGE}.{name}Request",
        response=f"{PACKAGE}.{response}",
        resource="resource",
        permission=None,
        more_permissions=needed if guarded else None,
        routes=tuple(Route(verb, f"/v1/{{resource=projects/*/{kind}/*}}:{action}", body) for kind in KINDS),
        handle=handle,
        writes=handle is _set,
    )


METHODS = (
    _row("GetIamPolicy", "Policy", "GET", _get),
    _row("SetIamPolicy", "Policy", "POST", _set),
    _row("TestIamPermissions", "TestIamPermissionsResponse", "POST", _test, guarded=False),
)
