"""A Lite subscription's backlog: the messages after its committed cursors."""

from pubsim.control.message_views import BacklogSummary, Reason
from pubsim.lite.partition import Partition
from pubsim.lite.service import Lite
from pubsim.lite.subscription import Subscription
from pubsim.lite.topic_stats import totals_between
from pubsim.pubsub.peek import State
from pubsim.pubsub.topic import DELETED_TOPIC


def lite_topic_name(lite: Lite, subscription: Subscription) -> str:
    return lite.projects.by_id(subscription.topic.name) if subscription.topic else DELETED_TOPIC


def lite_backlog(subscription: Subscription) -> dict[Partition, int]:
    """By partition, where there is one. A seek counts at once, not only when a reader reacts."""
    starts = subscription.cursors | subscription.seek_targets
    return {
        partition: count
        for partition in (subscription.topic.partitions if subscription.topic else ())
        if (count := totals_between(partition, starts.get(partition.number, 0), partition.head)[0])
    }


def lite_summary_of(lite: Lite, subscription: Subscription) -> BacklogSummary:
    counts = lite_backlog(subscription)
    return BacklogSummary(
        subscription=lite.projects.by_id(subscription.name),
        topic=lite_topic_name(lite, subscription),
        count=sum(counts.values()),
        reasons=[_reason(subscription, partition, count) for partition, count in counts.items()],
        messages=[],
    )


def _reason(subscription: Subscription, partition: Partition, count: int) -> Reason:
    if (outage := partition.log.placement.outage()) is not None:
        state, why = State.BLOCKED, outage.message
    elif subscription.export is not None:
        state, why = State.AVAILABLE, "not yet exported"
    elif partition.number in subscription.readers:
        state, why = State.AVAILABLE, "its subscriber has not committed that far"
    else:
        state, why = State.AVAILABLE, "no subscriber is reading"
    return Reason(state=state, reason=f"partition {partition.number}: {why}", count=count)
