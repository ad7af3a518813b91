"""The rows of Pub/Sub Lite's six services, and of the Operations service that its seeks use."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TypeVar

from pubsim.api.methods.row import Service
from pubsim.cloud import Cloud
from pubsim.core.calls import Call, Session, SessionWriter
from pubsim.lite.partitions.messages import PublishRequest
from pubsim.lite.resources import topic_stats
from pubsim.lite.resources.catalog import attached_page
from pubsim.lite.streams import cursors
from pubsim.lite.streams.assignment import AssignmentStream
from pubsim.lite.streams.publish import PublishStream
from pubsim.lite.streams.subscribe import SubscribeStream
from pubsim.wire import lite, longrunning

_TopicChange = TypeVar("_TopicChange", bound="lite.CreateTopicRequest | lite.UpdateTopicRequest")
_SubscriptionChange = TypeVar(
    "_SubscriptionChange", bound="lite.CreateSubscriptionRequest | lite.UpdateSubscriptionRequest"
)

_ADMIN = Service("google.cloud.pubsublite.v1.AdminService", "pubsublite", "/v1/admin")
_PUBLISHER = Service("google.cloud.pubsublite.v1.PublisherService", "pubsublite")
_SUBSCRIBER = Service("google.cloud.pubsublite.v1.SubscriberService", "pubsublite")
_ASSIGNMENT = Service("google.cloud.pubsublite.v1.PartitionAssignmentService", "pubsublite")
_CURSOR = Service("google.cloud.pubsublite.v1.CursorService", "pubsublite", "/v1/cursor")
_STATS = Service("google.cloud.pubsublite.v1.TopicStatsService", "pubsublite", "/v1/topicStats")
_OPERATIONS = Service("google.longrunning.Operations", "pubsublite", "/v1/admin")


def _to_attach(cloud: Cloud, request: _TopicChange) -> Iterator[tuple[str, str]]:
    if reservation := request.topic.reservation_config.throughput_reservation:
        yield "pubsublite.reservations.attachTopic", reservation


def _to_subscribe(cloud: Cloud, request: _SubscriptionChange) -> Iterator[tuple[str, str]]:
    if topic := request.subscription.topic:
        yield "pubsublite.topics.subscribe", topic
    if destination := request.subscription.export_config.pubsub_config.topic:
        yield "pubsub.topics.get", destination


@_ADMIN.rpc(
    "topics.create", "POST {parent=projects/*/locations/*}/topics", body="topic", more_permissions=_to_attach
)
def create_topic(cloud: Cloud, request: lite.CreateTopicRequest, call: Call) -> lite.Topic:
    return cloud.lite.topics.create(request)


@_ADMIN.rpc("topics.get", "GET {name=projects/*/locations/*/topics/*}")
def get_topic(cloud: Cloud, request: lite.GetTopicRequest, call: Call) -> lite.Topic:
    return cloud.lite.topics.get(request.name).config


@_ADMIN.rpc("topics.getPartitions", "GET {name=projects/*/locations/*/topics/*}/partitions")
def get_topic_partitions(
    cloud: Cloud, request: lite.GetTopicPartitionsRequest, call: Call
) -> lite.TopicPartitions:
    return lite.TopicPartitions(partition_count=len(cloud.lite.topics.get(request.name).partitions))


@_ADMIN.rpc("topics.list", "GET {parent=projects/*/locations/*}/topics")
def list_topics(cloud: Cloud, request: lite.ListTopicsRequest, call: Call) -> lite.ListTopicsResponse:
    found, token = cloud.lite.topics.page(request.parent, request)
    return lite.ListTopicsResponse(topics=[each.config for each in found], next_page_token=token)


@_ADMIN.rpc(
    "topics.update",
    "PATCH {topic.name=projects/*/locations/*/topics/*}",
    body="topic",
    more_permissions=_to_attach,
)
def update_topic(cloud: Cloud, request: lite.UpdateTopicRequest, call: Call) -> lite.Topic:
    return cloud.lite.topics.update(request)


@_ADMIN.rpc("topics.delete", "DELETE {name=projects/*/locations/*/topics/*}")
def delete_topic(cloud: Cloud, request: lite.DeleteTopicRequest, call: Call) -> None:
    cloud.lite.topics.delete(request.name)


@_ADMIN.rpc("topics.listSubscriptions", "GET {name=projects/*/locations/*/topics/*}/subscriptions")
def list_topic_subscriptions(
    cloud: Cloud, request: lite.ListTopicSubscriptionsRequest, call: Call
) -> lite.ListTopicSubscriptionsResponse:
    found, token = attached_page(cloud.lite.topics.get(request.name).subscriptions, request)
    return lite.ListTopicSubscriptionsResponse(
        subscriptions=[each.name for each in found], next_page_token=token
    )


@_ADMIN.rpc(
    "subscriptions.create",
    "POST {parent=projects/*/locations/*}/subscriptions",
    body="subscription",
    more_permissions=_to_subscribe,
)
def create_subscription(
    cloud: Cloud, request: lite.CreateSubscriptionRequest, call: Call
) -> lite.Subscription:
    return cloud.lite.subscriptions.create(request)


@_ADMIN.rpc("subscriptions.get", "GET {name=projects/*/locations/*/subscriptions/*}")
def get_subscription(cloud: Cloud, request: lite.GetSubscriptionRequest, call: Call) -> lite.Subscription:
    return cloud.lite.subscriptions.get(request.name).config


@_ADMIN.rpc("subscriptions.list", "GET {parent=projects/*/locations/*}/subscriptions")
def list_subscriptions(
    cloud: Cloud, request: lite.ListSubscriptionsRequest, call: Call
) -> lite.ListSubscriptionsResponse:
    found, token = cloud.lite.subscriptions.page(request.parent, request)
    return lite.ListSubscriptionsResponse(
        subscriptions=[each.config for each in found], next_page_token=token
    )


@_ADMIN.rpc(
    "subscriptions.update",
    "PATCH {subscription.name=projects/*/locations/*/subscriptions/*}",
    body="subscription",
    more_permissions=_to_subscribe,
)
def update_subscription(
    cloud: Cloud, request: lite.UpdateSubscriptionRequest, call: Call
) -> lite.Subscription:
    return cloud.lite.subscriptions.update(request)


@_ADMIN.rpc("subscriptions.delete", "DELETE {name=projects/*/locations/*/subscriptions/*}")
def delete_subscription(cloud: Cloud, request: lite.DeleteSubscriptionRequest, call: Call) -> None:
    cloud.lite.subscriptions.delete(request.name)


@_ADMIN.rpc("subscriptions.seek", "POST {name=projects/*/locations/*/subscriptions/*}:seek")
def seek_subscription(
    cloud: Cloud, request: lite.SeekSubscriptionRequest, call: Call
) -> longrunning.Operation:
    return cloud.lite.subscriptions.seek(request)


@_ADMIN.rpc("reservations.create", "POST {parent=projects/*/locations/*}/reservations", body="reservation")
def create_reservation(cloud: Cloud, request: lite.CreateReservationRequest, call: Call) -> lite.Reservation:
    return cloud.lite.reservations.create(request)


@_ADMIN.rpc("reservations.get", "GET {name=projects/*/locations/*/reservations/*}")
def get_reservation(cloud: Cloud, request: lite.GetReservationRequest, call: Call) -> lite.Reservation:
    return cloud.lite.reservations.get(request.name).config


@_ADMIN.rpc("reservations.list", "GET {parent=projects/*/locations/*}/reservations")
def list_reservations(
    cloud: Cloud, request: lite.ListReservationsRequest, call: Call
) -> lite.ListReservationsResponse:
    found, token = cloud.lite.reservations.page(request.parent, request)
    return lite.ListReservationsResponse(reservations=[each.config for each in found], next_page_token=token)


@_ADMIN.rpc(
    "reservations.update",
    "PATCH {reservation.name=projects/*/locations/*/reservations/*}",
    body="reservation",
)
def update_reservation(cloud: Cloud, request: lite.UpdateReservationRequest, call: Call) -> lite.Reservation:
    return cloud.lite.reservations.update(request)


@_ADMIN.rpc("reservations.delete", "DELETE {name=projects/*/locations/*/reservations/*}")
def delete_reservation(cloud: Cloud, request: lite.DeleteReservationRequest, call: Call) -> None:
    cloud.lite.reservations.delete(request.name)


@_ADMIN.rpc("reservations.listTopics", "GET {name=projects/*/locations/*/reservations/*}/topics")
def list_reservation_topics(
    cloud: Cloud, request: lite.ListReservationTopicsRequest, call: Call
) -> lite.ListReservationTopicsResponse:
    found, token = attached_page(cloud.lite.reservations.get(request.name).topics, request)
    return lite.ListReservationTopicsResponse(topics=[each.name for each in found], next_page_token=token)


@_PUBLISHER.rpc("topics.publish", stream="initial_request.topic", parse=PublishRequest.parse)
def publish(cloud: Cloud, writer: SessionWriter, call: Call) -> Session[PublishRequest]:
    return PublishStream(cloud.lite.context, cloud.lite.topics, writer, call)


@_SUBSCRIBER.rpc("subscriptions.subscribe", stream="initial.subscription")
def subscribe(cloud: Cloud, writer: SessionWriter, call: Call) -> Session[lite.SubscribeRequest]:
    return SubscribeStream(cloud.lite.context, cloud.lite.subscriptions, writer, call)


@_ASSIGNMENT.rpc("subscriptions.subscribe", stream="initial.subscription", response=lite.PartitionAssignment)
def assign_partitions(
    cloud: Cloud, writer: SessionWriter, call: Call
) -> Session[lite.PartitionAssignmentRequest]:
    return AssignmentStream(cloud.runtime, cloud.lite.subscriptions, writer)


@_CURSOR.rpc("subscriptions.setCursor", stream="initial.subscription")
def streaming_commit_cursor(
    cloud: Cloud, writer: SessionWriter, call: Call
) -> Session[lite.StreamingCommitCursorRequest]:
    return cursors.CommitStream(cloud.journal, cloud.lite.subscriptions, writer)


@_CURSOR.rpc(
    "subscriptions.setCursor", "POST {subscription=projects/*/locations/*/subscriptions/*}:commitCursor"
)
def commit_cursor(cloud: Cloud, request: lite.CommitCursorRequest, call: Call) -> None:
    cursors.commit_cursor(cloud.lite.subscriptions, request)


@_CURSOR.rpc("subscriptions.getCursor", "GET {parent=projects/*/locations/*/subscriptions/*}/cursors")
def list_partition_cursors(
    cloud: Cloud, request: lite.ListPartitionCursorsRequest, call: Call
) -> lite.ListPartitionCursorsResponse:
    return cursors.list_cursors(cloud.lite.subscriptions, request)


@_STATS.rpc(
    "topics.computeMessageStats",
    "POST {topic=projects/*/locations/*/topics/*}:computeMessageStats",
    writes=False,
)
def compute_message_stats(
    cloud: Cloud, request: lite.ComputeMessageStatsRequest, call: Call
) -> lite.ComputeMessageStatsResponse:
    return topic_stats.compute_message_stats(cloud.lite.topics, request)


@_STATS.rpc(
    "topics.computeHeadCursor", "POST {topic=projects/*/locations/*/topics/*}:computeHeadCursor", writes=False
)
def compute_head_cursor(
    cloud: Cloud, request: lite.ComputeHeadCursorRequest, call: Call
) -> lite.ComputeHeadCursorResponse:
    return topic_stats.compute_head_cursor(cloud.lite.topics, request)


@_STATS.rpc(
    "topics.computeTimeCursor", "POST {topic=projects/*/locations/*/topics/*}:computeTimeCursor", writes=False
)
def compute_time_cursor(
    cloud: Cloud, request: lite.ComputeTimeCursorRequest, call: Call
) -> lite.ComputeTimeCursorResponse:
    return topic_stats.compute_time_cursor(cloud.lite.topics, request)


@_OPERATIONS.rpc("operations.get", "GET {name=projects/*/locations/*/operations/*}")
def get_operation(
    cloud: Cloud, request: longrunning.GetOperationRequest, call: Call
) -> longrunning.Operation:
    return cloud.lite.operations.get(request.name).config


@_OPERATIONS.rpc("operations.list", "GET {name=projects/*/locations/*}/operations")
def list_operations(
    cloud: Cloud, request: longrunning.ListOperationsRequest, call: Call
) -> longrunning.ListOperationsResponse:
    found, token = cloud.lite.operations.filtered_page(request)
    return longrunning.ListOperationsResponse(
        operations=[each.config for each in found], next_page_token=token
    )


# Google lists no permission for these two, so they need the one that makes an operation.
@_OPERATIONS.rpc("subscriptions.seek", "POST {name=projects/*/locations/*/operations/*}:cancel")
def cancel_operation(cloud: Cloud, request: longrunning.CancelOperationRequest, call: Call) -> None:
    cloud.lite.subscriptions.cancel_seek(request.name)


@_OPERATIONS.rpc("subscriptions.seek", "DELETE {name=projects/*/locations/*/operations/*}")
def delete_operation(cloud: Cloud, request: longrunning.DeleteOperationRequest, call: Call) -> None:
    cloud.lite.operations.delete(request.name)
