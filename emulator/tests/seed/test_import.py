"""`pubsim import` of manifests and of the APIs' own JSON, and its push rules."""

import json
import re
from pathlib import Path

import pytest
import yaml

from pubsim.seed.importers.push_rules import PushRules
from tests.support.imports import imported
from tests.support.seeds import Seeded

MANIFESTS = (Path(__file__).parents[1] / "support/manifests.yaml").read_text()
DOCS = (Path(__file__).parents[3] / "docs/reference/import.md").read_text()
ORDERS = "projects/shop/topics/orders"
MAIL = {"name": "projects/shop/subscriptions/mail", "topic": ORDERS}
LOCAL = ("--push", "*=http://localhost:1")


@pytest.fixture
def seed_of(tmp_path):
    """Also checks that the seed loads."""

    def run(*contents, flags=()):
        code, printed, notes = imported(tmp_path, *contents, flags=flags)
        assert code == 0, notes
        Seeded(buckets_dir=tmp_path / "buckets").seed(printed)
        return yaml.safe_load(printed), notes

    return run


def subscriptions(seed):
    return seed["projects"]["shop"]["topics"]["orders"].get("subscriptions", {})


def test_manifests(seed_of):
    seed, notes = seed_of(MANIFESTS, flags=("--push", "mailer=http://localhost:1"))
    shop = seed["projects"]["shop"]
    assert shop["topics"]["orders"] == {
        "schemaSettings": {"encoding": "JSON", "schema": "order"},
        "iam": {"roles/pubsub.publisher": ["serviceAccount:till@shop.iam.gserviceaccount.com"]},
        "subscriptions": {
            "packing": {
                "ackDeadlineSeconds": 30,
                "enableMessageOrdering": True,
                "expirationPolicy": {},
                "deadLetterPolicy": {"deadLetterTopic": "projects/audit/topics/failed"},
                "labels": {"live": "no"},
            },
            "warehouse": {"bigqueryConfig": {"table": "shop.sales.orders"}},
        },
    }
    assert shop["triggers"]["mail"] == {
        "topic": ORDERS,
        "url": "http://localhost:1/send",
        "pushConfig": {"oidcToken": {"serviceAccountEmail": "runner@shop.iam.gserviceaccount.com"}},
    }
    assert shop["iam"] == {"roles/pubsub.viewer": ["user:ann@example.com"]}
    assert list(shop["tables"]) == ["sales.orders"]
    assert shop["lite"]["us-central1-a"]["topics"]["clicks"]["subscriptions"] == {"analytics": {}}
    assert shop["buckets"]["uploads"]["notifications"][0]["topic"] == "projects/shop/topics/files"
    assert "projects/audit/topics/failed is not in the import" in notes
    assert "1 BigQueryDataset, 1 Namespace, 1 Secret." in notes


def test_a_manifests_project_comes_from_the_flag_or_else_its_namespace(seed_of):
    topic = "apiVersion: pubsub.cnrm.cloud.google.com/v1beta1\nkind: PubSubTopic\nmetadata:\n  name: orders\n"
    assert list(seed_of(topic + "  namespace: team")[0]["projects"]) == ["team"]
    assert list(seed_of(topic + "  namespace: team", flags=("--project", "shop"))[0]["projects"]) == ["shop"]
    assert "name one with --project" in seed_of(topic)[1]


@pytest.mark.parametrize("encoding", ["utf-16", "utf-8-sig"])
@pytest.mark.parametrize(
    "text", [MANIFESTS, json.dumps([{**MAIL, "filter": 'attributes.é = "👟"'}], indent=1)]
)
def test_files_as_powershell_saves_them(tmp_path, text, encoding):
    assert imported(tmp_path, text.replace("\n", "\r\n").encode(encoding)) == imported(tmp_path, text)


@pytest.mark.parametrize(
    ("rule", "url", "local"),
    [
        *re.findall(r"^\| `(\S+=\S+)` \| `(\S+)` \| `(\S+)` \|$", DOCS, re.MULTILINE),
        ("https://a.test/=http://l/", "https://a.test", "http://l/"),
        ("https://a.test/=http://l", "https://a.test/x", "http://l/x"),
        ("https://a.test/*=http://l", "https://a.test/x/y", "http://l/x/y"),
        ("https://a.test/*=http://l/in/*", "https://a.test/x/y", "http://l/in/x/y"),
        (
            "https://a.test=http://l/in?token=t",
            "https://ann:pw@a.test:8443/x?token=s#s",
            "http://l/in/x?token=t",
        ),
        ("https://a.test/x=http://l", "https://a.test/x.evil.test", "http://l/.evil.test"),
        ("https://a.test/mail=http://l", "https://a.test/mailer", None),
        ("a.test=http://l", "https://b.test/a.test", None),
    ],
)
def test_push_rules(rule, url, local):
    assert PushRules([rule]).rewrite(url) == local


def test_no_endpoint_stays_in_production_or_keeps_its_secrets(seed_of):
    token = {"serviceAccountEmail": "a@b.c", "audience": "https://mail.test/?key=SECRET"}
    push = {"pushEndpoint": "https://ann:SECRET@mail.test/in?token=SECRET", "oidcToken": token}
    pushed = {**MAIL, "pushConfig": {**push, "attributes": {"key": "SECRET"}}}
    other = {
        **MAIL,
        "name": f"{MAIL['name']}2",
        "pushConfig": {"pushEndpoint": "https://SECRET@b.test/SECRET"},
    }
    seed, notes = seed_of([pushed, other], flags=("--push=mail.test=http://l", "--push=c.test=http://l"))
    assert "SECRET" not in f"{seed} {notes}"
    local = {"pushEndpoint": "http://l/in", "oidcToken": {**token, "audience": "http://l/"}}
    assert subscriptions(seed) == {"mail": {"pushConfig": local}, "mail2": {}}
    assert (
        "mail2 in input0: it becomes a pull subscription, as no --push matches its endpoint at https://b.test."
        in notes
    )
    assert "--push c.test=http://l matches no endpoint." in notes


def test_a_trigger_takes_the_place_of_its_own_subscription(seed_of, tmp_path):
    pushed = {
        **MAIL,
        "pushConfig": {"pushEndpoint": "https://a.run.app/?__GCP_CloudEventsMode=GCS_NOTIFICATION"},
    }
    event = {"type": "google.cloud.storage.object.v1.deleted", "bucket": "uploads"}
    trigger = {
        "name": "projects/shop/locations/us/triggers/gone",
        "eventFilters": [{"attribute": key, "value": value} for key, value in event.items()],
        "destination": {"cloudRun": {"service": "cleaner"}},
        "transport": {"pubsub": {"topic": ORDERS, "subscription": MAIL["name"]}},
    }
    endpoint = subscriptions(seed_of(pushed, flags=LOCAL)[0])["mail"]["pushConfig"]["pushEndpoint"]
    assert endpoint == "http://localhost:1/?__GCP_CloudEventsMode=GCS_NOTIFICATION"
    wanted = {"bucket": "uploads", "eventType": event["type"], "url": "http://localhost:1"}
    assert seed_of(pushed, trigger, flags=LOCAL)[0]["projects"]["shop"] == {"triggers": {"gone": wanted}}
    pulled, _ = seed_of(trigger)
    assert pulled["projects"]["shop"]["topics"]["eventarc-gone"]["subscriptions"] == {"eventarc-gone": {}}
    Seeded(buckets_dir=tmp_path / "enforced", enforce_iam=True).seed(pulled)
    assert pulled["buckets"]["uploads"]["notifications"][0]["eventTypes"] == ["OBJECT_DELETE"]


def test_tables_policies_and_project_numbers_of_other_commands(seed_of):
    table = {"projectId": "shop", "datasetId": "sales", "tableId": "orders"}
    bindings = [
        {"role": "roles/pubsub.viewer", "members": ["allUsers", "projectOwner:shop"]},
        {"role": "roles/pubsub.admin", "members": ["allUsers"], "condition": {"expression": "false"}},
    ]
    values = [
        {"tableReference": table, "schema": {"fields": [{"name": "data", "type": "JSON"}]}},
        {"resource": f"//pubsub.googleapis.com/{ORDERS}", "policy": {"bindings": bindings}},
        {"bindings": bindings, "etag": "BwX"},
        {"name": "projects/42/locations/us-central1-a/topics/clicks"},
        {"projectId": "shop", "projectNumber": "42"},
    ]
    seed, notes = seed_of("\n".join(map(json.dumps, values)))
    assert seed["projects"] == {
        "shop": {
            "lite": {"us-central1-a": {"topics": {"clicks": {}}}},
            "tables": {"sales.orders": {"fields": [{"name": "data", "type": "JSON"}]}},
            "topics": {"orders": {"iam": {"roles/pubsub.viewer": ["allUsers"]}}},
        }
    }
    for cause in ("Invalid member", "has a condition", "does not print whose policy"):
        assert cause in notes


def test_what_would_not_load_is_left_out_and_named(seed_of):
    settings = {"schema": "projects/shop/schemas/order", "encoding": "JSON"}
    seed, notes = seed_of(
        {"name": ORDERS, "schemaSettings": settings, "state": "ACTIVE", "aNewField": 1},
        {"name": settings["schema"], "type": "AVRO"},
        {**MAIL, "topic": "_deleted-topic_"},
        {"name": "projects/shop/snapshots/start", "topic": ORDERS},
    )
    assert seed == {"projects": {"shop": {"topics": {"orders": {}}}}}
    for cause in ("--view full", "schemaSettings is left out", "its topic is deleted", "1 snapshots"):
        assert cause in notes


def test_an_export_by_a_schema_that_is_not_imported(seed_of):
    export = {"bigqueryConfig": {"table": "shop.sales.orders", "useTopicSchema": True}}
    table = {"projectId": "shop", "datasetId": "sales", "tableId": "orders"}
    seed, notes = seed_of(
        {**MAIL, **export}, {"tableReference": table, "schema": {"fields": [{"name": "id", "type": "INT64"}]}}
    )
    assert subscriptions(seed) == {"mail": {}}
    assert "its topic's schema is not in the import" in notes


@pytest.mark.parametrize(
    ("contents", "complaint"),
    [
        ([MAIL, {**MAIL, "detached": True}], "other settings as .* in input1 than as .* in input0"),
        (['{"password": "SECRET",\n oops}'], "input0:2: This is not valid JSON"),
        (["password: SECRET\n\toops"], "input0:2: This is not valid YAML"),
        (["NAME  SECRET\norders  1"], "input0: This has something of no known format"),
        ([{"version": 4, "lineage": "SECRET"}], "own state or log.*terraform show -json"),
        ([{**MAIL, "pushConfig": "SECRET"}], "mail in input0 lacks a field, or has one of the wrong type"),
        ([{"format_version": "1.0", "values": ["SECRET"]}], "input0 lacks a field"),
        (['{"a":' * 100_000], "nested too deep"),
        ([b"PK\x03\x04\xff\xfe"], "not UTF-8"),
        ([{**MAIL, "ackDeadlineSeconds": "soon"}], "mail in input0: ackDeadlineSeconds: "),
        ([""], "input0: It is empty"),
        ([], "Name the files"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_bad_input_is_named_but_not_quoted(tmp_path, contents, complaint):
    code, printed, notes = imported(tmp_path, *contents)
    assert (code, printed) == (1, "")
    assert re.search(complaint, notes) and "SECRET" not in notes


@pytest.mark.parametrize("rule", ["https://a.test", "a.test=localhost:1", "a.test=http://*", "a=http://a b"])
def test_a_bad_push_rule(tmp_path, rule):
    code, _, notes = imported(tmp_path, MAIL, flags=("--push", rule))
    assert code == 1 and f"--push {rule} is not valid" in notes


def test_a_listed_bucket_is_in_the_project_of_its_number(seed_of):
    bucket = {"kind": "storage#bucket", "name": "uploads", "projectNumber": "42"}
    in_media = {"projects": {"media": {"buckets": {"uploads": {}}}}}
    assert seed_of(bucket, {"projectId": "media", "projectNumber": "42"})[0] == in_media
    assert seed_of(bucket, flags=("--project", "media"))[0] == in_media
    assert seed_of(bucket)[0] == {"projects": {}, "buckets": {"uploads": {}}}


def test_a_manifests_binding_may_have_no_members(tmp_path):
    policy = {
        "apiVersion": "iam.cnrm.cloud.google.com/v1beta1",
        "kind": "IAMPolicy",
        "metadata": {"name": "nobody", "namespace": "shop"},
        "spec": {
            "resourceRef": {"kind": "PubSubTopic", "name": "orders"},
            "bindings": [{"role": "roles/pubsub.publisher"}],
        },
    }
    printed = imported(tmp_path, policy).printed
    assert yaml.safe_load(printed) == {"projects": {"shop": {"topics": {"orders": {}}}}}
