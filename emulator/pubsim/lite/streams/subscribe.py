"""One Subscribe stream: a position in a partition, and the tokens that let it advance."""

from __future__ import annotations

import heapq
from collections import deque
from collections.abc import Iterable

from pubsim import wire
from pubsim.core.calls import Call, SessionWriter
from pubsim.core.errors import Aborted, ApiError, Code, FailedPrecondition, InvalidArgument, error_info
from pubsim.core.settings import MIB
from pubsim.lite.capacity import FlowState, Meter
from pubsim.lite.context import Context
from pubsim.lite.partitions.batch_index import BatchIndex, ReadRange
from pubsim.lite.partitions.messages import messages_response
from pubsim.lite.partitions.partition import Partition
from pubsim.lite.resources.subscription import Subscription
from pubsim.lite.resources.subscriptions import Subscriptions
from pubsim.lite.stream import ERROR_DOMAIN, Stream
from pubsim.lite.streams.client_library import ClientLibrary
from pubsim.lite.streams.cursors import check_offset

RESPONSE_BYTES = MIB
MAX_LOST_BYTES = 16 * MIB
_MAX_TOKENS = 2**63 - 1


class SubscribeStream(Stream["wire.lite.InitialSubscribeRequest", "wire.lite.SubscribeRequest"]):
    _subscription: Subscription
    _partition: Partition
    _meter: Meter

    def __init__(
        self, context: Context, subscriptions: Subscriptions, writer: SessionWriter, call: Call
    ) -> None:
        super().__init__(writer)
        self._position = 0
        self._context = context
        self._subscriptions = subscriptions
        self._can_seek = ClientLibrary.of(call).can_seek
        self._message_tokens = self._byte_tokens = 0
        self._starved = False
        self._lost: deque[BatchIndex] = deque()

    @property
    def flow_state(self) -> FlowState:
        return FlowState.NO_CLIENT_TOKENS if self._starved else self._meter.state

    def on_drained(self) -> None:
        if self._groups:
            self.wake()

    def wake(self) -> None:
        while not self.ended and not self._meter.waiting and not self.writer.congested:
            read_range = ReadRange(max(self._position, self._partition.tail))
            wanted_bytes = self._meter.next_read_bytes(RESPONSE_BYTES)
            unread = self._unread(read_range.end_offset)
            more = read_range.fill(unread, self._message_tokens, self._byte_tokens, wanted_bytes)
            self._starved = more and not read_range.count
            if not read_range.count or not self._meter.take(read_range.quota_bytes):
                return
            self._deliver(read_range)
            if not more:
                return

    def _offer_lost(self, batch_index: BatchIndex) -> None:
        lost_bytes = sum(each.batch.size_bytes for each in self._lost)
        if self._subscription.delivers_immediately and lost_bytes < MAX_LOST_BYTES:
            self._lost.append(batch_index)
            self.wake()

    def reset(self) -> None:
        """Tells the client of a seek: it flushes its commits, and reopens at the committed cursor."""
        if self._can_seek:
            self.end(_reset_signal())
        else:
            self._subscription.end_seek(_cannot_seek())

    def _unread(self, offset: int) -> Iterable[BatchIndex]:
        while self._lost and self._lost[0].batch.end_offset <= offset:
            self._lost.popleft()
        if not self._lost:
            return self._partition.readable_from(offset)
        return self._with_lost(offset)

    def _with_lost(self, offset: int) -> Iterable[BatchIndex]:
        stored = self._partition.indexes_from(offset)
        for batch_index in heapq.merge(stored, self._lost, key=lambda each: each.batch.first_offset):
            if batch_index not in self._lost and not self._partition.log.in_reach(batch_index.batch):
                return
            yield batch_index

    def _deliver(self, read_range: ReadRange) -> None:
        self._position = read_range.end_offset
        self._message_tokens -= read_range.count
        self._byte_tokens -= read_range.quota_bytes
        response = messages_response(read_range.chunks())
        self._subscription.sent[self._partition.number].add(read_range, len(response))
        self.writer.send(response)

    def _open(self, initial: wire.lite.InitialSubscribeRequest) -> None:
        subscription = self._subscription = self._subscriptions.get(initial.subscription)
        topic = subscription.topic_for_client()
        partition = self._partition = topic.partition(initial.partition)
        location = initial.initial_location
        if not location.HasField("cursor") and not location.named_target:
            location = wire.lite.SeekRequest(named_target=location.COMMITTED_CURSOR)
        if partition.number in subscription.seek_targets:
            if not self._can_seek:
                subscription.end_seek(_cannot_seek())
            elif location.named_target == location.COMMITTED_CURSOR:
                subscription.apply_seek(partition.number)
            else:
                raise _reset_signal()
        self._position = self._locate(location)
        earlier = subscription.readers.get(partition.number)
        if earlier is not None:
            earlier.end(
                Aborted(
                    "Another subscriber has connected to this partition.",
                    info=error_info("DUPLICATE_SUBSCRIBER_CONNECTIONS", ERROR_DOMAIN),
                )
            )
        self._meter = Meter(self._context, partition.subscribe_limits, self.wake)
        subscription.readers[partition.number] = self
        partition.on_readable.connect(self.wake)
        partition.on_lost.connect(self._offer_lost)
        self._join(topic.streams, subscription.streams)
        self._send_position("initial")

    def _leave(self) -> None:
        self._meter.cancel()
        self._lost.clear()
        del self._subscription.readers[self._partition.number]
        self._partition.on_readable.disconnect(self.wake)
        self._partition.on_lost.disconnect(self._offer_lost)

    def _handle(self, kind: str, request: wire.lite.SubscribeRequest) -> None:
        if kind == "seek":
            self._position = self._locate(request.seek)
            self._message_tokens = self._byte_tokens = 0
            self._lost.clear()
            self._send_position("seek")
        else:
            grant = request.flow_control
            if grant.allowed_messages < 0 or grant.allowed_bytes < 0:
                raise InvalidArgument("allowed_messages and allowed_bytes must not be negative.")
            self._message_tokens = min(self._message_tokens + grant.allowed_messages, _MAX_TOKENS)
            self._byte_tokens = min(self._byte_tokens + grant.allowed_bytes, _MAX_TOKENS)
        self.wake()

    def _locate(self, location: wire.lite.SeekRequest) -> int:
        partition = self._partition
        if location.named_target == location.HEAD:
            return partition.head
        if location.named_target == location.COMMITTED_CURSOR:
            return max(self._subscription.cursors.get(partition.number, 0), partition.tail)
        if not location.HasField("cursor"):
            raise InvalidArgument("A seek needs a cursor, or a named_target of HEAD or COMMITTED_CURSOR.")
        offset = check_offset(location.cursor)
        if offset > partition.head:
            raise ApiError(
                f"Offset {offset} is beyond the partition's head, {partition.head}.", code=Code.OUT_OF_RANGE
            )
        return max(offset, partition.tail)

    def _send_position(self, kind: str) -> None:
        response = wire.lite.SubscribeResponse()
        getattr(response, kind).cursor.offset = self._position
        self.writer.send(response.SerializeToString())


def _reset_signal() -> ApiError:
    return Aborted("The subscription was moved by a seek.", info=error_info("RESET", ERROR_DOMAIN))


def _cannot_seek() -> ApiError:
    return FailedPrecondition("A subscriber's client library does not support seek.")
