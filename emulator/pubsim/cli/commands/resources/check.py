"""`check`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from cyclopts import CycloptsError, Parameter

from pubsim.cli.commands import app
from pubsim.cli.output import AsJson, print_json
from pubsim.testing.client.control_client import CONTROL, ControlClient
from pubsim.testing.client.records import Finding


@app.command
def check(
    *files: Annotated[Path, Parameter(allow_leading_hyphen=True)],
    ignore: Annotated[list[str] | None, Parameter(negative="")] = None,
    as_json: AsJson = False,
) -> int:
    """Say what production will refuse, lose or repeat, and exit with 1 if there is anything.

    Parameters
    ----------
    files
        Seed files, folders of them or standard input (-), to check with no server.
    ignore
        A rule whose findings to leave out. Repeatable.
    """
    ignored = list(map(_known_rule, ignore or ()))
    if files:
        from pubsim.seed.check import check_seeds

        found = [Finding(*each) for each in check_seeds(files)]
    else:
        listing = ControlClient().request("GET", f"{CONTROL}/findings")
        found = list(map(Finding.from_json, listing["findings"]))
    findings = [each for each in found if each.rule not in ignored]
    if as_json:
        print_json({"findings": list(map(asdict, findings))})
    else:
        print("\n".join(map(str, findings)) or "No findings.")
    return 1 if findings else 0


def _known_rule(name: str) -> str:
    from pubsim.control.findings.rules import RULES

    names = sorted({rule.name for rule in RULES})
    if name not in names:
        raise CycloptsError(msg=f"There is no rule {name!r} to ignore. The rules are {', '.join(names)}.")
    return name
