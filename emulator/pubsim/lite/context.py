"""The services that every Lite resource uses."""

from dataclasses import dataclass

from pubsim.core.runtime import Runtime
from pubsim.core.signal import Signal
from pubsim.iam.service import Iam
from pubsim.lite.projects import Projects
from pubsim.storage.journal import Journal
from pubsim.storage.spill import Spill
from pubsim.storage.store import Store


@dataclass(frozen=True, slots=True)
class Context:
    runtime: Runtime
    store: Store
    journal: Journal
    iam: Iam
    projects: Projects
    spill: Spill
    on_capacity_changed: Signal[()]
