"""Acknowledge and ModifyAckDeadline, whether they come as calls or on a stream."""

from __future__ import annotations

from collections.abc import Sequence

from pubsim import wire
from pubsim.core.calls import Call
from pubsim.core.deferred import Eventually, then
from pubsim.core.errors import Aborted, InvalidArgument, error_info, too_big
from pubsim.pubsub.client_libraries import Client, client_name, client_of, splits_acks_by_size
from pubsim.pubsub.config.subscription import MAX_ACK_DEADLINE_SECONDS, invalid_ack_deadline
from pubsim.pubsub.delivery import Receipt, Refused
from pubsim.pubsub.resources.subscription import Subscription
from pubsim.storage.journal import Journal

MAX_REQUEST_BYTES = 512 * 1024
MAX_ACK_IDS = MAX_REQUEST_BYTES // 187
"""Production's IDs have 184 characters or more, and 3 bytes of framing. Ours are shorter, for speed."""

_INVALID_IDS = (
    "Some acknowledgement ids in the request were invalid. This could be because the "
    "acknowledgement ids have expired or the acknowledgement ids were malformed."
)


def check_deadline(seconds: int) -> None:
    if not 0 <= seconds <= MAX_ACK_DEADLINE_SECONDS:
        raise invalid_ack_deadline(seconds, 0)


def acknowledge(
    subscription: Subscription, ack_ids: Sequence[str], journal: Journal, call: Call
) -> Eventually[None]:
    subscription.check_attached()
    receipts = _parse(subscription, ack_ids, call)
    exactly_once = subscription.backlog.policy.exactly_once
    if exactly_once and len(ack_ids) > (client := client_of(call)).max_named_ids:
        _check_refusal_fits(subscription, receipts, client)
    refused = subscription.backlog.ack(receipts, client_name(call))
    subscription.touch()
    return then(journal.commit_patiently(), lambda _: _report(refused, call)) if exactly_once else None


def modify_ack_deadline(
    subscription: Subscription, request: wire.pubsub.ModifyAckDeadlineRequest, call: Call
) -> None:
    subscription.check_pullable()
    check_deadline(request.ack_deadline_seconds)
    receipts = _parse(subscription, request.ack_ids, call)
    refused = subscription.backlog.extend(receipts, request.ack_deadline_seconds)
    subscription.touch()
    _report(refused, call)


def _parse(subscription: Subscription, ack_ids: Sequence[str], call: Call) -> list[Receipt]:
    if not ack_ids:
        raise InvalidArgument("You have not specified an ack ID in the request.")
    if len(ack_ids) > MAX_ACK_IDS and not splits_acks_by_size(call):
        raise too_big(
            MAX_REQUEST_BYTES,
            f"In production, {len(ack_ids)} ack IDs take more than that. Send 1000 at a time.",
        )
    return subscription.backlog.parse_ack_ids(ack_ids)


def _check_refusal_fits(subscription: Subscription, receipts: list[Receipt], client: Client) -> None:
    """A refusal that names no ID is read as true of all, so it must come before any takes effect."""
    backlog = subscription.backlog
    if not client.fails_unnamed_ids and (stale := backlog.count_stale(receipts)) > client.max_named_ids:
        backlog.stats.refused_ack_ids += stale
        raise InvalidArgument(
            f"{_INVALID_IDS} {stale} are too many to name, so no message in the request was acknowledged."
        )


def _report(refused: Refused, call: Call) -> None:
    invalid, unordered = refused.invalid, refused.unordered
    if not (invalid or unordered):
        return
    client = client_of(call)
    if (excess := len(invalid) + len(unordered) - client.max_named_ids) > 0:
        if len(unordered) > (client.max_named_ids if client.fails_unnamed_ids else 0):
            # The client repeats the request, which is harmless for the IDs that took effect.
            raise Aborted("Too many acknowledgements came ahead of earlier messages. Please try again.")
        if not client.fails_unnamed_ids:
            raise InvalidArgument(f"{_INVALID_IDS} {len(invalid)} are too many to name.")
        # The latest, so that a client which goes on with the others skips no message before them.
        invalid = invalid[excess:]
    failures = dict.fromkeys(invalid, "PERMANENT_FAILURE_INVALID_ACK_ID")
    failures.update(dict.fromkeys(unordered, "TRANSIENT_FAILURE_UNORDERED_ACK_ID"))
    raise InvalidArgument(
        _INVALID_IDS, info=error_info("EXACTLY_ONCE_ACKID_FAILURE", "pubsub.googleapis.com", failures)
    )
