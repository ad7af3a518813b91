"""The steps that make the API's resources, or bring existing ones in line, through the API's calls."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from pubsim import wire
from pubsim.core.errors import Code
from pubsim.core.names import by_number, id_of
from pubsim.core.text import snake
from pubsim.lite.names import parent_of
from pubsim.lite.resources import subscription_config as lite_subscription_config
from pubsim.lite.resources import topic_config as lite_topic_config
from pubsim.pubsub.config import subscription as subscription_config
from pubsim.pubsub.config import topic as topic_config
from pubsim.pubsub.config.sinks import EXPORTS
from pubsim.pubsub.resources.topic import DELETED_TOPIC
from pubsim.pubsub.schemas.schema import Schema
from pubsim.seed.files.document import Position
from pubsim.seed.steps.base import Phase, Run, Step, catalog_of, collection_of, find, is_lite, stored_name

_MUTABLE = {
    "google.pubsub.v1.Topic": topic_config.MUTABLE_FIELDS,
    "google.pubsub.v1.Subscription": subscription_config.MUTABLE_FIELDS,
    "google.pubsub.v1.CreateSnapshotRequest": ("labels",),
    "google.cloud.pubsublite.v1.Reservation": ("throughput_capacity",),
    "google.cloud.pubsublite.v1.Topic": lite_topic_config.MUTABLE_FIELDS,
    "google.cloud.pubsublite.v1.Subscription": lite_subscription_config.MUTABLE_FIELDS,
}
Config: TypeAlias = """(
    wire.pubsub.Topic | wire.pubsub.Subscription | wire.pubsub.CreateSnapshotRequest
    | wire.lite.Reservation | wire.lite.Topic | wire.lite.Subscription
)"""
_FIXED = ("topic", "filter", "enable_message_ordering", "detached")


async def create(run: Run, config: Config, **options: object) -> None:
    name, kind = config.name, collection_of(config.name)[:-1]
    if is_lite(name):
        request = {"parent": parent_of(name), kind: config, f"{kind}_id": id_of(name), **options}
    else:
        request = {descriptor.name: value for descriptor, value in config.ListFields()}
    await run.call("Create", name, **request)
    run.made(name)


@dataclass(kw_only=True)
class SchemaStep(Step):
    phase = Phase.SCHEMAS

    revisions: Sequence[wire.pubsub.Schema]
    """Oldest first. Their IDs are the seed's own labels."""

    def ids_in(self, schema: Schema) -> list[str | None]:
        """For each declared revision, the ID of the one that stands for it."""
        left, ids = schema.revisions[::-1], []
        for declared in self.revisions:
            match = next((each for each in left if _content(each.config) == _content(declared)), None)
            left = left[left.index(match) + 1 :] if match else left
            ids.append(match.id if match else None)
        return ids

    def can_restore(self, resource: Schema) -> bool:
        return len(resource.ids) == len(self.revisions) and all(self.ids_in(resource))

    async def apply(self, run: Run) -> None:
        if find(run.cloud, self.name) is None:
            parent, schema_id = parent_of(self.name), id_of(self.name)
            with self._place_of(0).blamed():
                await run.call(
                    "Create", self.name, parent=parent, schema_id=schema_id, schema=self.revisions[0]
                )
            run.made(self.name)
        elif run.is_unchanged(self):
            return
        ids = self.ids_in(find(run.cloud, self.name))
        for index, revision in enumerate(self.revisions):
            if not any(ids[index:]):
                named = wire.copy(revision)
                named.name = self.name
                with self._place_of(index).blamed():
                    await run.call("Commit", self.name, name=self.name, schema=named)

    def _place_of(self, index: int) -> Position:
        return self.position.at("revisions", index) if len(self.revisions) > 1 else self.position


@dataclass(kw_only=True)
class ResourceStep(Step):
    phase: Phase
    config: Config
    options: dict[str, object] = field(default_factory=dict)
    """Further fields of the request that creates it."""
    schema: SchemaStep | None = None
    _made: Config | None = None
    """The resource's settings as this step last left them, with the API's defaults."""

    def can_restore(self, resource: Any) -> bool:
        config, present = self.config, resource.config
        if isinstance(config, wire.pubsub.Subscription):
            # An export would complain of its table, which is gone for a moment.
            return not present.detached and resource.sink_kind not in EXPORTS
        if isinstance(config, wire.lite.Subscription):
            return bool(present.topic == stored_name(config.topic))
        if isinstance(config, wire.lite.Topic):
            reservation = by_number(config.reservation_config.throughput_reservation)
            return bool(
                present.partition_config.count == config.partition_config.count
                and present.reservation_config.throughput_reservation == reservation
            )
        return not isinstance(config, wire.pubsub.CreateSnapshotRequest)

    async def apply(self, run: Run) -> None:
        existing = find(run.cloud, self.name)
        is_orphan = existing and getattr(existing.config, "topic", "") == DELETED_TOPIC
        if (
            existing
            and run.resetting
            and (is_orphan or self.key not in run.previous)
            and self.can_restore(existing)
        ):
            await self._restore(run, existing.config)
            return
        if is_orphan:
            if run.resetting:
                catalog_of(run.cloud, self.name).delete(self.name)
                existing = None
            else:
                run.cloud.runtime.warn_once(
                    f"{self.name} has lost its topic. Delete it to have the seed make it anew."
                )
        changed = self._changed_fields(run) if existing else []
        if existing and not changed:
            return
        for name, position in self.needs.items():
            run.require(name, position)
        config = self._with_revision_ids(run)
        if existing:
            await self._update(run, existing.config, config, changed)
        else:
            await create(run, config, **self.options)
            self._remember(run)

    def position_of(self, complaint: str) -> Position:
        """The API's errors have no path, but most name their field."""
        words = complaint.lower().replace(" ", "_")
        named = [path for path in _paths(self.declared) if snake(path[-1]).removesuffix("_seconds") in words]
        return self.position.at(*max(named, key=lambda path: len(path[-1]), default=()))

    async def _restore(self, run: Run, present: Config) -> None:
        """Undoes what clients have changed in a resource that a reset has kept."""
        if present == self._made:
            return
        config = self._with_revision_ids(run)
        if isinstance(config, wire.pubsub.Subscription):
            run.cloud.pubsub.subscriptions.recreate(config)
        else:
            await self._update(run, present, config, list(_MUTABLE[config.DESCRIPTOR.full_name]))
        self._remember(run)

    def _remember(self, run: Run) -> None:
        if not run.is_dry_run and (made := find(run.cloud, self.name)):
            self._made = wire.copy(made.config)

    def _changed_fields(self, run: Run) -> list[str]:
        """What the API has changed since the last start stays, unless the seed has changed that field too."""
        before = run.previous.get(self.key, {})
        return [snake(name) for name in self.declared | before if self.declared.get(name) != before.get(name)]

    def _with_revision_ids(self, run: Run) -> Config:
        if self.schema is None or not isinstance(self.config, wire.pubsub.Topic):
            return self.config
        config, labels = wire.copy(self.config), [revision.revision_id for revision in self.schema.revisions]
        ids = dict(zip(labels, self.schema.ids_in(find(run.cloud, self.schema.name)), strict=True))
        for end in ("first_revision_id", "last_revision_id"):
            if label := getattr(config.schema_settings, end):
                setattr(config.schema_settings, end, ids.get(label) or label)
        return config

    async def _update(self, run: Run, present: Config, config: Config, changed: list[str]) -> None:
        for name in changed:
            if name in _FIXED:
                has, wanted = getattr(present, name), getattr(config, name)
                if has != (stored_name(wanted) if name == "topic" else wanted):
                    raise self.position.at(name).error(
                        f"{self.name} already exists with {name} {has!r}, which cannot change. "
                        "Delete it first, or give this one another name.",
                        Code.FAILED_PRECONDITION,
                    )
        paths = [name for name in changed if name in _MUTABLE[config.DESCRIPTOR.full_name]]
        if paths:
            given = {each.name: value for each, value in config.ListFields() if each.name in paths}
            resource = {collection_of(self.name)[:-1]: {"name": self.name, **given}}
            await run.call("Update", self.name, update_mask={"paths": paths}, **resource)


def _content(schema: wire.pubsub.Schema) -> tuple[object, ...]:
    return schema.type, schema.definition, schema.compiled_proto_schema


def _paths(fields: dict[str, Any]) -> Iterator[tuple[str, ...]]:
    for name, value in fields.items():
        if name != "topic":
            yield (name,)
        if isinstance(value, dict) and name not in ("labels", "attributes", "tags"):
            yield from ((name, *path) for path in _paths(value))
