import gc
import subprocess
import sys
import zlib

import pytest
import zstandard

from pubsim.core.errors import Code, FailedPrecondition, InvalidArgument
from tests.support.api import Api, texts
from tests.support.schemas import PARENT, ManualWorkers, Rows, avro, create

ENDPOINT = "projects/shop/locations/us-central1/publishers/google/models/gemini"


def udf(body, name="change", before="", **fields):
    code = f"{before}\nfunction {name}(message, metadata) {{ {body} }}"
    return {"javascript_udf": {"function_name": name, "code": code}, **fields}


def compression(algorithm, mode):
    return {"compression": {"compression_algorithm": algorithm, "compression_mode": mode}}


SHOUT = udf("message.data = message.data.toUpperCase(); return message", "shout")
PICKY = udf("if (message.data == 'bad') throw Error('no'); return message.data == 'skip' ? null : message")


@pytest.fixture(scope="module")
def shared_api():
    """For the tests that create nothing, so that they share one worker process."""
    return Api()


def trace(api, *transforms, **message):
    request = {"message": message or {"data": b"x"}, "message_transforms": {"message_transforms": transforms}}
    return list(api.call("TestMessageTransforms", project=PARENT, **request).transformed_messages)


def test_a_topic_stores_what_its_functions_return_and_gives_every_message_an_id(api):
    topic = api.topic(message_transforms=[PICKY, udf("throw 1", "off", disabled=True), SHOUT])
    subscription = api.subscription(topic)
    ids = api.publish(topic, "a", "skip", "é\0", key="k")
    received = api.pull(subscription)
    assert len(set(ids)) == 3
    assert texts(received) == ["A", "É\0"]
    assert [(item.message.message_id, item.message.ordering_key) for item in received] == [
        (ids[0], "k"),
        (ids[2], "k"),
    ]


def test_a_throw_on_a_topic_fails_the_whole_publish(api):
    subscription = api.subscription(topic := api.topic(message_transforms=[PICKY, SHOUT]))
    with pytest.raises(InvalidArgument) as refusal:
        api.publish(topic, "good", "bad", "good")
    assert refusal.value.info.reason == "SMT_FAILURE"
    assert refusal.value.message.startswith(
        "Pub/Sub failed to apply a message transformation to one or more messages in the publish request. "
        "Error: Failed to execute JavaScript UDF: `change`. Error: no at change (line 2"
    )
    assert api.pull(subscription) == []


@pytest.mark.parametrize(
    ("body", "ending"),
    [
        ("\n\nJSON.parse(message.data)", r" at change \(line 4:\d+\)"),
        ("\n\nnew Date(NaN).toISOString()", r" at change \(line 4:\d+\)"),
        ("return {data: 7}", "must be a string"),
    ],
)
def test_a_failure_names_only_a_line_of_the_users_code(api, body, ending):
    with pytest.raises(InvalidArgument, match=rf"{ending}\.$"):
        api.publish(api.topic(message_transforms=[udf(body)]), "plain")


def test_on_a_subscription_a_drop_acks_and_a_throw_nacks(api):
    subscription = api.subscription(topic := api.topic(), message_transforms=[PICKY, SHOUT])
    api.publish(topic, "skip", "bad", "good")
    received = api.pull(subscription)
    assert texts(received) == ["GOOD"]
    api.ack(subscription, *received)
    changes = {"name": subscription, "message_transforms": [SHOUT]}
    api.call("UpdateSubscription", subscription=changes, update_mask={"paths": ["message_transforms"]})
    api.advance(60)
    assert texts(api.pull(subscription)) == ["BAD"]


def test_a_dead_letter_says_why_its_transform_failed(api):
    graveyard = api.subscription(dead := api.topic("dead"), "graveyard")
    api.stream(
        api.subscription(
            topic := api.topic(), message_transforms=[PICKY], dead_letter_policy={"dead_letter_topic": dead}
        )
    )
    api.publish(topic, "bad")
    api.wait(5)
    [item] = api.pull(graveyard)
    reason = item.message.attributes["CloudPubSubDeadLetterSourceSMTErrorMessage"]
    assert reason.startswith("Failed to execute JavaScript UDF: `change`. Error: no")


def test_the_schema_sees_the_result_and_the_filter_comes_before_the_subscriptions_function(api):
    settings = {"schema": create(api, avro("string")).name, "encoding": "JSON"}
    quote = udf("return {data: JSON.stringify(message.data), attributes: {kind: message.data}}")
    topic = api.topic(message_transforms=[quote], schema_settings=settings)
    clear = udf("return {data: message.data, attributes: {}}")
    subscription = api.subscription(topic, filter='attributes.kind = "a"', message_transforms=[clear])
    api.publish(topic, "a", "b")
    assert [(item.message.data, dict(item.message.attributes)) for item in api.pull(subscription)] == [
        (b'"a"', {})
    ]


def test_a_subscriptions_function_reads_the_metadata_and_cannot_change_it(api):
    tell = udf("metadata.ordering_key = 'z'; return {data: Object.values(metadata).join(' ')}")
    subscription = api.subscription(topic := api.topic(), message_transforms=[tell])
    [message_id] = api.publish(topic, "x", key="k", kept="yes")
    [item] = api.pull(subscription)
    assert item.message.data.decode() == f"{message_id} 2027-01-15T08:00:00Z k"
    assert (item.message.message_id, dict(item.message.attributes)) == (message_id, {"kept": "yes"})


def test_data_that_is_not_text_has_a_character_for_each_byte_and_passes_if_untouched(shared_api):
    look = udf("message.attributes.seen = escape(message.data); return message")
    [step] = trace(shared_api, look, data=b"\xff\x00\xc3\xa9")
    message = step.transformed_message
    assert (message.data, message.attributes["seen"]) == (b"\xff\x00\xc3\xa9", "%FF%00%C3%A9")


def test_half_a_surrogate_pair_is_written_as_three_bytes(shared_api):
    [step] = trace(shared_api, udf("return {data: '\\ud800'}"))
    assert step.transformed_message.data == b"\xed\xa0\x80"


def test_on_a_topic_the_message_id_is_empty(api):
    topic = api.topic(message_transforms=[udf("return {data: JSON.stringify(metadata)}")])
    subscription = api.subscription(topic)
    api.publish(topic, "x")
    assert texts(api.pull(subscription)) == ['{"message_id":""}']


def test_the_test_call_shows_each_step_up_to_a_drop_or_failure(api):
    kinds = {
        data: [step.WhichOneof("outcome") for step in trace(api, PICKY, SHOUT, data=data)]
        for data in (b"a", b"skip", b"bad")
    }
    assert kinds == {
        b"a": ["transformed_message"] * 2,
        b"skip": ["filtered_message"],
        b"bad": ["failed_message"],
    }
    topic = api.topic(message_transforms=[SHOUT])
    for source in ({"topic": topic}, {"subscription": api.subscription(topic, message_transforms=[SHOUT])}):
        response = api.call("TestMessageTransforms", project=PARENT, message={"data": b"a"}, **source)
        assert response.transformed_messages[0].transformed_message.data == b"A"


def test_the_test_call_refuses_a_publish_time_that_is_out_of_range(shared_api):
    with pytest.raises(InvalidArgument, match="publish_time"):
        trace(shared_api, SHOUT, data=b"a", publish_time={"seconds": 1 << 62})


@pytest.mark.parametrize(
    ("body", "complaint"),
    [
        ("return", "`change`. Return value is not an object."),
        ("return Promise.resolve(message)", "a message or null"),
        ("return {data: 7}", "data must be a string"),
        ("return {data: '', attributes: {n: 7}}", "attribute n must be a string"),
        ("return {data: '', attributes: {a: '\\ud800'}}", "valid Unicode"),
        ("return {data: 'x'.repeat(1e7 + 1)}", "larger than 10000000"),
        ("throw 'plain'", "`change`. plain"),
        ("throw '\\ud800'", "Failed"),
        ("throw {toString() { throw 1 }}", "Failed"),
        ("Array.prototype.toJSON = () => undefined; return message", "Failed"),
        ("return change()", "stack"),
        ("for (;;) try { for (;;); } catch {}", "timed out. It may run for 500 ms"),
        ("const all = []; for (;;) all.push(new ArrayBuffer(5e7))", "128 MiB"),
    ],
)
def test_a_function_that_misbehaves_fails_its_message(shared_api, body, complaint):
    [step] = trace(shared_api, udf(body))
    assert complaint in step.failed_message.error.message
    assert step.failed_message.error.code == Code.INVALID_ARGUMENT


def test_a_built_in_that_cannot_be_interrupted_costs_only_its_own_message(api):
    search = "if (message.data == 'slow') 'a'.repeat(4e6).indexOf('a'.repeat(1e6) + 'b'); return message"
    subscription = api.subscription(topic := api.topic(), message_transforms=[udf(search)])
    api.publish(topic, "before", "slow", "after")
    # A round of transforms ends soon, with what it has done so far.
    assert [texts(api.pull(subscription)) for _ in "12"] == [["before"], ["after"]]


def test_a_function_has_no_host_and_sees_nothing_of_another(shared_api):
    leave = udf("globalThis.left = 1; Object.prototype.mark = 1; return message", "leave")
    names = "left ({}).mark require process std os console print fetch setTimeout atob leave"
    look = udf(f"return {{data: [{', '.join(f'typeof {name}' for name in names.split())}].join(' ')}}")
    assert set(trace(shared_api, leave, look)[1].transformed_message.data.split()) == {b"undefined"}


def test_a_function_may_be_a_constant_in_a_file_saved_on_windows(shared_api):
    code = "\ufeff'use strict';\r\nconst $go = (message) =>\r\n  ({data: 'ok'}) // done"
    [step] = trace(shared_api, {"javascript_udf": {"function_name": "$go", "code": code}})
    assert step.transformed_message.data == b"ok"


@pytest.mark.parametrize(
    ("transforms", "error", "complaint"),
    [
        ([{}], InvalidArgument, "missing message transform type"),
        ([udf("", name="")], InvalidArgument, "function name"),
        ([udf("", name="a;b")], InvalidArgument, "function name"),
        ([SHOUT, SHOUT], InvalidArgument, "unique"),
        ([udf(" " * 20_480)], InvalidArgument, "allowed size of 20480"),
        ([udf("", f"f{number}") for number in range(6)], InvalidArgument, "Maximum enabled transforms: 5"),
        ([compression(0, "COMPRESS")], InvalidArgument, "ZLIB or ZSTD"),
        ([compression("ZLIB", 0)], InvalidArgument, "COMPRESS or DECOMPRESS"),
        ([{"ai_inference": {"endpoint": "gemini"}}], InvalidArgument, "endpoint"),
        ([udf("(")], FailedPrecondition, "Failed to create JavaScript UDF: `change`. SyntaxError"),
        ([udf("", before="import 'os'")], FailedPrecondition, "SyntaxError"),
        ([{"javascript_udf": {"function_name": "f", "code": "1"}}], FailedPrecondition, "find function"),
        ([{"javascript_udf": {"function_name": "f"}}], FailedPrecondition, "code is empty"),
    ],
    ids=range(13),
)
def test_a_bad_transform_is_refused_at_creation(shared_api, transforms, error, complaint):
    with pytest.raises(error, match=complaint):
        shared_api.topic(message_transforms=transforms)


def test_validation_loads_even_a_disabled_function(shared_api):
    shared_api.call("ValidateMessageTransform", project=PARENT, message_transform=SHOUT)
    with pytest.raises(FailedPrecondition):
        shared_api.call("ValidateMessageTransform", project=PARENT, message_transform=udf("(", disabled=True))


@pytest.mark.parametrize(("algorithm", "library"), [("ZLIB", zlib), ("ZSTD", zstandard)])
def test_compression_is_the_standard_format_and_inflation_is_bounded(shared_api, algorithm, library):
    data, inflate = bytes(range(256)) * 100, compression(algorithm, "DECOMPRESS")
    packed, unpacked = trace(shared_api, compression(algorithm, "COMPRESS"), inflate, data=data)
    assert library.decompress(packed.transformed_message.data) == unpacked.transformed_message.data == data
    whole = library.compress(data)
    for bad in (b"plain", whole[:-2], whole + b"more", library.compress(bytes(10_000_001))):
        assert (
            "cannot be decompressed" in trace(shared_api, inflate, data=bad)[0].failed_message.error.message
        )


def test_messages_that_grow_stay_within_the_response_that_clients_accept(api):
    dead = {"dead_letter_topic": api.topic("dead")}
    inflate = compression("ZLIB", "DECOMPRESS")
    subscription = api.subscription(
        topic := api.topic(), message_transforms=[inflate], dead_letter_policy=dead
    )
    sizes = [1_500_000] * 3 + [5_000_000, 1]
    api.call("Publish", topic=topic, messages=[{"data": zlib.compress(bytes(size))} for size in sizes])
    pulls = [
        [(len(item.message.data), item.delivery_attempt) for item in api.pull(subscription)] for _ in "1234"
    ]
    assert pulls == [[(1_500_000, 1)] * 2, [(1_500_000, 1)], [(5_000_000, 1)], [(1, 1)]]


def test_a_publish_cannot_grow_past_the_size_of_a_request(api):
    topic = api.topic(message_transforms=[compression("ZLIB", "DECOMPRESS")])
    with pytest.raises(InvalidArgument, match="larger than 10000000"):
        api.call("Publish", topic=topic, messages=[{"data": zlib.compress(bytes(4_000_000))}] * 1000)


def test_a_publish_that_takes_several_rounds_keeps_its_order(api):
    transforms = [
        PICKY,
        udf("return {data: message.data.repeat(6e6)}", "grow"),
        compression("ZLIB", "COMPRESS"),
    ]
    subscription = api.subscription(topic := api.topic(message_transforms=transforms))
    ids = api.publish(topic, "a", "skip", "b", "skip", "c")
    stored = [item.message for item in api.pull(subscription)]
    assert [(each.message_id, zlib.decompress(each.data)[:1]) for each in stored] == list(
        zip(ids[::2], [b"a", b"b", b"c"], strict=True)
    )


def test_a_message_that_keeps_failing_is_tried_ever_less_often(api):
    name = api.subscription(topic := api.topic(), message_transforms=[PICKY])
    api.publish(topic, "bad")
    api.stream(name)
    api.wait(30)
    # At 0, 0.1, 0.3, 0.7, 1.5, 3.1, 6.3, 12.7 and 22.7 seconds.
    assert api.cloud.pubsub.subscriptions.get(name).backlog.stats.nacked == 9


def test_a_functions_dates_are_in_utc_on_any_machine(api, monkeypatch):
    monkeypatch.setenv("TZ", "JST-9")
    [step] = trace(api, udf("return {data: String(new Date(0).getHours())}"))
    assert step.transformed_message.data == b"0"


def test_ai_inference_is_echoed_and_logged_once(api, caplog):
    topic = api.topic(message_transforms=[{"ai_inference": {"endpoint": ENDPOINT}}])
    subscription = api.subscription(topic, message_transforms=[{"ai_inference": {"endpoint": ENDPOINT}}])
    api.publish(topic, "same")
    assert texts(api.pull(subscription)) == ["same"]
    assert api.call("GetTopic", topic=topic).message_transforms[0].ai_inference.endpoint == ENDPOINT
    assert caplog.text.count("AI inference is not simulated") == 1


def test_a_busy_topic_keeps_its_order_and_does_not_hold_up_another(api):
    busy, other = (api.topic(name, message_transforms=[SHOUT]) for name in ("busy", "other"))
    api.cloud.runtime.offload = workers = ManualWorkers()
    calls = [api.call("Publish", topic=topic, messages=[{"data": b"x"}]) for topic in (busy, other, busy)]
    workers.finish(list(workers.waiting)[1])
    assert [call.done for call in calls] == [False, True, False]
    workers.finish_all()
    assert calls[0].value.message_ids[0] < calls[2].value.message_ids[0]


def test_functions_run_again_after_a_restart():
    Api(rows := Rows()).topic(message_transforms=[PICKY])
    with pytest.raises(InvalidArgument, match="Error: no"):
        Api(rows).publish(f"{PARENT}/topics/orders", "bad")


def test_a_lost_worker_is_replaced_and_none_outlives_its_cloud(monkeypatch):
    started, start = [], subprocess.Popen
    monkeypatch.setattr(
        subprocess, "Popen", lambda *args, **named: started.append(start(*args, **named)) or started[-1]
    )
    api = Api()
    topic = api.topic(message_transforms=[SHOUT])
    started[0].kill()
    started[0].wait()
    assert api.publish(topic, "x")
    del api
    gc.collect()
    assert [process.poll() is None for process in started] == [False, False]


def test_a_platform_without_the_engine_is_told_so(api, monkeypatch):
    monkeypatch.setitem(sys.modules, "quickjs", None)
    with pytest.raises(FailedPrecondition, match="need the Python package quickjs-ng"):
        api.topic(message_transforms=[SHOUT])
