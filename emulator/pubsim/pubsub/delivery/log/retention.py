"""How long a reader keeps its messages."""

from collections.abc import Callable

from pubsim.core import times
from pubsim.core.clock import Timer
from pubsim.core.signal import drop_callbacks
from pubsim.pubsub.delivery.log.reader import Contents, Reader
from pubsim.pubsub.delivery.log.segment import Segment

# A long run of expiries is cut into timers, between which the server can answer calls.
_SEGMENTS_PER_TIMER = 20
_RECHECK_NS = 10 * times.MILLISECOND


class Expiry:
    """Hands a reader's messages to `drop` as they grow too old, with one timer for them all."""

    def __init__(
        self,
        reader: Reader,
        drop: Callable[[Segment, int], bool],
        is_idle: Callable[[], bool],
        on_dropped: Callable[[], object] = lambda: None,
    ) -> None:
        """`drop` returns False to be asked again shortly. While `is_idle`, nothing happens in a jump."""
        self._duration_ns = 0
        """0 keeps them for ever."""
        self.kept_until_ns = 0
        self._reader = reader
        self._drop = drop
        self._is_idle = is_idle
        self._on_dropped = on_dropped
        self._runtime = reader.log.store.runtime
        self._timer: Timer | None = None

    def set_duration(self, duration_ns: int) -> None:
        self._duration_ns = duration_ns
        self.schedule()

    def close(self) -> None:
        self.set_duration(0)
        drop_callbacks(self)

    def schedule(self) -> None:
        """Call after a seek."""
        if self._timer is not None:
            self._timer.cancel()
            self._timer = None
        published_ns = self._reader.oldest_publish_time_ns() if self._duration_ns else None
        if published_ns is not None:
            due_ns = max(published_ns + self._duration_ns, self.kept_until_ns)
            self._timer = self._runtime.clock.call_at(due_ns, self._expire)
        if self._duration_ns and published_ns is None:
            self._reader.log.on_appended.connect(self.schedule)
        else:
            self._reader.log.on_appended.disconnect(self.schedule)

    def _expire(self) -> None:
        clock, reader = self._runtime.clock, self._reader
        for _ in range(_SEGMENTS_PER_TIMER):
            cutoff_ns = clock.now_ns() - self._duration_ns
            segment, mask = next(reader.parts(), (None, 0))
            if segment is None or not (mask := mask & segment.published_by(cutoff_ns)):
                self.schedule()
                self._on_dropped()
                return
            if clock.jumping and self._is_idle():
                # Or else a jump would take a timer for each publish.
                end_ns = min(segment.last_publish_time_ns + self._duration_ns, clock.jump_end_ns)
                if end_ns > clock.now_ns():
                    self._timer = clock.call_at(end_ns, self._expire)
                    return
            if not self._drop(segment, mask):
                self._timer = self._runtime.wall_clock.call_later(_RECHECK_NS, self._expire)
                return
        self._timer = clock.call_later(0, self._expire)


class RetentionWindow:
    """Keeps messages whether or not they were acknowledged: for a topic, a subscription or a snapshot."""

    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        self._expiry = Expiry(reader, self._drop, lambda: True)

    @property
    def closed(self) -> bool:
        return self._reader.closed

    @property
    def count(self) -> int:
        return self._reader.count

    @property
    def size_bytes(self) -> int:
        return self._reader.size_bytes

    @property
    def start(self) -> int:
        """It keeps no message with a lower ID."""
        return self._reader.first_id()

    def oldest_publish_time_ns(self) -> int | None:
        return self._reader.oldest_publish_time_ns()

    def contents(self) -> Contents:
        return self._reader.contents()

    def set_duration(self, duration_ns: int) -> None:
        self._expiry.set_duration(duration_ns)

    def close(self) -> None:
        self._expiry.close()
        self._reader.close()

    def _drop(self, segment: Segment, mask: int) -> bool:
        self._reader.remove(segment, mask)
        return True
