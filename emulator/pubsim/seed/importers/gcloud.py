"""What gcloud's and bq's `list` and `describe` print: the APIs' own resources."""

import re

from pubsim.connectors.buckets.notifications import TOPIC_PREFIX
from pubsim.seed.files.shape import Json
from pubsim.seed.importers.found import Found, LeftOut, Resource

_NAME = re.compile(
    r"(?P<parent>(?:projects|organizations)/[^/]+)(?P<location>/locations/[^/]+)?/(?P<kind>\w+)/(?P<id>[^/@]+)(?:@\w+)?"
)
_KINDS = ("topics", "subscriptions", "schemas", "reservations", "triggers", "roles")


def read(item: Json, file: str, found: Found) -> bool:
    """Whether it is of this format."""
    item = item.get("Notification Configuration", item)
    name, kind = str(item.get("name", "")), item.get("kind")
    origin = f"{name} in {file}" if name else file
    if match := _NAME.fullmatch(name):
        if match["kind"] not in _KINDS:
            found.others[match["kind"]] += 1
            return True
        location = "" if match["kind"] == "triggers" else match["location"] or ""
        name = f"{match['parent']}{location}/{match['kind']}/{match['id']}"
        resource = Resource(match["kind"], name, item, origin)
    elif "projectNumber" in item and "projectId" in item:
        found.project_ids[str(item["projectNumber"])] = str(item["projectId"])
        return True
    elif kind == "storage#notification":
        resource = Resource("notifications", f"buckets/{item['selfLink'].split('/')[-3]}", item, origin)
    elif kind == "storage#bucket" or str(item.get("storage_url")).endswith(f"//{name}/"):
        resource = Resource("buckets", f"buckets/{name}", item, origin)
    elif table := item.get("tableReference"):
        name = f"projects/{table['projectId']}/tables/{table['datasetId']}.{table['tableId']}"
        fields = {**item, "schema": item.get("schema", {}).get("fields")}
        resource = Resource("tables", name, fields, f"{table['tableId']} in {file}")
    elif "policy" in item and "resource" in item:
        name = (
            item["resource"].removeprefix(TOPIC_PREFIX).removeprefix("//cloudresourcemanager.googleapis.com/")
        )
        resource = Resource("iam", name, item["policy"], f"The policy of {name} in {file}")
    elif "etag" in item and item.keys() <= {"etag", "bindings", "version", "auditConfigs"}:
        raise LeftOut(
            "get-iam-policy does not print whose policy it is; use gcloud asset search-all-iam-policies"
        )
    else:
        return False
    found.resources.append(resource)
    return True
