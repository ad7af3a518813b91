from itertools import islice, pairwise

import pytest
from prometheus_client.parser import text_string_to_metric_families

from pubsim.control.metrics import METRICS, prometheus
from pubsim.control.metrics.prometheus import exposition
from pubsim.core.errors import InvalidArgument
from pubsim.wire.stamps import STAMP_BYTES
from tests.support.lite import REGION, LiteApi, delivered

TEN_MINUTES = {"seconds": 600}


@pytest.fixture
def api():
    return LiteApi()


def parse(text):
    return [sample for family in text_string_to_metric_families(text.decode()) for sample in family.samples]


def scrape(api):
    return parse(b"".join(exposition(api.cloud)))


def value(api, name, **labels):
    (found,) = (s.value for s in scrape(api) if s.name == name and labels.items() <= s.labels.items())
    return found


def of_subscription(api, name, subscription="packing", **labels):
    return value(api, f"pubsub_subscription_{name}", subscription_id=subscription, **labels)


def test_gauges_follow_the_backlog_and_the_clock(api):
    subscription = api.subscription(topic := api.topic(), ack_deadline_seconds=600)
    api.publish(topic, "a")
    api.advance(30)
    api.publish(topic, "b", "c")
    first, _ = api.pull(subscription, 2)
    api.advance(12)
    (sample,) = (s for s in scrape(api) if s.name == "pubsub_subscription_num_undelivered_messages")
    assert (sample.labels, sample.value) == ({"project_id": "shop", "subscription_id": "packing"}, 3)
    assert of_subscription(api, "oldest_unacked_message_age") == 42
    assert of_subscription(api, "num_outstanding_messages") == 2
    api.ack(subscription, first)
    assert of_subscription(api, "oldest_unacked_message_age_by_region", region="us-central1") == 12
    assert of_subscription(api, "backlog_bytes") == 2 * (len(first.message.data) + 2 + STAMP_BYTES)
    assert value(api, "pubsub_topic_num_unacked_messages_by_region", region="us-central1") == 2


def test_counts_of_deliveries(api):
    policy = {"dead_letter_topic": api.topic("dead"), "max_delivery_attempts": 5}
    subscription = api.subscription(topic := api.topic(), filter="attributes:kind", dead_letter_policy=policy)
    api.publish(topic, "filtered")
    api.publish(topic, "good", "bad", kind="x")
    good, bad = api.pull(subscription)
    api.ack(subscription, good)
    api.extend(subscription, 20, bad)
    api.advance(21)
    for _ in range(4):
        api.nack(subscription, *api.pull(subscription))
    assert of_subscription(api, "sent_message_count", delivery_type="pull") == 6
    assert of_subscription(api, "ack_message_count", delivery_type="pull") == 1
    assert of_subscription(api, "ack_message_count", delivery_type="filter") == 1
    assert of_subscription(api, "pull_request_count", response_code="success") == 5
    assert of_subscription(api, "nack_requests") == 4
    for name in ("expired_ack_deadlines", "dead_letter_message", "mod_ack_deadline_message"):
        assert of_subscription(api, f"{name}_count") == 1
    assert of_subscription(api, "byte_cost", operation_type="pull") == 5 * 1000 + len("filtered") + 36


def test_publishes_by_response_and_size(api):
    topic = api.topic()
    api.publish(topic, "a", "b" * 500)
    with pytest.raises(InvalidArgument):
        api.publish(topic, "")
    assert value(api, "pubsub_topic_send_request_count", response_class="success") == 1
    assert value(api, "pubsub_topic_send_request_count", response_code="invalid_argument") == 1
    assert value(api, "pubsub_topic_send_message_operation_count") == 2
    buckets = [value(api, "pubsub_topic_message_sizes_bucket", le=le) for le in ("64", "256", "1024", "+Inf")]
    assert buckets == [1, 1, 2, 2]
    assert value(api, "pubsub_topic_send_request_latencies_count") == 2


def test_retained_messages_and_snapshots(api):
    topic = api.topic(message_retention_duration=TEN_MINUTES)
    subscription = api.subscription(topic, retain_acked_messages=True)
    api.publish(topic, "a", "b", "c")
    api.ack(subscription, *api.pull(subscription, 1))
    api.call("CreateSnapshot", name="projects/shop/snapshots/before", subscription=subscription)
    api.publish(topic, "d")
    assert value(api, "pubsub_topic_num_retained_messages") == 4
    assert of_subscription(api, "num_retained_acked_messages") == 1
    api.advance(601)
    assert value(api, "pubsub_topic_retained_bytes") == 0
    assert value(api, "pubsub_snapshot_num_messages", snapshot_id="before") == 3
    assert value(api, "pubsub_snapshot_oldest_message_age") == 601


def test_the_health_score_recovers_after_ten_minutes(api):
    subscription = api.subscription(topic := api.topic())
    api.publish(topic, "a")
    api.nack(subscription, *api.pull(subscription))

    def score(criterion):
        return of_subscription(api, "delivery_latency_health_score", criteria=criterion)

    assert (score("nack_requests"), score("utilization"), score("seek_requests")) == (0, 0, 1)
    api.advance(600)
    api.stream(subscription)
    assert (score("nack_requests"), score("utilization")) == (1, 1)
    assert of_subscription(api, "open_streaming_pulls") == 1


def test_lite_partitions_cursors_and_reservations(api):
    topic = api.lite_topic(parent=REGION, partitions=2, reservation=api.reservation(8))
    subscription = api.lite_subscription(topic)
    api.lite_subscription(
        topic, "copy", export_config={"desired_state": "PAUSED", "pubsub_config": {"topic": api.topic()}}
    )
    api.append(topic, "a", "b", "c", partition=1)
    assert len(delivered(api.reader(subscription, 1))) == 3
    api.commit(subscription, 1, partition=1)
    api.advance(5)
    where = {"project_id": "shop", "location": "us-central1", "partition": "1"}
    assert value(api, "pubsublite_topic_publish_message_count", topic_id="events", **where) == 3
    assert value(api, "pubsublite_topic_publish_message_count", partition="0") == 0
    assert value(api, "pubsublite_topic_flow_control_status", state="NOT_FLOW_CONTROLLED", **where) == 1
    assert value(api, "pubsublite_subscription_export_status", status="PAUSED", **where) == 1
    where["subscription_id"] = "audit"
    assert value(api, "pubsublite_subscription_backlog_message_count", **where) == 2
    assert value(api, "pubsublite_subscription_sent_message_count", **where) == 3
    assert value(api, "pubsublite_subscription_oldest_unacked_message_age", **where) == 5
    assert value(api, "pubsublite_reservation_throughput_capacity_limit", reservation_id="pool") == 8
    assert value(api, "pubsublite_reservation_throughput_capacity_usage", kind="REGIONAL_PUBLISH") > 0


def test_series_go_with_their_resource(api):
    subscription = api.subscription(topic := api.topic())
    api.lite_subscription(api.lite_topic())
    api.publish(topic, "a")
    api.call("DeleteSubscription", subscription=subscription)
    assert not [sample for sample in scrape(api) if sample.name.startswith("pubsub_subscription")]
    api.cloud.reset()
    assert scrape(api) == []


@pytest.mark.parametrize("pieces_before", range(0, 64, 4))
def test_a_reset_in_the_middle_of_a_scrape_is_harmless(api, pieces_before):
    api.subscription(topic := api.topic())
    api.lite_subscription(api.lite_topic())
    api.publish(topic, "a")
    pieces = exposition(api.cloud)
    text = b"".join(islice(pieces, pieces_before))
    api.cloud.reset()
    text += b"".join(pieces)
    assert all(sample.value >= 0 for sample in parse(text))
    assert scrape(api) == []


def test_a_family_in_many_pieces_has_one_header(api):
    topic = api.topic()
    for number in range(250):
        api.subscription(topic, f"reader-{number}")
    text = b"".join(exposition(api.cloud)).decode()
    assert text.count("# TYPE pubsub_subscription_delivery_latency_health_score ") == 1
    assert text.count("pubsub_subscription_delivery_latency_health_score{") == 1250


def test_a_scrape_can_pause_among_resources_that_have_no_samples(api, monkeypatch):
    for number in range(500):
        api.topic(f"idle-{number}")
    read, lines = [], prometheus._lines
    monkeypatch.setattr(prometheus, "_lines", lambda *given: read.append(given) or lines(*given))
    read_so_far = [len(read) for _ in exposition(api.cloud)]
    assert 0 < max(after - before for before, after in pairwise(read_so_far)) <= 200


def test_odd_names_stay_label_values(api):
    api.call("CreateTopic", name='projects/a"b\\c}/topics/x%y+z')
    assert value(api, "pubsub_topic_retained_bytes", project_id='a"b\\c}', topic_id="x%y+z") == 0


def test_no_two_metrics_share_a_name():
    assert len({metric.prometheus_name for metric in METRICS}) == len(METRICS)
