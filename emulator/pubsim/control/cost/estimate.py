"""Pub/Sub is billed by volume, and Lite by capacity."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Annotated

from pydantic import Field

from pubsim.cloud import Cloud
from pubsim.control.bodies import Body
from pubsim.control.cost.prices import LitePrices, Prices, PubSubPrices
from pubsim.control.pacing import pausing
from pubsim.core import times
from pubsim.core.errors import Code
from pubsim.core.names import project_number
from pubsim.core.settings import GIB, MIB, TIB
from pubsim.lite.resources.reservations import UNITS_PER_MIB_PER_SECOND, Traffic
from pubsim.lite.resources.topic_config import capacity_mib_per_second
from pubsim.pubsub.resources.topic import Topic
from pubsim.pubsub.stats import BILLED_STAMP_BYTES, MIN_BILLED_BYTES

MONTH_HOURS = 730

_MONTH_SECONDS = MONTH_HOURS * 3600
_FREE_BACKLOG_SECONDS = 24 * 3600
_SOURCE_ITEMS = {None: "Publishing", "aws_kinesis": "Kinesis import"}
_SINK_ITEMS = {"bigquery": "BigQuery export", "cloud_storage": "Cloud Storage export"}
_PARTITION_GIB = 30
_PARTITION_PUBLISH_MIB = 16
_PARTITION_SUBSCRIBE_MIB = 32


class Line(Body):
    item: str
    quantity: float
    unit: str
    unit_price: float
    cost: float


class Bill(Body):
    lines: list[Line]
    total: float


class Estimate(Body):
    currency: str
    prices_date: str
    period_seconds: Annotated[float, Field(description="The time over which the traffic counts as seen.")]
    pubsub: Annotated[Bill, Field(description="The observed traffic, kept up for a month.")]
    lite: Annotated[Bill, Field(description="The capacity and storage that are provisioned now.")]
    total: float
    on_zonal_lite: Annotated[Bill, Field(description="For comparison: Pub/Sub's traffic, moved to Lite.")]
    on_regional_lite: Bill
    lite_on_pubsub: Annotated[Bill, Field(description="For comparison: Lite's traffic, moved to Pub/Sub.")]
    assumptions: list[str]


async def estimate(
    cloud: Cloud, prices: Prices, project: str | None, period_seconds: float | None
) -> Estimate:
    running_seconds = (cloud.runtime.clock.now_ns() - cloud.started_ns) / times.SECOND
    seconds = period_seconds or max(round(running_seconds), 1)
    topics = cloud.pubsub.topics.registry.in_project(project)
    seen, stored = await _pubsub_bytes(cloud, project)
    seen_in_lite = _lite_bytes(cloud, project)
    free_tib = prices.pubsub.free_gib_per_month * GIB / TIB
    pubsub = _pubsub_bill(seen, stored, seconds, free_tib, prices.pubsub)
    free_tib -= min(free_tib, _monthly_tib(seen["Publishing"] + seen["Delivery"], seconds))
    lite = _lite_bill(cloud, project, prices.lite)
    period = times.format_duration(times.from_seconds(seconds))
    source = "as you gave it" if period_seconds else "the server's clock since its start or last reset"
    return Estimate(
        currency=prices.currency,
        prices_date=prices.date.isoformat(),
        period_seconds=seconds,
        pubsub=pubsub,
        lite=lite,
        total=round(pubsub.total + lite.total, 2),
        on_zonal_lite=await _on_lite(topics, seconds, "ZONAL", prices.lite),
        on_regional_lite=await _on_lite(topics, seconds, "REGIONAL", prices.lite),
        lite_on_pubsub=_pubsub_bill(seen_in_lite, 0, seconds, free_tib, prices.pubsub),
        assumptions=[
            f"Prices are in {prices.currency}, from a price file dated {prices.date}. "
            f"A month has {MONTH_HOURS} hours.",
            f"The traffic seen in {period} ({source}) goes on all month. Deleted resources do not count.",
            f"A message counts as its data, attribute keys and values and ordering key, plus "
            f"{BILLED_STAMP_BYTES} bytes for its time and ID. It counts when it is published, and each time "
            "that it is delivered or filtered out.",
            f"A publish, a Pull, a stream's response and a push each count as at least {MIN_BILLED_BYTES:,} "
            "bytes, however many messages they carry. Exports and filtered messages have no minimum.",
            f"Billed in that time: {_listed(seen)}. The first {prices.pubsub.free_gib_per_month:g} GiB of "
            "publishing and delivery in a month are free.",
            f"What Pub/Sub retains now, {stored:,} billed bytes, it retains all month. A backlog is billed, "
            "whole, once its oldest message is a day old.",
            "Lite's present capacity and storage stay provisioned all month, whether used or not. "
            "A reservation counts at its peak of the last 24 hours.",
            f"In Lite, a MiB/s published takes {_units('ZONAL', 1, 0):g} unit of zonal capacity or "
            f"{_units('REGIONAL', 1, 0):g} of regional, and a MiB/s delivered {_units('ZONAL', 0, 1):g} or "
            f"{_units('REGIONAL', 0, 1):g}. Regional storage costs double.",
            "Pub/Sub's traffic on Lite gets just enough whole units for its average billed bytes, and at "
            f"least one for each partition. A topic gets a partition of {_PARTITION_GIB} GiB for each "
            f"{_PARTITION_PUBLISH_MIB} MiB/s published or {_PARTITION_SUBSCRIBE_MIB} delivered, rounded up. "
            "Peaks need more.",
            f"Lite's traffic on Pub/Sub would be billed as {_listed(seen_in_lite)}. Each message counts at "
            f"its encoded size plus {BILLED_STAMP_BYTES} bytes, is published and delivered in batches of its "
            "partition's average size, and is not retained. It gets what is left of the free allowance.",
            "Network transfer, taxes and the destinations' own charges are left out.",
        ],
    )


def _listed(seen: Counter[str]) -> str:
    return ", ".join(f"{size:,} bytes of {item}" for item, size in seen.items() if size) or "nothing"


def _monthly_tib(size_bytes: int, seconds: float) -> float:
    return size_bytes * _MONTH_SECONDS / seconds / TIB


def _line(item: str, quantity: float, unit: str, unit_price: float) -> Line:
    return Line(
        item=item, quantity=quantity, unit=unit, unit_price=unit_price, cost=round(quantity * unit_price, 2)
    )


def _bill(lines: Iterable[Line]) -> Bill:
    used = [line for line in lines if line.quantity]
    return Bill(lines=used, total=round(sum(line.cost for line in used), 2))


def _pubsub_bill(
    seen: Counter[str], stored: int, seconds: float, free_tib: float, prices: PubSubPrices
) -> Bill:
    def volume(item: str, price: float) -> Line:
        return _line(item, _monthly_tib(seen[item], seconds), "TiB", price)

    publishing = volume("Publishing", prices.throughput_per_tib)
    delivery = volume("Delivery", prices.throughput_per_tib)
    free_tib = min(publishing.quantity + delivery.quantity, free_tib)
    allowance = _line("Free allowance", -free_tib, "TiB", prices.throughput_per_tib)
    # Rounding each line must not leave a cent owed, or owing, on traffic that is all free.
    if free_tib == publishing.quantity + delivery.quantity:
        allowance.cost = round(0 - publishing.cost - delivery.cost, 2)
    return _bill(
        (
            publishing,
            delivery,
            allowance,
            volume("BigQuery export", prices.bigquery_export_per_tib),
            volume("Cloud Storage export", prices.cloud_storage_export_per_tib),
            volume("Kinesis import", prices.kinesis_import_per_tib),
            volume("Other imports", prices.other_import_per_tib),
            volume("Transforms", prices.transform_per_tib),
            _line("Storage", stored / GIB, "GiB", prices.storage_per_gib_month),
        )
    )


async def _pubsub_bytes(cloud: Cloud, project: str | None) -> tuple[Counter[str], int]:
    """The bytes that have moved, by the item that bills them; and the bytes in billed storage."""
    pubsub = cloud.pubsub
    seen: Counter[str] = Counter()
    stored = sum(snapshot.retained.size_bytes for snapshot in pubsub.snapshots.registry.in_project(project))
    async for topic in pausing(pubsub.topics.registry.surviving(project)):
        source = topic.config.ingestion_data_source_settings.WhichOneof("source")
        seen[_SOURCE_ITEMS.get(source, "Other imports")] += topic.stats.billed_bytes
        if topic.config.message_transforms:
            seen["Transforms"] += topic.stats.billed_bytes
        stored += topic.log.retained.size_bytes if topic.log.retained else 0
    async for subscription in pausing(pubsub.subscriptions.registry.surviving(project)):
        status = pubsub.status(subscription)
        seen[_SINK_ITEMS.get(status.delivery_type, "Delivery")] += status.stats.billed_bytes
        if subscription.config.message_transforms:
            seen["Transforms"] += status.stats.billed_bytes
        # What a topic retains is billed once, to the topic.
        if subscription.topic.log.retained is None:
            stored += status.retained_acked_bytes
            if status.oldest_unacked_age_seconds > _FREE_BACKLOG_SECONDS:
                stored += status.backlog_bytes
    return seen, stored


def _lite_bytes(cloud: Cloud, project: str | None) -> Counter[str]:
    """What Pub/Sub would have billed for Lite's traffic."""
    seen: Counter[str] = Counter()
    for topic in cloud.lite.topics.registry.in_project(project and project_number(project)):
        billed_per_message = {}
        for partition in topic.partitions:
            if count := partition.published_messages:
                size = partition.published_raw_bytes + BILLED_STAMP_BYTES * count
                size = max(size, MIN_BILLED_BYTES * partition.publish_requests[Code.OK])
                seen["Publishing"] += size
                billed_per_message[partition.number] = size / count
        for subscription in topic.subscriptions:
            for number, sent in subscription.sent.items():
                # After a restart, a partition delivers what it was not seen to publish.
                least = sent.raw_bytes + BILLED_STAMP_BYTES * sent.messages
                each = billed_per_message.get(number)
                seen["Delivery"] += round(each * sent.messages) if each else least
    return seen


def _units(scope: str, publish_mib: float, subscribe_mib: float) -> float:
    publish, subscribe = (
        UNITS_PER_MIB_PER_SECOND[Traffic(f"{scope}_{way}")] for way in ("PUBLISH", "SUBSCRIBE")
    )
    return publish_mib * publish + subscribe_mib * subscribe


def _capacity(item: str, units: float, prices: LitePrices) -> Line:
    return _line(item, units, "units", prices.capacity_per_unit_hour * MONTH_HOURS)


def _storage(scope: str, gib: float, prices: LitePrices) -> Line:
    copies = 1 if scope == "ZONAL" else 2
    return _line(f"{scope.title()} storage", gib, "GiB", prices.storage_per_gib_hour * MONTH_HOURS * copies)


def _lite_bill(cloud: Cloud, project: str | None, prices: LitePrices) -> Bill:
    number = project_number(project) if project else None
    reserved = sum(found.peak_capacity() for found in cloud.lite.reservations.registry.in_project(number))
    own_units, gib = 0.0, {"ZONAL": 0.0, "REGIONAL": 0.0}
    for topic in cloud.lite.topics.registry.in_project(number):
        scope = "ZONAL" if topic.zonal else "REGIONAL"
        gib[scope] += len(topic.partitions) * topic.retention_bytes / GIB
        if topic.reservation is None:
            own_units += len(topic.partitions) * _units(scope, *capacity_mib_per_second(topic.config))
    return _bill(
        (
            _capacity("Reservations", reserved, prices),
            _capacity("Capacity set on topics", own_units, prices),
            *(_storage(scope, amount, prices) for scope, amount in gib.items()),
        )
    )


async def _on_lite(topics: Sequence[Topic], seconds: float, scope: str, prices: LitePrices) -> Bill:
    units, partitions = 0.0, 0
    async for topic in pausing(topics):
        delivered = sum(reader.backlog.stats.billed_bytes for reader in topic.subscriptions.unsorted())
        publish_mib, subscribe_mib = topic.stats.billed_bytes / MIB / seconds, delivered / MIB / seconds
        units += _units(scope, publish_mib, subscribe_mib)
        partitions += math.ceil(
            max(publish_mib / _PARTITION_PUBLISH_MIB, subscribe_mib / _PARTITION_SUBSCRIBE_MIB)
        )
    # Each partition needs a unit of its reservation.
    reservation = _capacity("Reservation", max(math.ceil(units), partitions), prices)
    return _bill((reservation, _storage(scope, partitions * _PARTITION_GIB, prices)))
