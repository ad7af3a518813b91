from collections.abc import Sequence

from pubsim.core import wire
from pubsim.core.deferred import Eventually
from pubsim.core.errors import ApiError
from pubsim.core.runtime import Runtime

Outcome = bytes | ApiError | None
"""The new serialized PubsubMessage (ID, time and ordering key kept), why it failed, or None if dropped."""


class Pipeline:
    def apply(self, records: Sequence[bytes]) -> Eventually[list[Outcome]]:
        """One outcome per record. Calls on one pipeline finish in order."""
        return list(records)


class Transforms:
    def __init__(self, runtime: Runtime) -> None: ...

    def check(self, configs: Sequence[wire.Proto]) -> Eventually[None]:
        """Create-time checks on MessageTransforms."""
        return None

    def pipeline(self, configs: Sequence[wire.Proto]) -> Pipeline | None:
        """Cheap, and called on every update and at start-up. None if no transform is enabled."""
        return None
