"""The rules of a push subscription. It has no socket: requests go to an Endpoint."""

import os
from collections import deque
from functools import partial
from typing import TypeAlias

from pubsim.connectors.push.exchange import REFUSED, Exchange, OpenEndpoint
from pubsim.connectors.push.requests import Requests
from pubsim.connectors.push.tokens import Signer, Tokens
from pubsim.connectors.push.window import PushWindow
from pubsim.connectors.sink import Sink
from pubsim.core import times
from pubsim.core.clock import Timer
from pubsim.core.deferred import then
from pubsim.core.runtime import Runtime
from pubsim.core.signal import drop_callbacks
from pubsim.pubsub.config.push import VERSION_ATTRIBUTE, Url
from pubsim.pubsub.delivery import Delivery, Receipt
from pubsim.pubsub.resources.subscription import Subscription

ACK_STATUSES = frozenset((102, 200, 201, 202, 204))
_MAX_BYTES_UNDER_WAY = 16 << 20
_TIMED_OUT = "no answer within the ack deadline"

Attempt: TypeAlias = tuple[int, int, int, str, float]
"""When it ended on the virtual clock, the message's ID, HTTP status or 0, error, latency in milliseconds."""


class Pusher(Sink):
    one_per_key = True

    def __init__(
        self,
        runtime: Runtime,
        subscription: Subscription,
        tokens: Tokens,
        open_endpoint: OpenEndpoint,
        attempts: deque[Attempt],
    ) -> None:
        super().__init__(runtime, subscription)
        self._push = subscription.config.push_config
        self._url = Url.parse(self._push.push_endpoint)
        self._timeout_ns = subscription.config.ack_deadline_seconds * times.SECOND
        self._tokens = tokens
        self._signer: Signer | None = None
        self._needs_signer = self._push.HasField("oidc_token")
        self._attempts = attempts
        self._requests = Requests(runtime, subscription.name, self._push, self._url)
        self._endpoint = open_endpoint(self._url, self._answered)
        self._window = PushWindow(runtime.clock, partial(self._backlog.wake, self))
        self._under_way: dict[Exchange, None] = {}
        """Oldest first, so one timer serves for all their time-outs."""
        self._timeout: Timer | None = None

    def start(self) -> None:
        if self._push.attributes.get(VERSION_ATTRIBUTE) == "v1beta1":
            self._runtime.warn_once("The v1beta1 push format is not simulated: pushes have the v1 format.")
        if set(self._push.attributes) - {VERSION_ATTRIBUTE}:
            self._runtime.warn_once(
                f"A push config's attributes are only echoed, except {VERSION_ATTRIBUTE}."
            )
        self._report(None)
        super().start()
        if self._needs_signer:
            then(self._tokens.signer(), self._signer_ready)

    def stop(self) -> None:
        super().stop()
        self._window.stop()
        self._rest_if_idle()

    def abort(self) -> None:
        self._under_way.clear()
        self.stop()

    @property
    def starting(self) -> bool:
        return self._needs_signer

    def room(self) -> tuple[int, int]:
        if self._needs_signer:
            return 0, 0
        return self._window.room(len(self._under_way)), _MAX_BYTES_UNDER_WAY - self.outstanding_bytes

    def flush(self) -> bool:
        """Only while the endpoint takes its messages, so that those of a failing one expire on time."""
        return bool(self._under_way or self.starting or self.transforming) and not self._backlog.last_error

    def deliver(self, deliveries: list[Delivery]) -> None:
        now_ns, token = self._runtime.wall_clock.now_ns(), self._token()
        exchanges: list[Exchange] = []
        unsendable: list[tuple[Receipt, str]] = []
        for delivery in deliveries:
            requests = self._requests.encode(delivery, token)
            for receipt, message_id, attempt, request in zip(
                delivery.receipts(), delivery.message_ids, delivery.attempts, requests, strict=True
            ):
                if isinstance(request, bytes):
                    exchanges.append(Exchange(receipt, message_id, request, now_ns, attempt > 1))
                else:
                    unsendable.append((receipt, request.message.rstrip(".")))
        self._under_way.update(dict.fromkeys(exchanges))
        self._window.sent(len(exchanges))
        self._watch_oldest()
        self._runtime.after_delivery_delay(lambda: self._send(exchanges))
        for receipt, cause in unsendable:
            self._failed([receipt], cause)

    def _send(self, exchanges: list[Exchange]) -> None:
        if wanted := list(filter(self._under_way.__contains__, exchanges)):
            self._endpoint.send(wanted)

    def _signer_ready(self, signer: Signer) -> None:
        self._signer, self._needs_signer = signer, False
        self._backlog.wake(self)

    def _token(self) -> bytes:
        if self._signer is None:
            return b""
        oidc = self._push.oidc_token
        now_seconds = self._runtime.wall_clock.now_ns() // times.SECOND
        audience = oidc.audience or self._push.push_endpoint
        return self._signer.token(oidc.service_account_email, audience, now_seconds)

    def _answered(self, exchanges: list[Exchange]) -> None:
        stats = self._backlog.stats
        now_ns, real_now_ns = self._runtime.clock.now_ns(), self._runtime.wall_clock.now_ns()
        outcomes: dict[tuple[int, str], list[Receipt]] = {}
        # One that is no longer under way has timed out, or was aborted.
        for exchange in filter(self._under_way.__contains__, exchanges):
            latency_ms = (real_now_ns - exchange.sent_ns) / times.MILLISECOND
            stats.push_latencies_ms.add(latency_ms)
            self._attempts.append((now_ns, exchange.message_id, exchange.status, exchange.error, latency_ms))
            outcomes.setdefault((exchange.status, exchange.error), []).append(exchange.receipt)
        # Failures first: the room that an ack makes must not be used ahead of a pause.
        for status, error in sorted(outcomes, key=lambda outcome: outcome[0] in ACK_STATUSES):
            receipts = outcomes[status, error]
            stats.pushes[_response_labels(status, error)] += len(receipts)
            if status in ACK_STATUSES:
                self._succeeded(receipts)
            else:
                self._failed(receipts, error or f"HTTP status {status}")
        for exchange in exchanges:
            self._under_way.pop(exchange, None)
        self._backlog.wake(self)
        self._rest_if_idle()

    def _succeeded(self, receipts: list[Receipt]) -> None:
        if self.attached:
            self._window.succeeded(len(receipts), self._backlog.has_waiting())
            self._report(None)
        self._settle(receipts)

    def _failed(self, receipts: list[Receipt], cause: str) -> None:
        problem, backoff_ns = f"push to {self._url} failed: {cause}", 0
        if self.attached:
            backoff_ns = self._window.failed(len(receipts), self._backlog.has_waiting())
            hint = container_hint(self._url.host) if cause == REFUSED else ""
            self._report(problem, hint=f" Retrying with backoff.{hint}")
        self._backlog.nack(receipts, problem, backoff_ns)

    def _watch_oldest(self) -> None:
        if self._timeout is None and self._under_way:
            due_ns = next(iter(self._under_way)).sent_ns + self._timeout_ns
            self._timeout = self._runtime.wall_clock.call_at(due_ns, self._time_out)

    def _time_out(self) -> None:
        self._timeout = None
        latest_ns = self._runtime.wall_clock.now_ns() - self._timeout_ns
        late = [exchange for exchange in self._under_way if exchange.sent_ns <= latest_ns]
        for exchange in late:
            if not (exchange.status or exchange.error):
                self._endpoint.cancel(exchange)
                exchange.error = _TIMED_OUT
        self._answered(late)
        self._watch_oldest()

    def _rest_if_idle(self) -> None:
        if self._under_way:
            return
        if self._timeout is not None:
            self._timeout.cancel()
            self._timeout = None
        if not self.attached:
            self._endpoint.close()
            drop_callbacks(self._endpoint, self._window)


def container_hint(host: str) -> str:
    if host not in ("localhost", "::1", "0.0.0.0") and not host.startswith("127."):
        return ""
    # Docker, Podman and Kubernetes leave these marks; other runtimes leave none.
    marked = any(map(os.path.exists, ("/.dockerenv", "/run/.containerenv", "/run/secrets/kubernetes.io")))
    premise = "pubsim runs in a container, so" if marked else "If pubsim runs in a container,"
    return (
        f" {premise} {host} is that container: use host.docker.internal for the host machine, "
        "or a service's name for another container."
    )


def _response_labels(status: int, error: str) -> tuple[str, str]:
    """Cloud Monitoring's response_class and response_code."""
    if not status:
        return ("deadline_exceeded",) * 2 if error == _TIMED_OUT else ("unreachable",) * 2
    if status in ACK_STATUSES:
        return "ack", str(status)
    return f"remote_server_{status // 100}xx" if 400 <= status < 600 else "invalid", str(status)
