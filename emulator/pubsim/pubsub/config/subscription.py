"""Production's defaults for a subscription's settings, and its checks on them."""

from __future__ import annotations

from pubsim import wire
from pubsim.core import times
from pubsim.core.errors import InvalidArgument, check_range, too_large, too_small
from pubsim.core.names import check_name
from pubsim.pubsub.config.labels import check_labels
from pubsim.pubsub.config.push import check_service_account
from pubsim.pubsub.config.sinks import EXPORTS, PUSH, sink_kinds
from pubsim.pubsub.config.topic import check_duration, check_retention
from pubsim.pubsub.context import Context

MUTABLE_FIELDS = (
    "ack_deadline_seconds",
    "retain_acked_messages",
    "message_retention_duration",
    "labels",
    "expiration_policy",
    "dead_letter_policy",
    "retry_policy",
    "enable_exactly_once_delivery",
    "message_transforms",
    *(kind.field for kind in (PUSH, *EXPORTS)),
)
MIN_ACK_DEADLINE_SECONDS = 10
MAX_ACK_DEADLINE_SECONDS = 600

_DEFAULT_RETENTION_SECONDS = 7 * 86_400
_DEFAULT_TTL_SECONDS = 31 * 86_400
_MAX_BACKOFF_NS = 600 * times.SECOND


def prepare_subscription(
    context: Context, config: wire.pubsub.Subscription, topic: wire.pubsub.Topic | None
) -> None:
    """Checks the settings, and fills in or clears what the server decides."""
    for output_only in ("tags", "analytics_hub_subscription_info"):
        config.ClearField(output_only)
    config.state = config.ACTIVE
    mirror_topic_retention(config, topic)
    check_labels(config.labels)
    if not config.ack_deadline_seconds:
        config.ack_deadline_seconds = 60 if config.enable_exactly_once_delivery else 10
    # Only --strict refuses those under production's minimum: see `Admission`.
    check_ack_deadline(config.ack_deadline_seconds, 1)
    _prepare_lifetimes(config)
    _prepare_dead_letters(config)
    if config.HasField("retry_policy"):
        _prepare_retries(config.retry_policy)
    _prepare_sink(context, config)


def mirror_topic_retention(config: wire.pubsub.Subscription, topic: wire.pubsub.Topic | None) -> None:
    """`topic` is None once it is deleted."""
    config.ClearField("topic_message_retention_duration")
    if topic is not None and topic.HasField("message_retention_duration"):
        config.topic_message_retention_duration.CopyFrom(topic.message_retention_duration)


def check_ack_deadline(seconds: int, minimum: int = MIN_ACK_DEADLINE_SECONDS) -> None:
    if not minimum <= seconds <= MAX_ACK_DEADLINE_SECONDS:
        raise invalid_ack_deadline(seconds)


def invalid_ack_deadline(seconds: int, minimum: int = MIN_ACK_DEADLINE_SECONDS) -> InvalidArgument:
    return InvalidArgument(
        f"Invalid ack deadline given (ack_deadline={seconds}). "
        f"The ack deadline must be between {minimum} and {MAX_ACK_DEADLINE_SECONDS} seconds."
    )


def _prepare_lifetimes(config: wire.pubsub.Subscription) -> None:
    retention, expiration = config.message_retention_duration, config.expiration_policy
    if not config.HasField("message_retention_duration"):
        retention.seconds = _DEFAULT_RETENTION_SECONDS
    check_retention(retention)
    if not config.HasField("expiration_policy"):
        expiration.ttl.seconds = _DEFAULT_TTL_SECONDS
    if not expiration.HasField("ttl"):
        return
    ttl_ns = times.nanoseconds(expiration.ttl)
    if ttl_ns < times.DAY or expiration.ttl.nanos < 0:
        raise too_small("expiration duration", times.format_duration(ttl_ns), "24h")
    if expiration.ttl.seconds > times.MAX_DURATION_SECONDS or expiration.ttl.nanos >= times.SECOND:
        raise too_large(
            "expiration duration", times.format_duration(ttl_ns), f"{times.MAX_DURATION_SECONDS}s"
        )
    if times.nanoseconds(retention) > ttl_ns:
        raise InvalidArgument(
            f"The subscription's message retention duration ({retention.seconds} seconds) cannot be "
            f"greater than the TTL in the subscription's expiration policy ({expiration.ttl.seconds} "
            "seconds), since messages cannot be retained past subscription expiration."
        )


def _prepare_dead_letters(config: wire.pubsub.Subscription) -> None:
    policy = config.dead_letter_policy
    if not policy.ByteSize():
        # Terraform and gcloud send an empty policy to mean none.
        config.ClearField("dead_letter_policy")
        return
    check_name(policy.dead_letter_topic, "topics")
    policy.max_delivery_attempts = policy.max_delivery_attempts or 5
    check_range("max_delivery_attempts", policy.max_delivery_attempts, 5, 100)


def _prepare_retries(policy: wire.pubsub.RetryPolicy) -> None:
    if not policy.HasField("minimum_backoff"):
        policy.minimum_backoff.FromSeconds(10)
    if not policy.HasField("maximum_backoff"):
        policy.maximum_backoff.FromNanoseconds(_MAX_BACKOFF_NS)
    check_duration("minimum_backoff", policy.minimum_backoff, 0, _MAX_BACKOFF_NS)
    check_duration("maximum_backoff", policy.maximum_backoff, 0, _MAX_BACKOFF_NS)
    minimum_ns, maximum_ns = map(times.nanoseconds, (policy.minimum_backoff, policy.maximum_backoff))
    if maximum_ns < minimum_ns:
        raise InvalidArgument(
            f"The specified maximum_backoff {times.format_duration(maximum_ns)} cannot be smaller "
            f"than minimum_backoff {times.format_duration(minimum_ns)}."
        )


def _prepare_sink(context: Context, config: wire.pubsub.Subscription) -> None:
    kinds = sink_kinds(config)
    if len(kinds) > 1:
        given = ", ".join(getattr(config, kind.field).DESCRIPTOR.name for kind in kinds)
        raise InvalidArgument(
            "Cannot create a subscription with multiple configurations. "
            f"Only at most one of {given} can be specified."
        )
    if kinds and config.enable_exactly_once_delivery:
        field = kinds[0].field.replace("_", " ")
        raise InvalidArgument(
            f"A subscription cannot have {field} set with exactly once delivery configured."
        )
    # Every subscription has a push config, if only an empty one.
    config.push_config.SetInParent()
    PUSH.prepare(context, config)
    for kind in () if PUSH in kinds else kinds:
        export = getattr(config, kind.field)
        if export.service_account_email:
            check_service_account("service_account_email", export.service_account_email)
        export.state = export.ACTIVE
        kind.prepare(context, config)
