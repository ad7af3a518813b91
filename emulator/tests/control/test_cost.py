import asyncio
import math
import re

import pytest

from pubsim.control.cost.estimate import estimate
from pubsim.control.cost.prices import BUILT_IN, read_prices
from pubsim.core.errors import InvalidArgument
from pubsim.pubsub.stats import SubscriptionStats
from pubsim.wire import pubsub as types
from tests.support.lite import GIB, MIB, REGION, LiteApi, delivered

PRICES = BUILT_IN.read_text()
MONTH = 730 * 3600
TIB = 1 << 40


@pytest.fixture
def api():
    return LiteApi()


def ask(api, project=None, seconds=None):
    return asyncio.run(estimate(api.cloud, read_prices(PRICES), project, seconds))


def costs(bill):
    return {line.item: line.cost for line in bill.lines}


def test_traffic_is_kept_up_for_a_month(api):
    topic = api.topic()
    readers = [api.subscription(topic, name) for name in ("one", "two")]
    api.publish(topic, "a")
    for reader in readers:
        api.ack(reader, *api.pull(reader))
    # At this pace the 1,000 bytes of one request come to a TiB a month.
    found = ask(api, seconds=1000 * MONTH / TIB)
    assert costs(found.pubsub) == {"Publishing": 40, "Delivery": 80, "Free allowance": -0.39}
    assert found.total == 119.61
    assert ask(api, "another", found.period_seconds).total == 0


def printed(found, pattern):
    (number,) = re.findall(pattern, " ".join(found.assumptions))
    return float(number.replace(",", ""))


@pytest.mark.parametrize("batch", [1, 10, 200])
def test_the_bill_can_be_worked_out_from_its_assumptions(api, batch):
    subscription = api.subscription(topic := api.topic())
    api.subscription(topic, "picky", filter="attributes:other")
    for _ in range(200 // batch):
        api.publish(topic, *["0123456789"] * batch, key="é", kind="shoe")
    assert len(api.pull(subscription)) == 200
    found = ask(api, seconds=0.5)
    size = len("0123456789ékindshoe".encode()) + printed(found, r"plus (\d+) bytes for its time and ID")
    minimum = printed(found, r"at least ([\d,]+) bytes")
    assert (size, minimum) == (20 + 20 + 16, 1000), "as on Google's pricing page"
    published, pulled, filtered = 200 // batch * max(batch * size, minimum), 200 * size, 200 * size
    assert printed(found, r"([\d,]+) bytes of Publishing") == published
    assert printed(found, r"([\d,]+) bytes of Delivery") == pulled + filtered
    month = printed(found, r"A month has (\d+) hours") * 3600 / 0.5
    paid = (published + pulled + filtered) * month - printed(found, r"The first (\d+) GiB") * GIB
    assert found.total == pytest.approx(paid / TIB * 40, abs=0.015)


@pytest.mark.parametrize(
    ("delivery_type", "billed"),
    [("pull", 2072), ("streaming_pull", 2072), ("push", 3026), ("bigquery", 2072)],
)
def test_the_minimum_is_for_each_request(delivery_type, billed):
    def bill(*sizes, times=1):
        stats = SubscriptionStats()
        bodies = [types.PubsubMessage(data=b"x" * size).SerializeToString() for size in sizes]
        for _ in range(times):
            stats.bill(delivery_type, bodies, sum(map(len, bodies)))
        return stats.billed_bytes

    assert bill(10, 1990) == billed
    # A dead letter that had only its added attributes is empty once it is sent back.
    assert bill(0) == (36 if delivery_type == "bigquery" else 1000)
    assert bill(1990, times=1000) == 1000 * 2026
    assert bill(10) == (46 if delivery_type == "bigquery" else 1000)
    assert bill(*[1000] * 500) == 500 * 1036


def test_one_kind_of_request_is_not_billed_by_the_framing_of_another():
    attributes = {f"key-{number:02d}": "x" * 94 for number in range(20)}
    labelled = [types.PubsubMessage(attributes=attributes).SerializeToString()]
    plain = [types.PubsubMessage(data=b"x" * 100).SerializeToString()] * 1000
    stats = SubscriptionStats()
    for bodies in (labelled, plain) * 200:
        stats.bill("pull", bodies, sum(map(len, bodies)))
    assert stats.billed_bytes == 200 * (2036 + 1000 * 136)


def test_lites_traffic_on_pubsub(api):
    subscription = api.lite_subscription(topic := api.lite_topic(partitions=2))
    api.append(topic, *["x" * 62] * 100)
    api.append(topic, "small", partition=1)
    assert [len(delivered(api.reader(subscription, number))) for number in (0, 1)] == [100, 1]
    # 100 messages of 64 encoded bytes and 36 more, and one request at the minimum, come to a TiB a month.
    found = ask(api, seconds=11_000 * MONTH / TIB)
    assert printed(found, r"billed as ([\d,]+) bytes of Publishing") == 11_000
    assert costs(found.lite_on_pubsub) == {"Publishing": 40, "Delivery": 40, "Free allowance": -0.39}
    assert found.total == found.lite.total
    api.publish(api.topic(), "takes the allowance")
    assert ask(api, seconds=found.period_seconds).lite_on_pubsub.total == 80


def test_the_period_runs_on_the_clock_from_the_last_reset(api):
    api.advance(500)
    api.cloud.reset()
    api.publish(api.topic(), "a")
    api.advance(60)
    found = ask(api)
    assert (found.period_seconds, found.total) == (60, 0)
    assert found.pubsub.lines[0].quantity == pytest.approx(1000 * MONTH / 60 / TIB)
    assert str(costs(found.pubsub)["Free allowance"]) == "0.0"
    assert "seen in 1m" in found.assumptions[1]


def test_a_backlog_is_billed_once_it_is_a_day_old(api):
    api.subscription(topic := api.topic())
    api.publish(topic, "a" * MIB)
    assert "Storage" not in costs(ask(api).pubsub)
    api.advance(86401)
    storage = ask(api).pubsub.lines[-1]
    assert (storage.item, storage.quantity) == ("Storage", pytest.approx(MIB / GIB, rel=0.001))


def test_lite_is_billed_for_what_is_provisioned(api):
    api.lite_topic(partitions=2)
    reservation = api.reservation(16)
    api.lite_topic("regional", REGION, reservation=reservation)
    api.update("Reservation", reservation, "throughput_capacity", throughput_capacity=4)
    assert costs(ask(api, "shop").lite) == {
        "Reservations": 73.0,
        "Capacity set on topics": 73.0,
        "Zonal storage": 2.4,
        "Regional storage": 2.4,
    }
    api.advance(86401)
    assert costs(ask(api).lite)["Reservations"] == 18.25


def test_the_same_traffic_on_lite(api):
    subscription = api.subscription(topic := api.topic())
    api.topic("idle")
    api.publish(topic, "a" * (MIB - 100))
    api.pull(subscription)
    found = ask(api, seconds=0.05)
    # 20 MiB/s each way, which takes two partitions.
    assert [line.quantity for line in found.on_zonal_lite.lines] == [30, 60]
    assert [line.quantity for line in found.on_regional_lite.lines] == [120, 60]


def test_the_bill_on_lite_can_be_worked_out_from_its_assumptions(api):
    subscription = api.subscription(topic := api.topic())
    api.publish(topic, "a" * 700_000)
    api.pull(subscription)
    found = ask(api, seconds=0.01)
    mib = printed(found, r"([\d,]+) bytes of Publishing") / MIB / 0.01
    units = mib * (printed(found, r"or (\d+) of regional") + printed(found, r"delivered [\d.]+ or (\d+)"))
    partitions = math.ceil(mib / printed(found, r"each (\d+) MiB/s published"))
    gib = partitions * printed(found, r"partition of (\d+) GiB")
    assert [line.quantity for line in found.on_regional_lite.lines] == [math.ceil(units), gib]


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("throughput_per_tib = 40", "", "pubsub.throughput_per_tib: Field required"),
        ("throughput_per_tib", "thruput_per_tib", "thruput_per_tib"),
        ("0.27", "-1", "storage_per_gib_month"),
        ("0.27", "nan", "storage_per_gib_month"),
        ("0.27", "0,27", "not valid TOML.*line"),
        ("0.27", "[" * 5000, "not valid TOML"),
        ('"USD"', '"dollars"', "currency"),
    ],
    ids=lambda text: text[:20],
)
def test_a_faulty_price_file_is_refused(old, new, words):
    with pytest.raises(InvalidArgument, match=words):
        read_prices(PRICES.replace(old, new))
