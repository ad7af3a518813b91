"""The calls on Lite topics."""

from __future__ import annotations

from pubsim import wire
from pubsim.core.errors import InvalidArgument
from pubsim.core.field_masks import mask_paths, updated_copy
from pubsim.lite.context import Context
from pubsim.lite.partitions import idempotence, partition
from pubsim.lite.resources.catalog import Catalog
from pubsim.lite.resources.reservations import Reservation, Reservations
from pubsim.lite.resources.topic import TABLE, Topic
from pubsim.lite.resources.topic_config import MUTABLE_FIELDS, prepare_topic, with_scale_as_capacity


class Topics(Catalog[Topic]):
    def __init__(self, context: Context, reservations: Reservations) -> None:
        super().__init__(context, "topics")
        self._reservations = reservations
        self._restore()

    def create(self, request: wire.lite.CreateTopicRequest) -> wire.lite.Topic:
        config = self._new_config(request.parent, request.topic_id, request.topic)
        prepare_topic(self._context.runtime.settings, config)
        reservation = self._reservation_with_room(config, None)
        topic = Topic(self._context, self._context.store.take_object_id(), config, ())
        self._apply(topic, config, reservation)
        return config

    def update(self, request: wire.lite.UpdateTopicRequest) -> wire.lite.Topic:
        paths = mask_paths(request, request.topic, MUTABLE_FIELDS, skip_unknown=True)
        topic = self.get(request.topic.name)
        sets_a_rate = any(path.startswith("partition_config.capacity.") for path in paths)
        current = with_scale_as_capacity(topic.config) if sets_a_rate else topic.config
        config = updated_copy(current, request.topic, paths)
        prepare_topic(self._context.runtime.settings, config, topic.retention_bytes)
        if config.partition_config.count < len(topic.partitions):
            raise InvalidArgument(
                f"partition_config.count cannot go down: the topic has {len(topic.partitions)} partitions."
            )
        self._apply(topic, config, self._reservation_with_room(config, topic))
        self._context.on_capacity_changed.emit()
        for subscription in topic.subscriptions.unsorted():
            subscription.assigner.rebalance()
        return config

    def delete(self, name: str) -> None:
        topic = self.get(name)
        topic.delete()
        self.registry.remove(topic.name)

    def _apply(self, topic: Topic, config: wire.lite.Topic, reservation: Reservation | None) -> None:
        topic.configure(config, reservation)
        topic.save()
        self.registry.put(topic.name, topic)

    def _reservation_of(self, config: wire.lite.Topic) -> Reservation | None:
        name = config.reservation_config.throughput_reservation
        return self._reservations.get(name) if name else None

    def _reservation_with_room(self, config: wire.lite.Topic, topic: Topic | None) -> Reservation | None:
        reservation = self._reservation_of(config)
        if reservation is not None:
            own = len(topic.partitions) if topic and topic.reservation is reservation else 0
            partitions = reservation.partition_count - own + config.partition_config.count
            reservation.check_fits(partitions, reservation.config.throughput_capacity)
        return reservation

    def _restore(self) -> None:
        journal = self._context.journal
        positions = dict(journal.rows(partition.TABLE))
        by_log: dict[int, partition.Partition] = {}
        for key, encoded in list(journal.rows(TABLE)):
            row = wire.stored.LiteTopic.FromString(encoded)
            topic = Topic(self._context, int(key), row.config, row.log_ids)
            for each in topic.partitions:
                each.restore(positions.get(str(each.log.id), b""))
                by_log[each.log.id] = each
            topic.configure(row.config, self._reservation_of(row.config))
            self.registry.put(topic.name, topic)
        for key, encoded in journal.rows(idempotence.TABLE):
            log_id, client_id = key.split("/")
            owner = by_log[int(log_id)]
            owner.producers.restore(bytes.fromhex(client_id), encoded, owner.was_stored)
