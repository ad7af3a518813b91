"""What a subscription holds, and why each message is there."""

import itertools
from collections.abc import AsyncIterator
from typing import Annotated

from pydantic import Field

from pubsim.control.bodies import Body
from pubsim.control.views.messages import Message, fields_of, parse
from pubsim.control.views.paging import Place, Wanted, place_in, take_page
from pubsim.control.views.search import Search
from pubsim.core import times
from pubsim.pubsub.delivery import EXPLAINED_AT_LEAST, Peeked, State
from pubsim.pubsub.resources.subscription import Subscription

_SAMPLE_DATA_BYTES = 200


class Standing(Body):
    state: str
    reason: str
    until: Annotated[str | None, Field(description="When the lease or the backoff ends.")] = None
    attempts: Annotated[int, Field(description="Deliveries so far.")]


class HeldMessage(Standing, Message):
    pass


class MessagePage(Body):
    messages: list[HeldMessage]
    next_page_token: str | None
    backlog_size: int


class Reason(Body):
    state: str
    reason: str
    count: int


class BacklogSummary(Body):
    subscription: str
    topic: str
    count: int
    reasons: Annotated[
        list[Reason], Field(description=f"For the oldest {EXPLAINED_AT_LEAST} messages at least.")
    ]
    messages: Annotated[list[HeldMessage], Field(description="The oldest few, with their data cut short.")]


def standing_of(peeked: Peeked) -> Standing:
    return Standing(
        state=peeked.state,
        reason=peeked.reason,
        until=None if peeked.until_ns is None else times.rfc3339(peeked.until_ns),
        attempts=peeked.failures + (peeked.state in (State.LEASED, State.ACKED_EARLY)),
    )


def summary_of(subscription: Subscription, sample_size: int) -> BacklogSummary:
    counts = subscription.backlog.reasons()
    sample = itertools.islice(itertools.chain.from_iterable(subscription.backlog.peek()), sample_size)
    return BacklogSummary(
        subscription=subscription.name,
        topic=subscription.config.topic,
        count=subscription.backlog.count,
        reasons=[
            Reason(state=state, reason=why, count=count) for (state, why), count in counts.most_common()
        ],
        messages=[_held(peeked, _SAMPLE_DATA_BYTES) for peeked in sample],
    )


async def page_of(subscription: Subscription, wanted: Wanted, state: State | None = None) -> MessagePage:
    resume = place_in(wanted.token, subscription.name)
    found = (
        (Place(0, peeked.message_id), _held(peeked, wanted.max_data_bytes))
        async for peeked in matches(subscription, state, wanted.search, resume.position - 1 if resume else 0)
    )
    messages, next_token = await take_page(subscription.name, found, wanted.size)
    return MessagePage(messages=messages, next_page_token=next_token, backlog_size=subscription.backlog.count)


async def matches(
    subscription: Subscription, state: State | None, text: str, after_id: int
) -> AsyncIterator[Peeked]:
    search = Search(text)
    for page in subscription.backlog.peek(after_id, state, search.may_match if text else None):
        # The backlog may change during a pause.
        for peeked in list(page):
            if await search.matches(parse(peeked.record)):
                yield peeked
        await search.pace()


def _held(peeked: Peeked, max_data_bytes: int | None) -> HeldMessage:
    return HeldMessage(**fields_of(parse(peeked.record), max_data_bytes), **vars(standing_of(peeked)))
