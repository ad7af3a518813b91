"""The `pubsim` command."""

import os
import sys

INTERRUPTED = 130


def main() -> None:
    # Python has None for a closed stream, and the next socket would get its descriptor.
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, mode))  # noqa: SIM115 - open until the exit
    try:
        _dispatch(sys.argv[1:])
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)


def _dispatch(arguments: list[str]) -> None:
    # The other commands' libraries take longer to import than the server takes to start.
    if arguments[:1] == ["serve"]:
        from pubsim.cli.serve import serve

        serve(arguments[1:])
    elif arguments[:1] == ["run"]:
        from pubsim.cli.run import run as run_with_server

        sys.exit(run_with_server(arguments[1:]))
    else:
        from pubsim.cli.app import run

        sys.exit(run(arguments))
