"""What was published to a topic of either product: listed, searched and waited for."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, Query

from pubsim.control.routes import PREFIX
from pubsim.control.routes.messages.inspect import MaxDataBytes, PageSize, PageToken, Partition, SearchText
from pubsim.control.services import Services
from pubsim.control.views.paging import Wanted
from pubsim.control.views.topic_messages import TopicPage, counts_of, found_in, published_to
from pubsim.control.waiting import TIMED_OUT, WaitMessages, wait_until
from pubsim.core.errors import ApiError, Code
from pubsim.core.registry import MAX_PAGE_SIZE, Registry
from pubsim.lite.resources.topic import Topic as LiteTopic
from pubsim.pubsub.resources.topic import Topic

_TOPIC = "/projects/{project}/topics/{topic}"
_LITE_TOPIC = "/projects/{project}/locations/{location}/topics/{topic}"


async def _wanted(
    search: SearchText = "",
    order: Literal["oldest", "newest"] = "oldest",
    page_size: PageSize = MAX_PAGE_SIZE,
    page_token: PageToken = "",
    max_data_bytes: MaxDataBytes = None,
) -> Wanted:
    return Wanted(page_size or MAX_PAGE_SIZE, page_token, search, max_data_bytes, order == "newest")


Listing = Annotated[Wanted, Depends(_wanted)]


def router(services: Services) -> APIRouter:
    routes = APIRouter(prefix=PREFIX, tags=["messages"])
    cloud, topics, lite_topics = services.cloud, services.cloud.pubsub.topics, services.cloud.lite.topics

    async def wait_on(found: Topic | LiteTopic, registry: Registry[Any], wait: WaitMessages) -> TopicPage:
        signal = found.log.on_published if isinstance(found, Topic) else found.on_published
        if await wait_until(
            cloud.before_reset,
            lambda: counts_of(found)[0] >= wait.count,
            wait.timeout_seconds,
            registry,
            found.name,
            signal,
        ):
            return await published_to(cloud, found, Wanted(MAX_PAGE_SIZE))
        name = found.name if isinstance(found, Topic) else cloud.lite.projects.by_id(found.name)
        had = f"{counts_of(found)[0]} of {wait.count} messages"
        raise ApiError(f"{name} has had {had} after {wait.timeout_seconds:g} s.", code=Code.DEADLINE_EXCEEDED)

    @routes.get("/messages", response_model_exclude_none=True)
    async def find_messages(wanted: Listing, project: str | None = None) -> TopicPage:
        """Searches both products, topic by topic: recent messages, acked or not, and all that are stored."""
        return await found_in(cloud, project, wanted)

    @routes.get(_TOPIC + "/messages", response_model_exclude_none=True)
    async def list_published(project: str, topic: str, wanted: Listing) -> TopicPage:
        """A topic's recent messages, acked or not. A search also covers older ones that are still stored."""
        return await published_to(cloud, topics.get(f"projects/{project}/topics/{topic}"), wanted)

    @routes.get(_LITE_TOPIC + "/messages", response_model_exclude_none=True)
    async def list_published_in_lite(
        project: str,
        location: str,
        topic: str,
        wanted: Listing,
        partition: Partition = None,
        offset: Annotated[int | None, Query(ge=0, description="Where to begin in each partition.")] = None,
    ) -> TopicPage:
        """What a Lite topic retains, by partition and offset."""
        found = lite_topics.get(f"projects/{project}/locations/{location}/topics/{topic}")
        return await published_to(cloud, found, wanted, partition, offset)

    @routes.post(_TOPIC + ":waitPublished", response_model_exclude_none=True, responses=TIMED_OUT)
    async def wait_published(project: str, topic: str, body: WaitMessages | None = None) -> TopicPage:
        """Returns, like its listing, once the topic has had `count` messages since the last reset."""
        found = topics.get(f"projects/{project}/topics/{topic}")
        return await wait_on(found, topics.registry, body or WaitMessages())

    @routes.post(_LITE_TOPIC + ":waitPublished", response_model_exclude_none=True, responses=TIMED_OUT)
    async def wait_published_in_lite(
        project: str, location: str, topic: str, body: WaitMessages | None = None
    ) -> TopicPage:
        """The same for a Lite topic, over all its partitions."""
        found = lite_topics.get(f"projects/{project}/locations/{location}/topics/{topic}")
        return await wait_on(found, lite_topics.registry, body or WaitMessages())

    return routes
