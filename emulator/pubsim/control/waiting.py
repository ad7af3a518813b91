"""Waits, in real time, for something to become true of a topic or a subscription."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Annotated, Any

from pydantic import Field

from pubsim.control.bodies import Body
from pubsim.core.errors import not_found
from pubsim.core.names import id_of
from pubsim.core.registry import Registry
from pubsim.core.runtime import Reset
from pubsim.core.signal import Signal

TIMED_OUT: dict[int | str, dict[str, Any]] = {504: {"description": "The time ran out."}}


class Wait(Body):
    timeout_seconds: Annotated[float, Field(ge=0, le=3600, strict=True, description="In real time.")] = 5


class WaitMessages(Wait):
    count: Annotated[int, Field(ge=1, strict=True)] = 1


@contextmanager
def listening(listener: Callable[..., None], *signals: Signal[*tuple[Any, ...]]) -> Iterator[None]:
    for signal in signals:
        signal.connect(listener)
    try:
        yield
    finally:
        for signal in signals:
            signal.disconnect(listener)


async def wait_until(
    before_reset: Signal[Reset],
    condition: Callable[[], bool],
    seconds: float,
    registry: Registry[Any],
    name: str,
    *signals: Signal[*tuple[Any, ...]],
) -> bool:
    """Whether the condition held in time; it is tested at each signal. Raises on a deletion or a reset."""
    resource, over = registry.find(name), asyncio.Event()

    def check(*_: object) -> None:
        if registry.find(name) is not resource or condition():
            over.set()

    def end_if_covered(reset: Reset) -> None:
        nonlocal resource
        if reset.covers(name):
            resource = object()
            over.set()

    with listening(check, registry.on_changed, *signals), listening(end_if_covered, before_reset):
        check()
        try:
            async with asyncio.timeout(seconds):
                await over.wait()
        except TimeoutError:
            check()
    if registry.find(name) is not resource:
        raise not_found(id_of(name))
    return over.is_set()
