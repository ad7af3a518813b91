import itertools
import re
import subprocess
import sys
import threading

import grpc
import pytest
import requests
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from google import pubsub_v1 as generated
from google.api_core import exceptions
from google.auth import crypt, jwt
from google.auth.transport.grpc import secure_authorized_channel
from google.cloud import pubsub_v1
from google.cloud import pubsublite_v1 as lite
from google.oauth2.credentials import Credentials

from pubsim import Emulator
from pubsim.api.methods import METHODS
from pubsim.iam.members import token_for
from pubsim.testing.client.control_client import EmulatorError
from tests.support.google_clients import publisher_for, schema_client_for, subscriber_for

CONTROL = "/_pubsim/v1"
ADA, OWNER = "ada@example.com", "owner@example.com"
AVRO = {"type_": "AVRO", "definition": '"string"'}
KEEP = {"javascriptUdf": {"functionName": "keep", "code": "const keep = message => message"}}


@pytest.fixture(scope="module")
def guarded():
    with Emulator("--enforce-iam", "--default-caller", OWNER) as emulator:
        yield emulator


@pytest.fixture
def parent(guarded, project):
    grant(guarded, f"projects/{project}", "roles/owner", f"user:{OWNER}")
    return f"projects/{project}"


def grant(server, resource, role, member, verb="grant"):
    return server.request(
        "POST", f"{CONTROL}/iam:{verb}", {"resource": resource, "role": role, "members": [member]}
    )


def acting_as(email):
    return [("authorization", f"Bearer {token_for(email)}")]


class Walk:
    """Makes each call without each of its permissions in turn, and then with exactly those."""

    def __init__(self, server, parent, product):
        self.server, self.role, self.product = server, f"{parent}/roles/exact", product
        self.made = set()
        self.hold([])
        grant(server, parent, self.role, f"user:{ADA}")

    def hold(self, permissions):
        self.server.request("PUT", f"{CONTROL}/{self.role}", {"includedPermissions": permissions})

    def check(self, rpc, needs, make):
        needed = [each if each.count(".") == 2 else f"{self.product}.{each}" for each in needs.split()]
        for missing in needed:
            self.hold([permission for permission in needed if permission != missing])
            with pytest.raises(exceptions.Forbidden, match="User not authorized"):
                make()
        self.hold(needed)
        self.made.add(rpc)
        return make()

    def call(self, client, rpc, needs, /, **request):
        return self.check(rpc, needs, lambda: self.method(client, rpc)(request, metadata=acting_as(ADA)))

    def stream(self, client, rpc, needs, first_request):
        def first_response():
            done = threading.Event()
            try:
                stay_open = itertools.chain([first_request], iter(done.wait, True))
                responses = self.method(client, rpc)(stay_open, metadata=acting_as(ADA))
                response = next(responses)
                responses.cancel()
                return response
            finally:
                done.set()

        return self.check(rpc, needs, first_response)

    def post(self, rpc, needs, path, body):
        def make():
            response = requests.post(f"{self.server.url}/v1/{path}", json=body, headers=dict(acting_as(ADA)))
            if not response.ok:
                raise exceptions.from_http_response(response)

        self.check(rpc, needs, make)

    @staticmethod
    def method(client, rpc):
        return getattr(client, re.sub(r"(?<=[a-z])(?=[A-Z])", "_", rpc).lower())


def client_on(channel, client_class):
    return client_class(transport=client_class.get_transport_class("grpc")(channel=channel))


def rpcs_of(*packages):
    return {method.name for method in METHODS if method.service.startswith(packages)}


@pytest.mark.parametrize("transport", ["grpc", "rest"])
def test_every_pubsub_call_needs_exactly_its_permissions(guarded, parent, transport):
    walk, channel = Walk(guarded, parent, "pubsub"), grpc.insecure_channel(guarded.host_port)
    call, streaming = walk.call, client_on(channel, generated.SubscriberClient)
    schemas = schema_client_for(guarded, transport)
    if transport == "grpc":
        topics, subscriptions = client_on(channel, generated.PublisherClient), streaming
    else:
        topics, subscriptions = publisher_for(guarded, "rest"), subscriber_for(guarded, "rest")
    names = [f"{parent}/{kind}/one" for kind in ("topics", "subscriptions", "snapshots", "schemas")]
    topic, subscription, snapshot, schema = names
    labels = {"paths": ["labels"]}

    first = call(schemas, "CreateSchema", "schemas.create", parent=parent, schema_id="one", schema=AVRO)
    call(schemas, "GetSchema", "schemas.get", name=schema)
    call(schemas, "ListSchemas", "schemas.list", parent=parent)
    second = call(schemas, "CommitSchema", "schemas.commit", name=schema, schema={"name": schema, **AVRO})
    call(schemas, "RollbackSchema", "schemas.rollback", name=schema, revision_id=first.revision_id)
    call(schemas, "ListSchemaRevisions", "schemas.listRevisions", name=schema)
    call(schemas, "DeleteSchemaRevision", "schemas.delete", name=second.name)
    call(schemas, "ValidateSchema", "schemas.validate", parent=parent, schema=AVRO)
    call(
        schemas, "ValidateMessage", "schemas.validate", parent=parent, name=schema, message=b'""', encoding=1
    )

    config = {"name": topic, "schema_settings": {"schema": schema, "encoding": "JSON"}}
    call(topics, "CreateTopic", "topics.create schemas.attach", **config)
    call(topics, "UpdateTopic", "topics.update", topic=config, update_mask=labels)
    mask = {"paths": ["schema_settings"]}
    call(topics, "UpdateTopic", "topics.update schemas.attach", topic=config, update_mask=mask)
    for rpc in ("GetTopic", "ListTopicSubscriptions", "ListTopicSnapshots"):
        call(topics, rpc, "topics.get", topic=topic)
    call(topics, "ListTopics", "topics.list", project=parent)

    on_it = {"subscription": subscription}
    needs = "subscriptions.create topics.attachSubscription"
    call(subscriptions, "CreateSubscription", needs, name=subscription, topic=topic)
    call(subscriptions, "GetSubscription", "subscriptions.get", **on_it)
    changes = {"subscription": {"name": subscription}, "update_mask": labels}
    call(subscriptions, "UpdateSubscription", "subscriptions.update", **changes)
    call(subscriptions, "ModifyPushConfig", "subscriptions.update", push_config={}, **on_it)
    call(subscriptions, "ListSubscriptions", "subscriptions.list", project=parent)
    call(topics, "Publish", "topics.publish", topic=topic, messages=[{"data": b'"x"'}] * 2)
    consume = "subscriptions.consume"
    ack_ids = [call(subscriptions, "Pull", consume, max_messages=1, **on_it).received_messages[0].ack_id]
    call(subscriptions, "ModifyAckDeadline", consume, ack_ids=ack_ids, ack_deadline_seconds=60, **on_it)
    call(subscriptions, "Acknowledge", consume, ack_ids=ack_ids, **on_it)
    opening = generated.StreamingPullRequest(stream_ack_deadline_seconds=10, **on_it)
    assert walk.stream(streaming, "StreamingPull", consume, opening).received_messages

    call(subscriptions, "CreateSnapshot", f"snapshots.create {consume}", name=snapshot, **on_it)
    call(subscriptions, "GetSnapshot", "snapshots.get", snapshot=snapshot)
    call(subscriptions, "UpdateSnapshot", "snapshots.update", snapshot={"name": snapshot}, update_mask=labels)
    call(subscriptions, "ListSnapshots", "snapshots.list", project=parent)
    call(subscriptions, "Seek", consume, time={"seconds": 1}, **on_it)
    call(subscriptions, "Seek", f"{consume} snapshots.seek", snapshot=snapshot, **on_it)

    for name in names:
        kind = name.split("/")[2]
        call(topics, "GetIamPolicy", f"{kind}.getIamPolicy", resource=name)
        call(topics, "SetIamPolicy", f"{kind}.setIamPolicy", resource=name, policy={"version": 1})
        call(topics, "TestIamPermissions", "", resource=name, permissions=[f"pubsub.{kind}.get"])

    needs = "messageTransforms.validate"
    walk.post(
        "ValidateMessageTransform", needs, f"{parent}:validateMessageTransform", {"messageTransform": KEEP}
    )
    body = {"topic": topic, "message": {"data": "eA=="}}
    walk.post("TestMessageTransforms", f"{needs} topics.get", f"{parent}:testMessageTransforms", body)

    call(subscriptions, "DeleteSnapshot", "snapshots.delete", snapshot=snapshot)
    call(topics, "DetachSubscription", "topics.detachSubscription", **on_it)
    call(subscriptions, "DeleteSubscription", "subscriptions.delete", **on_it)
    call(topics, "DeleteTopic", "topics.delete", topic=topic)
    call(schemas, "DeleteSchema", "schemas.delete", name=schema)
    assert walk.made == rpcs_of("google.pubsub.", "google.iam.")


def test_every_lite_call_needs_exactly_its_permissions(guarded, parent):
    walk, channel = Walk(guarded, parent, "pubsublite"), grpc.insecure_channel(guarded.host_port)
    call, admin = walk.call, client_on(channel, lite.AdminServiceClient)
    cursors, stats = (
        client_on(channel, lite.CursorServiceClient),
        client_on(channel, lite.TopicStatsServiceClient),
    )
    region = f"{parent}/locations/us-central1"
    topic, subscription, reservation = (
        f"{region}/{kind}/one" for kind in ("topics", "subscriptions", "reservations")
    )

    def create_and_update(kind, also, mask, /, **config):
        field, name = kind.lower(), f"{region}/{kind.lower()}s/one"
        needs = f"{field}s.create {also}"
        call(admin, f"Create{kind}", needs, parent=region, **{f"{field}_id": "one", field: config})
        changes = {field: {"name": name, mask: config[mask]}, "update_mask": {"paths": [mask]}}
        call(admin, f"Update{kind}", f"{field}s.update", **changes)
        call(admin, f"Get{kind}", f"{field}s.get", name=name)
        call(admin, f"List{kind}s", f"{field}s.list", parent=region)

    create_and_update("Reservation", "", "throughput_capacity", throughput_capacity=8)
    create_and_update(
        "Topic",
        "reservations.attachTopic",
        "retention_config",
        partition_config={"count": 1, "capacity": {"publish_mib_per_sec": 4, "subscribe_mib_per_sec": 4}},
        retention_config={"per_partition_bytes": 30 << 30},
        reservation_config={"throughput_reservation": reservation},
    )
    delivery = {"delivery_requirement": "DELIVER_AFTER_STORED"}
    create_and_update(
        "Subscription", "topics.subscribe", "delivery_config", topic=topic, delivery_config=delivery
    )
    call(admin, "GetTopicPartitions", "topics.getPartitions", name=topic)
    call(admin, "ListTopicSubscriptions", "topics.listSubscriptions", name=topic)
    call(admin, "ListReservationTopics", "reservations.listTopics", name=reservation)

    on_it = {"subscription": subscription}
    for client_class, rpc, needs, opening in (
        (
            lite.PublisherServiceClient,
            "Publish",
            "topics.publish",
            lite.PublishRequest(initial_request={"topic": topic}),
        ),
        (
            lite.SubscriberServiceClient,
            "Subscribe",
            "subscriptions.subscribe",
            lite.SubscribeRequest(initial=on_it),
        ),
        (
            lite.PartitionAssignmentServiceClient,
            "AssignPartitions",
            "subscriptions.subscribe",
            lite.PartitionAssignmentRequest(initial={**on_it, "client_id": b"c" * 16}),
        ),
        (
            lite.CursorServiceClient,
            "StreamingCommitCursor",
            "subscriptions.setCursor",
            lite.StreamingCommitCursorRequest(initial=on_it),
        ),
    ):
        walk.stream(client_on(channel, client_class), rpc, needs, opening)
    call(cursors, "CommitCursor", "subscriptions.setCursor", cursor={"offset": 0}, **on_it)
    call(cursors, "ListPartitionCursors", "subscriptions.getCursor", parent=subscription)
    call(stats, "ComputeMessageStats", "topics.computeMessageStats", topic=topic)
    call(stats, "ComputeHeadCursor", "topics.computeHeadCursor", topic=topic)
    target = {"publish_time": {"seconds": 1}}
    call(stats, "ComputeTimeCursor", "topics.computeTimeCursor", topic=topic, target=target)

    seek = call(admin, "SeekSubscription", "subscriptions.seek", name=subscription, named_target="HEAD")
    call(admin, "GetOperation", "operations.get", name=seek.operation.name)
    call(admin, "ListOperations", "operations.list", name=region)
    call(admin, "CancelOperation", "subscriptions.seek", name=seek.operation.name)
    call(admin, "DeleteOperation", "subscriptions.seek", name=seek.operation.name)

    for kind, name in (("Subscription", subscription), ("Topic", topic), ("Reservation", reservation)):
        call(admin, f"Delete{kind}", f"{kind.lower()}s.delete", name=name)
    assert walk.made == rpcs_of("google.cloud.pubsublite.", "google.longrunning.")


@pytest.mark.parametrize("transport", ["grpc", "rest"])
def test_a_policy_is_read_modified_and_written(server, project, transport):
    publisher = publisher_for(server, transport)
    resource = {"resource": publisher.create_topic(name=f"projects/{project}/topics/orders").name}
    assert server.request("GET", f"/v1/{resource['resource']}:getIamPolicy") == {"etag": "ACAB"}
    assert server.request("POST", f"/v1/{resource['resource']}:getIamPolicy", {}) == {"etag": "ACAB"}
    policy = publisher.get_iam_policy({**resource, "options": {"requested_policy_version": 3}})
    policy.bindings.add(role="roles/pubsub.publisher", members=[f"user:{ADA}"])
    written = publisher.set_iam_policy({**resource, "policy": policy})
    assert written.bindings == policy.bindings
    assert publisher.get_iam_policy(resource) == written
    with pytest.raises(exceptions.Conflict, match="concurrent policy changes"):
        publisher.set_iam_policy({**resource, "policy": policy})


def secure_channel(server, credentials):
    authority = grpc.ssl_channel_credentials(server.request("GET", f"{CONTROL}/ca").encode())
    return secure_authorized_channel(credentials, None, server.host_port, ssl_credentials=authority)


def test_a_service_accounts_self_signed_jwt_names_it(guarded, parent):
    email = "robot@shop.iam.gserviceaccount.com"
    key = rsa.generate_private_key(65537, 2048).private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    credentials = jwt.Credentials(
        crypt.RSASigner.from_string(key), email, email, "https://pubsub.googleapis.com/"
    )
    publisher = client_on(secure_channel(guarded, credentials), generated.PublisherClient)
    with pytest.raises(exceptions.PermissionDenied):
        publisher.create_topic(name=f"{parent}/topics/orders")
    assert f"{email} lacks pubsub.topics.create on '{parent}'. roles/pubsub.editor has it." in guarded.logs()
    grant(guarded, parent, "roles/pubsub.editor", f"serviceAccount:{email}")
    assert publisher.create_topic(name=f"{parent}/topics/orders").name


def test_a_whole_client_acts_as_someone_with_the_token_command(guarded, parent):
    token = subprocess.check_output([sys.executable, "-m", "pubsim", "token", ADA], text=True).strip()
    channel = secure_channel(guarded, Credentials(token))
    transport = generated.PublisherClient.get_transport_class("grpc")(channel=channel)
    publisher, topic = (
        pubsub_v1.PublisherClient(transport=transport),
        guarded.create_topic(f"{parent}/topics/orders"),
    )
    with pytest.raises(exceptions.PermissionDenied):
        publisher.publish(topic, b"x").result()
    guarded.request("PUT", f"{CONTROL}/groups/team@example.com", {"members": [f"user:{ADA}"]})
    grant(guarded, topic, "roles/pubsub.publisher", "group:team@example.com")
    assert publisher.publish(topic, b"x").result()
    guarded.request("DELETE", f"{CONTROL}/groups/team@example.com")
    with pytest.raises(exceptions.PermissionDenied):
        publisher.publish(topic, b"x").result()


def test_the_control_routes_set_what_a_restart_keeps_and_a_reset_drops(own_server, tmp_path):
    flags = "--enforce-iam", "--data-dir", str(tmp_path)
    role, members = "organizations/1/roles/maker", [f"user:{ADA}"]
    policy = {"bindings": [{"role": role, "members": members}]}
    with Emulator(*flags) as first:
        first.request("PUT", f"{CONTROL}/{role}", {"included_permissions": ["pubsub.topics.create"]})
        assert first.request("PUT", f"{CONTROL}/projects/shop/iamPolicy", policy) == policy
        grant(first, "projects/shop", "roles/owner", "allUsers")
        assert grant(first, "projects/shop", "roles/owner", "allUsers", "revoke") == policy
        with pytest.raises(EmulatorError, match="Resource not found"):
            grant(first, "projects/shop/topics/absent", "roles/owner", "allUsers")
        with pytest.raises(exceptions.PermissionDenied):
            publisher_for(first).create_topic(name="projects/shop/topics/orders")
        first.request("PUT", f"{CONTROL}/iam/defaultCaller", {"email": ADA})
    second = own_server(*flags)
    assert publisher_for(second).create_topic(name="projects/shop/topics/orders").name
    assert second.request("GET", f"{CONTROL}/iam") == {
        "enforcing": True,
        "defaultCaller": ADA,
        "policies": {"projects/shop": policy},
        "roles": {role: {"includedPermissions": ["pubsub.topics.create"]}},
        "groups": {},
    }
    second.request("DELETE", f"{CONTROL}/{role}")
    assert second.request("GET", f"{CONTROL}/iam")["roles"] == {}
    second.reset()
    assert second.request("GET", f"{CONTROL}/projects/shop/iamPolicy") == {"bindings": []}


def test_role_and_policy_files_are_taken_as_gcloud_prints_them(server, project):
    name, permissions = f"projects/{project}/roles/sender", {"includedPermissions": ["pubsub.topics.publish"]}
    role = {"name": name, "title": "Sender", "description": "", "stage": "GA", "etag": "BwY=", **permissions}
    assert server.request("PUT", f"/_pubsim/v1/{name}", role) == permissions
    bindings = {"bindings": [{"role": name, "members": ["user:ada@example.com"]}]}
    policy = {**bindings, "etag": "BwY=", "version": 1}
    assert server.request("PUT", f"/_pubsim/v1/projects/{project}/iamPolicy", policy) == bindings
