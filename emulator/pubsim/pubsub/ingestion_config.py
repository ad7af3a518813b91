from pubsim.core import wire
from pubsim.core.runtime import Runtime


def prepare_ingestion(runtime: Runtime, config: wire.Proto) -> None:
    """Checks a Topic's ingestion settings, and fills in defaults and states."""
