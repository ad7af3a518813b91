"""The buckets and their objects. A bucket's folder is watched only while something depends on it."""

import os
import secrets
import shutil
import tempfile
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from pubsim.cloud import Cloud
from pubsim.connectors.buckets import BUCKETS_TABLE
from pubsim.connectors.buckets.contents import Contents, Listener
from pubsim.connectors.buckets.file_names import is_spellable, object_name
from pubsim.connectors.buckets.folders import (
    Folders,
    Version,
    arrival_generation,
    as_refusal,
    found_generation,
)
from pubsim.connectors.buckets.objects import TABLE, Records, StoredObject
from pubsim.connectors.buckets.watcher import OnPaths, Watch, Watcher
from pubsim.core.errors import NotFound, excerpt
from pubsim.core.runtime import Reset
from pubsim.core.signal import Signal
from pubsim.pubsub.config.object_names import check_bucket_name
from pubsim.storage.json_table import JsonTable

DELETING_WORKER = "bucket-deletes"
DEFAULT_PROJECT = "pubsim"
"""A plain folder is in no project, but gcloud asks for a bucket's project to find its service agent."""

# A reset empties it, so it must not have a name that a user would give to --buckets-dir.
_IN_DATA_FOLDER = "pubsim-buckets"
# Another server may be using the same --buckets-dir.
_LEFTOVER_SECONDS = 3600

StartWatch: TypeAlias = Callable[[Path, OnPaths], Watch]


class BucketRecord(NamedTuple):
    project: str | None = None
    created_ns: int = 0
    fields: Mapping[str, Any] = {}
    """Its settings, as Cloud Storage's JSON has them."""


class Buckets:
    def __init__(self, cloud: Cloud, start_watch: StartWatch | None) -> None:
        settings = cloud.runtime.settings
        self._owned = settings.buckets_dir is None
        self._temporary = self._owned and settings.data_dir is None
        if settings.data_dir is None:
            own_root = Path(tempfile.gettempdir(), f"pubsim-{secrets.token_hex(8)}")
        else:
            own_root = settings.data_dir / _IN_DATA_FOLDER
        self.folders = Folders(settings.buckets_dir or own_root)
        self._cloud = cloud
        self._start_watch = start_watch or Watcher
        self._watch: Watch | None = None
        self._dependants: dict[str, Signal[()]] = {}
        self._contents: dict[str, Contents] = {}
        self._rows: JsonTable[list[Any]] = JsonTable(cloud.journal, BUCKETS_TABLE)
        self._records: dict[str, Records] = {}
        for key, encoded in cloud.journal.rows(TABLE):
            bucket, _, name = key.partition("/")
            self._records_of(bucket).objects[name] = StoredObject.decode(encoded)
        cloud.runtime.offload(
            DELETING_WORKER, partial(self.folders.sweep, 0 if self._owned else _LEFTOVER_SECONDS)
        )

    def names(self) -> list[str]:
        return self.folders.names()

    def get(self, bucket: str) -> BucketRecord:
        self.check_exists(bucket)
        return BucketRecord(*self._rows.items.get(bucket, ()))

    def project_of(self, bucket: str) -> str | None:
        return BucketRecord(*self._rows.items.get(bucket, ())).project

    def create(
        self, bucket: str, project: str | None = None, fields: Mapping[str, Any] | None = None
    ) -> None:
        """A bucket that is already there stays as it is."""
        check_bucket_name(bucket)
        if self.folders.exists(bucket):
            return
        self._make_folder(bucket)
        self._rows.put(bucket, list(BucketRecord(project, self._cloud.runtime.clock.now_ns(), fields or {})))
        self._watch_if_needed()
        self._paths_changed({bucket})

    def delete(self, bucket: str) -> None:
        self.check_exists(bucket)
        self.folders.remove(bucket)
        self._rows.remove(bucket)
        self._paths_changed({bucket})

    def find(self, bucket: str, name: str) -> StoredObject | None:
        """The object as it is on disk now, whether or not a watch has reported it yet."""
        try:
            status = os.lstat(self.folders.file_of(bucket, name) if name and is_spellable(name) else "")
        except OSError:
            return None
        stored = self.describe(bucket, name, status)
        if stored.md5:
            return stored
        whole = self.folders.is_spelt_so(bucket, name) and not self.folders.is_being_written(bucket, name)
        return stored if whole else None

    def describe(self, bucket: str, name: str, status: os.stat_result) -> StoredObject:
        """A file with no record gets the generation that a watch would give it."""
        version, stored = Version.of(status), self._records_of(bucket).objects.get(name)
        if stored is not None and stored.version == version:
            return stored
        watched = bucket in self._contents and self._contents[bucket].ready.done
        return StoredObject(version, arrival_generation(status) if watched else found_generation(version))

    def record(self, bucket: str, name: str, new: StoredObject | None) -> None:
        """After an upload or a delete, in the same turn of the event loop as the change to the file."""
        change = self._records_of(bucket).set(name, new)
        if bucket in self._contents:
            self._contents[bucket].tell(change)

    def absence(self, bucket: str) -> str | None:
        """What to tell the user, if there is no such bucket."""
        if self.folders.exists(bucket):
            return None
        if self._owned:
            return f"the bucket {bucket} does not exist: create it with a Storage client, or in a seed file"
        return (
            f"the bucket {bucket} does not exist: make the folder {self.folders.root / bucket} (not a link)"
        )

    def check_exists(self, bucket: str) -> None:
        if reason := self.absence(bucket):
            raise NotFound(f"Not found: {excerpt(reason, 1000)}.")

    def depend(self, bucket: str, recheck: Callable[[], object]) -> None:
        """`recheck` is called whenever the bucket may have come or gone."""
        self._dependants.setdefault(bucket, Signal()).connect(recheck)
        self._watch_if_needed()

    def release(self, bucket: str, recheck: Callable[[], object]) -> None:
        if (dependants := self._dependants.get(bucket)) is not None:
            dependants.disconnect(recheck)
            if not dependants:
                del self._dependants[bucket]
                self._watch_if_needed()

    def listen(self, bucket: str, listener: Listener, *, resumed: bool = False) -> Contents:
        """A listener that is `resumed` after a restart hears of what changed while the server was down."""
        if bucket not in self._contents:
            records = self._records_of(bucket)
            # Only a watch records files that were not uploaded.
            resumed = resumed or not all(stored.fields for stored in records.objects.values())
            self._contents[bucket] = Contents(self._cloud.runtime, self.folders, bucket, records, resumed)
            self._watch_if_needed()
        self._contents[bucket].on_changed.connect(listener)
        return self._contents[bucket]

    def stop_listening(self, bucket: str, listener: Listener) -> None:
        if (contents := self._contents.get(bucket)) is not None:
            contents.on_changed.disconnect(listener)
            if not contents.on_changed:
                self._contents.pop(bucket).close()
                self._watch_if_needed()

    def reset(self, reset: Reset) -> list[str]:
        """Deletes nothing in a folder that the user named. Gives the buckets that are gone."""
        if reset.project is None:
            for bucket in self._records.keys() - self._contents.keys():
                # What an earlier run's watch saw.
                self._records[bucket].forget(keep_uploads=True)
        names = self.names() if self._owned else []
        covered = [bucket for bucket in names if reset.project in (None, self.project_of(bucket))]
        for bucket in covered:
            self._discard(bucket, keep_bucket=reset.keep_resources)
        return [] if reset.keep_resources else covered

    def close(self) -> Watch | None:
        """Returns the watch that is winding down."""
        if self._watch is not None:
            self._watch.stop()
        if self._temporary:
            shutil.rmtree(self.folders.root, ignore_errors=True)
        return self._watch

    def _discard(self, bucket: str, keep_bucket: bool) -> None:
        with as_refusal(f"Cannot empty the bucket {bucket}"):
            aside = self.folders.set_aside(bucket)
        self._cloud.runtime.offload(DELETING_WORKER, partial(shutil.rmtree, aside, ignore_errors=True))
        self._records_of(bucket).forget()
        if bucket in self._contents:
            self._contents[bucket].tell_emptied()
        if keep_bucket:
            self._make_folder(bucket)
        else:
            # Its dependants hear from the watch, by when a seed may have made it again.
            self._rows.remove(bucket)

    def _make_folder(self, bucket: str) -> None:
        with as_refusal(f"Cannot make the folder {self.folders.root / bucket}"):
            self.folders.root.mkdir(0o700 if self._owned else 0o777, parents=True, exist_ok=True)
            (self.folders.root / bucket).mkdir()

    def _records_of(self, bucket: str) -> Records:
        if bucket not in self._records:
            self._records[bucket] = Records(self._cloud, bucket)
        return self._records[bucket]

    def _watch_if_needed(self) -> None:
        needed = bool(self._dependants or self._contents)
        if needed and self._watch is None and (not self._owned or self.folders.root.exists()):
            self._watch = self._start_watch(self.folders.root, self._paths_changed)
        elif not needed and self._watch is not None:
            self._watch.stop()
            self._watch = None

    def _paths_changed(self, paths: set[str]) -> None:
        touched: dict[str, set[str]] = {}
        for path in (*self._dependants, *self._contents) if "." in paths else paths:
            bucket, _, inside = path.partition("/")
            if (name := object_name(inside)) is not None:
                touched.setdefault(bucket, set()).add(name)
        for bucket, names in touched.items():
            if bucket in self._contents:
                self._contents[bucket].touch(names)
            if "" in names and bucket in self._dependants:
                self._dependants[bucket].emit()
