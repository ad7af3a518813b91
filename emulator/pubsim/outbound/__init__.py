"""What leaves the process: pushes, objects in buckets and rows in tables.

This module is on the start-up path, so each part is imported when something first needs it.
"""

from collections import deque
from functools import cached_property
from typing import TYPE_CHECKING

from pubsim.cloud import Cloud
from pubsim.core import wire
from pubsim.outbound.push.exchange import OpenEndpoint
from pubsim.outbound.sink import Sink
from pubsim.pubsub.subscription import Subscription

if TYPE_CHECKING:
    from pubsim.outbound.push.pusher import Attempt
    from pubsim.outbound.push.tokens import Tokens

ATTEMPTS_KEPT = 100


class Outbound:
    def __init__(self, cloud: Cloud, open_endpoint: OpenEndpoint | None = None) -> None:
        """Tests without sockets pass their own endpoints."""
        self._cloud = cloud
        self._open_endpoint = open_endpoint
        self._sinks: dict[str, tuple[object, Sink]] = {}
        self._attempts: dict[str, deque[Attempt]] = {}
        subscriptions = cloud.pubsub.subscriptions.registry
        subscriptions.on_changed.append(self._follow)
        for subscription in subscriptions.unsorted():
            self._follow(subscription.name, subscription)

    @cached_property
    def tokens(self) -> "Tokens":
        from pubsim.outbound.push.tokens import Tokens

        return Tokens(self._cloud.runtime, self._cloud.journal)

    def push_attempts(self, name: str) -> "list[Attempt]":
        """The latest first."""
        self._cloud.pubsub.subscriptions.get(name)
        return list(reversed(self._attempts.get(name, ())))

    async def close(self) -> None:
        for _, sink in self._sinks.values():
            sink.abort()

    def _follow(self, name: str, subscription: Subscription | None) -> None:
        settings, sink = self._sinks.pop(name, (None, None))
        if subscription is None or subscription.config.detached:
            self._attempts.pop(name, None)
            if sink is not None:
                sink.abort()
            return
        wanted = _delivery_settings(subscription)
        if sink is not None and wanted == settings:
            self._sinks[name] = settings, sink
            sink.recheck()
            return
        if sink is not None:
            sink.stop()
        if (sink := self._new_sink(subscription)) is not None:
            self._sinks[name] = wanted, sink
            sink.start()

    def _new_sink(self, subscription: Subscription) -> Sink | None:
        kind = subscription.backlog.policy.kind
        if kind == "push_config":
            from pubsim.outbound.push.http_client import HttpEndpoint
            from pubsim.outbound.push.pusher import Pusher

            attempts = self._attempts.setdefault(subscription.name, deque(maxlen=ATTEMPTS_KEPT))
            open_endpoint = self._open_endpoint or HttpEndpoint
            return Pusher(self._cloud.runtime, subscription, self.tokens, open_endpoint, attempts)
        return None


def _delivery_settings(subscription: Subscription) -> object:
    """A sink lasts as long as these stay the same."""
    kind, config = subscription.backlog.policy.kind, subscription.config
    return kind and (kind, config.ack_deadline_seconds, wire.copy(getattr(config, kind)))
