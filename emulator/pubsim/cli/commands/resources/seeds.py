"""`seed`, `import`, `export` and `seed-schema`."""

import sys
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from pubsim.cli.commands import app
from pubsim.cli.output import AsJson, print_json, print_yaml
from pubsim.core.text import printable
from pubsim.testing.client.control_client import CONTROL, ControlClient, EmulatorError


@app.command
def seed(file: Annotated[Path, Parameter(allow_leading_hyphen=True)], /, *more: Path) -> None:
    """Apply seed files, folders of them or standard input (-) to the server, until its next reset."""
    from pubsim.testing.emulator import Emulator

    Emulator.attach().seed(file, *more)


@app.command
def import_(
    *files: Annotated[Path, Parameter(allow_leading_hyphen=True)],
    push: Annotated[list[str] | None, Parameter(negative="")] = None,
    project: str | None = None,
    as_json: AsJson = False,
) -> None:
    """Print a seed file made from Terraform, gcloud or Config Connector. It needs no running server.

    Parameters
    ----------
    files
        What `terraform show -json` or gcloud printed, or manifests. `-` is standard input.
    push
        FROM=TO: a prefix or glob of push endpoints, and the URL to put there. Any other is pulled.
    project
        For resources whose project the files do not name.
    """
    from pubsim.seed.importers.inputs import read_inputs
    from pubsim.seed.importers.push_rules import PushRules
    from pubsim.seed.importers.terraform import UNTRACED
    from pubsim.seed.importers.topology import Topology

    if not files:
        raise EmulatorError("Name the files to import, or - for standard input.")
    rules = PushRules(push or ())
    found = read_inputs(files, project)
    imported = Topology(found, rules).seed()
    notes = found.notes + [f"--push {rule} matches no endpoint." for rule in rules.unused]
    if any(UNTRACED in note for note in notes):
        notes.append("A state has what a plan does not show. So has a plan that uses .name in place of .id.")
    if found.others:
        counts = ", ".join(f"{count} {kind}" for kind, count in sorted(found.others.items()))
        notes.append(f"Left out, as pubsim has no use for them: {counts}.")
    _print_seed(imported, notes, as_json)


@app.command
def export(*, as_json: AsJson = False) -> None:
    """Print the server's resources as a seed file. Messages are left out."""
    exported = ControlClient().request("GET", f"{CONTROL}/seed:export")
    _print_seed(exported, exported.pop("$comment", "").splitlines(), as_json)


def _print_seed(seed: dict[str, Any], notes: list[str], as_json: bool) -> None:
    for note in notes:
        print("pubsim:", printable(note), file=sys.stderr)
    if as_json:
        print_json(seed)
    else:
        print_yaml(seed)


@app.command
def seed_schema() -> None:
    """Print the JSON Schema of seed files, for editors. It needs no running server."""
    from pubsim.seed.files.format import json_schema

    print_json(json_schema())
