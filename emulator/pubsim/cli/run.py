"""`pubsim run`: one command on a server of its own. It takes the flags of both `serve` and `exec`."""

import os
import signal
import sys
from collections.abc import Sequence
from pathlib import Path
from random import randrange

from pubsim.cli.serve import flag_parser, parse_options
from pubsim.testing.client.control_client import ControlClient, EmulatorError
from pubsim.testing.client.report import describe_backlogs, describe_faults, describe_findings
from pubsim.testing.launch.command import cannot_run, run_command
from pubsim.testing.launch.environment import CLIENT_FLAGS, TOKEN_FILE_VARIABLE, client_environment
from pubsim.testing.launch.server_process import ServerProcess

_FAILED = 1
_BY_SIGNAL = 128


def run(arguments: list[str]) -> int:
    serve_flags, client_flags, command = _parse(arguments)
    options = parse_options(serve_flags, {})
    if options.settings.seed is None:
        # Or each reset would draw one, and a failure's report would name only the last.
        serve_flags.append(f"--seed={randrange(10**9)}")
    host = options.host
    # Until the command runs and gets the signal instead, it must stop a server that is still starting.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(_BY_SIGNAL + number))
    try:
        server = ServerProcess(serve_flags, shares_files=True)
        try:
            return _run_on(server, ControlClient(f"{_reachable(host)}:{server.port}"), client_flags, command)
        finally:
            server.stop()
    except EmulatorError as error:
        _say(str(error))
        return _FAILED


def _parse(arguments: list[str]) -> tuple[list[str], dict[str, bool], list[str]]:
    parser = flag_parser(
        prog="pubsim run",
        usage="%(prog)s [FLAGS] -- COMMAND...",
        description="Start a server on a free port, run one command against it, and stop it.",
        epilog="Unlike for `pubsim serve`, --port is 0 by default, and no PUBSIM_* variable is read.",
    )
    group = parser.add_argument_group("as for `pubsim exec`")
    for name, row in CLIENT_FLAGS.items():
        group.add_argument("--" + name.replace("_", "-"), action="store_true", help=row.help)
    dashes = arguments.index("--") if "--" in arguments else len(arguments)
    command = arguments[dashes + 1 :]
    if not command and not {"-h", "--help"} & set(arguments):
        parser.error("give the command after --, as in `pubsim run --config pubsub.yaml -- npm test`")
    parsed = parser.parse_args(arguments[:dashes])
    serve_flags = [
        f"--{flag.name}={text}" if flag.metavar else f"--{flag.name}" for flag, text in parsed.given
    ]
    return serve_flags, {name: getattr(parsed, name) for name in CLIENT_FLAGS}, command


def _reachable(host: str | None) -> str:
    if host in (None, "0.0.0.0", "::"):
        return "127.0.0.1"
    return f"[{host}]" if host and ":" in host else str(host)


def _run_on(
    server: ServerProcess, client: ControlClient, flags: dict[str, bool], command: Sequence[str]
) -> int:
    variables = client_environment(client, **flags)
    try:
        # Clients would retry a dead server for ever. One that was asked to stop exits with 0.
        code = run_command(command, os.environ | variables, must_stop=lambda: bool(server.process.poll()))
    except (OSError, ValueError) as error:
        return cannot_run(command[0], error)
    finally:
        # It names this server's port, so every run would leave one more.
        if TOKEN_FILE_VARIABLE in variables:
            Path(variables[TOKEN_FILE_VARIABLE]).unlink(missing_ok=True)
    if server_code := server.process.poll():
        how = f"exited with code {server_code}" if server_code > 0 else f"was killed by signal {-server_code}"
        raise EmulatorError(f"The server {how} while the command was running.")
    if code:
        backlogs = describe_backlogs(client.host_port) if server_code is None else "The server has stopped."
        _say(f"The command failed. The backlog:\n{backlogs}")
        if findings := describe_findings(client.host_port):
            _say(f"The findings:\n{findings}")
        if faults := describe_faults(client.host_port):
            _say(f"The faults:\n{faults}")
    return code if code >= 0 else _BY_SIGNAL - code


def _say(text: str) -> None:
    print(f"pubsim: {text}", file=sys.stderr, flush=True)
