"""Pub/Sub Lite as a whole."""

from pubsim.core.runtime import Runtime
from pubsim.core.signal import Signal
from pubsim.iam.service import Iam
from pubsim.lite.context import Context
from pubsim.lite.export.service import Exports
from pubsim.lite.projects import Projects
from pubsim.lite.resources.operations import Operations
from pubsim.lite.resources.reservations import Reservations
from pubsim.lite.resources.subscriptions import Subscriptions
from pubsim.lite.resources.topics import Topics
from pubsim.pubsub.service import PubSub
from pubsim.storage.spill import Spill
from pubsim.storage.store import Store


class Lite:
    def __init__(self, runtime: Runtime, store: Store, iam: Iam, pubsub: PubSub) -> None:
        """Starts from what the journal holds."""
        self.projects = Projects(store.journal)
        spill = Spill(runtime)
        self.context = Context(runtime, store, store.journal, iam, self.projects, spill, Signal())
        self.reservations = Reservations(self.context)
        self.topics = Topics(self.context, self.reservations)
        self.operations = Operations(self.context)
        self.subscriptions = Subscriptions(self.context, self.topics, self.operations)
        self.exports = Exports(self.context, self.topics, self.subscriptions, pubsub)
