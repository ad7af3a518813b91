"""Runs a subscription's transforms on leased messages, just before they go out.

The stored message is untouched, so a corrected function also mends the backlog.
"""

from collections.abc import Callable, Sequence

from pubsim.core import times
from pubsim.core.deferred import attempt
from pubsim.core.errors import ApiError
from pubsim.pubsub.backlog import Backlog
from pubsim.pubsub.consumer import Delivery
from pubsim.pubsub.history import EventKind
from pubsim.pubsub.transforms import Outcome, Pipeline

# Without a pause, a function that always throws would keep the server busy for ever.
_RETRY_AFTER_NS = 100 * times.MILLISECOND


def transform_deliveries(
    backlog: Backlog, pipeline: Pipeline, deliveries: list[Delivery], done: Callable[[list[Delivery]], object]
) -> None:
    """Calls `done` with what is left: a dropped message is acked, and a failed one nacked."""
    messages = [message for delivery in deliveries for message in delivery.messages()]

    def apply(outcomes: Sequence[Outcome]) -> None:
        for (receipt, _, _), outcome in reversed(list(zip(messages, outcomes, strict=True))):
            if isinstance(outcome, ApiError):
                backlog.nack(receipt, f"a transform failed: {outcome.message}", _RETRY_AFTER_NS)
            elif outcome is None and backlog.leased_under(receipt):
                entry = backlog.entries[receipt.first_offset]
                backlog.discard(entry, receipt.mask, EventKind.FILTERED, "a transform dropped it")
        kept, start = [], 0
        for delivery in deliveries:
            end = start + len(delivery.indexes)
            delivery.records = [
                outcome if isinstance(outcome, bytes) else b"" for outcome in outcomes[start:end]
            ]
            leased = backlog.leased_under(delivery.receipt)
            if positions := [
                position for position, index in enumerate(delivery.indexes) if leased >> index & 1
            ]:
                kept.append(delivery.only(positions))
            start = end
        done(kept)

    records = [message.record for message in messages]
    attempt(lambda: pipeline.apply(records), apply, lambda error: apply([error] * len(records)))
