"""The commands that make, change and delete resources, and empty or rewind a subscription."""

import json
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

PACKING = "projects/shop/subscriptions/packing"
AVRO = {"type": "record", "name": "Order", "fields": [{"name": "id", "type": "int"}]}
PUSH = "--push-endpoint https://shop.invalid/push"


@pytest.fixture
def do(pubsim, cli):
    def call(line, *more, code=0):
        return cli(*shlex.split(line), *more, code=code)

    call("create topic shop/orders shop/dead")
    return call


@pytest.fixture
def shown(do):
    return lambda what="subscription packing": json.loads(do(f"describe {what} --json").out)


def test_create_takes_gclouds_flags(do, shown):
    created = do(
        "create subscription shop/packing --topic orders --ack-deadline 30 --enable-message-ordering "
        "--message-filter 'attributes.kind = \"shoe\"' --enable-exactly-once-delivery "
        "--retain-acked-messages "
        "--dead-letter-topic dead --max-delivery-attempts 7 --min-retry-delay 5 --max-retry-delay PT2M "
        "--message-retention-duration 1d --expiration-period never --labels a=1,b=2 --labels c="
    )
    assert created.out == f"Created {PACKING}.\n"
    assert shown() == {
        "name": PACKING,
        "topic": "projects/shop/topics/orders",
        "pushConfig": {},
        "ackDeadlineSeconds": 30,
        "enableMessageOrdering": True,
        "filter": 'attributes.kind = "shoe"',
        "enableExactlyOnceDelivery": True,
        "retainAckedMessages": True,
        "deadLetterPolicy": {"deadLetterTopic": "projects/shop/topics/dead", "maxDeliveryAttempts": 7},
        "retryPolicy": {"minimumBackoff": "5s", "maximumBackoff": "120s"},
        "messageRetentionDuration": "86400s",
        "expirationPolicy": {},
        "labels": {"a": "1", "b": "2", "c": ""},
        "state": "ACTIVE",
    }
    assert yaml.safe_load(do("describe subscription packing").out) == shown()


def test_a_clear_switch_that_is_false_clears_nothing(do, shown):
    do("update topic orders --update-labels a=1")
    do("update topic orders --clear-labels=false --update-labels b=2")
    assert shown("topic orders")["labels"] == {"a": "1", "b": "2"}


@pytest.mark.parametrize(
    ("created", "updated", "changed"),
    [
        (
            "--min-retry-delay 5",
            "--max-retry-delay 1m",
            "retryPolicy: {minimumBackoff: 5s, maximumBackoff: 60s}",
        ),
        ("--min-retry-delay 5", "--clear-retry-policy", "retryPolicy:"),
        (
            "--dead-letter-topic dead",
            "--max-delivery-attempts 9",
            "deadLetterPolicy: {deadLetterTopic: projects/shop/topics/dead, maxDeliveryAttempts: 9}",
        ),
        ("--dead-letter-topic dead", "--clear-dead-letter-policy", "deadLetterPolicy:"),
        ("--retain-acked-messages", "--no-retain-acked-messages", "retainAckedMessages:"),
        (
            "--message-retention-duration 1h",
            "--message-retention-duration default",
            "messageRetentionDuration: 604800s",
        ),
        ("", "--expiration-period never", "expirationPolicy: {}"),
        ("--labels a=x,b=y", "--update-labels c=z --remove-labels a", "labels: {b: y, c: z}"),
        ("--labels a=x", "--update-labels c=z --clear-labels", "labels: {c: z}"),
        (f"{PUSH} --push-auth-service-account a@b.example", "--push-endpoint ''", "pushConfig: {}"),
        (
            f"{PUSH} --push-auth-service-account a@b.example --push-no-wrapper "
            "--push-no-wrapper-write-metadata",
            "--push-auth-token-audience shop --push-no-wrapper",
            "pushConfig: {pushEndpoint: 'https://shop.invalid/push', noWrapper: {writeMetadata: true},"
            " oidcToken: {serviceAccountEmail: a@b.example, audience: shop}}",
        ),
        (
            f"{PUSH} --push-no-wrapper",
            "--no-push-no-wrapper",
            "pushConfig: {pushEndpoint: 'https://shop.invalid/push'}",
        ),
        (f"{PUSH} --push-no-wrapper", "--push-no-wrapper", "{}"),
        (
            "--bigquery-table shop:sales.orders --write-metadata",
            "--no-write-metadata",
            "bigqueryConfig: {table: 'shop:sales.orders', state: NOT_FOUND}",
        ),
        (
            "--bigquery-table shop:sales.orders",
            "--clear-bigquery-config",
            "{bigqueryConfig: null, state: ACTIVE}",
        ),
    ],
)
def test_an_update_changes_only_what_it_names(do, shown, created, updated, changed):
    do(f"create subscription packing --topic orders --ack-deadline 30 {created}")
    expected = shown() | yaml.safe_load(changed)
    do(f"update subscription packing {updated}")
    assert shown() == {field: value for field, value in expected.items() if value is not None}


def test_a_storage_subscription_changes_its_format_and_keeps_the_rest(do, shown):
    do("create subscription packing --topic orders --cloud-storage-bucket files --cloud-storage-max-bytes 2")
    assert "needs --cloud-storage-output-format=avro" in (
        do("update subscription packing --cloud-storage-write-metadata", code=1).err
    )
    do("update subscription packing --cloud-storage-output-format avro --cloud-storage-write-metadata")
    do("update subscription packing --cloud-storage-output-format AVRO --cloud-storage-file-prefix a/")
    config = shown()["cloudStorageConfig"]
    assert (config["maxBytes"], config["avroConfig"]) == ("2048", {"writeMetadata": True})
    do("update subscription packing --cloud-storage-output-format text")
    del config["avroConfig"]
    assert shown()["cloudStorageConfig"] == config | {"textConfig": {}}


@pytest.mark.parametrize(
    ("line", "cause", "code"),
    [
        ("update subscription packing", "Say what to change", 1),
        ("update subscription packing --message-filter x", "not mutable", 1),
        ("update subscription packing --max-delivery-attempts 9", "needs --dead-letter-topic", 1),
        ("update subscription packing --clear-retry-policy --min-retry-delay 1", "do not go together", 1),
        ("update subscription packing --ack-deadline 20 --min-retry-delay soon", "--min-retry-delay", 2),
        ("update subscription packing --update-labels a", "KEY=VALUE", 2),
        ("update subscription packing --message-transforms-file none.yaml", "Cannot read none.yaml", 1),
        ("create subscription mail", "--topic", 2),
        ("create subscription mail --topic ''", "--topic", 2),
        ("create subscription shop/mail --topic order", "not found", 1),
        ("create topic projects/shop/subscriptions/mail", "not the name of a topic", 1),
        ("create topic shop/topics/mail", "PROJECT/ID", 1),
        ("create lite-topic shop/clicks", "--location", 1),
        ("delete subscription packing pakcing", "Did you mean shop/packing?", 1),
        ("delete subscription packing --project other", "no subscription", 1),
        ("purge packing mail", "Name one subscription", 1),
        ("seek packing", "exactly one of --time and --snapshot", 1),
        ("seek packing --time -1m --snapshot before", "exactly one", 1),
        ("seek packing --time 10m", "-10m from now", 1),
    ],
)
def test_bad_input_is_named_and_changes_nothing(pubsim, do, shown, line, cause, code):
    do("create subscription packing --topic orders")
    pubsim.publish("orders", "boots")
    before = shown(), do("ls").out
    assert cause in do(line, code=code).err
    assert (shown(), do("ls").out) == before


def test_a_bare_id_needs_a_project_once_there_are_two(do, shown):
    assert "projects/shop/topics/refunds" in do("create topic refunds").out
    do("create topic orders --project other")
    assert "PROJECT/mail" in do("create topic mail", code=1).err
    do("create subscription packing --topic other/orders")
    do("create subscription shop/mail --topic orders --topic-project other")
    assert shown()["name"] == "projects/other/subscriptions/packing"
    assert shown("subscription mail")["topic"] == "projects/other/topics/orders"


def test_a_refused_name_does_not_stop_the_others(do):
    result = do("create topic orders refunds", code=1)
    assert "already exists" in result.err
    assert result.out == "Created projects/shop/topics/refunds.\n"


def test_a_schema_and_a_topic_that_uses_it(do, shown, tmp_path):
    (tmp_path / "order.avsc").write_text(json.dumps(AVRO), "utf-16")
    (tmp_path / "steps.yaml").write_text(
        "- javascriptUdf: {functionName: f, code: 'function f(m) {return m}'}"
    )
    do("create schema order --type avro --definition-file", tmp_path / "order.avsc")
    first = shown("schema order")
    assert json.loads(first["definition"]) == AVRO
    wider = AVRO | {"fields": [*AVRO["fields"], {"name": "size", "type": "int", "default": 0}]}
    do("update schema order --definition", json.dumps(wider))
    assert json.loads(shown("schema order")["definition"]) == wider
    do("update topic orders --schema order --message-encoding json --message-retention-duration 1h")
    do(
        f"update topic orders --last-revision-id {first['revisionId']}",
        "--message-transforms-file",
        tmp_path / "steps.yaml",
    )
    topic = shown("topic orders")
    assert topic["messageTransforms"][0]["javascriptUdf"]["functionName"] == "f"
    assert topic["schemaSettings"] == {
        "schema": "projects/shop/schemas/order",
        "encoding": "JSON",
        "lastRevisionId": first["revisionId"],
    }
    do(
        "update topic orders --clear-schema-settings --clear-message-retention-duration",
        "--clear-message-transforms",
    )
    assert shown("topic orders") == {"name": "projects/shop/topics/orders"}
    do("delete schema order")
    do("describe schema order", code=1)


def test_delete_says_what_went(pubsim, do):
    do("create subscription packing mail --topic orders")
    pubsim.publish_many("orders", ["boots", "clogs"])
    assert do("delete subscription packing").out == f"Deleted {PACKING} and its 2 unacknowledged messages.\n"
    assert "leaving 1 subscription without a topic" in do("delete topic orders").out
    assert json.loads(do("delete subscription mail --json").out)["dropped"] == 2
    assert do("ls").rows[1:] == [["shop/dead", "-"]]


def test_pull_leases_or_acknowledges(pubsim, do):
    do("create subscription packing --topic orders --enable-message-ordering")
    ids = pubsim.publish_many("orders", map(str, range(2500)), "ann", kind="shoe")
    leased = do("pull packing")
    assert (leased.rows[0][1:], len(leased.rows)) == ([ids[0], "0", "[kind=shoe]", "(key", "ann)"], 1)
    assert pubsim.peek("packing", limit=1)[0].state == "leased"
    pubsim.clock.advance(11)
    assert do("pull subscription shop/packing --ack --limit 2").err == "Acknowledged 2 messages.\n"
    rest = json.loads(do("pull packing --auto-ack -n 0 --json").out)["messages"]
    assert [message["messageId"] for message in rest] == ids[2:]
    assert json.loads(do("pull packing --json").out) == {"messages": []}
    assert pubsim.peek("packing") == []


def test_pull_acknowledges_nothing_that_it_could_not_print(pubsim, do):
    do("create subscription packing --topic orders")
    pubsim.publish("orders", "boots")
    command = [sys.executable, "-m", "pubsim", "pull", "packing", "--ack"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        process.stdout.close()
    assert (process.returncode, len(pubsim.peek("packing"))) == (141, 1)


def test_purge_and_seek_count_what_they_move(pubsim, do, shown):
    do("create subscription packing --topic orders --retain-acked-messages")
    pubsim.publish("orders", "old")
    do("create snapshot before --subscription packing --labels a=1")
    do("update snapshot before --update-labels b=2")
    assert shown("snapshot shop/before")["labels"] == {"a": "1", "b": "2"}
    pubsim.clock.advance(3600)
    pubsim.publish_many("orders", ["new", "newer"])
    assert do("purge subscription packing").out == f"Purged 3 messages from {PACKING}.\n"
    pubsim.publish("orders", "newest")
    assert do("seek packing --time -10m").out.endswith(": 0 messages dropped, 2 brought back, 1 kept.\n")
    effect = json.loads(do("seek subscription packing --snapshot before --json").out)
    assert effect == {"name": PACKING, "dropped": 0, "restored": 1, "kept": 3}
    assert [message.text for message in pubsim.peek("packing")] == ["old", "new", "newer", "newest"]
    assert "4 messages dropped" in do("seek packing --time 2200-01-01T00:00:00+02:00").out
    do("delete snapshot before")
    do("seek packing --snapshot before", code=1)


def test_redrive(pubsim, do):
    do("create subscription packing --topic orders --dead-letter-topic dead")
    do("create subscription morgue --topic dead")
    pubsim.publish_many("orders", ["boots", "clogs", "mules"])
    for _ in range(5):
        pubsim.nack(*pubsim.pull("packing"))
    pubsim.wait_for_messages("morgue", 3)
    assert do("redrive morgue --search clogs").out == "Sent 1 message back to shop/packing.\n"
    assert json.loads(do("redrive subscription morgue --json").out)["sent"] == {PACKING: 2}
    assert [message.text for message in pubsim.peek("packing")] == ["clogs", "boots", "mules"]
    assert do("redrive morgue").out == "Sent 0 messages back.\n"
    assert do("redrive packing", code=1).out.startswith("Left 3 messages: ")


def test_lite(do, shown):
    lite = "projects/shop/locations/us-central1-a"
    do("create lite-reservation shared --location us-central1 --throughput-capacity 8")
    do("create lite-topic orders --location us-central1-a --partitions 2 --message-retention-period 1d")
    do("update lite-topic orders --per-partition-bytes 40GiB --throughput-reservation shared")
    topic = shown("lite-topic orders")
    assert topic["retentionConfig"] == {"perPartitionBytes": str(40 << 30), "period": "86400s"}
    assert topic["partitionConfig"]["count"] == "2"
    assert topic["reservationConfig"]["throughputReservation"].endswith("us-central1/reservations/shared")
    assert shown("topic orders") == {"name": "projects/shop/topics/orders"}
    do(f"publish {lite}/topics/orders boots")
    do("create lite-subscription late --topic orders")
    do("create lite-subscription audit --topic orders --starting-offset beginning")
    assert "Purged 0 messages" in do("purge late").out
    assert "Purged 1 message " in do("purge lite-subscription audit").out
    assert "1 brought back" in do("seek audit --starting-offset beginning").out
    assert "1 kept" in do("seek audit --time -1h").out
    assert "only a Lite client" in do("pull audit", code=1).err
    do("create subscription packing --topic orders")
    assert "update lite-subscription" in do("update subscription packing audit --ack-deadline 20", code=1).err
    assert shown()["ackDeadlineSeconds"] == 10
    do("create lite-subscription copy --topic orders --export-pubsub-topic orders")
    do("update lite-subscription copy --export-desired-state paused")
    export = shown("subscription copy")["exportConfig"]
    assert (export["desiredState"], export["pubsubConfig"]["topic"]) == (
        "PAUSED",
        "projects/shop/topics/orders",
    )
    assert "its 1 unacknowledged message" in do("delete subscription audit").out
    assert f"{lite}/topics/orders, leaving 2 subscriptions" in do("delete lite-topic orders").out


def test_the_manuals_example(pubsim, cli):
    manual = (Path(__file__).parents[3] / "docs/reference/cli.md").read_text()
    example = manual.partition("## Changing things\n\n```sh\n")[2].partition("```")[0]
    printed = "".join(cli(*shlex.split(line, comments=True)[1:]).out for line in example.splitlines())
    assert "1 brought back" in printed and "Purged 1 message" in printed


def test_other_commands_do_not_load_the_tables(pubsim):
    script = "import sys; from pubsim.cli.app import run; run(['ls']); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "pubsim.cli.app" in loaded and "pubsim.cli.resources.kinds" not in loaded
