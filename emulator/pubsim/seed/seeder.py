"""Applies a seed, or none of one that has a mistake.

A publish or a shorter retention cannot be undone, so a seed has a dry run first, on an empty cloud
that has copies of the resources it touches. What then still fails for real, such as a write to a
failed zone, rolls back what the seed had made.
"""

import contextlib
from collections import ChainMap
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from pubsim.api.awaiting import settled
from pubsim.api.dispatch import Dispatcher
from pubsim.cloud import Cloud
from pubsim.connectors.destinations import Destinations
from pubsim.control.pacing import pausing
from pubsim.control.services import Services, saving
from pubsim.core.errors import ApiError, ResourceExhausted
from pubsim.core.names import project_of
from pubsim.core.registry import Resource
from pubsim.core.runtime import Reset, log
from pubsim.core.text import printable
from pubsim.pubsub.schemas.schema import Schema
from pubsim.seed.files.document import SeedError
from pubsim.seed.references import recreatable, references
from pubsim.seed.steps.base import Phase, Run, Step, find, stored_name
from pubsim.seed.steps.messages import topic_id
from pubsim.seed.steps.others import withdrawals
from pubsim.seed.steps.resources import ResourceStep, SchemaStep, create
from pubsim.storage.json_table import JsonTable
from pubsim.wire.json_writer import message_to_json

if TYPE_CHECKING:
    from pubsim.connectors.buckets.notifications import Notifications

_ESSENTIALS = ("name", "topic", "filter", "enable_message_ordering", "schema_settings", "message_transforms")


class Seeder:
    """Once the server answers calls, its callers hold `Services.lock`."""

    def __init__(self, services: Services) -> None:
        self._services = services
        self._cloud = services.cloud
        self._declared: JsonTable[Any] = JsonTable(services.cloud.journal, "seed_declarations")
        self._published: JsonTable[Any] = JsonTable(services.cloud.journal, "seed_messages")
        self._start_steps: Sequence[Step] = ()
        self._by_resource: dict[str, Step] = {}

    @classmethod
    def of(cls, services: Services) -> "Seeder":
        if not isinstance(services.seeder, Seeder):
            services.seeder = cls(services)
        return services.seeder

    async def start_with(self, steps: Sequence[Step]) -> None:
        """Applies the seed that resets go back to."""
        previous, keys = dict(self._declared.items), {step.key for step in steps}
        dropped = {key: declared for key, declared in previous.items() if key not in keys}
        await self._apply([*steps, *withdrawals(dropped)], previous)
        self._start_steps = steps
        self._by_resource = {
            stored_name(step.name): step for step in steps if isinstance(step, ResourceStep | SchemaStep)
        }
        self._rewind_chance()
        self._declared.remove(*dropped)
        for step in steps if self._cloud.journal.durable else ():
            if step.key not in previous or previous[step.key] != step.declared:
                self._declared.put(step.key, step.declared)
        # On a full disk the server must start all the same, to be emptied. The journal goes on trying.
        with contextlib.suppress(ResourceExhausted):
            await settled(self._cloud.journal.commit_patiently())

    async def apply(self, steps: Sequence[Step]) -> None:
        async with saving(self._cloud):
            await self._apply(steps, previous={})

    def can_restore(self, resource: Resource) -> bool:
        step = self._by_resource.get(resource.name)
        return step is not None and step.can_restore(resource)

    async def restore(self, reset: Reset) -> None:
        self._published.remove(*filter(reset.covers, self._published.items))
        steps, previous = self._start_steps, dict[str, Any]()
        if reset.project is not None:
            steps, previous = _steps_of_project(steps, reset.project)
        if reset.keep_resources:
            # As at a restart: what is missing is made, and what clients have changed stays.
            previous = {step.key: step.declared for step in steps}
        await self._apply(steps, previous, resetting=True)
        if reset.project is None:
            self._rewind_chance()

    def _rewind_chance(self) -> None:
        """Making a schema draws on it, and a reset may keep the schema that the start had to make."""
        self._cloud.runtime.random.seed(self._cloud.runtime.settings.seed)

    async def _apply(self, steps: Sequence[Step], previous: dict[str, Any], resetting: bool = False) -> None:
        services = self._services
        published = dict(self._published.items)
        run = Run(
            services,
            services.dispatcher,
            lambda: services.connectors.notifications,
            published,
            previous,
            resetting,
        )
        try:
            # The dry run's notifications need the real buckets.
            await perform(run, (step for step in steps if step.phase is Phase.BUCKETS))
            if not resetting:
                await self._dry_run(steps, run)
            with services.connectors.pausing_ingestion():
                await perform(run, (step for step in steps if step.phase is not Phase.BUCKETS))
        except ApiError:
            await _roll_back(run)
            raise
        finally:
            # Each of these refers to the run, and a cycle is freed late.
            run.undo.clear()
            for name, record in published.items():
                if self._published.items.get(name) is not record:
                    self._published.put(name, record)

    @cached_property
    def _scratch(self) -> Dispatcher:
        """Kept between dry runs, since it may have started worker processes."""
        runtime = self._cloud.runtime
        scratch = Cloud(replace(runtime.settings, data_dir=None), real_time_ns=runtime.clock.now_ns)
        scratch.runtime.offload = runtime.offload
        scratch.runtime.warn_once = runtime.warn_once  # type: ignore[method-assign]
        return Dispatcher(scratch)

    @cached_property
    def _scratch_notifications(self) -> "Notifications":
        from pubsim.connectors.buckets.notifications import Notifications

        return Notifications(self._scratch.cloud, self._services.connectors.buckets)

    async def _dry_run(self, steps: Sequence[Step], real: Run) -> None:
        run = Run(self._services, self._scratch, lambda: self._scratch_notifications, {}, real.previous)
        grants, real_grants = run.cloud.iam.grants, self._cloud.iam.grants
        connectors = self._services.connectors
        run.cloud.pubsub.admission.destinations = Destinations(
            run.cloud, lambda: ChainMap(run.tables, connectors.tables.schemas), lambda: connectors.buckets
        )
        run.cloud.store.used_bytes = self._cloud.store.used_bytes
        for role, permissions in real_grants.custom_roles().items():
            grants.set_role(role, permissions)
        for email, members in real_grants.groups().items():
            grants.set_group(email, members)
        try:
            async for step in pausing(steps):
                for name in step.needs:
                    await self._copy(name, run, real)
                if isinstance(step, ResourceStep | SchemaStep):
                    await self._copy(step.name, run, real)
            for resource, bindings in real_grants.policies().items():
                with contextlib.suppress(ApiError):
                    grants.set_policy(resource, bindings.items())
            run.created.clear()
            await perform(run, (step for step in steps if step.in_dry_run))
        finally:
            await _roll_back(run)
            run.cloud.reset()

    async def _copy(self, name: str, run: Run, real: Run) -> None:
        """Gives the dry run a resource that exists for real, after those that it rests on."""
        found = find(self._cloud, name)
        if found is None or find(run.cloud, name) is not None:
            return
        if isinstance(found, Schema):
            run.cloud.pubsub.schemas.registry.put(name, Schema(name, list(found.revisions), list(found.ids)))
            return
        config = recreatable(self._cloud, found)
        if config is None:
            # It has lost its topic, so the dry run makes it anew.
            return
        for owner, field, _ in references(message_to_json(config)):
            await self._copy(owner[field[-1]], run, real)
        try:
            await create(run, config)
        except ApiError:
            # It has a setting that a new one may not, such as an http:// endpoint under --strict.
            essentials = {each.name: value for each, value in config.ListFields() if each.name in _ESSENTIALS}
            with contextlib.suppress(ApiError):
                await create(run, type(config)(**essentials))
        # Messages that the real topic has had need not suit it any more.
        spelt = self._cloud.lite.projects.by_id(name)
        copy, record = find(run.cloud, name), real.published.get(spelt)
        if copy and record and record["id"] == topic_id(found):
            run.published[spelt] = {**record, "id": topic_id(copy)}


async def perform(run: Run, steps: Iterable[Step]) -> None:
    async for step in pausing(steps):
        try:
            await step.apply(run)
        except ApiError as error:
            if not isinstance(error, SeedError):
                error = step.position_of(error.message).error(error.message, error.code)
            if not run.is_unchanged(step):
                raise error from None
            # It was sound when it was last applied, so what stands in its way is the stored state.
            if not run.is_dry_run:
                log.warning(
                    "This part of the seed is left out, as it does not suit what is stored: %s",
                    printable(error.message),
                )


async def _roll_back(run: Run) -> None:
    async for undo in pausing(reversed(run.undo)):
        # Another client may have deleted it already.
        with contextlib.suppress(ApiError):
            await settled(undo())
    run.undo.clear()


def _steps_of_project(steps: Sequence[Step], project: str) -> tuple[list[Step], dict[str, Any]]:
    """Its own, those that its reset has cut loose, and those that it rests on, which are made if missing."""
    cut: set[str] = set()
    for step in steps:
        if any(project_of(name) == project or name in cut for name in step.needs):
            cut.add(step.name)
    chosen: list[Step] = []
    needed: set[str] = set()
    unchanged = {}
    for step in reversed(steps):
        if step.project == project or (step.name in cut and step.phase is not Phase.MESSAGES):
            if step.project != project and isinstance(step, ResourceStep):
                unchanged[step.key] = {k: v for k, v in step.declared.items() if k != "schemaSettings"}
            elif step.project != project:
                unchanged[step.key] = step.declared
        elif step.name in needed and isinstance(step, ResourceStep | SchemaStep):
            unchanged[step.key] = step.declared
        else:
            continue
        needed.update(step.needs)
        chosen.append(step)
    return chosen[::-1], unchanged
