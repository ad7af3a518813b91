"""Resources as the REST API shows them, for an onlooker: no fault is used up and no permission is needed."""

from typing import Any, Literal

from fastapi import APIRouter
from google.protobuf.json_format import MessageToDict

from pubsim.control.routes import PREFIX
from pubsim.control.site import Site
from pubsim.control.surveying import paced

Collection = Literal["topics", "subscriptions"]


def router(site: Site) -> APIRouter:
    routes = APIRouter(prefix=PREFIX, tags=["overview"])
    pubsub, lite = site.cloud.pubsub, site.cloud.lite

    @routes.get("/projects/{project}/{collection}/{resource}:settings")
    async def settings(project: str, collection: Collection, resource: str) -> dict[str, Any]:
        """A Pub/Sub topic or subscription as its Get call gives it, whatever the faults and IAM policies."""
        name = f"projects/{project}/{collection}/{resource}"
        return MessageToDict(getattr(pubsub, collection).get(name).config)

    @routes.get("/projects/{project}/locations/{location}/{collection}/{resource}:settings")
    async def lite_settings(
        project: str, location: str, collection: Collection, resource: str
    ) -> dict[str, Any]:
        """The same for a Lite topic or subscription."""
        name = f"projects/{project}/locations/{location}/{collection}/{resource}"
        return MessageToDict(getattr(lite, collection).get(name).config)

    @routes.get("/projects/{project}/snapshots")
    async def snapshots(project: str) -> dict[str, list[dict[str, Any]]]:
        """All of a project's snapshots, whatever the faults and IAM policies."""
        found = pubsub.snapshots.registry.in_project(project)
        return {"snapshots": await paced(MessageToDict(snapshot.config) for snapshot in found)}

    return routes
