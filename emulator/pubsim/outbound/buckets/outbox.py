"""Publishes what a bucket gives rise to, in order, waiting out whatever refuses it for a while."""

from collections import deque
from collections.abc import Callable, Sequence

from pubsim.cloud import Cloud
from pubsim.core import times
from pubsim.core.clock import Timer
from pubsim.core.deferred import attempt
from pubsim.core.errors import ApiError, Code
from pubsim.pubsub.messages import Publication

_RETRY_NS = times.SECOND
_PASSING = (Code.UNAVAILABLE, Code.RESOURCE_EXHAUSTED, Code.INTERNAL, Code.DEADLINE_EXCEEDED, Code.ABORTED)


class Outbox:
    def __init__(
        self, cloud: Cloud, topic: str, source: str, on_done: Callable[[int], object] = lambda count: None
    ) -> None:
        """`on_done` is told how many more messages were stored, or refused for good."""
        self.batches: deque[Sequence[bytes]] = deque()
        self._cloud = cloud
        self._topic = topic
        self._source = source
        self._on_done = on_done
        self._timer: Timer | None = None
        self._closed = False

    def add(self, records: Sequence[bytes]) -> None:
        self.batches.append(records)
        if len(self.batches) == 1:
            self._publish_after(0)

    def close(self) -> None:
        self._closed = True
        if self._timer is not None:
            self._timer.cancel()

    def _publish_after(self, delay_ns: int) -> None:
        if not self._closed:
            self._timer = self._cloud.runtime.wall_clock.call_later(delay_ns, self._publish)

    def _publish(self) -> None:
        publication = Publication.of(self._topic, self.batches[0])
        attempt(lambda: self._cloud.pubsub.topics.publish(publication), self._finish_first, self._refused)

    def _finish_first(self, _: object) -> None:
        count = len(self.batches.popleft())
        if self.batches:
            self._publish_after(0)
        if not self._closed:
            self._on_done(count)

    def _refused(self, error: ApiError) -> None:
        records = self.batches[0]
        if error.code in _PASSING:
            self._publish_after(_RETRY_NS)
        elif len(records) > 1 and error.code != Code.NOT_FOUND:
            # Halving finds the messages that the topic's schema or transforms refuse.
            self.batches[0] = records[len(records) // 2 :]
            self.batches.appendleft(records[: len(records) // 2])
            self._publish_after(0)
        else:
            what = f"{self._topic} refuses messages from {self._source}, which are skipped"
            self._cloud.runtime.warn_once(f"{what}: {error.message}", what)
            self._finish_first(None)
