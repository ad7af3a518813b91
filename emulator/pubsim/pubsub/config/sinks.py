"""The table of sink kinds: the places that a subscription can send its messages by itself."""

from __future__ import annotations

from collections.abc import Callable
from typing import Literal, NamedTuple

from pubsim import wire
from pubsim.pubsub.config.export import prepare_bigquery, prepare_bigtable, prepare_storage
from pubsim.pubsub.config.push import prepare_push
from pubsim.pubsub.context import Context


class SinkKind(NamedTuple):
    field: Literal["push_config", "bigquery_config", "cloud_storage_config", "bigtable_config"]
    """The field of a Subscription that has its settings."""
    prepare: Callable[[Context, wire.pubsub.Subscription], None]
    """Checks its settings, and fills in their defaults."""
    destination: Callable[[wire.pubsub.Subscription], str]

    @property
    def name(self) -> str:
        """As metrics and listings spell it."""
        return self.field.removesuffix("_config")


PUSH = SinkKind("push_config", prepare_push, lambda config: config.push_config.push_endpoint)
EXPORTS = (
    BIGQUERY := SinkKind("bigquery_config", prepare_bigquery, lambda config: config.bigquery_config.table),
    CLOUD_STORAGE := SinkKind(
        "cloud_storage_config", prepare_storage, lambda config: f"gs://{config.cloud_storage_config.bucket}"
    ),
    SinkKind("bigtable_config", prepare_bigtable, lambda config: config.bigtable_config.table),
)


def sink_kinds(config: wire.pubsub.Subscription) -> list[SinkKind]:
    """Those that are set. A valid subscription has one at most."""
    exports = [kind for kind in EXPORTS if config.HasField(kind.field)]
    return [PUSH, *exports] if config.push_config.push_endpoint else exports
