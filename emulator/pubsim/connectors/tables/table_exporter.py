"""A BigQuery subscription: each message becomes a row, in one of three ways."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator
from functools import partial

from pubsim import wire
from pubsim.cloud import Cloud
from pubsim.connectors.exporter import ErrorState, Exporter, Refusals, denials, exported_metadata
from pubsim.connectors.tables.columns import TableSchema
from pubsim.connectors.tables.fit import misfits, missing_columns, writes_data_column
from pubsim.connectors.tables.rows import make_row
from pubsim.connectors.tables.service import WORKER, Tables
from pubsim.connectors.tables.table_file import Row, TableFile
from pubsim.connectors.tables.values import parse_json
from pubsim.core.errors import ApiError, NotFound
from pubsim.pubsub.config.export import table_name, table_project
from pubsim.pubsub.delivery import Delivery
from pubsim.pubsub.messages import MAX_MESSAGES, MAX_REQUEST_BYTES
from pubsim.pubsub.resources.subscription import Subscription

_to_json = json.JSONEncoder(ensure_ascii=False).encode


def table_access(
    cloud: Cloud, subscription: str, export: wire.pubsub.BigQueryConfig, exists: bool
) -> Iterator[ErrorState]:
    table = table_name(export.table)
    if not exists:
        hint = f"declare it in the seed, or with PUT /_pubsim/v1/tables/{table}"
        yield ErrorState("NOT_FOUND", f"the table {table} does not exist: {hint}")
    permissions = ("bigquery.tables.get", "bigquery.tables.updateData")
    yield from denials(cloud, subscription, export.service_account_email, table_project(table), *permissions)


class TableExporter(Exporter):
    worker = WORKER

    def __init__(self, cloud: Cloud, subscription: Subscription, tables: Tables) -> None:
        super().__init__(cloud, subscription)
        self._tables = tables
        self._table = table_name(self._export.table)

    def room(self) -> tuple[int, int]:
        return (MAX_MESSAGES, MAX_REQUEST_BYTES) if self._can_write else (0, 0)

    def deliver(self, deliveries: list[Delivery]) -> None:
        schema = self._tables.schemas.get(self._table)
        if schema is None:
            # It was dropped while transforms ran on these.
            self._not_written([delivery.receipt for delivery in deliveries], NotFound("its table is gone"))
        else:
            row_of = partial(self._row, schema, self._schema_settings())
            self._write(deliveries, partial(self._write_rows, self._tables.file, schema, deliveries, row_of))

    def _schema_settings(self) -> wire.pubsub.SchemaSettings | None:
        """None unless the topic has a schema and this subscription goes by it."""
        topic = self.subscription.topic.config
        if self._export.use_table_schema or writes_data_column(self._export, topic):
            return None
        return wire.copy(topic.schema_settings)

    def _error_states(self) -> Iterator[ErrorState]:
        export, topic = self._export, self.subscription.topic.config
        table = self._tables.schemas.get(self._table)
        yield from table_access(self._cloud, self.subscription.name, export, table is not None)
        if table is None:
            return
        if self._tables.is_migrated(self._table):
            # Its subscriptions were made under fewer rules, and go on writing the messages that fit.
            reasons = missing_columns(export, topic, table.record)
        else:
            # A field that a new revision adds fails only the messages of that revision.
            reasons = misfits(self._cloud.pubsub.schemas, export, topic, table.record, drop_unknown=True)
        yield from (ErrorState("SCHEMA_MISMATCH", reason) for reason in reasons)

    def _write_rows(
        self,
        file: TableFile,
        schema: TableSchema,
        deliveries: list[Delivery],
        row_of: Callable[[wire.pubsub.PubsubMessage], Row],
    ) -> Refusals:
        """Runs on the worker thread."""
        rows: list[Row] = []
        refusals = self._each_message(deliveries, lambda message: rows.append(row_of(message)))
        try:
            if rows:
                file.write(schema, rows)
        except ApiError:
            raise
        except Exception:
            # The file is sound, so some row is to blame. Nothing was written.
            return self._each_message(deliveries, lambda message: file.write(schema, [row_of(message)]))
        return refusals

    def _row(
        self,
        schema: TableSchema,
        settings: wire.pubsub.SchemaSettings | None,
        message: wire.pubsub.PubsubMessage,
    ) -> Row:
        export, metadata = self._export, {}
        if export.write_metadata:
            metadata = exported_metadata(self.subscription.name, message)
            metadata["attributes"] = _to_json(metadata["attributes"])
        decode: Callable[[bytes], object] | None = parse_json if export.use_table_schema else None
        if settings is not None:
            revision, encoding = self._cloud.pubsub.schemas.written_under(settings, message)
            decode = partial(revision.decode, encoding=encoding)
        if decode is None and schema.record.by_name["data"].type != "JSON":
            return make_row(message.data, None, metadata, schema, export.drop_unknown_fields)
        return self._parse(make_row, message.data, decode, metadata, schema, export.drop_unknown_fields)
