"""Reservations: units of throughput that the topics of one region share."""

from __future__ import annotations

from enum import StrEnum
from typing import Protocol

from pubsim import wire
from pubsim.core import times
from pubsim.core.errors import FailedPrecondition, InvalidArgument, too_small
from pubsim.core.field_masks import mask_paths, updated_copy
from pubsim.core.registry import Registry
from pubsim.core.settings import MIB
from pubsim.lite.capacity import FlowState, Limit, TokenBucket, Usage
from pubsim.lite.context import Context
from pubsim.lite.names import is_zonal, location_of
from pubsim.lite.partitions.partition import Partition
from pubsim.lite.resources.catalog import Catalog

TABLE = "lite_reservations"


class Traffic(StrEnum):
    ZONAL_PUBLISH = "ZONAL_PUBLISH"
    ZONAL_SUBSCRIBE = "ZONAL_SUBSCRIBE"
    REGIONAL_PUBLISH = "REGIONAL_PUBLISH"
    REGIONAL_SUBSCRIBE = "REGIONAL_SUBSCRIBE"


UNITS_PER_MIB_PER_SECOND = {
    Traffic.ZONAL_PUBLISH: 1.0,
    Traffic.ZONAL_SUBSCRIBE: 0.5,
    Traffic.REGIONAL_PUBLISH: 4.0,
    Traffic.REGIONAL_SUBSCRIBE: 2.0,
}


class AttachedTopic(Protocol):
    name: str
    config: wire.lite.Topic
    partitions: list[Partition]


class Reservation:
    def __init__(self, context: Context, config: wire.lite.Reservation) -> None:
        self.name = config.name
        self.config = config
        self.topics: Registry[AttachedTopic] = Registry()
        self.bucket = TokenBucket(context.runtime, FlowState.NO_RESERVATION_CAPACITY)
        self.limits = {
            traffic: Limit(self.bucket, Usage(context.runtime), cost)
            for traffic, cost in UNITS_PER_MIB_PER_SECOND.items()
        }
        self._clock = context.runtime.clock
        self._last_in_force_ns: dict[int, int] = {}
        self.configure(config)

    def peak_capacity(self) -> int:
        """The highest of the last 24 hours since start-up, which is what Google bills."""
        since_ns = self._clock.now_ns() - times.DAY
        recent = [units for units, in_force_ns in self._last_in_force_ns.items() if in_force_ns > since_ns]
        return max([self.config.throughput_capacity, *recent])

    def configure(self, config: wire.lite.Reservation) -> None:
        self._last_in_force_ns[self.config.throughput_capacity] = self._clock.now_ns()
        self.config = config
        self.bucket.set_rate(config.throughput_capacity * MIB)

    def forget_usage(self) -> None:
        self._last_in_force_ns.clear()
        for limit in self.limits.values():
            limit.usage.clear()

    @property
    def partition_count(self) -> int:
        return sum(len(topic.partitions) for topic in self.topics)

    def check_fits(self, partitions: int, units: int) -> None:
        if partitions > units:
            raise FailedPrecondition(
                f"The topics of {self.name} would have {partitions} partitions, but its "
                f"throughput_capacity would be {units}. Each partition needs at least one unit."
            )


class Reservations(Catalog[Reservation]):
    def __init__(self, context: Context) -> None:
        super().__init__(context, "reservations")
        for name, encoded in context.journal.rows(TABLE):
            self.registry.put(name, Reservation(context, wire.lite.Reservation.FromString(encoded)))

    def create(self, request: wire.lite.CreateReservationRequest) -> wire.lite.Reservation:
        config = self._new_config(request.parent, request.reservation_id, request.reservation)
        if is_zonal(config.name):
            raise InvalidArgument(f"A reservation is regional, but {location_of(config.name)} is a zone.")
        _check_capacity(config)
        self._save(Reservation(self._context, config))
        return config

    def update(self, request: wire.lite.UpdateReservationRequest) -> wire.lite.Reservation:
        paths = mask_paths(request, request.reservation, ("throughput_capacity",))
        reservation = self.get(request.reservation.name)
        config = updated_copy(reservation.config, request.reservation, paths)
        _check_capacity(config)
        reservation.check_fits(reservation.partition_count, config.throughput_capacity)
        reservation.configure(config)
        self._save(reservation)
        self._context.on_capacity_changed.emit()
        return config

    def delete(self, name: str) -> None:
        reservation = self.get(name)
        if reservation.topics:
            attached = next(iter(reservation.topics))
            raise FailedPrecondition(f"{name} cannot be deleted while {attached.name} is attached to it.")
        self._context.journal.delete(TABLE, reservation.name)
        self.registry.remove(reservation.name)

    def _save(self, reservation: Reservation) -> None:
        self._context.journal.put(TABLE, reservation.name, reservation.config.SerializeToString)
        self.registry.put(reservation.name, reservation)


def _check_capacity(config: wire.lite.Reservation) -> None:
    if config.throughput_capacity < 1:
        raise too_small("throughput_capacity", config.throughput_capacity, 1)
