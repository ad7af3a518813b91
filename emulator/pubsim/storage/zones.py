"""Which parts of which zones are down. The active zone faults are the only source."""

import zlib
from collections.abc import Callable

from pubsim.core.faults import Component, FaultKind, Faults

DEFAULT_REGION = "us-central1"


def zones_of(region: str, resource: str) -> tuple[str, ...]:
    """A region's three zones, in the order that a resource prefers them."""
    first = zlib.crc32(resource.encode()) % 3
    return tuple(f"{region}-{letter}" for letter in "abcab"[first : first + 3])


def region_of(zone: str) -> str:
    return zone.rpartition("-")[0]


class Zones:
    def __init__(self, faults: Faults) -> None:
        self._faults = faults
        self._outages: list[str] = []
        self.any_down = False
        self.on_changed: dict[Callable[[], object], None] = {}
        """An ordered set, so that a listener can leave in constant time."""
        faults.on_changed.append(self._faults_changed)

    def is_down(self, zone: str, component: Component, *resources: str) -> bool:
        """As the named resource sees it: a fault may be scoped to some resources only."""
        return self.any_down and any(
            active.fault.zone == zone and active.fault.component in (component, Component.ALL)
            for active in self._faults.matching(FaultKind.ZONE, *resources)
        )

    def _faults_changed(self) -> None:
        outages = [key for key, active in self._faults.active.items() if active.fault.kind is FaultKind.ZONE]
        if outages == self._outages:
            return
        self._outages = outages
        self.any_down = bool(outages)
        for listener in list(self.on_changed):
            listener()
