import pytest

from pubsim.api.call_faults import MAX_STALLED_REQUESTS
from pubsim.control.chaos import MIXES
from pubsim.core.deferred import Deferred
from pubsim.core.errors import ApiError, Code, NotFound, Unavailable
from pubsim.core.fault_kinds import FaultKind
from pubsim.core.faults import Fault
from pubsim.core.names import project_number
from tests.support.api import Api, texts

LETTERS = list("abcdefgh")


def inject(api, kind, **fields):
    return api.faults.add(Fault(FaultKind(kind), **fields)).id


def publishes(api, topic, count):
    """Whether each of so many publishes succeeded."""
    outcomes = []
    for _ in range(count):
        try:
            outcomes.append(bool(api.publish(topic, "a")))
        except ApiError:
            outcomes.append(False)
    return outcomes


def start_publish(api, topic, text):
    return api.call("Publish", topic=topic, messages=[{"data": text.encode()}])


@pytest.mark.parametrize(("after_effect", "stored"), [(False, []), (True, ["a"])])
def test_error_strikes_before_or_after_the_effect(api, topic, subscription, after_effect, stored):
    inject(api, "error", method="Publish", code=Code.ABORTED, after_effect=after_effect)
    with pytest.raises(ApiError) as raised:
        api.publish(topic, "a")
    assert raised.value.code is Code.ABORTED
    assert texts(api.pull(subscription)) == stored


@pytest.mark.parametrize(("after_effect", "left"), [(False, ["a"]), (True, [])])
def test_error_on_a_stream_ends_it_before_or_after_an_ack(api, topic, subscription, after_effect, left):
    api.publish(topic, "a")
    stream = api.stream(subscription)
    (message,) = stream.received()
    inject(api, "error", method="StreamingPull", after_effect=after_effect)
    stream.request(ack_ids=[message.ack_id])
    assert stream.error.code is Code.UNAVAILABLE
    api.advance(10)
    assert texts(api.pull(subscription)) == left


def test_a_request_that_is_refused_anyway_leaves_an_after_effect_fault_unused(api, topic, subscription):
    stream = api.stream(subscription)
    inject(api, "error", after_effect=True, count=1)
    with pytest.raises(NotFound):
        api.publish(f"{topic}-missing", "a")
    stream.request(modify_deadline_seconds=[10])
    assert stream.error.code is Code.INVALID_ARGUMENT
    inject(api, "storage_write", count=1)
    assert publishes(api, topic, 3) == [False, False, True]


def test_an_after_effect_fault_takes_no_more_replies_than_its_count(api, topic, subscription):
    inject(api, "error", method="Pull", after_effect=True, count=1)
    pulls = [api.call("Pull", subscription=subscription, max_messages=1) for _ in range(3)]
    pulls.pop(0).abandon()
    api.publish(topic, "a", "b")
    assert [pull.done for pull in pulls] == [True, True]
    assert [pull.error is None for pull in pulls].count(True) == 1


def test_count_ends_a_fault(api, topic):
    inject(api, "error", count=2)
    assert publishes(api, topic, 4) == [False, False, True, True]
    assert not api.faults.active


def test_duration_ends_a_fault_on_the_virtual_clock(api, topic):
    inject(api, "error", duration_seconds=30)
    api.advance(29.9)
    assert publishes(api, topic, 1) == [False]
    api.advance(0.1)
    assert publishes(api, topic, 1) == [True]


@pytest.mark.parametrize("scope", ["projects/shop/topics/orders", "*/topics/ord*", "orders", "ord*"])
def test_resource_limits_a_fault(api, topic, scope):
    other = api.topic("refunds")
    inject(api, "error", resource=scope)
    assert publishes(api, topic, 1) + publishes(api, other, 1) == [False, True]


def test_probability_repeats_under_a_seed():
    def outcomes(seed):
        api = Api(seed=seed)
        topic = api.topic()
        inject(api, "error", probability=0.3)
        return publishes(api, topic, 300)

    assert outcomes(1) == outcomes(1) != outcomes(2)
    assert 60 < outcomes(1).count(False) < 120


def test_removing_an_unknown_fault_is_not_found(api):
    with pytest.raises(NotFound):
        api.faults.remove("7")


def test_failed_storage_write_is_never_delivered_and_its_id_is_not_reused(api, topic, subscription):
    (before,) = api.publish(topic, "a")
    inject(api, "storage_write", count=1)
    with pytest.raises(Unavailable):
        api.publish(topic, "lost")
    assert api.publish(topic, "b") == [str(int(before) + 2)]
    assert texts(api.pull(subscription)) == ["a", "b"]


def test_latency_passes_in_real_time_and_not_by_a_jump(api, topic):
    inject(api, "latency", seconds=0.2)
    call = start_publish(api, topic, "a")
    api.advance(600)
    api.wait(0.19)
    assert not call.done
    api.wait(0.01)
    assert call.value.message_ids


holding = pytest.mark.parametrize("fault", [{"kind": "latency", "seconds": 1}, {"kind": "partition"}])
resets = pytest.mark.parametrize("project", [None, "shop"])


@holding
@resets
def test_a_held_call_does_not_outlive_a_reset(api, fault, project):
    inject(api, **fault)
    call = api.call("CreateTopic", name="projects/shop/topics/late")
    api.cloud.reset(project)
    assert call.error.code == Code.FAILED_PRECONDITION
    api.faults.clear()
    api.wait(1)
    assert not api.call("ListTopics", project="projects/shop").topics


@holding
@resets
def test_a_held_stream_does_not_take_the_next_tests_message(api, topic, subscription, fault, project):
    inject(api, **fault)
    stream = api.stream(subscription)
    api.cloud.reset(project)
    assert stream.error.code == Code.FAILED_PRECONDITION
    api.faults.clear()
    api.subscription(api.topic())
    api.publish(topic, "next")
    api.wait(1)
    assert (stream.received(), texts(api.pull(subscription))) == ([], ["next"])


@resets
def test_a_delayed_delivery_does_not_arrive_after_a_reset(api, topic, subscription, project):
    stream = api.stream(subscription)
    inject(api, "latency", seconds=1, method="StreamingPull")
    api.publish(topic, "old")
    api.call("DeleteSubscription", subscription=subscription)
    api.cloud.reset(project)
    assert stream.closed
    api.wait(1)
    assert stream.received() == []


def test_a_held_answer_does_not_arrive_after_a_reset(api, topic, subscription):
    pull = api.call("Pull", subscription=subscription, max_messages=1)
    inject(api, "partition", resource=subscription)
    api.publish(topic, "old")
    api.wait(1)
    api.cloud.reset()
    assert pull.error.code == Code.FAILED_PRECONDITION


@holding
def test_a_projects_reset_ends_its_lite_streams_and_no_other_projects(api, topic, subscription, fault):
    api.publish(topic, "kept")
    inject(api, **fault)
    stream, call = api.stream(subscription), api.call("GetTopic", topic=topic)
    lite_topic = f"projects/{project_number('mail')}/locations/us-central1-a/topics/events"
    lite = api.open("PublisherService.Publish", initial_request={"topic": lite_topic})
    api.cloud.reset("mail")
    assert lite.error.code == Code.FAILED_PRECONDITION
    api.faults.clear()
    api.wait(1)
    assert (texts(stream.received()), call.value.name) == (["kept"], topic)


def test_latency_keeps_a_streams_order(api, topic, subscription):
    stream = api.stream(subscription)
    inject(api, "latency", seconds=1, method="StreamingPull", count=1)
    api.publish(topic, "slow")
    api.publish(topic, "quick")
    assert stream.received() == []
    api.wait(1)
    assert texts(stream.received()) == ["slow", "quick"]


def test_duplicate_comes_even_though_the_first_copy_was_acked(api, topic, subscription):
    inject(api, "duplicate")
    api.publish(topic, "a")
    deliveries = []
    for _ in range(4):
        if received := api.pull(subscription):
            api.ack(subscription, *received)
        deliveries += texts(received)
    api.advance(600)
    assert deliveries + texts(api.pull(subscription)) == ["a", "a"]


def test_reorder_changes_the_order_and_loses_nothing(api, topic, subscription):
    inject(api, "reorder")
    api.publish(topic, *LETTERS)
    received = texts(api.pull(subscription))
    assert received != LETTERS == sorted(received)


def test_reorder_lets_a_later_publish_overtake_on_a_stream(api, topic, subscription):
    stream = api.stream(subscription)
    inject(api, "reorder", count=1)
    for text in "abc":
        api.publish(topic, text)
    api.wait(1)
    assert texts(stream.received()) == ["b", "a", "c"]


def test_overtaken_message_goes_to_another_stream_when_the_overtaker_is_full(api, topic):
    subscription = api.subscription(topic, enable_message_ordering=True)
    owner = api.stream(subscription, max_outstanding_messages=2)
    api.publish(topic, "first", key="k")
    inject(api, "reorder")
    idle = api.stream(subscription)
    api.publish(topic, "overtaken")
    api.publish(topic, "second", key="k")
    assert texts(owner.received()) == ["first", "second"]
    assert texts(idle.received()) == ["overtaken"]


def test_short_pull_returns_some_but_not_all(api, topic, subscription):
    inject(api, "short_pull", count=1)
    api.publish(topic, *LETTERS)
    first = texts(api.pull(subscription))
    assert 0 < len(first) < len(LETTERS)
    assert first + texts(api.pull(subscription)) == LETTERS


def test_faults_spare_the_order_within_a_key(api, topic):
    stream = api.stream(api.subscription(topic, enable_message_ordering=True))
    inject(api, "reorder")
    inject(api, "duplicate")
    for text in LETTERS:
        api.publish(topic, text, key="k")
    assert texts(stream.received()) == LETTERS


def test_duplicates_spare_exactly_once_delivery(api, topic):
    stream = api.stream(api.subscription(topic, enable_exactly_once_delivery=True))
    inject(api, "duplicate")
    api.publish(topic, *LETTERS)
    assert texts(stream.received()) == LETTERS


def test_disconnect_drops_open_streams_at_once_and_new_ones_each_second(api, subscription):
    first = api.stream(subscription)
    inject(api, "disconnect")
    assert first.error.code is Code.UNAVAILABLE
    second = api.stream(subscription)
    assert not second.closed
    api.wait(1)
    assert second.error.code is Code.UNAVAILABLE
    assert api.cloud.runtime.wall_clock.timer_count == 0


def test_partition_holds_calls_and_streams_until_it_heals(api, topic, subscription):
    stream = api.stream(subscription)
    partition = inject(api, "partition")
    patient, impatient = start_publish(api, topic, "a"), start_publish(api, topic, "given up")
    impatient.abandon()
    api.wait(60)
    assert not patient.done and not stream.closed
    api.faults.remove(partition)
    assert patient.value.message_ids
    assert texts(stream.received()) == ["a"]


def test_partition_holds_the_answer_to_a_pull_that_was_already_waiting(api, topic, subscription):
    pull = api.call("Pull", subscription=subscription, max_messages=1)
    partition = inject(api, "partition", resource=subscription)
    api.publish(topic, "a")
    assert not pull.done
    api.faults.remove(partition)
    assert texts(pull.value.received_messages) == ["a"]


def test_held_calls_stay_in_order_when_the_first_uses_up_another_fault(api, topic, subscription):
    partition = inject(api, "partition")
    for text in "abc":
        start_publish(api, topic, text)
    inject(api, "error", method="Publish", after_effect=True, count=1)
    api.faults.remove(partition)
    assert texts(api.pull(subscription)) == ["a", "b", "c"]


def test_partition_with_a_count_holds_only_that_many(api, topic):
    inject(api, "partition", count=1)
    assert isinstance(start_publish(api, topic, "a"), Deferred)
    assert publishes(api, topic, 1) == [True]


def test_stream_that_sends_too_much_into_a_partition_ends_with_a_status_to_retry(api, subscription):
    stream = api.stream(subscription)
    partition = inject(api, "partition")
    for _ in range(MAX_STALLED_REQUESTS + 2):
        stream.request()
    api.faults.remove(partition)
    assert stream.error.code is Code.UNAVAILABLE


def test_chaos_sets_no_timer_on_an_idle_server(api):
    for fault in MIXES["mild"]:
        api.faults.add(fault)
    assert api.clock.timer_count == api.cloud.runtime.wall_clock.timer_count == 0
