"""The metrics under pubsub.googleapis.com. Each reads running totals, so none walks a backlog."""

from collections.abc import Callable, Iterable
from typing import Any

from pubsim.cloud import Cloud
from pubsim.control.metrics.definition import Family, Kind, Labelled, Subject, by_label, response_code
from pubsim.core import times
from pubsim.core.counters import Histogram
from pubsim.core.errors import Code
from pubsim.core.names import id_of, project_of
from pubsim.core.registry import Registry, Resource
from pubsim.pubsub.resources.snapshots import Snapshot
from pubsim.pubsub.resources.subscription import Subscription
from pubsim.pubsub.resources.topic import Topic
from pubsim.pubsub.status import SubscriptionStatus

_HEALTH_WINDOW_NS = 10 * times.MINUTE
_HEALTH_EVENTS = ("ack_latency", "expired_ack_deadlines", "nack_requests", "seek_requests")
_RESPONSE_CLASSES = {
    Code.OK: "success",
    Code.CANCELLED: "cancelled",
    Code.DEADLINE_EXCEEDED: "deadline_exceeded",
    Code.UNKNOWN: "internal",
    Code.INTERNAL: "internal",
    Code.UNAVAILABLE: "internal",
    Code.DATA_LOSS: "internal",
}


def subject_of(cloud: Cloud, resource: Resource) -> Subject:
    kind = resource.name.split("/")[2].removesuffix("s")
    labels = {"project_id": project_of(resource.name), f"{kind}_id": id_of(resource.name)}
    state = cloud.pubsub.status(resource) if isinstance(resource, Subscription) else resource
    return Subject(resource.name, labels, state)


def _subjects(registry: Callable[[Cloud], Registry[Any]]) -> Callable[[Cloud], Iterable[Subject]]:
    return lambda cloud: (subject_of(cloud, resource) for resource in registry(cloud).surviving())


def _requests(method: str) -> Callable[[Topic | SubscriptionStatus, Cloud], Labelled]:
    def read(resource: Topic | SubscriptionStatus, cloud: Cloud) -> Labelled:
        stats = cloud.runtime.requests.get(resource.name)
        return {
            (_RESPONSE_CLASSES.get(code, "invalid"), response_code(code)): count
            for (name, code), count in (stats.counts.items() if stats else ())
            if name == method
        }

    return read


def _publish_latencies(topic: Topic, cloud: Cloud) -> Histogram | None:
    stats = cloud.runtime.requests.get(topic.name)
    return stats.publish_latencies_ms if stats else None


def _of_largest(topic: Topic, cloud: Cloud, measure: Callable[[SubscriptionStatus], int]) -> Labelled:
    largest = max(map(cloud.pubsub.status, topic.subscriptions.unsorted()), key=measure, default=None)
    return {(largest.region,): measure(largest)} if largest else {}


def _health(status: SubscriptionStatus, cloud: Cloud) -> Labelled:
    since_ns = cloud.runtime.clock.now_ns() - _HEALTH_WINDOW_NS
    scores = {
        event: status.stats.unhealthy_at_ns.get(event, since_ns) <= since_ns for event in _HEALTH_EVENTS
    }
    return by_label({**scores, "utilization": not status.has_waiting})


_topic = Family[Topic]("pubsub", "topic", _subjects(lambda cloud: cloud.pubsub.topics.registry))
_subscription = Family[SubscriptionStatus](
    "pubsub", "subscription", _subjects(lambda cloud: cloud.pubsub.subscriptions.registry)
)
_snapshot = Family[Snapshot]("pubsub", "snapshot", _subjects(lambda cloud: cloud.pubsub.snapshots.registry))
_OUR_UNIT = "in milliseconds, where Cloud Monitoring has microseconds"
_RESPONSE = ("response_class", "response_code")

# fmt: off
METRICS = (
    _topic("send_request_count", Kind.TOTAL, "Publish requests.", _requests("Publish"), *_RESPONSE),
    _topic("send_request_latencies", Kind.DISTRIBUTION, f"Time to answer a publish, {_OUR_UNIT}.",
           _publish_latencies),
    _topic("send_message_operation_count", Kind.TOTAL, "Messages published.", lambda t, _: t.stats.published),
    _topic("message_sizes", Kind.DISTRIBUTION, "Sizes of published messages, in bytes.",
           lambda t, _: t.stats.message_sizes),
    _topic("byte_cost", Kind.TOTAL, "Bytes billed for publishing.",
           lambda t, _: {("publish",): t.stats.billed_bytes}, "operation_type"),
    _topic("num_unacked_messages_by_region", Kind.GAUGE, "Messages in the topic's largest backlog.",
           lambda t, cloud: _of_largest(t, cloud, lambda s: s.backlog_messages), "region"),
    _topic("unacked_bytes_by_region", Kind.GAUGE, "Bytes in the topic's largest backlog.",
           lambda t, cloud: _of_largest(t, cloud, lambda s: s.backlog_bytes), "region"),
    _topic("num_retained_messages", Kind.GAUGE, "Messages kept by the topic's own retention.",
           lambda t, _: t.log.retained.count if t.log.retained else 0),
    _topic("retained_bytes", Kind.GAUGE, "Bytes kept by the topic's own retention.",
           lambda t, _: t.log.retained.size_bytes if t.log.retained else 0),

    _subscription("num_undelivered_messages", Kind.GAUGE, "Unacknowledged messages.",
                  lambda s, _: s.backlog_messages),
    _subscription("backlog_bytes", Kind.GAUGE, "Bytes of unacknowledged messages.",
                  lambda s, _: s.backlog_bytes),
    _subscription("oldest_unacked_message_age", Kind.AGE,
                  "Age of the oldest unacknowledged message, in seconds.",
                  lambda s, _: s.oldest_unacked_age_seconds),
    _subscription("num_unacked_messages_by_region", Kind.GAUGE, "Unacknowledged messages, by region.",
                  lambda s, _: {(s.region,): s.backlog_messages}, "region"),
    _subscription("unacked_bytes_by_region", Kind.GAUGE, "Bytes of unacknowledged messages, by region.",
                  lambda s, _: {(s.region,): s.backlog_bytes}, "region"),
    _subscription("oldest_unacked_message_age_by_region", Kind.AGE,
                  "Age of the oldest unacknowledged message, in seconds, by region.",
                  lambda s, _: {(s.region,): s.oldest_unacked_age_seconds}, "region"),
    _subscription("num_outstanding_messages", Kind.GAUGE, "Messages delivered and not yet acknowledged.",
                  lambda s, _: s.leased_messages),
    _subscription("num_retained_acked_messages", Kind.GAUGE, "Acknowledged messages that are retained.",
                  lambda s, _: s.retained_acked_messages),
    _subscription("retained_acked_bytes", Kind.GAUGE, "Bytes of acknowledged messages that are retained.",
                  lambda s, _: s.retained_acked_bytes),
    _subscription("open_streaming_pulls", Kind.GAUGE, "Open StreamingPull streams.",
                  lambda s, _: s.open_streams),
    _subscription("delivery_latency_health_score", Kind.GAUGE,
                  "1 for each criterion of low latency that is met, else 0.", _health, "criteria"),
    _subscription("sent_message_count", Kind.TOTAL, "Messages delivered, redeliveries included.",
                  lambda s, _: by_label(s.stats.sent), "delivery_type"),
    _subscription("ack_message_count", Kind.TOTAL, "Messages acknowledged, by a subscriber or by the filter.",
                  lambda s, _: by_label(s.stats.acked), "delivery_type"),
    _subscription("ack_latencies", Kind.DISTRIBUTION, "Time from delivery to ack, in milliseconds.",
                  lambda s, _: s.stats.ack_latencies_ms),
    _subscription("nack_requests", Kind.TOTAL, "Messages nacked.", lambda s, _: s.stats.nacked),
    _subscription("mod_ack_deadline_message_count", Kind.TOTAL, "Messages whose ack deadline was moved.",
                  lambda s, _: s.stats.extended),
    _subscription("expired_ack_deadlines_count", Kind.TOTAL, "Messages whose ack deadline passed.",
                  lambda s, _: s.stats.expired),
    _subscription("dead_letter_message_count", Kind.TOTAL, "Messages forwarded to the dead-letter topic.",
                  lambda s, _: s.stats.dead_lettered),
    _subscription("exactly_once_warning_count", Kind.TOTAL, "Ack IDs that exactly-once delivery refused.",
                  lambda s, _: s.stats.refused_ack_ids),
    _subscription("pull_request_count", Kind.TOTAL, "Pull requests.", _requests("Pull"), *_RESPONSE),
    _subscription("seek_request_count", Kind.TOTAL, "Seek requests.", _requests("Seek"), *_RESPONSE),
    _subscription("streaming_pull_response_count", Kind.TOTAL, "StreamingPull responses.",
                  lambda s, _: s.stats.stream_responses),
    _subscription("push_request_count", Kind.TOTAL, "Push attempts.",
                  lambda s, _: dict(s.stats.pushes.items()), *_RESPONSE),
    _subscription("push_request_latencies", Kind.DISTRIBUTION, f"Time that a push took, {_OUR_UNIT}.",
                  lambda s, _: s.stats.push_latencies_ms),
    _subscription("byte_cost", Kind.TOTAL, "Bytes billed for delivery.",
                  lambda s, _: {(s.delivery_type,): s.stats.billed_bytes}, "operation_type"),

    _snapshot("num_messages", Kind.GAUGE, "Messages that the snapshot retains.",
              lambda s, _: s.retained.count),
    _snapshot("backlog_bytes", Kind.GAUGE, "Bytes that the snapshot retains.",
              lambda s, _: s.retained.size_bytes),
    _snapshot("oldest_message_age", Kind.AGE, "Age of the snapshot's oldest message, in seconds.",
              lambda s, cloud: cloud.runtime.clock.seconds_since(s.retained.oldest_publish_time_ns())),
)
# fmt: on
