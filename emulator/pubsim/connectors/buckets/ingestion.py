"""Ingestion topics: each new object of a bucket is read and published, one batch at a time."""

from __future__ import annotations

import json
import os
from collections import OrderedDict
from collections.abc import Callable, Generator, Iterator
from functools import partial
from typing import NamedTuple

from pubsim import wire
from pubsim.cloud import Cloud
from pubsim.connectors.buckets.folders import Version, as_refusal
from pubsim.connectors.buckets.object_readers import Source, read_batches
from pubsim.connectors.buckets.objects import Change
from pubsim.connectors.buckets.outbox import Outbox
from pubsim.connectors.buckets.service import Buckets
from pubsim.connectors.exporter import ErrorState, missing_permission
from pubsim.core import times
from pubsim.core.clock import Timer
from pubsim.core.deferred import attempt
from pubsim.core.errors import ApiError
from pubsim.core.names import project_of
from pubsim.core.runtime import Reset, log
from pubsim.iam.members import service_agent
from pubsim.pubsub.config.object_globs import compile_glob
from pubsim.pubsub.resources.topic import Topic

TABLE = "ingested_objects"
_READ_PERMISSIONS = ("storage.buckets.get", "storage.objects.list", "storage.objects.get")
_NAMES_PER_TURN = 200


class Progress(NamedTuple):
    version: Version
    messages: int
    finished: bool


class Ingestions:
    def __init__(self, cloud: Cloud, buckets: Buckets, paused: Callable[[], bool]) -> None:
        self._cloud = cloud
        self._buckets = buckets
        self._running: dict[str, Ingestion] = {}
        self._paused = paused
        self._saved: dict[str, dict[str, Progress]] = {}
        for key, encoded in cloud.journal.rows(TABLE):
            log_id, _, name = key.partition("/")
            size, modified_ns, *rest = json.loads(encoded)
            self._saved.setdefault(log_id, {})[name] = Progress(Version(size, modified_ns), *rest)

    def follow(self, name: str, topic: Topic | None) -> None:
        source = ingestion_source(topic)
        old = self._running.get(name)
        if old is not None and old.source == source:
            old.recheck()
            return
        progress = self._saved.pop(str(topic.log.id), {}) if topic else {}
        if old is not None:
            del self._running[name]
            if source is not None and source.bucket == old.source.bucket:
                progress = old.progress
            else:
                old.forget(list(old.progress))
        if topic is not None and source is not None:
            self._start(topic, source, progress)
        # Last, so that the bucket stays watched from one to the next.
        if old is not None:
            old.stop()

    def reset(self, reset: Reset) -> None:
        """A topic that has had no message yet stays as it is, but must let go of the object being read."""
        for name, old in list(self._running.items()):
            if reset.covers(name):
                self._start(self._cloud.pubsub.topics.get(name), old.source, old.progress)
                old.stop()

    def subscribed(self, topic: str) -> None:
        if topic in self._running:
            self._running[topic].recheck()

    def recheck(self) -> None:
        for ingestion in self._running.values():
            ingestion.recheck()

    def _start(self, topic: Topic, source: Source, progress: dict[str, Progress]) -> None:
        ingestion = Ingestion(self._cloud, self._buckets, topic, source, progress, self._paused)
        self._running[topic.name] = ingestion


def ingestion_source(topic: Topic | None) -> Source | None:
    """A copy of its Cloud Storage settings without their state, or None."""
    if topic is None or not topic.config.ingestion_data_source_settings.HasField("cloud_storage"):
        return None
    source = wire.copy(topic.config.ingestion_data_source_settings.cloud_storage)
    source.ClearField("state")
    return source


def ingestion_errors(cloud: Cloud, buckets: Buckets, topic: str, bucket: str) -> Iterator[ErrorState]:
    project = project_of(topic)
    agent = service_agent(project)
    if reason := buckets.absence(bucket):
        yield ErrorState("BUCKET_NOT_FOUND", reason)
    if reason := missing_permission(cloud, agent, f"projects/{project}", *_READ_PERMISSIONS):
        yield ErrorState("CLOUD_STORAGE_PERMISSION_DENIED", reason)
    if reason := missing_permission(cloud, agent, topic, "pubsub.topics.publish"):
        yield ErrorState("PUBLISH_PERMISSION_DENIED", reason)


class Ingestion:
    def __init__(
        self,
        cloud: Cloud,
        buckets: Buckets,
        topic: Topic,
        source: Source,
        progress: dict[str, Progress],
        paused: Callable[[], bool],
    ) -> None:
        self.source = source
        self.progress = progress
        self._cloud = cloud
        self._buckets = buckets
        self._topic = topic
        self._paused = paused
        self._matches = compile_glob(source.match_glob or "**")
        self._outbox = Outbox(cloud, topic.name, f"the bucket {source.bucket}")
        self._queue: OrderedDict[str, None] = OrderedDict()
        self._name = ""
        self._batches: Generator[list[bytes], None, None] | None = None
        self._timer: Timer | None = None
        self._error_state: ErrorState | None = None
        self._busy = self._stopped = False
        buckets.depend(source.bucket, self.recheck)
        self._contents = contents = buckets.listen(source.bucket, self._changed)
        contents.ready.listen(lambda _: self._enqueue(list(contents.objects)), self._unreadable)
        self.recheck()

    def recheck(self) -> None:
        errors = ingestion_errors(self._cloud, self._buckets, self._topic.name, self.source.bucket)
        before, self._error_state = self._error_state, next(errors, None)
        config = self._topic.config
        config.state = config.INGESTION_RESOURCE_ERROR if self._error_state else config.ACTIVE
        state = self._error_state.state if self._error_state else "ACTIVE"
        source = config.ingestion_data_source_settings.cloud_storage
        source.state = source.State.Value(state)
        if self._error_state and self._error_state != before:
            log.warning("%s ingests nothing: %s.", self._topic.name, self._error_state.reason)
        self._go_on()

    def stop(self) -> None:
        # Dropping the reader closes its file, once a step that is under way has ended.
        self._stopped, self._batches = True, None
        self._outbox.close()
        if self._timer is not None:
            self._timer.cancel()
        self._buckets.release(self.source.bucket, self.recheck)
        self._buckets.stop_listening(self.source.bucket, self._changed)

    def forget(self, names: list[str]) -> None:
        for name in names:
            if self.progress.pop(name, None):
                self._cloud.journal.delete(TABLE, f"{self._topic.log.id}/{name}")

    def _changed(self, changes: list[Change]) -> None:
        self.forget([change.name for change in changes if change.new is None])
        self._enqueue([change.name for change in changes if change.new is not None])

    def _enqueue(self, names: list[str]) -> None:
        self._queue.update(dict.fromkeys(names))
        self._go_on()

    def _go_on(self) -> None:
        waiting = self._batches is not None or self._queue
        # Production takes minutes to begin, so there a new topic's subscriptions are in time for old objects.
        wanted = (self._topic.subscriptions or self._topic.log.retained) and not self._paused()
        if waiting and wanted and not (self._busy or self._stopped or self._error_state):
            self._busy = True
            self._timer = self._cloud.runtime.wall_clock.call_later(1, self._step)

    def _step(self) -> None:
        for _ in range(_NAMES_PER_TURN):
            if self._batches is None and self._queue:
                self._begin(self._queue.popitem(last=False)[0])
        if (batches := self._batches) is None:
            self._read(None)
        else:
            offload = self._cloud.runtime.offload
            attempt(
                lambda: offload("bucket-reads", lambda: next(batches, None)), self._read, self._unreadable
            )

    def _begin(self, name: str) -> None:
        stored = self._contents.objects.get(name)
        minimum_us = times.nanoseconds(self.source.minimum_object_create_time) // 1000
        if stored is None or stored.generation < minimum_us or not self._matches(name):
            return
        progress = self.progress.get(name)
        if progress is None or progress.version != stored.version:
            progress = self.progress[name] = Progress(stored.version, 0, False)
        if not progress.finished:
            self._name, self._batches = name, self._batches_of(name, progress)

    def _batches_of(self, name: str, progress: Progress) -> Generator[list[bytes], None, None]:
        """Runs on the worker thread."""
        bucket, warned = self.source.bucket, set()

        def warn(problem: str) -> None:
            if problem not in warned:
                warned.add(problem)
                log.warning("%s: the object %r %s.", self._topic.name, f"{bucket}/{name}", problem)

        with (
            as_refusal(f"cannot read {f'{bucket}/{name}'!r}"),
            self._buckets.folders.open(bucket, name) as file,
        ):
            # A file that has changed again comes back through `_changed` once it is whole.
            if Version.of(os.fstat(file.fileno())) == progress.version:
                yield from read_batches(file, self.source, progress.messages, warn)

    def _read(self, batch: list[bytes] | None) -> None:
        if self._stopped:
            return
        if batch:
            self._outbox.add(batch, partial(self._published, len(batch)))
            return
        if batch is None and self._batches is not None:
            self._advance(0, finished=True)
            self._batches = None
        self._busy = False
        self._go_on()

    def _unreadable(self, error: ApiError) -> None:
        log.warning("%s %s.", self._topic.name, error.message)
        self._busy, self._batches = False, None
        self._go_on()

    def _published(self, count: int) -> None:
        self._advance(count, finished=False)
        self._busy = False
        self._go_on()

    def _advance(self, count: int, finished: bool) -> None:
        # There is none if the object has been deleted meanwhile.
        if (before := self.progress.get(self._name)) is not None:
            now = self.progress[self._name] = Progress(before.version, before.messages + count, finished)
            row = json.dumps([*now.version, now.messages, finished]).encode()
            self._cloud.journal.put(TABLE, f"{self._topic.log.id}/{self._name}", lambda: row)
