"""Runs a subscription's transforms on leased messages, just before they go out.

The stored message is untouched, so a corrected function also mends the backlog. One round takes
only as many messages as a moment's work gets through, and the rest wait again: otherwise a slow
function would outlast their leases, and go on long after its subscription had gone.
"""

import itertools
from bisect import bisect_right
from collections.abc import Callable, Sequence

from pubsim.core import times
from pubsim.core.deferred import attempt
from pubsim.core.errors import ApiError
from pubsim.pubsub.delivery.consumer import Delivery, backoff_ns
from pubsim.pubsub.delivery.log.history import EventKind
from pubsim.pubsub.delivery.receipts import Receipt, merged
from pubsim.pubsub.delivery.state.lifecycle import Lifecycle, Nack
from pubsim.pubsub.transforms.javascript import Outcome
from pubsim.pubsub.transforms.service import Pipeline
from pubsim.pubsub.transforms.steps import FAILURE_CAUSE, size_of

# Short, since nothing ends the wait when the function is corrected.
_LONGEST_BACKOFF_NS = 10 * times.SECOND
# Transforms may grow a response this far, which is within the 4 MiB that clients accept.
_MAX_GROWN_BYTES = 4_000_000


def transform_deliveries(
    lifecycle: Lifecycle,
    pipeline: Pipeline,
    deliveries: list[Delivery],
    done: Callable[[list[Delivery]], object],
) -> None:
    """Calls `done` with what is left: a dropped message is acked, and a failed one nacked."""
    receipts = [receipt for delivery in deliveries for receipt in delivery.receipts()]
    records = [record for delivery in deliveries for record in delivery.records]

    def apply(outcomes: Sequence[Outcome]) -> None:
        totals = list(itertools.accumulate(map(size_of, outcomes)))
        count = max(bisect_right(totals, max(_MAX_GROWN_BYTES, sum(map(len, records)))), 1)
        lifecycle.release(receipts[count:], "it waits for the next round of transforms")
        _settle(lifecycle, dict(zip(receipts[:count], outcomes, strict=False)))
        results = (outcome if isinstance(outcome, bytes) else b"" for outcome in outcomes)
        for delivery in deliveries:
            delivery.bodies = list(itertools.islice(results, len(delivery.indexes)))
        done(lifecycle.still_leased(deliveries))

    def run(count: int) -> None:
        def failed(error: ApiError) -> None:
            if error.blames_input and count > 1:
                # The rest wait for the next round, until the one to blame is first and alone.
                run(count // 2)
            else:
                apply([error] * count)

        attempt(lambda: pipeline.apply_to_first(records[:count]), apply, failed)

    run(len(records))


def _settle(lifecycle: Lifecycle, outcomes: dict[Receipt, Outcome]) -> None:
    failed: dict[tuple[str, int], list[Receipt]] = {}
    for receipt, outcome in outcomes.items():
        if isinstance(outcome, ApiError):
            # Without a pause, a function that always throws would keep the server busy for ever.
            delay_ns = backoff_ns(lifecycle.failures(receipt), _LONGEST_BACKOFF_NS)
            failed.setdefault((outcome.message, delay_ns), []).append(receipt)
    for receipt in merged(receipt for receipt, outcome in outcomes.items() if outcome is None):
        if mask := lifecycle.flights.leased_under(receipt):
            segment = lifecycle.queue.entries[receipt.segment_id].segment
            lifecycle.discard(segment, mask, EventKind.FILTERED, "a transform dropped it")
    lifecycle.nack(
        Nack(receipt, FAILURE_CAUSE + reason, delay_ns)
        for (reason, delay_ns), group in failed.items()
        for receipt in merged(group)
    )
