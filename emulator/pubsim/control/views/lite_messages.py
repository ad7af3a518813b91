"""Lite's messages and backlogs, in the shapes that the control API has for Pub/Sub's."""

from collections.abc import Iterable, Iterator
from functools import partial

from pubsim.control.views.backlogs import BacklogSummary, HeldMessage, MessagePage, Reason
from pubsim.control.views.messages import LiteMessage, Parsed, fields_of
from pubsim.control.views.paging import Source, Wanted, scan, take_page
from pubsim.control.views.search import Search
from pubsim.core import times
from pubsim.lite.partitions.messages import sequenced
from pubsim.lite.partitions.partition import Partition
from pubsim.lite.partitions.queries import read_pages
from pubsim.lite.resources.subscription import Subscription
from pubsim.lite.resources.subscription_config import ExportState
from pubsim.lite.resources.topic import Topic
from pubsim.lite.service import Lite
from pubsim.lite.status import EXPORT_HALTS, subscription_status
from pubsim.pubsub.delivery import State


def parse_records(partition: int, joined: bytes) -> Iterator[LiteMessage]:
    """Keys and values are bytes in Lite, and an attribute may have several values."""
    for each in sequenced(joined):
        message, offset = each.message, each.cursor.offset
        yield LiteMessage(
            message_id=f"{partition}:{offset}",
            data=message.data,
            attributes={key: _text(b",".join(given.values)) for key, given in message.attributes.items()},
            ordering_key=_text(message.key),
            publish_time=each.publish_time,
            partition=partition,
            offset=offset,
            event_time=times.nearest_rfc3339(message.event_time) if message.HasField("event_time") else None,
        )


def source_of(name: str, partition: Partition, offset: int | None) -> Source:
    """`offset` is where to begin."""
    return Source(name, partition.log.id, partial(_read, partition), offset)


def partitions_of(topic: Topic, number: int | None) -> list[Partition]:
    return topic.partitions if number is None else [topic.partition(number)]


async def lite_page_of(
    subscription: Subscription, wanted: Wanted, state: State | None = None, partition: int | None = None
) -> MessagePage:
    """The backlog is the messages after the committed cursors."""
    name, partitions = subscription.name, partitions_of(subscription.live_topic(), partition)
    standings = {each.log.id: _standing(subscription, each.number) for each in partitions}
    sources = [
        source_of(name, each, subscription.next_unread(each.number))
        for each in partitions
        if state in (None, standings[each.log.id][0])
    ]

    def held(source: Source, message: Parsed) -> HeldMessage:
        state, why = standings[source.log_id]
        return HeldMessage(**fields_of(message, wanted.max_data_bytes), state=state, reason=why, attempts=0)

    found = ((place, held(source, message)) async for place, source, message in scan(name, sources, wanted))
    messages, next_token = await take_page(name, found, wanted.size)
    backlog_size = sum(subscription.backlog_counts())
    return MessagePage(messages=messages, next_page_token=next_token, backlog_size=backlog_size)


def lite_summary_of(lite: Lite, subscription: Subscription) -> BacklogSummary:
    status, reasons = subscription_status(lite, subscription), []
    for cursor in status.partitions:
        if count := cursor.backlog_messages:
            state, why = _standing(subscription, cursor.partition)
            reasons.append(Reason(state=state, reason=f"partition {cursor.partition}: {why}", count=count))
    return BacklogSummary(
        subscription=status.name,
        topic=status.topic,
        count=status.backlog_messages,
        reasons=reasons,
        messages=[],
    )


def _standing(subscription: Subscription, partition: int) -> tuple[State, str]:
    if (outage := subscription.live_topic().placement.outage()) is not None:
        return State.BLOCKED, outage.message
    if (export := subscription.export) is not None:
        waiting = "its export is paused" if export.state is ExportState.PAUSED else "not yet exported"
        return State.AVAILABLE, EXPORT_HALTS.get(export.state, waiting)
    if partition in subscription.readers:
        return State.AVAILABLE, "its subscriber has not committed that far"
    return State.AVAILABLE, "no subscriber is reading"


def _read(
    partition: Partition, start: int | None, search: Search, newest_first: bool
) -> Iterator[Iterable[tuple[int, LiteMessage]]]:
    for offsets, joined in read_pages(partition, start, newest_first=newest_first):
        messages = list(parse_records(partition.number, joined)) if search.may_match(joined, offsets) else []
        yield [(message.offset, message) for message in messages][:: -1 if newest_first else 1]


def _text(value: bytes) -> str:
    return value.decode(errors="backslashreplace")
