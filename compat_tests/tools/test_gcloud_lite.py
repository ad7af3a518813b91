ZONE = "--location=us-central1-a"
REGION = "--location=us-central1"


def test_reservations_topics_and_subscriptions(gcloud):
    gcloud(f"lite-reservations create shared {REGION} --throughput-capacity=8")
    gcloud(f"lite-reservations update shared {REGION} --throughput-capacity=16")
    [reservation] = gcloud(f"lite-reservations list {REGION}")
    assert reservation["throughputCapacity"] == "16"

    gcloud(
        f"lite-topics create orders {REGION} --partitions=1 --per-partition-bytes=30GiB",
        "--throughput-reservation=shared",
    )
    gcloud(f"lite-topics update orders {REGION} --partitions=3 --message-retention-period=2d")
    topic = gcloud(f"lite-topics describe orders {REGION}")
    assert (topic["partitionConfig"]["count"], topic["retentionConfig"]["period"]) == ("3", "172800s")
    assert topic["reservationConfig"]["throughputReservation"] == reservation["name"]
    assert gcloud(f"lite-reservations list-topics shared {REGION}") == [topic["name"]]
    assert "FAILED_PRECONDITION" in gcloud(f"lite-reservations delete shared {REGION}", fails=True)

    gcloud(f"lite-subscriptions create packing {REGION} --topic=orders")
    gcloud(f"lite-subscriptions update packing {REGION} --delivery-requirement=deliver-after-stored")
    [subscription] = gcloud(f"lite-subscriptions list {REGION}")
    assert subscription["deliveryConfig"] == {"deliveryRequirement": "DELIVER_AFTER_STORED"}
    assert gcloud(f"lite-topics list-subscriptions orders {REGION}") == [subscription["name"]]

    gcloud(f"lite-subscriptions delete packing {REGION}")
    gcloud(f"lite-topics delete orders {REGION}")
    gcloud(f"lite-reservations delete shared {REGION}")


def test_publish_subscribe_and_seek(gcloud):
    gcloud(f"lite-topics create orders {ZONE} --partitions=1 --per-partition-bytes=30GiB")
    gcloud(f"lite-subscriptions create packing {ZONE} --topic=orders")
    for text in ("first", "second"):
        gcloud(f"lite-topics publish orders {ZONE} --message={text} --ordering-key=a")
    subscribe = f"lite-subscriptions subscribe packing {ZONE} --num-messages=1"

    gcloud(f"lite-subscriptions ack-up-to packing {ZONE} --partition=0 --offset=0")
    assert "Partition: 0, Offset: 1" in gcloud(subscribe, text=True)

    gcloud(f"lite-subscriptions seek packing {ZONE} --starting-offset=beginning --async")
    [pending] = gcloud(f"lite-operations list {ZONE} --subscription=packing --done=false")
    assert "Partition: 0, Offset: 0" in gcloud(subscribe, text=True)
    assert gcloud("lite-operations describe", pending["name"])["done"]


def test_export_subscription(server, gcloud):
    server.request("PUT", "/v1/projects/shop/topics/exported", {})
    server.request(
        "PUT", "/v1/projects/shop/subscriptions/reader", {"topic": "projects/shop/topics/exported"}
    )
    gcloud(f"lite-topics create orders {ZONE} --partitions=1 --per-partition-bytes=30GiB")
    gcloud(f"lite-topics publish orders {ZONE} --message=moved --ordering-key=a")
    # With a time, gcloud creates it paused, seeks, and then activates it.
    gcloud(
        f"lite-subscriptions create export {ZONE} --topic=orders --export-pubsub-topic=exported",
        "--publish-time=2020-01-01T00:00:00Z",
    )
    [received] = gcloud("subscriptions pull reader")
    assert received["message"]["orderingKey"] == "a"
    assert gcloud(f"lite-subscriptions describe export {ZONE}")["exportConfig"]["currentState"] == "ACTIVE"
