"""Keeps a sink running for each push and export subscription, and an ingestion for each topic with one.

This module is on the start-up path, so each part is imported when something first needs it.
"""

from __future__ import annotations

import asyncio
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING

from pubsim import wire
from pubsim.cloud import Cloud
from pubsim.connectors.buckets import BUCKETS_TABLE, NOTIFICATIONS_TABLE
from pubsim.connectors.destinations import Destinations
from pubsim.core.deferred import Eventually, attempt
from pubsim.core.runtime import Reset
from pubsim.pubsub.config.sinks import BIGQUERY, CLOUD_STORAGE, PUSH
from pubsim.pubsub.resources.subscription import Subscription
from pubsim.pubsub.resources.topic import Topic

if TYPE_CHECKING:
    from pubsim.connectors.buckets.ingestion import Ingestions
    from pubsim.connectors.buckets.notifications import NotificationConfig, Notifications
    from pubsim.connectors.buckets.service import Buckets, StartWatch
    from pubsim.connectors.push.exchange import OpenEndpoint
    from pubsim.connectors.push.pusher import Attempt
    from pubsim.connectors.push.tokens import Tokens
    from pubsim.connectors.sink import Sink
    from pubsim.connectors.tables.service import Tables

ATTEMPTS_KEPT = 100
_CLOSING_SECONDS = 0.5


class Connectors:
    def __init__(
        self, cloud: Cloud, open_endpoint: OpenEndpoint | None = None, start_watch: StartWatch | None = None
    ) -> None:
        """Tests without an event loop pass their own endpoints and folder watch."""
        self._cloud = cloud
        self._open_endpoint = open_endpoint
        self._start_watch = start_watch
        self._sinks: dict[str, tuple[object, Sink]] = {}
        self._attempts: dict[str, deque[Attempt]] = {}
        self._ingestion_pauses = 0
        self._wide_changes = 0
        pubsub = cloud.pubsub
        pubsub.admission.destinations = Destinations(cloud, lambda: self.tables.schemas, lambda: self.buckets)
        pubsub.subscriptions.registry.on_changed.connect(self._follow_subscription)
        pubsub.topics.registry.on_changed.connect(self._follow_topic)
        pubsub.schemas.registry.on_changed.connect(lambda name, schema: self._recheck())
        if cloud.iam.enforcing:
            cloud.iam.on_changed.connect(self._follow_grants)
        cloud.before_reset.connect(self._before_reset)
        cloud.on_reset.connect(self._reset)
        if list(cloud.journal.rows(BUCKETS_TABLE)):
            _ = self.buckets
        if list(cloud.journal.rows(NOTIFICATIONS_TABLE)):
            _ = self.notifications
        for topic in pubsub.topics.registry.unsorted():
            self._follow_topic(topic.name, topic)
        for subscription in pubsub.subscriptions.registry.unsorted():
            self._follow_subscription(subscription.name, subscription)

    @cached_property
    def tokens(self) -> Tokens:
        from pubsim.connectors.push.tokens import Tokens

        return Tokens(self._cloud.runtime, self._cloud.journal)

    @cached_property
    def buckets(self) -> Buckets:
        from pubsim.connectors.buckets.service import Buckets

        return Buckets(self._cloud, self._start_watch)

    @cached_property
    def notifications(self) -> Notifications:
        from pubsim.connectors.buckets.notifications import Notifications

        return Notifications(self._cloud, self.buckets)

    @cached_property
    def tables(self) -> Tables:
        from pubsim.connectors.tables.service import Tables

        return Tables(self._cloud, self._recheck)

    @cached_property
    def _ingestions(self) -> Ingestions:
        from pubsim.connectors.buckets.ingestion import Ingestions

        return Ingestions(self._cloud, self.buckets, lambda: self._ingestion_pauses > 0)

    @contextmanager
    def pausing_ingestion(self) -> Iterator[None]:
        """While a set-up is applied, so that all its subscriptions are there for the first message."""
        self._ingestion_pauses += 1
        try:
            yield
        finally:
            self._ingestion_pauses -= 1
            self._recheck_ingestions()

    def push_attempts(self, name: str) -> list[Attempt]:
        """The latest first."""
        self._cloud.pubsub.subscriptions.get(name)
        return list(reversed(self._attempts.get(name, ())))

    def bucket_notifications(self) -> list[tuple[NotificationConfig, str | None]]:
        """Each with its bucket's project."""
        configs = self.notifications.configs() if self._has("notifications") else []
        return [(config, self.buckets.project_of(config.bucket)) for config in configs]

    def tables_written(self) -> Eventually[None]:
        """Done once the tables file has every change made so far."""
        return self.tables.written() if self._has("tables") else None

    async def close(self) -> None:
        watch = self.buckets.close() if self._has("buckets") else None
        for _, sink in self._sinks.values():
            sink.abort()
        if self._has("tables"):
            closed = asyncio.Event()
            attempt(self.tables.close, lambda _: closed.set(), lambda _: closed.set())
            await asyncio.wait([asyncio.ensure_future(closed.wait())], timeout=_CLOSING_SECONDS)
        if watch is not None:
            await asyncio.to_thread(watch.join, _CLOSING_SECONDS)

    def _has(self, part: str) -> bool:
        return part in vars(self)

    def _before_reset(self, reset: Reset) -> None:
        if self._cloud.journal.durable or self._has("notifications"):
            self.notifications.reset(reset)
        if self._has("_ingestions"):
            self._ingestions.reset(reset)

    def _reset(self, reset: Reset) -> None:
        # With a journal, a part may have state from an earlier run though nothing has used it in this one.
        durable = self._cloud.journal.durable
        if self._has("notifications"):
            self.notifications.unmute()
        if durable or self._has("tables"):
            self.tables.reset(reset)
        for bucket in self.buckets.reset(reset) if durable or self._has("buckets") else ():
            self.notifications.delete_all(bucket)

    def _recheck(self) -> None:
        for _, sink in list(self._sinks.values()):
            sink.recheck()

    def _recheck_ingestions(self) -> None:
        if self._has("_ingestions"):
            self._ingestions.recheck()

    def _follow_grants(self) -> None:
        # No sink depends on the policy of a single resource.
        if self._wide_changes != self._cloud.iam.grants.wide_changes:
            self._wide_changes = self._cloud.iam.grants.wide_changes
            self._recheck()
        self._recheck_ingestions()

    def _follow_topic(self, name: str, topic: Topic | None) -> None:
        ingests = topic is not None and topic.config.ingestion_data_source_settings.HasField("cloud_storage")
        if ingests or self._has("_ingestions"):
            self._ingestions.follow(name, topic)
        for subscription in topic.subscriptions.unsorted() if topic else ():
            if subscription.name in self._sinks:
                self._sinks[subscription.name][1].recheck()

    def _follow_subscription(self, name: str, subscription: Subscription | None) -> None:
        settings, sink = self._sinks.pop(name, (None, None))
        if subscription is None or subscription.config.detached:
            self._attempts.pop(name, None)
            if sink is not None:
                sink.abort()
            return
        if self._has("_ingestions"):
            self._ingestions.subscribed(subscription.topic.name)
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
        kind = subscription.sink_kind
        if kind is PUSH:
            from pubsim.connectors.push.http_client import HttpEndpoint
            from pubsim.connectors.push.pusher import Pusher

            attempts = self._attempts.setdefault(subscription.name, deque(maxlen=ATTEMPTS_KEPT))
            open_endpoint = self._open_endpoint or HttpEndpoint
            return Pusher(self._cloud.runtime, subscription, self.tokens, open_endpoint, attempts)
        if kind is CLOUD_STORAGE:
            from pubsim.connectors.buckets.storage_exporter import StorageExporter

            return StorageExporter(self._cloud, subscription, self.buckets)
        if kind is BIGQUERY:
            from pubsim.connectors.tables.table_exporter import TableExporter

            return TableExporter(self._cloud, subscription, self.tables)
        if kind is not None:
            subscription.backlog.last_error = f"{kind.name.title()} subscriptions are not simulated"
        return None


def _delivery_settings(subscription: Subscription) -> object:
    """A sink lasts as long as these stay the same."""
    kind, config = subscription.sink_kind, subscription.config
    if kind is None:
        return None
    settings = wire.copy(getattr(config, kind.field))
    if kind is PUSH:
        return kind, settings, config.ack_deadline_seconds
    settings.ClearField("state")
    return kind, settings
