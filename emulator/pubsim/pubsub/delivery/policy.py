"""The part of a subscription's settings that delivery consults, as plain values."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import NamedTuple

from pubsim import wire
from pubsim.core import times

Filter = Callable[[Mapping[str, str]], bool]
"""Whether a message with these attributes matches."""


class Policy(NamedTuple):
    pulled: bool
    """By clients, and not by a sink."""
    ack_deadline_seconds: int
    ordered: bool
    exactly_once: bool
    max_attempts: int
    """0 without a dead-letter policy."""
    min_backoff_ns: int
    max_backoff_ns: int
    retention_ns: int
    filter_text: str

    @classmethod
    def of(cls, config: wire.pubsub.Subscription, *, pulled: bool) -> Policy:
        return cls(
            pulled=pulled,
            ack_deadline_seconds=config.ack_deadline_seconds,
            ordered=config.enable_message_ordering,
            exactly_once=config.enable_exactly_once_delivery,
            max_attempts=config.dead_letter_policy.max_delivery_attempts,
            min_backoff_ns=times.nanoseconds(config.retry_policy.minimum_backoff),
            max_backoff_ns=times.nanoseconds(config.retry_policy.maximum_backoff),
            # A topic's retention keeps its whole window available to every subscription.
            retention_ns=max(
                times.nanoseconds(config.message_retention_duration),
                times.nanoseconds(config.topic_message_retention_duration),
            ),
            filter_text=config.filter,
        )

    def backoff_ns(self, failures: int) -> int:
        """Google does not publish the factor; doubling is a guess."""
        return min(self.min_backoff_ns << min(failures - 1, 62), self.max_backoff_ns)
