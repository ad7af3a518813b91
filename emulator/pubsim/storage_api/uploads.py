"""The calls that make or delete an object. Each changes the file and its record in one turn of the loop."""

import asyncio
import contextlib
import json
import re
import secrets
import sys
from collections.abc import AsyncGenerator
from dataclasses import dataclass, field
from functools import partial

from pubsim.connectors.buckets.file_names import check_name
from pubsim.connectors.buckets.objects import StoredObject, editable_fields, object_resource
from pubsim.control.services import Services, saving
from pubsim.core import times
from pubsim.core.clock import Timer
from pubsim.core.errors import ApiError, InvalidArgument, NotFound, ResourceExhausted, excerpt
from pubsim.core.runtime import Reset
from pubsim.storage_api.downloads import HEADER_FIELDS, Downloads
from pubsim.storage_api.request import HttpError, Json, Request, check_kinds, not_served
from pubsim.storage_api.staging import StagedFile
from pubsim.storage_api.streams import CHUNK_BYTES, Chunks, file_chunks, gunzipped, split_multipart

_MAX_METADATA_BYTES = 8 << 10
_SESSION_NS = 7 * times.DAY
_MAX_OPEN_SESSIONS = 10_000
_REMEMBERED_RESULTS = 1000
_SYNC_BYTES = 8 * CHUNK_BYTES
_WITHOUT_EFFECT = ("temporaryHold", "eventBasedHold", "retention", "kmsKeyName", "acl", "contexts")
# Node's client sends "bytes 0-*/*" for content that ends where the body does.
_CONTENT_RANGE = re.compile(r"bytes (?:\*|([0-9]{1,19})-([0-9]{1,19}|\*))/(?:\*|([0-9]{1,19}))")


@dataclass
class _Upload:
    request: Request
    """The first one, which has the preconditions."""
    bucket: str
    name: str
    fields: Json
    expected: list[tuple[str, str]]
    """The checksums that the client has stated, by their names in X-Goog-Hash."""
    file: StagedFile


@dataclass
class _Session:
    upload: _Upload
    expiry: Timer
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)


class Uploads:
    def __init__(self, services: Services, downloads: Downloads) -> None:
        self._cloud = services.cloud
        self._runtime = services.cloud.runtime
        self._buckets = services.connectors.buckets
        self._downloads = downloads
        self._sessions: dict[str, _Session] = {}
        self._results: dict[str, Json] = {}
        """Of finished sessions, for a client that did not get the answer."""
        self._last_generation = 0
        # Before, while it is still known which project each bucket is in.
        services.cloud.before_reset.connect(self._reset)

    async def upload(self, request: Request, bucket: str) -> Json | None:
        kind = request.query.get("uploadType") or request.header("x-goog-upload-protocol") or "media"
        if "upload_id" in request.query:
            return await self._resume(request, request.query["upload_id"])
        if request.verb != "POST":
            raise InvalidArgument("The upload_id is missing.")
        if kind == "resumable":
            await self._open_session(request, bucket)
            return None
        if kind == "multipart":
            body, content_type, chunks = await split_multipart(_content(request))
        elif kind == "media":
            body, content_type, chunks = {}, request.header("content-type"), _content(request)
        else:
            raise InvalidArgument(f"The uploadType is media, multipart or resumable, not {excerpt(kind)!r}.")
        return await self._store(self._begin(request, bucket, body, content_type), chunks)

    async def copy(self, request: Request, bucket: str, name: str, to_bucket: str, to_name: str) -> Json:
        """Metadata in the body takes the place of all the source's."""
        body = await request.json()
        source = self._downloads.find(request, bucket, name, "Source")
        fields = editable_fields(name, source)
        if not any(body.get(key) for key in (*HEADER_FIELDS, "metadata") if key != "storageClass"):
            body = {**{key: fields[key] for key in fields if key != "storageClass"}, **body}
        upload = self._begin(request, to_bucket, body, fields["contentType"], to_name)

        async def content() -> AsyncGenerator[bytes]:
            # Closed as soon as it is read: the copy may replace it, and Windows replaces no open file.
            with self._downloads.opened(bucket, name, source) as file:
                async for chunk in file_chunks(self._runtime, file, 0, source.version.size):
                    yield chunk

        async with contextlib.aclosing(content()) as chunks:
            return await self._store(upload, chunks)

    async def rewrite(self, request: Request, *names: str) -> Json:
        resource = await self.copy(request, *names)
        sizes = dict.fromkeys(("totalBytesRewritten", "objectSize"), resource["size"])
        return {"kind": "storage#rewriteResponse", **sizes, "done": True, "resource": resource}

    async def delete(self, request: Request, bucket: str, name: str) -> None:
        async with saving(self._cloud, frees=True):
            with self._outliving(bucket, name, self._downloads.find(request, bucket, name)):
                self._buckets.folders.delete(bucket, name)
            self._buckets.record(bucket, name, None)
        await request.answer_empty(204)

    def _begin(self, request: Request, bucket: str, body: Json, content_type: str, name: str = "") -> _Upload:
        """Refuses what it can before any content is stored."""
        check_kinds(body, metadata=dict, **dict.fromkeys(("name", "md5Hash", "crc32c", *HEADER_FIELDS), str))
        defaults = {
            "contentType": content_type or "application/octet-stream",
            "contentEncoding": request.query.get("contentEncoding"),
            "storageClass": self._buckets.get(bucket).fields.get("storageClass"),
        }
        name = name or request.query.get("name") or body.get("name", "")
        check_name(name)
        self._cloud.journal.check_writable()
        self._replaced(request, bucket, name)
        fields = _checked_fields(body, defaults)
        for key in fields.keys() & _WITHOUT_EFFECT:
            self._runtime.warn_once(f"An object's {key} is echoed, and has no effect.")
        expected = [
            (kind, body[key]) for kind, key in (("md5", "md5Hash"), ("crc32c", "crc32c")) if body.get(key)
        ]
        file = StagedFile(self._runtime, self._buckets.folders.staging_path(bucket))
        return _Upload(request, bucket, name, fields, expected + _stated_checksums(request), file)

    async def _store(self, upload: _Upload, chunks: Chunks) -> Json:
        try:
            await upload.file.append(chunks)
            return await self._finish(upload)
        except BaseException:
            upload.file.discard()
            raise

    async def _finish(self, upload: _Upload) -> Json:
        bucket, name, file = upload.bucket, upload.name, upload.file
        md5, crc32c = file.checksums.in_base64()
        for kind, stated in upload.expected:
            if stated != (actual := md5 if kind == "md5" else crc32c):
                raise InvalidArgument(
                    f'Provided {kind.upper()} "{excerpt(stated)}" does not match calculated "{actual}".'
                )
        if file.size > _SYNC_BYTES and self._buckets.folders.file_of(bucket, name):
            # Else ext4 would write it out during the rename, on the event loop.
            await file.sync()
        async with saving(self._cloud):
            self._buckets.check_exists(bucket)
            old = self._replaced(upload.request, bucket, name)
            self._last_generation = max(self._last_generation + 1, self._runtime.wall_clock.now_ns() // 1000)
            generation = self._last_generation
            new = StoredObject(file.stamp(generation), generation, md5, crc32c, upload.fields)
            with self._outliving(bucket, name, old):
                self._buckets.folders.move_in(bucket, name, file.path)
            self._buckets.record(bucket, name, new)
        return object_resource(bucket, name, new, upload.request.origin)

    def _replaced(self, request: Request, bucket: str, name: str) -> StoredObject | None:
        old = self._buckets.find(bucket, name)
        request.check_preconditions(old.generation if old else None)
        return old

    def _outliving(
        self, bucket: str, name: str, old: StoredObject | None
    ) -> contextlib.AbstractContextManager[object]:
        """Keeps a large file open as it loses its name, so that its blocks are freed off the event loop."""
        if old is None or old.version.size <= CHUNK_BYTES or sys.platform == "win32":
            return contextlib.nullcontext()
        return self._downloads.opened(bucket, name, old)

    async def _open_session(self, request: Request, bucket: str) -> None:
        upload = self._begin(request, bucket, await request.json(), request.header("x-upload-content-type"))
        if len(self._sessions) >= _MAX_OPEN_SESSIONS:
            raise ResourceExhausted(
                f"{_MAX_OPEN_SESSIONS} resumable uploads are unfinished. A reset ends them."
            )
        upload_id = secrets.token_hex(16)
        expiry = self._runtime.clock.call_later(_SESSION_NS, partial(self._end_session, upload_id))
        self._sessions[upload_id] = _Session(upload, expiry)
        location = (
            f"{request.origin}/upload/storage/v1/b/{bucket}/o?uploadType=resumable&upload_id={upload_id}"
        )
        await request.answer_empty(200, {"location": location})

    async def _resume(self, request: Request, upload_id: str) -> Json | None:
        if request.verb == "DELETE" and upload_id in self._sessions:
            self._end_session(upload_id)
            raise HttpError(499, "The upload is cancelled.")
        session = self._sessions.get(upload_id)
        # A retry can come while the request that it repeats is still being read.
        async with session.lock if session else contextlib.nullcontext():
            if upload_id in self._results:
                return self._results[upload_id]
            upload = self._open_upload(upload_id)
            if not await _receive_part(request, upload.file):
                await _answer_incomplete(request, upload.file.size)
                return None
            self._open_upload(upload_id).expected += _stated_checksums(request)
            try:
                result = self._results[upload_id] = await self._finish(upload)
            except ApiError:
                self._end_session(upload_id)
                raise
            self._end_session(upload_id, finished=True)
        if len(self._results) > _REMEMBERED_RESULTS:
            del self._results[next(iter(self._results))]
        return result

    def _open_upload(self, upload_id: str) -> _Upload:
        if upload_id not in self._sessions:
            raise NotFound("No such upload. It ends after a week, and with a reset or a restart.")
        return self._sessions[upload_id].upload

    def _end_session(self, upload_id: str, *, finished: bool = False) -> None:
        if (session := self._sessions.pop(upload_id, None)) is not None:
            session.expiry.cancel()
            if not finished:
                session.upload.file.discard()

    def _reset(self, reset: Reset) -> None:
        if reset.project is None:
            self._results.clear()
        for upload_id, session in list(self._sessions.items()):
            if reset.project in (None, self._buckets.project_of(session.upload.bucket)):
                self._end_session(upload_id)


def _content(request: Request) -> Chunks:
    """The header tells how the request is compressed, not how the object is."""
    encoding = request.header("content-encoding").lower()
    if encoding not in ("", "identity", "gzip"):
        raise not_served(f"uploads with the Content-Encoding {excerpt(encoding)}")
    return gunzipped(request.chunks()) if encoding == "gzip" else request.chunks()


async def _receive_part(request: Request, file: StagedFile) -> bool:
    """Whether it was the last."""
    header = request.header("content-range") or "bytes 0-*/*"
    if (match := _CONTENT_RANGE.fullmatch(header)) is None:
        raise InvalidArgument(f"Invalid Content-Range {excerpt(header)!r}.")
    first, last, total = match.groups()
    if first and int(first) > file.size:
        raise InvalidArgument(
            f"The Content-Range starts at {first}, but only {file.size} bytes are uploaded."
        )
    await file.append(_skipping(file.size - int(first) if first else sys.maxsize, _content(request)))
    if total and file.size > int(total):
        raise InvalidArgument(f"{file.size} bytes are uploaded, which is more than the total of {total}.")
    return file.size == int(total) if total else last == "*"


async def _skipping(count: int, chunks: Chunks) -> AsyncGenerator[bytes]:
    """A retry sends again what may have been stored already."""
    async for chunk in chunks:
        yield chunk[count:]
        count = max(count - len(chunk), 0)


async def _answer_incomplete(request: Request, size: int) -> None:
    headers = {"range": f"bytes=0-{size - 1}"} if size else {}
    # Go's HTTP client would take 308 for a redirect.
    if request.header("x-guploader-no-308"):
        await request.answer_empty(200, headers | {"x-http-status-code-override": "308"})
    else:
        await request.answer_empty(308, headers)


def _stated_checksums(request: Request) -> list[tuple[str, str]]:
    return re.findall(r"\b(md5|crc32c)=([^,\s]+)", request.header("x-goog-hash"))


def _checked_fields(body: Json, defaults: Json) -> Json:
    fields = {
        key: value
        for key in (*HEADER_FIELDS, *_WITHOUT_EFFECT)
        if (value := body.get(key) or defaults.get(key))
    }
    for key in fields.keys() & HEADER_FIELDS:
        if not fields[key].isprintable():
            raise InvalidArgument(f"Invalid value for {key}: it holds a control character.")
    metadata = {key: value for key, value in body.get("metadata", {}).items() if value is not None}
    if any(isinstance(value, dict | list) for value in metadata.values()):
        raise InvalidArgument("Invalid value for metadata: each of its values must be a string.")
    metadata = {
        key: value if isinstance(value, str) else json.dumps(value) for key, value in metadata.items()
    }
    if sum(len(f"{key}{value}".encode()) for key, value in metadata.items()) > _MAX_METADATA_BYTES:
        raise InvalidArgument(f"An object's metadata can have at most {_MAX_METADATA_BYTES} bytes.")
    return fields | ({"metadata": metadata} if metadata else {})
