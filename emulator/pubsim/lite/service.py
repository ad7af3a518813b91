from pubsim.core.iam import Iam
from pubsim.core.runtime import Runtime
from pubsim.pubsub.service import PubSub
from pubsim.storage.store import Store


class Lite:
    def __init__(self, runtime: Runtime, store: Store, iam: Iam, pubsub: PubSub) -> None: ...

    def reset(self, project: str | None) -> None: ...
