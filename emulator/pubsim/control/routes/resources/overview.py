"""The whole server at a glance, and one project's links."""

from collections import Counter, defaultdict
from typing import Annotated

from fastapi import APIRouter
from pydantic import Field

from pubsim.cloud import Cloud
from pubsim.control.bodies import Body
from pubsim.control.pacing import paced, pausing
from pubsim.control.routes import PREFIX
from pubsim.control.services import Services
from pubsim.control.views.links import (
    LinkedSubscription,
    LinkedTopic,
    linked_subscriptions,
    linked_topics,
    statuses,
)
from pubsim.core.names import project_of


class ProjectSummary(Body):
    project: str
    topics: int
    subscriptions: int
    backlog: Annotated[int, Field(description="Unacknowledged messages in all its subscriptions.")]
    oldest_age_seconds: float


class Overview(Body):
    projects: list[ProjectSummary]
    faults: int
    open_incidents: Annotated[int, Field(description="Up to a second old; `GET /incidents` is exact.")]


class Links(Body):
    topics: list[LinkedTopic]
    subscriptions: list[LinkedSubscription]


async def _projects(cloud: Cloud) -> list[ProjectSummary]:
    topics = Counter(project_of(topic.name) for topic in cloud.pubsub.topics.registry.unsorted())
    topics.update(cloud.lite.projects.id_of(project_of(topic.name)) for topic in cloud.lite.topics.registry)
    backlogs = defaultdict(list)
    async for each in pausing(statuses(cloud)):
        backlogs[project_of(each.name)].append((each.backlog_messages, each.oldest_unacked_age_seconds))
    return await paced(
        ProjectSummary(
            project=project,
            topics=topics[project],
            subscriptions=len(backlogs[project]),
            backlog=sum(count for count, _ in backlogs[project]),
            oldest_age_seconds=max((age for _, age in backlogs[project]), default=0),
        )
        for project in sorted({*topics, *backlogs})
    )


def router(services: Services) -> APIRouter:
    routes = APIRouter(prefix=PREFIX, tags=["overview"])
    cloud = services.cloud

    @routes.get("/overview")
    async def overview() -> Overview:
        """Every project that has a topic or a subscription, of either product."""
        return Overview(
            projects=await _projects(cloud),
            faults=len(cloud.runtime.faults.active),
            open_incidents=services.alerts.open_count,
        )

    @routes.get("/projects/{project}/links", response_model_exclude_none=True)
    async def links(project: str) -> Links:
        """A project's topics and subscriptions, with their backlogs and where each sends its messages."""
        return Links(
            topics=await paced(linked_topics(cloud, project)),
            subscriptions=await paced(linked_subscriptions(cloud, project)),
        )

    return routes
