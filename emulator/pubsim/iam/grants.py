"""What has been granted: policies on resources and projects, custom roles and groups."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import TypedDict

from pubsim.core.errors import Aborted, InvalidArgument, excerpt, not_found, too_large
from pubsim.core.names import by_number, check_project_name, project_number, project_of
from pubsim.core.runtime import Reset, Runtime
from pubsim.iam import roles
from pubsim.iam.members import checked_email, checked_member, members_matching
from pubsim.storage.journal import Journal
from pubsim.storage.json_table import JsonTable

MAX_MEMBERS_PER_POLICY = 1500
MAX_PERMISSIONS_PER_ROLE = 3000
MAX_MEMBERS_PER_GROUP = 10_000
UNTOUCHED_ETAG = b"\x00\x20\x01"

Bindings = Iterable[tuple[str, Iterable[str]]]
"""Roles, each with its members."""

_CUSTOM_ROLE = re.compile(r"(?:projects/[\w.:-]{1,255}|organizations/\d{1,32})/roles/[\w.]{3,64}", re.ASCII)
_PREDEFINED_ROLE = re.compile(r"roles/[\w.]{1,128}", re.ASCII)
_PERMISSION = re.compile(r"[\w./-]{1,128}\.\w{1,128}\.\w{1,128}", re.ASCII)
_TAG_PERMISSION = re.compile(r"pubsub\.\w+\.\w+Tag(?:Bindings?|s)")


class Policy(TypedDict):
    resource: str
    bindings: dict[str, list[str]]
    etag: str
    """In hexadecimal."""


class CustomRole(TypedDict):
    name: str
    permissions: list[str]


class Grants:
    def __init__(self, runtime: Runtime, journal: Journal, changed: Callable[[], object]) -> None:
        self.wide_changes = 0
        """Counts the changes that reach beyond one resource: to a project's policy, a role or a group."""
        self._runtime = runtime

        def changed_widely() -> None:
            self.wide_changes += 1
            changed()

        self._policies: JsonTable[Policy] = JsonTable(journal, "iam_policies", changed)
        self._roles: JsonTable[CustomRole] = JsonTable(journal, "iam_roles", changed_widely)
        self._groups: JsonTable[list[str]] = JsonTable(journal, "iam_groups", changed_widely)

    def policy(self, resource: str) -> Policy:
        """`resource` is a full resource name, or projects/PROJECT."""
        untouched = Policy(resource=resource, bindings={}, etag=UNTOUCHED_ETAG.hex())
        return self._policies.items.get(_policy_key(resource), untouched)

    def policies(self) -> dict[str, dict[str, list[str]]]:
        """The bindings of every resource and project that has some."""
        found = self._policies.items.values()
        return {policy["resource"]: policy["bindings"] for policy in found if policy["bindings"]}

    def set_policy(self, resource: str, bindings: Bindings, etag: bytes = b"") -> Policy:
        """Replaces the policy. The caller has checked that a resource exists."""
        check_project_name("/".join(resource.split("/")[:2]))
        merged: dict[str, set[str]] = {}
        for role, members in bindings:
            self._check_grantable(role, resource)
            merged.setdefault(role, set()).update(map(checked_member, members))
        count = sum(map(len, merged.values()))
        if count > MAX_MEMBERS_PER_POLICY:
            raise too_large("members", count, MAX_MEMBERS_PER_POLICY)
        if etag and etag.hex() != self.policy(resource)["etag"]:
            raise Aborted(
                "There were concurrent policy changes. "
                "Please retry the whole read-modify-write with exponential backoff."
            )
        policy = Policy(
            resource=resource,
            bindings={role: sorted(members) for role, members in sorted(merged.items()) if members},
            etag=f"{next(self._runtime.serial_numbers):016x}",
        )
        self.wide_changes += is_project(resource)
        self._policies.put(_policy_key(resource), policy)
        return policy

    def grant(self, resource: str, role: str, members: Iterable[str]) -> Policy:
        return self.set_policy(resource, [*self.policy(resource)["bindings"].items(), (role, members)])

    def revoke(self, resource: str, role: str, members: Iterable[str]) -> Policy:
        bindings = dict(self.policy(resource)["bindings"])
        bindings[role] = list(set(bindings.get(role, ())) - set(map(checked_member, members)))
        return self.set_policy(resource, bindings.items())

    def forget(self, resource: str) -> None:
        self._policies.remove(resource)

    def custom_roles(self) -> dict[str, list[str]]:
        return {role["name"]: role["permissions"] for role in self._roles.items.values()}

    def set_role(self, name: str, permissions: Collection[str]) -> CustomRole:
        if not _CUSTOM_ROLE.fullmatch(name):
            raise InvalidArgument(
                f"Invalid role name given (name={excerpt(name)}). The form is projects/PROJECT/roles/ID or "
                "organizations/NUMBER/roles/ID, with an ID of 3 to 64 letters, digits, '_' and '.'."
            )
        if len(permissions) > MAX_PERMISSIONS_PER_ROLE:
            raise too_large("permissions", len(permissions), MAX_PERMISSIONS_PER_ROLE)
        for permission in permissions:
            if not _is_permission(permission):
                raise InvalidArgument(f"Permission {excerpt(permission)} is not valid.")
        role = CustomRole(name=name, permissions=sorted(set(permissions)))
        self._roles.put(by_number(name), role)
        return role

    def delete_role(self, name: str) -> None:
        """Bindings to it stay, and grant nothing."""
        if by_number(name) not in self._roles.items:
            raise not_found(excerpt(name))
        self._roles.remove(by_number(name))

    def groups(self) -> dict[str, list[str]]:
        return dict(self._groups.items)

    def set_group(self, email: str, members: Collection[str]) -> list[str]:
        if len(members) > MAX_MEMBERS_PER_GROUP:
            raise too_large("members", len(members), MAX_MEMBERS_PER_GROUP)
        checked = sorted(set(map(checked_member, members)))
        self._groups.put(checked_email(email), checked)
        return checked

    def delete_group(self, email: str) -> None:
        email = checked_email(email)
        if email not in self._groups.items:
            raise not_found(email)
        self._groups.remove(email)

    def reset(self, reset: Reset) -> None:
        prefix = "" if reset.project is None else f"projects/{project_number(reset.project)}/"
        self._roles.remove(*(key for key in self._roles.items if key.startswith(prefix)))
        self.wide_changes += 1
        self._policies.remove(prefix.removesuffix("/"), *filter(reset.covers, self._policies.items))
        if reset.project is None:
            self._groups.remove(*self._groups.items)

    def give(self, email: str | None, permission: str, resource: str) -> bool:
        """Whether the grants give it to that address, or with None to a caller who has none."""
        identities = self._identities(email) if email else {"allUsers"}
        return any(
            permission in self._permissions_of(role) and not identities.isdisjoint(members)
            for role, members in self._bindings_over(resource, permission)
        )

    def _bindings_over(self, resource: str, permission: str) -> Iterator[tuple[str, list[str]]]:
        yield from self.policy(f"projects/{project_of(resource)}")["bindings"].items()
        if not roles.is_for_project(permission):
            # A schema's revisions share its policy.
            yield from self.policy(resource.partition("@")[0])["bindings"].items()

    def _identities(self, email: str) -> set[str]:
        identities = newest = members_matching(email)
        groups = self._groups.items.items()
        while newest:
            newest = {f"group:{group}" for group, members in groups if not newest.isdisjoint(members)}
            newest -= identities
            identities |= newest
        return identities

    def _permissions_of(self, role: str) -> Collection[str]:
        custom = self._roles.items.get(by_number(role))
        return custom["permissions"] if custom else roles.PREDEFINED.get(role, ())

    def _check_grantable(self, role: str, resource: str) -> None:
        if role in self.policy(resource)["bindings"]:
            return
        if _CUSTOM_ROLE.fullmatch(role):
            own_project = by_number(role).startswith(f"projects/{project_number(project_of(resource))}/")
            # Without enforcement, a set-up may name roles that it creates through Google's IAM API.
            known = by_number(role) in self._roles.items or not self._runtime.settings.enforce_iam
            if not known or not (own_project or role.startswith("organizations/")):
                raise InvalidArgument(f"Role ({role}) does not exist in the resource's hierarchy.")
        elif not _is_supported(role, resource):
            raise InvalidArgument(f"Role {excerpt(role)} is not supported for this resource.")


def _is_supported(role: str, resource: str) -> bool:
    if is_project(resource):
        # Other products' roles are welcome on a project, and grant nothing here.
        of_another_product = _PREDEFINED_ROLE.fullmatch(role) and not role.startswith("roles/pubsub")
        return role in roles.PREDEFINED or bool(of_another_product)
    prefix = f"pubsub.{resource.split('/')[2]}."
    return any(permission.startswith(prefix) for permission in roles.PREDEFINED.get(role, ()))


def _is_permission(permission: str) -> bool:
    if permission.startswith(("pubsub.", "pubsublite.")):
        return permission in roles.PREDEFINED["roles/owner"] or bool(_TAG_PERMISSION.fullmatch(permission))
    return bool(_PERMISSION.fullmatch(permission))


def is_project(resource: str) -> bool:
    return resource.count("/") == 1


def _policy_key(resource: str) -> str:
    return by_number(resource) if is_project(resource) else resource
