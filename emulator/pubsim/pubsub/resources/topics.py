"""The calls on topics."""

from __future__ import annotations

from collections.abc import Sequence

from pubsim import wire
from pubsim.core.deferred import Eventually, then
from pubsim.core.errors import FailedPrecondition, not_found
from pubsim.core.field_masks import mask_paths, updated_copy
from pubsim.core.names import check_name, id_of
from pubsim.pubsub.config.admission import Admission
from pubsim.pubsub.config.labels import check_tags
from pubsim.pubsub.config.subscription import mirror_topic_retention
from pubsim.pubsub.config.topic import MUTABLE_FIELDS, prepare_topic
from pubsim.pubsub.context import Context
from pubsim.pubsub.messages import Publication
from pubsim.pubsub.resources.catalog import Catalog
from pubsim.pubsub.resources.topic import DELETED_TOPIC, TABLE, Topic
from pubsim.pubsub.schemas.service import DELETED_SCHEMA

MAX_PER_PROJECT = 10_000


class Topics(Catalog[Topic]):
    def __init__(self, context: Context, admission: Admission) -> None:
        super().__init__(context, "topics", MAX_PER_PROJECT)
        self._admission = admission
        context.schemas.registry.on_changed.connect(self._schema_changed)

    def restore(self) -> dict[int, Topic]:
        """By log ID, deleted topics included."""
        topics = {}
        for key, encoded in self._context.store.journal.rows(TABLE):
            row = wire.stored.Topic.FromString(encoded)
            topic = topics[int(key)] = Topic(self._context, int(key), row.config)
            topic.log.restore()
            topic.deleted = row.deleted
            if not row.deleted:
                topic.configure(row.config, row.retained_from)
                self._add(topic)
        return topics

    def create(self, config: wire.pubsub.Topic) -> Eventually[wire.pubsub.Topic]:
        check_name(config.name, "topics")
        check_tags(config.tags)
        return then(self._context.transforms.check(config.message_transforms), lambda _: self._create(config))

    def update(self, request: wire.pubsub.UpdateTopicRequest) -> Eventually[wire.pubsub.Topic]:
        paths = mask_paths(request, request.topic, MUTABLE_FIELDS)
        self.get(request.topic.name)
        transforms = request.topic.message_transforms if "message_transforms" in paths else ()
        return then(self._context.transforms.check(transforms), lambda _: self._update(request.topic, paths))

    def delete(self, name: str) -> None:
        topic = self.get(name)
        topic.delete(not_found(id_of(name)))
        self.orphan_readers(topic)
        self._remove(topic)

    def renew(self, old: Topic) -> Topic:
        """Swaps it for an empty one. Move its readers over, and then call `orphan_readers`."""
        topic = self._new(old.config)
        # No client retries this code, so the messages cannot turn up in the next test.
        old.delete(FailedPrecondition("The emulator was reset before this publish was stored."))
        self._swap(topic)
        return topic

    def orphan_readers(self, topic: Topic) -> None:
        for subscription in (*topic.subscriptions, *topic.detached):
            subscription.config.topic = DELETED_TOPIC
        self._mirror_retention(topic)
        for snapshot in topic.snapshots.unsorted():
            snapshot.config.topic = DELETED_TOPIC
            snapshot.save()

    def publish(self, publication: Publication) -> Eventually[Sequence[int]]:
        topic = self.get(publication.topic)
        publication.check()
        return topic.publish(publication.records, publication.ordering_key())

    def _create(self, config: wire.pubsub.Topic) -> wire.pubsub.Topic:
        self._check_new(config.name)
        config = wire.copy(config)
        prepare_topic(self._context, config)
        self._admission.check(config)
        self._add(self._new(config))
        return config

    def _new(self, config: wire.pubsub.Topic) -> Topic:
        topic = Topic(self._context, self._context.store.take_object_id(), config)
        topic.configure(config)
        topic.save()
        return topic

    def _update(self, changes: wire.pubsub.Topic, paths: list[str]) -> wire.pubsub.Topic:
        topic = self.get(changes.name)
        config = updated_copy(topic.config, changes, paths)
        # Empty settings are refused at creation, but here they mean none.
        if not config.schema_settings.ByteSize():
            config.ClearField("schema_settings")
        if not config.ingestion_data_source_settings.ByteSize():
            config.ClearField("ingestion_data_source_settings")
        changed = {path.partition(".")[0] for path in paths}
        prepare_topic(self._context, config, changed)
        self._admission.check(config, changed)
        self._reconfigure(topic, config)
        return config

    def _reconfigure(self, topic: Topic, config: wire.pubsub.Topic) -> None:
        topic.configure(config)
        topic.save()
        self._mirror_retention(topic)
        self.registry.put(topic.name, topic)

    def _mirror_retention(self, topic: Topic) -> None:
        for subscription in (*topic.subscriptions.unsorted(), *topic.detached):
            mirror_topic_retention(subscription.config, topic.live_config)
            subscription.configure(subscription.config)
            subscription.save()

    def _schema_changed(self, name: str, schema: object) -> None:
        if schema is not None:
            return
        for topic in self.registry.unsorted():
            if topic.config.schema_settings.schema == name:
                topic.config.schema_settings.schema = DELETED_SCHEMA
                self._reconfigure(topic, topic.config)
