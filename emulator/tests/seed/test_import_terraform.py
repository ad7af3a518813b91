"""Secrets in Terraform's JSON, and plans that a first apply never gives. Real plans are in compat_tests."""

import pytest
import yaml

from pubsim.connectors.buckets.notifications import storage_agent
from tests.support.imports import imported

SECRET = "c0rrect-h0rse"
ORDERS = "projects/shop/topics/orders"
PUBLISHER = "roles/pubsub.publisher"


def resource(address, sensitive=None, **values):
    kind, name = address.split(".")
    values = {"name": name, "project": "shop", **values}
    return {"address": address, "type": kind, "name": name, "values": values, "sensitive_values": sensitive}


def state(*resources):
    return {"format_version": "1.0", "values": {"root_module": {"resources": resources}}}


def subscription(sensitive=None, **values):
    return resource("google_pubsub_subscription.mail", sensitive, **{"topic": ORDERS, **values})


PASSWORD = resource("random_password.it", {"result": True}, result=SECRET)
CODE = [{"javascript_udf": [{"function_name": "f", "code": f"const key = '{SECRET}';"}]}]
HOOK = [{"push_endpoint": f"https://hooks.test/{SECRET}"}]


@pytest.mark.parametrize(
    ("resources", "told"),
    [
        (
            [subscription({"push_config": [{"push_endpoint": True}]}, push_config=HOOK)],
            "without its own path",
        ),
        ([subscription({"push_config": True}, push_config=HOOK)], "without its own path"),
        ([PASSWORD, subscription(push_config=HOOK)], "without its own path"),
        ([PASSWORD, subscription(message_transforms=CODE)], "messageTransforms is left out"),
        ([PASSWORD, subscription(labels={"key": SECRET})], "a label or attribute is left out"),
        ([subscription({"filter": True}, filter=f'attributes.key = "{SECRET}"')], "filter is left out"),
        (
            [subscription({"labels": {"a": True}}, labels={"a": SECRET}, effective_labels={"a": SECRET})],
            "a label or attribute is left out",
        ),
        (
            [
                resource("google_pubsub_topic.it", {"name": True}, name=SECRET),
                subscription(topic=f"projects/shop/topics/{SECRET}"),
            ],
            "mail in input0 is left out: a value of topic is sensitive",
        ),
        (
            [subscription({"project": True}, project=SECRET, topic=f"projects/{SECRET}/topics/orders")],
            "name another with --project",
        ),
        (
            [
                resource(
                    "google_pubsub_topic.orders",
                    ingestion_data_source_settings=[{"azure_event_hubs": [{"client_id": SECRET}]}],
                )
            ],
            "only ingestion from Cloud Storage",
        ),
        ([resource("google_sql_user.ann", password=SECRET)], "1 google_sql_user"),
    ],
)
def test_no_secret_is_printed(tmp_path, resources, told):
    code, printed, notes = imported(tmp_path, state(*resources), flags=("--push", "*=http://localhost:1"))
    assert code == 0 and told in notes
    assert SECRET not in printed + notes


def test_a_sensitive_project_gives_way_to_the_flag(tmp_path):
    mail = subscription({"project": True}, project=SECRET, topic=f"projects/{SECRET}/topics/orders")
    printed = imported(tmp_path, state(mail), flags=("--project", "local")).printed
    assert yaml.safe_load(printed) == {
        "projects": {"local": {"topics": {"orders": {"subscriptions": {"mail": {}}}}}}
    }


def test_a_plan_changes_the_state_that_it_starts_from(tmp_path):
    kept, deleted, changed = (
        resource(f"google_pubsub_topic.{name}") for name in ("kept", "deleted", "changed")
    )
    plan = {
        "format_version": "1.2",
        "prior_state": state(kept, deleted, changed),
        "resource_changes": [
            {**deleted, "change": {"actions": ["delete"], "after": None}},
            {**kept, "deposed": "00000001", "change": {"actions": ["delete"], "after": None}},
            {**changed, "change": {"after": {**changed["values"], "labels": {"new": "yes"}}}},
        ],
    }
    topics = yaml.safe_load(imported(tmp_path, plan).printed)["projects"]["shop"]["topics"]
    assert topics == {"kept": {}, "changed": {"labels": {"new": "yes"}}}


@pytest.mark.parametrize("more", [{}, {"project_number": 42}])
def test_a_bucket_stays_in_its_project_whose_agent_keeps_its_grant(tmp_path, more):
    member = f"serviceAccount:{storage_agent('42')}"
    shown = state(
        resource("google_storage_bucket.uploads", project="media", **more),
        resource("google_storage_notification.it", bucket="uploads", topic=ORDERS),
        resource("google_pubsub_topic_iam_member.it", topic=ORDERS, role=PUBLISHER, member=member),
    )
    assert yaml.safe_load(imported(tmp_path, shown).printed)["projects"] == {
        "media": {"buckets": {"uploads": {"notifications": [{"topic": ORDERS}]}}},
        "shop": {"topics": {"orders": {"iam": {PUBLISHER: [f"serviceAccount:{storage_agent('media')}"]}}}},
    }


@pytest.mark.parametrize(("sensitive", "project"), [(None, None), ({"project": True}, SECRET)])
def test_a_bucket_whose_project_is_unknown_or_sensitive_has_none(tmp_path, sensitive, project):
    shown = state(resource("google_storage_bucket.uploads", sensitive, project=project))
    assert yaml.safe_load(imported(tmp_path, shown).printed) == {"projects": {}, "buckets": {"uploads": {}}}


def test_a_binding_may_have_no_members(tmp_path):
    binding = resource("google_pubsub_topic_iam_binding.it", topic=ORDERS, role=PUBLISHER, members=[])
    printed = imported(tmp_path, state(binding)).printed
    assert yaml.safe_load(printed) == {"projects": {"shop": {"topics": {"orders": {}}}}}


def plan_of(*made, expressions=None, unknown=None):
    """Its provider has `project = "shop-${var.env}"`, of which a plan shows only the reference."""
    configured = [
        {"address": each["address"], "provider_config_key": "google", "expressions": expressions or {}}
        for each in made
    ]
    return {
        "format_version": "1.2",
        "variables": {"env": {"value": "staging"}, "unset": {"value": None}},
        "resource_changes": [
            {**each, "change": {"after": each["values"], "after_unknown": unknown}} for each in made
        ],
        "configuration": {
            "provider_config": {"google": {"expressions": {"project": {"references": ["var.env"]}}}},
            "root_module": {"resources": configured},
        },
    }


@pytest.mark.parametrize("kind", ["google_pubsub_topic", "google_service_account"])
def test_another_resource_shows_the_providers_project(tmp_path, kind):
    plan = plan_of(
        resource(f"{kind}.orders", project="shop-staging"),
        resource("google_storage_bucket.uploads", project=None),
    )
    projects = yaml.safe_load(imported(tmp_path, plan).printed)["projects"]
    assert {name: each["buckets"] for name, each in projects.items()} == {"shop-staging": {"uploads": {}}}


def test_a_variable_is_not_taken_for_the_providers_project(tmp_path):
    grant = {"project": None, "topic": "orders", "role": PUBLISHER, "member": "allUsers"}
    plan = plan_of(
        resource("google_storage_bucket.uploads", project=None),
        resource("google_pubsub_topic_iam_member.it", **grant),
    )
    _, printed, notes = imported(tmp_path, plan)
    assert yaml.safe_load(printed) == {"projects": {}, "buckets": {"uploads": {}}}
    assert notes.count("how a variable makes its provider's project; pass --project") == 2

    printed = imported(tmp_path, plan, flags=("--project", "shop-staging")).printed
    assert yaml.safe_load(printed)["projects"] == {
        "shop-staging": {"buckets": {"uploads": {}}, "topics": {"orders": {"iam": {PUBLISHER: ["allUsers"]}}}}
    }


@pytest.mark.parametrize(("reference", "doubts"), [("var.unset", 0), ("local.settings", 2)])
def test_null_gives_the_default_and_keeps_the_rest_of_a_policy(tmp_path, reference, doubts):
    def settings(value):
        return {"ack_deadline_seconds": value, "retry_policy": [{"minimum_backoff": value}]}

    mail = subscription(retry_policy=[{"maximum_backoff": "100s"}])
    plan = plan_of(mail, expressions=settings({"references": [reference]}), unknown=settings(True))
    _, printed, notes = imported(tmp_path, plan)
    topic = yaml.safe_load(printed)["projects"]["shop"]["topics"]["orders"]
    assert topic["subscriptions"] == {"mail": {"retryPolicy": {"maximumBackoff": "100s"}}}
    assert "left out" not in notes and notes.count("null or known only after apply") == doubts
