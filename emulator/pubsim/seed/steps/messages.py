"""First messages. A topic is given each of them once, however often the seed is applied."""

from __future__ import annotations

import hashlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from pubsim import wire
from pubsim.api.awaiting import settled
from pubsim.control.pacing import pausing
from pubsim.core.errors import ApiError, Code, too_large
from pubsim.lite.export.messages import partition_for_key
from pubsim.lite.partitions.messages import Messages
from pubsim.lite.partitions.partition import Partition
from pubsim.lite.resources.topic import Topic as LiteTopic
from pubsim.lite.streams.publish import MAX_BATCH_BYTES
from pubsim.pubsub.messages import MAX_MESSAGES, Publication
from pubsim.pubsub.resources.topic import Topic
from pubsim.seed.files.document import Position, SeedError
from pubsim.seed.steps.base import Phase, Run, Step, find, is_lite

_BATCH_BYTES = 1 << 20


class FirstMessage(NamedTuple):
    record: bytes
    key: str
    partition: int | None
    number: int
    digest: str
    position: Position


@dataclass(kw_only=True)
class MessagesStep(Step):
    phase = Phase.MESSAGES

    messages: list[FirstMessage] = field(default_factory=list)
    _repeats: Counter[bytes] = field(default_factory=Counter)

    def add(
        self,
        message: wire.pubsub.PubsubMessage | wire.lite.PubSubMessage,
        key: str,
        partition: int | None,
        position: Position,
    ) -> None:
        record = message.SerializeToString(deterministic=True)
        content = b"%a %b" % (partition, record)
        self._repeats[content] += 1
        digest = hashlib.sha256(b"%d %b" % (self._repeats[content], content)).hexdigest()[:20]
        self.messages.append(FirstMessage(record, key, partition, len(self.messages), digest, position))
        self.declared = hashlib.sha256(f"{self.declared} {digest}".encode()).hexdigest()

    async def apply(self, run: Run) -> None:
        run.require(self.name, self.position)
        topic = find(run.cloud, self.name)
        before = run.published.get(self.name, {})
        had = set(before["digests"] if before.get("id") == topic_id(topic) else ())
        if all(message.digest in had for message in self.messages):
            return
        # On a full disk, the messages fit only after the reset that came before them is saved.
        await settled(run.cloud.journal.commit_patiently())
        digests = list(had)
        try:
            async for route, batch in pausing(self._batches(topic, had)):
                await self._publish(run, topic, route, batch)
                digests += (message.digest for message in batch)
        finally:
            run.published[self.name] = {"id": topic_id(topic), "digests": digests}

    def _batches(self, topic: Any, had: set[str]) -> Iterator[tuple[object, list[FirstMessage]]]:
        batch: list[FirstMessage] = []
        size, route = 0, None
        for message in (message for message in self.messages if message.digest not in had):
            own_route = _partition(topic, message) if is_lite(self.name) else message.key
            size += len(message.record)
            if batch and (own_route != route or size > _BATCH_BYTES or len(batch) == MAX_MESSAGES):
                yield route, batch
                batch, size = [], len(message.record)
            route = own_route
            batch.append(message)
        if batch:
            yield route, batch

    async def _publish(self, run: Run, topic: Any, route: object, batch: list[FirstMessage]) -> None:
        records = [message.record for message in batch]
        try:
            if is_lite(self.name):
                await _append(topic.partition(route), records)
            else:
                await settled(run.cloud.pubsub.topics.publish(Publication.of(self.name, records)))
        except ApiError as error:
            if len(batch) == 1 or error.code not in (Code.INVALID_ARGUMENT, Code.FAILED_PRECONDITION):
                raise _mistake(batch[0], error) from None
            # Halving finds the message to blame.
            for half in (batch[: len(batch) // 2], batch[len(batch) // 2 :]):
                await self._publish(run, topic, route, half)


def topic_id(topic: Topic | LiteTopic) -> int:
    """A topic that was deleted and made again has another, and so gets its messages anew."""
    return topic.id if isinstance(topic, LiteTopic) else topic.log.id


def _mistake(message: FirstMessage, error: ApiError) -> SeedError:
    detail = error.info.metadata.get("message") if error.info else None
    return message.position.error(detail or error.message, error.code)


def _partition(topic: LiteTopic, message: FirstMessage) -> int:
    """As Google's clients choose: by the key's hash, and with no key in turn."""
    if message.partition is not None:
        return message.partition
    count = len(topic.partitions)
    return partition_for_key(message.key.encode(), count) if message.key else message.number % count


async def _append(partition: Partition, records: list[bytes]) -> None:
    """Not by a stream, which would slow a reset to the topic's capacity."""
    if (size := sum(map(len, records))) > MAX_BATCH_BYTES:
        raise too_large("request_size", size, MAX_BATCH_BYTES)
    partition.topic.check_available()
    partition.check_writable()
    await settled(partition.append(Messages.measured(records)))
