"""Looks at messages without consuming them: a subscription's, one message's life, and a live tail."""

from typing import Annotated, Any

from fastapi import APIRouter, Depends, Query, Response

from pubsim.control.routes import PREFIX
from pubsim.control.services import Services
from pubsim.control.views.backlogs import MessagePage, page_of
from pubsim.control.views.lite_messages import lite_page_of
from pubsim.control.views.message_history import MessageHistory, history_of
from pubsim.control.views.paging import Wanted
from pubsim.control.views.tail import TailResponse
from pubsim.core.errors import InvalidArgument, excerpt
from pubsim.core.registry import DEFAULT_PAGE_SIZE, MAX_PAGE_SIZE
from pubsim.pubsub.delivery import State

MaxDataBytes = Annotated[
    int | None, Query(alias="maxDataBytes", ge=0, description="Cuts each message's data to this size.")
]
PageSize = Annotated[int, Query(alias="pageSize", ge=0, le=MAX_PAGE_SIZE)]
PageToken = Annotated[str, Query(alias="pageToken")]
SearchText = Annotated[
    str, Query(description="Text in the data, a `key=value` attribute or the key; or a whole ID.")
]
Partition = Annotated[int | None, Query(description="Only this partition.")]

_LITE = "/projects/{project}/locations/{location}"
_EVENT_STREAM: dict[int | str, dict[str, Any]] = {200: {"content": {"text/event-stream": {}}}}


async def _wanted(
    page_size: PageSize = DEFAULT_PAGE_SIZE,
    page_token: PageToken = "",
    search: SearchText = "",
    max_data_bytes: MaxDataBytes = None,
) -> Wanted:
    return Wanted(page_size or DEFAULT_PAGE_SIZE, page_token, search, max_data_bytes)


Peek = Annotated[Wanted, Depends(_wanted)]


def router(services: Services) -> APIRouter:
    routes = APIRouter(prefix=PREFIX, tags=["messages"])
    pubsub, lite = services.cloud.pubsub, services.cloud.lite

    @routes.get("/projects/{project}/subscriptions/{subscription}/messages", response_model_exclude_none=True)
    async def peek_messages(
        project: str, subscription: str, wanted: Peek, state: State | None = None
    ) -> MessagePage:
        """A subscription's unacknowledged messages in order, and why each is there. Leases nothing."""
        found = pubsub.subscriptions.get(f"projects/{project}/subscriptions/{subscription}")
        return await page_of(found, wanted, state)

    @routes.get(_LITE + "/subscriptions/{subscription}/messages", response_model_exclude_none=True)
    async def peek_messages_in_lite(
        project: str,
        location: str,
        subscription: str,
        wanted: Peek,
        state: State | None = None,
        partition: Partition = None,
    ) -> MessagePage:
        """The messages after a Lite subscription's committed cursors, by partition and offset."""
        found = lite.subscriptions.get(
            f"projects/{project}/locations/{location}/subscriptions/{subscription}"
        )
        return await lite_page_of(found, wanted, state, partition)

    @routes.get("/messages/{message_id:path}", response_model_exclude_none=True)
    async def explain_message(message_id: str, max_data_bytes: MaxDataBytes = None) -> MessageHistory:
        """What has happened to a recent message, and where it stands in every subscription."""
        return await history_of(pubsub, _message_id(message_id), max_data_bytes)

    @routes.get("/projects/{project}/topics/{topic}:tail", response_class=Response, responses=_EVENT_STREAM)
    async def tail_topic(project: str, topic: str, max_data_bytes: MaxDataBytes = None) -> Response:
        """Server-sent events: `ready`, then a `message` for each publish. Consumes nothing.

        A reader that falls behind gets `skipped` with a count. `end` says that the topic is gone.
        """
        found = pubsub.topics.get(f"projects/{project}/topics/{topic}")
        return TailResponse(pubsub.topics.registry, found, max_data_bytes)

    @routes.get(_LITE + "/topics/{topic}:tail", response_class=Response, responses=_EVENT_STREAM)
    async def tail_topic_in_lite(
        project: str, location: str, topic: str, max_data_bytes: MaxDataBytes = None
    ) -> Response:
        """The same for a Lite topic, over all its partitions."""
        found = lite.topics.get(f"projects/{project}/locations/{location}/topics/{topic}")
        return TailResponse(lite.topics.registry, found, max_data_bytes, lite.projects.by_id(found.name))

    return routes


def _message_id(text: str) -> int:
    if not (text.isascii() and text.isdigit() and len(text) <= 19):
        raise InvalidArgument(f"A Pub/Sub message ID is a number, not {excerpt(text)!r}.")
    return int(text)
