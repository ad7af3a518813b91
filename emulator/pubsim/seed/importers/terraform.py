"""What `terraform show -json` prints of a state or a plan. OpenTofu prints the same."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from pubsim.connectors.buckets.notifications import storage_agent
from pubsim.connectors.push.cloud_events import TOPIC_EVENT
from pubsim.core.names import id_of, project_of
from pubsim.iam.members import service_agent
from pubsim.seed.files.shape import Json
from pubsim.seed.importers.found import Found, LeftOut, Resource, Withheld, known, one
from pubsim.seed.importers.push_rules import service_url
from pubsim.seed.importers.terraform_plan import Instance, Key, Path, Plan
from pubsim.seed.importers.terraform_secrets import Secrets

_COLLECTIONS = {
    "google_pubsub_topic": "topics",
    "google_pubsub_subscription": "subscriptions",
    "google_pubsub_schema": "schemas",
    "google_pubsub_lite_reservation": "reservations",
    "google_pubsub_lite_topic": "topics",
    "google_pubsub_lite_subscription": "subscriptions",
    "google_storage_bucket": "buckets",
    "google_storage_notification": "notifications",
    "google_bigquery_table": "tables",
    "google_eventarc_trigger": "triggers",
    "google_cloudfunctions2_function": "triggers",
    "google_project_iam_custom_role": "roles",
    "google_organization_iam_custom_role": "roles",
}
_GRANT = re.compile(r"google_(?:pubsub_)?(topic|subscription|schema|project)_iam_(?:member|binding|policy)")
_ACCOUNTS = (
    "google_service_account",
    "google_project_service_identity",
    "google_storage_project_service_account",
)
_SERVICES = ("google_cloud_run_v2_service", "google_cloud_run_service", "google_cloudfunctions2_function")
# The types of resource that an attribute may refer to.
_TARGETS = {
    **dict.fromkeys(("topic", "dead_letter_topic", "pubsub_topic"), ("google_pubsub_topic",)),
    "subscription": ("google_pubsub_subscription",),
    "schema": ("google_pubsub_schema",),
    "throughput_reservation": ("google_pubsub_lite_reservation",),
    **dict.fromkeys(("bucket", "value"), ("google_storage_bucket",)),
    "table": ("google_bigquery_table",),
    "role": ("google_project_iam_custom_role", "google_organization_iam_custom_role"),
    **dict.fromkeys(("member", "members", "service_account", "service_account_email"), _ACCOUNTS),
    **dict.fromkeys(("push_endpoint", "service"), _SERVICES),
}
# Unknown in a plan even when the configuration leaves them out, and then the API's defaults.
_COMPUTED = re.compile(
    r"id|etag|project|schema|expiration_policy|message_storage_policy"
    r"|(transport|event_trigger).*|.*\.(state|text_config|capacity|region|cloud_function)"
)
# The same, and modules often pass null for them.
_OPTIONAL = ("ack_deadline_seconds", "minimum_backoff", "maximum_backoff")
UNTRACED = "is known only after apply, and the plan does not show where it comes from"


def read(shown: Json, file: str, found: Found) -> None:
    _Reader(shown, found).read(file)


def _instances(shown: Json) -> list[Instance]:
    """For a plan: the state that it starts from, with its changes."""
    state = shown.get("prior_state", shown).get("values", {}).get("root_module", {})
    instances = {each.address: each for each in _in_module(state)}
    for each in shown.get("resource_changes", ()):
        change = each["change"]
        if change.get("after") is not None:
            instance = _instance(
                each, each.get("module_address", ""), change["after"], change.get("after_sensitive")
            )
            instance.unknown = change.get("after_unknown") or {}
            instances[instance.address] = instance
        elif "deposed" not in each:
            instances.pop(each["address"], None)
    return list(instances.values())


def _in_module(module: Json) -> Iterator[Instance]:
    for each in module.get("resources", ()):
        if not each.get("deposed_key"):
            yield _instance(
                each, module.get("address", ""), each.get("values") or {}, each.get("sensitive_values")
            )
    for child in module.get("child_modules", ()):
        yield from _in_module(child)


def _instance(each: Json, module: str, values: Json, sensitive: Any) -> Instance:
    block = f"{'data.' if each.get('mode') == 'data' else ''}{each['type']}.{each['name']}"
    return Instance(each["address"], each["type"], block, module, each.get("index"), values, sensitive)


class _Reader:
    def __init__(self, shown: Json, found: Found) -> None:
        self._found = found
        self._instances = _instances(shown)
        self._plan = Plan(shown, self._instances)
        self._secrets = Secrets(shown, self._instances, found.default_project)
        self._projects: dict[tuple[str, Any], set[str]] = {}
        self._provider_projects: dict[str | None, str] = {}
        for each in self._instances:
            if each.type in (*_COLLECTIONS, *_ACCOUNTS) and (project := self._value(each, "project")):
                self._projects.setdefault((each.type, each.values.get("name")), set()).add(project)
                provider = self._plan.provider(each)
                if provider and self._plan.expression(each, ("project",)) is None:
                    self._provider_projects[provider] = project

    def read(self, file: str) -> None:
        for each in self._instances:
            with self._found.reading(each.address):
                if each.type == "google_project" and each.values.get("number"):
                    with suppress(LeftOut):
                        self._found.project_ids[each.values["number"]] = known(
                            self._value(each, "project_id")
                        )
                if each.block.startswith("data."):
                    continue
                if resource := self._resource(each):
                    self._found.resources.append(Resource(*resource, f"{each.address} in {file}"))
                else:
                    self._found.others[each.type] += 1

    def _resource(self, instance: Instance) -> tuple[str, str, Json] | None:
        kind, grant = _COLLECTIONS.get(instance.type), _GRANT.fullmatch(instance.type)
        if grant:
            values = self._values(instance)
            target = self._whole(instance, values, grant[1])
            if "policy_data" in values:
                return "iam", target, json.loads(known(values["policy_data"]))
            binding = {**values, "members": [values["member"]]} if "member" in values else values
            return "iam", target, {"bindings": [binding]}
        is_function = instance.type == "google_cloudfunctions2_function"
        if kind is None or (is_function and not instance.values.get("event_trigger")):
            return None
        values = self._values(instance)
        if kind == "notifications":
            bucket = known(values["bucket"]).removeprefix("gs://")
            return kind, f"buckets/{bucket}", {**values, "topic": self._whole(instance, values, "topic")}
        if kind == "buckets":
            try:
                values["project"] = self._project(instance)
            except LeftOut as reason:
                values["project"] = None
                self._found.notes.append(f"{instance.address} is put in no project: {reason}.")
        name = self._name(instance)
        return kind, name, _function_trigger(name, one(values["event_trigger"])) if is_function else values

    def _value(self, instance: Instance, name: str) -> Any:
        if instance.unknown.get(name) is True and name != "project":
            return Withheld(f"its {name} is known only after apply")
        marks = instance.sensitive.get(name) if isinstance(instance.sensitive, dict) else instance.sensitive
        return self._secrets.hide(instance.values.get(name), marks, (name,))

    def _values(self, instance: Instance) -> Json:
        values, marks = dict(instance.values), instance.sensitive
        # These have the provider's default labels too.
        labels = values.pop("effective_labels", None), values.pop("terraform_labels", None)
        if any(labels):
            values["labels"] = labels[0] or labels[1]
        values = dict(self._secrets.hide(values, marks))
        self._fill_in(instance, values, instance.unknown, (), values)
        return values

    def _fill_in(self, instance: Instance, owner: Any, unknown: Any, path: Path, values: Json) -> None:
        """Puts in each unknown value's place what it refers to, or else a Withheld."""
        marks = list(unknown.items() if isinstance(unknown, dict) else enumerate(unknown))
        # Its own topic first, which is no candidate for its dead letters.
        for step, mark in sorted(marks, key=lambda each: each[0] != "topic"):
            if mark is True:
                owner[step] = self._referred(instance, (*path, step), values)
            elif mark and (inner := owner[step] if isinstance(owner, list) else owner.get(step)) is not None:
                self._fill_in(instance, inner, mark, (*path, step), values)

    def _referred(self, instance: Instance, path: Path, values: Json) -> Any:
        names = [step for step in path if isinstance(step, str)]
        field, is_set = ".".join(names), self._plan.expression(instance, path) is not None
        if names[-1] in _OPTIONAL:
            if self._plan.may_be_unknown(instance, path):
                self._found.notes.append(
                    f"{instance.address}: its {field} is null or known only after apply, so it is not set."
                )
            return None
        # These are set even where the plan shows no expression, as in a dynamic block.
        is_set |= names[-1] in ("topic", "value")
        is_set |= names[-1] == "pubsub_topic" and one(values["event_trigger"])["event_type"] == TOPIC_EVENT
        if not is_set and _COMPUTED.fullmatch(field):
            return None
        types = _TARGETS.get(names[-1], ()) if "labels" not in names[0] else ()
        if instance.type == "google_pubsub_lite_subscription" and types:
            types = ("google_pubsub_lite_topic",)
        candidates, guessed = self._plan.candidates(instance, path, types)
        if names[-1] == "dead_letter_topic":
            with suppress(LeftOut):
                own = self._whole(instance, values, "topic")
                candidates = self._besides(own, candidates, instance.key if guessed else None)
        # Other values are often made by a template, so being the only one in sight proves nothing.
        if len(candidates) != 1 or (guessed and "pubsub" not in candidates[0].type):
            return Withheld(f"its {field} {UNTRACED}")
        (target,) = candidates
        try:
            name = self._name(target)
        except LeftOut as reason:
            return Withheld(f"its {field} comes from {target.address}, whose name is not known ({reason})")
        if guessed:
            self._found.notes.append(f"{instance.address}: its {field} is taken to be {target.address}.")
        if names[-1] == "push_endpoint":
            return Withheld(f"the URL of {target.address} is known only after apply", url=service_url(name))
        if names[-1] == "table":
            return f"{project_of(name)}.{id_of(name)}"
        if names[-1] == "members" and path[-1] == "members":
            return [f"serviceAccount:{name}"]
        return f"serviceAccount:{name}" if names[-1].startswith("member") else name.removeprefix("buckets/")

    def _besides(self, topic: str, candidates: list[Instance], key: Key) -> list[Instance]:
        """If the key picked the topic itself, it has passed over siblings that are as likely as the rest."""
        own = [each for each in candidates if self._name(each) == topic]
        by_key = key is not None and any(each.key == key for each in own)
        return [each for each in candidates if each not in own and (each.key == key or not by_key)]

    def _name(self, instance: Instance) -> str:
        def value(name: str) -> str:
            return known(self._value(instance, name))

        match instance.type:
            case "google_storage_bucket":
                return f"buckets/{value('name')}"
            case "google_organization_iam_custom_role":
                return f"organizations/{value('org_id')}/roles/{value('role_id')}"
        project = self._project(instance)
        match instance.type:
            case "google_service_account":
                return f"{value('account_id')}@{project}.iam.gserviceaccount.com"
            case "google_project_service_identity":
                return service_agent(project, value("service").partition(".")[0])
            case "google_storage_project_service_account":
                return storage_agent(project)
            case "google_project_iam_custom_role":
                return f"projects/{project}/roles/{value('role_id')}"
            case "google_bigquery_table":
                return f"projects/{project}/tables/{value('dataset_id')}.{value('table_id')}"
        location = f"/locations/{self._location(instance)}" if "_lite_" in instance.type else ""
        collection = _COLLECTIONS.get(instance.type, "services")
        return f"projects/{project}{location}/{collection}/{id_of(value('name'))}"

    def _project(self, instance: Instance) -> str:
        if project := self._value(instance, "project"):
            return id_of(known(project))
        if self._plan.expression(instance, ("project",)) is not None:
            return self._found.project(None)
        if project := self._provider_projects.get(self._plan.provider(instance)):
            return known(project)
        project, is_written = self._plan.provider_setting(instance, "project")
        if project and is_written:
            return known(self._secrets.hide(project, False, ("project",)))
        # `var.project` and "acme-${var.env}" look alike in a plan.
        if project and not self._found.default_project:
            raise LeftOut(
                "the plan does not show how a variable makes its provider's project; pass --project"
            )
        return self._found.project(None)

    def _location(self, instance: Instance) -> str:
        if made := re.search(r"/locations/([^/]+)/", instance.values.get("id") or ""):
            return made[1]
        field = "region" if instance.type.endswith("reservation") else "zone"
        if given := self._value(instance, field):
            return known(given)
        zone, is_written = self._plan.provider_setting(instance, "zone")
        zone = zone if zone and (is_written or zone[-2:-1] == "-") else None
        region = self._plan.provider_setting(instance, "region")[0] or (zone and zone[:-2])
        if location := zone if field == "zone" else region:
            return location
        raise LeftOut(f"the plan does not show its {field}")

    def _whole(self, instance: Instance, values: Json, field: str) -> str:
        """The name of the topic, subscription, schema or project that it is for."""
        if field == "project":
            return f"projects/{self._project(instance)}"
        given = known(values[field])
        if "/" in given:
            return given
        # A plan leaves a grant's project open, unless it is set.
        projects = self._projects.get((f"google_pubsub_{field}", given), set())
        only = len(projects) == 1 and not instance.values.get("project")
        return f"projects/{known(*projects) if only else self._project(instance)}/{field}s/{given}"


def _function_trigger(name: str, trigger: Json) -> Json:
    """The Eventarc trigger that a function makes for itself."""
    filters = [{"attribute": "type", "value": trigger["event_type"]}, *(trigger.get("event_filters") or ())]
    return {
        "eventFilters": filters,
        "destination": {"cloudFunction": name},
        "transport": {"pubsub": {"topic": trigger.get("pubsub_topic")}},
        "serviceAccount": trigger.get("service_account_email"),
    }
