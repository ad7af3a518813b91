"""Alert policies and their incidents."""

from typing import Annotated, Literal

from fastapi import APIRouter
from pydantic import Field

from pubsim.control.alerts.policy import AlertPolicy
from pubsim.control.alerts.watch import Incident
from pubsim.control.bodies import Body
from pubsim.control.pacing import paced
from pubsim.control.routes import PREFIX
from pubsim.control.services import Services, saving
from pubsim.core import times

State = Literal["open", "closed"]
MAX_LISTED = 2000


class PolicyList(Body):
    policies: list[AlertPolicy]


class IncidentReport(Body):
    policy: str
    resource: str
    labels: dict[str, str]
    state: State
    summary: str
    value: Annotated[float, Field(description="The latest reading that broke the policy.")]
    open_time: str
    close_time: str | None


class IncidentList(Body):
    incidents: Annotated[list[IncidentReport], Field(description=f"The newest {MAX_LISTED} at most.")]
    total_size: int


def _state(incident: Incident) -> State:
    return "open" if incident.closed_ns is None else "closed"


def _report(incident: Incident) -> IncidentReport:
    closed_ns = incident.closed_ns
    return IncidentReport(
        policy=incident.policy,
        resource=incident.resource,
        labels=incident.labels,
        state=_state(incident),
        summary=incident.summary,
        value=incident.value,
        open_time=times.rfc3339(incident.opened_ns),
        close_time=None if closed_ns is None else times.rfc3339(closed_ns),
    )


def router(services: Services) -> APIRouter:
    routes = APIRouter(prefix=PREFIX, tags=["alerts"])

    @routes.post("/alerts")
    async def add_policy(policy: AlertPolicy) -> AlertPolicy:
        """Watches a metric until the policy is deleted or the server is reset."""
        async with saving(services.cloud):
            services.alerts.add(policy)
        return policy

    @routes.get("/alerts")
    async def list_policies() -> PolicyList:
        """The policies, from the seed file and from this API."""
        return PolicyList(policies=services.alerts.policies)

    @routes.delete("/alerts/{name:path}")
    async def delete_policy(name: str) -> dict[str, str]:
        """Removes a policy and closes its incidents."""
        async with saving(services.cloud, frees=True):
            services.alerts.remove(name)
        return {}

    @routes.get("/incidents")
    async def list_incidents(state: State | None = None, policy: str | None = None) -> IncidentList:
        """Incidents as of now, the newest first."""
        await paced(services.alerts.sampling())
        found = [
            incident
            for incident in services.alerts.incidents()
            if policy in (None, incident.policy) and state in (None, _state(incident))
        ]
        return IncidentList(incidents=await paced(map(_report, found[:MAX_LISTED])), total_size=len(found))

    return routes
