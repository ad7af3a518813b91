"""The metrics, for Prometheus and for one resource."""

from typing import Annotated, Literal

from fastapi import APIRouter, Response
from fastapi.responses import StreamingResponse
from pydantic import Field

from pubsim.control.bodies import Body
from pubsim.control.metrics import METRICS, pubsub
from pubsim.control.metrics.definition import Kind
from pubsim.control.metrics.prometheus import CONTENT_TYPE, exposition
from pubsim.control.pacing import pausing
from pubsim.control.routes import PREFIX
from pubsim.control.services import Services
from pubsim.core import times

# By a part of the metric's name. The first that fits counts.
_UNITS = {
    "message_age": "seconds",
    "latencies": "milliseconds",
    "publish_quota_byte_limit": "bytes a second",
    "subscribe_quota_byte_limit": "bytes a second",
    "byte": "bytes",
    "sizes": "bytes",
    "request_count": "requests",
    "response_count": "responses",
    "message": "messages",
    "nack_requests": "messages",
    "expired_ack_deadlines": "messages",
    "warning_count": "ack IDs",
    "streaming_pulls": "streams",
    "capacity/limit": "units",
    "capacity/usage": "unit-seconds",
}


class Descriptor(Body):
    type: str
    prometheus_name: str
    kind: Kind
    description: str
    unit: Annotated[str | None, Field(description="None for a share, a score or a state.")]
    labels: list[str]


class DescriptorList(Body):
    metrics: list[Descriptor]


class Values(Body):
    time: str
    metrics: Annotated[dict[str, float], Field(description="By short name, summed over their labels.")]
    trouble: Annotated[str | None, Field(description="Why a push or an export is failing.")]


def router(services: Services) -> APIRouter:
    routes = APIRouter(tags=["metrics"])
    cloud = services.cloud

    @routes.get("/metrics", response_class=Response)
    async def scrape() -> Response:
        """Every metric of every resource, as Prometheus text."""
        # Streamed, since copying tens of megabytes at once would hold up other clients.
        pieces = (piece async for piece in pausing(exposition(cloud)) if piece)
        return StreamingResponse(pieces, media_type=CONTENT_TYPE)

    @routes.get(f"{PREFIX}/metricDescriptors")
    async def describe_metrics() -> DescriptorList:
        """The names, kinds and labels of all metrics."""
        return DescriptorList(
            metrics=[
                Descriptor(
                    type=metric.type,
                    prometheus_name=metric.prometheus_name,
                    kind=metric.kind,
                    description=metric.description,
                    unit=next((unit for word, unit in _UNITS.items() if word in metric.path), None),
                    labels=list(metric.labels),
                )
                for metric in METRICS
            ]
        )

    @routes.get(PREFIX + "/projects/{project}/{collection}/{resource}:metrics")
    async def read_metrics(
        project: str, collection: Literal["topics", "subscriptions", "snapshots"], resource: str
    ) -> Values:
        """The gauges and counts of one Pub/Sub resource."""
        found = getattr(cloud.pubsub, collection).get(f"projects/{project}/{collection}/{resource}")
        subject, prefix = pubsub.subject_of(cloud, found), f"{collection.removesuffix('s')}/"
        values = {
            metric.path.removeprefix(prefix): metric.total(subject, cloud) or 0
            for metric in pubsub.METRICS
            if metric.path.startswith(prefix) and metric.kind is not Kind.DISTRIBUTION
        }
        return Values(
            time=times.rfc3339(cloud.runtime.clock.now_ns()),
            metrics=values,
            trouble=subject.state.last_error if collection == "subscriptions" else None,
        )

    return routes
