"""Where a log's copies go and when it can be reached: a class per outage row in docs/reference/faults.md."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence

from pubsim.core.errors import Unavailable
from pubsim.core.fault_kinds import Component
from pubsim.core.faults import ZoneDown
from pubsim.storage.zones import DEFAULT_REGION, Zones, region_of, zones_of

# Where a Pub/Sub topic without a storage policy goes while its home region is down.
_ANY_REGION = (DEFAULT_REGION, "us-east1", "us-west1", "europe-west1", "asia-east1")


class Placement(ABC):
    """One serves all the logs of a topic. `names` are the spellings of the topic that faults may match."""

    copies_later = False
    """Whether a write is answered before its second copy is made."""

    home: tuple[str, ...]
    """Its zones while nothing is down, the primary first."""

    regions: tuple[str, ...] = ()
    """Those that it may move between, in order of preference."""

    def __init__(self, zones: Zones, *names: str) -> None:
        self._zones = zones
        self.names = names

    @abstractmethod
    def current_zones(self) -> tuple[str, ...]:
        """Where a write would go now, the primary first."""

    @abstractmethod
    def outage(self) -> Unavailable | None:
        """Why the topic takes no writes now. A Lite topic then serves no reads either."""

    def zones_changed(self) -> None:  # noqa: B027
        """Called after each failure and recovery, before anything is read or written."""

    def storage_is_up(self, zone: str) -> bool:
        return not self._zones.is_down(zone, Component.STORAGE, *self.names)

    def in_reach(self, copies: Sequence[str]) -> bool:
        return not self._zones.any_down or any(map(self.storage_is_up, copies))

    def _frontend_is_up(self, zone: str) -> bool:
        return not self._zones.is_down(zone, Component.FRONTEND, *self.names)

    def _down(self, message: str, zones: Iterable[str]) -> ZoneDown:
        return ZoneDown(
            message, (cause for zone in zones for cause in self._zones.outages(zone, *self.names))
        )

    def _is_whole(self, zone: str) -> bool:
        return self.storage_is_up(zone) and self._frontend_is_up(zone)


class GlobalPlacement(Placement):
    """A Pub/Sub topic: two zones of the first allowed region that has two in service."""

    def __init__(self, zones: Zones, name: str) -> None:
        super().__init__(zones, name)
        self.allow(())

    def allow(self, regions: Sequence[str]) -> None:
        before, self.regions = self.regions, tuple(regions) or _ANY_REGION
        if self.regions != before:
            self.home = zones_of(self.regions[0], self.names[0])[:2]

    def current_zones(self) -> tuple[str, ...]:
        return self._pair_in_service() or self.home

    def outage(self) -> Unavailable | None:
        if self._pair_in_service():
            return None
        return self._down(
            f"No region that the topic may use is in service: {', '.join(self.regions)}.",
            (zone for region in self.regions for zone in zones_of(region, self.names[0])),
        )

    def in_reach(self, copies: Sequence[str]) -> bool:
        # Any frontend of the region can read a zone's storage.
        return super().in_reach(copies) and (not self._zones.any_down or self._serves(region_of(copies[0])))

    def _serves(self, region: str) -> bool:
        return any(map(self._frontend_is_up, zones_of(region, self.names[0])))

    def _pair_in_service(self) -> tuple[str, ...] | None:
        if not self._zones.any_down:
            return self.home
        for region in self.regions:
            pair = tuple(filter(self.storage_is_up, zones_of(region, self.names[0])))[:2]
            if len(pair) == 2 and self._serves(region):
                return pair
        return None


class ZonalPlacement(Placement):
    """A zonal Lite topic: one copy, and no way around its zone."""

    def __init__(self, zones: Zones, zone: str, *names: str) -> None:
        super().__init__(zones, *names)
        self.home = (zone,)

    def current_zones(self) -> tuple[str, ...]:
        return self.home

    def outage(self) -> Unavailable | None:
        (zone,) = self.home
        return None if self._is_whole(zone) else self._down(f"The topic's zone {zone} is down.", self.home)


class RegionalPlacement(Placement):
    """A regional Lite topic. Failing over takes the part of the primary that still works."""

    copies_later = True

    def __init__(self, zones: Zones, region: str, *names: str) -> None:
        super().__init__(zones, *names)
        self.home = zones_of(region, names[0])[:2]
        self._current = self.home
        self.zones_changed()

    def current_zones(self) -> tuple[str, ...]:
        return self._current

    def outage(self) -> Unavailable | None:
        primary = self._current[0]
        if self._is_whole(primary):
            return None
        return self._down(
            f"The topic's primary zone {primary} is down, and it could not fail over.", self.home
        )

    def zones_changed(self) -> None:
        primary, secondary = self._current
        if all(map(self._is_whole, self.home)):
            self._current = self.home
        elif self.storage_is_up(primary) != self._frontend_is_up(primary) and self._is_whole(secondary):
            self._current = (secondary, primary)
