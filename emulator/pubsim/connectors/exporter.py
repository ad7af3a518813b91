"""What Cloud Storage and BigQuery subscriptions share: states, one write at a time, and its outcome.

While the destination is missing, forbidden or of another schema, nothing is taken and no attempt counted.
A message that does not fit is nacked, and so backs off, or without a pause is dead-lettered.
"""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeAlias, TypeVar

from pubsim import wire
from pubsim.cloud import Cloud
from pubsim.connectors.sink import Sink
from pubsim.core import times
from pubsim.core.clock import Timer
from pubsim.core.deferred import attempt
from pubsim.core.errors import ApiError, as_api_error
from pubsim.core.names import project_of
from pubsim.iam.members import service_agent
from pubsim.iam.roles import role_with
from pubsim.pubsub.delivery import Delivery, Receipt, backoff_ns
from pubsim.pubsub.resources.dead_letters import ATTRIBUTE_PREFIX
from pubsim.pubsub.resources.subscription import Subscription
from pubsim.pubsub.schemas.definition import Mismatch

_LONGEST_BACKOFF_NS = times.MINUTE
# Short, since this wait is in real time, which a test cannot skip.
_LONGEST_RETRY_NS = 2 * times.SECOND
# Parsing this much holds the interpreter for 20 ms at worst.
_LARGE_MESSAGE_BYTES = 256 << 10

T = TypeVar("T")

Refusals: TypeAlias = dict[Receipt, str]
"""The messages of a write that did not fit, each with the reason; with "" if it was passed over."""


class Unexportable(Exception):
    """Why one message cannot be exported."""


class ErrorState(NamedTuple):
    state: str
    """A value of the config's own State enum."""
    reason: str


class Exporter(Sink):
    worker: str

    def __init__(self, cloud: Cloud, subscription: Subscription) -> None:
        super().__init__(cloud.runtime, subscription)
        self._cloud = cloud
        self._export = wire.copy(getattr(subscription.config, self.kind.field))
        self._error_state: ErrorState | None = None
        self._writing = False
        self._failed_writes = 0
        self._write_error = ""
        self._retry: Timer | None = None
        self._refused: dict[int, str] = {}
        """Why messages did not fit, by their IDs."""

    @abstractmethod
    def _error_states(self) -> Iterator[ErrorState]: ...

    def start(self) -> None:
        self._backlog.on_empty.connect(self._show_state)
        self._error_state = next(self._error_states(), None)
        super().start()
        self._show_state()

    def recheck(self) -> None:
        self._error_state = next(self._error_states(), None)
        self._show_state()
        if self._refused:
            self._end_backoffs()
        self._backlog.wake(self)

    def stop(self) -> None:
        super().stop()
        self._backlog.on_empty.disconnect(self._show_state)
        if self._retry is not None:
            self._retry.cancel()

    def flush(self) -> bool:
        return self._writing or self.transforming

    @property
    def _can_write(self) -> bool:
        return not self._writing and self._retry is None and self._error_state is None

    def _parse(self, parse: Callable[..., T], data: bytes, *arguments: object) -> T:
        """For the worker thread. Parsers hold the interpreter, so a large message goes to a process."""
        try:
            if len(data) < _LARGE_MESSAGE_BYTES:
                return parse(data, *arguments)
            return self._cloud.pubsub.schemas.export_workers[self.worker].call(parse, data, *arguments)
        except Mismatch as mismatch:
            raise Unexportable(f"The message does not fit the topic's schema: {mismatch}") from None

    def _each_message(
        self, deliveries: list[Delivery], take: Callable[[wire.pubsub.PubsubMessage], object]
    ) -> Refusals:
        """For the worker thread. Whatever `take` raises refuses that message alone."""
        refusals, stopped_keys = Refusals(), set()
        parse, ordered = wire.pubsub.PubsubMessage.FromString, self._backlog.policy.ordered
        for delivery in deliveries:
            for position, record in enumerate(delivery.records):
                key = ""
                try:
                    message = parse(record)
                    key = message.ordering_key if ordered else ""
                    # Nothing may overtake a refused message of its key.
                    if key and key in stopped_keys:
                        refusals[delivery.only([position]).receipt] = ""
                    else:
                        take(message)
                except Exception as error:
                    reason = error if isinstance(error, Unexportable) else as_api_error(error)
                    refusals[delivery.only([position]).receipt] = str(reason).rstrip(".")
                    stopped_keys.add(key)
        return refusals

    def _write(self, deliveries: list[Delivery], work: Callable[[], Refusals]) -> None:
        """`work` runs on a worker thread. It raises ApiError if it could write nothing."""
        receipts = [delivery.receipt for delivery in deliveries]
        if self._error_state is not None:
            # That came about while transforms ran on these.
            self._backlog.release(receipts, self._error_state.reason)
            return
        self._writing = True
        attempt(
            lambda: self._runtime.offload(self.worker, work),
            lambda refusals: self._written(receipts, refusals),
            lambda error: self._not_written(receipts, error),
        )

    def _written(self, receipts: list[Receipt], refusals: Refusals) -> None:
        groups: dict[tuple[str, int], list[Receipt]] = {}
        # Later ones first, since failing a message recalls the later ones of its ordering key.
        for receipt, reason in reversed(refusals.items()):
            if reason and (leased := self._backlog.leased_message(receipt)):
                message_id, record, failures = leased
                groups.setdefault((reason, self._backoff_ns(record, failures)), []).append(receipt)
                self._refused[message_id] = reason
        # Still "writing", so that nothing is leased between these steps.
        self._writing = True
        if passed_over := [receipt for receipt, reason in refusals.items() if not reason]:
            self._backlog.release(passed_over, "an earlier message of its key did not fit")
        for (reason, delay_ns), group in groups.items():
            self._backlog.nack(group, reason, delay_ns)
        # What was nacked or released is no longer under these receipts, so this leaves it alone.
        self._settle(receipts)
        self._writing, self._failed_writes, self._write_error = False, 0, ""
        self._show_state()
        self._backlog.wake(self)

    def _backoff_ns(self, record: bytes, failures: int) -> int:
        """As in production, none on the way to a dead-letter topic.

        It remains where it alone prevents a spin: for a forward that fails, and in a cycle of topics.
        """
        if failures + 1 < self._backlog.policy.max_attempts and ATTRIBUTE_PREFIX.encode() not in record:
            return 0
        return backoff_ns(failures, _LONGEST_BACKOFF_NS)

    def _not_written(self, receipts: list[Receipt], error: ApiError) -> None:
        self._writing = False
        if self.attached:
            self._error_state = next(self._error_states(), None)
            if self._error_state is None:
                # Nothing tells when a disk has room again or a lock is gone, so this one retries.
                delay_ns = backoff_ns(self._failed_writes, _LONGEST_RETRY_NS)
                self._retry = self._runtime.wall_clock.call_later(delay_ns, self._try_again)
                self._failed_writes, self._write_error = self._failed_writes + 1, error.message
        self._backlog.release(receipts, error.message)
        self._show_state()

    def _try_again(self) -> None:
        self._retry = None
        self.recheck()

    def _show_state(self) -> None:
        if not self.attached:
            return
        config = self.subscription.config
        export = getattr(config, self.kind.field)
        error_state = self._error_state or self._transient_error_state()
        config.state = config.RESOURCE_ERROR if error_state else config.ACTIVE
        export.state = error_state.state if error_state else "ACTIVE"
        self._report(error_state.reason if error_state else None, error_state.state if error_state else "")

    def _transient_error_state(self) -> ErrorState | None:
        if self._write_error:
            # The nearest that production has to a file system's refusal.
            return ErrorState("PERMISSION_DENIED", self._write_error)
        while self._refused:
            message_id, reason = self._refused.popitem()
            if self._backlog.holds(message_id):
                self._refused[message_id] = reason
                return ErrorState("SCHEMA_MISMATCH", reason)
        return None


def denials(
    cloud: Cloud, subscription: str, service_account: str, project: str, *permissions: str
) -> Iterator[ErrorState]:
    writer = service_account or service_agent(project_of(subscription))
    if reason := missing_permission(cloud, writer, f"projects/{project}", *permissions):
        yield ErrorState("PERMISSION_DENIED", reason)


def missing_permission(cloud: Cloud, email: str, resource: str, *permissions: str) -> str | None:
    for permission in permissions:
        if not cloud.iam.allows(email, permission, resource):
            return f"{email} lacks {permission} on {resource} ({role_with(permission)} has it)"
    return None


def exported_metadata(subscription: str, message: wire.pubsub.PubsubMessage) -> dict[str, Any]:
    """The fields that `write_metadata` adds. The time is in microseconds."""
    attributes = dict(sorted(message.attributes.items()))
    if message.ordering_key:
        attributes["ordering_key"] = message.ordering_key
    return {
        "subscription_name": subscription,
        "message_id": message.message_id,
        "publish_time": times.nanoseconds(message.publish_time) // 1000,
        "attributes": attributes,
    }
