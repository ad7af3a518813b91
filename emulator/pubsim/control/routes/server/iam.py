"""The parts of IAM that Pub/Sub's own API has no call for. These calls need no permission."""

from collections.abc import Callable
from typing import Annotated, Literal

from fastapi import APIRouter
from pydantic import Field

from pubsim.api.methods.iam import check_exists
from pubsim.control.bodies import Body
from pubsim.control.routes import PREFIX
from pubsim.control.services import Services, saving
from pubsim.iam.grants import is_project

Members = Annotated[
    list[str],
    Field(description="Like user:EMAIL, serviceAccount:EMAIL, group:EMAIL, domain:DOMAIN or allUsers."),
]


class Binding(Body):
    role: str
    members: Members


class Grant(Binding):
    resource: Annotated[str, Field(description="projects/PROJECT, or a Pub/Sub resource's full name.")]


class Policy(Body):
    bindings: list[Binding]


class SavedPolicy(Policy):
    """As `gcloud projects get-iam-policy` prints it. Only its bindings count."""

    etag: str | None = None
    version: int | None = None


class Role(Body):
    included_permissions: list[str]


class SavedRole(Role):
    """As `gcloud iam roles describe` prints it. Only its permissions count."""

    name: str | None = None
    title: str | None = None
    description: str | None = None
    etag: str | None = None
    stage: Literal["ALPHA", "BETA", "GA", "DEPRECATED", "EAP"] | None = None


class Group(Body):
    members: Members


class DefaultCaller(Body):
    email: Annotated[str | None, Field(description="Null makes calls without a token anonymous.")]


class IamState(Body):
    enforcing: bool
    default_caller: str | None
    policies: Annotated[dict[str, Policy], Field(description="By project or resource name.")]
    roles: Annotated[dict[str, Role], Field(description="The custom roles, by name.")]
    groups: dict[str, Group]


def router(services: Services) -> APIRouter:
    routes = APIRouter(prefix=PREFIX, tags=["IAM"])
    cloud, iam, grants = services.cloud, services.cloud.iam, services.cloud.iam.grants

    async def change_binding(change: Callable[[str, str, list[str]], object], body: Grant) -> Policy:
        if not is_project(body.resource):
            check_exists(cloud, body.resource)
        async with saving(cloud):
            change(body.resource, body.role, body.members)
        return _policy(grants.policy(body.resource)["bindings"])

    async def put_role(name: str, body: Role) -> Role:
        async with saving(cloud):
            grants.set_role(name, body.included_permissions)
        return Role(included_permissions=body.included_permissions)

    @routes.get("/iam")
    async def show_iam() -> IamState:
        """Every policy, custom role and group, and the default caller."""
        return IamState(
            enforcing=iam.enforcing,
            default_caller=iam.default_caller,
            policies={name: _policy(bindings) for name, bindings in grants.policies().items()},
            roles={name: Role(included_permissions=held) for name, held in grants.custom_roles().items()},
            groups={email: Group(members=members) for email, members in grants.groups().items()},
        )

    @routes.post("/iam:grant")
    async def grant_role(body: Grant) -> Policy:
        """Adds members to a role on a project or a resource."""
        return await change_binding(grants.grant, body)

    @routes.post("/iam:revoke")
    async def revoke_role(body: Grant) -> Policy:
        """Takes members out of a role on a project or a resource."""
        return await change_binding(grants.revoke, body)

    @routes.put("/iam/defaultCaller")
    async def set_default_caller(body: DefaultCaller) -> DefaultCaller:
        """Says who makes the calls that carry no token, in place of --default-caller, until a reset."""
        async with saving(cloud):
            iam.set_default_caller(body.email)
        return DefaultCaller(email=iam.default_caller)

    @routes.get("/projects/{project}/iamPolicy")
    async def get_project_policy(project: str) -> Policy:
        """The roles granted on a project, named by its ID or its number."""
        return _policy(grants.policy(f"projects/{project}")["bindings"])

    @routes.put("/projects/{project}/iamPolicy")
    async def set_project_policy(project: str, body: SavedPolicy) -> Policy:
        """Replaces the roles granted on a project."""
        bindings = [(binding.role, binding.members) for binding in body.bindings]
        async with saving(cloud):
            grants.set_policy(f"projects/{project}", bindings)
        return await get_project_policy(project)

    @routes.put("/projects/{project}/roles/{role_id}")
    async def set_project_role(project: str, role_id: str, body: SavedRole) -> Role:
        """Creates or replaces a custom role, which can be granted within its project."""
        return await put_role(f"projects/{project}/roles/{role_id}", body)

    @routes.put("/organizations/{organization}/roles/{role_id}")
    async def set_organization_role(organization: str, role_id: str, body: SavedRole) -> Role:
        """Creates or replaces a custom role, which can be granted in any project."""
        return await put_role(f"organizations/{organization}/roles/{role_id}", body)

    @routes.delete("/projects/{project}/roles/{role_id}")
    async def delete_project_role(project: str, role_id: str) -> dict[str, str]:
        """Deletes a custom role. Bindings to it stay, and grant nothing."""
        async with saving(cloud, frees=True):
            grants.delete_role(f"projects/{project}/roles/{role_id}")
        return {}

    @routes.delete("/organizations/{organization}/roles/{role_id}")
    async def delete_organization_role(organization: str, role_id: str) -> dict[str, str]:
        """Deletes a custom role. Bindings to it stay, and grant nothing."""
        async with saving(cloud, frees=True):
            grants.delete_role(f"organizations/{organization}/roles/{role_id}")
        return {}

    @routes.put("/groups/{email}")
    async def set_group(email: str, body: Group) -> Group:
        """Creates or replaces a group. Groups may hold groups."""
        async with saving(cloud):
            return Group(members=grants.set_group(email, body.members))

    @routes.delete("/groups/{email}")
    async def delete_group(email: str) -> dict[str, str]:
        """Deletes a group."""
        async with saving(cloud, frees=True):
            grants.delete_group(email)
        return {}

    return routes


def _policy(bindings: dict[str, list[str]]) -> Policy:
    return Policy(bindings=[Binding(role=role, members=members) for role, members in bindings.items()])
