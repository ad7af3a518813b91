"""A reset of Pub/Sub. Each function yields wherever other calls may run.

A resource that stays is never absent: one that was used is swapped for a new one with the same
settings, so that nothing of its past is left, and its streams and waiting Pulls move over.
"""

from collections.abc import Iterator

from pubsim.core.runtime import Reset
from pubsim.pubsub.resources.topic import Topic
from pubsim.pubsub.service import PubSub

# A topic and its subscriptions are swapped in one step, and so saved together, unless it has more.
_SUBSCRIPTIONS_PER_STEP = 100


def clear_backlogs(pubsub: PubSub, reset: Reset) -> Iterator[None]:
    """Comes first, or an old message could be dead-lettered to a topic that is already new."""
    for subscription in pubsub.subscriptions.registry.surviving():
        if subscription.backlog.count and (
            reset.covers(subscription.name)
            or (reset.covers(subscription.config.topic) and reset.keeps(subscription))
        ):
            subscription.backlog.clear()
        yield


def reset_resources(pubsub: PubSub, reset: Reset) -> Iterator[None]:
    topics, subscriptions, snapshots = pubsub.topics, pubsub.subscriptions, pubsub.snapshots
    for catalog in (snapshots, subscriptions):
        for resource in catalog.registry.surviving(reset.project):
            if not reset.keeps(resource):
                catalog.delete(resource.name)
            yield
    for topic in topics.registry.surviving(reset.project):
        if not reset.keeps(topic):
            topics.delete(topic.name)
        elif topic.used or (reset.project is not None and not all(map(reset.keeps, topic.subscriptions))):
            yield from _renew(pubsub, reset, topic)
        yield
    # For those on an unused topic, a deleted one, or another project's.
    for subscription in subscriptions.registry.surviving(reset.project):
        if subscription.used:
            subscriptions.renew(subscription, subscription.topic)
        else:
            subscription.restart_expiry()
        yield
    for snapshot in snapshots.registry.surviving(reset.project):
        snapshots.renew(snapshot.name, snapshot.topic)
        yield
    # A deleted topic has no successor, and what still reads it would keep its past alive.
    for topic in pubsub.topics_with_messages():
        if topic.deleted and reset.covers(topic.name):
            topic.log.recent.clear()
            topic.log.history.clear()
    for schema in pubsub.schemas.registry.surviving(reset.project):
        if not reset.keeps(schema):
            pubsub.schemas.delete(schema.name)
        yield


def _renew(pubsub: PubSub, reset: Reset, old: Topic) -> Iterator[None]:
    """What another project has on the topic, and does not keep, loses it as to a deletion."""
    new = pubsub.topics.renew(old)
    for subscription in list(old.detached):
        if reset.keeps(subscription):
            pubsub.subscriptions.renew(subscription, new)
    for snapshot in old.snapshots.unsorted():
        if reset.keeps(snapshot):
            pubsub.snapshots.renew(snapshot.name, new)
    for count, subscription in enumerate(old.subscriptions.surviving(), 1):
        if reset.keeps(subscription) and not new.deleted:
            pubsub.subscriptions.renew(subscription, new)
        if not count % _SUBSCRIPTIONS_PER_STEP:
            yield
    pubsub.topics.orphan_readers(old)
