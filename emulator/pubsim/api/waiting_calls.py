"""The unary calls that are waiting for their answers, so that a shutdown can answer them all."""

from pubsim.api.awaiting import settled
from pubsim.core.deferred import Deferred
from pubsim.core.errors import try_again


def give_up(result: Deferred[bytes]) -> None:
    """An abandoned Pull answers that it has nothing; any other call is to be tried again."""
    result.abandon()
    if not result.done:
        result.fail(try_again())


class WaitingCalls:
    def __init__(self) -> None:
        self._results: set[Deferred[bytes]] = set()

    async def wait_for(self, result: Deferred[bytes]) -> bytes:
        self._results.add(result)
        try:
            return await settled(result)
        finally:
            self._results.discard(result)

    def end_all(self) -> None:
        for result in list(self._results):
            give_up(result)
