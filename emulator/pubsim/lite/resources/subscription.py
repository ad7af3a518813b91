"""One Lite subscription: a cursor on each partition, and the seek that is about to move them.

A seek's targets are fixed when it is asked for. A partition's cursor moves only when a reader next
opens there at the committed cursor, because until then a commit from before the seek may arrive.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Protocol

from pubsim import wire
from pubsim.core.errors import Aborted, ApiError, FailedPrecondition
from pubsim.core.signal import Signal
from pubsim.lite.capacity import FlowState
from pubsim.lite.context import Context
from pubsim.lite.names import missing
from pubsim.lite.partitions.batch_index import ReadRange
from pubsim.lite.partitions.partition import Partition
from pubsim.lite.partitions.queries import totals_between
from pubsim.lite.resources.assignment import Assigner
from pubsim.lite.resources.operations import Operations
from pubsim.lite.resources.subscription_config import DELIVER_AFTER_STORED, ExportState
from pubsim.lite.resources.topic import Topic
from pubsim.lite.stream import Streams, end_all

TABLE = "lite_subscriptions"
CURSORS_TABLE = "lite_cursors"


@dataclass(slots=True)
class Sent:
    """What one partition has delivered on one subscription."""

    messages: int = 0
    quota_bytes: int = 0
    raw_bytes: int = 0
    unexportable: Counter[str] = field(default_factory=Counter)
    """By reason: INCOMPATIBLE or OVERSIZED."""

    def add(self, read_range: ReadRange, raw_bytes: int) -> None:
        self.messages += read_range.count
        self.quota_bytes += read_range.quota_bytes
        self.raw_bytes += raw_bytes


class Subscriber(Protocol):
    """The stream that reads one partition."""

    @property
    def flow_state(self) -> FlowState: ...

    def reset(self) -> None: ...

    def end(self, error: ApiError | None) -> None: ...


class RunningExport(Protocol):
    state: ExportState
    destination: str | None

    def flow_state(self, number: int) -> FlowState: ...

    def restart(self, number: int) -> None: ...


class Subscription:
    def __init__(
        self,
        context: Context,
        operations: Operations,
        own_id: int,
        config: wire.lite.Subscription,
        topic: Topic | None,
    ) -> None:
        self.id = own_id
        self.name = config.name
        self.config = config
        self.topic = topic
        """None once the topic is deleted. A new topic of the same name does not take its place."""
        self.cursors: dict[int, int] = {}
        self.sent: defaultdict[int, Sent] = defaultdict(Sent)
        self.streams = Streams()
        self.readers: dict[int, Subscriber] = {}
        self.assigner = Assigner(lambda: len(self.topic.partitions) if self.topic else 0)
        self.export: RunningExport | None = None
        self.seek_operation = ""
        self.seek_targets: dict[int, int] = {}
        self.on_progress: Signal[()] = Signal()
        """Told when the backlog may have shrunk: by a commit, by retention or by a deletion."""
        self._context = context
        self._operations = operations
        if topic is not None:
            topic.subscriptions.put(self.name, self)

    @property
    def delivers_immediately(self) -> bool:
        return self.config.delivery_config.delivery_requirement != DELIVER_AFTER_STORED

    def live_topic(self) -> Topic:
        if self.topic is None:
            raise FailedPrecondition(f"The topic of {self.name} has been deleted.")
        return self.topic

    def topic_for_client(self) -> Topic:
        """The topic, if a subscriber's stream may open now."""
        topic = self.live_topic()
        if self.export is not None:
            raise self.refusal_of_clients()
        topic.check_available()
        return topic

    def refusal_of_clients(self) -> ApiError:
        return FailedPrecondition(f"{self.name} is an export subscription, so no subscriber may connect.")

    def commit(self, partition: int, offset: int) -> None:
        self.cursors[partition] = offset
        self._context.journal.put(CURSORS_TABLE, f"{self.id}/{partition}", lambda: b"%d" % offset)
        self.on_progress.emit()

    def backlog_counts(self) -> list[int]:
        """The messages not yet committed, by partition."""
        return [self.backlog(each)[0] for each in (self.topic.partitions if self.topic else ())]

    def backlog(self, partition: Partition) -> tuple[int, int]:
        """Messages and quota bytes. A seek that is waiting for its reader already counts."""
        return totals_between(partition, self.next_unread(partition.number), partition.head)

    def next_unread(self, partition: int) -> int:
        return self.seek_targets.get(partition, self.cursors.get(partition, 0))

    def move_cursor(self, partition: int, offset: int) -> None:
        """A commit from outside, which an export has to follow."""
        self.commit(partition, offset)
        if self.export is not None:
            self.export.restart(partition)

    def begin_seek(self, targets: Mapping[int, int]) -> wire.longrunning.Operation:
        self.end_seek(Aborted("A newer seek has superseded this one."))
        operation = self._operations.begin(self.name)
        self.seek_operation, self.seek_targets = operation.name, dict(targets)
        self.save()
        for reader in list(self.readers.values()):
            reader.reset()
        if self.export is not None:
            self.apply_whole_seek()
        self.on_progress.emit()
        return operation.config

    def apply_seek(self, partition: int) -> None:
        if partition in self.seek_targets:
            self.move_cursor(partition, self.seek_targets.pop(partition))
            self.save()
            if not self.seek_targets:
                self.end_seek(None)

    def apply_whole_seek(self) -> None:
        """For an export, which has no client to wait for."""
        for partition in list(self.seek_targets):
            self.apply_seek(partition)

    def end_seek(self, error: ApiError | None) -> None:
        if self.seek_operation:
            self._operations.finish(self.seek_operation, error)
            self.seek_operation, self.seek_targets = "", {}
            self.save()

    def lose_topic(self) -> None:
        self.end_seek(Aborted("The subscription's topic was deleted."))
        self._detach()
        self.save()

    def save(self) -> None:
        self._context.journal.put(TABLE, str(self.id), self._encode)

    def delete(self) -> None:
        end_all(self.streams, missing(self.name))
        self.end_seek(Aborted("The subscription was deleted."))
        self._detach()
        self._context.journal.delete(TABLE, str(self.id))

    def empty(self) -> None:
        """Once its topic is empty."""
        self.end_seek(Aborted("The emulator was reset."))
        self.sent.clear()
        self._drop_cursors()
        for reader in list(self.readers.values()):
            reader.reset()

    def _detach(self) -> None:
        if self.topic is not None:
            self.topic.subscriptions.remove(self.name)
        self.topic = None
        self._drop_cursors()

    def _drop_cursors(self) -> None:
        for partition in self.cursors:
            self._context.journal.delete(CURSORS_TABLE, f"{self.id}/{partition}")
        self.cursors.clear()
        self.on_progress.emit()

    def _encode(self) -> bytes:
        row = wire.stored.LiteSubscription(
            config=self.config,
            topic_id=self.topic.id if self.topic else 0,
            seek_operation=self.seek_operation,
            seek_targets=self.seek_targets,
        )
        return row.SerializeToString(deterministic=True)
