"""The rows of Pub/Sub Lite's six services, and of the Operations service that its seeks use."""

from collections.abc import Iterator
from typing import Any

from pubsim.api.methods.row import Handler, Method, MorePermissions, Opener, Route
from pubsim.cloud import Cloud
from pubsim.core import wire
from pubsim.core.wire import Proto
from pubsim.lite import cursors, topic_stats
from pubsim.lite.assignment_stream import AssignmentStream
from pubsim.lite.catalog import names_page
from pubsim.lite.messages import PublishRequest
from pubsim.lite.publish_stream import PublishStream
from pubsim.lite.subscribe_stream import SubscribeStream

PACKAGE = "google.cloud.pubsublite.v1"
_EMPTY = "google.protobuf.Empty"
_OPERATION_TYPE = "google.longrunning.Operation"

_LOCATION = "projects/*/locations/*"
_TOPIC = f"{_LOCATION}/topics/*"
_SUBSCRIPTION = f"{_LOCATION}/subscriptions/*"
_RESERVATION = f"{_LOCATION}/reservations/*"
_OPERATION = f"{_LOCATION}/operations/*"
_ROOTS = {
    "AdminService": "admin",
    "Operations": "admin",
    "CursorService": "cursor",
    "TopicStatsService": "topicStats",
}


def _row(
    rpc: str,
    response: str,
    verb: str,
    resource: str,
    pattern: str,
    suffix: str,
    permission: str,
    handle: Handler,
    *,
    body: str = "*",
    more: MorePermissions | None = None,
) -> Method:
    service, name = rpc.split(".")
    package = "google.longrunning" if service == "Operations" else PACKAGE
    template = f"/v1/{_ROOTS[service]}/{{{resource}={pattern}}}{suffix}"
    return Method(
        service=f"{package}.{service}",
        name=name,
        request=f"{package}.{name}Request",
        response=response if "." in response else f"{package}.{response}",
        resource=resource,
        permission=f"pubsublite.{permission}",
        more_permissions=more,
        routes=(Route(verb, template, "" if verb in ("GET", "DELETE") else body),),
        handle=handle,
        writes=verb != "GET" and service != "TopicStatsService",
    )


def _stream(
    rpc: str, request: str, response: str, resource: str, permission: str, open: Opener, **options: Any
) -> Method:
    service, name = rpc.split(".")
    return Method(
        service=f"{PACKAGE}.{service}",
        name=name,
        request=f"{PACKAGE}.{request}",
        response=f"{PACKAGE}.{response}",
        resource=resource,
        permission=f"pubsublite.{permission}",
        open=open,
        **options,
    )


def _to_attach(cloud: Cloud, request: Proto) -> Iterator[tuple[str, str]]:
    if reservation := request.topic.reservation_config.throughput_reservation:
        yield "pubsublite.reservations.attachTopic", reservation


def _to_subscribe(cloud: Cloud, request: Proto) -> Iterator[tuple[str, str]]:
    if topic := request.subscription.topic:
        yield "pubsublite.topics.subscribe", topic
    if destination := request.subscription.export_config.pubsub_config.topic:
        yield "pubsub.topics.get", destination


# fmt: off
METHODS = (
    _row("AdminService.CreateTopic", "Topic", "POST", "parent", _LOCATION, "/topics", "topics.create",
         lambda cloud, request, call: cloud.lite.topics.create(request), body="topic", more=_to_attach),
    _row("AdminService.GetTopic", "Topic", "GET", "name", _TOPIC, "", "topics.get",
         lambda cloud, request, call: cloud.lite.topics.get(request.name).config),
    _row("AdminService.GetTopicPartitions", "TopicPartitions",
         "GET", "name", _TOPIC, "/partitions", "topics.getPartitions",
         lambda cloud, request, call: wire.lite.TopicPartitions(
             partition_count=len(cloud.lite.topics.get(request.name).partitions))),
    _row("AdminService.ListTopics", "ListTopicsResponse",
         "GET", "parent", _LOCATION, "/topics", "topics.list",
         lambda cloud, request, call: wire.lite.ListTopicsResponse(**cloud.lite.topics.page(request))),
    _row("AdminService.UpdateTopic", "Topic", "PATCH", "topic.name", _TOPIC, "", "topics.update",
         lambda cloud, request, call: cloud.lite.topics.update(request), body="topic", more=_to_attach),
    _row("AdminService.DeleteTopic", _EMPTY, "DELETE", "name", _TOPIC, "", "topics.delete",
         lambda cloud, request, call: cloud.lite.topics.delete(request.name)),
    _row("AdminService.ListTopicSubscriptions", "ListTopicSubscriptionsResponse",
         "GET", "name", _TOPIC, "/subscriptions", "topics.listSubscriptions",
         lambda cloud, request, call: wire.lite.ListTopicSubscriptionsResponse(
             **names_page(cloud.lite.topics.get(request.name).subscriptions, "subscriptions", request))),

    _row("AdminService.CreateSubscription", "Subscription",
         "POST", "parent", _LOCATION, "/subscriptions", "subscriptions.create",
         lambda cloud, request, call: cloud.lite.subscriptions.create(request),
         body="subscription", more=_to_subscribe),
    _row("AdminService.GetSubscription", "Subscription",
         "GET", "name", _SUBSCRIPTION, "", "subscriptions.get",
         lambda cloud, request, call: cloud.lite.subscriptions.get(request.name).config),
    _row("AdminService.ListSubscriptions", "ListSubscriptionsResponse",
         "GET", "parent", _LOCATION, "/subscriptions", "subscriptions.list",
         lambda cloud, request, call: wire.lite.ListSubscriptionsResponse(
             **cloud.lite.subscriptions.page(request))),
    _row("AdminService.UpdateSubscription", "Subscription",
         "PATCH", "subscription.name", _SUBSCRIPTION, "", "subscriptions.update",
         lambda cloud, request, call: cloud.lite.subscriptions.update(request),
         body="subscription", more=_to_subscribe),
    _row("AdminService.DeleteSubscription", _EMPTY,
         "DELETE", "name", _SUBSCRIPTION, "", "subscriptions.delete",
         lambda cloud, request, call: cloud.lite.subscriptions.delete(request.name)),
    _row("AdminService.SeekSubscription", _OPERATION_TYPE,
         "POST", "name", _SUBSCRIPTION, ":seek", "subscriptions.seek",
         lambda cloud, request, call: cloud.lite.subscriptions.seek(request)),

    _row("AdminService.CreateReservation", "Reservation",
         "POST", "parent", _LOCATION, "/reservations", "reservations.create",
         lambda cloud, request, call: cloud.lite.reservations.create(request), body="reservation"),
    _row("AdminService.GetReservation", "Reservation", "GET", "name", _RESERVATION, "", "reservations.get",
         lambda cloud, request, call: cloud.lite.reservations.get(request.name).config),
    _row("AdminService.ListReservations", "ListReservationsResponse",
         "GET", "parent", _LOCATION, "/reservations", "reservations.list",
         lambda cloud, request, call: wire.lite.ListReservationsResponse(
             **cloud.lite.reservations.page(request))),
    _row("AdminService.UpdateReservation", "Reservation",
         "PATCH", "reservation.name", _RESERVATION, "", "reservations.update",
         lambda cloud, request, call: cloud.lite.reservations.update(request), body="reservation"),
    _row("AdminService.DeleteReservation", _EMPTY, "DELETE", "name", _RESERVATION, "", "reservations.delete",
         lambda cloud, request, call: cloud.lite.reservations.delete(request.name)),
    _row("AdminService.ListReservationTopics", "ListReservationTopicsResponse",
         "GET", "name", _RESERVATION, "/topics", "reservations.listTopics",
         lambda cloud, request, call: wire.lite.ListReservationTopicsResponse(
             **names_page(cloud.lite.reservations.get(request.name).topics, "topics", request))),

    _stream("PublisherService.Publish", "PublishRequest", "PublishResponse",
            "initial_request.topic", "topics.publish",
            lambda cloud, outlet, call: PublishStream(cloud.lite.context, cloud.lite.topics, outlet, call),
            parse=PublishRequest.parse),
    _stream("SubscriberService.Subscribe", "SubscribeRequest", "SubscribeResponse",
            "initial.subscription", "subscriptions.subscribe",
            lambda cloud, outlet, call: SubscribeStream(
                cloud.lite.context, cloud.lite.subscriptions, outlet, call)),
    _stream("PartitionAssignmentService.AssignPartitions", "PartitionAssignmentRequest",
            "PartitionAssignment", "initial.subscription", "subscriptions.subscribe",
            lambda cloud, outlet, call: AssignmentStream(cloud.runtime, cloud.lite.subscriptions, outlet)),

    _stream("CursorService.StreamingCommitCursor", "StreamingCommitCursorRequest",
            "StreamingCommitCursorResponse", "initial.subscription", "subscriptions.setCursor",
            lambda cloud, outlet, call: cursors.CommitStream(
                cloud.journal, cloud.lite.subscriptions, outlet)),
    _row("CursorService.CommitCursor", "CommitCursorResponse",
         "POST", "subscription", _SUBSCRIPTION, ":commitCursor", "subscriptions.setCursor",
         lambda cloud, request, call: cursors.commit_cursor(cloud.lite.subscriptions, request)),
    _row("CursorService.ListPartitionCursors", "ListPartitionCursorsResponse",
         "GET", "parent", _SUBSCRIPTION, "/cursors", "subscriptions.getCursor",
         lambda cloud, request, call: cursors.list_cursors(cloud.lite.subscriptions, request)),

    _row("TopicStatsService.ComputeMessageStats", "ComputeMessageStatsResponse",
         "POST", "topic", _TOPIC, ":computeMessageStats", "topics.computeMessageStats",
         lambda cloud, request, call: topic_stats.compute_message_stats(cloud.lite.topics, request)),
    _row("TopicStatsService.ComputeHeadCursor", "ComputeHeadCursorResponse",
         "POST", "topic", _TOPIC, ":computeHeadCursor", "topics.computeHeadCursor",
         lambda cloud, request, call: topic_stats.compute_head_cursor(cloud.lite.topics, request)),
    _row("TopicStatsService.ComputeTimeCursor", "ComputeTimeCursorResponse",
         "POST", "topic", _TOPIC, ":computeTimeCursor", "topics.computeTimeCursor",
         lambda cloud, request, call: topic_stats.compute_time_cursor(cloud.lite.topics, request)),

    _row("Operations.GetOperation", "Operation", "GET", "name", _OPERATION, "", "operations.get",
         lambda cloud, request, call: cloud.lite.operations.get(request.name).config),
    _row("Operations.ListOperations", "ListOperationsResponse",
         "GET", "name", _LOCATION, "/operations", "operations.list",
         lambda cloud, request, call: wire.longrunning.ListOperationsResponse(
             **cloud.lite.operations.page(request))),
    # Google lists no permission for these two, so they need the one that makes an operation.
    _row("Operations.CancelOperation", _EMPTY, "POST", "name", _OPERATION, ":cancel", "subscriptions.seek",
         lambda cloud, request, call: cloud.lite.operations.cancel(request.name)),
    _row("Operations.DeleteOperation", _EMPTY, "DELETE", "name", _OPERATION, "", "subscriptions.seek",
         lambda cloud, request, call: cloud.lite.operations.delete(request.name)),
)
# fmt: on
