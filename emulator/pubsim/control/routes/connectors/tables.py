"""The tables that BigQuery subscriptions write to."""

from typing import Annotated, Any

from fastapi import APIRouter, Query, Response
from pydantic import Field, model_validator

from pubsim.api.awaiting import settled
from pubsim.control.bodies import Body
from pubsim.control.routes import PREFIX
from pubsim.control.routes.messages.inspect import PageSize
from pubsim.control.services import Services, saving
from pubsim.core.registry import DEFAULT_PAGE_SIZE


class TableField(Body):
    name: str
    type: Annotated[str, Field(description="A BigQuery type, such as STRING, INT64 or RECORD.")]
    mode: Annotated[str | None, Field(description="NULLABLE (the default), REQUIRED or REPEATED.")] = None
    fields: list["TableField"] | None = None
    max_length: int | None = None
    precision: int | None = None
    scale: int | None = None
    rounding_mode: str | None = None
    # `bq show --schema` writes these too. None of them has a bearing on a row.
    description: str | None = None
    collation: str | None = None
    policy_tags: dict[str, Any] | None = None
    default_value_expression: Annotated[str | None, Field(description="Not simulated.")] = None


class TableDeclaration(Body):
    fields: list[TableField]
    primary_key: Annotated[list[str], Field(description="Needed by messages that have _CHANGE_TYPE.")] = []  # noqa: RUF012

    @model_validator(mode="before")
    @classmethod
    def _from_schema_file(cls, body: object) -> object:
        return {"fields": body} if isinstance(body, list) else body


class TableReport(TableDeclaration):
    name: Annotated[str, Field(description="project.dataset.table, which is its name in SQLite too.")]
    file: Annotated[str, Field(description="The SQLite file that holds its rows.")]


class TableList(Body):
    file: str
    tables: list[TableReport]


class RowPage(Body):
    rows: Annotated[list[dict[str, Any]], Field(description="By column name. BYTES are in base64.")]
    next_page_token: str | None = None


def router(services: Services) -> APIRouter:
    routes = APIRouter(prefix=f"{PREFIX}/tables", tags=["BigQuery"])

    def report(name: str) -> TableReport:
        tables = services.connectors.tables
        schema = tables.get(name)
        return TableReport(name=schema.name, file=str(tables.file.path), **schema.to_json())

    @routes.get("", response_model_exclude_none=True)
    async def list_tables() -> TableList:
        """The declared tables, and the SQLite file that holds their rows."""
        tables = services.connectors.tables
        return TableList(file=str(tables.file.path), tables=list(map(report, sorted(tables.schemas))))

    @routes.get("/{table}", response_model_exclude_none=True)
    async def get_table(table: str) -> TableReport:
        """One table, named project.dataset.table."""
        return report(table)

    @routes.get("/{table}/rows", response_model=RowPage)
    async def list_rows(
        table: str,
        page_size: PageSize = DEFAULT_PAGE_SIZE,
        page_token: Annotated[str, Query(alias="pageToken", pattern="^[0-9]{0,18}$")] = "",
    ) -> Response:
        """The rows, in the order of their writing. A page of large rows is shorter."""
        page = services.connectors.tables.page(table, int(page_token or 0), page_size or DEFAULT_PAGE_SIZE)
        return Response(await settled(page), media_type="application/json")

    @routes.put("/{table}", response_model_exclude_none=True)
    async def declare_table(table: str, body: TableDeclaration) -> TableReport:
        """Makes a table, or changes its schema and keeps its rows. A `bq` schema file is a valid body."""
        fields = [field.model_dump(by_alias=True) for field in body.fields]
        async with saving(services.cloud):
            await settled(services.connectors.tables.declare(table, fields, body.primary_key))
        return report(table)

    @routes.delete("/{table}")
    async def drop_table(table: str) -> dict[str, str]:
        """Drops a table with its rows."""
        async with saving(services.cloud, frees=True):
            await settled(services.connectors.tables.drop(table))
        return {}

    return routes
