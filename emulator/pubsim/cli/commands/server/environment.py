"""`env` and `exec`: point other programs at the server."""

import os
import signal
import sys
from dataclasses import asdict, make_dataclass
from typing import Annotated, Any

from cyclopts import Parameter

from pubsim.cli.commands import app
from pubsim.cli.shells import Format, format_variables
from pubsim.testing.client.control_client import ControlClient, EmulatorError
from pubsim.testing.launch.command import cannot_run, run_command
from pubsim.testing.launch.environment import CLIENT_FLAGS, client_environment

FLAG_FIELDS: list[Any] = [
    (name, Annotated[bool, Parameter(negative="", help=flag.help)], False)
    for name, flag in CLIENT_FLAGS.items()
]
# Cyclopts does not look into a class that seems to come from the standard library.
Flags: Any = Parameter(name="*")(make_dataclass("Flags", FLAG_FIELDS, namespace={"__module__": __name__}))

_ANSWER_SECONDS = 5


@app.command
def env(*, flags: Flags | None = None, format: Format = "sh") -> None:
    """Print the variables that point clients at the server.

    Use it as `eval "$(pubsim env)"`.

    Parameters
    ----------
    format
        The syntax to print.
    """
    print(format_variables(_variables(flags), format))


@app.command(name="exec")
def execute(program: str, /, *arguments: str, flags: Flags | None = None) -> int:
    """Run one command with the variables set.

    Put it after `--`, as in `pubsim exec --lite -- python app.py`.
    """
    command, variables = [program, *arguments], os.environ | _variables(flags)
    try:
        ControlClient(timeout_seconds=_ANSWER_SECONDS).request("GET", "/")
    except EmulatorError as error:
        # Clients would retry in silence. The command still runs, since the server may be about to start.
        print(f"pubsim: {error}", file=sys.stderr, flush=True)
    try:
        if sys.platform == "win32":
            return run_command(command, variables, must_stop=lambda: False)
        # Python ignores these, and the command would inherit that.
        for number in (signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(number, signal.SIG_DFL)
        # The command takes this process's place, so signals and the exit code are its own.
        os.execvpe(program, command, variables)
    except (OSError, ValueError) as error:
        return cannot_run(program, error)


def _variables(flags: Flags | None) -> dict[str, str]:
    return client_environment(ControlClient(), **asdict(flags or Flags()))
