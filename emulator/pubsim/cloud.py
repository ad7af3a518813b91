"""The emulated cloud: both products over one store. It has no sockets, so tests drive it directly."""

import time
from collections.abc import Callable, Iterator

from pubsim.core.runtime import Reset, Runtime
from pubsim.core.settings import Settings
from pubsim.core.signal import Signal
from pubsim.iam.service import Iam
from pubsim.lite import reset as lite_reset
from pubsim.lite.service import Lite
from pubsim.pubsub import reset as pubsub_reset
from pubsim.pubsub.service import PubSub
from pubsim.storage.clock_record import keep_clock
from pubsim.storage.journal import Journal
from pubsim.storage.store import Store


class Cloud:
    def __init__(
        self,
        settings: Settings | None = None,
        journal: Journal | None = None,
        real_time_ns: Callable[[], int] = time.time_ns,
    ) -> None:
        """Starts from what the journal holds."""
        self.runtime = Runtime(settings or Settings(), real_time_ns)
        self.journal = journal or Journal()
        keep_clock(self.runtime.clock, self.journal)
        self.started_ns = self.runtime.clock.now_ns()
        self.store = Store(self.runtime, self.journal)
        self.iam = Iam(self.runtime, self.journal)
        self.pubsub = PubSub(self.runtime, self.store, self.iam)
        self.lite = Lite(self.runtime, self.store, self.iam, self.pubsub)
        self.on_reset: Signal[Reset] = Signal()
        """For the parts above, which keep state of their own. The seed is applied after it."""
        self.before_reset: Signal[Reset] = Signal()

    def reset(self, project: str | None = None, *, keep_resources: bool = False) -> None:
        for _ in self.resetting(Reset(project, keep_resources)):
            pass

    def resetting(self, reset: Reset) -> Iterator[None]:
        """Yields often, so that a server can answer other calls during a long one."""
        self.before_reset.emit(reset)
        # While the faults last, since their end lets out what they were holding back.
        yield from pubsub_reset.clear_backlogs(self.pubsub, reset)
        yield from lite_reset.reset_resources(self.lite, reset)
        if reset.project is None:
            self.runtime.faults.clear()
            self.runtime.clock.set_offset(0)
            self.started_ns = self.runtime.clock.now_ns()
        yield from pubsub_reset.reset_resources(self.pubsub, reset)
        self.iam.reset(reset)
        yield from lite_reset.start_exports(self.lite, reset)
        if reset.project is None:
            self.runtime.random.seed(self.runtime.settings.seed)
        self.on_reset.emit(reset)
