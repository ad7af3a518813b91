"""Sending dead letters back."""

import asyncio
import math
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Annotated

from fastapi import APIRouter
from pydantic import Field

from pubsim.api.awaiting import settled
from pubsim.control.bodies import Body
from pubsim.control.pacing import pausing
from pubsim.control.routes import PREFIX
from pubsim.control.services import Services, saving
from pubsim.control.views.backlogs import matches
from pubsim.core.errors import ApiError
from pubsim.pubsub.delivery import Peeked, Redrive, State
from pubsim.pubsub.resources.dead_letters import origin
from pubsim.pubsub.resources.subscription import Subscription


class Choice(Body):
    message_ids: Annotated[set[int] | None, Field(description="Only these; all if unset.")] = None
    search: Annotated[str, Field(description="Only those that a peek with this search lists.")] = ""
    state: Annotated[State | None, Field(description="Only those in this state.")] = None


class RedrivePreview(Body):
    dead_letters: Annotated[dict[str, int], Field(description="How many are chosen, by their subscription.")]


class Outcome(Body):
    sent: Annotated[dict[str, int], Field(description="How many went back, by subscription.")]
    left: Annotated[dict[str, int], Field(description="How many stay in the subscription, by reason.")]


async def _chosen(subscription: Subscription, choice: Choice) -> AsyncIterator[Peeked]:
    ids = choice.message_ids
    first, last = (min(ids, default=0), max(ids, default=0)) if ids is not None else (0, math.inf)
    async for peeked in matches(subscription, choice.state, choice.search, first - 1):
        if peeked.message_id > last:
            return
        if ids is None or peeked.message_id in ids:
            yield peeked


def router(services: Services) -> APIRouter:
    routes = APIRouter(prefix=PREFIX, tags=["messages"])
    cloud, subscriptions = services.cloud, services.cloud.pubsub.subscriptions

    async def run(redrive: Redrive) -> Outcome:
        async with saving(cloud):
            async for pending in pausing(redrive.steps()):
                # A failed publish is already counted under `left`.
                with suppress(ApiError):
                    await settled(pending)
        return Outcome(sent=redrive.sent, left=redrive.left)

    @routes.post("/projects/{project}/subscriptions/{subscription}:redrive")
    async def redrive(project: str, subscription: str, body: Choice | None = None) -> Outcome:
        """Puts each of this subscription's dead letters back into the one that gave it up, and then acks it.

        It gets a new ID and loses the dead-letter attributes. No topic transform, schema or filter applies.
        """
        name, choice = f"projects/{project}/subscriptions/{subscription}", body or Choice()
        ids = choice.message_ids
        if choice.search or choice.state:
            ids = {peeked.message_id async for peeked in _chosen(subscriptions.get(name), choice)}
        return await asyncio.shield(run(subscriptions.redrive(name, ids)))

    @routes.post("/projects/{project}/subscriptions/{subscription}:previewRedrive")
    async def preview_redrive(project: str, subscription: str, body: Choice | None = None) -> RedrivePreview:
        """Counts the dead letters that the same body would choose. It changes nothing."""
        found = subscriptions.get(f"projects/{project}/subscriptions/{subscription}")
        sources: Counter[str] = Counter()
        async for peeked in _chosen(found, body or Choice()):
            if source := origin(peeked.record)[0]:
                sources[source] += 1
        return RedrivePreview(dead_letters=sources)

    return routes
