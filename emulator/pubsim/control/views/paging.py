"""Reads the messages of one log, or of many in turn, a page at a time."""

import re
from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from operator import attrgetter
from typing import NamedTuple, TypeVar

from pubsim.control.views.messages import Message, Parsed
from pubsim.control.views.search import Search
from pubsim.core.errors import InvalidArgument, excerpt
from pubsim.core.registry import page_token, read_page_token

_PAGE_BYTES = 4 << 20

M = TypeVar("M", bound=Message)


class Wanted(NamedTuple):
    size: int
    token: str = ""
    search: str = ""
    max_data_bytes: int | None = None
    newest_first: bool = False


class Place(NamedTuple):
    """Where a listing goes on: at this message ID or offset."""

    log_id: int
    position: int


class Source(NamedTuple):
    """A Pub/Sub topic, or a partition of a Lite one."""

    topic: str
    log_id: int
    read: Callable[[int | None, Search, bool], Iterator[Iterable[tuple[int, Parsed]]]]
    """From a position, or else from the end where it starts, and newest first or not."""
    start: int | None = None


def place_in(token: str, listing: str) -> Place | None:
    if not token:
        return None
    place = re.fullmatch(r".*/([0-9]{1,19})/([0-9]{1,19})", read_page_token(token, f"{listing}/"))
    if place is None:
        raise InvalidArgument(f"Invalid page token given (token={excerpt(token)}).")
    return Place(int(place[1]), int(place[2]))


async def scan(
    listing: str, sources: Iterable[Source], wanted: Wanted
) -> AsyncIterator[tuple[Place, Source, Parsed]]:
    """The messages that match, log by log in order of creation."""
    search, resume = Search(wanted.search), place_in(wanted.token, listing)
    for source in sorted(sources, key=attrgetter("log_id")):
        start = source.start
        if resume and source.log_id < resume.log_id:
            continue
        if resume and source.log_id == resume.log_id:
            start = resume.position if wanted.newest_first else max(resume.position, start or 0)
        for messages in source.read(start, search, wanted.newest_first):
            for position, message in messages:
                if await search.matches(message):
                    yield Place(source.log_id, position), source, message
            await search.pace()
        await search.pace()


async def take_page(
    listing: str, found: AsyncIterator[tuple[Place, M]], size: int
) -> tuple[list[M], str | None]:
    """The messages, and the token for the next page if there is one."""
    messages: list[M] = []
    shown_bytes = 0
    async for place, message in found:
        if len(messages) == size or shown_bytes >= _PAGE_BYTES:
            return messages, page_token(f"{listing}/{place.log_id}/{place.position}")
        messages.append(message)
        shown_bytes += len(message.data) + sum(map(len, (*message.attributes, *message.attributes.values())))
    return messages, None
