"""Every command but `serve` and `run`, which start without this module's imports."""

import importlib
import io
import os
import pkgutil
import sys
from collections.abc import Sequence
from dataclasses import make_dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import CycloptsError, Parameter

from pubsim.cli import INTERRUPTED, commands
from pubsim.cli.commands import app
from pubsim.cli.commands.server.environment import FLAG_FIELDS
from pubsim.cli.serve import FLAGS
from pubsim.core.errors import ApiError
from pubsim.core.text import printable
from pubsim.testing.client.control_client import EmulatorError

_FAILED = 1
_BAD_USAGE = 2
_READER_LEFT = 141


def _in_outline(*more_fields: Any) -> type:
    """The flags of `serve`, for help and completion. The command itself never gets here."""
    kinds = {None: bool, "FILE": Path, "DIR": Path}
    fields: list[Any] = [
        (
            flag.name.replace("-", "_"),
            Annotated[kinds.get(flag.metavar, str), Parameter(negative="", help=flag.help)],
            None,
        )
        for flag in FLAGS
    ]
    return make_dataclass("Serve", [*fields, *more_fields], kw_only=True)


app.command(_in_outline(), name="serve", help="Run the server. `pubsim serve --help` lists its flags.")
app.command(_in_outline(*FLAG_FIELDS), name="run", help="Run one command on a server of its own.")
for module in pkgutil.walk_packages(commands.__path__, f"{commands.__name__}."):
    importlib.import_module(module.name)


@app.command
def completion(shell: Literal["bash", "zsh", "fish"], /) -> None:
    """Print a script that makes the shell complete commands and flags."""
    print(app.generate_completion(shell=shell))


def run(argv: Sequence[str]) -> int:
    """Gives the exit code. A command returns None or a code, and raises one of pubsim's errors."""
    # On Windows a redirected seed would be in a local code page, which pubsim does not read back.
    # A terminal in an old locale cannot take every character of a message.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(
            encoding="utf-8" if sys.platform == "win32" else None, errors="backslashreplace"
        )
    try:
        command, arguments, _ = app.parse_args(list(argv), exit_on_error=False, print_error=False)
        code = command(*arguments.args, **arguments.kwargs)
        sys.stdout.flush()
    except CycloptsError as error:
        _complain(error)
        return _BAD_USAGE
    except (EmulatorError, ApiError) as error:
        _complain(error)
        return _FAILED
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:
        # As with `| head`. Python would fail once more when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _READER_LEFT
    return int(code or 0)


def _complain(error: Exception) -> None:
    print("pubsim:", printable(str(error).strip().replace("\n", " ")), file=sys.stderr)
