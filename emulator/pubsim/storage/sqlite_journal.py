"""The journal behind --data-dir. One commit is written at a time, and the next gathers meanwhile.

If a commit fails, its callers are told, and logs take back their batches. Its other changes
have already happened in memory, so they join the next commit, and are tried until they are stored.
"""

import sqlite3
from collections import deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Protocol

from pubsim.core.deferred import Deferred, Eventually
from pubsim.core.errors import ApiError, ResourceExhausted, StartupError
from pubsim.core.runtime import log
from pubsim.storage import sqlite_folder
from pubsim.storage.batch import Batch
from pubsim.storage.changes import Changes, LogChanges
from pubsim.storage.journal import Encoder, Journal
from pubsim.storage.sqlite_format import Statement, statements
from pubsim.storage.sqlite_reader import Reader
from pubsim.storage.sqlite_writer import Done, WriterThread

_FATE_OF_THE_CALL = "A publish is dropped; any other change stands, and is saved once writing works again."


class Writer(Protocol):
    """Every callback runs on the loop thread, after the method that took it has returned."""

    def soon(self, callback: Callable[[], None]) -> None: ...

    def after_a_pause(self, callback: Callable[[], None]) -> None: ...

    def write(self, statements: list[Statement], done: Done) -> None: ...

    def finish(self, statements: list[Statement]) -> sqlite3.Error | None:
        """Waits for the write under way, makes this last one, and closes the file."""


def open_journal(folder: Path, post: Callable[[Callable[[], None]], object]) -> Journal:
    """`post` runs a function on the loop thread, and may be called from any."""
    path = folder / sqlite_folder.DATA_FILE
    try:
        with ExitStack() as opened:
            folder.mkdir(parents=True, exist_ok=True)
            opened.enter_context(closing(sqlite_folder.lock(folder)))
            sqlite_folder.prepare(path)
            reader = opened.enter_context(closing(Reader(sqlite_folder.connect_to_read(path), str(path))))
            reader.check_rows()
            writing = sqlite_folder.connect_to_write(path)
            return SqliteJournal(str(folder), reader, WriterThread(writing, post), opened.pop_all().close)
    except (OSError, sqlite3.Error) as error:
        raise StartupError(f"Cannot use {folder} as the data folder: {error}.") from None


class SqliteJournal(Journal):
    durable = True

    def __init__(self, folder: str, reader: Reader, writer: Writer, unlock: Callable[[], object]) -> None:
        self._folder = folder
        self._reader = reader
        self._writer = writer
        self._unlock = unlock
        self._gathering: Changes | None = None
        self._writing: Changes | None = None
        self._begun = 0
        """How many commits have gone to the writer."""
        self._waiting: deque[tuple[int, Deferred[None]]] = deque()
        """Callers in order, each with the number of the commit that it needs."""
        self._failure: str | None = None
        self._warned = False
        self._closed = False

    def put(self, table: str, key: str, value: Encoder) -> None:
        self._changes().rows[table, key] = value

    def delete(self, table: str, key: str) -> None:
        self._changes().rows[table, key] = None

    def add_batch(self, log_id: int, batch: Batch) -> None:
        self._changes().of_log(log_id).added[batch.first_offset] = batch

    def update_batch_zones(self, log_id: int, batch: Batch) -> None:
        self._changes().of_log(log_id).copied[batch.first_offset] = batch

    def remove_batch(self, log_id: int, batch: Batch) -> None:
        self._changes().of_log(log_id).remove_batch(batch.first_offset)

    def remove_log(self, log_id: int) -> None:
        self._changes().logs[log_id] = LogChanges(removed=True)

    def put_mark(self, log_id: int, first_offset: int, reader_id: int, value: Encoder) -> None:
        self._changes().of_log(log_id).marks.setdefault(first_offset, {})[reader_id] = value

    def remove_marks(self, log_id: int, reader_id: int) -> None:
        self._changes().of_log(log_id).remove_marks(reader_id)

    def check_writable(self) -> None:
        if self._failure is not None:
            raise ResourceExhausted(self._failure)

    def commit(self) -> Eventually[None]:
        if self._gathering is None and self._writing is None and not self._waiting:
            return None
        committed: Deferred[None] = Deferred()
        self._waiting.append((self._begun + (self._gathering is not None), committed))
        return committed

    def rows(self, table: str) -> Iterable[tuple[str, bytes]]:
        return self._reader.rows(table)

    def batches(self, log_id: int, *, lazy: bool = False) -> Sequence[Batch]:
        return self._reader.batches(log_id, lazy=lazy)

    def marks(self, log_id: int, reader_id: int) -> Mapping[int, bytes]:
        return self._reader.marks(log_id, reader_id)

    def close(self) -> None:
        if self._closed:
            return
        self._closed = True
        # The commit under way may be failing, and writing it twice does no harm.
        left = [changes for changes in (self._writing, self._gathering) if changes is not None]
        last = [] if self._reader.found_damage else [each for part in left for each in statements(part)]
        self._reader.close()
        if (error := self._writer.finish(last)) is not None:
            log.error("The last changes were not saved. %s", self._describe(error))
        self._unlock()

    def _changes(self) -> Changes:
        if self._gathering is None:
            self._gathering = Changes()
            if self._writing is None:
                self._writer.soon(self._begin)
        return self._gathering

    def _begin(self) -> None:
        if self._gathering is None or self._writing is not None or self._closed or self._reader.found_damage:
            return
        encoded = statements(self._gathering)
        self._writing, self._gathering = self._gathering, None
        self._begun += 1
        self._writer.write(encoded, self._written)

    def _written(self, error: sqlite3.Error | None) -> None:
        if self._closed:
            return
        assert self._writing is not None
        changes, self._writing, number = self._writing, None, self._begun
        if error is None:
            self._succeeded(changes)
            self._tell(number, None)
        else:
            self._failed(changes, error)
            self._tell(number, ResourceExhausted(f"{self._describe(error)} {_FATE_OF_THE_CALL}"))

    def _succeeded(self, changes: Changes) -> None:
        self._failure = None
        # A nearly full disk takes small commits and refuses publishes, which is not yet news.
        if self._warned and any(changed.added for changed in changes.logs.values()):
            self._warned = False
            log.warning("Writing to %s works again.", self._folder)
        self._begin()

    def _failed(self, changes: Changes, error: sqlite3.Error) -> None:
        if self._gathering is not None:
            changes.absorb(self._gathering)
        self._gathering = changes
        self._failure = self._describe(error)
        if not self._warned:
            self._warned = True
            log.error("Refusing writes. %s", self._failure)
        self._writer.after_a_pause(self._begin)

    def _tell(self, number: int, error: ApiError | None) -> None:
        while self._waiting and self._waiting[0][0] <= number:
            _, committed = self._waiting.popleft()
            if error is None:
                committed.resolve(None)
            else:
                committed.fail(error)

    def _describe(self, error: sqlite3.Error) -> str:
        return (
            f"Cannot write to the data folder {self._folder} (--data-dir): {error}. "
            "If its disk is full, free some space; nothing that was confirmed is lost."
        )
