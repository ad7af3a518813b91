"""What a seed's text means, and how its mistakes are told."""

import json

import jsonschema
import pytest

from pubsim.seed.files.document import SeedError
from pubsim.seed.files.format import json_schema
from tests.support.seeds import Seeded

TOPIC = "projects:\n  shop:\n    topics:\n      orders:\n        "
SUBSCRIPTION = TOPIC + "subscriptions:\n          packing:\n            "
AT_PACKING = "projects.shop.topics.orders.subscriptions.packing"


def test_unquoted_text_means_what_its_field_takes():
    api = Seeded().seed("""
        x-slow: &slow {ack_deadline_seconds: 030, retainAckedMessages: yes}
        projects:
          0123:
            topics:
              off:
                subscriptions:
                  2030-01-01/yes:
                    <<: *slow
                    retainAckedMessages: no
                    enableMessageOrdering: on
                    retryPolicy:
                    labels: {on: no, day: 2030-01-01, zip: 01234, big: 1e3}
                messages: [1.10, 12:30, {data: {n: 1.5, ok: True, answer: no, zip: 01234, text: "7"}}]
    """)
    found = api.settings_of("yes", "2030-01-01")
    assert (found.topic, found.ack_deadline_seconds) == ("projects/0123/topics/off", 30)
    assert (found.retain_acked_messages, found.enable_message_ordering) == (False, True)
    assert dict(found.labels) == {"on": "no", "day": "2030-01-01", "zip": "01234", "big": "1e3"}
    assert found.retry_policy.minimum_backoff.seconds == 10
    as_json = '{"n": 1.5, "ok": true, "answer": "no", "zip": "01234", "text": "7"}'
    assert api.take("yes", "2030-01-01") == ["1.10", "12:30", as_json]


def test_base64_may_be_wrapped():
    text = TOPIC + 'subscriptions: [packing]\n        messages: [{dataBase64: "aGVs\\nbG8=\\n"}]'
    assert Seeded().seed(text).take("packing") == ["hello"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize("as_json", [False, True])
def test_a_file_as_windows_saves_it(encoding, as_json):
    seed = {"projects": {"shop": {"topics": {"orders": {"subscriptions": ["packing"], "messages": "é\n👟"}}}}}
    text = TOPIC + "subscriptions: [packing]\n        messages: |-\n          é\n          👟\n"
    text = json.dumps(seed, indent="\t") if as_json else text
    assert Seeded().seed(text.replace("\n", "\r\n").encode(encoding)).take("packing") == ["é\n👟"]


BOMB = "x-0: &a0 [x, x]\n" + "".join(f"x-{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))


@pytest.mark.parametrize(
    ("text", "place", "cause"),
    [
        (SUBSCRIPTION + "ackDeadline: 5", f"7: {AT_PACKING}.ackDeadline:", "mean 'ackDeadlineSeconds'?"),
        (SUBSCRIPTION + "ack_deadline_seconds: 601", f"7: {AT_PACKING}.ackDeadlineSeconds:", "and 600"),
        (SUBSCRIPTION + "ackDeadlineSeconds: soon", "7: ", '"soon"'),
        (SUBSCRIPTION + "filter: 'kind ='", f"7: {AT_PACKING}.filter:", "filter"),
        (SUBSCRIPTION + "{ackDeadlineSeconds: 5, ack_deadline_seconds: 5}", "7: ", "both spellings"),
        (SUBSCRIPTION + "deadLetterPolicy: {deadLetterTopic: order}", "7: ", "projects/shop/topics/orders?"),
        (SUBSCRIPTION + "push_endpoint: x", "7: ", "mean 'pushConfig: {pushEndpoint: ...}'?"),
        (TOPIC + "subscriptions: [{name: packing}]", "5: ", "write each as `NAME:`"),
        (SUBSCRIPTION + "topic: other", "7: ", "declared under projects/shop/topics/orders"),
        (TOPIC + "subscriptions: [twice]\n      other: {subscriptions: [twice]}", "6: ", "already declared"),
        (TOPIC + "messageRetentionDuration: 7d", "5: ", "seconds and an 's'"),
        (TOPIC + "schemaSettings: {encoding: JSN}", "5: ", "Did you mean 'JSON'?"),
        (TOPIC + "iam: {roles/pubsub.publish: allUsers}", "5: ", "mean roles/pubsub.publisher?"),
        (TOPIC + "messages:\n        - fine\n        - {attributes: {goog: x}}", "7: ", "(key=goog)"),
        (TOPIC + "labels: {a: ~}", "5: ", "must be text"),
        (TOPIC + "\n      orders:", "6: ", "'orders' is already on line 4"),
        ("projects: {shop: {subscriptions: [lonely]}}", "1: ", "needs the field 'topic'"),
        ("projects: {shop: {lite: {moon: }}}", "1: projects.shop.lite.moon:", "neither a region"),
        ("buckets: [Uploads]", "1: buckets.Uploads:", "Invalid bucket name"),
        ("alerts:\n- name: a\n  threshold: 1\n  metric: nope", "4: alerts[0].metric:", "no metric"),
        ("project:\n  shop:", "1: project:", "Did you mean 'projects'?"),
        ("projects:\n\tshop:", "2: ", r"Look at 'projects:' and '\tshop:'"),
        ("projects: {}\n---\ngroups: {}", "2: ", "one YAML document"),
        ("projects: !!python/object:os.system {}", "1: ", "no YAML tags"),
        ("projects: &loop {shop: *loop}", "1: ", "No anchor &loop"),
        ("a: b\nc: \x00", "2: ", "does not allow"),
        (b"# fine\n# caf\xe9", "2: ", "not UTF-8"),
        (BOMB, "16: ", "more than 250000 values"),
        ("[" * 100_000, "1: ", " nest"),
        ("- " * 100_000, "1: ", "nested more than 64 deep"),
        ("#" * (11 << 20), " ", "larger than 10 MiB"),
        ({"projects": {"shop": {"topics": {"orders": {"labels": {"a": 1}}}}}}, "7: ", "Put it in quotes"),
        ({"$comment": "👟", "topics": {}}, "3: topics:", "no such field"),
        ('{"$comment": "\\ud83d\\udc5f", "projects": {},\n "projects": {}}', "2: ", "already on line 1"),
    ],
    ids=lambda value: repr(value)[-30:],
)
def test_a_mistake_names_its_line_and_cause_and_leaves_nothing(text, place, cause):
    api = Seeded()
    with pytest.raises(SeedError) as caught:
        api.seed(text)
    assert caught.value.message.startswith(f"seed.yaml:{place}")
    assert cause in caught.value.message
    assert api.export() == {"projects": {}}


@pytest.mark.parametrize(
    ("text", "line"), [('{"projects": {},\n // a note\n}', 2), ("// a note\n{}", 1), ("", 1)]
)
def test_a_json_file_is_held_to_json(text, line):
    with pytest.raises(SeedError, match=rf"seed\.json:{line}: This is not valid JSON"):
        Seeded().seed(text, name="seed.json")


def test_an_alerts_text_may_look_like_a_number():
    api = Seeded().seed("alerts: [{name: 404, metric: subscription/num_undelivered_messages, threshold: 1}]")
    assert [(policy.name, policy.threshold) for policy in api.services.alerts.policies] == [("404", 1)]


@pytest.mark.parametrize("wrong", [{"ackDeadline": 5}, {"retryPolicy": {"minimum": "1s"}}, {"detached": []}])
def test_the_json_schema_refuses_what_the_reader_refuses(wrong):
    schema = json_schema()
    jsonschema.Draft202012Validator.check_schema(schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"projects": {"shop": {"subscriptions": {"packing": wrong}}}}, schema)
