"""How a control call that changes stored state treats the journal, as the dispatcher does for an RPC."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from pubsim.api.awaiting import settled
from pubsim.cloud import Cloud


@asynccontextmanager
async def saving(cloud: Cloud) -> AsyncIterator[None]:
    """Refuses the change while commits are failing, and ends once it would survive a crash."""
    cloud.journal.check_writable()
    yield
    await settled(cloud.journal.commit_patiently())
