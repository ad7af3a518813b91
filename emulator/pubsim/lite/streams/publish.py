"""One Publish stream.

Requests wait in a queue for capacity. One write is on its way at a time, and takes every request
that is ready, so that a failed write is never overtaken and a slow disk costs no throughput.
"""

from __future__ import annotations

from collections import deque
from dataclasses import dataclass

from pubsim import wire
from pubsim.core import times
from pubsim.core.calls import Call, SessionWriter
from pubsim.core.deferred import attempt
from pubsim.core.errors import Aborted, ApiError, Code, InvalidArgument, Unavailable, check_range, too_large
from pubsim.core.settings import MIB
from pubsim.lite.capacity import Meter
from pubsim.lite.context import Context
from pubsim.lite.partitions.idempotence import BatchReceipt, Producer, digest_of
from pubsim.lite.partitions.messages import Messages, PublishRequest
from pubsim.lite.partitions.partition import Partition
from pubsim.lite.resources.topics import Topics
from pubsim.lite.stream import Stream, check_client_id
from pubsim.lite.streams.client_library import ClientLibrary

MAX_MESSAGES = 1000
MAX_BATCH_BYTES = 7 * MIB // 2
WRITE_BYTES = 4 * MIB
PAUSE_AT_BYTES = 4 * MIB
MAX_QUEUED_BYTES = 64 * MIB
_MAX_SEQUENCE = 2**63 - 1 - MAX_MESSAGES
_YEAR_1_NS = times.TIMESTAMP_SECONDS.start * times.SECOND
_YEAR_10000_NS = times.TIMESTAMP_SECONDS.stop * times.SECOND

_OPENED = wire.bytes_field(1, b"")
_ALL_REPEATED = wire.lite.PublishResponse(
    message_response=wire.lite.MessagePublishResponse(start_cursor=wire.lite.Cursor(offset=-1))
).SerializeToString()


@dataclass(slots=True)
class _Answer:
    response: bytes
    receipt: BatchReceipt | None = None


class PublishStream(Stream["wire.lite.InitialPublishRequest", PublishRequest]):
    opening_kind = "initial_request"

    _partition: Partition
    _meter: Meter

    def __init__(self, context: Context, topics: Topics, writer: SessionWriter, call: Call) -> None:
        super().__init__(writer)
        self._context = context
        self._topics = topics
        self._from_python = ClientLibrary.of(call).is_python
        self._producer: Producer | None = None
        self._queue: deque[tuple[PublishRequest, int]] = deque()
        self._queued_bytes = 0
        self._paused = False
        self._writing = self._pumping = False
        self._finishing = False
        self._final_error: ApiError | None = None

    def on_requests_ended(self) -> None:
        self._finish(None)

    def pump(self) -> None:
        if self._pumping:
            return
        self._pumping = True
        while not self.ended and not self._writing and self._queue and self._write():
            pass
        self._pumping = False
        if self.ended:
            return
        if self._finishing and not self._writing and not self._queue:
            self.end(self._final_error)
        elif self._paused != (self._queued_bytes >= PAUSE_AT_BYTES):
            self._paused = not self._paused
            self.writer.pause_reading(self._paused)

    def _kind_of(self, request: PublishRequest) -> str | None:
        return request.kind

    def _open(self, initial: wire.lite.InitialPublishRequest) -> None:
        topic = self._topics.get(initial.topic)
        partition = self._partition = topic.partition(initial.partition)
        if initial.client_id:
            check_client_id(initial.client_id)
        topic.check_available()
        if initial.client_id:
            self._take_over(partition.producers.get(initial.client_id))
        self._meter = Meter(self._context, partition.publish_limits, self.pump)
        partition.publishers[self._meter] = None
        self._join(topic.streams)
        self.writer.send(_OPENED)

    def _take_over(self, producer: Producer) -> None:
        earlier = producer.stream
        if earlier is not None:
            earlier.end(Aborted("Another stream has opened with the same client_id."))
        self._producer, producer.stream = producer, self

    def _leave(self) -> None:
        self._meter.cancel()
        self._queue.clear()
        del self._partition.publishers[self._meter]
        if self._producer is not None:
            self._producer.stream_ended()

    def _handle(self, kind: str, request: PublishRequest) -> None:
        if self._finishing:
            return
        try:
            self._check(request)
        except ApiError as error:
            self._partition.publish_requests[error.code] += 1
            self._finish(error)
            return
        weight = max(request.size_bytes, sum(request.messages.sizes))
        if self._queued_bytes + weight > MAX_QUEUED_BYTES:
            # Requests that a fault held back arrive all at once, paused or not. Clients resend the rest.
            self._finish(Unavailable("Too many requests are waiting for capacity. Please send them again."))
            return
        self._queue.append((request, weight))
        self._queued_bytes += weight
        self.pump()

    def _check(self, request: PublishRequest) -> None:
        records = request.messages.records
        check_range("message_count", len(records), 1, MAX_MESSAGES)
        if self._producer is not None:
            check_range("first_sequence_number", request.first_sequence, 0, _MAX_SEQUENCE)
        event_times_ns = request.messages.event_times_ns
        if event_times_ns and not _YEAR_1_NS <= min(event_times_ns) <= max(event_times_ns) < _YEAR_10000_NS:
            raise InvalidArgument("A message's event_time is outside the years 1 to 9999.")
        if request.size_bytes > MAX_BATCH_BYTES:
            size = sum(map(len, records))
            if self._from_python:
                # Python's client sends a batch only after a message has taken it past the limit.
                size = max(size - len(records[-1]), len(records[-1]))
            if size > MAX_BATCH_BYTES:
                raise too_large("request_size", size, MAX_BATCH_BYTES)

    def _finish(self, error: ApiError | None) -> None:
        """Ends the stream once every request before this point has its answer."""
        if not self._finishing:
            self._finishing, self._final_error = True, error
            self.pump()

    def _write(self) -> bool:
        """Whether any request could go ahead."""
        producer, partition = self._producer, self._partition
        # A fault that loses the answer ends the stream at once, so its request cannot wait for capacity.
        metered = not self.writer.closed
        if (metered and self._meter.waiting) or (producer is not None and producer.writing):
            return False
        try:
            partition.check_writable()
        except ApiError as error:
            self._failed(error, 1)
            return False
        first_offset = partition.next_offset
        messages = Messages([], [], [])
        answers: list[_Answer] = []
        taken_bytes = 0
        while self._queue and taken_bytes < WRITE_BYTES:
            request, weight = self._queue[0]
            if metered and not self._meter.take(sum(request.messages.sizes)):
                break
            self._queue.popleft()
            taken_bytes += weight
            answers.append(self._accept(request, messages, first_offset))
        self._queued_bytes -= taken_bytes
        if messages.records:
            self._store(messages, answers, first_offset)
        else:
            self._answer(answers)
        return bool(answers)

    def _accept(self, request: PublishRequest, accepted: Messages, first_offset: int) -> _Answer:
        """Adds what is new in the request to `accepted`, which will be stored from `first_offset` on."""
        producer, messages, sequence = self._producer, request.messages, request.first_sequence
        count, repeated, digest = len(messages.records), 0, b""
        if producer is not None and self._from_python:
            digest = digest_of(messages.records)
            earlier = producer.find_resent(sequence, digest)
            if earlier is not None:
                return _Answer(_response(earlier.first_offset, 0, count), earlier)
            sequence = sequence or producer.next_sequence
        elif producer is not None:
            repeated = max(0, producer.next_sequence - sequence)
            if repeated >= count:
                return _Answer(_ALL_REPEATED)
        offset = first_offset + len(accepted.records)
        accepted.extend(Messages.measured(messages.records[repeated:]) if repeated else messages)
        answer = _Answer(_response(offset, repeated, count))
        if producer is not None:
            answer.receipt = BatchReceipt(
                sequence + repeated, count - repeated, offset, digest, unanswered=True
            )
            producer.receipts.append(answer.receipt)
        return answer

    def _store(self, messages: Messages, answers: list[_Answer], first_offset: int) -> None:
        producer = self._producer
        self._writing = True
        if producer is not None:
            producer.writing = True
            producer.save()

        def settled(error: ApiError | None) -> None:
            self._writing = False
            if producer is not None:
                producer.writing = False
                if error is None:
                    producer.trim()
                else:
                    producer.withdraw(first_offset)
            if error is None:
                self._answer(answers)
            else:
                self._failed(error, len(answers))
            # The client may have reconnected meanwhile, and its new stream waits for this outcome.
            (producer.stream if producer and producer.stream else self).pump()

        attempt(lambda: self._partition.append(messages), settled, settled)

    def _answer(self, answers: list[_Answer]) -> None:
        for answer in answers:
            self._partition.publish_requests[Code.OK] += 1
            if answer.receipt is not None and not self.ended and not self.writer.closed:
                answer.receipt.unanswered = False
            self.writer.send(answer.response)

    def _failed(self, error: ApiError, requests: int) -> None:
        self._partition.publish_requests[error.code] += requests
        self.end(error)


def _response(offset: int, start_index: int, end_index: int) -> bytes:
    response = wire.lite.PublishResponse()
    answer = response.message_response
    stored = answer.cursor_ranges.add()
    answer.start_cursor.offset = stored.start_cursor.offset = offset
    stored.start_index, stored.end_index = start_index, end_index
    return response.SerializeToString()
