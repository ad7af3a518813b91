"""Which parts of which zones are down. The active zone faults are the only source."""

import zlib

from pubsim.core.fault_kinds import Component, FaultKind
from pubsim.core.faults import ActiveFault, Faults
from pubsim.core.signal import Signal

DEFAULT_REGION = "us-central1"

# fmt: off
REGIONS = (
    "africa-south1", "asia-east1", "asia-east2", "asia-northeast1", "asia-northeast2", "asia-northeast3",
    "asia-south1", "asia-south2", "asia-southeast1", "asia-southeast2", "asia-southeast3",
    "australia-southeast1", "australia-southeast2",
    "europe-central2", "europe-north1", "europe-north2", "europe-southwest1",
    "europe-west1", "europe-west2", "europe-west3", "europe-west4", "europe-west6", "europe-west8",
    "europe-west9", "europe-west10", "europe-west12", "me-central1", "me-central2", "me-west1",
    "northamerica-northeast1", "northamerica-northeast2", "northamerica-south1", "southamerica-east1",
    "southamerica-west1", "us-central1", "us-east1", "us-east4", "us-east5", "us-south1", "us-west1",
    "us-west2", "us-west3", "us-west4",
)
"""Google Cloud's. Their zones can fail before a topic uses them, and a Lite topic may bring any other."""
# fmt: on


def zones_of(region: str, resource: str) -> tuple[str, ...]:
    """A region's three zones, in the order that a resource prefers them."""
    first = zlib.crc32(resource.encode()) % 3
    return (f"{region}-a", f"{region}-b", f"{region}-c", f"{region}-a", f"{region}-b")[first : first + 3]


def region_of(zone: str) -> str:
    return zone.rpartition("-")[0]


class Zones:
    def __init__(self, faults: Faults) -> None:
        self._faults = faults
        self._outages: list[tuple[str, Component]] = []
        self.any_down = False
        self.on_changed: Signal[()] = Signal()
        faults.on_changed.connect(self._faults_changed)

    def is_down(self, zone: str, component: Component, *resources: str) -> bool:
        """As the named resource sees it: a fault may be scoped to some resources only."""
        return self.any_down and any(
            active.fault.component in (component, Component.ALL) for active in self.outages(zone, *resources)
        )

    def outages(self, zone: str, *resources: str) -> list[ActiveFault]:
        return [
            active
            for active in self._faults.matching(FaultKind.ZONE, *resources)
            if active.fault.zone == zone and active.takes_in(resources[0])
        ]

    def _faults_changed(self) -> None:
        outages = [(active.id, active.fault.component) for active in self._faults.of_kind(FaultKind.ZONE)]
        if outages == self._outages:
            return
        self._outages = outages
        self.any_down = bool(outages)
        self.on_changed.emit()
