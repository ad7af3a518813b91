"""The calls on Lite subscriptions."""

from __future__ import annotations

from pubsim import wire
from pubsim.core.errors import ApiError, Code, InvalidArgument, ResourceExhausted
from pubsim.core.field_masks import mask_paths, updated_copy
from pubsim.lite.context import Context
from pubsim.lite.partitions.partition import Partition
from pubsim.lite.partitions.queries import offset_at, totals_between
from pubsim.lite.resources.catalog import Catalog
from pubsim.lite.resources.operations import Operations
from pubsim.lite.resources.subscription import CURSORS_TABLE, TABLE, Subscription
from pubsim.lite.resources.subscription_config import MUTABLE_FIELDS, prepare_subscription
from pubsim.lite.resources.topics import Topics
from pubsim.pubsub.delivery import SeekEffect

MAX_PER_TOPIC = 1000


class Subscriptions(Catalog[Subscription]):
    def __init__(self, context: Context, topics: Topics, operations: Operations) -> None:
        super().__init__(context, "subscriptions")
        self._topics = topics
        self._operations = operations
        self._restore()

    def create(self, request: wire.lite.CreateSubscriptionRequest) -> wire.lite.Subscription:
        config = self._new_config(request.parent, request.subscription_id, request.subscription)
        prepare_subscription(config)
        topic = self._topics.get(request.subscription.topic)
        if len(topic.subscriptions) >= MAX_PER_TOPIC:
            raise ResourceExhausted(f"A topic may have at most {MAX_PER_TOPIC} subscriptions.")
        self._check_no_cycle(config)
        own_id = self._context.store.take_object_id()
        subscription = Subscription(self._context, self._operations, own_id, config, topic)
        for partition in topic.partitions if request.skip_backlog else ():
            if partition.head:
                subscription.commit(partition.number, partition.head)
        self._apply(subscription, config)
        return config

    def update(self, request: wire.lite.UpdateSubscriptionRequest) -> wire.lite.Subscription:
        paths = mask_paths(request, request.subscription, MUTABLE_FIELDS)
        subscription = self.get(request.subscription.name)
        if request.subscription.topic:
            raise InvalidArgument("A subscription's topic cannot change, so an update must leave it empty.")
        config = updated_copy(subscription.config, request.subscription, paths)
        prepare_subscription(config)
        self._check_no_cycle(config)
        self._apply(subscription, config)
        return config

    def delete(self, name: str) -> None:
        subscription = self.get(name)
        subscription.delete()
        self.registry.remove(subscription.name)

    def seek(self, request: wire.lite.SeekSubscriptionRequest) -> wire.longrunning.Operation:
        subscription = self.get(request.name)
        begun = subscription.begin_seek(_targets(subscription, request))
        self._operations.get(begun.name).request = request
        return begun

    def cancel_seek(self, operation_name: str) -> None:
        operation = self._operations.get(operation_name)
        if not operation.config.done:
            cancelled = ApiError("The seek was cancelled.", code=Code.CANCELLED)
            self.get(operation.metadata.target).end_seek(cancelled)

    def preview_seek(self, request: wire.lite.SeekSubscriptionRequest) -> SeekEffect:
        subscription = self.get(request.name)
        targets, dropped, restored, kept = _targets(subscription, request), 0, 0, 0
        for partition in subscription.live_topic().partitions:
            cursor, target = subscription.next_unread(partition.number), targets[partition.number]
            dropped += totals_between(partition, cursor, target)[0]
            restored += totals_between(partition, target, cursor)[0]
            kept += totals_between(partition, max(cursor, target), partition.head)[0]
        return SeekEffect(dropped, restored, kept)

    def _check_no_cycle(self, config: wire.lite.Subscription) -> None:
        """A message that no export takes would go round a ring of dead-letter topics for ever."""
        names, seen = [config.export_config.dead_letter_topic], set()
        while names:
            name = names.pop()
            if name == config.topic:
                raise InvalidArgument(f"The dead-letter topic's own exports lead back to {config.topic}.")
            topic = self._topics.registry.find(name)
            if topic is not None and name not in seen:
                seen.add(name)
                names += [each.config.export_config.dead_letter_topic for each in topic.subscriptions]

    def _apply(self, subscription: Subscription, config: wire.lite.Subscription) -> None:
        subscription.config = config
        subscription.save()
        self.registry.put(subscription.name, subscription)

    def _restore(self) -> None:
        journal = self._context.journal
        topics = {topic.id: topic for topic in self._topics.registry}
        by_id: dict[int, Subscription] = {}
        for key, encoded in journal.rows(TABLE):
            row = wire.stored.LiteSubscription.FromString(encoded)
            subscription = by_id[int(key)] = Subscription(
                self._context, self._operations, int(key), row.config, topics.get(row.topic_id)
            )
            subscription.seek_operation = row.seek_operation
            subscription.seek_targets = dict(sorted(row.seek_targets.items()))
            self.registry.put(subscription.name, subscription)
        for key, encoded in journal.rows(CURSORS_TABLE):
            own_id, partition = map(int, key.split("/"))
            by_id[own_id].cursors[partition] = int(encoded)


def _targets(subscription: Subscription, request: wire.lite.SeekSubscriptionRequest) -> dict[int, int]:
    if not request.HasField("time_target") and request.named_target not in (request.TAIL, request.HEAD):
        raise InvalidArgument("A seek needs a time_target, or a named_target of TAIL or HEAD.")
    return {each.number: _target(each, request) for each in subscription.live_topic().partitions}


def _target(partition: Partition, request: wire.lite.SeekSubscriptionRequest) -> int:
    if request.named_target == request.TAIL:
        return partition.tail
    offset = None if request.named_target == request.HEAD else offset_at(partition, request.time_target)
    return partition.head if offset is None else offset
