"""Lets long work share the event loop with other clients."""

import asyncio
import time

# A call takes several turns of the loop, and waits for a slice in each.
_SLICE_SECONDS = 0.002


class Pacer:
    def __init__(self) -> None:
        self._slice_ends = time.monotonic() + _SLICE_SECONDS

    @property
    def due(self) -> bool:
        return time.monotonic() >= self._slice_ends

    async def pause(self) -> None:
        await asyncio.sleep(0)
        self._slice_ends = time.monotonic() + _SLICE_SECONDS
