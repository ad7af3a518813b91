"""Lets a coroutine wait for the rules' deferred results."""

import asyncio
from typing import TypeVar

from pubsim.core.deferred import Deferred, Eventually

T = TypeVar("T")


async def settled(result: Eventually[T]) -> T:
    """Cancelling the task abandons the result."""
    if not isinstance(result, Deferred):
        return result
    done = asyncio.Event()
    result.listen(lambda _: done.set(), lambda _: done.set())
    try:
        await done.wait()
    finally:
        result.abandon()
    if result.error is not None:
        raise result.error
    value: T = result.value
    return value
