"""Cloud Storage's notification configs: their checks, and the publishing of their events."""

from dataclasses import asdict, replace
from functools import partial

from pubsim import wire
from pubsim.cloud import Cloud
from pubsim.connectors.buckets import NOTIFICATIONS_TABLE
from pubsim.connectors.buckets.events import NotificationConfig, events
from pubsim.connectors.buckets.objects import Change
from pubsim.connectors.buckets.outbox import Outbox
from pubsim.connectors.buckets.service import DEFAULT_PROJECT, Buckets
from pubsim.connectors.exporter import missing_permission
from pubsim.core.deferred import Eventually, then
from pubsim.core.errors import (
    Aborted,
    InvalidArgument,
    NotFound,
    PermissionDenied,
    as_api_error,
    check_range,
    excerpt,
)
from pubsim.core.names import check_name, project_number, project_of
from pubsim.core.runtime import Reset
from pubsim.pubsub.messages import Publication
from pubsim.storage.json_table import JsonTable

__all__ = ["TOPIC_PREFIX", "NotificationConfig", "Notifications", "storage_agent"]

TOPIC_PREFIX = "//pubsub.googleapis.com/"

_EVENT_TYPES = (
    "OBJECT_FINALIZE",
    "OBJECT_DELETE",
    "OBJECT_METADATA_UPDATE",
    "OBJECT_ARCHIVE",
    "OBJECT_INITIALIZE",
)
_MAX_PER_BUCKET = 100
_MAX_CUSTOM_ATTRIBUTES = 10
_MESSAGES_PER_PUBLISH = 250
_UNSENT_TABLE = "bucket_events"


class _Announcer:
    """One config at work. Its events are in the journal from the change until their publish."""

    def __init__(
        self, cloud: Cloud, buckets: Buckets, config: NotificationConfig, unsent: dict[int, bytes]
    ) -> None:
        self.config = config
        self.muted = False
        self._buckets = buckets
        self._cloud = cloud
        self._outbox = Outbox(cloud, config.topic, config.name)
        self._unsent: set[int] = set()
        for number, request in sorted(unsent.items()):
            self._send(number, wire.views.RawPublishRequest.FromString(request).messages[:])

    def announce(self, changes: list[Change]) -> None:
        if self.muted:
            return
        runtime, config = self._cloud.runtime, self.config
        now_ns = runtime.clock.now_ns()
        records: list[bytes] = []
        for change in changes:
            try:
                records += events(config, change, now_ns)
            except Exception as error:
                reason: str | None = as_api_error(error).message
                runtime.warn_once(f"{config.name} drops an event of {excerpt(change.name)!r}: {reason}")
        if records and (reason := _denial(self._cloud, self._buckets, config)):
            runtime.warn_once(f"{config.name} drops its events: {reason}.")
            return
        for start in range(0, len(records), _MESSAGES_PER_PUBLISH):
            number, part = next(runtime.serial_numbers), records[start : start + _MESSAGES_PER_PUBLISH]
            self._cloud.journal.put(_UNSENT_TABLE, f"{config.name}/{number}", partial(_encoded, part))
            self._send(number, part)

    def drop_unsent(self) -> None:
        self._outbox.close()
        self._outbox = Outbox(self._cloud, self.config.topic, self.config.name)
        for number in list(self._unsent):
            self._forget(number)

    def _send(self, number: int, records: list[bytes]) -> None:
        self._unsent.add(number)
        self._outbox.add(records, partial(self._forget, number))

    def _forget(self, number: int) -> None:
        self._unsent.remove(number)
        self._cloud.journal.delete(_UNSENT_TABLE, f"{self.config.name}/{number}")


def storage_agent(project: str) -> str:
    return f"service-{project_number(project)}@gs-project-accounts.iam.gserviceaccount.com"


class Notifications:
    def __init__(self, cloud: Cloud, buckets: Buckets) -> None:
        self._cloud = cloud
        self._buckets = buckets
        self._rows: JsonTable[dict[str, object]] = JsonTable(cloud.journal, NOTIFICATIONS_TABLE)
        self._last_ids: JsonTable[int] = JsonTable(cloud.journal, "bucket_notification_ids")
        self._active: dict[str, _Announcer] = {}
        unsent: dict[str, dict[int, bytes]] = {}
        for key, request in cloud.journal.rows(_UNSENT_TABLE):
            name, _, number = key.rpartition("/")
            unsent.setdefault(name, {})[int(number)] = request
        for name, row in self._rows.items.items():
            self._activate(NotificationConfig(**row), unsent.get(name, {}), resumed=True)  # type: ignore[arg-type]

    def configs(self, bucket: str | None = None) -> list[NotificationConfig]:
        return [each.config for each in self._active.values() if bucket in (None, each.config.bucket)]

    def get(self, bucket: str, config_id: str) -> NotificationConfig:
        for config in self.configs(bucket):
            if config.id == config_id:
                return config
        raise NotFound(f"The bucket {excerpt(bucket)} has no notification config {excerpt(config_id)}.")

    def create(self, config: NotificationConfig) -> Eventually[NotificationConfig]:
        """Done once the bucket's present objects are known, so that every later change is an event."""
        config = replace(config, topic=config.topic.removeprefix(TOPIC_PREFIX))
        self._check(config)
        if config.event_types and not {"OBJECT_FINALIZE", "OBJECT_DELETE"} & set(config.event_types):
            self._cloud.runtime.warn_once(
                f"The bucket {config.bucket} will never notify {config.topic}: "
                "only OBJECT_FINALIZE and OBJECT_DELETE happen here."
            )
        number = self._last_ids.items.get(config.bucket, 0) + 1
        self._last_ids.put(config.bucket, number)
        config = replace(config, id=str(number))

        def keep(_: None) -> NotificationConfig:
            if config.name not in self._active:
                raise Aborted("The notification config was deleted while it was being made.")
            self._rows.put(config.name, asdict(config))
            return config

        return then(self._activate(config, {}, resumed=False), keep)

    def delete(self, config: NotificationConfig) -> None:
        announcer = self._active.pop(config.name)
        announcer.drop_unsent()
        self._buckets.stop_listening(config.bucket, announcer.announce)
        self._rows.remove(config.name)

    def delete_all(self, bucket: str) -> None:
        for config in self.configs(bucket):
            self.delete(config)

    def reset(self, reset: Reset) -> None:
        """A config belongs to its topic's project. One that stays is muted until the reset ends."""
        for config in self.configs():
            if reset.covers(config.topic) and reset.keep_resources:
                self._active[config.name].drop_unsent()
                self._active[config.name].muted = True
            elif reset.covers(config.topic):
                self.delete(config)
        if reset.project is None and not reset.keep_resources:
            self._last_ids.remove(*self._last_ids.items)

    def unmute(self) -> None:
        for announcer in self._active.values():
            announcer.muted = False

    def _check(self, config: NotificationConfig) -> None:
        self._buckets.check_exists(config.bucket)
        check_name(config.topic, "topics")
        if config.payload_format not in ("JSON_API_V1", "NONE"):
            raise InvalidArgument("The payload_format must be JSON_API_V1 or NONE.")
        if not set(config.event_types) <= set(_EVENT_TYPES):
            raise InvalidArgument(f"Each of event_types must be one of {', '.join(_EVENT_TYPES)}.")
        check_range("custom_attributes", len(config.custom_attributes), 0, _MAX_CUSTOM_ATTRIBUTES)
        check_range("notification configs", len(self.configs(config.bucket)) + 1, 1, _MAX_PER_BUCKET)
        sample = wire.pubsub.PubsubMessage(data=b"{}", attributes=config.custom_attributes)
        Publication.of(config.topic, [sample.SerializeToString()]).check()
        missing = config.topic not in self._cloud.pubsub.topics.registry
        if reason := "it does not exist" if missing else _denial(self._cloud, self._buckets, config):
            raise PermissionDenied(f"Cloud Storage cannot publish to {config.topic}: {reason}.")

    def _activate(
        self, config: NotificationConfig, unsent: dict[int, bytes], resumed: bool
    ) -> Eventually[None]:
        announcer = self._active[config.name] = _Announcer(self._cloud, self._buckets, config, unsent)
        return self._buckets.listen(config.bucket, announcer.announce, resumed=resumed).ready


def _denial(cloud: Cloud, buckets: Buckets, config: NotificationConfig) -> str | None:
    """The agent of the bucket's project may publish, or that of the topic's."""
    first, second = (
        missing_permission(cloud, storage_agent(project), config.topic, "pubsub.topics.publish")
        for project in (buckets.project_of(config.bucket) or DEFAULT_PROJECT, project_of(config.topic))
    )
    return first and second


def _encoded(records: list[bytes]) -> bytes:
    return wire.views.RawPublishRequest(messages=records).SerializeToString()
