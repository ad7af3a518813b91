"""One topic: its log, and a publish's way from transforms and schema to storage and subscriptions."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Protocol, cast

from pubsim import wire
from pubsim.core import times
from pubsim.core.deferred import Eventually, then
from pubsim.core.errors import ApiError, not_found
from pubsim.core.names import id_of
from pubsim.core.registry import Registry
from pubsim.core.signal import drop_callbacks
from pubsim.pubsub.context import Context
from pubsim.pubsub.delivery import TopicLog
from pubsim.pubsub.messages import Publication
from pubsim.pubsub.resources.publish_queue import Prepared, PublishQueue
from pubsim.pubsub.transforms.javascript import Outcome
from pubsim.pubsub.transforms.service import Pipeline
from pubsim.pubsub.transforms.steps import publish_failure
from pubsim.storage.placement import GlobalPlacement
from pubsim.storage.store import Room

if TYPE_CHECKING:
    from pubsim.pubsub.resources.subscription import Subscription

DELETED_TOPIC = "_deleted-topic_"
TABLE = "pubsub_topics"


class AttachedSnapshot(Protocol):
    name: str
    config: wire.pubsub.Snapshot

    def save(self) -> None: ...


class Topic:
    def __init__(self, context: Context, log_id: int, config: wire.pubsub.Topic) -> None:
        self.name = config.name
        self.config = config
        self.deleted = False
        self.placement = GlobalPlacement(context.store.zones, self.name)
        self.log = TopicLog(context.logs, log_id, self.placement)
        self.subscriptions: Registry[Subscription] = Registry()
        self.detached: dict[Subscription, None] = {}
        self.snapshots: Registry[AttachedSnapshot] = Registry()
        self.stats = self.log.stats
        self._context = context
        self._pipeline: Pipeline | None = None
        self._has_schema = False
        self._queue = PublishQueue(context.store, self.prepare)

    @property
    def live_config(self) -> wire.pubsub.Topic | None:
        return None if self.deleted else self.config

    @property
    def used(self) -> bool:
        """Whether a new topic with its settings would be any different."""
        calls = self._context.runtime.requests[self.name].counts
        return self.log.used or bool(calls or self._queue.waiting or self.snapshots)

    def configure(self, config: wire.pubsub.Topic, retained_from: int | None = None) -> None:
        self.config = config
        self.placement.allow(config.message_storage_policy.allowed_persistence_regions)
        self._pipeline = self._context.transforms.pipeline(config.message_transforms)
        self._has_schema = config.HasField("schema_settings")
        self.log.retain(times.nanoseconds(config.message_retention_duration), retained_from)

    def save(self) -> None:
        self._context.store.journal.put(TABLE, str(self.log.id), self._encode)

    def publish(self, records: Sequence[bytes], key: str, room: Room = Room.NEW) -> Eventually[Sequence[int]]:
        """Takes messages that passed `Publication.check`, and gives their IDs."""
        if not (self._pipeline or self._has_schema or self._queue.waiting):
            return self._append(records, key, room)
        return self._queue.add(records, room, lambda prepared: self._append_kept(prepared, key, room))

    def delete(self, error: ApiError) -> None:
        """Waiting publishes fail with `error`. Subscriptions and snapshots stay, and keep the log alive."""
        self.deleted = True
        self._queue.clear(error)
        drop_callbacks(self._queue)
        self.log.retain(0)
        self.save()
        self.reader_left()

    def reader_left(self) -> None:
        if self.deleted and not self.subscriptions and not self.snapshots:
            self.log.drop()
            self._context.store.journal.delete(TABLE, str(self.log.id))

    def prepare(self, records: Sequence[bytes]) -> Eventually[Prepared]:
        """Runs the transforms and the schema, and stores nothing."""
        if self._pipeline is None:
            return self._check_schema(records)
        return then(self._pipeline.apply(records), self._check_transformed)

    def _check_transformed(self, outcomes: Sequence[Outcome]) -> Eventually[Prepared]:
        for outcome in outcomes:
            if isinstance(outcome, ApiError):
                raise publish_failure(outcome)
        kept = [outcome for outcome in outcomes if isinstance(outcome, bytes)]
        if not kept:
            return [None] * len(outcomes)
        Publication.of("", kept).check()

        def with_gaps(checked: Prepared) -> Prepared:
            records = iter(checked)
            return [None if outcome is None else next(records) for outcome in outcomes]

        return then(self._check_schema(kept), with_gaps)

    def _check_schema(self, records: Sequence[bytes]) -> Eventually[Prepared]:
        if not self._has_schema:
            return records
        checked = self._context.schemas.enforce(self.config.schema_settings, records)
        return cast("Eventually[Prepared]", checked)

    def _append_kept(self, prepared: Prepared, key: str, room: Room) -> Eventually[Sequence[int]]:
        kept = [record for record in prepared if record is not None]
        if len(kept) == len(prepared):
            return self._append(kept, key, room)
        # The publisher gets an ID for a dropped message too.
        first_dropped = self._context.store.take_message_ids(len(prepared) - len(kept))
        dropped_ids = iter(range(first_dropped, first_dropped + len(prepared)))

        def in_request_order(stored: Sequence[int]) -> list[int]:
            stored_ids = iter(stored)
            return [next(dropped_ids if record is None else stored_ids) for record in prepared]

        if not kept:
            return then(self._context.store.journal.commit(), lambda _: in_request_order(()))
        return then(self._append(kept, key, room), in_request_order)

    def _append(self, records: Sequence[bytes], key: str, room: Room) -> Eventually[Sequence[int]]:
        if self.deleted:
            raise not_found(id_of(self.name))
        return self.log.append(records, key, room)

    def _encode(self) -> bytes:
        retained_from = self.log.retained.start if self.log.retained else 0
        row = wire.stored.Topic(config=self.config, deleted=self.deleted, retained_from=retained_from)
        return row.SerializeToString()
