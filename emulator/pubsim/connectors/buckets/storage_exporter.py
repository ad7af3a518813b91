"""A Cloud Storage subscription. Its open file is the leases that it holds, written out at the close."""

from __future__ import annotations

import secrets
from collections.abc import Iterator
from functools import partial
from typing import Any

from pubsim import wire
from pubsim.cloud import Cloud
from pubsim.connectors.buckets.avro_file import METADATA_FIELDS, AvroFile
from pubsim.connectors.buckets.service import Buckets
from pubsim.connectors.exporter import ErrorState, Exporter, Refusals, Unexportable, denials
from pubsim.core import times
from pubsim.core.clock import Timer
from pubsim.core.names import project_of
from pubsim.pubsub.config.object_names import object_name
from pubsim.pubsub.delivery import UNLIMITED, Delivery
from pubsim.pubsub.resources.subscription import Subscription

# A file's deliveries are acked in one turn of the event loop. Production, too, may close a file early.
MAX_DELIVERIES_PER_FILE = 5000


def bucket_errors(
    cloud: Cloud,
    buckets: Buckets,
    subscription: str,
    export: wire.pubsub.CloudStorageConfig,
    topic: wire.pubsub.Topic,
) -> Iterator[ErrorState]:
    if reason := buckets.absence(export.bucket):
        yield ErrorState("NOT_FOUND", reason)
    permissions = ("storage.objects.create", "storage.buckets.get")
    yield from denials(
        cloud, subscription, export.service_account_email, project_of(subscription), *permissions
    )
    if export.avro_config.use_topic_schema and topic.HasField("schema_settings"):
        schema = cloud.pubsub.schemas.export_schema(topic.schema_settings)
        if reason := _unfit(schema, export.avro_config.write_metadata):
            yield ErrorState("SCHEMA_MISMATCH", reason)


class StorageExporter(Exporter):
    worker = "bucket-writes"

    def __init__(self, cloud: Cloud, subscription: Subscription, buckets: Buckets) -> None:
        super().__init__(cloud, subscription)
        self._buckets = buckets
        self._max_messages = self._export.max_messages or UNLIMITED
        # An open file's messages count as stored, and must not be what fills the storage.
        self._max_bytes = min(
            self._export.max_bytes or UNLIMITED, cloud.runtime.settings.max_storage_bytes // 4
        )
        self._open: list[Delivery] = []
        self._opened_ns = 0
        self._closing: Timer | None = None
        self._aborted = False

    def start(self) -> None:
        self._buckets.depend(self._export.bucket, self.recheck)
        super().start()

    def stop(self) -> None:
        super().stop()
        self._buckets.release(self._export.bucket, self.recheck)
        self._abandon_file("the subscription's settings changed")

    def abort(self) -> None:
        """A file that is still being written must not appear in a bucket that a reset has emptied."""
        self._aborted = True
        super().abort()

    def recheck(self) -> None:
        super().recheck()
        if self._error_state is not None:
            self._abandon_file(self._error_state.reason)

    @property
    def collecting(self) -> bool:
        return not (self._writing or self.transforming)

    def room(self) -> tuple[int, int]:
        if not self._can_write:
            return 0, 0
        return self._max_messages - self.outstanding_messages, self._max_bytes - self.outstanding_bytes

    def deliver(self, deliveries: list[Delivery]) -> None:
        if self._closing is None:
            self._opened_ns = self._runtime.clock.now_ns()
            # From the publish, or a jump of the clock during the last file's write would not count.
            due_ns = deliveries[0].publish_times_ns[0] + times.nanoseconds(self._export.max_duration)
            self._closing = self._runtime.clock.call_at(due_ns, self._duration_passed)
        self._open += deliveries
        if (
            min(self.room()) <= 0
            or len(self._open) >= MAX_DELIVERIES_PER_FILE
            or self._error_state is not None
        ):
            self._close_file()

    def _error_states(self) -> Iterator[ErrorState]:
        subscription = self.subscription
        return bucket_errors(
            self._cloud, self._buckets, subscription.name, self._export, subscription.topic.config
        )

    def flush(self) -> bool:
        while self._open:
            self._close_file()
        return super().flush()

    def _take_file(self) -> list[Delivery]:
        if self._closing is not None:
            self._closing.cancel()
        taken, self._open, self._closing = self._open, [], None
        return self._backlog.still_leased(taken)

    def _abandon_file(self, reason: str) -> None:
        self._backlog.release([delivery.receipt for delivery in self._take_file()], reason)

    def _duration_passed(self) -> None:
        self._close_file()
        # So that a settled jump hears of the write.
        self._backlog.wake(self)

    def _close_file(self) -> None:
        if deliveries := self._take_file():
            settings = wire.copy(self.subscription.topic.config.schema_settings)
            self._write(deliveries, partial(self._write_file, deliveries, self._opened_ns, settings))

    def _write_file(
        self, deliveries: list[Delivery], opened_ns: int, settings: wire.pubsub.SchemaSettings
    ) -> Refusals:
        """Runs on the worker thread."""
        export, lines = self._export, list[bytes]()
        avro_files: dict[str, AvroFile] = {}
        if export.HasField("avro_config"):
            refusals = self._each_message(deliveries, partial(self._add_record, avro_files, settings))
            files = [file.parts() for file in avro_files.values()]
        else:
            refusals = self._each_message(deliveries, lambda message: lines.extend((b"\n", message.data)))
            files = [lines[1:]] if lines else []
        for parts in files:
            self._buckets.folders.write(
                export.bucket,
                lambda: object_name(export, opened_ns, secrets.token_hex(3)),
                parts,
                self._cloud.journal.durable,
                lambda: not self._aborted,
            )
        return refusals

    def _add_record(
        self,
        files: dict[str, AvroFile],
        settings: wire.pubsub.SchemaSettings,
        message: wire.pubsub.PubsubMessage,
    ) -> None:
        """A file has one schema, so each revision of the topic's gets its own."""
        avro = self._export.avro_config
        revision_id, schema, data = "", None, message.data
        # The option counts only if the topic has a schema.
        if avro.use_topic_schema and settings.schema:
            revision, encoding = self._cloud.pubsub.schemas.written_under(settings, message)
            revision_id = revision.id
            if revision_id not in files:
                schema = revision.definition.parsed
                if reason := _unfit(schema, avro.write_metadata):
                    raise Unexportable(reason)
            data = self._parse(revision.avro_binary, data, encoding)
        file = files.get(revision_id) or AvroFile(self.subscription.name, avro.write_metadata, schema)
        file.add(message, data)
        # Only now, so that a refused message leaves no empty file.
        files[revision_id] = file


def _unfit(schema: Any, with_metadata: bool) -> str | None:
    if not isinstance(schema, dict | list | str):
        return "use_topic_schema needs a topic with an Avro schema"
    if not with_metadata:
        return None
    if not isinstance(schema, dict) or schema["type"] != "record":
        return "with write_metadata, the topic's schema must be a record"
    if _mentions(schema, schema["name"]):
        return "with write_metadata, the topic's record cannot contain itself"
    taken = {field["name"] for field in schema["fields"]} & {field["name"] for field in METADATA_FIELDS}
    return f"with write_metadata, the topic's schema cannot have the field {min(taken)}" if taken else None


def _mentions(schema: Any, name: str) -> bool:
    if isinstance(schema, dict):
        schema = [schema.get(key) for key in ("type", "fields", "items", "values")]
    return any(_mentions(part, name) for part in schema) if isinstance(schema, list) else schema == name
