"""One Lite topic: its partitions, where they live, and the streams that depend on them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from pubsim import wire
from pubsim.core import times
from pubsim.core.errors import InvalidArgument
from pubsim.core.registry import Registry
from pubsim.core.settings import MIB
from pubsim.core.signal import Signal
from pubsim.lite.capacity import Limit
from pubsim.lite.context import Context
from pubsim.lite.names import is_zonal, location_of, missing
from pubsim.lite.partitions.partition import Partition
from pubsim.lite.resources.reservations import Reservation, Traffic
from pubsim.lite.resources.topic_config import capacity_mib_per_second
from pubsim.lite.stream import Streams, end_all
from pubsim.storage.batch import Batch
from pubsim.storage.placement import Placement, RegionalPlacement, ZonalPlacement

if TYPE_CHECKING:
    from pubsim.lite.resources.subscription import Subscription

TABLE = "lite_topics"


class Topic:
    def __init__(
        self, context: Context, topic_id: int, config: wire.lite.Topic, log_ids: Sequence[int]
    ) -> None:
        self.id = topic_id
        self.name = config.name
        self.config = config
        self.zonal = is_zonal(self.name)
        placed = ZonalPlacement if self.zonal else RegionalPlacement
        self.placement: Placement = placed(
            context.store.zones, location_of(self.name), self.name, context.projects.by_id(self.name)
        )
        self.partitions = [Partition(context, self, number, log_id) for number, log_id in enumerate(log_ids)]
        self.subscriptions: Registry[Subscription] = Registry()
        self.streams = Streams()
        """Its subscriptions' streams too."""
        self.on_published: Signal[int, Batch] = Signal()
        """Told of each stored batch, with the number of its partition."""
        self.reservation: Reservation | None = None
        self.shared_publish_limits: tuple[Limit, ...] = ()
        self.shared_subscribe_limits: tuple[Limit, ...] = ()
        self.retention_bytes = self.retention_ns = 0
        self._context = context
        self._outage = self.placement.outage()
        context.store.zones.on_changed.connect(self._zones_changed)

    def partition(self, number: int) -> Partition:
        if not 0 <= number < len(self.partitions):
            raise InvalidArgument(
                f"{self.name} has no partition {number}: it has {len(self.partitions)}, numbered from 0."
            )
        return self.partitions[number]

    @property
    def available(self) -> bool:
        return self._outage is None

    def check_available(self) -> None:
        if self._outage is not None:
            raise self._outage.with_traceback(None)

    def configure(self, config: wire.lite.Topic, reservation: Reservation | None) -> None:
        self.config = config
        self.retention_bytes = config.retention_config.per_partition_bytes
        self.retention_ns = times.nanoseconds(config.retention_config.period)
        self._attach(reservation)
        for number in range(len(self.partitions), config.partition_config.count):
            self.partitions.append(
                Partition(self._context, self, number, self._context.store.take_object_id())
            )
        publish_mib, subscribe_mib = capacity_mib_per_second(config)
        for partition in self.partitions:
            partition.publish_limit.bucket.set_rate(publish_mib * MIB)
            partition.subscribe_limit.bucket.set_rate(subscribe_mib * MIB)
            partition.apply_retention()

    def messages_evicted(self) -> None:
        for subscription in self.subscriptions.unsorted():
            subscription.on_progress.emit()

    def save(self) -> None:
        self._context.journal.put(TABLE, str(self.id), self._encode)

    def empty(self) -> None:
        """Offsets start again at 0, unless a client remembers them: it would fail, or skip messages."""
        if self.streams.has_clients(self._context.runtime.wall_clock.now_ns()):
            for partition in self.partitions:
                partition.empty()
        else:
            while self.partitions:
                self.partitions.pop().drop()
            self.configure(self.config, self.reservation)
            self.save()
        for subscription in self.subscriptions.unsorted():
            subscription.empty()

    def delete(self) -> None:
        self._context.store.zones.on_changed.disconnect(self._zones_changed)
        end_all(self.streams, missing(self.name))
        for subscription in self.subscriptions.unsorted():
            subscription.lose_topic()
        self._attach(None)
        for partition in self.partitions:
            partition.drop()
        self._context.journal.delete(TABLE, str(self.id))

    def _attach(self, reservation: Reservation | None) -> None:
        if self.reservation is not None:
            self.reservation.topics.remove(self.name)
        self.reservation = reservation
        self.shared_publish_limits = self.shared_subscribe_limits = ()
        if reservation is not None:
            reservation.topics.put(self.name, self)
            scope = "ZONAL" if self.zonal else "REGIONAL"
            self.shared_publish_limits = (reservation.limits[Traffic(f"{scope}_PUBLISH")],)
            self.shared_subscribe_limits = (reservation.limits[Traffic(f"{scope}_SUBSCRIBE")],)

    def _zones_changed(self) -> None:
        self.placement.zones_changed()
        self._outage = self.placement.outage()
        if self._outage is not None:
            end_all(self.streams, self._outage)
        for partition in self.partitions:
            partition.log.catch_up()
            partition.on_readable.emit()

    def _encode(self) -> bytes:
        row = wire.stored.LiteTopic(config=self.config, log_ids=[each.log.id for each in self.partitions])
        return row.SerializeToString()
