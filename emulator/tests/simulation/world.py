"""The server under simulation, what it runs on, and the reports that go to the checkers."""

from dataclasses import replace
from functools import cache
from random import Random

from pubsim import wire
from pubsim.connectors.service import Connectors
from pubsim.core import times
from pubsim.core.calls import Call
from pubsim.core.deferred import Deferred, attempt, then
from pubsim.core.errors import ApiError
from pubsim.core.settings import GIB
from tests.simulation import probes
from tests.simulation.pubsub.messages import Engine
from tests.simulation.pubsub.sinks import Sinks
from tests.simulation.workers import Workers
from tests.support.api import START_NS, Api, encode_request, find_method
from tests.support.manual_disk import ManualDisk

method_named = cache(find_method)


class Violation(BaseException):
    """Not an Exception, which the server would turn into INTERNAL and outlive."""

    def __init__(self, checker, text):
        super().__init__(f"{type(checker).__name__}: {text}")
        self.checker = type(checker)


class Observer:
    """Hears the reports for which it has a method, named `on_` and the report's name."""

    def __init__(self, world):
        self.world = world

    def fail(self, text):
        raise Violation(self, text)

    def require(self, condition, text):
        if not condition:
            self.fail(text)


class World:
    def __init__(self, seed, folder):
        self.seed = seed
        self.folder = folder
        self.random = Random(seed)
        self.disk = ManualDisk() if self.random.random() < 0.6 else None
        self.max_storage_bytes = self.random.choice((2 * GIB, 2 * GIB, 2 * GIB, 40_000))
        self.trace = []
        self.streams = []
        self.streams_before_reset = []
        self.unanswered = {}
        self.resets = 0
        self._listeners = {}
        self.sinks = self.enrol(Sinks(self))
        self._load(START_NS)
        self._serve()

    def enrol(self, observer):
        for name in _handlers_of(type(observer)):
            self._listeners.setdefault(name[3:], []).append(getattr(observer, name))
        return observer

    def report(self, name, *details):
        self.trace.append((name, *details))
        for listener in self._listeners.get(name, ()):
            listener(*details)

    def until_reset(self, callback):
        """A reset brings new observers, to whom the end of an earlier call means nothing."""
        resets = self.resets
        return lambda *arguments: callback and self.resets == resets and callback(*arguments)

    def now_ns(self):
        return self.api.clock.now_ns()

    @property
    def saved(self):
        """Whether a crash would lose nothing."""
        return not self.disk or self.disk.idle

    def call(self, rpc, fields, *, began=None, succeeded=None, failed=None, answered=None):
        """A client's call. All but `answered` are told on the rules' side of the injected faults."""
        row, resets = method_named(rpc), self.resets
        parse = wire.message_class(row.response).FromString
        succeeded, answered = self.until_reset(succeeded), self.until_reset(answered)

        def handle(cloud, request, call):
            if self.resets != resets:
                self.report("outlived_reset", rpc)
            if began:
                began()
            try:
                result = row.handle(cloud, request, call)
            except ApiError as error:
                refuse(error)
                raise
            attempt(lambda: result, lambda value: succeeded(value, parse), refuse)
            return result

        @self.until_reset
        def refuse(error):
            self.report("refused", rpc, fields[row.resource], error)
            if failed:
                failed(error)

        method, payload = replace(row, handle=handle), encode_request(row, fields)
        pending = attempt(
            lambda: self.api.dispatcher.call(method, payload, Call()),
            lambda response: answered(parse(response)),
            lambda error: None,
        )
        if pending is not None:
            self.unanswered[pending] = rpc
            pending.listen(*[lambda _: self.unanswered.pop(pending, None)] * 2)

    def administer(self, rpc, /, applied=None, **fields):
        """The operator's call: no fault strikes it, and it is on disk before anything else is tried."""
        method = method_named(rpc)
        self.mend_disk()
        self.report("administering", rpc)
        result = self.api.dispatcher.call_as_owner(method, encode_request(method, fields))
        if applied:
            applied()
        result = then(result, wire.message_class(method.response).FromString)
        self.run_timers()
        self.settle_disk()
        if isinstance(result, Deferred):
            assert result.done and result.error is None, result.error
            return result.value
        return result

    def mend_disk(self):
        """Leaves commits under way, if they are not failing, so that the operator's calls race them."""
        if self.disk and self.disk.failing:
            self.disk.full = self.disk.nearly_full = False
            self.settle_disk()

    def step_disk(self):
        if not self.saved:
            self.disk.step()
            self.report("disk_moved")

    def settle_disk(self):
        if not self.saved:
            self.disk.settle()
            self.report("disk_moved")

    def settle(self):
        self.settle_disk()
        while not self.workers.idle:
            self.workers.settle()
            self.settle_disk()

    def run_timers(self):
        self.api.clock.run_due()
        self.cloud.runtime.wall_clock.run_due()

    def wait(self, seconds):
        self.report("waiting", seconds)
        self.api.wait(seconds)

    def move_clock(self, move):
        """As the control API does: refused while the disk fails, and answered after a commit."""
        self.mend_disk()
        move()
        self.settle_disk()

    def jump(self, seconds, *, expire_leases):
        def move():
            self.report("jumping", seconds, expire_leases)
            self.api.advance(seconds, expire_leases)

        self.move_clock(move)

    def reset(self, projects):
        """None stands for all. Observers must be enrolled anew."""
        self.mend_disk()
        self.report("resetting", projects)
        self.resets += 1
        self._listeners = {}
        self.enrol(self.sinks)
        self.streams_before_reset += self.streams
        self.streams.clear()
        for project in projects:
            self.cloud.reset(project)
        self.settle_disk()

    def restart(self, *, clean):
        if clean:
            self.mend_disk()
            self.settle_disk()
        self.report("stopping", clean)
        self.streams.clear()
        self.streams_before_reset.clear()
        self.unanswered.clear()
        self._load(self.api.real_time_ns + self.random.choice((1, 2000, 70_000)) * times.MILLISECOND)
        self.report("loaded")
        self._serve()
        self.report("restarted", clean)

    def _load(self, real_time_ns):
        self.api = Api(
            self.disk and self.disk.open_journal(),
            real_time_ns,
            seed=self.seed,
            max_storage_bytes=self.max_storage_bytes,
            buckets_dir=self.sinks.buckets_dir,
            tables_file=self.sinks.tables_file,
        )
        self.cloud = self.api.cloud
        self.workers = self.cloud.runtime.offload = Workers(self)
        probes.replace_javascript_engines(self.cloud, Engine(self.random))
        use = self.api.faults.use

        def reported_use(active, *subject):
            if struck := use(active, *subject):
                self.report("struck", active.fault.kind.value)
            return struck

        self.api.faults.use = reported_use

    def _serve(self):
        self.connectors = Connectors(self.cloud, self.sinks.open_endpoint, self.sinks.start_watch)
        self.run_timers()


@cache
def _handlers_of(kind):
    return [name for name in dir(kind) if name.startswith("on_")]
