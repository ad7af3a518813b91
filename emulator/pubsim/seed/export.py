"""A running server's resources as a seed. Messages and cursors are not resources, and stay behind."""

from dataclasses import asdict
from typing import Any

from pubsim import wire
from pubsim.control.pacing import pausing
from pubsim.control.services import Services
from pubsim.core.names import id_of, project_of
from pubsim.core.text import camel
from pubsim.lite.names import location_of, parent_of
from pubsim.pubsub.config.export import table_project
from pubsim.pubsub.schemas.schema import Schema
from pubsim.seed.files.shape import Json
from pubsim.seed.references import parent_for, recreatable, references
from pubsim.seed.steps.base import collection_of, is_lite
from pubsim.wire.json_writer import message_to_json

OUTPUT_ONLY = ("state", "currentState", "topicMessageRetentionDuration", "revisionCreateTime")
_USERS_OWN_KEYS = ("labels", "attributes", "parameters")


async def export(services: Services) -> Json:
    pubsub, lite, writer = services.cloud.pubsub, services.cloud.lite, _Writer(services)
    catalogs: list[Any] = [pubsub.schemas, pubsub.topics, pubsub.subscriptions, pubsub.snapshots]
    for catalog in (*catalogs, lite.reservations, lite.topics, lite.subscriptions):
        async for resource in pausing(list(catalog.registry)):
            writer.add_resource(resource)
    writer.add_iam()
    writer.add_outbound()
    if policies := services.alerts.policies:
        writer.seed["alerts"] = [
            policy.model_dump(by_alias=True, exclude_defaults=True) for policy in policies
        ]
    return {**({"$comment": "\n".join(writer.omissions)} if writer.omissions else {}), **writer.seed}


class _Writer:
    def __init__(self, services: Services) -> None:
        self.seed: Json = {"projects": {}}
        self.omissions: list[str] = []
        self._services = services
        self._cloud = services.cloud
        self._written: dict[str, Json] = {}

    def add_resource(self, resource: Any) -> None:
        name = self._spelt(resource.name)
        if isinstance(resource, Schema):
            self._put(name, _schema(resource))
            return
        config = recreatable(self._cloud, resource)
        if config is None:
            self.omissions.append(f"Left out {name}: its topic is deleted, or has no subscription.")
            return
        fields = _settings(message_to_json(config))
        del fields["name"]
        if config is not resource.config and collection_of(name) != "snapshots":
            lost = sorted(_settings(message_to_json(resource.config)).keys() - {"name", *fields})
            self.omissions.append(f"Left out {', '.join(lost)} of {name}: it names something deleted.")
        if isinstance(config, wire.pubsub.Subscription):
            # Its topic or its table may have changed since it was made.
            for field, error, strict_only in self._cloud.pubsub.admission.violations(config):
                if not strict_only and fields.pop(camel(field), None):
                    self.omissions.append(f"Left out {camel(field)} of {name}: {error.message}")
        if not fields.get("pushConfig", True):
            del fields["pushConfig"]
        if isinstance(config, wire.pubsub.Topic) and "schemaSettings" in fields:
            self._label_range(config.schema_settings, fields["schemaSettings"])
        topic = self._spelt(fields.get("topic", ""))
        for owner, path, _ in references(fields):
            whole = self._spelt(owner[path[-1]])
            owner[path[-1]] = id_of(whole) if parent_of(whole) == parent_for(name, path) else whole
        if topic in self._written and parent_of(topic) == parent_of(name):
            del fields["topic"]
            self._written[name] = inside(self._written[topic], "subscriptions")[id_of(name)] = fields
        else:
            self._put(name, fields)

    def add_iam(self) -> None:
        grants = self._cloud.iam.grants
        for name, permissions in sorted(grants.custom_roles().items()):
            inside(self.seed, *name.split("/"))["includedPermissions"] = permissions
        for email, members in sorted(grants.groups().items()):
            inside(self.seed, "groups")[email] = {"members": members}
        for name, bindings in sorted(grants.policies().items()):
            if name.count("/") == 1:
                inside(self.seed, *name.split("/"))["iam"] = bindings
            elif name in self._written:
                self._written[name]["iam"] = bindings

    def add_outbound(self) -> None:
        connectors = self._services.connectors
        for name, table in sorted(connectors.tables.schemas.items()):
            owner, declared = table_project(name), table.to_json()
            tables = inside(self.seed, "projects", owner, "tables")
            tables[name.removeprefix(f"{owner}.")] = {
                camel(key): value for key, value in declared.items() if value
            }
        for bucket in connectors.buckets.names():
            project, configs = connectors.buckets.project_of(bucket), connectors.notifications.configs(bucket)
            body = inside(self.seed, *(("projects", project) if project else ()), "buckets", bucket)
            for config in configs:
                fields = {camel(key): value for key, value in asdict(config).items() if value}
                del fields["bucket"], fields["id"]
                if config.topic in self._written:
                    body.setdefault("notifications", []).append(fields)
                else:
                    self.omissions.append(f"Left out {config.name}: its topic is deleted.")

    def _spelt(self, name: str) -> str:
        return self._cloud.lite.projects.by_id(name) if is_lite(name) else name

    def _put(self, name: str, fields: Json) -> None:
        location = ("lite", location_of(name)) if is_lite(name) else ()
        collection = inside(self.seed, "projects", project_of(name), *location, collection_of(name))
        self._written[name] = collection[id_of(name)] = fields

    def _label_range(self, settings: wire.pubsub.SchemaSettings, fields: Json) -> None:
        """Revision IDs are the server's to choose, so the seed numbers the revisions."""
        schema = self._cloud.pubsub.schemas.get(settings.schema)
        numbers = [schema.revisions[::-1].index(each) + 1 for each in schema.in_range(settings)]
        for end, pick in (("firstRevisionId", min), ("lastRevisionId", max)):
            if fields.pop(end, None) and numbers:
                fields[end] = f"v{pick(numbers)}"


def inside(mapping: Json, *keys: str) -> Json:
    for key in keys:
        mapping = mapping.setdefault(key, {})
    return mapping


def _settings(fields: Json) -> Json:
    return {
        name: _settings(value) if isinstance(value, dict) and name not in _USERS_OWN_KEYS else value
        for name, value in fields.items()
        if name not in OUTPUT_ONLY
    }


def _schema(schema: Schema) -> Json:
    revisions = [_settings(message_to_json(revision.config)) for revision in schema.revisions[::-1]]
    kind = revisions[0]["type"]
    for number, revision in enumerate(revisions, 1):
        del revision["name"], revision["type"]
        revision["revisionId"] = f"v{number}"
    return {"type": kind, **(revisions[0] if len(revisions) == 1 else {"revisions": revisions})}
