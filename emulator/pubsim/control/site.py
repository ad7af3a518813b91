"""What a running server offers to its control routes."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from pubsim.api.dispatch import Dispatcher
from pubsim.cloud import Cloud
from pubsim.control.alerts import Alerts
from pubsim.outbound import Outbound


@dataclass(slots=True)
class Site:
    cloud: Cloud
    dispatcher: Dispatcher
    outbound: Outbound
    alerts: Alerts
    shut_down: Callable[[], object]
    after_reset: list[Callable[[str | None], Awaitable[object]]] = field(default_factory=list)
    """Awaited by a reset, with its project: this is how seeds come back."""
