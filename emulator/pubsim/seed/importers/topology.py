"""Writes what an import has found as a seed that loads, and that pushes to nothing in production."""

import json
import re
from contextlib import suppress
from datetime import datetime
from typing import Any

from pubsim.cloud import Cloud
from pubsim.connectors.buckets.notifications import TOPIC_PREFIX
from pubsim.connectors.push.cloud_events import BUCKET_EVENTS, MODE_PARAMETER, TOPIC_EVENT
from pubsim.connectors.tables.columns import TableSchema
from pubsim.core.errors import ApiError
from pubsim.core.names import check_project_name, id_of, project_number, project_of, with_project
from pubsim.core.text import camel
from pubsim.iam import roles
from pubsim.lite.names import parent_of
from pubsim.pubsub.config.export import table_name
from pubsim.pubsub.config.object_names import check_bucket_name
from pubsim.seed import triggers
from pubsim.seed.export import OUTPUT_ONLY, inside
from pubsim.seed.files.document import Document, Position, SeedError
from pubsim.seed.files.format import SEED
from pubsim.seed.files.shape import TEXT, Json, Many, Named, Record, Shape, as_json, is_blank
from pubsim.seed.importers.found import Found, LeftOut, Withheld, known, one
from pubsim.seed.importers.push_rules import PushRules, origin_of, service_url
from pubsim.seed.references import parent_for, references, resolve, whole_table_name
from pubsim.seed.steps.base import collection_of, is_lite

# A seed's own additions, and what means something only in production.
_NOT_IMPORTED = {*OUTPUT_ONLY, "name", "tags", "satisfiesPzs", "analyticsHubSubscriptionInfo"}
_NOT_IMPORTED |= {"subscriptions", "messages", "iam", "revisions", "definitionFile", "description"}
_ESSENTIAL = ("topic", "definition", "fields", "throughputCapacity")
_AGENT = re.compile(r"(?<=^serviceAccount:service-)\d+(?=@(gcp-sa-pubsub(lite)?|gs-project-accounts)\.)")
_CLOUD_EVENTS = re.compile(rf"[?&]({MODE_PARAMETER}=[\w%.~+-]+)")


class Topology:
    def __init__(self, found: Found, push: PushRules) -> None:
        self._found = found
        self._push = push
        self._bodies: dict[str, Json] = {}
        self._origins: dict[str, str] = {}
        self._origin = ""
        self._grants = Cloud().iam.grants
        self._members: dict[str, dict[str, set[str]]] = {}
        self._wanted: dict[str, str] = {}
        """The topics that something refers to, each with the first that does."""
        self._created: dict[str, float] = {}
        """When each revision of a schema was made."""
        self._transports: set[str] = set()
        self._bucket_projects: dict[str, str] = {}
        self._notifying_projects: dict[str, str] = {}
        """By topic: the project of a bucket that notifies it."""
        projects = {project_of(each.name) for each in found.resources if each.name.startswith("projects/")}
        self._project_ids = {
            project_number(each): each for each in projects if each.isascii() and not each.isdigit()
        }
        self._project_ids |= found.project_ids

    def seed(self) -> Json:
        adders = {
            "triggers": self._add_trigger,
            "schemas": self._add_schema,
            "tables": self._add_table,
            "roles": self._add_role,
            "buckets": self._add_bucket,
            **dict.fromkeys(("reservations", "topics", "subscriptions"), self._add_resource),
            "notifications": self._add_notification,
            "iam": self._add_grants,
        }
        # Each kind after those that it refers to.
        for resource in sorted(
            self._found.resources, key=lambda each: (list(adders).index(each.kind), each.name)
        ):
            self._origin = resource.origin
            with self._found.reading(resource.origin):
                fields = {camel(key): value for key, value in resource.fields.items()}
                try:
                    adders[resource.kind](self._by_id(resource.name), fields)
                except SeedError:
                    raise
                except ApiError as error:
                    raise LeftOut(error.message.removesuffix(".")) from None
        return self._laid_out()

    def _note(self, text: str) -> None:
        self._found.notes.append(f"{self._origin}: {text}.")

    def _by_id(self, name: str) -> str:
        """Production's numbers are not pubsim's, so they give way to the projects' IDs."""
        if not name.startswith("projects/") or not (number := project_of(name)).isdigit():
            return name
        return with_project(name, self._project_ids.get(number) or self._found.default_project or number)

    def _put(self, name: str, body: Json) -> None:
        if name.startswith("projects/"):
            check_project_name(f"projects/{project_of(name)}")
        if self._bodies.setdefault(name, body) != body:
            raise SeedError(f"{name} has other settings as {self._origin} than as {self._origins[name]}.")
        self._origins.setdefault(name, self._origin)

    def _bucket(self, bucket: str) -> Json:
        check_bucket_name(bucket)
        return self._bodies.setdefault(f"buckets/{bucket}", {})

    def _settings(self, shape: Record, fields: Json) -> Json:
        body: Json = {}
        for key, value in sorted(fields.items()):
            try:
                body |= self._tidy(shape, {key: value})
            except LeftOut as reason:
                if key in _ESSENTIAL:
                    raise
                self._note(f"{key} is left out, as {reason}")
        return shape.read(body, Position(Document(self._origin)))

    def _tidy(self, shape: Shape, value: Any) -> Any:
        """The fields that the seed has, less those at their defaults. Raises LeftOut for what is withheld."""
        if isinstance(value, Withheld):
            raise LeftOut(value.reason)
        if isinstance(shape, Record):
            given = ((camel(key), item) for key, item in sorted(one(value).items()))
            tidied = {
                key: self._tidy(shape.fields[key], item)
                for key, item in given
                if key in shape.fields and (key not in _NOT_IMPORTED or key in shape.required)
                if not is_blank(item) and item != []
            }
            # An empty object can mean something: an expirationPolicy that is empty never expires.
            return {
                key: item for key, item in tidied.items() if item or isinstance(shape.fields[key], Record)
            }
        if isinstance(shape, Many):
            return [self._tidy(shape.item, item) for item in (value if isinstance(value, list) else [value])]
        if isinstance(shape, Named):
            for item in one(value).values():
                if isinstance(item, Withheld):
                    self._note(f"a label or attribute is left out, as {item.reason}")
            return {key: item for key, item in sorted(one(value).items()) if not isinstance(item, Withheld)}
        return value if shape is TEXT else as_json(value)

    def _add_resource(self, name: str, fields: Json) -> None:
        if name in self._transports:
            return
        resolve(name, parent_of(name), collection_of(name))
        if fields.get("topic") == "_deleted-topic_":
            raise LeftOut("its topic is deleted")
        for key, step in (("pushConfig", self._local_push), ("ingestionDataSourceSettings", _simulated)):
            try:
                fields[key] = step(one(fields.get(key)))
            except LeftOut as reason:
                pulled = key == "pushConfig"
                self._note(
                    f"{'it becomes a pull subscription' if pulled else f'{key} is left out'}, as {reason}"
                )
                del fields[key]
        body = self._settings(_shape(name), fields)
        if collection_of(name) == "subscriptions":
            known(body.get("topic"))
        self._link(name, body)
        if self._lacks_schema(name, body):
            self._note("bigqueryConfig is left out, as its topic's schema is not in the import")
            del body["bigqueryConfig"]
        for owner in (
            body.get("cloudStorageConfig"),
            body.get("ingestionDataSourceSettings", {}).get("cloudStorage"),
        ):
            if owner:
                owner["bucket"] = owner["bucket"].removeprefix("gs://")
                self._bucket(owner["bucket"])
        self._put(name, body)

    def _lacks_schema(self, name: str, body: Json) -> bool:
        """Without the schema, the subscription would not fit its table."""
        if not (export := body.get("bigqueryConfig")):
            return False
        table = table_name(whole_table_name(export["table"], project_of(name))).rsplit(".", 2)
        topic = self._bodies.get(resolve(body["topic"], parent_of(name), "topics"), {})
        is_imported = "projects/{}/tables/{}.{}".format(*table) in self._bodies
        return is_imported and "useTopicSchema" in export and "schemaSettings" not in topic

    def _link(self, name: str, body: Json) -> None:
        """Leaves no reference that leads nowhere, and shortens those that it can."""
        for owner, path, collection in list(references(body)):
            parent, given = parent_for(name, path), owner[path[-1]]
            whole = given if given.startswith("_deleted") else resolve(self._by_id(given), parent, collection)
            if is_lite(whole):
                # Lite refers only within a project, but by its number.
                whole = with_project(whole, project_of(name))
            if collection == "topics":
                self._topic(whole)
            elif whole not in self._bodies:
                self._note(f"{path[0]} is left out, as {whole} is not in the import")
                del body[path[0]]
                continue
            owner[path[-1]] = id_of(whole) if parent_of(whole) == parent else whole
            if collection == "schemas":
                revisions = [each.get("revisionId") for each in self._bodies[whole]["revisions"]]
                for end in ("firstRevisionId", "lastRevisionId"):
                    if end in owner and owner[end] not in revisions:
                        self._note(f"{end} is left out, as revision {owner.pop(end)} is not in the import")

    def _topic(self, name: str) -> str:
        """Declares it, without settings if the import turns out not to have it."""
        name = resolve(self._by_id(name.removeprefix(TOPIC_PREFIX)), parent_of(name), "topics")
        self._wanted.setdefault(name, self._origin)
        return name

    def _local_push(self, given: Json) -> Json | None:
        push = {camel(key): value for key, value in given.items()}
        if not push.get("pushEndpoint"):
            return None
        endpoint = self._local_url(push["pushEndpoint"])
        if mode := _CLOUD_EVENTS.search(str(push["pushEndpoint"])):
            endpoint += ("&" if "?" in endpoint else "?") + mode[1]
        local = {"pushEndpoint": endpoint, "noWrapper": push.get("noWrapper")}
        with suppress(LeftOut):
            if (version := one(push.get("attributes")).get("x-goog-version", "v1")) != "v1":
                local["attributes"] = {"x-goog-version": version}
        token = {camel(key): value for key, value in one(push.get("oidcToken")).items()}
        return local | self._token(token.get("serviceAccountEmail"), token.get("audience"))

    def _local_url(self, given: str | Withheld) -> str:
        if isinstance(given, Withheld):
            if local := given.url and self._push.rewrite(given.url, whole=True):
                self._note(f"it pushes to {local} without its own path, as {given.reason}")
                return local
            raise LeftOut(given.reason + (", and no --push matches it" if given.url else ""))
        if (local := self._push.rewrite(given)) is None:
            raise LeftOut(f"no --push matches its endpoint at {origin_of(given)}")
        if re.search(r"//[^/]*@|\?", _CLOUD_EVENTS.sub("", given.replace("&", "?"))):
            self._note("the query or password of its endpoint is left out; if it needs one, put it in --push")
        return local

    def _token(self, account: Any, audience: Any = None) -> Json:
        if isinstance(account, Withheld):
            self._note(f"oidcToken is left out, as {account.reason}")
        if not account or isinstance(account, Withheld):
            return {}
        # Without an audience, a token is for the endpoint.
        if isinstance(audience, Withheld) or "://" in (audience or ""):
            audience = isinstance(audience, str) and self._push.rewrite(audience)
        return {"oidcToken": {"serviceAccountEmail": id_of(account), "audience": audience or None}}

    def _add_schema(self, name: str, fields: Json) -> None:
        resolve(name, parent_of(name), "schemas")
        revision = self._settings(_shape(name), fields)
        if not revision.keys() & {"definition", "compiledProtoSchema"}:
            raise LeftOut("it has no definition; list schemas with --view full")
        kind = revision.pop("type")
        if "revisionId" not in revision:
            self._put(name, {"type": kind, "revisions": [revision]})
            return
        self._origins.setdefault(name, self._origin)
        revisions = self._bodies.setdefault(name, {"type": kind, "revisions": []})["revisions"]
        if revision not in revisions:
            made = datetime.fromisoformat(fields.get("revisionCreateTime", "1970-01-01T00:00:00Z"))
            self._created[revision["revisionId"]] = made.timestamp()
            # They are listed newest first, and several may have one time.
            revisions.insert(0, revision)
            revisions.sort(key=lambda each: self._created.get(each.get("revisionId"), 0))

    def _add_table(self, name: str, fields: Json) -> None:
        columns = fields.get("schema")
        if not columns or fields.get("view") or fields.get("materializedView"):
            self._found.others["BigQuery views and tables without a schema"] += 1
            return
        constraints = {camel(key): value for key, value in one(fields.get("tableConstraints")).items()}
        key = one(constraints.get("primaryKey")).get("columns")
        columns = columns if isinstance(columns, list) else json.loads(known(columns))
        body = self._settings(_shape(name), {"fields": columns, "primaryKey": key})
        TableSchema.parse(
            table_name(f"{project_of(name)}.{id_of(name)}"), body["fields"], body.get("primaryKey", ())
        )
        self._put(name, body)

    def _add_role(self, name: str, fields: Json) -> None:
        held = self._tidy(Many(TEXT), fields.get("permissions") or fields.get("includedPermissions", []))
        self._put(
            name, {"includedPermissions": self._grants.set_role(name, list(map(str, held)))["permissions"]}
        )

    def _add_bucket(self, name: str, fields: Json) -> None:
        self._bucket(id_of(name))
        project, number = fields.get("project"), str(fields.get("projectNumber"))
        if project and number.isdigit():
            self._project_ids.setdefault(number, project)
        if project := project or self._project_ids.get(number) or self._found.default_project:
            parent = self._by_id(f"projects/{project}")
            check_project_name(parent)
            self._bucket_projects[name] = project_of(parent)

    def _add_notification(self, bucket: str, fields: Json) -> None:
        shape = _field(_shape(bucket), "notifications")
        body = self._settings(shape, fields)
        body["topic"] = self._topic(body["topic"])
        if bucket in self._bucket_projects:
            self._notifying_projects[body["topic"]] = self._bucket_projects[bucket]
        if "eventTypes" in body:
            body["eventTypes"].sort()
        if body not in (listed := self._bucket(id_of(bucket)).setdefault("notifications", [])):
            listed.append(body)

    def _add_trigger(self, name: str, fields: Json) -> None:
        filters = self._tidy(Many(_FILTER), fields.get("matchingCriteria") or fields.get("eventFilters"))
        event = {each["attribute"]: str(each["value"]) for each in filters}
        parent, own_id = parent_of(name), triggers.PREFIX + id_of(name)
        own_topic = resolve(own_id, parent, "topics")
        transport = {}
        with suppress(LeftOut):
            transport = one(one(fields.get("transport")).get("pubsub"))
        if event.get("type") == TOPIC_EVENT:
            given = one(one(fields.get("transport")).get("pubsub")).get("topic") or own_topic
            source = {"topic": self._topic(resolve(known(given), parent, "topics"))}
        elif event.get("type") in BUCKET_EVENTS:
            source = {"bucket": event["bucket"], "eventType": event["type"]}
            self._bucket(event["bucket"])
        else:
            self._found.others[f"triggers on {event.get('type')}"] += 1
            return
        # gcloud lists the trigger's subscription too, and its handler must not get everything twice.
        if isinstance(transport.get("subscription"), str):
            self._transports.add(transport["subscription"])
        try:
            body: Json = {**source, "url": self._local_url(_destination(one(fields["destination"])))}
        except LeftOut as reason:
            self._note(f"it becomes the pull subscription {own_id}, as {reason}")
            if "bucket" in source:
                self._put(own_topic, triggers.grants_of_topic(project_of(parent)))
                position = Position(Document(name))
                self._add_notification(
                    f"buckets/{source['bucket']}", triggers.notification_of(source, own_topic, position)
                )
            self._add_resource(f"{parent}/subscriptions/{own_id}", {"topic": source.get("topic", own_topic)})
            return
        if token := self._token(fields.get("serviceAccount")):
            body["pushConfig"] = token
        self._put(name, self._settings(_shape(name), body))

    def _add_grants(self, name: str, policy: Json) -> None:
        is_project = re.fullmatch(r"projects/[^/]+", name)
        if not is_project and not re.fullmatch(r"projects/[^/]+/(topics|subscriptions|schemas)/[^/]+", name):
            self._found.others["policies of other resources"] += 1
            return
        if not is_project and collection_of(name) == "topics":
            self._topic(name)
        elif not is_project and name not in self._bodies:
            raise LeftOut(f"{name} is not in the import")
        for binding in policy.get("bindings") or ():
            role = self._by_id(known(binding["role"]))
            if role.startswith("roles/") and role not in roles.PREDEFINED:
                self._found.others["grants of roles that pubsim does not check"] += 1
            elif binding.get("condition"):
                self._note(f"a grant of {role} is left out, as it has a condition")
            else:
                members = binding.get("members") or ()
                for member in [members] if isinstance(members, Withheld) else members:
                    self._grant(name, role, member)

    def _grant(self, name: str, role: str, member: str | Withheld) -> None:
        def own_number(agent: re.Match[str]) -> str:
            notifying = self._notifying_projects.get(name) if agent[1] == "gs-project-accounts" else None
            return project_number(self._project_ids.get(agent[0], notifying or project_of(name)))

        try:
            policy = self._grants.set_policy(name, [(role, [_AGENT.sub(own_number, known(member))])])
        except (LeftOut, ApiError) as reason:
            self._note(f"a grant of {role} is left out: {str(reason).removesuffix('.')}")
        else:
            self._members.setdefault(name, {}).setdefault(role, set()).update(policy["bindings"][role])

    def _laid_out(self) -> Json:
        for name, origin in self._wanted.items():
            if name not in self._bodies:
                self._bodies[name] = {}
                self._found.notes.append(f"{origin}: {name} is not in the import, so it has no settings.")
        for name, members in self._members.items():
            self._bodies.setdefault(name, {})["iam"] = {
                role: sorted(members[role]) for role in sorted(members)
            }
        seed: Json = {"projects": {}}
        # Subscriptions last, so that they follow their topic's own settings.
        for name in sorted(
            self._bodies, key=lambda name: (collection_of(f"/{name}") == "subscriptions", name)
        ):
            body, steps = self._bodies[name], name.split("/")
            if is_lite(name):
                steps[2] = "lite"
            if name in self._bucket_projects:
                steps = ["projects", self._bucket_projects[name], *steps]
            if len(body.get("revisions", ())) == 1:
                body |= body.pop("revisions")[0]
            if steps[-2] == "subscriptions" and "/" not in body["topic"]:
                steps[-2:-2] = "topics", body.pop("topic")
            inside(seed, *steps).update(body)
        return seed


_FILTER = Record("Filter", {"attribute": TEXT, "value": TEXT})


def _field(shape: Record, name: str) -> Record:
    inner = shape.fields[name]
    assert isinstance(inner, Named | Many) and isinstance(inner.item, Record)
    return inner.item


def _shape(name: str) -> Record:
    shape = SEED
    for collection in name.split("/")[::2]:
        shape = _field(shape, "lite" if collection == "locations" else collection)
    return shape


def _simulated(ingestion: Json) -> Json | None:
    """The other sources' settings say how to get into another cloud."""
    sources = {camel(key) for key, value in ingestion.items() if value} - {"platformLogsSettings"}
    if sources - {"cloudStorage"}:
        raise LeftOut("only ingestion from Cloud Storage is simulated")
    return ingestion if sources else None


def _destination(given: Json) -> str | Withheld:
    destination = {camel(key): value for key, value in given.items()}
    if service := one(
        destination.get("cloudRunService") or destination.get("cloudRun") or destination.get("gke")
    ):
        url, path = service_url(known(service["service"])), service.get("path") or ""
        return (
            Withheld(path.reason, url)
            if isinstance(path, Withheld)
            else service_url(service["service"], path)
        )
    if endpoint := one(destination.get("httpEndpoint")):
        uri: str | Withheld = endpoint["uri"]
        return uri
    if function := destination.get("cloudFunction"):
        return service_url(known(function))
    raise LeftOut("its destination has no URL")
