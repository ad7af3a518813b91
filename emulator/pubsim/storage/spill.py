"""Moves the records of older batches to temporary files, so that a long log needs little memory.

The files are nameless, so the system takes them back however the process ends. Each is written
once, from start to end, and closed when the last batch in it is released. A worker thread does
the writing, unless it falls far behind.
"""

import threading
from array import array
from collections import OrderedDict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any

from pubsim.core import times
from pubsim.core.deferred import attempt
from pubsim.core.errors import Unavailable
from pubsim.core.runtime import Runtime
from pubsim.storage.batch import Batch

MEMORY_BYTES = 64 << 20
FILE_BYTES = 128 << 20
WRITE_BYTES = 2 << 20
MOST_UNWRITTEN_BYTES = 16 << 20


def running_sums(sizes: Sequence[int]) -> Sequence[int]:
    """Item i is the sum of the first i sizes, which must be positive."""
    if sizes.count(sizes[0]) == len(sizes):
        return range(0, sizes[0] * len(sizes) + 1, sizes[0])
    return array("I", accumulate(sizes, initial=0))


class _File:
    def __init__(self, folder: Path | None) -> None:
        import tempfile

        self._handle = tempfile.TemporaryFile(buffering=0, prefix="pubsim-", dir=folder)  # noqa: SIM115
        self._handle_lock = threading.Lock()
        self._unwritten: dict[int, bytes] = {}
        """By position."""
        self.size_bytes = self.written_bytes = self.live_bytes = 0
        self.contents: dict[PackedRecords, None] = {}

    def append(self, packed: bytes) -> int:
        position = self.size_bytes
        self._unwritten[position] = packed
        self.size_bytes += len(packed)
        return position

    def flush(self) -> None:
        """For any thread. What the disk refuses stays in memory."""
        with self._handle_lock:
            if taken := self._unwritten.copy():
                rest = memoryview(b"".join(taken.values()))
                self._handle.seek(self.written_bytes)
                while rest:
                    rest = rest[self._handle.write(rest) :]
                for position in taken:
                    self.written_bytes += len(self._unwritten.pop(position))

    def read(self, position: int, first: int, last: int) -> bytes:
        """A part of what was appended at that position."""
        if packed := self._unwritten.get(position):
            return packed[first:last]
        with self._handle_lock:
            self._handle.seek(position + first)
            return self._handle.read(last - first)

    def close(self) -> None:
        with self._handle_lock:
            self._unwritten.clear()
            self._handle.close()


class PackedRecords(Sequence[bytes]):
    """A batch's records end to end, in memory or in a file, so that any run of them is one read."""

    __slots__ = ("_bounds", "home", "position")

    def __init__(self, packed: bytes, lengths: Sequence[int]) -> None:
        self._bounds = running_sums(lengths)
        self.home: bytes | _File = packed
        self.position = 0

    @property
    def size_bytes(self) -> int:
        return self._bounds[-1]

    def joined(self, start: int = 0, end: int = -1) -> bytes:
        first, last = self._bounds[start], self._bounds[end]
        if isinstance(self.home, bytes):
            return self.home[first:last]
        return self.home.read(self.position, first, last)

    def __len__(self) -> int:
        return len(self._bounds) - 1

    def __iter__(self) -> Iterator[bytes]:
        packed = self.joined()
        return iter([packed[first:last] for first, last in pairwise(self._bounds)])

    def __getitem__(self, index: Any) -> Any:
        return list(self)[index]


def joined_records(batch: Batch, start: int, end: int) -> bytes:
    records = batch.records
    return records.joined(start, end) if isinstance(records, PackedRecords) else b"".join(records[start:end])


class Spill:
    """Looks after packed records only: those that a restart restored stay in the journal's file."""

    def __init__(self, runtime: Runtime) -> None:
        """With no data folder, the files go in the system's temporary one."""
        self.memory_limit_bytes = MEMORY_BYTES
        self.file_limit_bytes = FILE_BYTES
        self.memory_bytes = 0
        self._runtime = runtime
        self._writing = self._compacting = False
        self._in_memory: OrderedDict[PackedRecords, None] = OrderedDict()
        self._files: list[_File] = []

    @property
    def disk_bytes(self) -> int:
        return sum(file.size_bytes for file in self._files)

    def add(self, records: PackedRecords) -> None:
        self._in_memory[records] = None
        self.memory_bytes += records.size_bytes

    def make_room(self) -> None:
        """Spills down to the memory limit. If the disk refuses, the records stay where they are."""
        try:
            while self.memory_bytes > self.memory_limit_bytes:
                self._move_to_newest_file(next(iter(self._in_memory)))
        except OSError as error:
            raise Unavailable(f"Older messages cannot be moved to a temporary file: {error}.") from None

    def release(self, batches: Iterable[Batch]) -> None:
        """Their records may not be read afterwards."""
        for batch in batches:
            if isinstance(batch.records, PackedRecords):
                self._vacate(batch.records)
        if not self._compacting:
            self._compact()

    def _move_to_newest_file(self, records: PackedRecords) -> None:
        if self._files:
            self._keep_up(self._files[-1])
        if not self._files or self._files[-1].size_bytes >= self.file_limit_bytes:
            self._files.append(_File(self._runtime.settings.data_dir))
        file = self._files[-1]
        position = file.append(records.joined())
        self._vacate(records)
        records.home, records.position = file, position
        file.contents[records] = None
        file.live_bytes += records.size_bytes

    def _keep_up(self, file: _File) -> None:
        unwritten_bytes = file.size_bytes - file.written_bytes
        if unwritten_bytes >= MOST_UNWRITTEN_BYTES or file.size_bytes >= self.file_limit_bytes:
            file.flush()
        elif unwritten_bytes >= WRITE_BYTES and not self._writing:

            def flush() -> None:
                # If the failure lasts, the flush above reports it.
                with suppress(OSError):
                    file.flush()

            self._writing = True
            attempt(lambda: self._runtime.offload("spill", flush), self._written, self._written)

    def _written(self, _: object) -> None:
        self._writing = False

    def _vacate(self, records: PackedRecords) -> None:
        home = records.home
        if isinstance(home, bytes):
            del self._in_memory[records]
            self.memory_bytes -= records.size_bytes
            return
        del home.contents[records]
        home.live_bytes -= records.size_bytes
        if not home.contents:
            self._files.remove(home)
            # Giving a large file back to the system takes a while.
            self._runtime.offload("spill", home.close)

    def _compact(self) -> None:
        """Moves long-lived batches, a few at a time, out of files that are otherwise empty."""
        self._compacting, moved_bytes = False, 0
        allowed = 2 * sum(file.live_bytes for file in self._files) + 2 * self.file_limit_bytes
        while self.disk_bytes > allowed:
            sparsest = min(self._files[:-1], key=lambda file: file.live_bytes / file.size_bytes)
            try:
                for records in list(sparsest.contents):
                    if moved_bytes >= WRITE_BYTES:
                        self._compacting = True
                        self._runtime.wall_clock.call_later(times.MILLISECOND, self._compact)
                        return
                    self._move_to_newest_file(records)
                    moved_bytes += records.size_bytes
            except OSError:
                # Nothing is lost, and the next release tries again.
                return
