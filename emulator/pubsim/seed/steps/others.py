"""The steps for what the API has no call for: roles, groups, grants, buckets, tables and alerts."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any

from pubsim.api.awaiting import settled
from pubsim.core.errors import ApiError
from pubsim.core.text import snake
from pubsim.iam import roles
from pubsim.iam.members import checked_member
from pubsim.seed.files.document import Document, Position, nearest
from pubsim.seed.steps.base import Phase, Run, Step

if TYPE_CHECKING:
    from pubsim.connectors.buckets.notifications import NotificationConfig
    from pubsim.control.alerts.policy import AlertPolicy


class RoleStep(Step):
    """A custom role with its permissions or, named by an address, a group with its members."""

    phase = Phase.ROLES

    async def apply(self, run: Run) -> None:
        grants, is_role = run.cloud.iam.grants, "/roles/" in self.name
        before = (grants.custom_roles() if is_role else grants.groups()).get(self.name)
        if before is not None and run.is_unchanged(self):
            return
        put = grants.set_role if is_role else grants.set_group
        delete = grants.delete_role if is_role else grants.delete_group
        put(self.name, self.declared)
        run.undo.append(lambda: delete(self.name) if before is None else put(self.name, before))


@dataclass(kw_only=True)
class GrantStep(Step):
    """Adds to a policy, and takes out only what an earlier version of the seed put there."""

    phase = Phase.GRANTS

    _positions: dict[str, Position] = field(default_factory=dict)

    def add(self, role: str, members: list[str], position: Position) -> None:
        # Checked here, where it is still known which file names them.
        with position.blamed():
            for member in members:
                checked_member(member)
        self.declared.setdefault(role, []).extend(members)
        self._positions.setdefault(role, position)

    async def apply(self, run: Run) -> None:
        grants = run.cloud.iam.grants
        bindings = grants.policy(self.name)["bindings"]
        before = {} if self.name in run.created else run.previous.get(self.key, {})
        run.undo.append(lambda: grants.set_policy(self.name, bindings.items()))
        for role in self.declared | before:
            members, earlier = set(self.declared.get(role, ())), set(before.get(role, ()))
            try:
                if earlier - members and role in bindings:
                    grants.revoke(self.name, role, earlier - members)
                if members - earlier:
                    grants.grant(self.name, role, members - earlier)
            except ApiError as error:
                near = nearest(role, [*roles.PREDEFINED, *grants.custom_roles()])
                advice = f" Did you mean {near}?" if near not in (None, role) else ""
                raise self._positions.get(role, self.position).error(
                    error.message + advice, error.code
                ) from None


class BucketStep(Step):
    phase = Phase.BUCKETS
    in_dry_run = False

    async def apply(self, run: Run) -> None:
        buckets = run.services.connectors.buckets
        if buckets.absence(self.name):
            buckets.create(self.name, self.project)
            run.undo.append(lambda: buckets.delete(self.name))


class NotificationStep(Step):
    phase = Phase.NOTIFICATIONS

    async def apply(self, run: Run) -> None:
        notifications, wanted = run.notifications(), _notification(self.declared)
        if any(replace(config, id="") == wanted for config in notifications.configs(wanted.bucket)):
            return
        run.require(wanted.topic, self.position.at("topic"))
        watching = notifications.create(wanted)
        made = notifications.configs(wanted.bucket)[-1]
        run.undo.append(lambda: notifications.delete(notifications.get(made.bucket, made.id)))
        # A dry run's timers never fire, and it needs only the checks.
        if not run.is_dry_run:
            await settled(watching)


class WithdrawnNotificationStep(Step):
    """A notification has no name, so editing one withdraws it and declares another."""

    phase = Phase.NOTIFICATIONS
    in_dry_run = False

    async def apply(self, run: Run) -> None:
        notifications, unwanted = run.notifications(), _notification(self.declared)
        for config in notifications.configs(unwanted.bucket):
            if replace(config, id="") == unwanted:
                notifications.delete(config)


class TableStep(Step):
    phase = Phase.TABLES

    async def apply(self, run: Run) -> None:
        from pubsim.connectors.tables.columns import TableSchema

        tables = run.services.connectors.tables
        is_new = self.name not in tables.schemas
        if not is_new and run.is_unchanged(self):
            return
        if run.is_dry_run:
            run.tables[self.name] = TableSchema.parse(self.name, **self.declared)
            return
        await settled(tables.declare(self.name, **self.declared))
        # The user's own file may have had rows in it already.
        if is_new and run.cloud.runtime.settings.tables_file is None:
            run.undo.append(lambda: tables.drop(self.name))


@dataclass(kw_only=True)
class AlertStep(Step):
    phase = Phase.ALERTS
    in_dry_run = False

    policy: "AlertPolicy"

    async def apply(self, run: Run) -> None:
        alerts = run.services.alerts
        before = next((policy for policy in alerts.policies if policy.name == self.name), None)
        if before is not None and (before.model_dump() == self.declared or run.is_unchanged(self)):
            return
        if before is not None:
            alerts.remove(self.name)
            run.undo.append(lambda: alerts.add(before))
        alerts.add(self.policy)
        run.undo.append(lambda: alerts.remove(self.name))


class WithdrawnAlertStep(Step):
    phase = Phase.ALERTS
    in_dry_run = False

    async def apply(self, run: Run) -> None:
        alerts = run.services.alerts
        for policy in alerts.policies:
            if policy.model_dump() == self.declared:
                alerts.remove(policy.name)
                run.undo.append(partial(alerts.add, policy))


def withdrawals(earlier: dict[str, Any]) -> Iterator[Step]:
    """Takes steps that the seed no longer has, by key. Resources stay, since they may hold messages."""
    position = Position(Document("An earlier seed"))
    for key, declared in earlier.items():
        phase, _, name = key.partition(" ")
        if phase == "grants":
            yield GrantStep(name, position, declared={})
        elif phase == "alerts":
            yield WithdrawnAlertStep(name, position, declared=declared)
        elif phase == "notifications":
            yield WithdrawnNotificationStep(name, position, declared=declared)


def _notification(declared: dict[str, Any]) -> "NotificationConfig":
    from pubsim.connectors.buckets.notifications import NotificationConfig

    return NotificationConfig(**{snake(name): value for name, value in declared.items()})
