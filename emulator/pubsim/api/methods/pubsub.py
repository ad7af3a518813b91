"""The rows of Pub/Sub's Publisher and Subscriber services."""

from __future__ import annotations

from collections.abc import Iterator

from pubsim.api.methods.row import Service
from pubsim.cloud import Cloud
from pubsim.core.calls import Call, Session, SessionWriter
from pubsim.core.deferred import Eventually, then
from pubsim.pubsub.config.push import as_read, as_written
from pubsim.pubsub.messages import Publication
from pubsim.pubsub.subscriber import acking
from pubsim.pubsub.subscriber.pull import pull as pull_messages
from pubsim.pubsub.subscriber.streaming_pull import StreamingPull
from pubsim.wire import pubsub
from pubsim.wire.stamps import publish_response

_PUBLISHER = Service("google.pubsub.v1.Publisher")
_SUBSCRIBER = Service("google.pubsub.v1.Subscriber")


def _to_attach_schema(cloud: Cloud, topic: pubsub.Topic) -> Iterator[tuple[str, str]]:
    if topic.schema_settings.schema:
        yield "pubsub.schemas.attach", topic.schema_settings.schema


def _to_change_schema(cloud: Cloud, request: pubsub.UpdateTopicRequest) -> Iterator[tuple[str, str]]:
    # Clients send the whole topic, whatever they change.
    if any(path.startswith(("schema_settings", "schemaSettings")) for path in request.update_mask.paths):
        yield from _to_attach_schema(cloud, request.topic)


def _to_attach_subscription(cloud: Cloud, request: pubsub.Subscription) -> Iterator[tuple[str, str]]:
    if not request.name:
        yield "pubsub.subscriptions.create", request.topic.rsplit("/", 2)[0]
    else:
        yield "pubsub.subscriptions.create", request.name
    yield "pubsub.topics.attachSubscription", request.topic


def _to_detach(cloud: Cloud, request: pubsub.DetachSubscriptionRequest) -> Iterator[tuple[str, str]]:
    subscription = cloud.pubsub.subscriptions.registry.find(request.subscription)
    yield (
        "pubsub.topics.detachSubscription",
        subscription.topic.name if subscription else request.subscription,
    )


def _to_snapshot(cloud: Cloud, request: pubsub.CreateSnapshotRequest) -> Iterator[tuple[str, str]]:
    yield "pubsub.snapshots.create", request.name or request.subscription.rsplit("/", 2)[0]
    yield "pubsub.subscriptions.consume", request.subscription


def _to_seek(cloud: Cloud, request: pubsub.SeekRequest) -> Iterator[tuple[str, str]]:
    if request.snapshot:
        yield "pubsub.snapshots.seek", request.snapshot


@_PUBLISHER.rpc("topics.create", "PUT {name=projects/*/topics/*}", more_permissions=_to_attach_schema)
def create_topic(cloud: Cloud, request: pubsub.Topic, call: Call) -> Eventually[pubsub.Topic]:
    return cloud.pubsub.topics.create(request)


@_PUBLISHER.rpc("topics.get", "GET {topic=projects/*/topics/*}")
def get_topic(cloud: Cloud, request: pubsub.GetTopicRequest, call: Call) -> pubsub.Topic:
    return cloud.pubsub.topics.get(request.topic).config


@_PUBLISHER.rpc("topics.update", "PATCH {topic.name=projects/*/topics/*}", more_permissions=_to_change_schema)
def update_topic(cloud: Cloud, request: pubsub.UpdateTopicRequest, call: Call) -> Eventually[pubsub.Topic]:
    return cloud.pubsub.topics.update(request)


@_PUBLISHER.rpc("topics.delete", "DELETE {topic=projects/*/topics/*}")
def delete_topic(cloud: Cloud, request: pubsub.DeleteTopicRequest, call: Call) -> None:
    cloud.pubsub.topics.delete(request.topic)


@_PUBLISHER.rpc("topics.list", "GET {project=projects/*}/topics")
def list_topics(cloud: Cloud, request: pubsub.ListTopicsRequest, call: Call) -> pubsub.ListTopicsResponse:
    found, token = cloud.pubsub.topics.page(request.project, request)
    return pubsub.ListTopicsResponse(topics=[each.config for each in found], next_page_token=token)


@_PUBLISHER.rpc("topics.get", "GET {topic=projects/*/topics/*}/subscriptions")
def list_topic_subscriptions(
    cloud: Cloud, request: pubsub.ListTopicSubscriptionsRequest, call: Call
) -> pubsub.ListTopicSubscriptionsResponse:
    found, token = cloud.pubsub.topics.get(request.topic).subscriptions.page(
        "projects/", request.page_size, request.page_token
    )
    return pubsub.ListTopicSubscriptionsResponse(
        subscriptions=[each.name for each in found], next_page_token=token
    )


@_PUBLISHER.rpc("topics.get", "GET {topic=projects/*/topics/*}/snapshots")
def list_topic_snapshots(
    cloud: Cloud, request: pubsub.ListTopicSnapshotsRequest, call: Call
) -> pubsub.ListTopicSnapshotsResponse:
    found, token = cloud.pubsub.topics.get(request.topic).snapshots.page(
        "projects/", request.page_size, request.page_token
    )
    return pubsub.ListTopicSnapshotsResponse(snapshots=[each.name for each in found], next_page_token=token)


@_PUBLISHER.rpc(
    "topics.publish", "POST {topic=projects/*/topics/*}:publish", parse=Publication.parse, writes=False
)
def publish(cloud: Cloud, request: Publication, call: Call) -> Eventually[bytes]:
    return then(cloud.pubsub.topics.publish(request), publish_response)


@_PUBLISHER.rpc(
    None, "POST {subscription=projects/*/subscriptions/*}:detach", body="", more_permissions=_to_detach
)
def detach_subscription(cloud: Cloud, request: pubsub.DetachSubscriptionRequest, call: Call) -> None:
    cloud.pubsub.subscriptions.detach(request.subscription)


@_SUBSCRIBER.rpc(None, "PUT {name=projects/*/subscriptions/*}", more_permissions=_to_attach_subscription)
def create_subscription(
    cloud: Cloud, request: pubsub.Subscription, call: Call
) -> Eventually[pubsub.Subscription]:
    created = cloud.pubsub.subscriptions.create(request)
    return then(created, as_written) if request.push_config.push_endpoint else created


@_SUBSCRIBER.rpc("subscriptions.get", "GET {subscription=projects/*/subscriptions/*}")
def get_subscription(cloud: Cloud, request: pubsub.GetSubscriptionRequest, call: Call) -> pubsub.Subscription:
    return as_read(cloud.pubsub.subscriptions.get(request.subscription).config)


@_SUBSCRIBER.rpc("subscriptions.update", "PATCH {subscription.name=projects/*/subscriptions/*}")
def update_subscription(
    cloud: Cloud, request: pubsub.UpdateSubscriptionRequest, call: Call
) -> Eventually[pubsub.Subscription]:
    return then(cloud.pubsub.subscriptions.update(request), as_written)


@_SUBSCRIBER.rpc("subscriptions.delete", "DELETE {subscription=projects/*/subscriptions/*}")
def delete_subscription(cloud: Cloud, request: pubsub.DeleteSubscriptionRequest, call: Call) -> None:
    cloud.pubsub.subscriptions.delete(request.subscription)


@_SUBSCRIBER.rpc("subscriptions.list", "GET {project=projects/*}/subscriptions")
def list_subscriptions(
    cloud: Cloud, request: pubsub.ListSubscriptionsRequest, call: Call
) -> pubsub.ListSubscriptionsResponse:
    found, token = cloud.pubsub.subscriptions.page(request.project, request)
    return pubsub.ListSubscriptionsResponse(
        subscriptions=[as_read(each.config) for each in found], next_page_token=token
    )


@_SUBSCRIBER.rpc("subscriptions.update", "POST {subscription=projects/*/subscriptions/*}:modifyPushConfig")
def modify_push_config(cloud: Cloud, request: pubsub.ModifyPushConfigRequest, call: Call) -> None:
    cloud.pubsub.subscriptions.modify_push_config(request)


@_SUBSCRIBER.rpc("subscriptions.consume", "POST {subscription=projects/*/subscriptions/*}:pull", writes=False)
def pull(cloud: Cloud, request: pubsub.PullRequest, call: Call) -> Eventually[bytes]:
    subscription = cloud.pubsub.subscriptions.get(request.subscription)
    return pull_messages(subscription, request, call, cloud.runtime)


@_SUBSCRIBER.rpc(
    "subscriptions.consume",
    "POST {subscription=projects/*/subscriptions/*}:acknowledge",
    writes=False,
    max_bytes=acking.MAX_REQUEST_BYTES,
)
def acknowledge(cloud: Cloud, request: pubsub.AcknowledgeRequest, call: Call) -> Eventually[None]:
    subscription = cloud.pubsub.subscriptions.get(request.subscription)
    return acking.acknowledge(subscription, request.ack_ids, cloud.journal, call)


@_SUBSCRIBER.rpc(
    "subscriptions.consume",
    "POST {subscription=projects/*/subscriptions/*}:modifyAckDeadline",
    writes=False,
    max_bytes=acking.MAX_REQUEST_BYTES,
)
def modify_ack_deadline(cloud: Cloud, request: pubsub.ModifyAckDeadlineRequest, call: Call) -> None:
    acking.modify_ack_deadline(cloud.pubsub.subscriptions.get(request.subscription), request, call)


@_SUBSCRIBER.rpc("subscriptions.consume", stream="subscription")
def streaming_pull(cloud: Cloud, writer: SessionWriter, call: Call) -> Session[pubsub.StreamingPullRequest]:
    return StreamingPull(cloud.pubsub.context, cloud.pubsub.subscriptions, writer, call)


@_SUBSCRIBER.rpc(
    "subscriptions.consume", "POST {subscription=projects/*/subscriptions/*}:seek", more_permissions=_to_seek
)
def seek(cloud: Cloud, request: pubsub.SeekRequest, call: Call) -> Eventually[None]:
    return cloud.pubsub.snapshots.seek(request)


@_SUBSCRIBER.rpc(None, "PUT {name=projects/*/snapshots/*}", more_permissions=_to_snapshot)
def create_snapshot(cloud: Cloud, request: pubsub.CreateSnapshotRequest, call: Call) -> pubsub.Snapshot:
    return cloud.pubsub.snapshots.create(request)


@_SUBSCRIBER.rpc("snapshots.get", "GET {snapshot=projects/*/snapshots/*}")
def get_snapshot(cloud: Cloud, request: pubsub.GetSnapshotRequest, call: Call) -> pubsub.Snapshot:
    return cloud.pubsub.snapshots.get(request.snapshot).config


@_SUBSCRIBER.rpc("snapshots.update", "PATCH {snapshot.name=projects/*/snapshots/*}")
def update_snapshot(cloud: Cloud, request: pubsub.UpdateSnapshotRequest, call: Call) -> pubsub.Snapshot:
    return cloud.pubsub.snapshots.update(request)


@_SUBSCRIBER.rpc("snapshots.delete", "DELETE {snapshot=projects/*/snapshots/*}")
def delete_snapshot(cloud: Cloud, request: pubsub.DeleteSnapshotRequest, call: Call) -> None:
    cloud.pubsub.snapshots.delete(request.snapshot)


@_SUBSCRIBER.rpc("snapshots.list", "GET {project=projects/*}/snapshots")
def list_snapshots(
    cloud: Cloud, request: pubsub.ListSnapshotsRequest, call: Call
) -> pubsub.ListSnapshotsResponse:
    found, token = cloud.pubsub.snapshots.page(request.project, request)
    return pubsub.ListSnapshotsResponse(snapshots=[each.config for each in found], next_page_token=token)
