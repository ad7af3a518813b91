"""The calls on buckets and their notification configs."""

from functools import partial

from pubsim.api.awaiting import settled
from pubsim.connectors.buckets.notifications import TOPIC_PREFIX, NotificationConfig, storage_agent
from pubsim.connectors.buckets.objects import API_URL
from pubsim.connectors.buckets.service import DEFAULT_PROJECT
from pubsim.control.services import Services, saving
from pubsim.core import times
from pubsim.core.errors import AlreadyExists, FailedPrecondition, InvalidArgument
from pubsim.core.names import project_number
from pubsim.core.text import camel
from pubsim.storage_api.listing import page_size
from pubsim.storage_api.request import HttpError, Json, Request, check_kinds

_NO_PROJECT = "<none>"
"""What Python's client sends when it has not been given one."""

_SWITCHES = ("versioning", "autoclass", "hierarchicalNamespace")
_WITHOUT_EFFECT = ("lifecycle", "retentionPolicy", "defaultEventBasedHold", "cors", "website", "logging")
_NOTIFICATION_FIELDS: dict[str, type] = {
    "topic": str,
    "payload_format": str,
    "event_types": list,
    "object_name_prefix": str,
    "custom_attributes": dict,
}


class BucketCalls:
    def __init__(self, services: Services) -> None:
        self._cloud = services.cloud
        self._buckets = services.connectors.buckets
        self._notifications = services.connectors.notifications

    async def create(self, request: Request) -> Json:
        fields = await request.json()
        check_kinds(fields, name=str, location=str, storageClass=str, **dict.fromkeys(_SWITCHES, dict))
        name = fields.pop("name", "")
        if self._buckets.folders.exists(name):
            raise AlreadyExists(
                "Your previous request to create the named bucket succeeded and you already own it."
            )
        async with saving(self._cloud):
            self._buckets.create(name, _project(request), fields)
            resource = self._resource(name)
        idle = [key for key in _SWITCHES if fields.get(key, {}).get("enabled")]
        idle += (key for key in _WITHOUT_EFFECT if fields.get(key) not in (None, False, [], {}, {"rule": []}))
        for key in idle:
            self._cloud.runtime.warn_once(f"A bucket's {key} is echoed, and has no effect.")
        return resource

    async def get(self, request: Request, bucket: str) -> Json:
        resource = self._resource(bucket)
        request.check_preconditions(1)
        return resource

    async def list_buckets(self, request: Request) -> Json:
        """A bucket that is in no project is listed in all."""
        project, size = _project(request), page_size(request)
        prefix, after = request.query.get("prefix", ""), request.query.get("pageToken", "")
        names = [
            name
            for name in self._buckets.names()
            if name.startswith(prefix)
            and name > after
            and _may_be_same(project, self._buckets.project_of(name))
        ]
        return {
            "kind": "storage#buckets",
            **({"items": list(map(self._resource, names[:size]))} if names else {}),
            **({"nextPageToken": names[size - 1]} if len(names) > size else {}),
        }

    async def delete(self, request: Request, bucket: str) -> None:
        await self.get(request, bucket)
        async with saving(self._cloud, frees=True):
            try:
                # Deleted objects can have left very many folders.
                prune = partial(self._buckets.folders.remove, bucket, only_subfolders=True)
                await settled(self._cloud.runtime.offload("bucket-listings", prune))
                self._buckets.delete(bucket)
            except FailedPrecondition as refusal:
                raise HttpError(409, refusal.message) from None
            self._notifications.delete_all(bucket)
        await request.answer_empty(204)

    async def get_service_account(self, request: Request, project: str) -> Json:
        return {"kind": "storage#serviceAccount", "email_address": storage_agent(project)}

    async def create_notification(self, request: Request, bucket: str) -> Json:
        body = await request.json()
        given = {
            key: body[spelling]
            for key in _NOTIFICATION_FIELDS
            for spelling in (camel(key), key)
            if spelling in body
        }
        check_kinds(given, **_NOTIFICATION_FIELDS)
        config = NotificationConfig(bucket, **{"topic": "", **given})
        if not all(
            isinstance(text, str) for text in (*config.event_types, *config.custom_attributes.values())
        ):
            raise InvalidArgument("Event types and custom attributes must be strings.")
        async with saving(self._cloud):
            config = await settled(self._notifications.create(config))
        return _notification(config)

    async def list_notifications(self, request: Request, bucket: str) -> Json:
        self._buckets.check_exists(bucket)
        items = list(map(_notification, self._notifications.configs(bucket)))
        return {"kind": "storage#notifications", **({"items": items} if items else {})}

    async def get_notification(self, request: Request, bucket: str, notification: str) -> Json:
        return _notification(self._notifications.get(bucket, notification))

    async def delete_notification(self, request: Request, bucket: str, notification: str) -> None:
        async with saving(self._cloud, frees=True):
            self._notifications.delete(self._notifications.get(bucket, notification))
        await request.answer_empty(204)

    def _resource(self, name: str) -> Json:
        project, created_ns, fields = self._buckets.get(name)
        created = times.rfc3339(times.whole_milliseconds(created_ns))
        location = (fields.get("location") or "US").upper()
        return {
            **fields,
            "kind": "storage#bucket",
            "id": name,
            "name": name,
            "selfLink": f"{API_URL}/b/{name}",
            "projectNumber": project_number(project or DEFAULT_PROJECT),
            "metageneration": "1",
            "etag": "1",
            "location": location,
            "locationType": "region" if "-" in location else "multi-region",
            "storageClass": fields.get("storageClass") or "STANDARD",
            "timeCreated": created,
            "updated": created,
        }


def _project(request: Request) -> str | None:
    project = request.query.get("project")
    return None if project in ("", _NO_PROJECT) else project


def _may_be_same(first: str | None, second: str | None) -> bool:
    return first is None or second is None or project_number(first) == project_number(second)


def _notification(config: NotificationConfig) -> Json:
    """Unlike the rest of Cloud Storage's API, this resource has snake_case fields."""
    return {
        "kind": "storage#notification",
        "id": config.id,
        "etag": config.id,
        "selfLink": f"{API_URL}/b/{config.bucket}/notificationConfigs/{config.id}",
        **{key: value for key in _NOTIFICATION_FIELDS if (value := getattr(config, key))},
        "topic": TOPIC_PREFIX + config.topic,
    }
