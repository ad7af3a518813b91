"""The declared tables. The journal keeps their schemas, and the SQLite file their rows."""

import shutil
import tempfile
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from pubsim.cloud import Cloud
from pubsim.connectors.tables.columns import TableSchema
from pubsim.connectors.tables.rows import page_json
from pubsim.connectors.tables.table_file import TableFile
from pubsim.core.deferred import Eventually, attempt, then
from pubsim.core.errors import AlreadyExists, NotFound
from pubsim.core.runtime import Reset, log
from pubsim.pubsub.config.export import table_name, table_project
from pubsim.storage.json_table import JsonTable

TABLE = "bigquery_tables"
WORKER = "tables"
_FILE_NAME = "tables.sqlite"


class Tables:
    def __init__(self, cloud: Cloud, on_changed: Callable[[], object]) -> None:
        self._cloud = cloud
        self._rows: JsonTable[dict[str, Any]] = JsonTable(cloud.journal, TABLE, on_changed)
        self.schemas = {
            name: TableSchema.parse(name, row["fields"], row["primary_key"])
            for name, row in self._rows.items.items()
        }
        self._temporary: Path | None = None

    @cached_property
    def file(self) -> TableFile:
        settings = self._cloud.runtime.settings
        if settings.tables_file is None and settings.data_dir is None:
            self._temporary = Path(tempfile.mkdtemp(prefix="pubsim-"))
        path = settings.tables_file or Path(settings.data_dir or str(self._temporary), _FILE_NAME)
        return TableFile(path.absolute(), self._cloud.journal.durable)

    def get(self, name: str) -> TableSchema:
        name = table_name(name)
        if name not in self.schemas:
            raise NotFound(f"Not found: Table {name}.")
        return self.schemas[name]

    def is_migrated(self, name: str) -> bool:
        """Whether it comes from a data folder of format 1, and has not been declared since."""
        return bool(self._rows.items[name].get("migrated"))

    def page(self, name: str, after: int, size: int) -> Eventually[str]:
        """Rows as JSON, with a token for the next page."""
        return self._cloud.runtime.offload(WORKER, partial(page_json, self.file, self.get(name), after, size))

    def declare(
        self, name: str, fields: Sequence[Mapping[str, Any]], primary_key: Sequence[str] = ()
    ) -> Eventually[TableSchema]:
        """Makes a table or changes its schema. `fields` is as in BigQuery's JSON schema files."""
        schema = TableSchema.parse(table_name(name), fields, primary_key)
        if any(field.get("defaultValueExpression") for field in fields):
            self._cloud.runtime.warn_once(
                "Columns' default values are not simulated: a missing field is NULL."
            )
        for other in self.schemas:
            if other != schema.name and other.lower() == schema.name.lower():
                raise AlreadyExists(
                    f"There is a table {other}, and SQLite does not tell names apart by case."
                )

        def keep(_: None) -> TableSchema:
            self.schemas[schema.name] = schema
            self._rows.put(schema.name, schema.to_json())
            return schema

        work = partial(self.file.declare, schema, self.schemas.get(schema.name))
        return then(self._cloud.runtime.offload(WORKER, work), keep)

    def drop(self, name: str) -> Eventually[None]:
        name = self.get(name).name
        del self.schemas[name]
        self._rows.remove(name)
        return self._cloud.runtime.offload(WORKER, partial(self.file.drop, name))

    def reset(self, reset: Reset) -> None:
        for name in [name for name in self.schemas if reset.project in (None, table_project(name))]:
            attempt(
                partial(self._empty if reset.keep_resources else self.drop, name),
                lambda _: None,
                lambda error: log.warning("A reset left a table's rows behind: %s.", error.message),
            )

    def written(self) -> Eventually[None]:
        return self._cloud.runtime.offload(WORKER, lambda: None)

    def close(self) -> Eventually[None]:
        return self._cloud.runtime.offload(WORKER, self._close_file) if "file" in vars(self) else None

    def _empty(self, name: str) -> Eventually[None]:
        return self._cloud.runtime.offload(WORKER, partial(self.file.empty, self.schemas[name]))

    def _close_file(self) -> None:
        self.file.close()
        if self._temporary is not None:
            shutil.rmtree(self._temporary, ignore_errors=True)
