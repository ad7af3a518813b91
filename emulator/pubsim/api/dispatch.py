"""Runs a row of the method table: size limit, parsing, permission, faults, handler, commit and counters.

Bytes go in and bytes come out, so gRPC, REST, seed files and the simulation all come through here.
"""

import time
from collections.abc import Callable
from functools import partial

from google.protobuf.message import DecodeError

from pubsim.api.call_faults import CallFaults, StreamFaults
from pubsim.api.fault_history import note_fault
from pubsim.api.methods.row import Method, Response
from pubsim.cloud import Cloud
from pubsim.core.calls import Call, ResponseWriter
from pubsim.core.deferred import Deferred, Eventually, then
from pubsim.core.errors import ApiError, Code, FailedPrecondition, InvalidArgument, too_big, try_again
from pubsim.core.runtime import Reset

CallObserver = Callable[[Method, str, ApiError | None, float], object]
"""Takes the method, the resource's name, the error if any, and the milliseconds taken."""

# A full disk does not refuse these. A seek is how a backlog is purged, and an update may shorten a retention.
_MAY_FREE_SPACE = ("Delete", "Detach", "Seek", "Update", "CommitCursor")


def parse_request(method: Method, payload: bytes) -> object:
    if len(payload) > method.max_bytes:
        raise too_big(method.max_bytes)
    try:
        return method.parser(payload)
    except DecodeError:
        raise InvalidArgument(f"The request is not a valid {method.request} message.") from None


def serialize(response: Response) -> bytes:
    if response is None:
        return b""
    return response if isinstance(response, bytes) else response.SerializeToString()


class Dispatcher:
    def __init__(self, cloud: Cloud) -> None:
        self.cloud = cloud
        self.streams: dict[Stream, None] = {}
        self.faults = CallFaults(cloud.runtime)
        self.observer: CallObserver | None = None
        """Told of every call and stream as it ends."""
        cloud.before_reset.connect(self._end_stalled)
        cloud.on_reset.connect(self._hurry_streams)
        if cloud.iam.enforcing:
            cloud.iam.on_changed.connect(self._grants_changed)

    def call(self, method: Method, payload: bytes, call: Call) -> Eventually[bytes]:
        """A client's unary call. Raises ApiError. Abandon a deferred result if the client goes away."""
        started, resource = time.perf_counter(), ""
        try:
            request = parse_request(method, payload)
            resource = method.resource_of(request)
            if self.cloud.iam.enforcing:
                self.authorize(method, request, resource, call)
            if self.cloud.runtime.faults.active:
                note = partial(note_fault, self.cloud.pubsub, method, resource, request)
                result = self.faults.around(method, resource, lambda: self._run(method, request, call), note)
            else:
                result = self._run(method, request, call)
        except ApiError as error:
            self.count(method, resource, error, started)
            raise
        if isinstance(result, Deferred):
            result = self.faults.on_the_way_back(resource, result)
            result.listen(
                lambda _: self.count(method, resource, None, started),
                lambda error: self.count(method, resource, error, started),
            )
        else:
            self.count(method, resource, None, started)
        return result

    def call_as_owner(self, method: Method, payload: bytes) -> Eventually[bytes]:
        """The same handler with no permission check and no injected call fault: for seeds and controls."""
        return self._run(method, parse_request(method, payload), Call())

    def open(self, method: Method, writer: ResponseWriter, call: Call) -> "Stream":
        stream = Stream(self, method, writer, call)
        self.streams[stream] = None
        return stream

    def close_streams(self) -> None:
        """For shutdown: every official client reopens a stream that ends this way."""
        for stream in list(self.streams):
            stream.close(try_again())

    def authorize(self, method: Method, request: object, resource: str, call: Call) -> None:
        if method.permission is not None:
            self.cloud.iam.authorize(call, method.permission, resource)
        if method.more_permissions is not None:
            for permission, other_resource in method.more_permissions(self.cloud, request):
                self.cloud.iam.authorize(call, permission, other_resource)

    def count(self, method: Method, resource: str, error: ApiError | None, started: float) -> None:
        elapsed_ms = (time.perf_counter() - started) * 1000
        stats = self.cloud.runtime.requests.get(resource)
        if stats is not None:
            stats.add(method.name, Code.OK if error is None else error.code, elapsed_ms)
        if self.observer is not None:
            self.observer(method, resource, error, elapsed_ms)

    def _end_stalled(self, reset: Reset) -> None:
        """What a fault is holding would leak into the next test. No client retries this code."""
        error = FailedPrecondition("The emulator was reset while a fault was holding this call.")

        def ends(resource: str) -> bool:
            # A StreamingPull can go on: its messages are recalled, and its acks will name none.
            subscription = self.cloud.pubsub.subscriptions.registry.find(resource)
            return reset.covers(resource) and not (subscription and reset.keeps(subscription))

        for stream in list(self.streams):
            stream.end_if_stalled(ends, error)
        self.faults.fail_stalled(reset.covers, error)

    def _hurry_streams(self, reset: Reset) -> None:
        for stream in list(self.streams):
            stream.hurry(reset.covers)

    def _grants_changed(self) -> None:
        for stream in list(self.streams):
            stream.check_permission()

    def _run(self, method: Method, request: object, call: Call) -> Eventually[bytes]:
        assert method.handle is not None
        journal = self.cloud.journal
        if not (method.writes and journal.durable):
            return then(method.handle(self.cloud, request, call), serialize)
        if not method.name.startswith(_MAY_FREE_SPACE):
            journal.check_writable()
        response = then(method.handle(self.cloud, request, call), serialize)
        return then(response, lambda encoded: then(journal.commit_patiently(), lambda _: encoded))


class Stream:
    """Stands between a transport and the rules' session: a Session to one, a ResponseWriter to the other.

    Unlike a Session, it takes requests as bytes and raises no ApiError. The transport calls
    `on_closed` however the stream ended, also after the writer was closed from here.
    """

    def __init__(self, dispatcher: Dispatcher, method: Method, writer: ResponseWriter, call: Call) -> None:
        assert method.open is not None
        self._dispatcher = dispatcher
        self._method = method
        self._writer = writer
        self._call = call
        self._resource: str | None = None
        self._started = time.perf_counter()
        self._error: ApiError | None = None
        self._ended = False
        self._faults = StreamFaults(dispatcher.faults, method, writer, self.close, self.on_drained)
        self._session = method.open(dispatcher.cloud, self, call)

    @property
    def congested(self) -> bool:
        return self._ended or self._faults.congested

    @property
    def closed(self) -> bool:
        return self._error is not None or self._faults.muted

    def recall(self) -> bool:
        return self._faults.recall()

    def pause_reading(self, paused: bool) -> None:
        self._writer.pause_reading(paused)

    def send(self, response: bytes) -> None:
        if not self._ended:
            self._faults.send(response)

    def close(self, error: ApiError | None) -> None:
        if not self._ended:
            self._ended, self._error = True, error
            self._faults.close(error)

    def on_request(self, payload: bytes) -> None:
        try:
            request = parse_request(self._method, payload)
            if self._resource is None:
                self._resource = resource = self._method.resource_of(request)
                if self._dispatcher.cloud.iam.enforcing:
                    self._dispatcher.authorize(self._method, request, resource, self._call)
                self._faults.begin(resource)
        except ApiError as error:
            self.close(error)
        else:
            self._faults.receive(lambda: self._step(lambda: self._session.on_request(request)))

    def check_permission(self) -> None:
        """Ends the stream if its caller has lost the permission that opened it."""
        permission, resource = self._method.permission, self._resource
        if permission is not None and resource is not None:
            self._step(lambda: self._dispatcher.cloud.iam.authorize(self._call, permission, resource))

    def end_if_stalled(self, chosen: Callable[[str], bool], error: ApiError) -> None:
        """Drops what a fault is holding in either direction, which may include an earlier `close`."""
        if self._faults.stalling and chosen(self._resource or ""):
            self._faults.end()
            self._ended = False
            self.close(error)

    def hurry(self, chosen: Callable[[str], bool]) -> None:
        if chosen(self._resource or ""):
            self._faults.hurry()

    def on_requests_ended(self) -> None:
        self._faults.in_order(lambda: self._step(lambda: self._session.on_requests_ended()))

    def on_drained(self) -> None:
        self._step(lambda: self._session.on_drained())

    def on_closed(self) -> None:
        if self in self._dispatcher.streams:
            del self._dispatcher.streams[self]
            self._ended = True
            self._faults.end()
            self._session.on_closed()
            # It refers to this stream, and the cycle would keep a deleted subscription in memory.
            del self._session
            self._dispatcher.count(self._method, self._resource or "", self._error, self._started)

    def _step(self, step: Callable[[], None]) -> None:
        if not self._ended:
            try:
                step()
            except ApiError as error:
                self.close(error)
