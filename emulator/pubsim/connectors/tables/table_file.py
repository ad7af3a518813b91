"""The SQLite file that holds the rows. Only the tables' worker thread calls it."""

import contextlib
import itertools
import sqlite3
from collections.abc import Iterator
from dataclasses import dataclass
from operator import attrgetter
from pathlib import Path
from typing import Any

from pubsim.connectors.exporter import Unexportable
from pubsim.connectors.tables.columns import Column, TableSchema
from pubsim.connectors.tables.values import recast
from pubsim.core.errors import FailedPrecondition

_WAIT_FOR_LOCK_SECONDS = 2
_PAGE_BYTES = 1 << 20


@dataclass(slots=True)
class Row:
    cells: list[Any]
    change: str = ""
    """UPSERT or DELETE, by the table's primary key; otherwise the row is added."""
    sequence: str = ""
    """A change is passed over if its key has had one that sorts later."""


class TableFile:
    def __init__(self, path: Path, durable: bool) -> None:
        self.path = path
        self._durable = durable
        self._connection: sqlite3.Connection | None = None

    def declare(self, schema: TableSchema, before: TableSchema | None = None) -> None:
        with self._transaction() as connection:
            _shape(connection, schema)
            # Many types are text to SQLite, so only the rows can tell whether a changed column suits them.
            for key, column in schema.record.by_name.items():
                if before and column.sqlite_type == "TEXT" and column != before.record.by_name.get(key):
                    _recast_rows(connection, schema, column)

    def drop(self, name: str) -> None:
        with self._transaction() as connection:
            _drop(connection, name)
        # Closing checkpoints, which shrinks the file and removes its log, unless a reader has it open.
        self.close()

    def empty(self, schema: TableSchema) -> None:
        self.drop(schema.name)
        self.declare(schema)

    def write(self, schema: TableSchema, rows: list[Row]) -> None:
        table, names = _quoted(schema.name), [column.name for column in schema.record.fields]
        insert = (
            f"INSERT INTO {table} ({', '.join(map(_quoted, names))}) VALUES ({','.join('?' * len(names))})"
        )
        same_key = " AND ".join(f"{_quoted(name)} IS ?" for name in schema.primary_key)
        key_positions = [names.index(name) for name in schema.primary_key]
        with self._transaction() as connection:
            # The file is the user's too, who may have dropped the table to empty it.
            _shape(connection, schema)
            for change, run in itertools.groupby(rows, attrgetter("change")):
                if not change:
                    connection.executemany(insert, [row.cells for row in run])
                    continue
                for row in run:
                    key = [row.cells[at] for at in key_positions]
                    if row.sequence and not _is_latest(connection, schema.name, key, row.sequence):
                        continue
                    connection.execute(f"DELETE FROM {table} WHERE {same_key}", key)
                    if change == "UPSERT":
                        connection.execute(insert, row.cells)

    def read(self, schema: TableSchema, after: int, count: int) -> list[tuple[int, list[Any]]]:
        """The rows after the one with that number, each with its own. Fewer if they are large."""
        number = _row_number(schema)
        columns = ", ".join(_quoted(column.name) for column in schema.record.fields)
        select = (
            f"SELECT {number}, {columns} FROM {_quoted(schema.name)} WHERE {number} > ? ORDER BY 1 LIMIT ?"
        )
        rows, size = [], 0
        with self._transaction() as connection:
            _shape(connection, schema)
            for at, *cells in connection.execute(select, (after, count)):
                rows.append((at, cells))
                size += sum(len(cell) if isinstance(cell, str | bytes) else 8 for cell in cells)
                if size > _PAGE_BYTES:
                    break
        return rows

    def close(self) -> None:
        if self._connection is not None:
            self._connection.close()
            self._connection = None

    @contextlib.contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            with self._connect() as connection:
                connection.execute("BEGIN IMMEDIATE")
                yield connection
        except (sqlite3.IntegrityError, sqlite3.DataError) as error:
            # By an index or a trigger that the user has added, say.
            raise Unexportable(f"SQLite refuses the row: {error}") from None
        except (sqlite3.Error, OSError) as error:
            self.close()
            raise FailedPrecondition(f"cannot write to {self.path}: {error}") from None

    def _connect(self) -> sqlite3.Connection:
        if self._connection is None or not self.path.exists():
            self.close()
            self.path.parent.mkdir(parents=True, exist_ok=True)
            self._connection = sqlite3.connect(
                self.path, timeout=_WAIT_FOR_LOCK_SECONDS, isolation_level=None
            )
            # So that a dropped table's space goes back to the disk, and dropping it needs next to none.
            self._connection.execute("PRAGMA secure_delete = OFF")
            if not self.path.stat().st_size:
                self._connection.execute("PRAGMA auto_vacuum = FULL")
            # In this mode, readers and the writer never wait for each other.
            self._connection.execute("PRAGMA journal_mode = WAL")
            self._connection.execute(f"PRAGMA synchronous = {'FULL' if self._durable else 'OFF'}")
        return self._connection


def _shape(connection: sqlite3.Connection, schema: TableSchema) -> None:
    """Makes the table, or adds to it. Rows that are already there are never lost."""
    table, columns = _quoted(schema.name), schema.record.by_name
    found = connection.execute("SELECT name, type FROM pragma_table_info(?)", (schema.name,))
    present = {name.lower(): kind for name, kind in found}
    wanted = {key: column.sqlite_type for key, column in columns.items()}
    definitions = {key: f"{_quoted(column.name)} {wanted[key]}" for key, column in columns.items()}
    if present != wanted and not (present and connection.execute(f"SELECT 1 FROM {table}").fetchmany(1)):
        _drop(connection, schema.name)
        connection.execute(f"CREATE TABLE {table} ({', '.join(definitions.values())})")
        present = wanted
    for key, kind in wanted.items():
        if key not in present:
            connection.execute(f"ALTER TABLE {table} ADD COLUMN {definitions[key]}")
        elif present[key] != kind:
            raise _of_another_type(schema, columns[key])
    if schema.primary_key:
        index, key_columns = _quoted(f"{schema.name}/key"), ", ".join(map(_quoted, schema.primary_key))
        connection.execute(f"CREATE INDEX IF NOT EXISTS {index} ON {table} ({key_columns})")


def _recast_rows(connection: sqlite3.Connection, schema: TableSchema, column: Column) -> None:
    """Readers expect a type's one spelling, such as 2027-01-05 for the text 2027-1-5."""
    table, name, number = _quoted(schema.name), _quoted(column.name), _row_number(schema)
    for at, stored in connection.execute(f"SELECT {number}, {name} FROM {table} WHERE {name} IS NOT NULL"):
        try:
            value = recast(column, stored)
        except Unexportable:
            raise _of_another_type(schema, column) from None
        if value != stored:
            connection.execute(f"UPDATE {table} SET {name} = ? WHERE {number} = ?", (value, at))


def _row_number(schema: TableSchema) -> str:
    """A column may have one of SQLite's names for it."""
    return next((name for name in ("rowid", "oid") if name not in schema.record.by_name), "_rowid_")


def _of_another_type(schema: TableSchema, column: Column) -> FailedPrecondition:
    return FailedPrecondition(
        f"the column {column.name!r} of {schema.name} has rows of another type: drop the table first"
    )


def _drop(connection: sqlite3.Connection, name: str) -> None:
    for table in (name, f"{name}/sequences"):
        connection.execute(f"DROP TABLE IF EXISTS {_quoted(table)}")


def _is_latest(connection: sqlite3.Connection, name: str, key: list[Any], sequence: str) -> bool:
    """If so, it is remembered: in a table of its own, since it must outlast a deleted row."""
    table = _quoted(f"{name}/sequences")
    connection.execute(f"CREATE TABLE IF NOT EXISTS {table} (key TEXT PRIMARY KEY, latest TEXT)")
    keep = f"INSERT INTO {table} VALUES (?, ?) ON CONFLICT (key) DO UPDATE SET latest = excluded.latest"
    return connection.execute(f"{keep} WHERE excluded.latest >= latest", (repr(key), sequence)).rowcount > 0


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
