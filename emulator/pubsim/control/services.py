"""What a running server offers to its control routes and to seeds."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import Protocol

from pubsim.api.awaiting import settled
from pubsim.api.dispatch import Dispatcher
from pubsim.cloud import Cloud
from pubsim.connectors.service import Connectors
from pubsim.control.alerts.service import Alerts
from pubsim.control.chaos import Chaos
from pubsim.core.registry import Resource
from pubsim.core.runtime import Reset


class StartSeed(Protocol):
    def can_restore(self, resource: Resource) -> bool:
        """See `Reset.is_seeded`."""

    async def restore(self, reset: Reset) -> None:
        """Applies the start-up seed again."""


@dataclass(slots=True)
class Services:
    cloud: Cloud
    dispatcher: Dispatcher
    connectors: Connectors
    alerts: Alerts
    shut_down: Callable[[], object]
    seeder: StartSeed | None = None
    """Made for the first seed, so that a server with none does not import it."""
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    """Held by a seed, a reset or a move of the clock, since each lets other calls run meanwhile."""
    chaos: Chaos = field(init=False)

    def __post_init__(self) -> None:
        self.chaos = Chaos(self.cloud)


@asynccontextmanager
async def saving(cloud: Cloud, *, frees: bool = False) -> AsyncIterator[None]:
    """For a control call that changes stored state, as the dispatcher does for an RPC.

    Ends once the change would survive a crash. A full disk refuses it, unless it may free space.
    """
    if not frees:
        cloud.journal.check_writable()
    yield
    await settled(cloud.journal.commit_patiently())
