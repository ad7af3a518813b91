"""Moves the records of older batches to temporary files, so that a long log needs little memory.

The files are nameless, so the system takes them back however the process ends. Each is written
once, from start to end, and closed when the last batch in it is released.
"""

import marshal
from collections import OrderedDict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from pubsim.core.errors import Unavailable
from pubsim.storage.batch import Batch

MEMORY_BYTES = 64 << 20
FILE_BYTES = 128 << 20
_BATCHES_KEPT_LOADED = 8
_RECORD_OVERHEAD_BYTES = 48


class _File:
    def __init__(self, folder: Path | None) -> None:
        import tempfile

        self.handle = tempfile.TemporaryFile(buffering=0, prefix="pubsim-", dir=folder)  # noqa: SIM115
        self.size_bytes = 0
        self.live_bytes = 0
        self.tenants: dict[SpilledRecords, None] = {}

    def append(self, encoded: bytes) -> int:
        position = self.handle.seek(self.size_bytes)
        rest = memoryview(encoded)
        while rest:
            rest = rest[self.handle.write(rest) :]
        self.size_bytes += len(encoded)
        return position

    def read(self, position: int, size: int) -> bytes:
        self.handle.seek(position)
        return self.handle.read(size)


class SpilledRecords(Sequence[bytes]):
    __slots__ = ("_count", "_spill", "file", "position", "size_bytes")

    file: _File
    position: int
    size_bytes: int

    def __init__(self, spill: "Spill", count: int) -> None:
        self._spill = spill
        self._count = count

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, index: Any) -> Any:
        return self._spill.load(self)[index]

    def __iter__(self) -> Iterator[bytes]:
        return iter(self._spill.load(self))


class Spill:
    def __init__(self, folder: Path | None) -> None:
        """With no folder, the files go in the system's temporary one."""
        self.memory_limit_bytes = MEMORY_BYTES
        self.file_limit_bytes = FILE_BYTES
        self.memory_bytes = 0
        self._folder = folder
        self._in_memory: OrderedDict[Batch, int] = OrderedDict()
        self._loaded: OrderedDict[SpilledRecords, list[bytes]] = OrderedDict()
        self._files: list[_File] = []

    @property
    def disk_bytes(self) -> int:
        return sum(file.size_bytes for file in self._files)

    def add(self, batch: Batch) -> None:
        """Leaves alone records that are not a list: those that a restart left in the journal's file."""
        if not isinstance(batch.records, list):
            return
        size = sum(map(len, batch.records)) + _RECORD_OVERHEAD_BYTES * len(batch.records)
        self._in_memory[batch] = size
        self.memory_bytes += size

    def make_room(self) -> None:
        """Spills down to the memory limit. If the disk refuses, the records stay where they are."""
        try:
            while self.memory_bytes > self.memory_limit_bytes:
                batch = next(iter(self._in_memory))
                spilled = SpilledRecords(self, len(batch.records))
                self._write(spilled, marshal.dumps(list(batch.records), 2))
                batch.records = spilled
                self.memory_bytes -= self._in_memory.pop(batch)
        except OSError as error:
            raise Unavailable(f"Older messages cannot be moved to a temporary file: {error}.") from None

    def release(self, batches: Iterable[Batch]) -> None:
        """Their records may not be read afterwards."""
        for batch in batches:
            records = batch.records
            if isinstance(records, SpilledRecords):
                self._loaded.pop(records, None)
                self._vacate(records.file, records)
            else:
                self.memory_bytes -= self._in_memory.pop(batch, 0)
        self._compact()

    def load(self, records: SpilledRecords) -> list[bytes]:
        if records not in self._loaded:
            self._loaded[records] = marshal.loads(records.file.read(records.position, records.size_bytes))
            if len(self._loaded) > _BATCHES_KEPT_LOADED:
                self._loaded.popitem(last=False)
        return self._loaded[records]

    def _write(self, records: SpilledRecords, encoded: bytes) -> None:
        if not self._files or self._files[-1].size_bytes >= self.file_limit_bytes:
            self._files.append(_File(self._folder))
        file = self._files[-1]
        records.position = file.append(encoded)
        records.file, records.size_bytes = file, len(encoded)
        file.tenants[records] = None
        file.live_bytes += len(encoded)

    def _vacate(self, file: _File, records: SpilledRecords) -> None:
        del file.tenants[records]
        file.live_bytes -= records.size_bytes
        if not file.tenants:
            self._files.remove(file)
            file.handle.close()

    def _compact(self) -> None:
        """A few long-lived batches must not pin files that are otherwise empty."""
        allowed = 2 * sum(file.live_bytes for file in self._files) + 2 * self.file_limit_bytes
        while self.disk_bytes > allowed:
            sparsest = min(self._files[:-1], key=lambda file: file.live_bytes / file.size_bytes)
            try:
                for records in list(sparsest.tenants):
                    self._write(records, sparsest.read(records.position, records.size_bytes))
                    self._vacate(sparsest, records)
            except OSError:
                # Nothing is lost, and the next release tries again.
                return
