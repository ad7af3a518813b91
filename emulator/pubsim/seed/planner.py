"""Turns a seed into steps: resolves short names, reads the files that it names, and sets the order."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator
from pathlib import PurePath
from typing import Any, TypeVar, cast

from pubsim import wire
from pubsim.core.errors import excerpt
from pubsim.core.names import check_project_name, project_of
from pubsim.core.settings import Settings
from pubsim.lite.names import canonical_parent, parent_of
from pubsim.pubsub.config.export import table_name, table_project
from pubsim.seed import triggers
from pubsim.seed.files.document import Document, Position, nearest
from pubsim.seed.files.format import read_seed
from pubsim.seed.files.shape import Json, fields_of
from pubsim.seed.references import resolve, resolve_references, whole_table_name
from pubsim.seed.steps.base import Phase, Step, collection_of, is_lite
from pubsim.seed.steps.messages import MessagesStep
from pubsim.seed.steps.others import AlertStep, BucketStep, GrantStep, NotificationStep, RoleStep, TableStep
from pubsim.seed.steps.resources import Config, ResourceStep, SchemaStep
from pubsim.wire.json_reader import message_from_json
from pubsim.wire.json_writer import message_to_json

ReadFile = Callable[[str], str]
_Step = TypeVar("_Step", bound=Step)

_PHASES = {
    "topics": Phase.TOPICS,
    "subscriptions": Phase.SUBSCRIPTIONS,
    "snapshots": Phase.SNAPSHOTS,
    "reservations": Phase.RESERVATIONS,
}
_SCHEMA_TYPES = {".avsc": "AVRO", ".json": "AVRO", ".proto": "PROTOCOL_BUFFER"}
_LEAST_CAPACITY: Json = {"publishMibPerSec": 4, "subscribeMibPerSec": 4}


class Planner:
    def __init__(self) -> None:
        self._steps: dict[str, Step] = {}

    def steps(self) -> list[Step]:
        for step in self._steps.values():
            if isinstance(step, ResourceStep) and "schemaSettings" in step.declared:
                self._link_schema(step)
        return sorted(self._steps.values(), key=_phase_of)

    def declaration(self, name: str) -> Json | None:
        step = self._steps.get(f"{collection_of(name)} {name}")
        return step.declared if step else None

    def add_document(self, document: Document, read_file: ReadFile) -> Planner:
        root = Position(document)
        seed = read_seed(document.value(), root)
        for project, body, position in _each(seed, "projects", root):
            self._add_project(f"projects/{project}", body, position, read_file)
        for organization, body, position in _each(seed, "organizations", root):
            self._add_roles(f"organizations/{organization}", body, position)
        for email, body, position in _each(seed, "groups", root):
            self._add(RoleStep(email, position, declared=body.get("members", [])))
        self._add_buckets("projects/", seed, root)
        for index, policy in enumerate(seed.get("alerts", ())):
            position = root.at("alerts", index)
            self._add(AlertStep(policy.name, position, declared=policy.model_dump(), policy=policy))
        return self

    def add_resource(self, name: str, body: Json, position: Position) -> None:
        """`body` has been through its shape."""
        collection, package = collection_of(name), wire.lite if is_lite(name) else wire.pubsub
        kind: type[Config] = getattr(
            package, "CreateSnapshotRequest" if collection == "snapshots" else collection[:-1].title()
        )
        fields = {key: value for key, value in body.items() if key in fields_of(kind.DESCRIPTOR)}
        if fields.pop("name", name) not in (name, name.rpartition("/")[2]):
            raise position.at("name").error(f"Its key names it {name}. Leave this field out.")
        if collection == "subscriptions" and "topic" not in fields:
            raise position.error("A subscription that is not under its topic needs the field 'topic'.")
        needs = resolve_references(name, fields, position)
        defaults = _lite_topic_defaults(fields) if kind is wire.lite.Topic else {}
        with position.blamed():
            config = message_from_json(kind, {"name": name, **fields, **defaults})
        skips = str(body.get("skipBacklog")).lower() in ("true", "1")
        step = ResourceStep(
            name,
            position,
            project_of(name),
            phase=Phase.AFTER_MESSAGES if skips else _PHASES[collection],
            declared=fields,
            needs=needs,
            config=config,
            options={"skip_backlog": True} if skips else {},
        )
        self._add(step)
        self._add_grants(name, body, position)
        self._add_children(name, body, position)

    def _add(self, step: Step) -> None:
        """Several files may declare one thing if they agree. A topic with no settings agrees with any."""
        earlier = self._steps.setdefault(step.key, step)
        if earlier is step:
            return
        same_file = earlier.position.document is step.position.document
        bare = step.phase is Phase.TOPICS and not (step.declared and earlier.declared)
        if same_file or not (bare or step.declared == earlier.declared):
            how = "" if same_file else " with other settings"
            raise step.position.error(
                f"{excerpt(step.name)} is already declared{how}, at {earlier.position.place()}."
            )
        if not earlier.declared:
            self._steps[step.key] = step

    def _shared(self, step: _Step) -> _Step:
        """For what every file may add to."""
        return cast(_Step, self._steps.setdefault(step.key, step))

    def _add_project(self, parent: str, body: Json, position: Position, read_file: ReadFile) -> None:
        with position.blamed():
            check_project_name(parent)
        for name, schema, at in _named(parent, body, "schemas", position):
            self._add_schema(name, schema, at, read_file)
        self._add_resources(parent, body, position)
        for location, resources, at in _each(body, "lite", position):
            with at.blamed():
                canonical_parent(f"{parent}/locations/{location}")
            self._add_resources(f"{parent}/locations/{location}", resources, at)
        for table, declaration, at in _each(body, "tables", position):
            self._add_table(parent, table, declaration, at)
        self._add_buckets(parent, body, position)
        for name, trigger, at in _each(body, "triggers", position):
            self._add_trigger(parent, triggers.PREFIX + name, trigger, at)
        self._add_roles(parent, body, position)
        self._add_grants(parent, body, position)

    def _add_resources(self, parent: str, body: Json, position: Position) -> None:
        for collection in _PHASES:
            for name, resource, at in _named(parent, body, collection, position):
                self.add_resource(name, resource, at)

    def _add_children(self, topic: str, body: Json, position: Position) -> None:
        for name, subscription, at in _named(parent_of(topic), body, "subscriptions", position):
            with at.at("topic").blamed():
                if resolve(subscription.get("topic", topic), parent_of(topic), "topics") != topic:
                    raise at.at("topic").error(f"It is declared under {topic}. Leave this field out.")
            self.add_resource(name, {**subscription, "topic": topic}, at)
        if body.get("messages"):
            at = position.at("messages")
            step = self._shared(MessagesStep(topic, at, project_of(topic)))
            for index, message in enumerate(body["messages"]):
                _add_message(step, message, at.at(index))

    def _add_schema(self, name: str, body: Json, position: Position, read_file: ReadFile) -> None:
        listed = [
            (each, position.at("revisions", index)) for index, each in enumerate(body.get("revisions", ()))
        ]
        if listed and body.keys() & {"definition", "definitionFile", "compiledProtoSchema", "revisionId"}:
            raise position.error("A schema with revisions has its definitions there, and none of its own.")
        revisions = [
            _revision(body.get("type"), each, at, read_file) for each, at in listed or [(body, position)]
        ]
        labels = [revision.revision_id for revision in revisions if revision.revision_id]
        if len(set(labels)) < len(labels):
            raise position.at("revisions").error("Two revisions have the same revisionId.")
        declared = list(map(message_to_json, revisions))
        self._add(SchemaStep(name, position, project_of(name), declared, revisions=revisions))
        self._add_grants(name, body, position)

    def _link_schema(self, topic: ResourceStep) -> None:
        settings = topic.declared["schemaSettings"]
        schema = self._steps.get(f"schemas {settings.get('schema')}")
        if not isinstance(schema, SchemaStep):
            return
        topic.schema = schema
        labels = [revision.revision_id for revision in schema.revisions]
        for end in ("firstRevisionId", "lastRevisionId"):
            if settings.get(end) and settings[end] not in labels:
                near = nearest(settings[end], labels)
                advice = f"Did you mean {near!r}?" if near else "Give one of them that revisionId."
                raise topic.position.at("schemaSettings", end).error(
                    f"No revision of {schema.name} in the seed is {excerpt(settings[end])!r}. {advice}"
                )

    def _add_grants(self, name: str, body: Json, position: Position) -> None:
        project, at = project_of(name), position.at("iam")
        for role, members in body.get("iam", {}).items():
            step = GrantStep(name, at, project, declared={})
            whole = role if "/" in role else f"projects/{project}/roles/{role}"
            self._shared(step).add(whole, members, at.at(role))

    def _add_roles(self, parent: str, body: Json, position: Position) -> None:
        project = project_of(parent) if parent.startswith("projects/") else None
        for role, fields, at in _each(body, "roles", position):
            name, held = f"{parent}/roles/{role}", fields.get("includedPermissions", [])
            self._add(RoleStep(name, at, project, declared=held))

    def _add_buckets(self, parent: str, body: Json, position: Position) -> None:
        for bucket, fields, at in _each(body, "buckets", position):
            self._add_bucket(parent, bucket, at)
            for index, notification in enumerate(fields.get("notifications", ())):
                self._add_notification(
                    parent, {**notification, "bucket": bucket}, at.at("notifications", index)
                )

    def _add_bucket(self, parent: str, name: str, position: Position) -> None:
        self._shared(BucketStep(name, position, project_of(parent) or None))

    def _add_trigger(self, parent: str, own_id: str, trigger: Json, position: Position) -> None:
        triggers.check_source(trigger, position)
        with position.blamed():
            name = resolve(own_id, parent, "subscriptions")
        with position.at("topic").blamed():
            topic = resolve(trigger.get("topic", own_id), parent, "topics")
        self.add_resource(name, triggers.subscription_of(trigger, topic, position), position)
        if "bucket" in trigger:
            self.add_resource(topic, triggers.grants_of_topic(project_of(parent)), position)
            self._add_bucket(parent, trigger["bucket"], position.at("bucket"))
            self._add_notification(parent, triggers.notification_of(trigger, topic, position), position)

    def _add_notification(self, parent: str, fields: Json, position: Position) -> None:
        from pubsim.connectors.buckets.notifications import TOPIC_PREFIX

        with position.at("topic").blamed():
            topic = fields["topic"] = resolve(fields["topic"].removeprefix(TOPIC_PREFIX), parent, "topics")
        name = json.dumps(fields, sort_keys=True)
        self._shared(NotificationStep(name, position, project_of(topic), fields, needs={topic: position}))

    def _add_table(self, parent: str, table: str, body: Json, position: Position) -> None:
        from pubsim.connectors.tables.columns import TableSchema

        with position.blamed():
            name = table_name(whole_table_name(table, project_of(parent)))
            declared = TableSchema.parse(name, body["fields"], body.get("primaryKey", ())).to_json()
        self._add(TableStep(name, position, table_project(name), declared))


def _phase_of(step: Step) -> Phase:
    """A project's grants come early: --strict refuses an export that lacks them."""
    return Phase.SCHEMAS if step.phase is Phase.GRANTS and step.name.count("/") == 1 else step.phase


def _each(body: Json, field: str, position: Position) -> Iterator[tuple[str, Any, Position]]:
    return ((key, item, position.at(field, key)) for key, item in body.get(field, {}).items())


def _named(
    parent: str, body: Json, collection: str, position: Position
) -> Iterator[tuple[str, Any, Position]]:
    for key, item, at in _each(body, collection, position):
        with at.blamed():
            name = resolve(key, parent, collection)
        yield name, item, at


def _lite_topic_defaults(fields: Json) -> Json:
    """The API has none, so these are the least that it takes."""
    partitions: Json = {"count": 1, **fields.get("partitionConfig", {})}
    if "scale" not in partitions and "reservationConfig" not in fields:
        partitions.setdefault("capacity", _LEAST_CAPACITY)
    retention = {
        "perPartitionBytes": Settings().lite_min_partition_bytes,
        **fields.get("retentionConfig", {}),
    }
    return {"partitionConfig": partitions, "retentionConfig": retention}


def _revision(kind: object, body: Json, position: Position, read_file: ReadFile) -> wire.pubsub.Schema:
    fields: Json = {
        key: body[key] for key in ("definition", "compiledProtoSchema", "revisionId") if key in body
    }
    if (file := body.get("definitionFile")) is not None:
        if "definition" in body:
            raise position.error("Give either definition or definitionFile.")
        with position.at("definitionFile").blamed():
            fields["definition"] = read_file(file)
        kind = kind or _SCHEMA_TYPES.get(PurePath(file).suffix.lower())
    with position.blamed():
        return message_from_json(wire.pubsub.Schema, {"type": kind, **fields})


def _add_message(step: MessagesStep, body: Json, position: Position) -> None:
    if "data" in body and "dataBase64" in body:
        raise position.error("Give either data or dataBase64.")
    attributes, encoded = body.get("attributes", {}), body.get("dataBase64")
    message: wire.pubsub.PubsubMessage | wire.lite.PubSubMessage
    if is_lite(step.name):
        key, partition = body.get("key", ""), int(body["partition"]) if "partition" in body else None
        fields = {"data": encoded, "eventTime": body.get("eventTime")}
        message = message_from_json(wire.lite.PubSubMessage, fields)
        message.key = key.encode()
        for name, values in attributes.items():
            message.attributes[name].values.extend(value.encode() for value in values)
    else:
        key, partition = body.get("orderingKey", ""), None
        fields = {"data": encoded, "attributes": attributes, "orderingKey": key}
        message = message_from_json(wire.pubsub.PubsubMessage, fields)
    if "data" in body:
        message.data = body["data"].encode()
    step.add(message, key, partition, position)
