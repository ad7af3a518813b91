"""A read-only view of Lite, for listings, the diagram and metrics.

Names have the project's ID where that is known. Counts are totals since start-up,
and a utilisation is the share of the limit used over the last ten real seconds.
"""

from dataclasses import dataclass

from pubsim.core import times
from pubsim.core.errors import Code
from pubsim.core.settings import MIB
from pubsim.lite.capacity import FlowState, Limit
from pubsim.lite.partitions.partition import Partition
from pubsim.lite.partitions.queries import first_publish_time_ns, totals_between
from pubsim.lite.resources.operations import Operation
from pubsim.lite.resources.reservations import Reservation
from pubsim.lite.resources.subscription import Sent, Subscription
from pubsim.lite.resources.subscription_config import ExportState
from pubsim.lite.resources.topic import Topic
from pubsim.lite.service import Lite
from pubsim.pubsub.resources.topic import DELETED_TOPIC

EXPORT_HALTS = {
    ExportState.NOT_FOUND: "its export is halted, as its destination or dead-letter topic does not exist",
    ExportState.PERMISSION_DENIED: "its export is halted, as Lite's service agent lacks a grant",
}


@dataclass(frozen=True, slots=True)
class PartitionStatus:
    partition: int
    head: int
    message_count: int
    storage_bytes: int
    storage_limit_bytes: int
    storage_utilization: float
    oldest_age_seconds: float
    publish_limit_bytes_per_second: int
    """Its own limit, or with none the most that its reservation could give it; so too for subscribing."""
    publish_utilization: float
    subscribe_limit_bytes_per_second: int
    subscribe_utilization: float
    flow_state: FlowState
    published_messages: int
    published_quota_bytes: int
    published_raw_bytes: int
    publish_requests: dict[Code, int]
    sent_quota_bytes: int


@dataclass(frozen=True, slots=True)
class TopicStatus:
    name: str
    zonal: bool
    zones: tuple[str, ...]
    available: bool
    reservation: str | None
    partition_count: int
    partitions: list[PartitionStatus]


@dataclass(frozen=True, slots=True)
class CursorStatus:
    partition: int
    head: int
    cursor: int
    backlog_messages: int
    backlog_quota_bytes: int
    oldest_unacked_age_seconds: float
    owner: str | None
    """The assigned client's ID in hex. A client with fixed partitions is `connected` but no owner."""
    connected: bool
    seek_target: int | None
    flow_state: FlowState
    sent: Sent


@dataclass(frozen=True, slots=True)
class SubscriptionStatus:
    name: str
    topic: str
    delivery: str
    destination: str | None
    dead_letter_topic: str | None
    export_state: str | None
    last_error: str | None
    backlog_messages: int
    oldest_unacked_age_seconds: float
    partitions: list[CursorStatus]


@dataclass(frozen=True, slots=True)
class ReservationStatus:
    name: str
    capacity_units: int
    topics: list[str]
    utilization: dict[str, float]
    """By kind, such as ZONAL_PUBLISH."""
    used_unit_seconds: dict[str, float]


@dataclass(frozen=True, slots=True)
class OperationStatus:
    name: str
    subscription: str
    created_ns: int
    create_time: str
    target: str | None
    """head, tail, publish_time or event_time."""
    target_time: str | None
    done: bool
    error: str | None
    waiting_partitions: list[int]


def topic_status(lite: Lite, topic: Topic) -> TopicStatus:
    return TopicStatus(
        name=lite.projects.by_id(topic.name),
        zonal=topic.zonal,
        zones=topic.placement.current_zones(),
        available=topic.available,
        reservation=lite.projects.by_id(topic.reservation.name) if topic.reservation else None,
        partition_count=len(topic.partitions),
        partitions=[_partition_status(lite, partition) for partition in topic.partitions],
    )


def subscription_status(lite: Lite, subscription: Subscription) -> SubscriptionStatus:
    topic, export, config = subscription.topic, subscription.export, subscription.config.export_config
    owners, by_id = subscription.assigner.owners(), lite.projects.by_id
    cursors = [
        _cursor_status(lite, subscription, partition, owners.get(partition.number))
        for partition in (topic.partitions if topic else ())
    ]
    halted = EXPORT_HALTS.get(export.state) if export else None
    outage = topic.placement.outage() if topic else None
    return SubscriptionStatus(
        name=by_id(subscription.name),
        topic=by_id(topic.name) if topic else DELETED_TOPIC,
        delivery="export" if export else "lite",
        destination=by_id(export.destination or config.pubsub_config.topic) if export else None,
        dead_letter_topic=by_id(config.dead_letter_topic) if config.dead_letter_topic else None,
        export_state=export.state.name if export else None,
        last_error=outage.message if outage else halted,
        backlog_messages=sum(cursor.backlog_messages for cursor in cursors),
        oldest_unacked_age_seconds=max((cursor.oldest_unacked_age_seconds for cursor in cursors), default=0),
        partitions=cursors,
    )


def reservation_status(lite: Lite, reservation: Reservation) -> ReservationStatus:
    usages = {traffic.value: limit.usage for traffic, limit in reservation.limits.items()}
    return ReservationStatus(
        name=lite.projects.by_id(reservation.name),
        capacity_units=reservation.config.throughput_capacity,
        topics=[lite.projects.by_id(topic.name) for topic in reservation.topics],
        utilization={kind: usage.per_second() / reservation.bucket.rate for kind, usage in usages.items()},
        used_unit_seconds={kind: usage.total / MIB for kind, usage in usages.items()},
    )


def operation_status(lite: Lite, operation: Operation) -> OperationStatus:
    config, metadata = operation.config, operation.metadata
    target = target_time = None
    if (request := operation.request) is not None:
        if target := request.time_target.WhichOneof("time"):
            target_time = times.nearest_rfc3339(getattr(request.time_target, target))
        else:
            target = "tail" if request.named_target == request.TAIL else "head"
    return OperationStatus(
        name=lite.projects.by_id(operation.name),
        subscription=lite.projects.by_id(metadata.target),
        created_ns=times.nanoseconds(metadata.create_time),
        create_time=times.rfc3339(times.nanoseconds(metadata.create_time)),
        target=target,
        target_time=target_time,
        done=config.done,
        error=config.error.message or None,
        waiting_partitions=[] if config.done else list(lite.subscriptions.get(metadata.target).seek_targets),
    )


def _age_seconds(lite: Lite, partition: Partition, offset: int) -> float:
    return lite.context.runtime.clock.seconds_since(first_publish_time_ns(partition, offset))


def _bytes_per_second(limits: tuple[Limit, ...]) -> int:
    return next(int(limit.bucket.rate / limit.cost_per_byte) for limit in limits if limit.bucket.rate)


def _partition_status(lite: Lite, partition: Partition) -> PartitionStatus:
    publish_limit = _bytes_per_second(partition.publish_limits())
    subscribe_limit = _bytes_per_second(partition.subscribe_limits())
    slowed = (meter.state for meter in partition.publishers if meter.waiting)
    return PartitionStatus(
        partition=partition.number,
        head=partition.head,
        message_count=totals_between(partition, 0, partition.head)[0],
        storage_bytes=partition.retained_bytes,
        storage_limit_bytes=partition.topic.retention_bytes,
        storage_utilization=partition.retained_bytes / partition.topic.retention_bytes,
        oldest_age_seconds=_age_seconds(lite, partition, 0),
        publish_limit_bytes_per_second=publish_limit,
        publish_utilization=partition.publish_limit.usage.per_second() / publish_limit,
        subscribe_limit_bytes_per_second=subscribe_limit,
        subscribe_utilization=partition.subscribe_limit.usage.per_second() / subscribe_limit,
        flow_state=next(slowed, FlowState.NOT_FLOW_CONTROLLED),
        published_messages=partition.published_messages,
        published_quota_bytes=partition.published_quota_bytes,
        published_raw_bytes=partition.published_raw_bytes,
        publish_requests=dict(partition.publish_requests),
        sent_quota_bytes=int(partition.subscribe_limit.usage.total),
    )


def _cursor_status(
    lite: Lite, subscription: Subscription, partition: Partition, owner: bytes | None
) -> CursorStatus:
    number = partition.number
    cursor, reader = subscription.cursors.get(number, 0), subscription.readers.get(number)
    backlog_messages, backlog_bytes = subscription.backlog(partition)
    if subscription.export is not None:
        flow_state = subscription.export.flow_state(number)
    else:
        flow_state = reader.flow_state if reader else FlowState.NOT_FLOW_CONTROLLED
    return CursorStatus(
        partition=number,
        head=partition.head,
        cursor=cursor,
        backlog_messages=backlog_messages,
        backlog_quota_bytes=backlog_bytes,
        oldest_unacked_age_seconds=_age_seconds(lite, partition, subscription.next_unread(number)),
        owner=owner.hex() if owner else None,
        connected=reader is not None,
        seek_target=subscription.seek_targets.get(number),
        flow_state=flow_state,
        sent=subscription.sent.get(number) or Sent(),
    )
