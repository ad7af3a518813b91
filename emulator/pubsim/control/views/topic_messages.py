"""What was published to topics of either product, whether or not any subscription holds it."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import Annotated

from pydantic import Field

from pubsim.cloud import Cloud
from pubsim.control.bodies import Body
from pubsim.control.pacing import paced
from pubsim.control.views.lite_messages import partitions_of, source_of
from pubsim.control.views.messages import Message, Parsed, fields_of, parse
from pubsim.control.views.paging import Source, Wanted, scan, take_page
from pubsim.control.views.search import Search
from pubsim.core.names import project_number, project_of
from pubsim.lite.resources.topic import Topic as LiteTopic
from pubsim.pubsub.delivery import TopicLog
from pubsim.pubsub.resources.topic import Topic


class TopicMessage(Message):
    topic: str


class TopicPage(Body):
    messages: list[TopicMessage]
    next_page_token: str | None
    total: Annotated[int, Field(description="How many were published since the last reset or start.")]
    dropped: Annotated[int, Field(description="How many of the oldest of those are no longer recent.")]


def counts_of(topic: Topic | LiteTopic) -> tuple[int, int]:
    """How many messages it has had, and how many of them it has dropped. Lite keeps what it retains."""
    if isinstance(topic, Topic):
        return topic.stats.published, topic.log.recent.dropped
    total = sum(each.totals_before(each.head)[0] for each in topic.partitions)
    return total, sum(each.totals_before(each.tail)[0] for each in topic.partitions)


async def published_to(
    cloud: Cloud,
    topic: Topic | LiteTopic,
    wanted: Wanted,
    partition: int | None = None,
    offset: int | None = None,
) -> TopicPage:
    return await _page(topic.name, [topic], _sources(cloud, topic, wanted, partition, offset), wanted)


async def found_in(cloud: Cloud, project: str | None, wanted: Wanted) -> TopicPage:
    topics: list[Topic | LiteTopic] = [
        *(
            topic
            for topic in cloud.pubsub.topics_with_messages()
            if project in (None, project_of(topic.name))
        ),
        *cloud.lite.topics.registry.in_project(project and project_number(project)),
    ]
    sources = await paced(source for topic in topics for source in _sources(cloud, topic, wanted))
    return await _page("messages", topics, sources, wanted)


async def _page(
    listing: str, topics: list[Topic | LiteTopic], sources: list[Source], wanted: Wanted
) -> TopicPage:
    found = (
        (place, TopicMessage(topic=source.topic, **fields_of(message, wanted.max_data_bytes)))
        async for place, source, message in scan(listing, sources, wanted)
    )
    messages, token = await take_page(listing, found, wanted.size)
    # Counted last, so that they include what was dropped during the listing.
    counts = await paced(map(counts_of, topics))
    return TopicPage(
        messages=messages,
        next_page_token=token,
        total=sum(total for total, _ in counts),
        dropped=sum(dropped for _, dropped in counts),
    )


def _sources(
    cloud: Cloud,
    topic: Topic | LiteTopic,
    wanted: Wanted,
    partition: int | None = None,
    offset: int | None = None,
) -> list[Source]:
    if isinstance(topic, Topic):
        return [Source(topic.name, topic.log.id, partial(_read, topic.log, bool(wanted.search)))]
    name = cloud.lite.projects.by_id(topic.name)
    return [source_of(name, each, offset) for each in partitions_of(topic, partition)]


def _read(
    log: TopicLog, everything: bool, start_id: int | None, search: Search, newest_first: bool
) -> Iterator[Iterable[tuple[int, Parsed]]]:
    for page in log.recent.pages(
        start_id, search.may_match, newest_first=newest_first, everything=everything
    ):
        yield ((message_id, parse(record)) for message_id, record in page)
