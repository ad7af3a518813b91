"""One subscription's export: its state, which follows its destination, dead-letter topic and grants.

Each partition reads a range of messages, cuts it into runs, and publishes them in waves. A wave has one
unanswered run per key at most, so a failure cannot reorder a key. The cursor follows the first run not done.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from pubsim import wire
from pubsim.core import times
from pubsim.core.deferred import Eventually, attempt
from pubsim.core.errors import ApiError
from pubsim.core.names import by_number, id_of, project_of
from pubsim.core.settings import MIB
from pubsim.lite.capacity import FlowState, Meter
from pubsim.lite.context import Context
from pubsim.lite.export.messages import Run, partition_for_key, runs_of
from pubsim.lite.partitions.batch_index import ReadRange
from pubsim.lite.partitions.messages import Messages, sequenced
from pubsim.lite.partitions.partition import Partition
from pubsim.lite.resources.subscription import Subscription
from pubsim.lite.resources.subscription_config import ExportState
from pubsim.lite.resources.topic import Topic
from pubsim.lite.resources.topics import Topics
from pubsim.lite.timer import DualClockTimer
from pubsim.pubsub.messages import Publication
from pubsim.pubsub.service import PubSub

READ_MESSAGES = 500
RETRY_NS = times.SECOND
_NO_LIMIT = 2**63


class Export:
    def __init__(self, context: Context, topics: Topics, pubsub: PubSub, subscription: Subscription) -> None:
        self.subscription = subscription
        self.partitions: list[PartitionExport] = []
        self.state = ExportState.PAUSED
        self.destination: str | None = None
        """The name under which Pub/Sub has the topic."""
        self.dead_letter_topic: Topic | None = None
        self._context = context
        self._topics = topics
        self._pubsub = pubsub

    @property
    def active(self) -> bool:
        return self.state is ExportState.ACTIVE

    def flow_state(self, number: int) -> FlowState:
        return self.partitions[number].meter.state

    def publish(self, records: Sequence[bytes]) -> Eventually[Sequence[int]]:
        assert self.destination is not None
        return self._pubsub.topics.publish(Publication.of(self.destination, records))

    def refresh(self, delay_ns: int = 0) -> None:
        """The delay applies if this makes the export active."""
        config, topic = self.subscription.config.export_config, self.subscription.topic
        was_active = self.active
        self.destination = self._find_destination(config.pubsub_config.topic)
        self.dead_letter_topic = self._topics.registry.find(config.dead_letter_topic)
        self.state = config.current_state = self._judge(config)
        if topic is None:
            self.stop()
            return
        added = topic.partitions[len(self.partitions) :]
        self.partitions += [PartitionExport(self._context, self, each) for each in added]
        for partition in self.partitions:
            if self.active and not was_active:
                partition.resume(delay_ns)
            else:
                partition.wake()

    def restart(self, number: int) -> None:
        if number < len(self.partitions):
            self.partitions[number].restart()

    def stop(self) -> None:
        for partition in self.partitions:
            partition.stop()
        self.partitions = []

    def _find_destination(self, name: str) -> str | None:
        """Pub/Sub keeps a project as it was spelled, and the export may use the other spelling."""
        registry = self._pubsub.topics.registry
        for spelling in (name, self._context.projects.by_id(name), by_number(name)):
            if spelling in registry:
                return spelling
        if name != by_number(name):
            return None
        ending = f"/{id_of(name)}"
        same_id = (topic.name for topic in registry.unsorted() if topic.name.endswith(ending))
        return next((other for other in same_id if by_number(other) == name), None)

    def _judge(self, config: wire.lite.ExportConfig) -> ExportState:
        if config.desired_state == ExportState.PAUSED:
            return ExportState.PAUSED
        if self.destination is None or (config.dead_letter_topic and self.dead_letter_topic is None):
            return ExportState.NOT_FOUND
        allowed = self._context.iam.agent_may(
            project_of(self.subscription.name),
            "pubsub.topics.publish",
            self.destination,
            service="pubsublite",
        )
        return ExportState.ACTIVE if allowed else ExportState.PERMISSION_DENIED


class PartitionExport:
    def __init__(self, context: Context, export: Export, partition: Partition) -> None:
        self.meter = Meter(context, partition.subscribe_limits, self.wake)
        self._runtime = context.runtime
        self._export = export
        self._subscription = export.subscription
        self._partition = partition
        self._pause = DualClockTimer(context.runtime, self.wake)
        self._runs: list[Run] = []
        self._end_offset: int | None = None
        """Where the cursor goes once `_runs` are done; None if it was moved from outside since."""
        self._unanswered = 0
        self._failed = self._stopped = self._waking = False
        partition.on_readable.connect(self.wake)

    def wake(self) -> None:
        if self._waking or self._pause.is_set:
            return
        self._waking = True
        try:
            if not self._runs and self._may_go_on():
                self._read()
            while self._runs and self._may_go_on():
                self._send_wave()
        finally:
            self._waking = False

    def resume(self, delay_ns: int = 0) -> None:
        """Replaces any wait after a failure with this one."""
        self._pause.cancel()
        if delay_ns:
            self._pause.set(delay_ns)
        self.wake()

    def restart(self) -> None:
        self._runs, self._end_offset = [], None
        self.resume()

    def stop(self) -> None:
        self._stopped = True
        self._runs, self._end_offset = [], None
        self._pause.cancel()
        self.meter.cancel()
        self._partition.on_readable.disconnect(self.wake)

    def _may_go_on(self) -> bool:
        waiting = self._stopped or self._unanswered or self._pause.is_set
        return not waiting and self._export.active and self._partition.topic.available

    def _read(self) -> None:
        partition = self._partition
        read_range = ReadRange(max(self._subscription.cursors.get(partition.number, 0), partition.tail))
        unread = partition.readable_from(read_range.end_offset)
        read_range.fill(unread, READ_MESSAGES, _NO_LIMIT, self.meter.next_read_bytes(MIB))
        if read_range.count and self.meter.take(read_range.quota_bytes):
            joined = b"".join(read_range.chunks())
            self._subscription.sent[partition.number].add(read_range, len(joined))
            self._runs, self._end_offset = runs_of(sequenced(joined)), read_range.end_offset

    def _send_wave(self) -> None:
        busy_keys: set[bytes] = set()
        self._unanswered, self._failed = 1, False
        for run in self._runs:
            if run.key in busy_keys or self._failed:
                break
            self._unanswered += 1
            attempt(partial(self._forward, run), partial(self._sent, run), partial(self._not_sent, run))
            if run.refused:
                break
            if not run.done:
                busy_keys.add(run.key)
        self._answered()

    def _forward(self, run: Run) -> Eventually[object]:
        tail = self._partition.tail
        if run.first_offset < tail:
            # Retention has overtaken a run that had to wait.
            gone = sum(source.cursor.offset < tail for source in run.sources)
            if gone == len(run.sources):
                return None
            del run.sources[:gone], run.records[:gone]
        if not run.defect:
            return self._export.publish(run.records)
        topic = self._export.dead_letter_topic
        if topic is None:
            self._runtime.warn_once(
                f"{self._subscription.name} drops messages that cannot be exported ({run.defect}), "
                "because it has no dead-letter topic."
            )
            return None
        count = len(topic.partitions)
        partition = topic.partitions[
            partition_for_key(run.key, count) if run.key else self._partition.number % count
        ]
        partition.check_writable()
        return partition.append(Messages.measured([run.sources[0].message.SerializeToString()]))

    def _sent(self, run: Run, _: object) -> None:
        run.done = True
        if run.defect:
            self._subscription.sent[self._partition.number].unexportable[run.defect] += 1
        self._answered()

    def _not_sent(self, run: Run, error: ApiError) -> None:
        if error.blames_input and not run.defect:
            run.refused = True
        else:
            self._failed = True
            self._runtime.warn_once(
                f"The export {self._subscription.name} failed, and will try again: {error.message}",
                f"{self._subscription.name} {error.code}",
            )
        self._answered()

    def _answered(self) -> None:
        self._unanswered -= 1
        if self._unanswered or self._stopped:
            return
        left = [run for run in self._runs if not run.done]
        self._runs = [part for run in left for part in (run.after_refusal() if run.refused else (run,))]
        if self._end_offset is not None:
            offset = self._runs[0].first_offset if self._runs else self._end_offset
            self._subscription.commit(self._partition.number, offset)
        if self._failed:
            self._retry_later()
        elif self._runs or self._end_offset is None:
            self.wake()
        elif self._end_offset < self._partition.head:
            # Other calls get their turn between reads.
            self._pause.set(1)

    def _retry_later(self) -> None:
        clock = self._runtime.clock
        if clock.jumping:
            # One try for each second of a month-long jump would take minutes.
            self._pause.set(365 * times.DAY)
            clock.call_after_jump(self.resume)
        else:
            self._pause.set(RETRY_NS)
