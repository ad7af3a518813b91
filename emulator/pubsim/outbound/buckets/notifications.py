"""Cloud Storage's notification configs, and the events that they publish."""

import json
import mimetypes
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, field, replace
from urllib.parse import quote

from pubsim.cloud import Cloud
from pubsim.core import times, wire
from pubsim.core.deferred import Eventually, then
from pubsim.core.errors import Aborted, InvalidArgument, NotFound, PermissionDenied, check_range, excerpt
from pubsim.core.iam.table import Table
from pubsim.core.names import check_name, project_number, project_of
from pubsim.outbound import NOTIFICATIONS_TABLE
from pubsim.outbound.buckets.contents import Change, Listener, StoredObject
from pubsim.outbound.buckets.outbox import Outbox
from pubsim.outbound.buckets.service import NO_BUCKETS_DIR, Buckets
from pubsim.outbound.exporter import missing_permission
from pubsim.pubsub.messages import MAX_VALUE_BYTES, Publication

API_URL = "https://www.googleapis.com/storage/v1"
TOPIC_PREFIX = "//pubsub.googleapis.com/"
BUCKETS_PROJECT = "pubsim"
"""A folder is in no project, but gcloud asks for a bucket's project to find its service agent."""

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


@dataclass(frozen=True)
class NotificationConfig:
    bucket: str
    topic: str
    payload_format: str = "JSON_API_V1"
    event_types: list[str] = field(default_factory=list)
    object_name_prefix: str = ""
    custom_attributes: Mapping[str, str] = field(default_factory=dict)
    id: str = ""

    @property
    def name(self) -> str:
        return f"projects/_/buckets/{self.bucket}/notificationConfigs/{self.id}"


def storage_agent(project: str) -> str:
    return f"service-{project_number(project)}@gs-project-accounts.iam.gserviceaccount.com"


class Notifications:
    def __init__(self, cloud: Cloud, buckets: Buckets) -> None:
        self._cloud = cloud
        self._buckets = buckets
        self._rows: Table[dict[str, object]] = Table(cloud.journal, NOTIFICATIONS_TABLE, lambda: None)
        self._last_ids: Table[int] = Table(cloud.journal, "bucket_notification_ids", lambda: None)
        self._active: dict[str, tuple[NotificationConfig, Listener, Outbox]] = {}
        for row in self._rows.items.values():
            self._activate(NotificationConfig(**row), resumed=True)  # type: ignore[arg-type]

    def configs(self, bucket: str | None = None) -> list[NotificationConfig]:
        return [config for config, _, _ in self._active.values() if bucket in (None, config.bucket)]

    def get(self, bucket: str, config_id: str) -> NotificationConfig:
        for config in self.configs(bucket):
            if config.id == config_id:
                return config
        raise NotFound(f"The bucket {excerpt(bucket)} has no notification config {excerpt(config_id)}.")

    def create(self, config: NotificationConfig) -> Eventually[NotificationConfig]:
        """Done once the bucket's present objects are known, so that every later change is an event."""
        config = replace(config, topic=config.topic.removeprefix(TOPIC_PREFIX))
        self._check(config)
        number = self._last_ids.items.get(config.bucket, 0) + 1
        self._last_ids.put(config.bucket, number)
        config = replace(config, id=str(number))

        def keep(_: None) -> NotificationConfig:
            if config.name not in self._active:
                raise Aborted("The notification config was deleted while it was being made.")
            self._rows.put(config.name, asdict(config))
            return config

        return then(self._activate(config, resumed=False), keep)

    def delete(self, config: NotificationConfig) -> None:
        _, listener, outbox = self._active.pop(config.name)
        outbox.close()
        self._buckets.stop_listening(config.bucket, listener)
        self._rows.remove(config.name)

    def reset(self, project: str | None) -> None:
        """A config belongs to its topic's project."""
        for config in self.configs():
            if project in (None, project_of(config.topic)):
                self.delete(config)
        if project is None:
            self._last_ids.remove(*self._last_ids.items)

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
        if reason := "it does not exist" if missing else self._denial(config):
            raise PermissionDenied(f"Cloud Storage cannot publish to {config.topic}: {reason}.")

    def _denial(self, config: NotificationConfig) -> str | None:
        first, second = (
            missing_permission(self._cloud, storage_agent(project), config.topic, "pubsub.topics.publish")
            for project in (BUCKETS_PROJECT, project_of(config.topic))
        )
        return first and second

    def _activate(self, config: NotificationConfig, resumed: bool) -> Eventually[None]:
        runtime = self._cloud.runtime
        outbox = Outbox(self._cloud, config.topic, config.name)

        def announce(changes: list[Change]) -> None:
            now_ns = runtime.clock.now_ns()
            records = [record for change in changes for record in _events(config, change, now_ns)]
            if records and (reason := self._denial(config)):
                runtime.warn_once(f"{config.name} drops its events: {reason}.")
                return
            for start in range(0, len(records), _MESSAGES_PER_PUBLISH):
                outbox.add(records[start : start + _MESSAGES_PER_PUBLISH])

        self._active[config.name] = config, announce, outbox
        if runtime.settings.buckets_dir is None:
            runtime.warn_once(f"{config.name} is idle, since {NO_BUCKETS_DIR}.")
            return None
        return self._buckets.listen(config.bucket, announce, resumed=resumed).ready


def _events(config: NotificationConfig, change: Change, now_ns: int) -> Iterator[bytes]:
    name, old, new = change
    if not name.startswith(config.object_name_prefix) or len(name.encode()) > MAX_VALUE_BYTES:
        return
    time = times.rfc3339(now_ns - now_ns % 1000)
    for event_type, subject, relation, other in (
        ("OBJECT_FINALIZE", new, "overwroteGeneration", old),
        ("OBJECT_DELETE", old, "overwrittenByGeneration", new),
    ):
        if subject is None or (config.event_types and event_type not in config.event_types):
            continue
        attributes = {
            **config.custom_attributes,
            "notificationConfig": config.name,
            "eventType": event_type,
            "payloadFormat": config.payload_format,
            "bucketId": config.bucket,
            "objectId": name,
            "objectGeneration": str(subject.generation),
            "eventTime": time,
            **({relation: str(other.generation)} if other else {}),
        }
        data = b""
        if config.payload_format == "JSON_API_V1":
            deleted = {"timeDeleted": time} if subject is old else {}
            data = json.dumps(_resource(config.bucket, name, subject) | deleted, indent=2).encode()
        yield wire.pubsub.PubsubMessage(data=data, attributes=attributes).SerializeToString()


def _resource(bucket: str, name: str, stored: StoredObject) -> dict[str, str]:
    path = f"/b/{bucket}/o/{quote(name, safe='')}"
    created = times.rfc3339(stored.generation // 1000 * times.MILLISECOND)
    return {
        "kind": "storage#object",
        "id": f"{bucket}/{name}/{stored.generation}",
        "selfLink": API_URL + path,
        "name": name,
        "bucket": bucket,
        "generation": str(stored.generation),
        "metageneration": "1",
        "contentType": mimetypes.guess_type(f"/{name}")[0] or "application/octet-stream",
        "timeCreated": created,
        "updated": created,
        "storageClass": "STANDARD",
        "timeStorageClassUpdated": created,
        "size": str(stored.version.size),
        **({"md5Hash": stored.md5} if stored.md5 else {}),
        "mediaLink": f"https://storage.googleapis.com/download/storage/v1{path}"
        f"?generation={stored.generation}&alt=media",
        "etag": str(stored.generation),
    }
