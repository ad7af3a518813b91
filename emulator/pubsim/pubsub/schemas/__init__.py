from collections.abc import Sequence

from pubsim.core import wire
from pubsim.core.iam import Iam
from pubsim.core.registry import Registry
from pubsim.core.runtime import Runtime
from pubsim.storage.store import Store

DELETED_SCHEMA = "_deleted-schema_"


class Schemas:
    def __init__(self, runtime: Runtime, store: Store, iam: Iam) -> None:
        self.registry: Registry[object] = Registry()

    def check_settings(self, topic_name: str, settings: wire.Proto) -> None: ...

    def enforce(self, settings: wire.Proto, records: Sequence[bytes]) -> Sequence[bytes]:
        """Validates serialized PubsubMessages and returns them with the schema attributes added."""
        return records

    def avro_schema(self, settings: wire.Proto, revision_id: str = "") -> object | None:
        """fastavro's parsed schema of that revision (the newest in range by default); None if not Avro."""
        return None

    def decode(self, settings: wire.Proto, message: wire.Proto) -> object:
        """A stored PubsubMessage's data as Python values, for exports. Raises ApiError."""
        return None

    def reset(self, project: str | None) -> None: ...
