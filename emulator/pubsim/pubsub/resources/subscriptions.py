"""The calls that create, change and delete subscriptions."""

from __future__ import annotations

from collections.abc import Collection
from functools import partial

from pubsim import wire
from pubsim.core.deferred import Eventually, then
from pubsim.core.errors import not_found
from pubsim.core.field_masks import mask_paths, updated_copy
from pubsim.core.names import check_name, id_of
from pubsim.core.runtime import log
from pubsim.pubsub.config.admission import Admission
from pubsim.pubsub.config.filters import check_new_filter
from pubsim.pubsub.config.labels import check_tags
from pubsim.pubsub.config.sinks import EXPORTS
from pubsim.pubsub.config.subscription import MUTABLE_FIELDS, prepare_subscription
from pubsim.pubsub.context import Context
from pubsim.pubsub.delivery import Redrive
from pubsim.pubsub.resources.catalog import Catalog
from pubsim.pubsub.resources.dead_letters import forward, origin, send_back
from pubsim.pubsub.resources.subscription import TABLE, Subscription, is_detached, wrong_kind
from pubsim.pubsub.resources.topic import DELETED_TOPIC, Topic
from pubsim.pubsub.resources.topics import Topics

MAX_PER_PROJECT = 10_000
MAX_PER_TOPIC = 10_000


class Subscriptions(Catalog[Subscription]):
    def __init__(self, context: Context, topics: Topics, admission: Admission) -> None:
        super().__init__(context, "subscriptions", MAX_PER_PROJECT)
        self._topics = topics
        self._admission = admission
        self._forward = partial(forward, context, topics)
        context.store.zones.on_changed.connect(self._zones_changed)

    def restore(self, topics: dict[int, Topic]) -> None:
        for key, encoded in self._context.store.journal.rows(TABLE):
            row = wire.stored.Subscription.FromString(encoded)
            # A detached subscription does not keep its topic's log.
            topic = topics.get(row.log_id) or Topic(self._context, row.log_id, wire.pubsub.Topic())
            if topic.deleted:
                # It still has the name if a crash cut a reset short.
                row.config.topic = DELETED_TOPIC
            subscription = Subscription(self._context, int(key), topic, row.config, self._forward)
            subscription.restore(row)
            self._add(self._attach(subscription))

    def create(self, config: wire.pubsub.Subscription) -> Eventually[wire.pubsub.Subscription]:
        if config.name:
            check_name(config.name, "subscriptions")
        check_name(config.topic, "topics")
        check_tags(config.tags)
        if config.filter:
            check_new_filter(config.filter)
        return then(self._context.transforms.check(config.message_transforms), lambda _: self._create(config))

    def update(self, request: wire.pubsub.UpdateSubscriptionRequest) -> Eventually[wire.pubsub.Subscription]:
        changes = request.subscription
        paths = mask_paths(request, changes, MUTABLE_FIELDS)
        self.get(changes.name)
        transforms = changes.message_transforms if "message_transforms" in paths else ()
        return then(self._context.transforms.check(transforms), lambda _: self._update(changes, paths))

    def modify_push_config(self, request: wire.pubsub.ModifyPushConfigRequest) -> None:
        changes = wire.pubsub.Subscription(name=request.subscription, push_config=request.push_config)
        self._update(changes, ["push_config"])

    def detach(self, name: str) -> None:
        subscription = self.get(name)
        subscription.check_attached()
        subscription.config.detached = True
        subscription.stop_delivery(is_detached())
        subscription.topic.detached[subscription] = None
        subscription.save()
        self.registry.put(name, subscription)

    def delete(self, name: str) -> None:
        subscription = self.get(name)
        subscription.delete(not_found(id_of(name)))
        self._remove(subscription)

    def renew(self, old: Subscription, topic: Topic, config: wire.pubsub.Subscription | None = None) -> None:
        """Swaps it for an empty one on that topic, which takes over its streams and waiting Pulls."""
        subscription = self._new(config or old.config, topic)
        old.backlog.clear()
        if subscription.sink_kind is None:
            old.on_replaced.emit(subscription)
        old.delete(wrong_kind())
        self._swap(subscription)

    def recreate(self, config: wire.pubsub.Subscription) -> None:
        """Like `renew`, with the settings of a request that has made it before."""
        config, topic = wire.copy(config), self._topics.get(config.topic)
        prepare_subscription(self._context, config, topic.config)
        self.renew(self.get(config.name), topic, config)

    def redrive(self, name: str, message_ids: Collection[int] | None) -> Redrive:
        """Sends this subscription's dead letters, or the chosen ones, back to where they came from."""
        return self.get(name).backlog.redrive(message_ids, origin, partial(send_back, self.registry))

    def _create(self, config: wire.pubsub.Subscription) -> wire.pubsub.Subscription:
        config.name = config.name or self._invent_name(config.topic)
        self._check_new(config.name)
        topic = self._topics.get(config.topic)
        self._check_quota(len(topic.subscriptions), MAX_PER_TOPIC, "topic")
        config = self._admit(config, topic, MUTABLE_FIELDS)
        self._add(self._new(config, topic))
        return config

    def _new(self, config: wire.pubsub.Subscription, topic: Topic) -> Subscription:
        subscription = Subscription(
            self._context, self._context.store.take_object_id(), topic, config, self._forward
        )
        if config.detached:
            subscription.backlog.close()
        subscription.backlog.save()
        subscription.start()
        subscription.save()
        return self._attach(subscription)

    def _update(self, changes: wire.pubsub.Subscription, paths: list[str]) -> wire.pubsub.Subscription:
        subscription = self.get(changes.name)
        config = updated_copy(subscription.config, changes, paths)
        for kind in EXPORTS:
            # An empty one is refused at creation, but here it means none.
            if not getattr(config, kind.field).ByteSize():
                config.ClearField(kind.field)
        config = self._admit(config, subscription.topic, {path.partition(".")[0] for path in paths})
        subscription.touch()
        subscription.configure(config)
        subscription.save()
        self.registry.put(subscription.name, subscription)
        return config

    def _admit(
        self, asked: wire.pubsub.Subscription, topic: Topic, changed: Collection[str]
    ) -> wire.pubsub.Subscription:
        """Checks the settings, and gives them with what the server decides."""
        config = wire.copy(asked)
        prepare_subscription(self._context, config, topic.live_config)
        if "dead_letter_policy" in changed and config.HasField("dead_letter_policy"):
            self._topics.get(config.dead_letter_policy.dead_letter_topic)
        # As asked for, since a storage subscription's ack deadline has been raised by now.
        self._admission.check(asked, changed)
        return config

    def _attach(self, subscription: Subscription) -> Subscription:
        subscription.on_expired = partial(self._expire, subscription.name)
        if subscription.config.detached:
            subscription.topic.detached[subscription] = None
        else:
            subscription.topic.subscriptions.put(subscription.name, subscription)
        return subscription

    def _expire(self, name: str) -> None:
        log.warning("Deleted %s: it was idle for the TTL of its expiration policy.", name)
        self.delete(name)

    def _zones_changed(self) -> None:
        for subscription in self.registry.unsorted():
            subscription.backlog.deliver()
