"""One application of a seed to one cloud, and what every step of it has in common."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from enum import IntEnum, auto
from functools import cache
from typing import TYPE_CHECKING, Any, ClassVar

from pubsim import wire
from pubsim.api.awaiting import settled
from pubsim.api.dispatch import Dispatcher
from pubsim.api.methods import METHODS
from pubsim.api.methods.row import Method
from pubsim.cloud import Cloud
from pubsim.control.services import Services
from pubsim.core.errors import Code, excerpt
from pubsim.core.names import by_number, id_of
from pubsim.seed.files.document import Position, nearest

if TYPE_CHECKING:
    from pubsim.connectors.buckets.notifications import Notifications
    from pubsim.connectors.tables.columns import TableSchema


class Phase(IntEnum):
    """What a step refers to is made in an earlier phase, so the order of declaration does not matter."""

    BUCKETS = auto()
    ALERTS = auto()
    TABLES = auto()
    ROLES = auto()
    SCHEMAS = auto()
    RESERVATIONS = auto()
    TOPICS = auto()
    SUBSCRIPTIONS = auto()
    SNAPSHOTS = auto()
    GRANTS = auto()
    NOTIFICATIONS = auto()
    MESSAGES = auto()
    AFTER_MESSAGES = auto()


def is_lite(name: str) -> bool:
    return name.split("/")[2:3] == ["locations"]


def collection_of(name: str) -> str:
    return name.rsplit("/", 2)[1]


def catalog_of(cloud: Cloud, name: str) -> Any:
    return getattr(cloud.lite if is_lite(name) else cloud.pubsub, collection_of(name))


def stored_name(name: str) -> str:
    return by_number(name) if is_lite(name) else name


def find(cloud: Cloud, name: str) -> Any:
    return catalog_of(cloud, name).registry.find(stored_name(name))


@cache
def _method(rpc: str, lite: bool) -> Method:
    found = next(row for row in METHODS if row.name == rpc and ("pubsublite" in row.service) == lite)
    # A seed waits for the disk once, at its end.
    return replace(found, writes=False)


@dataclass
class Run:
    services: Services
    dispatcher: Dispatcher
    """The server's own, or the dry run's."""
    notifications: "Callable[[], Notifications]"
    published: dict[str, Any]
    """By topic: its ID, and the digests of the first messages that it has had."""
    previous: dict[str, Any] = field(default_factory=dict)
    """By step: what the seed declared at the last start over this data folder."""
    resetting: bool = False
    created: set[str] = field(default_factory=set)
    tables: "dict[str, TableSchema]" = field(default_factory=dict)
    """Those that a dry run would have declared."""
    undo: list[Callable[[], object]] = field(default_factory=list)

    @property
    def cloud(self) -> Cloud:
        return self.dispatcher.cloud

    @property
    def is_dry_run(self) -> bool:
        return self.cloud is not self.services.cloud

    def is_unchanged(self, step: "Step") -> bool:
        return step.key in self.previous and self.previous[step.key] == step.declared

    async def call(self, verb: str, name: str, /, **request: object) -> None:
        """The API's call of that verb for the kind of resource that is named."""
        method = _method(verb + collection_of(name)[:-1].title(), is_lite(name))
        payload = wire.message_class(method.request)(**request).SerializeToString()
        await settled(self.dispatcher.call_as_owner(method, payload))

    def made(self, name: str) -> None:
        self.created.add(name)
        self.undo.append(lambda: catalog_of(self.cloud, name).delete(name))

    def require(self, name: str, position: Position) -> None:
        if find(self.cloud, name) is not None:
            return
        names = [each.name for each in catalog_of(self.cloud, name).registry]
        if is_lite(name):
            # A dry run may know a project only by its number, and the real cloud not at all.
            for cloud in (self.cloud, self.services.cloud):
                names = list(map(cloud.lite.projects.by_id, names))
        near = nearest(id_of(name), map(id_of, names))
        meant = nearest(name, (each for each in names if id_of(each) == near))
        advice = f"Did you mean {meant}?" if meant else "Declare it in the seed."
        raise position.error(f"There is no {excerpt(name)}. {advice}", Code.NOT_FOUND)


@dataclass
class Step(ABC):
    in_dry_run: ClassVar[bool] = True

    phase: Phase = field(init=False)
    """Each kind of step sets it."""
    name: str
    position: Position
    project: str | None = None
    declared: Any = None
    """As JSON, to compare with the next start's."""
    needs: dict[str, Position] = field(default_factory=dict)
    """The resources that it refers to."""

    @property
    def key(self) -> str:
        return f"{self.phase.name.lower()} {self.name}"

    def position_of(self, complaint: str) -> Position:
        """Where the API's complaint about this step belongs."""
        return self.position

    def can_restore(self, resource: Any) -> bool:
        """Whether a reset may keep the resource of this name, since `apply` can make it as declared."""
        return False

    @abstractmethod
    async def apply(self, run: Run) -> None:
        """Adds to `run.undo` what takes it back."""
