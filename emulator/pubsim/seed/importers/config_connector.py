"""Config Connector's manifests, which refer to one another by their Kubernetes names."""

from contextlib import suppress
from typing import Any

from pubsim.core.names import id_of, project_of
from pubsim.seed.files.shape import Json
from pubsim.seed.importers.found import Found, LeftOut, Resource, Withheld, known

_GROUP = "cnrm.cloud.google.com"
_COLLECTIONS = {
    "PubSubTopic": "topics",
    "PubSubSubscription": "subscriptions",
    "PubSubSchema": "schemas",
    "PubSubLiteReservation": "reservations",
    "PubSubLiteTopic": "topics",
    "PubSubLiteSubscription": "subscriptions",
    "StorageBucket": "buckets",
    "StorageNotification": "notifications",
    "BigQueryTable": "tables",
    "EventarcTrigger": "triggers",
    "IAMCustomRole": "roles",
    **dict.fromkeys(("IAMPolicy", "IAMPolicyMember", "IAMPartialPolicy"), "iam"),
}
_REFERENCES = {
    "topicRef": "PubSubTopic",
    "deadLetterTopicRef": "PubSubTopic",
    "schemaRef": "PubSubSchema",
    "bucketRef": "StorageBucket",
    "tableRef": "BigQueryTable",
    "serviceRef": "RunService",
    "cloudFunctionRef": "CloudFunctionsFunction",
    "serviceAccountRef": "IAMServiceAccount",
    "serviceIdentityRef": "ServiceIdentity",
}
_WITH_POLICIES = ("Project", "PubSubTopic", "PubSubSubscription", "PubSubSchema")


class Manifests:
    def __init__(self, found: Found) -> None:
        self._found = found
        self._all: list[tuple[Json, str]] = []
        self._by_name: dict[tuple[str, str, str], Json] = {}

    def add(self, manifest: Json, file: str) -> None:
        if manifest["kind"].endswith("List"):
            for item in manifest.get("items") or ():
                self.add(item, file)
            return
        name = (manifest.get("metadata") or {}).get("name", "")
        self._by_name[manifest["kind"], _namespace(manifest), name] = manifest
        self._all.append((manifest, f"{manifest['kind']}/{name} in {file}"))

    def read(self) -> None:
        """After all files, since a reference may lead to any of them."""
        for manifest, origin in self._all:
            with self._found.reading(origin):
                kind = _COLLECTIONS.get(manifest["kind"]) if _GROUP in manifest["apiVersion"] else None
                spec = manifest.get("spec") or {}
                if kind is None or (kind == "iam" and spec["resourceRef"]["kind"] not in _WITH_POLICIES):
                    self._found.others[manifest["kind"]] += 1
                else:
                    self._found.resources.append(
                        Resource(kind, *self._resource(kind, manifest, spec), origin)
                    )

    def _resource(self, kind: str, manifest: Json, spec: Json) -> tuple[str, Json]:
        fields = self._resolved(spec, manifest)
        if kind == "iam":
            target = spec["resourceRef"]
            name = self._referred(target["kind"], target, manifest)
            if target["kind"] == "Project":
                name = f"projects/{id_of(name)}"
            elif "/" not in name:
                name = f"projects/{self._project(manifest)}/{_COLLECTIONS[target['kind']]}/{name}"
            bindings = fields.get("bindings") or (
                [{**fields, "members": [fields]}] if "role" in fields else []
            )
            listed = [{**each, "members": list(map(_member, each.get("members") or ()))} for each in bindings]
            return name, {"bindings": listed}
        if kind == "notifications":
            bucket, topic = known(fields["bucket"]).removeprefix("gs://"), known(fields["topic"])
            whole = topic if "/" in topic else f"projects/{self._project(manifest)}/topics/{topic}"
            return f"buckets/{bucket}", {**fields, "topic": whole}
        if kind == "buckets":
            # A bucket can do without a project.
            with suppress(LeftOut):
                fields["project"] = self._project(manifest)
        # Config Connector copies a manifest's labels, except Kubernetes' own.
        labels = manifest["metadata"].get("labels") or {}
        if manifest["kind"] in ("PubSubTopic", "PubSubSubscription"):
            fields.setdefault("labels", {key: value for key, value in labels.items() if "/" not in key})
        return self._name(manifest), fields

    def _resolved(self, value: Any, manifest: Json) -> Any:
        if isinstance(value, list):
            return [self._resolved(item, manifest) for item in value]
        if not isinstance(value, dict):
            return value
        fields: Json = {}
        for key, item in value.items():
            if key in _REFERENCES:
                try:
                    fields[key.removesuffix("Ref")] = self._referred(_REFERENCES[key], item, manifest)
                except LeftOut as reason:
                    fields[key.removesuffix("Ref")] = Withheld(str(reason))
            elif key == "kmsKeyRef":
                fields["kmsKeyName"] = item.get("external")
            else:
                fields[key] = self._resolved(item, manifest)
        return fields

    def _referred(self, kind: str, reference: Json, source: Json) -> str:
        """As the API's field would have it."""
        if reference.get("external"):
            name = known(reference["external"])
        else:
            namespace = reference.get("namespace") or _namespace(source)
            target = self._by_name.get((kind, namespace, reference["name"]))
            if target is None and kind in ("BigQueryTable", "ServiceIdentity"):
                raise LeftOut(f"there is no manifest of {kind}/{reference['name']}")
            # Another team's manifest is taken to have the defaults: the same name, and the same project.
            metadata = {**source["metadata"], "name": reference["name"], "namespace": namespace}
            if namespace != _namespace(source):
                metadata.pop("annotations", None)
            name = self._name(target or {"kind": kind, "metadata": metadata})
        if kind == "BigQueryTable" and "/" in name:
            return ".".join(name.split("/")[1::2])
        return name.removeprefix("buckets/")

    def _name(self, manifest: Json) -> str:
        kind, spec = manifest["kind"], manifest.get("spec") or {}
        own_id = known(spec.get("resourceID") or manifest["metadata"]["name"])
        if kind == "IAMServiceAccount":
            return f"{own_id}@{self._project(manifest)}.iam.gserviceaccount.com"
        if kind == "ServiceIdentity":
            return f"service-0@gcp-sa-{own_id.partition('.')[0]}.iam.gserviceaccount.com"
        if kind not in _COLLECTIONS:
            return own_id
        if kind == "StorageBucket":
            return f"buckets/{own_id}"
        if organization := _annotation(manifest, "organization-id"):
            return f"organizations/{organization}/roles/{own_id}"
        if kind == "BigQueryTable":
            own_id = f"{id_of(self._referred('BigQueryDataset', spec['datasetRef'], manifest))}.{own_id}"
        location = f"/locations/{spec.get('zone') or spec['region']}" if "Lite" in kind else ""
        return f"projects/{self._project(manifest)}{location}/{_COLLECTIONS[kind]}/{own_id}"

    def _project(self, manifest: Json) -> str:
        if reference := (manifest.get("spec") or {}).get("projectRef"):
            name = self._referred("Project", reference, manifest)
            return project_of(name) or name
        namespace = _namespace(manifest)
        annotated = _annotation(manifest, "project-id") or _annotation(
            self._by_name.get(("Namespace", "", namespace), {}), "project-id"
        )
        return self._found.project(annotated or self._found.default_project or namespace)


def _namespace(manifest: Json) -> str:
    return str((manifest.get("metadata") or {}).get("namespace") or "")


def _annotation(manifest: Json, name: str) -> str:
    return str(((manifest.get("metadata") or {}).get("annotations") or {}).get(f"{_GROUP}/{name}") or "")


def _member(member: Any) -> Any:
    if not isinstance(member, dict) or "member" in member:
        return member["member"] if isinstance(member, dict) else member
    source = member["memberFrom"]
    account = source.get("serviceAccount") or source.get("serviceIdentity")
    if isinstance(account, str):
        return f"serviceAccount:{account}"
    return account or Withheld("its memberFrom is no service account")
