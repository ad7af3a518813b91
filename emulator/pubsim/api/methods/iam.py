"""The rows of google.iam.v1.IAMPolicy, on Pub/Sub's four kinds of resource."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from pubsim.api.methods.row import Service
from pubsim.cloud import Cloud
from pubsim.core.calls import Call
from pubsim.iam import policy_calls
from pubsim.iam.roles import KINDS
from pubsim.pubsub.resources.catalog import Catalog
from pubsim.wire import iam

_POLICY = Service("google.iam.v1.IAMPolicy")


def check_exists(cloud: Cloud, resource: str) -> None:
    catalog: Catalog[Any] = getattr(cloud.pubsub, policy_calls.kind_of(resource))
    catalog.get(resource)


def _routes(action: str, *verbs: str) -> list[str]:
    return [f"{verb} {{resource=projects/*/{kind}/*}}:{action}" for verb in verbs for kind in KINDS]


def _to_get(cloud: Cloud, request: iam.GetIamPolicyRequest) -> Iterator[tuple[str, str]]:
    yield f"pubsub.{policy_calls.kind_of(request.resource)}.getIamPolicy", request.resource


def _to_set(cloud: Cloud, request: iam.SetIamPolicyRequest) -> Iterator[tuple[str, str]]:
    yield f"pubsub.{policy_calls.kind_of(request.resource)}.setIamPolicy", request.resource


# Pub/Sub's own route is a GET. Node's client takes the POST of IAM's proto.
@_POLICY.rpc(None, *_routes("getIamPolicy", "GET", "POST"), more_permissions=_to_get, writes=False)
def get_iam_policy(cloud: Cloud, request: iam.GetIamPolicyRequest, call: Call) -> iam.Policy:
    check_exists(cloud, request.resource)
    return policy_calls.get_policy(cloud.iam, request)


@_POLICY.rpc(None, *_routes("setIamPolicy", "POST"), more_permissions=_to_set)
def set_iam_policy(cloud: Cloud, request: iam.SetIamPolicyRequest, call: Call) -> iam.Policy:
    check_exists(cloud, request.resource)
    return policy_calls.set_policy(cloud.iam, request)


@_POLICY.rpc(None, *_routes("testIamPermissions", "POST"), writes=False)
def test_iam_permissions(
    cloud: Cloud, request: iam.TestIamPermissionsRequest, call: Call
) -> iam.TestIamPermissionsResponse:
    # The API's comments promise an empty set for a missing resource, but production answers NOT_FOUND.
    check_exists(cloud, request.resource)
    held = policy_calls.granted_permissions(cloud.iam, request, call)
    return iam.TestIamPermissionsResponse(permissions=held)
