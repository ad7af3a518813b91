"""The thread that writes the data file, so that the event loop never waits for the disk."""

import os
import sqlite3
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from queue import Empty, SimpleQueue

from pubsim.storage.sqlite_format import Statement

Done = Callable[[sqlite3.Error | None], None]

_RETRY_SECONDS = 0.25
_IDLE_SECONDS = 1.0
_FLUSH_EVERY_SECONDS = 0.05
_PAGES_FREED_AT_ONCE = 1024


def transact(connection: sqlite3.Connection, statements: list[Statement]) -> sqlite3.Error | None:
    """Applies all of the statements or, on the error that it returns, none."""
    try:
        with connection:
            for sql, parameters in statements:
                connection.execute(sql, parameters)
    except sqlite3.Error as error:
        return error
    return None


class WriterThread:
    def __init__(self, connection: sqlite3.Connection, post: Callable[[Callable[[], None]], object]) -> None:
        self._connection = connection
        self._post = post
        self._jobs: SimpleQueue[tuple[list[Statement], Done] | None] = SimpleQueue()
        self._written = threading.Event()
        (_, _, path) = connection.execute("PRAGMA database_list").fetchone()
        threading.Thread(target=self._flush, args=(f"{path}-wal",), name="pubsim-flush", daemon=True).start()
        self._thread = threading.Thread(target=self._run, name="pubsim-journal", daemon=True)
        self._thread.start()

    def soon(self, callback: Callable[[], None]) -> None:
        # A loop that has closed refuses this; `finish` then writes what is left.
        with suppress(RuntimeError):
            self._post(callback)

    def after_a_pause(self, callback: Callable[[], None]) -> None:
        timer = threading.Timer(_RETRY_SECONDS, self.soon, (callback,))
        timer.daemon = True
        timer.start()

    def write(self, statements: list[Statement], done: Done) -> None:
        self._jobs.put((statements, done))

    def finish(self, statements: list[Statement]) -> sqlite3.Error | None:
        self._jobs.put(None)
        self._thread.join()
        error = transact(self._connection, statements)
        self._connection.close()
        return error

    def _run(self) -> None:
        idle_after: float | None = None
        while True:
            try:
                job = self._jobs.get(timeout=idle_after)
            except Empty:
                self._give_space_back()
                idle_after = None
                continue
            self._written.set()
            if job is None:
                return
            statements, done = job
            self.soon(partial(done, transact(self._connection, statements)))
            del job, statements
            idle_after = _IDLE_SECONDS

    def _flush(self, log_path: str) -> None:
        """Sends the write-ahead log to the disk meanwhile, or commits would wait for it at each checkpoint.

        Checkpointing from here would be quicker still, but two connections that do so can damage a file
        before SQLite 3.51.3.
        """
        while self._written.wait():
            time.sleep(_FLUSH_EVERY_SECONDS)
            self._written.clear()
            if not self._thread.is_alive():
                return
            with suppress(OSError), open(log_path, "r+b") as log:
                os.fsync(log)

    def _give_space_back(self) -> None:
        """While busy, the file reuses its free pages. It shrinks in the pauses."""
        # This needs a little room itself. If there is none, the next commit reports it.
        with suppress(sqlite3.Error):
            while self._jobs.empty() and self._connection.execute("PRAGMA freelist_count").fetchone()[0]:
                self._connection.executescript(f"PRAGMA incremental_vacuum({_PAGES_FREED_AT_ONCE})")
            if self._jobs.empty():
                self._connection.executescript("PRAGMA wal_checkpoint(TRUNCATE)")
