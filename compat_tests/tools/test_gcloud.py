import base64
import json

TOPIC = "projects/shop/topics/orders"
SUBSCRIPTION = "projects/shop/subscriptions/packing"


def create(server, **settings):
    server.request("PUT", f"/v1/{TOPIC}", {})
    server.request("PUT", f"/v1/{SUBSCRIPTION}", {"topic": TOPIC, **settings})


def names(resources):
    return [resource["name"] for resource in resources]


def text_of(message):
    return base64.b64decode(message["data"]).decode()


def test_topics(gcloud):
    gcloud("topics create orders refunds --labels=team=a --message-retention-duration=1d")
    assert "already exists" in gcloud("topics create orders", fails=True)
    gcloud(
        "topics update orders --update-labels=tier=gold --clear-message-retention-duration",
        "--message-storage-policy-allowed-regions=europe-west1",
    )
    gcloud("topics delete refunds")
    [topic] = gcloud("topics list --page-size=1")
    assert topic["labels"] == {"team": "a", "tier": "gold"}
    assert topic["messageStoragePolicy"] == {"allowedPersistenceRegions": ["europe-west1"]}
    assert "messageRetentionDuration" not in topic
    assert "NOT_FOUND" in gcloud("topics describe refunds", fails=True)


def test_subscriptions(server, gcloud):
    for topic in ("orders", "dead"):
        server.request("PUT", f"/v1/projects/shop/topics/{topic}", {})
    gcloud(
        "subscriptions create packing --topic=orders --ack-deadline=30 --enable-message-ordering",
        "--dead-letter-topic=dead",
        "--min-retry-delay=5s",
        "--expiration-period=never",
        '--message-filter=attributes.kind = "shoe"',
    )
    gcloud("subscriptions update packing --clear-retry-policy --retain-acked-messages --update-labels=team=a")
    gcloud("subscriptions modify-push-config packing --push-endpoint", f"{server.url}/push")
    [found] = gcloud("subscriptions list")
    assert found["deadLetterPolicy"] == {
        "deadLetterTopic": "projects/shop/topics/dead",
        "maxDeliveryAttempts": 5,
    }
    assert (found["ackDeadlineSeconds"], found["retainAckedMessages"], found["labels"]) == (
        30,
        True,
        {"team": "a"},
    )
    assert (found["expirationPolicy"], found["pushConfig"]["pushEndpoint"]) == ({}, f"{server.url}/push")
    assert "retryPolicy" not in found

    assert gcloud("topics list-subscriptions orders") == [SUBSCRIPTION]
    gcloud("topics detach-subscription packing")
    assert gcloud("subscriptions describe packing")["detached"]
    gcloud("subscriptions delete packing")
    assert server.request("GET", "/v1/projects/shop/subscriptions") == {}


def test_pull_ack_snapshot_and_seek(server, gcloud):
    create(server, ackDeadlineSeconds=600, enableExactlyOnceDelivery=True)
    gcloud("snapshots create start --subscription=packing")
    published = gcloud("topics publish orders --message=héllo --attribute=kind=shoe --ordering-key=a")
    [first] = gcloud("subscriptions pull packing")
    assert [first["message"]["messageId"]] == published["messageIds"]
    assert (text_of(first["message"]), first["message"]["attributes"]) == ("héllo", {"kind": "shoe"})

    gcloud("subscriptions modify-message-ack-deadline packing --ack-deadline=0 --ack-ids", first["ackId"])
    [second] = server.request("POST", f"/v1/{SUBSCRIPTION}:pull", {"maxMessages": 1})["receivedMessages"]
    refused = gcloud("subscriptions ack packing --ack-ids", f"{first['ackId']},{second['ackId']}", text=True)
    assert "PERMANENT_FAILURE_INVALID_ACK_ID" in refused
    assert first["ackId"] in refused
    assert second["ackId"] not in refused

    assert names(gcloud("snapshots list")) == ["projects/shop/snapshots/start"]
    gcloud("subscriptions seek packing --snapshot=start")
    [replayed] = gcloud("subscriptions pull packing --auto-ack")
    assert (text_of(replayed["message"]), replayed["ackStatus"]) == ("héllo", "SUCCESS")
    gcloud("snapshots delete start")
    assert server.request("GET", f"/v1/{TOPIC}/snapshots") == {}


def test_schemas(gcloud):
    def avro(*fields):
        return [
            "--type=avro",
            "--definition",
            json.dumps({"type": "record", "name": "Order", "fields": fields}),
        ]

    quantity, note = {"name": "quantity", "type": "int"}, {"name": "note", "type": "string", "default": ""}
    first = gcloud("schemas create order", *avro(quantity))
    second = gcloud("schemas commit order", *avro(quantity, note))
    gcloud("schemas rollback order --revision-id", first["revisionId"])
    gcloud(f"schemas delete-revision order@{second['revisionId']}")
    newest, oldest = gcloud("schemas list-revisions order --view=full")
    assert (newest["definition"], oldest["revisionId"]) == (first["definition"], first["revisionId"])

    gcloud("topics create orders --schema=order --message-encoding=json")
    gcloud("topics publish orders --message", '{"quantity": 2}')
    validate = "schemas validate-message --schema-name=order --message-encoding=json --message"
    assert "INVALID_ARGUMENT" in gcloud(validate, '{"quantity": "many"}', fails=True)
    gcloud(
        "schemas validate-schema --type=protocol-buffer --definition", 'syntax = "proto3"; message Order {}'
    )


def test_iam(server, gcloud):
    create(server)
    member = "serviceAccount:packer@shop.iam.gserviceaccount.com"
    gcloud("topics add-iam-policy-binding orders --role=roles/pubsub.publisher --member", member)
    policy = gcloud("topics get-iam-policy orders")
    assert policy["bindings"] == [{"role": "roles/pubsub.publisher", "members": [member]}]

    binding = f"-iam-policy-binding packing --role=roles/pubsub.subscriber --member={member}"
    assert gcloud(f"subscriptions add{binding}")["bindings"][0]["members"] == [member]
    assert "bindings" not in gcloud(f"subscriptions remove{binding}")


def test_message_transforms(server, gcloud, tmp_path):
    code = "function shout(message) { message.data = message.data.toUpperCase(); return message; }"
    transform = {"javascriptUdf": {"functionName": "shout", "code": code}}
    one, several = tmp_path / "one.json", tmp_path / "several.json"
    one.write_text(json.dumps(transform))
    several.write_text(json.dumps([transform]))

    gcloud("message-transforms validate --message-transform-file", one)
    gcloud("topics create orders --message-transforms-file", several)
    [tested] = gcloud("message-transforms test --topic=orders --message=quiet")
    assert tested["data"] == "QUIET"
    gcloud("topics update orders --clear-message-transforms")
    assert "messageTransforms" not in server.request("GET", f"/v1/{TOPIC}")
