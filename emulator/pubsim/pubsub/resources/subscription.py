"""One subscription: its settings, its backlog, and how long it lives."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Concatenate

from pubsim import wire
from pubsim.core import times
from pubsim.core.clock import Timer
from pubsim.core.deferred import Eventually, then
from pubsim.core.errors import ApiError, FailedPrecondition
from pubsim.core.signal import Signal
from pubsim.pubsub.config.filters import compile_filter
from pubsim.pubsub.config.sinks import PUSH, sink_kinds
from pubsim.pubsub.context import Context
from pubsim.pubsub.delivery import Backlog, Copies, Policy, RetentionWindow
from pubsim.pubsub.resources.topic import Topic

TABLE = "pubsub_subscriptions"

# Saving every moment of activity would cost a disk write for each Pull.
_ACTIVITY_SAVED_EVERY_NS = times.MINUTE


def wrong_kind() -> FailedPrecondition:
    return FailedPrecondition("This method is not supported for this subscription type.")


def is_detached() -> FailedPrecondition:
    return FailedPrecondition("This method is not supported on detached subscriptions.")


class Subscription:
    def __init__(
        self,
        context: Context,
        reader_id: int,
        topic: Topic,
        config: wire.pubsub.Subscription,
        forward: Callable[Concatenate[Subscription, ...], Eventually[Copies]],
    ) -> None:
        self.name = config.name
        self.config = config
        self.topic = topic
        self.sink_kind = next(iter(sink_kinds(config)), None)
        """None for a pull subscription."""
        matches = compile_filter(config.filter) if config.filter else None
        # A detached one has no messages, and so nothing to save.
        saved_as = 0 if config.detached else reader_id
        policy = Policy.of(config, pulled=self.sink_kind is None)
        self.backlog = Backlog(self.name, saved_as, policy, matches, topic.log, partial(forward, self))
        self.on_expired: Callable[[], object] = lambda: None
        self.on_replaced: Signal[Subscription] = Signal()
        """Tells its streams and waiting Pulls of the one that a reset puts in its place."""
        self._context = context
        self._clock = context.runtime.clock
        self._reader_id = reader_id
        self._last_active_ns = self._saved_active_ns = self._clock.now_ns()
        self._deleted = False
        self._expiry_timer: Timer | None = None

    @property
    def used(self) -> bool:
        """Whether a new subscription with its settings would be any different."""
        return self.topic.log.used or bool(self._context.runtime.requests[self.name].counts)

    def start(self, retained_from: int | None = None) -> None:
        """Puts its settings into effect. `retained_from` is for a restart."""
        self._apply(self.backlog.policy, retained_from)

    def configure(self, config: wire.pubsub.Subscription) -> None:
        kind_before = self.sink_kind
        self.config, self.sink_kind = config, next(iter(sink_kinds(config)), None)
        self._apply(Policy.of(config, pulled=self.sink_kind is None), None)
        if self.sink_kind is not kind_before:
            self.backlog.last_error = None
            self.backlog.close_consumers(wrong_kind())

    def restore(self, row: wire.stored.Subscription) -> None:
        self._last_active_ns = self._saved_active_ns = row.last_active_ns
        if self.config.detached:
            self.backlog.close()
        else:
            self.backlog.restore(row.kept_until_ns)
        self.start(row.retained_from)

    def save(self) -> None:
        if self._deleted:
            # A stream that closes, or a write that ends, must not bring the row back.
            return
        self._saved_active_ns = self._last_active_ns
        self._context.store.journal.put(TABLE, str(self._reader_id), self._encode)

    def check_attached(self) -> None:
        if self.config.detached:
            raise is_detached()

    def check_pullable(self) -> None:
        self.check_attached()
        if self.sink_kind is not None:
            raise wrong_kind()

    def touch(self) -> None:
        """Restarts the expiration policy's clock."""
        self._last_active_ns = self._clock.now_ns()
        if self._last_active_ns - self._saved_active_ns > _ACTIVITY_SAVED_EVERY_NS:
            self.save()

    def restart_expiry(self) -> None:
        """Like `touch`, for when the clock may have gone back."""
        if self._last_active_ns > self._clock.now_ns():
            self._last_active_ns = self._clock.now_ns()
            self._schedule_expiry()
            self.save()
        self.touch()

    def seek(self, target: int | RetentionWindow, reason: str) -> Eventually[None]:
        def moved(_: None) -> None:
            self.touch()
            self.save()

        return then(self.backlog.seek(target, reason), moved)

    def stop_delivery(self, error: ApiError) -> None:
        """Drops the backlog and leaves the topic, as both detach and delete do."""
        self.backlog.close_consumers(error)
        self.backlog.close()
        if self.topic.subscriptions.find(self.name) is self:
            self.topic.subscriptions.remove(self.name)
            self.topic.reader_left()

    def delete(self, error: ApiError) -> None:
        self.stop_delivery(error)
        self.topic.detached.pop(self, None)
        if self._expiry_timer is not None:
            self._expiry_timer.cancel()
        self._context.store.journal.delete(TABLE, str(self._reader_id))
        self._deleted = True

    def _apply(self, policy: Policy, retained_from: int | None) -> None:
        config = self.config
        pipeline = self._context.transforms.pipeline(config.message_transforms)
        retain_ns = (
            times.nanoseconds(config.message_retention_duration) if config.retain_acked_messages else 0
        )
        self.backlog.configure(policy, pipeline, retain_ns, retained_from)
        self._schedule_expiry()

    def _schedule_expiry(self) -> None:
        if self._expiry_timer is not None:
            self._expiry_timer.cancel()
        if self.config.expiration_policy.HasField("ttl"):
            self._expiry_timer = self._clock.call_at(self._expires_at_ns(), self._expire_if_idle)

    def _expires_at_ns(self) -> int:
        return self._last_active_ns + times.nanoseconds(self.config.expiration_policy.ttl)

    def _expire_if_idle(self) -> None:
        backlog = self.backlog
        if self.sink_kind is None and backlog.consumers:
            self.touch()
        elif (self.sink_kind is PUSH or backlog.count > backlog.leased_count) and backlog.flush():
            # A jump has outrun its sink. Deleting would cancel a push, though not an export's last write.
            self.touch()
        if self._expires_at_ns() <= self._clock.now_ns():
            self.on_expired()
        else:
            self._schedule_expiry()

    def _encode(self) -> bytes:
        row = wire.stored.Subscription(
            config=self.config,
            log_id=self.topic.log.id,
            retained_from=self.backlog.retained.start if self.backlog.retained else 0,
            last_active_ns=self._last_active_ns,
            kept_until_ns=self.backlog.kept_until_ns,
        )
        return row.SerializeToString()
