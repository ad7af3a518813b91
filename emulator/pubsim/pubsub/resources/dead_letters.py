"""Forwarding to a dead-letter topic, and sending back from there.

Only a failed delivery leads here, and each consumer inside the server pauses after a failure,
so a cycle of dead-letter topics turns no faster than its subscribers nack.
"""

from __future__ import annotations

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from functools import partial

from pubsim import wire
from pubsim.core import times
from pubsim.core.deferred import Deferred, Eventually, attempt, then
from pubsim.core.errors import ApiError, FailedPrecondition, NotFound, PermissionDenied, excerpt
from pubsim.core.names import id_of, project_of
from pubsim.core.registry import Registry
from pubsim.core.text import cut_to_bytes
from pubsim.pubsub.config.sinks import EXPORTS
from pubsim.pubsub.context import Context
from pubsim.pubsub.delivery import Copies
from pubsim.pubsub.messages import MAX_VALUE_BYTES
from pubsim.pubsub.resources.subscription import Subscription
from pubsim.pubsub.resources.topics import Topics
from pubsim.pubsub.transforms.steps import FAILURE_CAUSE
from pubsim.storage.store import Room

ATTRIBUTE_PREFIX = "CloudPubSubDeadLetterSource"
_EPOCH = datetime.fromtimestamp(0, UTC)


def forward(
    context: Context,
    topics: Topics,
    subscription: Subscription,
    bodies: Sequence[bytes],
    publish_times_ns: Sequence[int],
    key: str,
    room: Room,
    attempts: int,
    cause: str,
) -> Eventually[Copies]:
    name, project = subscription.config.dead_letter_policy.dead_letter_topic, project_of(subscription.name)
    added = {
        f"{ATTRIBUTE_PREFIX}DeliveryCount": str(attempts),
        f"{ATTRIBUTE_PREFIX}Subscription": id_of(subscription.name),
        f"{ATTRIBUTE_PREFIX}SubscriptionProject": project,
    }
    if cause.startswith(FAILURE_CAUSE):
        reason = cause.removeprefix(FAILURE_CAUSE)
        added[f"{ATTRIBUTE_PREFIX}SMTErrorMessage"] = cut_to_bytes(reason, MAX_VALUE_BYTES)
    elif cause and subscription.sink_kind in EXPORTS:
        added[f"{ATTRIBUTE_PREFIX}DeliveryErrorMessage"] = cut_to_bytes(cause, MAX_VALUE_BYTES)
    sent: Deferred[Copies] = Deferred()

    def publish() -> Eventually[Copies]:
        topic = topics.registry.find(name)
        if topic is None:
            raise NotFound(f"its dead-letter topic {name} does not exist")
        for permission, resource in (
            ("pubsub.topics.publish", name),
            ("pubsub.subscriptions.consume", subscription.name),
        ):
            if not context.iam.agent_may(project, permission, resource):
                raise PermissionDenied(f"the service agent lacks {permission} on {resource}")
        endings = {time_ns: _attributes(added, time_ns) for time_ns in set(publish_times_ns)}
        letters = map(_dead_letter, bodies, map(endings.__getitem__, publish_times_ns))
        return then(topic.publish(list(letters), key, room), partial(Copies, topic.log))

    def stuck(error: ApiError) -> None:
        what = f"{subscription.name} cannot dead-letter, so delivery goes on"
        context.runtime.warn_once(f"{what}: {error.message.rstrip('.')}.", f"{what} {error.code}")
        sent.fail(error)

    attempt(publish, sent.resolve, stuck)
    return sent


def origin(record: bytes) -> tuple[str, bytes]:
    """The subscription that gave a dead letter up, or "", and the message as it was there."""
    message = wire.pubsub.PubsubMessage.FromString(record)
    added = {
        key.removeprefix(ATTRIBUTE_PREFIX): message.attributes.pop(key)
        for key in list(message.attributes)
        if key.startswith(ATTRIBUTE_PREFIX)
    }
    source = f"projects/{added.get('SubscriptionProject')}/subscriptions/{added.get('Subscription')}"
    return source if added else "", message.SerializeToString(deterministic=True)


def send_back(
    subscriptions: Registry[Subscription], name: str, records: Sequence[bytes], key: str, room: Room
) -> Eventually[Copies]:
    if not name:
        raise FailedPrecondition("it is not a dead letter")
    gone = FailedPrecondition(f"{excerpt(name)} is deleted or detached, or has lost its topic")
    target = subscriptions.find(name)
    if target is None or target.topic.deleted or target.config.detached:
        raise gone

    def check_still_there(ids: Sequence[int]) -> Copies:
        """It may have gone during the write, and then nothing keeps the copy."""
        if target.topic.subscriptions.find(name) is not target:
            raise gone
        return Copies(target.topic.log, ids)

    return then(target.backlog.take_back(records, key, room), check_still_there)


def _attributes(added: dict[str, str], publish_time_ns: int) -> bytes:
    published = _EPOCH + timedelta(milliseconds=publish_time_ns // times.MILLISECOND)
    added = added | {f"{ATTRIBUTE_PREFIX}TopicPublishTime": published.isoformat(timespec="milliseconds")}
    return wire.pubsub.PubsubMessage(attributes=added).SerializeToString(deterministic=True)


def _dead_letter(body: bytes, attributes: bytes) -> bytes:
    """Protobuf merges what is appended. A second-time dead letter is built anew, or a cycle would grow it."""
    if ATTRIBUTE_PREFIX.encode() not in body:
        return body + attributes
    return wire.pubsub.PubsubMessage.FromString(body + attributes).SerializeToString(deterministic=True)
