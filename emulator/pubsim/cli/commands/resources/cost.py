"""`pubsim cost`."""

import textwrap
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from pubsim.cli.commands import app
from pubsim.cli.durations import OptionalSeconds
from pubsim.cli.output import AsJson, print_json, print_table
from pubsim.core.text_files import read_text
from pubsim.testing.client.control_client import CONTROL, ControlClient
from pubsim.testing.client.names import project_id

_WIDTH = 100
_COLUMNS = ("item", "quantity", "price", "cost")


@app.command
def cost(
    *,
    project: str | None = None,
    period: OptionalSeconds = None,
    prices: Path | None = None,
    show_prices: Annotated[bool, Parameter(negative="")] = False,
    as_json: AsJson = False,
) -> None:
    """Estimate a month's bill from the traffic seen and the capacity provisioned.

    Parameters
    ----------
    project
        Count only this project.
    period
        Count the traffic as seen in this time, such as 90s or 10m, not in the time since the server started.
    prices
        A price file of your own, in TOML.
    show_prices
        Print the built-in price file, to copy and edit.
    """
    client = ControlClient()
    if show_prices:
        print(client.request("GET", f"{CONTROL}/cost/prices"), end="")
        return
    question = {
        "project": project_id(project),
        "periodSeconds": period,
        "prices": prices and read_text(prices),
    }
    estimate = client.request("POST", f"{CONTROL}/cost:estimate", question)
    if as_json:
        print_json(estimate)
    else:
        _print(estimate)


def _print(estimate: dict[str, Any]) -> None:
    currency = estimate["currency"]
    for title, bill, nothing in (
        ("Pub/Sub, by volume", estimate["pubsub"], "No traffic yet."),
        ("Pub/Sub Lite, by capacity", estimate["lite"], "Nothing is provisioned."),
    ):
        print(f"{title}: {bill['total']:,.2f} {currency}")
        if bill["lines"]:
            print_table(_COLUMNS, map(_row, bill["lines"]))
        else:
            print(nothing)
        print()
    print(f"Total: {estimate['total']:,.2f} {currency} a month")
    for source, target, bill in (
        ("Pub/Sub", "zonal Lite", estimate["onZonalLite"]),
        ("Pub/Sub", "regional Lite", estimate["onRegionalLite"]),
        ("Lite", "Pub/Sub", estimate["liteOnPubsub"]),
    ):
        if bill["lines"]:
            print(f"\n{source}'s traffic would cost {bill['total']:,.2f} {currency} on {target}:")
            print_table(_COLUMNS, map(_row, bill["lines"]))
    print("\nAssumptions:")
    for assumption in estimate["assumptions"]:
        print(textwrap.fill(assumption, _WIDTH, initial_indent="- ", subsequent_indent="  "))


def _row(line: dict[str, Any]) -> tuple[str, ...]:
    quantity, price = (f"{float(format(line[key], '.5g')):,.12g}" for key in ("quantity", "unitPrice"))
    return line["item"], f"{quantity} {line['unit']}", price, f"{line['cost']:,.2f}"
