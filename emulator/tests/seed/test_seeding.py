"""Applying seeds: past a dry run, again without loss, after a reset, and from an export."""

import hashlib

import jsonschema
import pytest
import yaml

from pubsim.connectors.buckets.notifications import storage_agent
from pubsim.core.fault_kinds import FaultKind
from pubsim.core.faults import Fault
from pubsim.seed.files.document import SeedError
from pubsim.seed.files.format import json_schema
from tests.support.seeds import EVERYTHING, Seeded

LITE = "projects/shop/locations/us-central1"
ORDERS = "projects/shop/topics/orders"


@pytest.fixture
def new_cloud(tmp_path):
    def make(name="first", **settings):
        (tmp_path / name).mkdir()
        return Seeded(buckets_dir=tmp_path / name / "buckets", data_dir=tmp_path / name, **settings)

    return make


def shop(**topics):
    return {"projects": {"shop": {"topics": topics}}}


def test_every_kind_of_resource_in_any_order(new_cloud):
    api = new_cloud().start(EVERYTHING)
    cloud, connectors = api.cloud, api.services.connectors
    assert api.take("packing") == ['{"id": 1}', '{"id": 3}']
    assert len(api.take("trail", "audit")) == 3
    assert api.settings_of("packing").dead_letter_policy.dead_letter_topic == "projects/shop/topics/files"
    assert api.settings_of("warehouse").bigquery_config.table == "shop.sales.orders"
    assert cloud.pubsub.snapshots.get("projects/audit/snapshots/start").config.topic == ORDERS
    _, first = cloud.pubsub.schemas.get("projects/shop/schemas/order").revisions
    assert cloud.pubsub.topics.get(ORDERS).config.schema_settings.last_revision_id == first.id
    assert cloud.iam.has_permission("ann@example.com", "pubsub.topics.publish", ORDERS)
    assert cloud.iam.has_permission(
        "bob@example.com", "pubsub.subscriptions.consume", api.settings_of("trail", "audit").name
    )
    assert [config.topic for config in connectors.notifications.configs()] == ["projects/shop/topics/files"]
    assert list(connectors.tables.schemas) == ["shop.sales.orders"]
    assert [policy.threshold for policy in api.services.alerts.policies] == [300]
    partitions = [["first"], ["second", "placed"]]
    partitions[hashlib.sha256(b"oaisdhfoiahsd").digest()[-1] % 2].append("keyed")
    assert api.in_partitions(f"{LITE}/topics/clicks") == partitions
    assert sum(cloud.lite.subscriptions.get(f"{LITE}/subscriptions/bridge").backlog_counts()) == 4
    assert sum(cloud.lite.subscriptions.get(f"{LITE}/subscriptions/late").backlog_counts()) == 0


def test_an_export_loads_back_the_same_and_both_fit_the_json_schema(new_cloud):
    first = new_cloud().seed(EVERYTHING)
    exported = first.export()
    second = new_cloud("second").seed(yaml.safe_dump(exported))
    assert second.export() == exported
    for product, kind in (("pubsub", "subscriptions"), ("lite", "topics"), ("lite", "subscriptions")):
        registries = (getattr(getattr(api.cloud, product), kind).registry for api in (first, second))
        original, loaded = ([each.config for each in registry] for registry in registries)
        assert original == loaded != []
    assert second.cloud.iam.grants.policies() == first.cloud.iam.grants.policies()
    assert exported.keys() == yaml.safe_load(EVERYTHING).keys()
    for seed in (exported, yaml.safe_load(EVERYTHING)):
        jsonschema.validate(seed, json_schema())


def test_an_exported_bucket_stays_in_its_project_whose_agent_has_the_grant(new_cloud):
    seed = shop(files={"iam": {"roles/pubsub.publisher": [f"serviceAccount:{storage_agent('media')}"]}})
    seed["projects"]["media"] = {"buckets": {"uploads": {"notifications": [{"topic": "shop/files"}]}}}
    exported = new_cloud(enforce_iam=True).seed(seed).export()
    assert new_cloud("second", enforce_iam=True).seed(exported).export() == exported


def test_an_exported_bucket_keeps_its_project_without_notifications_too(new_cloud):
    seed = {"projects": {"media": {"buckets": {"uploads": {}}}}, "buckets": {"loose": {}}}
    assert new_cloud().seed(seed).export() == seed


def test_an_export_says_what_it_leaves_out_and_still_loads(new_cloud):
    api = new_cloud().seed(EVERYTHING)
    api.call("DeleteTopic", topic="projects/shop/topics/files")
    api.call("DeleteSchema", name="projects/shop/schemas/order")
    exported = api.export()
    notes = exported.pop("$comment")
    for left_out in ("subscriptions/archive:", "deadLetterPolicy of", "schemaSettings of", "exportConfig of"):
        assert left_out in notes
    assert new_cloud("second").seed(exported).export() == exported


def test_an_export_leaves_out_a_destination_that_no_longer_fits_its_topic(new_cloud):
    definition = '{"type": "record", "name": "Order", "fields": [{"name": "id", "type": "int"}]}'
    seed = shop(
        orders={
            "subscriptions": {"rows": {"bigqueryConfig": {"table": "sales.orders", "useTableSchema": True}}}
        }
    )
    seed["projects"]["shop"] |= {
        "schemas": {"order": {"type": "AVRO", "definition": definition}},
        "tables": {"sales.orders": {"fields": [{"name": "id", "type": "INTEGER"}]}},
    }
    api = new_cloud().seed(seed)
    binary = {
        "name": ORDERS,
        "schema_settings": {"schema": "projects/shop/schemas/order", "encoding": "BINARY"},
    }
    api.call("UpdateTopic", topic=binary, update_mask={"paths": ["schema_settings"]})
    exported = api.export()
    assert "bigqueryConfig of projects/shop/subscriptions/rows: Incompatible schema" in exported.pop(
        "$comment"
    )
    assert new_cloud("second").seed(exported).export() == exported


def test_applying_a_seed_again_changes_nothing_and_a_reset_goes_back_to_it(new_cloud):
    api = new_cloud().start(EVERYTHING)
    before, clicks = api.export(), api.in_partitions(f"{LITE}/topics/clicks")
    api.publish(ORDERS, '{"id": 4}')
    assert api.seed(EVERYTHING).export() == before
    assert len(api.take("trail", "audit")) == 4
    api.seed(shop(extra=None))
    for project in ("shop", "audit", None):
        api.reset(project)
        assert api.export() == before
        assert api.in_partitions(f"{LITE}/topics/clicks") == clicks
        assert len(api.take("trail", "audit")) == (0 if project == "audit" else 3)


def test_a_projects_reset_leaves_the_others_alone():
    both = shop(orders={"subscriptions": ["packing"], "messages": ["first"]})
    both["projects"]["mail"] = {"topics": {"out": {"subscriptions": ["send"], "messages": ["hello"]}}}
    api = Seeded().start(both)
    api.publish(ORDERS, "later")
    api.publish("projects/mail/topics/out", "later")
    api.reset("shop")
    assert (api.take("packing"), api.take("send", "mail")) == (["first"], ["hello", "later"])


def test_a_changed_seed_updates_what_it_names_and_publishes_only_what_is_new():
    packing = {"ackDeadlineSeconds": 20, "labels": {"a": "b"}}
    api = Seeded().seed(shop(orders={"subscriptions": {"packing": packing}, "messages": ["a", "a"]}))
    changed = {"subscriptions": {"packing": {"ackDeadlineSeconds": 30}}, "messages": ["b", "a", "a", "a"]}
    found = api.seed(shop(orders=changed)).settings_of("packing")
    assert (found.ack_deadline_seconds, dict(found.labels)) == (30, {"a": "b"})
    assert api.take("packing") == ["a", "a", "b", "a"]


@pytest.mark.parametrize(
    ("last", "cause"),
    [
        ({"messages": ["fine", {"data": ""}]}, r"messages\[1\]: One or more messages"),
        ({"subscriptions": {"fixed": {"filter": "attributes:b"}}}, "already exists with filter"),
        ({"messages": ["x" * 2000]}, "Storage is full"),
    ],
)
def test_a_late_mistake_undoes_nothing_because_nothing_was_done(new_cloud, last, cause):
    api = new_cloud(max_storage_bytes=2000)
    api.seed(
        shop(orders={"subscriptions": ["packing"], "messages": ["old"]}, last={"subscriptions": ["fixed"]})
    )
    api.advance(3600)
    before = api.export()
    shorter = {"packing": {"messageRetentionDuration": "600s"}}
    seed = shop(orders={"subscriptions": shorter, "messages": ["new"]}, fresh=None, last=last)
    with pytest.raises(SeedError, match=cause):
        api.seed({**seed, "buckets": ["uploads"], "groups": ["ops@example.com"]})
    api.advance(1)
    assert api.export() == before
    assert api.take("packing") == ["old"]


def test_what_fails_only_for_real_is_taken_back(new_cloud):
    api = new_cloud()
    for zone in "abc":
        api.faults.add(Fault(FaultKind.ZONE, zone=f"us-central1-{zone}"))
    with pytest.raises(SeedError):
        api.seed(EVERYTHING)
    assert api.export() == {"projects": {}}
    assert api.cloud.store.used_bytes == 0


def test_a_message_that_fails_the_schema_is_named_with_the_reason(new_cloud):
    with pytest.raises(SeedError, match=r"orders\.messages\[1\]: Message failed schema validation: "):
        new_cloud().seed(EVERYTHING.replace("{id: 2}", "{id: two}"))


def test_a_near_lite_name_is_spelt_with_the_projects_id(new_cloud):
    api = new_cloud().seed(EVERYTHING)
    location = {"subscriptions": {"more": {"topic": "clicks", "exportConfig": {"deadLetterTopic": "click"}}}}
    with pytest.raises(SeedError, match=f"Did you mean {LITE}/topics/clicks"):
        api.seed({"projects": {"shop": {"lite": {"us-central1": location}}}})
