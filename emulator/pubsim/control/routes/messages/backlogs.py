"""What the subscriptions hold: listed, explained and waited for."""

from collections.abc import Callable, Iterator
from typing import Annotated

from fastapi import APIRouter, Query
from fastapi.responses import JSONResponse

from pubsim.control.bodies import Body
from pubsim.control.pacing import paced
from pubsim.control.routes import PREFIX
from pubsim.control.services import Services
from pubsim.control.views.backlogs import BacklogSummary, MessagePage, page_of, summary_of
from pubsim.control.views.lite_messages import lite_summary_of
from pubsim.control.views.paging import Wanted
from pubsim.control.waiting import TIMED_OUT, Wait, WaitMessages, wait_until
from pubsim.core.errors import ApiError, Code
from pubsim.core.names import project_number
from pubsim.core.registry import MAX_PAGE_SIZE
from pubsim.pubsub.resources.subscription import Subscription

_SAMPLE_SIZE = 5
_SUBSCRIPTION = "/projects/{project}/subscriptions/{subscription}"
_LITE_SUBSCRIPTION = "/projects/{project}/locations/{location}/subscriptions/{subscription}"


class Backlogs(Body):
    backlogs: list[BacklogSummary]


def router(services: Services) -> APIRouter:
    routes = APIRouter(prefix=PREFIX, tags=["backlogs"])
    subscriptions, lite = services.cloud.pubsub.subscriptions, services.cloud.lite
    before_reset = services.cloud.before_reset

    def summaries(project: str | None, sample_size: int) -> Iterator[BacklogSummary]:
        for found in subscriptions.registry.in_project(project):
            if found.backlog.count:
                yield summary_of(found, sample_size)
        for in_lite in lite.subscriptions.registry.in_project(project and project_number(project)):
            yield lite_summary_of(lite, in_lite)

    async def wait_on(found: Subscription, condition: Callable[[], bool], seconds: float) -> bool:
        """A detach empties the backlog too, and must not pass for draining."""
        signals = (found.backlog.on_empty, found.backlog.on_seek, found.backlog.on_appended)
        met = await wait_until(
            before_reset,
            lambda: found.config.detached or condition(),
            seconds,
            subscriptions.registry,
            found.name,
            *signals,
        )
        found.check_attached()
        return met

    @routes.get("/backlogs", response_model_exclude_none=True)
    async def list_backlogs(
        project: str | None = None,
        subscription: Annotated[str | None, Query(description="One of Pub/Sub, by whole name.")] = None,
        sample_size: Annotated[int, Query(alias="sampleSize", ge=0, le=100)] = _SAMPLE_SIZE,
    ) -> Backlogs:
        """Every subscription that holds something, with the reasons and its oldest messages."""
        one = [summary_of(subscriptions.get(subscription), sample_size)] if subscription else None
        found = one or await paced(summaries(project, sample_size))
        return Backlogs(backlogs=[summary for summary in found if summary.count])

    @routes.post(_SUBSCRIPTION + ":waitDrained", response_model=dict[str, str], responses=TIMED_OUT)
    async def wait_drained(project: str, subscription: str, body: Wait | None = None) -> JSONResponse:
        """Returns when nothing is unacknowledged. Otherwise 504, with what is left and why."""
        found = subscriptions.get(f"projects/{project}/subscriptions/{subscription}")
        seconds = (body or Wait()).timeout_seconds
        if await wait_on(found, lambda: not found.backlog.count, seconds):
            return JSONResponse({})
        return _not_drained(summary_of(found, _SAMPLE_SIZE), seconds)

    @routes.post(_LITE_SUBSCRIPTION + ":waitDrained", response_model=dict[str, str], responses=TIMED_OUT)
    async def wait_drained_in_lite(
        project: str, location: str, subscription: str, body: Wait | None = None
    ) -> JSONResponse:
        """Returns when every partition's committed cursor is at its head. Otherwise 504."""
        found = lite.subscriptions.get(
            f"projects/{project}/locations/{location}/subscriptions/{subscription}"
        )
        seconds, registry = (body or Wait()).timeout_seconds, lite.subscriptions.registry
        if await wait_until(
            before_reset,
            lambda: not any(found.backlog_counts()),
            seconds,
            registry,
            found.name,
            found.on_progress,
        ):
            found.live_topic()
            return JSONResponse({})
        return _not_drained(lite_summary_of(lite, found), seconds)

    @routes.post(_SUBSCRIPTION + ":waitMessages", response_model_exclude_none=True, responses=TIMED_OUT)
    async def wait_messages(project: str, subscription: str, body: WaitMessages | None = None) -> MessagePage:
        """Returns, like a peek, once `count` messages are unacknowledged at the same time."""
        found = subscriptions.get(f"projects/{project}/subscriptions/{subscription}")
        wanted = body or WaitMessages()
        if await wait_on(found, lambda: found.backlog.count >= wanted.count, wanted.timeout_seconds):
            return await page_of(found, Wanted(min(wanted.count, MAX_PAGE_SIZE)))
        raise ApiError(_too_few(found, wanted), code=Code.DEADLINE_EXCEEDED)

    return routes


def _not_drained(left: BacklogSummary, seconds: float) -> JSONResponse:
    reasons = "; ".join(f"{each.count} {each.state}: {each.reason}" for each in left.reasons)
    error = {
        "code": 504,
        "status": Code.DEADLINE_EXCEEDED.name,
        "message": f"{left.subscription} has {left.count} unacknowledged after {seconds:g} s ({reasons}).",
        "details": [left.model_dump(by_alias=True, exclude_none=True)],
    }
    return JSONResponse({"error": error}, 504)


def _too_few(subscription: Subscription, wanted: WaitMessages) -> str:
    acked = subscription.backlog.stats.acked
    return (
        f"{subscription.name} holds {subscription.backlog.count} of {wanted.count} messages after "
        f"{wanted.timeout_seconds:g} s. Its topic has had {subscription.topic.stats.published}: "
        f"{acked['filter']} were filtered out here and {acked.total() - acked['filter']} acknowledged."
    )
