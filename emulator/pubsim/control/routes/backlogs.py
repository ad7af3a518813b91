"""What the subscriptions hold: listed, explained and waited for."""

import asyncio
from collections.abc import Callable
from typing import Annotated, Any

from fastapi import APIRouter, Query
from fastapi.responses import JSONResponse
from pydantic import Field

from pubsim.control.bodies import Body
from pubsim.control.message_views import BacklogSummary, MessagePage, page_of, summary_of
from pubsim.control.pacing import Pacer
from pubsim.control.routes import PREFIX
from pubsim.control.site import Site
from pubsim.core.errors import ApiError, Code, not_found
from pubsim.core.names import id_of
from pubsim.core.registry import MAX_PAGE_SIZE, Registry
from pubsim.pubsub.subscription import Subscription

_SAMPLE_SIZE = 5
_SUBSCRIPTION = "/projects/{project}/subscriptions/{subscription}"
_TIMED_OUT: dict[int | str, dict[str, Any]] = {504: {"description": "The time ran out."}}


class Wait(Body):
    timeout_seconds: Annotated[float, Field(ge=0, le=3600, strict=True, description="In real time.")] = 5


class WaitMessages(Wait):
    count: Annotated[int, Field(ge=1, strict=True)] = 1


class Backlogs(Body):
    backlogs: list[BacklogSummary]


def router(site: Site) -> APIRouter:
    routes = APIRouter(prefix=PREFIX, tags=["backlogs"])
    subscriptions = site.cloud.pubsub.subscriptions

    def still_attached(found: Subscription) -> Subscription:
        """A delete, a reset or a detach empties the backlog too, and must not pass for draining."""
        if subscriptions.registry.find(found.name) is not found:
            raise not_found(id_of(found.name))
        found.check_attached()
        return found

    @routes.get("/backlogs", response_model_exclude_none=True)
    async def list_backlogs(
        project: str | None = None,
        subscription: Annotated[str | None, Query(description="A whole name.")] = None,
        sample_size: Annotated[int, Query(alias="sampleSize", ge=0, le=100)] = _SAMPLE_SIZE,
    ) -> Backlogs:
        """Every subscription that holds something, with the reasons and its oldest messages."""
        chosen = (
            [subscriptions.get(subscription)] if subscription else subscriptions.registry.in_project(project)
        )
        pacer, summaries = Pacer(), []
        for found in chosen:
            if found.backlog.count:
                summaries.append(summary_of(found, sample_size))
            if pacer.due:
                await pacer.pause()
        return Backlogs(backlogs=summaries)

    @routes.post(_SUBSCRIPTION + ":waitDrained", response_model=dict[str, str], responses=_TIMED_OUT)
    async def wait_drained(project: str, subscription: str, body: Wait | None = None) -> JSONResponse:
        """Returns when nothing is unacknowledged. Otherwise 504, with what is left and why."""
        found = subscriptions.get(f"projects/{project}/subscriptions/{subscription}")
        seconds = (body or Wait()).timeout_seconds
        backlog = found.backlog
        if await _wait(
            lambda: not backlog.count, backlog.on_empty, subscriptions.registry, found.name, seconds
        ):
            still_attached(found)
            return JSONResponse({})
        return _not_drained(summary_of(found, _SAMPLE_SIZE), seconds)

    @routes.post(_SUBSCRIPTION + ":waitMessages", response_model_exclude_none=True, responses=_TIMED_OUT)
    async def wait_messages(project: str, subscription: str, body: WaitMessages | None = None) -> MessagePage:
        """Returns, like a peek, once `count` messages are unacknowledged at the same time."""
        found = subscriptions.get(f"projects/{project}/subscriptions/{subscription}")
        found.check_attached()
        wanted, backlog = body or WaitMessages(), found.backlog

        def arrived() -> bool:
            return backlog.count >= wanted.count

        if await _wait(
            arrived, found.topic.watchers, subscriptions.registry, found.name, wanted.timeout_seconds
        ):
            return await page_of(still_attached(found), min(wanted.count, MAX_PAGE_SIZE))
        raise ApiError(_too_few(found, wanted), code=Code.DEADLINE_EXCEEDED)

    return routes


async def _wait(
    condition: Callable[[], bool],
    listeners: dict[Any, None],
    registry: Registry[Any],
    name: str,
    seconds: float,
) -> bool:
    """True once the condition has held, or the resource is gone; false if the time runs out first."""
    resource, over = registry.find(name), asyncio.Event()

    def check(*_: object) -> None:
        if registry.find(name) is not resource or condition():
            over.set()

    listeners[check] = None
    registry.on_changed.append(check)
    try:
        check()
        async with asyncio.timeout(seconds):
            await over.wait()
    except TimeoutError:
        check()
    finally:
        del listeners[check]
        registry.on_changed.remove(check)
    return over.is_set()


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
