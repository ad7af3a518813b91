"""A topic's publishes as server-sent events."""

import asyncio
import json
from collections.abc import AsyncGenerator, Iterator
from contextlib import aclosing
from itertools import islice
from typing import Any

from starlette.responses import Response, StreamingResponse
from starlette.types import Receive, Scope, Send

from pubsim.control.pacing import Pacer
from pubsim.control.views.lite_messages import parse_records
from pubsim.control.views.messages import Message, Parsed, fields_of, parse
from pubsim.control.waiting import listening
from pubsim.core.registry import Registry
from pubsim.lite.resources.topic import Topic as LiteTopic
from pubsim.pubsub.delivery import Published
from pubsim.pubsub.resources.topic import Topic
from pubsim.storage.batch import Batch
from pubsim.storage.spill import joined_records

MAX_BUFFERED_BYTES = 16 << 20
_BYTES_PER_RECORD = 64
_EVENTS_PER_WRITE = 250
_HEADERS = {"content-type": "text/event-stream", "cache-control": "no-store"}


class TailResponse(Response):
    def __init__(
        self, topics: Registry[Any], topic: Topic | LiteTopic, max_data_bytes: int | None, name: str = ""
    ) -> None:
        """`name` is for Lite, whose own names have the project's number."""
        super().__init__()
        self._topics = topics
        self._topic = topic
        self._name = name or topic.name
        self._gone = False
        self._max_data_bytes = max_data_bytes
        self._news = asyncio.Event()
        self._buffered: list[Iterator[Parsed]] = []
        self._buffered_bytes = 0
        self._skipped = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if isinstance(self._topic, Topic):
            self._topic.log.used = True
            publishes = listening(self._published, self._topic.log.on_published)
        else:
            publishes = listening(self._published_in_lite, self._topic.on_published)
        with publishes, listening(self._topic_changed, self._topics.on_changed):
            self._topic_changed()
            # Starlette watches for the reader's leaving only because our server declares ASGI 2.3.
            async with aclosing(self._events()) as events:
                await StreamingResponse(events, headers=_HEADERS)(scope, receive, send)

    def _published(self, published: Published) -> None:
        self._buffer(_parsed(published), len(published.ids), published.size_bytes)

    def _published_in_lite(self, partition: int, batch: Batch) -> None:
        joined = joined_records(batch, 0, len(batch.records))
        self._buffer(parse_records(partition, joined), len(batch.records), len(joined))

    def _buffer(self, messages: Iterator[Parsed], count: int, size_bytes: int) -> None:
        if self._buffered_bytes >= MAX_BUFFERED_BYTES:
            self._skipped += count
        else:
            self._buffered.append(messages)
            self._buffered_bytes += size_bytes + _BYTES_PER_RECORD * count
        self._news.set()

    def _topic_changed(self, *_: object) -> None:
        if self._topics.find(self._topic.name) is not self._topic:
            self._gone = True
            self._news.set()

    async def _events(self) -> AsyncGenerator[str]:
        yield _event("ready", topic=self._name)
        while self._buffered or not self._gone:
            await self._news.wait()
            self._news.clear()
            batches, skipped = self._buffered, self._skipped
            self._buffered, self._buffered_bytes, self._skipped = [], 0, 0
            pacer = Pacer()
            for messages in batches:
                while text := "".join(map(self._message_event, islice(messages, _EVENTS_PER_WRITE))):
                    yield text
                    if pacer.due:
                        await pacer.pause()
            if skipped:
                yield _event("skipped", count=skipped)
        yield _event("end", reason="the topic was deleted")

    def _message_event(self, parsed: Parsed) -> str:
        message = Message(**fields_of(parsed, self._max_data_bytes))
        return f"data: {message.model_dump_json(by_alias=True, exclude_none=True)}\n\n"


def _parsed(published: Published) -> Iterator[Parsed]:
    """A generator, so that the publisher does not wait for the work."""
    yield from map(parse, published.records())


def _event(kind: str, **fields: object) -> str:
    return f"event: {kind}\ndata: {json.dumps(fields)}\n\n"
