"""Cloud Monitoring's metrics, computed when read. One table serves /metrics, alerts and the console."""

from pubsim.control.metrics import lite, pubsub
from pubsim.control.metrics.definition import Metric

METRICS: tuple[Metric, ...] = (*pubsub.METRICS, *lite.METRICS)

SPELLINGS: dict[str, Metric] = {
    **{metric.path: metric for metric in pubsub.METRICS},
    **{metric.type: metric for metric in METRICS},
    **{metric.prometheus_name: metric for metric in METRICS},
}
"""Every name that a user may give a metric. A bare path means Pub/Sub's."""
