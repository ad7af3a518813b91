from itertools import pairwise

import pytest
from pydantic import ValidationError

from pubsim.control.alerts.policy import AlertPolicy
from pubsim.control.alerts.service import Alerts
from pubsim.control.alerts.watch import Watch
from pubsim.core import times
from pubsim.core.errors import AlreadyExists, NotFound
from tests.support.api import START_NS
from tests.support.lite import ZONE, LiteApi
from tests.support.manual_disk import ManualDisk

BACKLOG = "subscription/num_undelivered_messages"
AGE = "subscription/oldest_unacked_message_age"
TOPIC, PACKING = "projects/shop/topics/orders", "projects/shop/subscriptions/packing"
DAY = 86400


class Watched(LiteApi):
    def __init__(self):
        super().__init__()
        self.alerts = Alerts(self.cloud)
        self.subscription(self.topic())

    def watch(self, metric, threshold=0, **fields):
        self.alerts.add(AlertPolicy(**{"name": "policy", "metric": metric, "threshold": threshold, **fields}))

    def incidents(self):
        list(self.alerts.sampling())
        return self.alerts.incidents()

    def spells(self):
        """Each incident's opening and closing, in seconds from the start, the oldest first."""
        return [
            tuple(at and (at - START_NS) / times.SECOND for at in (incident.opened_ns, incident.closed_ns))
            for incident in reversed(self.incidents())
        ]


@pytest.fixture
def api():
    return Watched()


def test_a_threshold_must_be_passed_for_the_whole_duration(api):
    api.watch(BACKLOG, 1, duration_seconds=300)
    api.publish(TOPIC, "a")
    api.advance(1000)
    api.publish(TOPIC, "b")
    api.advance(299)
    assert api.spells() == []
    api.advance(1)
    assert api.spells() == [(1300, None)]
    api.ack(PACKING, *api.pull(PACKING, 1))
    assert api.spells() == [(1300, 1300)]


def test_a_dip_starts_the_duration_again(api):
    api.watch(BACKLOG, duration_seconds=300)
    api.publish(TOPIC, "a")
    api.advance(200)
    api.ack(PACKING, *api.pull(PACKING))
    api.advance(1)
    api.publish(TOPIC, "b")
    api.advance(400)
    assert api.spells() == [(501, None)]


def test_one_jump_opens_and_closes_at_the_right_moments(api):
    api.watch(AGE, 300, duration_seconds=60)
    api.publish(TOPIC, "a")
    api.advance(20 * DAY)
    assert api.spells() == [(360, 7 * DAY)]


def test_the_log_tells_without_anyone_asking(api, caplog):
    api.watch(AGE, 5, name="Stuck")
    api.publish(TOPIC, "a")
    api.wait(7)
    assert caplog.messages == [f"Alert opened: Stuck, on {PACKING}: {AGE} is above 5."]
    api.clock.freeze()
    api.ack(PACKING, *api.pull(PACKING))
    api.wait(1)
    assert caplog.messages[1:] == [f"Alert closed: Stuck, on {PACKING}."]


def test_a_count_is_judged_by_its_growth_in_the_window(api):
    api.publish(TOPIC, "before the policy")
    api.watch("topic/send_message_operation_count", 1, window_seconds=100)
    api.publish(TOPIC, "a")
    api.advance(40)
    assert api.spells() == []
    api.publish(TOPIC, "b")
    api.advance(DAY)
    assert api.spells() == [(40, 100)]


def test_a_dead_letter_in_the_middle_of_a_jump(api):
    policy = {"dead_letter_topic": api.topic("dead"), "max_delivery_attempts": 5}
    fragile = api.subscription(TOPIC, "fragile", dead_letter_policy=policy)
    api.watch("subscription/dead_letter_message_count")
    api.publish(TOPIC, "a")
    for _ in range(4):
        api.nack(fragile, *api.pull(fragile))
    api.pull(fragile)
    api.advance(3600)
    assert api.spells() == [(10, 70)]


def test_a_count_starts_over_with_a_resource_of_the_same_name(api):
    api.publish(TOPIC, "a", "b")
    api.watch("topic/send_message_operation_count")
    api.call("DeleteTopic", topic=TOPIC)
    api.publish(api.topic(), "c")
    assert [incident.value for incident in api.incidents()] == [1]


def test_below_and_labels(api):
    api.watch(
        "subscription/delivery_latency_health_score",
        1,
        comparison="below",
        labels={"criteria": "nack_requests"},
    )
    api.publish(TOPIC, "a")
    assert api.spells() == []
    api.nack(PACKING, *api.pull(PACKING))
    api.advance(600)
    assert api.spells() == [(0, 600)]


@pytest.mark.parametrize(
    ("scope", "count"),
    [("*", 2), ("mail", 1), ("*/mail", 1), (PACKING, 1), ("projects/shop/*/p*", 1), ("projects/x/*", 0)],
)
def test_scope(api, scope, count):
    api.subscription(TOPIC, "mail")
    api.watch(BACKLOG, resource=scope)
    api.publish(TOPIC, "a")
    assert len(api.spells()) == count


def test_lite_is_judged_by_partition(api):
    api.lite_subscription(topic := api.lite_topic(partitions=2))
    api.watch("pubsublite_subscription_backlog_message_count", resource="projects/shop/*")
    api.append(topic, "a", partition=1)
    (incident,) = api.incidents()
    assert (incident.resource, incident.labels["partition"]) == (f"{ZONE}/subscriptions/audit", "1")


@pytest.mark.parametrize(
    "end",
    [
        lambda api: api.call("DeleteSubscription", subscription=PACKING),
        lambda api: api.alerts.remove("policy"),
    ],
)
def test_an_incident_closes_with_its_resource_or_policy(api, end):
    api.publish(TOPIC, "a")
    api.watch(BACKLOG)
    api.advance(5)
    end(api)
    assert api.spells() == [(0, 5)]


def test_reset(api):
    api.publish(TOPIC, "a")
    api.watch(BACKLOG)
    api.cloud.reset("other")
    assert api.spells() == [(0, None)]
    api.cloud.reset("shop")
    assert (api.spells(), len(api.alerts.policies)) == ([], 1)
    api.subscription(api.topic())
    api.publish(TOPIC, "a")
    api.advance(5)
    api.cloud.reset()
    assert (api.spells(), api.alerts.policies) == ([], [])


def test_no_timer_runs_without_a_policy(api):
    api.watch(BACKLOG)
    api.alerts.remove("policy")
    api.advance(5)
    assert api.cloud.runtime.wall_clock.timer_count == 0


def test_a_long_busy_jump_takes_few_samples(api, monkeypatch):
    for second in range(0, 30 * DAY, 120):
        api.clock.call_later(second * times.SECOND, lambda: None)
    api.watch(AGE, 1)
    samples, sample = [], Watch.sample
    monkeypatch.setattr(Watch, "sample", lambda *arguments: samples.append(arguments) or sample(*arguments))
    api.advance(30 * DAY)
    assert 2 < len(samples) < 300


def test_calls_get_a_turn_after_each_policy(api, monkeypatch):
    for number in range(5):
        api.watch(BACKLOG, name=f"policy {number}")
    samples, sample = [], Watch.sample
    monkeypatch.setattr(Watch, "sample", lambda *arguments: samples.append(arguments) or sample(*arguments))
    totals = [len(samples) for _ in api.clock.advancing(times.MINUTE)]
    # The first step of a jump comes before its first timer.
    assert totals[0] <= 2 and totals[-1] >= 10
    for _ in range(5):
        api.real_time_ns += times.SECOND
        api.cloud.runtime.wall_clock.run_due()
        totals.append(len(samples))
    assert max(after - before for before, after in pairwise(totals)) == 1


def test_a_read_during_a_sample_sees_the_present_and_is_not_undone(api):
    api.lite_subscription(topic := api.lite_topic())
    for name in "ab":
        api.watch("pubsublite_subscription_backlog_message_count", name=name)
    under_way = api.alerts.sampling()
    next(under_way)
    api.append(topic, "a")
    assert api.spells() == [(0, None)] * 2
    list(under_way)
    assert [incident.closed_ns for incident in api.alerts.incidents()] == [None] * 2


def test_policy_names(api):
    api.watch(BACKLOG)
    with pytest.raises(AlreadyExists):
        api.watch(AGE)
    with pytest.raises(NotFound):
        api.alerts.remove("another")


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"metric": "subscription/undelivered_messages"}, f"did you mean {BACKLOG}"),
        ({"metric": "topic/message_sizes"}, "is a distribution"),
        ({"labels": {"region": "x"}}, "has no label 'region'"),
        ({"windowSeconds": 5}, "is a gauge"),
        ({"resource": "shop/packing"}, "a full name"),
        ({"resource": "projects/shop"}, "a full name"),
        ({"resource": "projects/*/topics/orders"}, "a full name"),
        ({"resource": f"{ZONE}/subscriptions/*"}, "a full name"),
        ({"metric": "pubsublite_subscription_backlog_message_count", "resource": PACKING}, "locations"),
        ({"name": "two\nlines"}, "control characters"),
        ({"name": ".."}, "no URL"),
        ({"name": "."}, "no URL"),
        ({"threshold": float("nan")}, "threshold"),
        ({"duration": 5}, "duration"),
    ],
)
def test_a_policy_that_could_not_work_is_refused(fields, words):
    with pytest.raises(ValidationError, match=words):
        AlertPolicy.model_validate({"name": "policy", "metric": BACKLOG, "threshold": 0, **fields})


def test_policies_survive_a_restart_and_watch_what_is_stored():
    disk = ManualDisk()
    api = LiteApi(disk.open_journal())
    alerts = Alerts(api.cloud)
    kept = AlertPolicy(name="kept", metric=BACKLOG, threshold=0, resource="pack*")
    for policy in (kept, AlertPolicy(name="removed", metric=AGE, threshold=0)):
        alerts.add(policy)
    alerts.remove("removed")
    api.call("CreateTopic", name=TOPIC)
    api.call("CreateSubscription", name=PACKING, topic=TOPIC)
    api.call("Publish", topic=TOPIC, messages=[{"data": b"a"}])
    disk.settle()
    alerts = Alerts(LiteApi(disk.open_journal()).cloud)
    assert alerts.policies == [kept]
    assert [(incident.policy, incident.resource) for incident in alerts.incidents()] == [("kept", PACKING)]
