"""Keeps enough of the disk free that the data can always be deleted again.

SQLite writes every changed page to its write-ahead log first, and reuses the log only once a checkpoint has
copied it to the file. So deleting takes room, and a disk that messages had filled would stay full for good.
New messages are therefore refused early. In case another program fills the disk, part of that room is held
in a file, the reserve, which is given up when a commit fails.
"""

import os
import shutil
import sqlite3
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from pubsim.core.settings import MIB
from pubsim.storage.sqlite.format import Statement

RESERVE_FILE = "pubsim.reserve"

_MARGIN_BYTES = MIB // 2
_MIN_RESERVE_BYTES = MIB // 4
_MAX_RESERVE_BYTES = 8 * MIB
_LARGEST_ROW_BYTES = 11 * MIB
_PAGES_FREED_AT_ONCE = 1024

# Measuring waits several times for the interpreter's lock, so with this much to spare it is done less often.
_PLENTY_BYTES = 256 * MIB
_MEASURE_EVERY_SECONDS = 1.0


class _Usage(NamedTuple):
    page_size: int
    pages: int
    unused_pages: int
    growth: int
    """The bytes that the next checkpoint adds to the file."""
    log_size: int
    reserved: int
    free: int
    room: int
    """What is free once the reserve is given up."""

    @property
    def reserve_size(self) -> int:
        """What the reserve should hold."""
        return min(max(self.pages * self.page_size, _MIN_RESERVE_BYTES), _MAX_RESERVE_BYTES)


def make_room_to_open(folder: Path) -> None:
    """Even reading the file makes SQLite create a small one beside it."""
    if shutil.disk_usage(folder).free < _MIN_RESERVE_BYTES:
        (folder / RESERVE_FILE).unlink(missing_ok=True)


class Space:
    """For the thread that writes. Its methods raise sqlite3.Error and OSError."""

    def __init__(self, connection: sqlite3.Connection, path: Path) -> None:
        self._connection = connection
        self._path = path
        self._reserve = path.with_name(RESERVE_FILE)
        self._unmeasured = 0
        """How many more bytes are admitted without a look at the disk, until `_measure_at`."""
        self._measure_at = 0.0

    def admit(self, size: int) -> bool:
        """Whether this many more bytes leave the room that deleting needs. Tidies up if that helps."""
        # They are in the log and in the file at once.
        needed = 2 * size
        self._unmeasured -= needed
        if self._unmeasured > 0 and time.monotonic() < self._measure_at:
            return True
        while (spare := self._spare(usage := self._usage(), needed)) < 0 and self.shrink():
            pass
        self._keep_reserve(usage)
        self._unmeasured, self._measure_at = spare - _PLENTY_BYTES, time.monotonic() + _MEASURE_EVERY_SECONDS
        if usage.reserve_size < _MAX_RESERVE_BYTES:
            # The reserve has to grow with the file.
            self._unmeasured = min(self._unmeasured, 2 * usage.reserve_size - needed)
        return spare >= 0

    def shrink(self) -> bool:
        """Takes one step in giving unused space back. False if there was none to take, or it failed."""
        self._unmeasured = 0
        try:
            return self._shrink(self._usage())
        except sqlite3.Error:
            return False

    def truncation(self) -> list[Statement]:
        """Ends a transaction so that the pages which it empties are cut off, and need no room in the log."""
        # Python runs a pragma for one step only, which is one page.
        return [("PRAGMA incremental_vacuum(1)", ())] * self._usage().pages

    def release_reserve(self, *, whole: bool) -> None:
        self._unmeasured = 0
        self._release(_MAX_RESERVE_BYTES if whole else _MIN_RESERVE_BYTES)
        with suppress(sqlite3.Error):
            self._checkpoint(self._usage())

    def _keep_reserve(self, usage: _Usage) -> None:
        missing = usage.reserve_size - usage.reserved
        if missing < 0:
            self._release(-missing)
        elif missing and usage.free:
            with suppress(OSError), self._reserve.open("ab") as reserve:
                # Some file systems store zeros in no space at all.
                reserve.write(os.urandom(min(missing, usage.free)))

    def _release(self, size: int) -> None:
        if size > 0 and (held := _size_of(self._reserve)):
            os.truncate(self._reserve, max(0, held - size))

    def _shrink(self, usage: _Usage) -> bool:
        if usage.growth > usage.room:
            return self._shrink_to_fit(usage)
        # Moving a page changes up to three others.
        each = 4 * usage.page_size
        pages = min(usage.unused_pages, _PAGES_FREED_AT_ONCE, (usage.room - usage.growth) // each)
        if pages <= 0:
            return self._checkpoint(usage)
        if pages * each > usage.free - usage.growth:
            if self._checkpoint(usage):
                return True
            self._release(pages * each + usage.growth - usage.free)
        self._connection.executescript(f"PRAGMA incremental_vacuum({pages})")
        return True

    def _shrink_to_fit(self, usage: _Usage) -> bool:
        """The log holds more than the file can take. Cuts off all unused pages, if that will be enough."""
        moved = min(usage.unused_pages, usage.pages - usage.unused_pages)
        if usage.growth + (2 * moved - usage.unused_pages) * usage.page_size > usage.room:
            return False
        self._release(_MAX_RESERVE_BYTES)
        self._connection.executescript("PRAGMA incremental_vacuum")
        return True

    def _checkpoint(self, usage: _Usage) -> bool:
        # One that does not fit would use up what room there is, and free none.
        if not usage.log_size or usage.growth > usage.room:
            return False
        self._release(usage.growth - usage.free)
        (busy, _, _) = self._connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
        return not busy

    def _spare(self, usage: _Usage, needed: int) -> int:
        room = usage.room - usage.growth - needed - _MARGIN_BYTES
        # One commit may rewrite every page that is in use.
        rewritten = (usage.pages - usage.unused_pages) * usage.page_size
        if rewritten > _LARGEST_ROW_BYTES and room - rewritten < _PLENTY_BYTES:
            # But deleting a row changes one page of it, however long it is, and the lists of free pages.
            by_row = self._count_rows() * usage.page_size + rewritten // 64 + _LARGEST_ROW_BYTES
            rewritten = min(rewritten, by_row)
        return room - max(rewritten, usage.reserve_size)

    def _count_rows(self) -> int:
        ask = self._connection.execute
        tables = ask("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
        return sum(ask(f'SELECT count(*) FROM "{name}"').fetchone()[0] for (name,) in tables)

    def _usage(self) -> _Usage:
        ((page_size, pages, unused_pages),) = self._connection.execute(
            "SELECT * FROM pragma_page_size, pragma_page_count, pragma_freelist_count"
        )
        size, log_size = _size_of(self._path), _size_of(Path(f"{self._path}-wal"))
        growth = max(0, pages * page_size - size)
        reserved, free = _size_of(self._reserve), shutil.disk_usage(self._path.parent).free
        allowed = max(0, _file_size_limit() - size - log_size)
        room = min(free + reserved, allowed)
        return _Usage(page_size, pages, unused_pages, growth, log_size, reserved, min(free, allowed), room)


def _file_size_limit() -> int:
    """`ulimit -f` stops the file and its log just as a full disk does."""
    if sys.platform != "win32":
        import resource

        if (limit := resource.getrlimit(resource.RLIMIT_FSIZE)[0]) != resource.RLIM_INFINITY:
            return limit
    return sys.maxsize


def _size_of(path: Path) -> int:
    try:
        return path.stat().st_size
    except FileNotFoundError:
        return 0
