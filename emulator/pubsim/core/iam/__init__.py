from pubsim.core.calls import Call
from pubsim.core.rows import Rows
from pubsim.core.runtime import Runtime


class Iam:
    def __init__(self, runtime: Runtime, journal: Rows) -> None:
        self.enforcing = runtime.settings.enforce_iam

    def authorize(self, call: Call, permission: str, resource: str) -> None:
        """Raises PermissionDenied. Called only while `enforcing`."""

    def agent_may(self, project: str, permission: str, resource: str, service: str = "pubsub") -> bool:
        """Whether the project's service agent ("pubsub" or "pubsublite") has it. True unless enforcing."""
        return True

    def forget(self, resource: str) -> None:
        """Drops a deleted resource's policy."""

    def reset(self, project: str | None) -> None: ...
