"""The OpenAPI description as one page, with no script and nothing loaded from elsewhere."""

from collections.abc import Iterator
from html import escape
from typing import Any

_STYLE = """
:root { color-scheme: light dark; font: 15px/1.5 system-ui, sans-serif }
body { max-width: 60rem; margin: 2rem auto; padding: 0 1rem }
h2 { margin-top: 2.5rem; border-bottom: 1px solid #8886 }
h3 { margin: 1.5rem 0 .25rem; font: 600 1rem ui-monospace, monospace; overflow-wrap: anywhere }
p { margin: .25rem 0 }
table { border-collapse: collapse; margin: .5rem 0 }
td { padding: .15rem 1.25rem .15rem 0; vertical-align: top }
td:first-child { font-family: ui-monospace, monospace }
"""


def render_api_page(openapi: dict[str, Any]) -> str:
    title = escape(openapi["info"]["title"])
    return "\n".join(
        [
            '<!doctype html><html lang="en"><meta charset="utf-8">',
            '<meta name="viewport" content="width=device-width, initial-scale=1">',
            f"<title>{title}</title><style>{_STYLE}</style><h1>{title}</h1>",
            _paragraph(openapi["info"]["description"]),
            '<p>For tools: <a href="openapi.json">openapi.json</a>.</p><h2>Calls</h2>',
            *_calls(openapi["paths"]),
            "<h2>Types</h2>",
            *_types(openapi["components"]["schemas"]),
        ]
    )


def _calls(paths: dict[str, Any]) -> Iterator[str]:
    for path, operations in sorted(paths.items()):
        for verb, operation in operations.items():
            yield f"<h3>{verb.upper()} {escape(path)}</h3>"
            yield _paragraph(operation.get("description") or operation["summary"])
            rows = [
                _row(parameter["name"], parameter["schema"], parameter.get("required", False))
                for parameter in operation.get("parameters", ())
            ]
            for label, part in (
                ("body", operation.get("requestBody")),
                ("answer", operation["responses"].get("200")),
            ):
                if schema := (part or {}).get("content", {}).get("application/json", {}).get("schema"):
                    rows.append(_row(f"({label})", schema, required=False))
            yield f"<table>{''.join(rows)}</table>"


def _types(schemas: dict[str, Any]) -> Iterator[str]:
    for name, schema in schemas.items():
        yield f'<h3 id="{escape(name)}">{escape(name)}</h3>'
        yield _paragraph(schema.get("description", ""))
        required = schema.get("required", ())
        rows = [_row(field, part, field in required) for field, part in schema.get("properties", {}).items()]
        yield f"<table>{''.join(rows)}</table>" if rows else f"<p>{_type_name(schema)}</p>"


def _row(name: str, schema: dict[str, Any], required: bool) -> str:
    kind = _type_name(schema) + (", required" if required else "")
    return f"<tr><td>{escape(name)}<td>{kind}<td>{_paragraph(schema.get('description', ''))}"


def _type_name(schema: dict[str, Any]) -> str:
    if "$ref" in schema:
        name = escape(schema["$ref"].rpartition("/")[2])
        return f'<a href="#{name}">{name}</a>'
    if choices := schema.get("anyOf") or schema.get("oneOf"):
        return " or ".join(_type_name(choice) for choice in choices if choice.get("type") != "null")
    if "items" in schema:
        return f"list of {_type_name(schema['items'])}"
    values = [schema["const"]] if "const" in schema else schema.get("enum", [schema.get("type", "any")])
    return escape(" | ".join(map(str, values)))


def _paragraph(text: str) -> str:
    pieces = escape(text).split("`")
    return (
        "<p>"
        + "".join(f"<code>{piece}</code>" if n % 2 else piece for n, piece in enumerate(pieces))
        + "</p>"
    )
