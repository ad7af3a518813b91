"""Whether a BigQuery subscription fits its table, by the rules on Google's page about creating one."""

from __future__ import annotations

import re
from collections.abc import Iterator

from pubsim import wire
from pubsim.connectors.tables.columns import Column
from pubsim.connectors.tables.rows import PSEUDOCOLUMNS
from pubsim.connectors.tables.topic_fields import Field, fields_of
from pubsim.pubsub.schemas.revision import JSON
from pubsim.pubsub.schemas.service import Schemas

_DATA = Field("data", ("BYTES", "STRING", "JSON"))
_METADATA = [
    Field("subscription_name", ("STRING",)),
    Field("message_id", ("STRING",)),
    Field("publish_time", ("TIMESTAMP",)),
    Field("attributes", ("STRING", "JSON")),
]
# In lower case, the camelCase spelling is the name without its underscore.
_METADATA_NAMES = {name for field in _METADATA for name in (field.name, field.name.replace("_", ""))}
_PLAIN_NAME = re.compile(r"[A-Za-z0-9_]+")
_INCOMPATIBLE = "Incompatible schema:"


def writes_data_column(export: wire.pubsub.BigQueryConfig, topic: wire.pubsub.Topic) -> bool:
    """`use_topic_schema` counts only if the topic has one."""
    return not export.use_table_schema and not (export.use_topic_schema and topic.HasField("schema_settings"))


def missing_columns(
    export: wire.pubsub.BigQueryConfig, topic: wire.pubsub.Topic, table: Column
) -> Iterator[str]:
    for name, types, *_ in _fixed_fields(export, topic):
        column = table.by_name.get(name)
        if column is None or column.type not in types or column.mode == "REPEATED":
            yield f"{_INCOMPATIBLE} the table needs a column {name!r} of type {' or '.join(types)}"


def misfits(
    schemas: Schemas,
    export: wire.pubsub.BigQueryConfig,
    topic: wire.pubsub.Topic,
    table: Column,
    drop_unknown: bool,
) -> Iterator[str]:
    yield from missing_columns(export, topic, table)
    fixed = _fixed_fields(export, topic)
    if export.use_table_schema:
        if topic.HasField("schema_settings") and topic.schema_settings.encoding != JSON:
            yield f"{_INCOMPATIBLE} use_table_schema reads JSON, but the topic's encoding is BINARY"
        yield from _flexible_names(table)
    elif writes_data_column(export, topic):
        yield from _compare(fixed, table, drop_unknown)
    elif (schema := schemas.export_schema(topic.schema_settings)) is not None:
        fields = [field for field in fields_of(schema) if field.name.upper() not in PSEUDOCOLUMNS]
        if not fields:
            yield f"{_INCOMPATIBLE} use_topic_schema needs a topic whose schema is a record with fields"
        for field in fields if export.write_metadata else ():
            if field.name.lower() in _METADATA_NAMES:
                yield f"{_INCOMPATIBLE} with write_metadata, the topic's schema cannot have {field.name!r}"
        yield from _compare(fixed + fields, table, drop_unknown)


def _fixed_fields(export: wire.pubsub.BigQueryConfig, topic: wire.pubsub.Topic) -> list[Field]:
    data = [_DATA] if writes_data_column(export, topic) else []
    return data + (_METADATA if export.write_metadata else [])


def _flexible_names(record: Column) -> Iterator[str]:
    for column in record.fields:
        if not _PLAIN_NAME.fullmatch(column.name):
            yield (
                f"{_INCOMPATIBLE} with use_table_schema, a column's name has only letters, digits and "
                f"underscores, unlike {column.name!r}"
            )
        yield from _flexible_names(column)


def _compare(fields: list[Field], record: Column, drop_unknown: bool, path: str = "") -> Iterator[str]:
    for field in fields:
        column, name = record.by_name.get(field.name.lower()), path + field.name
        if column is None:
            if not drop_unknown:
                yield (
                    f"{_INCOMPATIBLE} the table has no column for the field {name!r}. "
                    "Add one, or set drop_unknown_fields"
                )
        elif not field.column_types:
            yield (
                f"Incompatible schema type for field {name}: "
                "no column can hold a union, a oneof or an array of arrays"
            )
        elif column.type not in field.column_types or field.repeated != (column.mode == "REPEATED"):
            yield (
                f"Incompatible schema type for field {name}: expected "
                f"{'REPEATED ' * field.repeated}{' or '.join(field.column_types)}, "
                f"got {column.mode} {column.type} in the table"
            )
        elif field.nullable and column.mode == "REQUIRED":
            yield (
                f"{_INCOMPATIBLE} field {name} is required in table, but nullable in topic. "
                "Make the column NULLABLE"
            )
        elif column.fields:
            yield from _compare(field.members(), column, drop_unknown, f"{name}.")
    filled = {field.name.lower() for field in fields}
    for key, column in record.by_name.items():
        if column.mode == "REQUIRED" and key not in filled:
            name = path + column.name
            yield f"{_INCOMPATIBLE} nothing fills the required column {name!r}. Make it NULLABLE"
