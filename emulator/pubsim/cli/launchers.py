"""Stands in for the programs that start Google's emulator.

Only the container image puts `gcloud` on the path, so that it never hides a real one.
"""

import argparse
import os
import sys
from pathlib import Path

from pubsim.cli.serve import parse_options, serve

_START = ["emulators", "pubsub", "start"]
_ENV_INIT = ["emulators", "pubsub", "env-init"]
_NOTHING_TO_DO = (["config", "set"], ["components", "install"], ["components", "update"])


def firebase() -> None:
    """For PUBSUB_EMULATOR_BINARY_PATH: firebase-tools runs it with --host=HOST --port=PORT."""
    serve(sys.argv[1:])


def gcloud() -> None:
    parser = argparse.ArgumentParser(
        prog="gcloud",
        description="pubsim's stand-in for `gcloud beta emulators pubsub start` and `env-init`.",
        allow_abbrev=False,
    )
    parser.add_argument("words", nargs="*", metavar="COMMAND")
    parser.add_argument("--host-port", metavar="HOST:PORT")
    parser.add_argument("--data-dir", type=Path, help="Holds env.yaml, as with gcloud. It keeps no messages.")
    parser.add_argument("--verbosity", help="debug logs a line for each call.")
    parser.add_argument("--log-http", action="store_true", help="Logs a line for each call.")
    for flag in ("--project", "--account", "--configuration"):
        parser.add_argument(flag, help="Restricts nothing, as with gcloud.")
    for flag in ("-q", "--quiet", "--user-output-enabled", "--no-user-output-enabled"):
        parser.add_argument(flag, action="store_true", help="There are no prompts to turn on or off.")
    given = parser.parse_intermixed_args()
    words = [word for word in given.words if word not in ("alpha", "beta")]
    try:
        if words == _START:
            _start(given)
        elif words == _ENV_INIT:
            print(
                f"export PUBSUB_EMULATOR_HOST={_address_file(given).read_text().partition(': ')[2].strip()}"
            )
        elif words[:2] not in _NOTHING_TO_DO:
            parser.error(f"this image has no real gcloud. {parser.description}")
    except OSError as error:
        parser.exit(1, f"gcloud: {error}\n")


def _start(given: argparse.Namespace) -> None:
    flags = [f"--host-port={given.host_port}"] if given.host_port else []
    if given.log_http or given.verbosity == "debug":
        flags.append("--verbose")
    address = given.host_port or f"localhost:{parse_options(flags, os.environ).port}"
    try:
        _address_file(given).parent.mkdir(parents=True, exist_ok=True)
        _address_file(given).write_text(f"PUBSUB_EMULATOR_HOST: {address}\n")
    except OSError as error:
        # Commands written for an image that runs as root name folders such as /data.
        print(f"gcloud: env-init will not work: {error}", file=sys.stderr)
    serve(flags)


def _address_file(given: argparse.Namespace) -> Path:
    return Path(given.data_dir or Path.home() / ".config/gcloud/emulators/pubsub", "env.yaml")


if __name__ == "__main__":
    gcloud()
