"""The metrics under pubsublite.googleapis.com."""

from collections.abc import Iterator

from pubsim.cloud import Cloud
from pubsim.control.metrics.definition import Family, Kind, Labelled, Subject, by_label, response_code
from pubsim.core.names import id_of, project_of
from pubsim.lite.capacity import FlowState
from pubsim.lite.names import location_of
from pubsim.lite.status import (
    CursorStatus,
    PartitionStatus,
    ReservationStatus,
    SubscriptionStatus,
    reservation_status,
    subscription_status,
    topic_status,
)


def _subject(name: str, state: object, **labels: str) -> Subject:
    kind = name.split("/")[4].removesuffix("s")
    own = {"project_id": project_of(name), "location": location_of(name), f"{kind}_id": id_of(name)}
    return Subject(name, own | labels, state)


def _partitions(cloud: Cloud) -> Iterator[Subject]:
    for topic in cloud.lite.topics.registry.surviving():
        status = topic_status(cloud.lite, topic)
        for partition in status.partitions:
            yield _subject(status.name, partition, partition=str(partition.partition))


def _subscriptions(cloud: Cloud) -> Iterator[SubscriptionStatus]:
    return (subscription_status(cloud.lite, found) for found in cloud.lite.subscriptions.registry.surviving())


def _cursors(cloud: Cloud) -> Iterator[Subject]:
    for status in _subscriptions(cloud):
        for cursor in status.partitions:
            yield _subject(status.name, cursor, partition=str(cursor.partition))


def _exports(cloud: Cloud) -> Iterator[Subject]:
    for status in _subscriptions(cloud):
        for cursor in status.partitions if status.export_state else ():
            yield _subject(status.name, status.export_state, partition=str(cursor.partition))


def _reservations(cloud: Cloud) -> Iterator[Subject]:
    for reservation in cloud.lite.reservations.registry.surviving():
        status = reservation_status(cloud.lite, reservation)
        yield _subject(status.name, status)


def _flow(status: PartitionStatus | CursorStatus, cloud: Cloud) -> Labelled:
    return by_label({state.value: state is status.flow_state for state in FlowState})


_topic = Family[PartitionStatus]("pubsublite", "topic", _partitions)
_subscription = Family[CursorStatus]("pubsublite", "subscription", _cursors)
_export = Family[str]("pubsublite", "subscription", _exports)
_reservation = Family[ReservationStatus]("pubsublite", "reservation/throughput_capacity", _reservations)

# fmt: off
METRICS = (
    _topic("oldest_retained_message_age", Kind.AGE, "Age of the oldest retained message, in seconds.",
           lambda p, _: p.oldest_age_seconds),
    _topic("publish_quota_byte_limit", Kind.GAUGE, "Bytes a second that may be published.",
           lambda p, _: p.publish_limit_bytes_per_second),
    _topic("publish_quota_utilization", Kind.GAUGE, "Share of the publish limit used in the last 10 s.",
           lambda p, _: p.publish_utilization),
    _topic("subscribe_quota_byte_limit", Kind.GAUGE, "Bytes a second that may be delivered.",
           lambda p, _: p.subscribe_limit_bytes_per_second),
    _topic("subscribe_quota_utilization", Kind.GAUGE,
           "Share of the subscribe limit used in the last 10 s.", lambda p, _: p.subscribe_utilization),
    _topic("storage_quota_byte_limit", Kind.GAUGE, "Bytes that may be stored.",
           lambda p, _: p.storage_limit_bytes),
    _topic("storage_quota_bytes", Kind.GAUGE, "Bytes stored.", lambda p, _: p.storage_bytes),
    _topic("storage_quota_utilization", Kind.GAUGE, "Share of the storage limit in use.",
           lambda p, _: p.storage_utilization),
    _topic("flow_control_status", Kind.GAUGE, "1 for what slows publishers now.", _flow, "state"),
    _topic("publish_message_count", Kind.TOTAL, "Messages published.", lambda p, _: p.published_messages),
    _topic("publish_quota_bytes", Kind.TOTAL, "Bytes published, as counted against the limit.",
           lambda p, _: p.published_quota_bytes),
    _topic("publish_raw_bytes", Kind.TOTAL, "Bytes published.", lambda p, _: p.published_raw_bytes),
    _topic("publish_request_count", Kind.TOTAL, "Publish requests.",
           lambda p, _: {(response_code(code),): count for code, count in p.publish_requests.items()},
           "response_code"),
    _topic("sent_quota_bytes", Kind.TOTAL, "Bytes delivered in all, as counted against the limit.",
           lambda p, _: p.sent_quota_bytes),

    _subscription("backlog_message_count", Kind.GAUGE, "Messages past the committed cursor.",
                  lambda c, _: c.backlog_messages),
    _subscription("backlog_quota_bytes", Kind.GAUGE, "Bytes past the committed cursor.",
                  lambda c, _: c.backlog_quota_bytes),
    _subscription("oldest_unacked_message_age", Kind.AGE, "Age of the message at the cursor, in seconds.",
                  lambda c, _: c.oldest_unacked_age_seconds),
    _subscription("flow_control_status", Kind.GAUGE, "1 for what slows the subscriber now.", _flow, "state"),
    _subscription("sent_message_count", Kind.TOTAL, "Messages delivered.", lambda c, _: c.sent.messages),
    _subscription("sent_quota_bytes", Kind.TOTAL, "Bytes delivered, as counted against the limit.",
                  lambda c, _: c.sent.quota_bytes),
    _subscription("sent_raw_bytes", Kind.TOTAL, "Bytes delivered.", lambda c, _: c.sent.raw_bytes),
    _subscription("unexportable_message_count", Kind.TOTAL, "Messages that Pub/Sub could not take.",
                  lambda c, _: by_label(c.sent.unexportable), "reason"),
    _export("export_status", Kind.GAUGE, "1 for the export's state.",
            lambda state, _: {(state,): 1}, "status"),

    _reservation("limit", Kind.GAUGE, "Capacity, in units.", lambda r, _: r.capacity_units),
    _reservation("utilization", Kind.GAUGE, "Share of the capacity used in the last 10 s.",
                 lambda r, _: by_label(r.utilization), "kind"),
    _reservation("usage", Kind.TOTAL, "Capacity used, in unit-seconds.",
                 lambda r, _: by_label(r.used_unit_seconds), "kind"),
)
# fmt: on
