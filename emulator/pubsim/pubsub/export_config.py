from pubsim.core import wire
from pubsim.pubsub.context import Context


def prepare_export(context: Context, config: wire.Proto, topic_config: wire.Proto) -> None:
    """Checks the one export config that a Subscription has, and fills in its defaults."""
