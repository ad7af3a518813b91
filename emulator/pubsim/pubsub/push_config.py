from pubsim.core import wire
from pubsim.core.settings import Settings


def prepare_push(settings: Settings, push: wire.Proto) -> None:
    """Checks a PushConfig (empty for other kinds) and fills in its defaults."""
