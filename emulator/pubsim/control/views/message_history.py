"""One message's life: its recorded events, joined to where it stands now."""

from typing import Annotated, Literal

from pydantic import Field

from pubsim.control.bodies import Body
from pubsim.control.pacing import paced, pausing
from pubsim.control.views.backlogs import Standing, standing_of
from pubsim.control.views.messages import Message, fields_of, parse
from pubsim.core import times
from pubsim.core.errors import NotFound
from pubsim.pubsub.config.filters import failing_clause
from pubsim.pubsub.delivery import FINAL_KINDS, NO_MATCH, Event, EventKind
from pubsim.pubsub.resources.topic import Topic
from pubsim.pubsub.service import PubSub


class MessageEvent(Body):
    time: str
    kind: EventKind
    resource: str
    reason: str
    client: Annotated[str | None, Field(description="Who took, acked or failed it.")]
    count: Annotated[int, Field(description="How often it happened. The reason and client are the last's.")]
    last_time: str | None
    linked_message_id: Annotated[
        str | None,
        Field(description="Its dead letter or sent-back copy; for those, the original."),
    ]


class SubscriptionStanding(Standing):
    subscription: str


class MessageHistory(Body):
    message_id: str
    topic: str
    message: Annotated[Message | None, Field(description="While it is recent or stored.")]
    events: list[MessageEvent]
    incomplete: Annotated[
        Literal["restart", "limit"] | None,
        Field(description="Why some events are missing: they came before a restart, or made way for newer."),
    ]
    subscriptions: list[SubscriptionStanding]


async def history_of(pubsub: PubSub, message_id: int, max_data_bytes: int | None) -> MessageHistory:
    async for topic in pausing(pubsub.topics_with_messages()):
        record, events = topic.log.recent.find(message_id), topic.log.history.of_message(message_id)
        if record is not None or events:
            break
    else:
        raise NotFound(f"Message {message_id} is not stored, and no recent event is about it.")
    message = None if record is None else Message(**fields_of(parse(record), max_data_bytes))
    present = _present(topic, message_id)
    events = await paced(_with_clause(event, message) for event in _one_publish(events))
    standings = _departures(events) | present
    return MessageHistory(
        message_id=str(message_id),
        topic=topic.name,
        message=message,
        events=await paced(map(_shown, events)),
        incomplete=topic.log.history.why_incomplete(message_id, events),
        subscriptions=[
            SubscriptionStanding(subscription=name, **vars(standings[name])) for name in sorted(standings)
        ],
    )


def _one_publish(events: list[Event]) -> list[Event]:
    """Where a copy came from is recorded once it is stored, which may be after its first delivery."""
    publishes = [event for event in events if event.kind is EventKind.PUBLISHED]
    if len(publishes) < 2:
        return events
    reason = "; ".join(event.reason for event in reversed(publishes) if event.reason)
    merged = publishes[0]._replace(reason=reason, linked_id=publishes[-1].linked_id)
    return [merged, *(event for event in events if event.kind is not EventKind.PUBLISHED)]


def _with_clause(event: Event, message: Message | None) -> Event:
    if message is None or event.kind is not EventKind.FILTERED or not event.reason.startswith(NO_MATCH):
        return event
    clause = failing_clause(event.reason.removeprefix(NO_MATCH), message.attributes)
    return event._replace(reason=f"{NO_MATCH}{clause} is false")


def _shown(event: Event) -> MessageEvent:
    return MessageEvent(
        time=times.rfc3339(event.time_ns),
        kind=event.kind,
        resource=event.resource,
        reason=event.reason,
        client=event.client or None,
        count=event.times,
        last_time=times.rfc3339(event.last_time_ns) if event.last_time_ns and event.times > 1 else None,
        linked_message_id=None if event.linked_id is None else str(event.linked_id),
    )


def _departures(events: list[Event]) -> dict[str, Standing]:
    """For each subscription whose last word on the message was to let it go."""
    standings: dict[str, Standing] = {}
    deliveries: dict[str, int] = {}
    for event in events:
        name = event.resource
        deliveries[name] = deliveries.get(name, 0) + event.times * (event.kind is EventKind.DELIVERED)
        if event.kind in FINAL_KINDS:
            standings[name] = Standing(state=event.kind, reason=event.reason, attempts=deliveries[name])
        elif event.kind is not EventKind.FAULT:
            standings.pop(name, None)
    return standings


def _present(topic: Topic, message_id: int) -> dict[str, Standing]:
    found = ((each.name, each.backlog.find(message_id)) for each in topic.subscriptions.unsorted())
    return {name: standing_of(peeked) for name, peeked in found if peeked}
