"""Keeps an export running for each export subscription."""

from __future__ import annotations

from typing import TYPE_CHECKING

from pubsim.core import times
from pubsim.core.names import id_of
from pubsim.lite.context import Context
from pubsim.lite.resources.subscription import Subscription
from pubsim.lite.resources.subscriptions import Subscriptions
from pubsim.lite.resources.topics import Topics
from pubsim.lite.stream import end_all
from pubsim.pubsub.service import PubSub

if TYPE_CHECKING:
    from pubsim.lite.export.export import Export

# Time for whoever makes a missing topic to give it a subscription, without which Pub/Sub keeps nothing.
HEALING_NS = 2 * times.SECOND


class Exports:
    def __init__(
        self, context: Context, topics: Topics, subscriptions: Subscriptions, pubsub: PubSub
    ) -> None:
        self._context = context
        self._topics = topics
        self._pubsub = pubsub
        self._running: dict[str, Export] = {}
        subscriptions.registry.on_changed.connect(self.follow_config)
        pubsub.topics.registry.on_changed.connect(self._topic_changed)
        topics.registry.on_changed.connect(self._topic_changed)
        context.iam.on_changed.connect(self._refresh_all)
        for subscription in subscriptions.registry:
            # Nothing is published until the rest of the server is up.
            self.follow_config(subscription.name, subscription, delay_ns=1)

    def follow_config(self, name: str, subscription: Subscription | None, delay_ns: int = 0) -> None:
        if subscription is None or not subscription.config.HasField("export_config"):
            self.stop(name)
            return
        if subscription.export is None:
            from pubsim.lite.export.export import Export

            end_all(subscription.streams, subscription.refusal_of_clients())
            subscription.apply_whole_seek()
            export = Export(self._context, self._topics, self._pubsub, subscription)
            subscription.export = self._running[name] = export
        self._running[name].refresh(delay_ns)

    def stop(self, name: str) -> None:
        if export := self._running.pop(name, None):
            export.stop()
            export.subscription.export = None

    def _topic_changed(self, name: str, _: object) -> None:
        topic_id = id_of(name)
        for export in list(self._running.values()):
            source, config = export.subscription.config.topic, export.subscription.config.export_config
            if topic_id in map(id_of, (source, config.pubsub_config.topic, config.dead_letter_topic)):
                export.refresh(HEALING_NS)

    def _refresh_all(self) -> None:
        for export in list(self._running.values()):
            export.refresh()
