"""The faults that strike calls and streams on their way: errors, latency, drops and partitions.

Their delays are in real time, because it is a client that waits them out.
"""

from collections import deque
from collections.abc import Callable
from functools import partial
from typing import cast

from pubsim.api.methods.row import Method
from pubsim.core import times
from pubsim.core.calls import ResponseWriter
from pubsim.core.clock import Timer
from pubsim.core.deferred import Deferred, Eventually, then
from pubsim.core.errors import ApiError, try_again
from pubsim.core.fault_kinds import FaultKind
from pubsim.core.faults import ActiveFault, Fault, ZoneDown
from pubsim.core.runtime import Runtime

DROP_INTERVAL_NS = times.SECOND
MAX_STALLED_REQUESTS = 10_000


class CallFaults:
    def __init__(self, runtime: Runtime) -> None:
        self.wall_clock = runtime.wall_clock
        self.faults = runtime.faults
        self.streams: dict[StreamFaults, None] = {}
        self._hung: dict[Deferred[None], str] = {}
        """Each with the ID of the partition that holds it."""
        self._stalled: dict[Deferred[None], str | None] = {}
        """Whatever waits out a partition or a latency: a call with its resource, or a stream with None."""
        self._known: set[str] = set()
        self._drop_timer: Timer | None = None
        runtime.faults.on_changed.connect(self._faults_changed)

    def around(
        self,
        method: Method,
        resource: str,
        run: Callable[[], Eventually[bytes]],
        note: Callable[[Fault, bytes], object],
    ) -> Eventually[bytes]:
        """`note` is told of each error and latency that struck, with the call's response if it has one."""
        struck: list[Fault] = []
        chosen: ActiveFault | None = None

        def delay(_: object) -> Deferred[None] | None:
            if (fault := self.strike(FaultKind.LATENCY, method, resource)) is None:
                return None
            struck.append(fault)
            return self._delay(fault, resource)

        def leave(response: bytes) -> bytes:
            error = self.use(chosen, method, resource)
            for fault in filter(None, (*struck, error)):
                note(fault, response)
            if error is not None:
                raise injected(error)
            return response

        def arrive(_: object) -> Eventually[bytes]:
            nonlocal chosen
            chosen = self.choose(FaultKind.ERROR, method, resource)
            if chosen is not None and not chosen.fault.after_effect:
                return leave(b"")
            try:
                response = run()
            except ZoneDown as error:
                self.count_against_outage(error)
                raise
            reply = then(response, leave) if chosen or struck else response
            if chosen and isinstance(reply, Deferred):
                reply.on_abandoned = partial(abandon, cast("Deferred[bytes]", response))
            return reply

        def abandon(response: Deferred[bytes]) -> None:
            nonlocal chosen
            chosen = None
            response.abandon()

        return then(then(self.hang(resource), delay), arrive)

    def on_the_way_back(self, resource: str, response: Deferred[bytes]) -> Deferred[bytes]:
        """A partition that began while the call was waiting holds its answer too."""

        def leave(encoded: bytes) -> Eventually[bytes]:
            stalled = self.hang(resource, whole_only=True) if self.faults.active else None
            return then(stalled, lambda _: encoded)

        return cast("Deferred[bytes]", then(response, leave))

    def strike(self, kind: FaultKind, method: Method, resource: str) -> Fault | None:
        return self.use(self.choose(kind, method, resource), method, resource)

    def choose(
        self, kind: FaultKind, method: Method, resource: str, *, opening: bool = False
    ) -> ActiveFault | None:
        """Uses up nothing: a call that is refused or cancelled has no reply to lose."""
        for active in self.faults.matching(kind, resource):
            # A stream's opening request has no effect whose reply could be lost.
            if opening and active.fault.after_effect:
                continue
            named = active.fault.method is None or method.is_called(active.fault.method)
            if named and active.comes_up(f"{method.name} on {resource}"):
                return active
        return None

    def use(self, chosen: ActiveFault | None, method: Method, resource: str) -> Fault | None:
        return chosen.fault if chosen and self.faults.use(chosen, f"{method.name} on {resource}") else None

    def hang(self, resource: str, *, whole_only: bool = False, stream: bool = False) -> Deferred[None] | None:
        """Pending until the partition that strikes, if one does, is removed."""
        for active in self.faults.matching(FaultKind.PARTITION, resource):
            whole = active.fault.count is None and active.fault.probability == 1
            if (whole or not whole_only) and self.faults.roll(active, resource):
                return self._hang_on(active, None if stream else resource)
        return None

    def fail_stalled(self, chosen: Callable[[str], bool], error: ApiError) -> None:
        """Ends the calls that a fault is holding, by the names of their resources."""
        for stalled in [each for each, name in self._stalled.items() if name is not None and chosen(name)]:
            if stalled in self._stalled:
                stalled.fail(error)

    def count_against_outage(self, error: ZoneDown) -> None:
        for cause in error.causes:
            cause.fired += 1
            if cause.fired == cause.fault.count:
                # On the next turn of the loop, since the rules that refused the call are still running.
                self.wall_clock.call_later(0, partial(self._end_outage, cause))

    def keep_dropping(self) -> None:
        """Once a second while there are streams and a disconnect fault, so that clients get on in between."""
        if self._drop_timer is None and self.streams and self.faults.of_kind(FaultKind.DISCONNECT):
            self._drop_timer = self.wall_clock.call_later(DROP_INTERVAL_NS, self._drop_streams)

    def _end_outage(self, outage: ActiveFault) -> None:
        if outage.id in self.faults.active:
            self.faults.remove(outage.id)

    def _new_stall(self, resource: str | None, stop_waiting: Callable[[], object]) -> Deferred[None]:
        stalled: Deferred[None] = Deferred()
        self._stalled[stalled] = resource

        def forget(_: object = None) -> None:
            self._stalled.pop(stalled, None)
            stop_waiting()

        stalled.on_abandoned = forget
        stalled.listen(forget, forget)
        return stalled

    def _hang_on(self, partition: ActiveFault, resource: str | None) -> Deferred[None]:
        healed: Deferred[None] = self._new_stall(resource, lambda: self._hung.pop(healed, None))
        self._hung[healed] = partition.id
        return healed

    def _delay(self, fault: Fault, resource: str) -> Deferred[None]:
        timer = self.wall_clock.call_later(times.from_seconds(fault.seconds), lambda: passed.resolve(None))
        passed: Deferred[None] = self._new_stall(resource, timer.cancel)
        return passed

    def _faults_changed(self) -> None:
        active = self.faults.active
        added = {active[key].fault.kind for key in active.keys() - self._known}
        self._known = set(active)
        # All are taken out first: one may use up another fault, and the rest must not run inside it.
        released = [healed for healed, partition in self._hung.items() if partition not in active]
        for healed in released:
            del self._hung[healed]
        for healed in released:
            if healed in self._stalled:
                healed.resolve(None)
        if FaultKind.PARTITION in added:
            for stream in list(self.streams):
                stream.maybe_hang()
        if FaultKind.DISCONNECT in added:
            self._drop_streams()

    def _drop_streams(self) -> None:
        if self._drop_timer is not None:
            self._drop_timer.cancel()
            self._drop_timer = None
        for stream in list(self.streams):
            stream.maybe_drop()
        self.keep_dropping()


class StreamFaults:
    """One stream's two directions. Whatever is delayed keeps its order."""

    def __init__(
        self,
        shared: CallFaults,
        method: Method,
        writer: ResponseWriter,
        close: Callable[[ApiError], None],
        on_drained: Callable[[], None],
    ) -> None:
        self._shared = shared
        self._method = method
        self._writer = writer
        self._close = close
        self._on_drained = on_drained
        self._resource = ""
        self._opening = True
        self.muted = False
        """An injected error has struck, and the stream is about to end with it."""
        self._replying = False
        self._hung: Deferred[None] | None = None
        self._delayed: deque[tuple[int, Callable[[], object], bool]] = deque()
        """Each step with its due time, and whether it sends a response."""
        self._timer: Timer | None = None

    @property
    def stalling(self) -> bool:
        return self._hung is not None or bool(self._delayed)

    @property
    def congested(self) -> bool:
        return self.stalling or self._writer.congested

    def begin(self, resource: str) -> None:
        self._resource = resource
        self._shared.streams[self] = None
        self._shared.keep_dropping()
        self.maybe_hang()

    def end(self) -> None:
        self._shared.streams.pop(self, None)
        self._delayed.clear()
        if self._hung is not None:
            self._hung.abandon()
        if self._timer is not None:
            self._timer.cancel()
        self._hung = self._timer = None

    def maybe_hang(self) -> None:
        if self._hung is None and self._shared.faults.active:
            self._hung = self._shared.hang(self._resource, stream=True)
            if self._hung is not None:
                self._hung.listen(self._healed, self._close)

    def maybe_drop(self) -> None:
        if self._shared.strike(FaultKind.DISCONNECT, self._method, self._resource):
            self._close(try_again())

    def receive(self, handle: Callable[[], None]) -> None:
        opening, self._opening = self._opening, False
        if len(self._delayed) > MAX_STALLED_REQUESTS:
            self._close(try_again())
        elif self._shared.faults.active:
            self.in_order(lambda: self._arrive(handle, opening), self._latency_ns())
        else:
            self.in_order(handle)

    def send(self, response: bytes) -> None:
        if self.muted:
            return
        if self._shared.faults.active or self._delayed:
            # A reply to a request was delayed with that request; only what the server starts is slowed here.
            latency_ns = 0 if self._replying else self._latency_ns()
            self.in_order(lambda: self._writer.send(response), latency_ns, sends=True)
        else:
            self._writer.send(response)

    def recall(self) -> bool:
        count = len(self._delayed)
        self._delayed = deque((due_ns, step, sends) for due_ns, step, sends in self._delayed if not sends)
        return self._writer.recall() or len(self._delayed) < count

    def hurry(self) -> None:
        """Ends the waits of a latency."""
        if self._delayed:
            self._delayed = deque((0, step, sends) for _, step, sends in self._delayed)
            self._catch_up()

    def close(self, error: ApiError | None) -> None:
        self._shared.streams.pop(self, None)
        if isinstance(error, ZoneDown):
            self._shared.count_against_outage(error)
        self.in_order(lambda: self._writer.close(error))

    def in_order(self, step: Callable[[], object], delay_ns: int = 0, *, sends: bool = False) -> None:
        if self._hung is None and not self._delayed and not delay_ns:
            step()
            return
        self._delayed.append((self._shared.wall_clock.now_ns() + delay_ns, step, sends))
        self._schedule()

    def _latency_ns(self) -> int:
        fault = self._shared.strike(FaultKind.LATENCY, self._method, self._resource)
        return times.from_seconds(fault.seconds) if fault else 0

    def _arrive(self, handle: Callable[[], None], opening: bool) -> None:
        if self not in self._shared.streams:
            return
        chosen = self._shared.choose(FaultKind.ERROR, self._method, self._resource, opening=opening)
        self.muted |= chosen is not None
        if chosen is None or chosen.fault.after_effect:
            self._replying = True
            handle()
            self._replying = False
        if chosen is not None and self in self._shared.streams:
            self._shared.use(chosen, self._method, self._resource)
            self._close(injected(chosen.fault))

    def _healed(self, _: None) -> None:
        self._hung = None
        self.maybe_hang()
        self._catch_up()

    def _schedule(self) -> None:
        if self._timer is None and self._hung is None and self._delayed:
            self._timer = self._shared.wall_clock.call_at(self._delayed[0][0], self._catch_up)

    def _catch_up(self) -> None:
        if self._timer is not None:
            self._timer.cancel()
        self._timer = None
        while (
            self._hung is None and self._delayed and self._delayed[0][0] <= self._shared.wall_clock.now_ns()
        ):
            self._delayed.popleft()[1]()
        self._schedule()
        if not self.congested:
            self._on_drained()


def injected(fault: Fault) -> ApiError:
    when = "after" if fault.after_effect else "before"
    return ApiError(f"A fault injected this error {when} the call took effect.", code=fault.code)
