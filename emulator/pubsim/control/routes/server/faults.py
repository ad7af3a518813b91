"""The calls that set faults, and those that show where topics live."""

from collections import defaultdict
from typing import Annotated, Literal

from fastapi import APIRouter
from pydantic import Field

from pubsim.cloud import Cloud
from pubsim.control.bodies import Body
from pubsim.control.pacing import pausing
from pubsim.control.routes import PREFIX
from pubsim.control.services import Services
from pubsim.control.views.faults import (
    FaultBody,
    KindOfFault,
    SetFault,
    check_zone,
    describe,
    describe_kind,
    read_fault,
)
from pubsim.core.errors import ResourceExhausted
from pubsim.core.fault_kinds import Component, FaultKind
from pubsim.storage.placement import Placement
from pubsim.storage.zones import DEFAULT_REGION, REGIONS, region_of, zones_of

MAX_FAULTS = 1000

Health = Annotated[Literal["up", "down"], Field(description="Down if it is down for any topic.")]


class FaultList(Body):
    faults: list[SetFault]


class KindList(Body):
    kinds: list[KindOfFault]


class TopicZones(Body):
    zones: Annotated[list[str], Field(description="Where a write would go now, the primary first.")]


class Healing(Body):
    component: Component = Component.ALL


class HitTopic(Body):
    topic: str
    effect: Literal["unavailable", "failed_over", "serving"]
    zones: Annotated[list[str], Field(description="Where a write would go now, the primary first.")]


class ZoneState(Body):
    zone: str
    region: str
    frontend: Health
    storage: Health
    topics: Annotated[list[str], Field(description="Those of both products that write here now.")]
    hit: Annotated[list[HitTopic], Field(description="Those that live here and that its outage takes in.")]


class ZoneList(Body):
    zones: list[ZoneState]


def router(services: Services) -> APIRouter:
    routes = APIRouter(prefix=PREFIX, tags=["faults and zones"])
    cloud, faults = services.cloud, services.cloud.runtime.faults

    @routes.post("/faults", response_model_exclude_none=True)
    async def add_fault(body: FaultBody) -> SetFault:
        """Sets a fault. It lasts until its count or duration is used up, or it is deleted."""
        fault = read_fault(body, _known_zones(cloud) if body.zone is not None else ())
        if len(faults.active) >= MAX_FAULTS:
            raise ResourceExhausted(f"At most {MAX_FAULTS} faults can be set at once. Delete some first.")
        return describe(faults.add(fault))

    @routes.get("/faults", response_model_exclude_none=True)
    async def list_faults() -> FaultList:
        """The faults that are set, oldest first."""
        return FaultList(faults=[describe(active) for active in faults.active.values()])

    @routes.get("/faultKinds")
    async def list_fault_kinds() -> KindList:
        """The kinds of fault, with the fields that each takes."""
        return KindList(kinds=list(map(describe_kind, FaultKind)))

    @routes.delete("/faults")
    async def clear_faults() -> dict[str, str]:
        """Ends every fault, those of --chaos too."""
        faults.clear()
        return {}

    @routes.delete("/faults/{fault_id}")
    async def remove_fault(fault_id: str) -> dict[str, str]:
        """Ends one fault."""
        faults.remove(fault_id)
        return {}

    @routes.get("/projects/{project}/topics/{topic}:placement")
    async def topic_placement(project: str, topic: str) -> TopicZones:
        """The zones of a Pub/Sub topic."""
        return _zones(cloud.pubsub.topics.get(f"projects/{project}/topics/{topic}").placement)

    @routes.get("/projects/{project}/locations/{location}/topics/{topic}:placement")
    async def lite_topic_placement(project: str, location: str, topic: str) -> TopicZones:
        """The zones of a Lite topic."""
        name = f"projects/{project}/locations/{location}/topics/{topic}"
        return _zones(cloud.lite.topics.get(name).placement)

    @routes.get("/zones")
    async def list_zones() -> ZoneList:
        """Every zone of the regions that hold a topic or an outage."""
        return ZoneList(zones=await _zone_states(cloud))

    @routes.post("/zones/{zone}:heal")
    async def heal_zone(zone: str, body: Healing | None = None) -> dict[str, str]:
        """Heals a zone, or one component. A fault on the whole zone goes on for the other component."""
        check_zone(zone, _known_zones(cloud))
        faults.heal(zone, (body or Healing()).component)
        return {}

    return routes


def _zones(placement: Placement) -> TopicZones:
    return TopicZones(zones=list(placement.current_zones()))


def _placements(cloud: Cloud) -> dict[str, Placement]:
    registries = (cloud.pubsub.topics.registry, cloud.lite.topics.registry)
    return {topic.name: topic.placement for registry in registries for topic in registry.unsorted()}


def _hit(name: str, placement: Placement) -> HitTopic:
    zones = placement.current_zones()
    working: Literal["serving", "failed_over"] = "serving" if zones == placement.home else "failed_over"
    return HitTopic(topic=name, effect="unavailable" if placement.outage() else working, zones=list(zones))


def _with_neighbours(zones: set[str], regions: set[str]) -> set[str]:
    return zones.union(*(zones_of(region, "") for region in regions.union(map(region_of, zones))))


def _known_zones(cloud: Cloud) -> set[str]:
    placements = _placements(cloud).values()
    used = {zone for placement in placements for zone in placement.current_zones()}
    used.update(active.fault.zone or "" for active in cloud.runtime.faults.of_kind(FaultKind.ZONE))
    return _with_neighbours(used, set(REGIONS).union(*(placement.regions for placement in placements)))


async def _zone_states(cloud: Cloud) -> list[ZoneState]:
    topics, hit = defaultdict(list), defaultdict(list)
    async for name, placement in pausing(sorted(_placements(cloud).items())):
        for zone in placement.current_zones():
            topics[zone].append(name)
        for zone in {*placement.home, *placement.current_zones()}:
            if cloud.store.zones.outages(zone, *placement.names):
                hit[zone].append(_hit(name, placement))
    down = {
        (active.fault.zone or "", active.fault.component)
        for active in cloud.runtime.faults.of_kind(FaultKind.ZONE)
    }

    def health(zone: str, component: Component) -> Health:
        return "down" if (zone, component) in down or (zone, Component.ALL) in down else "up"

    return [
        ZoneState(
            zone=zone,
            region=region_of(zone),
            frontend=health(zone, Component.FRONTEND),
            storage=health(zone, Component.STORAGE),
            topics=topics[zone],
            hit=hit[zone],
        )
        for zone in sorted(_with_neighbours({*topics, *(zone for zone, _ in down)}, {DEFAULT_REGION}))
    ]
