"""Production's checks on a topic's ingestion settings."""

from __future__ import annotations

from pubsim import wire
from pubsim.core import times
from pubsim.core.errors import FailedPrecondition, InvalidArgument, excerpt
from pubsim.core.runtime import Runtime
from pubsim.pubsub.config.object_globs import compile_glob
from pubsim.pubsub.config.object_names import check_bucket_name
from pubsim.pubsub.config.push import check_service_account

_REMOTE_SOURCES = {
    "aws_kinesis": ("Kinesis", ("stream_arn", "consumer_arn", "aws_role_arn")),
    "aws_msk": ("Amazon MSK", ("cluster_arn", "topic", "aws_role_arn")),
    "azure_event_hubs": (
        "Event Hubs",
        ("resource_group", "namespace", "event_hub", "client_id", "tenant_id", "subscription_id"),
    ),
    "confluent_cloud": ("Confluent Cloud", ("bootstrap_server", "topic", "identity_pool_id")),
}


def prepare_ingestion(runtime: Runtime, settings: wire.pubsub.IngestionDataSourceSettings) -> None:
    """Checks the settings, and fills in defaults and the source's state."""
    kind = settings.WhichOneof("source")
    if kind is None:
        raise InvalidArgument(
            "Cloud Pub/Sub received invalid argument/s for the ingestion data source: "
            "The request's IngestionDataSourceSettings is missing a data source type."
        )
    source = getattr(settings, kind)
    if kind == "cloud_storage":
        _prepare_storage(source)
    else:
        title, required = _REMOTE_SOURCES[kind]
        _check_remote(kind, source, required)
        check_service_account(f"{kind}.gcp_service_account", source.gcp_service_account)
        runtime.warn_once(f"Ingestion from {title} is not simulated: its settings are only echoed.")
    if settings.platform_logs_settings.severity > settings.platform_logs_settings.DISABLED:
        runtime.warn_once("Platform logs are not simulated: ingestion's failures go to this log.")
    source.state = source.ACTIVE


def _prepare_storage(source: wire.pubsub.IngestionDataSourceSettings.CloudStorage) -> None:
    source.bucket = source.bucket.removeprefix("gs://")
    check_bucket_name(source.bucket)
    compile_glob(source.match_glob)
    minimum = source.minimum_object_create_time
    if minimum.seconds not in times.TIMESTAMP_SECONDS or not 0 <= minimum.nanos < times.SECOND:
        raise InvalidArgument("The minimum_object_create_time is not a valid time.")
    if source.WhichOneof("input_format") in (None, "text_format"):
        text_format = source.text_format
        if not text_format.HasField("delimiter"):
            text_format.delimiter = "\n"
        if len(text_format.delimiter.encode()) != 1:
            raise _insufficient(
                "IngestionDataSourceSettings::Gcs::text_format::delimiter must be a single character. "
                f"It must be one byte in UTF-8, and {excerpt(text_format.delimiter)!r} is not."
            )


def _check_remote(kind: str, source: object, required: tuple[str, ...]) -> None:
    for field in (*required, "gcp_service_account"):
        value = getattr(source, field)
        if not value:
            path = f"IngestionDataSourceSettings::{kind.title().replace('_', '')}::{field}"
            raise _insufficient(f"Missing a required field - {path}.")
        if field.endswith("_arn") and not value.startswith("arn:"):
            raise InvalidArgument(f"Invalid ARN given ({kind}.{field}={excerpt(value)}).")


def _insufficient(reason: str) -> FailedPrecondition:
    return FailedPrecondition(
        f"The ingestion data source state and/or configuration is not sufficient for ingestion: {reason}"
    )
