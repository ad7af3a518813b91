"""A message's data as a row, and rows as JSON. This runs on a worker thread, or in a worker process."""

import json
import re
from collections.abc import Callable
from typing import Any

from pubsim.connectors.exporter import Unexportable
from pubsim.connectors.tables.columns import TableSchema
from pubsim.connectors.tables.table_file import Row, TableFile
from pubsim.connectors.tables.values import cell, cell_json, fitted

CHANGE_TYPE = "_CHANGE_TYPE"
CHANGE_SEQUENCE = "_CHANGE_SEQUENCE_NUMBER"
PSEUDOCOLUMNS = (CHANGE_TYPE, CHANGE_SEQUENCE)

_SEQUENCE_NUMBER = re.compile(r"[0-9A-Fa-f]{1,16}(?:/[0-9A-Fa-f]{1,16}){0,3}")


def make_row(
    data: bytes,
    decode: Callable[[bytes], object] | None,
    metadata: dict[str, Any],
    table: TableSchema,
    drop_unknown: bool,
) -> Row:
    """Without `decode`, the data goes into one column."""
    if decode is None:
        return Row(_cells(table, {"data": data, **metadata}, drop_unknown))
    fields = decode(data)
    if not isinstance(fields, dict):
        raise Unexportable("the message is not an object")
    # Like a column's name, a pseudocolumn's may be in any case.
    others = sorted(fields.keys() - table.record.by_name.keys())
    pseudo = {name.upper(): fields.pop(name) for name in others if name.upper() in PSEUDOCOLUMNS}
    change = pseudo.get(CHANGE_TYPE)
    if change not in (None, "") and (change not in ("UPSERT", "DELETE") or not table.primary_key):
        raise Unexportable(f"{CHANGE_TYPE} must be the text UPSERT or DELETE, for a table with a primary key")
    sequence = _sortable(pseudo.get(CHANGE_SEQUENCE))
    return Row(_cells(table, fields | metadata, drop_unknown), change or "", sequence)


def page_json(file: TableFile, table: TableSchema, after: int, size: int) -> str:
    """Joined as text, since parsing a large record only to write it again would hold the interpreter."""
    rows, columns = file.read(table, after, size), table.record.fields
    keys = [json.dumps(column.name) + ":" for column in columns]
    objects = (",".join(map(str.__add__, keys, map(cell_json, columns, cells))) for _, cells in rows)
    has_more = rows and file.read(table, rows[-1][0], 1)
    token = f',"nextPageToken":"{rows[-1][0]}"' if has_more else ""
    return '{"rows":[' + ",".join(f"{{{each}}}" for each in objects) + f"]{token}}}"


def _cells(table: TableSchema, fields: dict[Any, Any], drop_unknown: bool) -> list[Any]:
    return list(map(cell, fitted(table.record, fields, drop_unknown).values()))


def _sortable(sequence: object) -> str:
    if sequence in (None, ""):
        return ""
    if not isinstance(sequence, str) or not _SEQUENCE_NUMBER.fullmatch(sequence):
        raise Unexportable(
            f"{CHANGE_SEQUENCE} must be text: up to four hexadecimal numbers, joined by slashes"
        )
    return "/".join(section.zfill(16) for section in sequence.upper().split("/"))
