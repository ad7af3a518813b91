"""Who may do what. This simulates permissions and is no security boundary: any caller can name anyone."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache

from pubsim.core.calls import Call
from pubsim.core.errors import ApiError, Code, PermissionDenied, StartupError, error_info, excerpt
from pubsim.core.names import project_number, project_of
from pubsim.core.runtime import Reset, Runtime
from pubsim.core.signal import Signal
from pubsim.iam import roles
from pubsim.iam.grants import Grants
from pubsim.iam.members import checked_email, email_in, service_agent
from pubsim.storage.journal import Journal
from pubsim.storage.json_table import JsonTable

_DEFAULT_CALLER = "default_caller"
_REMEMBERED_DECISIONS = 4096
_LONGEST_NAME = 1024


class Iam:
    def __init__(self, runtime: Runtime, journal: Journal) -> None:
        self.enforcing = runtime.settings.enforce_iam
        self.on_changed: Signal[()] = Signal()
        """Called after any change to a policy, a role or a group."""
        self.grants = Grants(runtime, journal, self._changed)
        self._runtime = runtime
        self._reset: Reset | None = None
        self._choices: JsonTable[str | None] = JsonTable(journal, "iam_settings")
        self._given = lru_cache(_REMEMBERED_DECISIONS)(self.grants.give)
        flag = runtime.settings.default_caller
        try:
            self._caller_from_flag = checked_email(flag) if flag else None
        except ApiError as error:
            raise StartupError(f"--default-caller: {error.message}") from None
        if flag:
            # What was asked for at this start beats what an earlier run stored.
            self._choices.remove(_DEFAULT_CALLER)

    @property
    def default_caller(self) -> str | None:
        """Who makes the calls whose token names nobody."""
        return self._choices.items.get(_DEFAULT_CALLER, self._caller_from_flag)

    def set_default_caller(self, email: str | None) -> None:
        self._choices.put(_DEFAULT_CALLER, checked_email(email) if email else None)

    def caller(self, call: Call) -> str | None:
        authorization = call.header("authorization")
        if not authorization:
            return self.default_caller
        # Some tools insist on a token and are given a made-up one.
        email = email_in(authorization) or self.default_caller
        if email is None:
            raise ApiError(
                "Request had invalid authentication credentials. Expected a service account's "
                "self-signed JWT or a token from `pubsim token EMAIL`.",
                code=Code.UNAUTHENTICATED,
            )
        return email

    def authorize(self, call: Call, permission: str, resource: str) -> None:
        """Raises PermissionDenied. Called only while `enforcing`."""
        if self._reset is not None and self._reset.covers(resource):
            return
        caller = self.caller(call)
        if self.has_permission(caller, permission, resource):
            return
        resource = excerpt(resource)
        scope = f"projects/{project_of(resource)}" if roles.is_for_project(permission) else resource
        who = caller or "A caller with no token (see --default-caller and `pubsim token`)"
        self._runtime.warn_once(
            f"Denied: {who} lacks {permission} on {scope!r}. {roles.role_with(permission)} has it."
        )
        raise PermissionDenied(
            "User not authorized to perform this action.",
            info=error_info(
                "IAM_PERMISSION_DENIED", "iam.googleapis.com", {"permission": permission, "resource": scope}
            ),
        )

    def has_permission(self, email: str | None, permission: str, resource: str) -> bool:
        """By the grants alone, enforced or not."""
        return self._given(email, permission, resource[:_LONGEST_NAME])

    def allows(self, member: str, permission: str, resource: str) -> bool:
        """`member` is an address, bare or as in a policy. True unless enforcing.

        For a bucket or a table, `resource` is the project whose grants count: projects/PROJECT.
        """
        return not self.enforcing or self.has_permission(
            member.rpartition(":")[2].lower(), permission, resource
        )

    def agent_may(self, project: str, permission: str, resource: str, service: str = "pubsub") -> bool:
        """Whether the project's service agent ("pubsub" or "pubsublite") has it. True unless enforcing."""
        return not self.enforcing or self.agent_has(project, permission, resource, service)

    def agent_has(self, project: str, permission: str, resource: str, service: str) -> bool:
        """By the grants alone, enforced or not."""
        # Google grants each agent its own role on its own project.
        at_home = project_number(project) == project_number(project_of(resource))
        if at_home and permission in roles.PREDEFINED.get(f"roles/{service}.serviceAgent", ()):
            return True
        return self.has_permission(service_agent(project, service), permission, resource)

    def forget(self, resource: str) -> None:
        """Drops a deleted resource's policy."""
        self.grants.forget(resource)

    def reset(self, reset: Reset) -> None:
        if not reset.keep_resources:
            self.grants.reset(reset)
            if reset.project is None:
                self._choices.remove(_DEFAULT_CALLER)

    @contextmanager
    def suspended(self, reset: Reset) -> Iterator[None]:
        """Refuses nothing until the seed's grants are back, or the streams that are kept would end."""
        self._reset = reset
        try:
            yield
        finally:
            self._reset = None
            self.on_changed.emit()

    def _changed(self) -> None:
        self._given.cache_clear()
        self.on_changed.emit()
