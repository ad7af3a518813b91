import pytest

from pubsim.core.errors import AlreadyExists, InvalidArgument, NotFound, ResourceExhausted
from pubsim.pubsub.resources import topics

DAY = 86_400


def update(api, kind, name, paths, **fields):
    return api.call(f"Update{kind.title()}", **{kind: {"name": name, **fields}}, update_mask={"paths": paths})


def test_fresh_subscription_has_productions_defaults(api):
    topic = api.topic(message_retention_duration={"seconds": 3600}, tags={"shop/env": "prod"})
    config = api.call(
        "GetSubscription", subscription=api.subscription(topic, tags={"tagKeys/1": "tagValues/2"})
    )
    assert config.HasField("push_config")
    assert config.ack_deadline_seconds == 10
    assert config.message_retention_duration.seconds == 7 * DAY
    assert config.expiration_policy.ttl.seconds == 31 * DAY
    assert config.topic_message_retention_duration.seconds == 3600
    assert config.state == config.ACTIVE
    assert not config.tags
    assert not api.call("GetTopic", topic=topic).tags


def test_policies_fill_in_their_defaults(api):
    topic = api.topic()
    name = api.subscription(
        topic,
        enable_exactly_once_delivery=True,
        dead_letter_policy={"dead_letter_topic": topic},
        retry_policy={},
    )
    config = api.call("GetSubscription", subscription=name)
    assert config.ack_deadline_seconds == 60
    assert config.dead_letter_policy.max_delivery_attempts == 5
    assert (config.retry_policy.minimum_backoff.seconds, config.retry_policy.maximum_backoff.seconds) == (
        10,
        600,
    )


@pytest.mark.parametrize("topic_id", ["ab", "a" * 256, "1abc", "GoOgle", "a b c", "abc/d", "abc\n", "ébc"])
def test_bad_id_is_refused_by_every_call(api, topic_id):
    name = f"projects/shop/topics/{topic_id}"
    for rpc, fields in (("CreateTopic", {"name": name}), ("GetTopic", {"topic": name})):
        with pytest.raises(InvalidArgument, match=r"Invalid resource name given \(name=projects/shop"):
            api.call(rpc, **fields)


def test_a_bare_id_is_told_the_form_of_a_name(api):
    with pytest.raises(InvalidArgument, match=r"name=orders\).* Expected projects/PROJECT/topics/ID, "):
        api.subscription("orders")


def test_missing_and_duplicate_resources_are_named_by_their_id(api):
    topic = api.topic("a-_.~+%1")
    with pytest.raises(AlreadyExists, match=r"already exists in the project \(resource=a-_"):
        api.call("CreateTopic", name=topic)
    with pytest.raises(NotFound, match=r"^Resource not found \(resource=nope\)\.$"):
        api.subscription("projects/shop/topics/nope")
    with pytest.raises(NotFound, match="resource=nope"):
        api.subscription(topic, dead_letter_policy={"dead_letter_topic": "projects/shop/topics/nope"})


def test_unnamed_subscription_and_snapshot_get_names(api):
    subscription = api.call("CreateSubscription", topic=api.topic()).name
    snapshot = api.call("CreateSnapshot", subscription=subscription).name
    assert api.call("GetSubscription", subscription=subscription).name.startswith(
        "projects/shop/subscriptions/"
    )
    assert api.call("GetSnapshot", snapshot=snapshot).name.startswith("projects/shop/snapshots/")


PUSH = {"push_endpoint": "https://localhost/"}
DEAD = "projects/shop/topics/orders"


@pytest.mark.parametrize(
    ("fields", "text"),
    [
        ({"ack_deadline_seconds": -1}, r"ack_deadline=-1\)\. The ack deadline must be between 10 and 600"),
        ({"ack_deadline_seconds": 601}, "ack_deadline=601"),
        ({"message_retention_duration": {"seconds": 599}}, "You passed 9m59s .* between 10m and 744h"),
        ({"message_retention_duration": {"seconds": 31 * DAY + 1}}, "You passed 744h1s"),
        ({"message_retention_duration": {"seconds": 700, "nanos": -5}}, "out of bounds"),
        ({"expiration_policy": {"ttl": {"seconds": 3600}}}, "expiration duration is too small.* 24h"),
        ({"expiration_policy": {"ttl": {"seconds": 2**60}}}, "expiration duration is too large"),
        (
            {"expiration_policy": {"ttl": {"seconds": DAY}}},
            r"\(604800 seconds\) cannot be greater than the TTL",
        ),
        (
            {"dead_letter_policy": {"dead_letter_topic": DEAD, "max_delivery_attempts": 4}},
            "minimum value is 5",
        ),
        (
            {"dead_letter_policy": {"dead_letter_topic": DEAD, "max_delivery_attempts": 101}},
            "maximum value is 100",
        ),
        ({"dead_letter_policy": {"max_delivery_attempts": 5}}, "Invalid resource name"),
        ({"retry_policy": {"minimum_backoff": {"seconds": 601}}}, "minimum_backoff .* between 0 and 10m"),
        (
            {"retry_policy": {"maximum_backoff": {"seconds": 5}}},
            "5s cannot be smaller than minimum_backoff 10s",
        ),
        ({"labels": {"Upper": "x"}}, "argument=Invalid labels"),
        ({"labels": {"key": "a b"}}, "argument=Invalid labels"),
        ({"labels": {f"k{n}": "" for n in range(65)}}, "argument=Invalid labels"),
        ({"push_config": PUSH, "bigquery_config": {"table": "p.d.t"}}, "multiple configurations"),
        (
            {"push_config": PUSH, "enable_exactly_once_delivery": True},
            "cannot have push config set with exactly",
        ),
    ],
)
def test_bad_subscription_is_refused_by_create_and_by_update(api, fields, text):
    topic = api.topic()
    with pytest.raises(InvalidArgument, match=text):
        api.subscription(topic, **fields)
    name = api.subscription(topic)
    before = api.call("GetSubscription", subscription=name)
    with pytest.raises(InvalidArgument, match=text):
        update(
            api,
            "subscription",
            name,
            ["retain_acked_messages", *fields],
            retain_acked_messages=True,
            **fields,
        )
    assert api.call("GetSubscription", subscription=name) == before


@pytest.mark.parametrize(
    "fields",
    [
        {"message_retention_duration": {"seconds": 599}},
        {"message_storage_policy": {}},
        {"message_storage_policy": {"allowed_persistence_regions": ["moon"]}},
        {"message_storage_policy": {"allowed_persistence_regions": ["us-east1", "us-central99"]}},
        {"kms_key_name": "key"},
        {"labels": {"1": ""}},
    ],
)
def test_bad_topic_is_refused(api, fields):
    with pytest.raises(InvalidArgument):
        api.topic(**fields)
    assert not api.call("ListTopics", project="projects/shop").topics


@pytest.mark.parametrize(
    ("tags", "text"),
    [
        ({"env": "prod"}, "Invalid tag key specified"),
        ({"shop/env": ""}, "The TagValue field must be populated"),
        ({"shop/env": "shop/env/prod"}, "Invalid tag value specified"),
        ({"shop/env": "tagValues/2"}, "must be provided in the same format"),
        ({"tagKeys/1": "prod"}, "must be provided in the same format"),
        ({f"shop/k{number}": "v" for number in range(51)}, "maximum value is 50"),
    ],
)
def test_bad_tags_are_refused_on_every_kind(api, topic, subscription, tags, text):
    for create in (
        lambda: api.topic("tagged", tags=tags),
        lambda: api.subscription(topic, "tagged", tags=tags),
        lambda: api.call("CreateSnapshot", subscription=subscription, tags=tags),
    ):
        with pytest.raises(InvalidArgument, match=text):
            create()


def test_what_an_earlier_release_took_does_not_block_an_update(api, topic, subscription):
    regions = api.cloud.pubsub.topics.get(topic).config.message_storage_policy.allowed_persistence_regions
    regions.append("us-central99")
    api.cloud.pubsub.subscriptions.get(subscription).config.filter = 'attributes.a="x"AND attributes:b'
    for kind, name in (("topic", topic), ("subscription", subscription)):
        assert update(api, kind, name, ["labels"], labels={"a": "b"}).labels == {"a": "b"}
    with pytest.raises(InvalidArgument, match="region=us-central99"):
        policy = {"allowed_persistence_regions": regions}
        update(api, "topic", topic, ["message_storage_policy"], message_storage_policy=policy)


def test_push_attributes_show_in_the_answers_to_writes_alone(api, topic):
    name, version = "projects/shop/subscriptions/pushed", {"x-goog-version": "v1"}
    created = api.call(
        "CreateSubscription", name=name, topic=topic, push_config={**PUSH, "attributes": {"own": "1"}}
    )
    assert dict(created.push_config.attributes) == {"own": "1", **version}
    (listed,) = api.call("ListSubscriptions", project="projects/shop").subscriptions
    assert listed == api.call("GetSubscription", subscription=name)
    assert not listed.push_config.attributes
    assert dict(update(api, "subscription", name, ["push_config"]).push_config.attributes) == version
    assert not api.call("CreateSubscription", topic=topic).push_config.attributes


def test_kms_key_is_echoed_and_logged_once(api, caplog):
    key = "projects/p/locations/l/keyRings/r/cryptoKeys/k"
    for topic_id in ("one", "two"):
        assert api.call("GetTopic", topic=api.topic(topic_id, kms_key_name=key)).kms_key_name == key
    assert caplog.text.count("not simulated") == 1


def test_update_replaces_named_fields_resets_absent_ones_and_ignores_the_rest(api):
    name = api.subscription(
        api.topic(),
        labels={"old": "1"},
        message_retention_duration={"seconds": 600},
        retry_policy={"minimum_backoff": {"seconds": 1}},
    )
    paths = ["labels", "messageRetentionDuration", "retry_policy"]
    config = update(api, "subscription", name, paths, labels={"größe": "2"}, ack_deadline_seconds=99)
    assert dict(config.labels) == {"größe": "2"}
    assert config.message_retention_duration.seconds == 7 * DAY
    assert not config.HasField("retry_policy")
    assert config.ack_deadline_seconds == 10


def test_update_of_a_sub_path_keeps_its_siblings(api):
    name = api.subscription(api.topic(), push_config={**PUSH, "no_wrapper": {"write_metadata": True}})
    moved = {"push_endpoint": "https://localhost/new"}
    config = update(api, "subscription", name, ["pushConfig.pushEndpoint"], push_config=moved).push_config
    assert (config.push_endpoint, config.no_wrapper.write_metadata) == ("https://localhost/new", True)
    assert not update(api, "subscription", name, ["pushConfig.noWrapper"]).push_config.HasField("no_wrapper")


def test_update_can_set_an_empty_message(api):
    name = api.subscription(api.topic())
    config = update(api, "subscription", name, ["expiration_policy"], expiration_policy={})
    assert config.HasField("expiration_policy")
    assert not config.expiration_policy.HasField("ttl")


@pytest.mark.parametrize(
    ("paths", "text"),
    [
        ([], "The update_mask in the UpdateSubscriptionRequest must be set"),
        (["filter"], "the 'filter' field in the Subscription is not mutable"),
        (["labels", "enable_message_ordering"], "not mutable"),
        (["colour"], "'colour' is not a known Subscription field"),
        (["labels.a"], "is not a known"),
        (["retry_policy.minimum_backoff\0"], "is not a known"),
    ],
)
def test_bad_mask_is_refused(api, paths, text):
    name = api.subscription(api.topic())
    with pytest.raises(InvalidArgument, match=text):
        update(api, "subscription", name, paths, labels={"a": "b"})
    assert not api.call("GetSubscription", subscription=name).labels


def test_topic_retention_is_mirrored_as_it_changes(api):
    topic = api.topic()
    name = api.subscription(topic)
    update(api, "topic", topic, ["message_retention_duration"], message_retention_duration={"seconds": 900})
    assert api.call("GetSubscription", subscription=name).topic_message_retention_duration.seconds == 900
    update(api, "topic", topic, ["message_retention_duration"])
    assert not api.call("GetSubscription", subscription=name).HasField("topic_message_retention_duration")


def test_listing_pages_in_name_order_within_one_project(api):
    names = sorted(api.topic(f"topic-{number}") for number in range(130))
    api.call("CreateTopic", name="projects/shop2/topics/other")
    first = api.call("ListTopics", project="projects/shop")
    api.call("DeleteTopic", topic=first.topics[-1].name)
    second = api.call("ListTopics", project="projects/shop", page_token=first.next_page_token)
    assert [topic.name for topic in (*first.topics, *second.topics)] == names
    assert (len(first.topics), second.next_page_token) == (100, "")
    for bad in ({"page_size": -1}, {"page_size": 1001}, {"page_token": "junk"}):
        with pytest.raises(InvalidArgument, match="page"):
            api.call("ListTopics", project="projects/shop", **bad)
    with pytest.raises(InvalidArgument, match="Invalid page token"):
        api.call("ListTopics", project="projects/shop2", page_token=first.next_page_token)


def test_topic_lists_subscriptions_of_other_projects(api):
    topic = api.topic()
    names = [
        api.call("CreateSubscription", name=f"projects/{p}/subscriptions/sub", topic=topic).name for p in "ab"
    ]
    page = api.call("ListTopicSubscriptions", topic=topic, page_size=1)
    rest = api.call("ListTopicSubscriptions", topic=topic, page_token=page.next_page_token)
    assert [*page.subscriptions, *rest.subscriptions] == names


def test_quota_is_per_project(api):
    for number in range(topics.MAX_PER_PROJECT):
        api.topic(f"topic-{number}")
    with pytest.raises(ResourceExhausted, match="10000 topics per project"):
        api.topic("one-more")
    api.call("CreateTopic", name="projects/other/topics/fine")


def test_reset_of_one_project_spares_the_others(api):
    topic = api.topic()
    kept = api.call("CreateSubscription", name="projects/other/subscriptions/sub", topic=topic).name
    api.call("CreateSnapshot", subscription=api.subscription(topic))
    api.publish(topic, "a")
    api.cloud.reset("shop")
    assert not api.call("ListSubscriptions", project="projects/shop").subscriptions
    assert len(api.pull(kept)) == 1
    api.cloud.reset()
    assert (api.cloud.store.used_bytes, api.clock.timer_count) == (0, 0)


@pytest.mark.parametrize(("project", "forgets"), [(None, True), ("shop", True), ("other", False)])
def test_a_reset_that_keeps_resources_forgets_a_deleted_topics_past(
    api, topic, subscription, project, forgets
):
    message_id = int(*api.publish(topic, "a"))
    api.call("DeleteTopic", topic=topic)
    api.cloud.reset(project, keep_resources=True)
    log = api.cloud.pubsub.subscriptions.get(subscription).topic.log
    assert (not log.recent.find(message_id), not log.history.of_message(message_id)) == (forgets, forgets)
