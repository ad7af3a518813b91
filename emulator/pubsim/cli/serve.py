"""`pubsim serve`: its flags, and the PUBSIM_* variables that stand in for them."""

import argparse
import contextlib
import gc
import os
import re
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields, replace
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

from pubsim.core.settings import Settings
from pubsim.server.options import DEFAULT_PORT, Options

_UNITS = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9, "t": 10**12}
_UNITS |= {"ki": 1 << 10, "mi": 1 << 20, "gi": 1 << 30, "ti": 1 << 40}


def parse_size(text: str) -> int:
    match = re.fullmatch(r"(\d{1,20}(?:\.\d+)?) ?([kmgt]i?)?b?", text.lower())
    size = int(float(match[1]) * _UNITS[match[2] or ""]) if match else 0
    if not size:
        raise ValueError("a size above zero, like 8MiB or 2GB")
    return size


def _port(text: str) -> int:
    if not (text.isdecimal() and int(text) < 65536):
        raise ValueError("a port from 0 to 65535")
    return int(text)


def _host(text: str) -> str:
    return text.strip("[]")


def _host_port(text: str) -> tuple[str | None, int]:
    host, colon, port = text.rpartition(":")
    if not colon:
        raise ValueError("HOST:PORT")
    return _host(host) or None, _port(port)


def _integer(text: str) -> int:
    if not re.fullmatch(r"-?\d{1,40}", text):
        raise ValueError("an integer")
    return int(text)


def _delay(text: str) -> float:
    if not re.fullmatch(r"\d{1,4}(\.\d+)?", text) or float(text) > 1000:
        raise ValueError("a number of milliseconds from 0 to 1000")
    return float(text)


def _boolean(text: str) -> bool:
    if text.lower() not in ("1", "true", "yes", "on", "0", "false", "no", "off"):
        raise ValueError("true or false")
    return text.lower() in ("1", "true", "yes", "on")


def _path(text: str) -> Path:
    # An unset shell variable must not mean the working directory.
    if not text:
        raise ValueError("a path")
    return Path(os.path.expanduser(text))


def _paths(text: str) -> tuple[Path, ...]:
    """A variable cannot repeat, so it lists them as PATH does."""
    parts = [text] if os.path.exists(os.path.expanduser(text)) else text.split(os.pathsep)
    return tuple(_path(part) for part in parts if part)


def _items(text: str) -> list[str]:
    return text.lower().replace(",", " ").split()


def _origins(text: str) -> tuple[str, ...]:
    origins = [item.removesuffix("/") for item in _items(text)]
    if not all(re.fullmatch(r"\*|null|[a-z][a-z0-9+.-]*://[^/*]+", origin) for origin in origins):
        raise ValueError("origins like https://app.example.com:8443, or *")
    # Browsers leave out a scheme's own port.
    return tuple(re.sub(r"^(http://.*):80$|^(https://.*):443$", r"\1\2", origin) for origin in origins)


def _host_names(text: str) -> tuple[str, ...]:
    names = [re.sub(r"\.?(:\d+)?$", "", item) for item in _items(text)]
    if not all(re.fullmatch(r"\*|(\*\.)?[\w.-]+", name) for name in names):
        raise ValueError("host names like pubsub.example.com or *.example.com")
    return tuple(names)


class _Flag(NamedTuple):
    name: str
    metavar: str | None
    convert: Callable[[str], Any]
    help: str

    @property
    def variable(self) -> str:
        return "PUBSIM_" + self.name.upper().replace("-", "_")


FLAGS = (
    _Flag("host", "HOST", _host, "Address to listen on (default: 127.0.0.1 and ::1)."),
    _Flag("port", "PORT", _port, f"Port for every protocol (default: {DEFAULT_PORT}; 0 picks a free one)."),
    _Flag("host-port", "HOST:PORT", _host_port, "Both of the above."),
    _Flag("config", "FILE", _paths, "Seed file, or a folder of them, for start and each reset. Repeatable."),
    _Flag("data-dir", "DIR", _path, "Keep all state in this folder (default: memory only)."),
    _Flag("buckets-dir", "DIR", _path, "Folder whose subfolders stand in for Cloud Storage buckets."),
    _Flag("tables-file", "FILE", _path, "SQLite file whose tables stand in for BigQuery's."),
    _Flag("max-storage", "SIZE", parse_size, "Refuse publishes past this much stored data (default: 2GiB)."),
    _Flag("delivery-delay", "MS", _delay, "Deliver this long after answering a publish (default: 1)."),
    _Flag("seed", "N", _integer, "Seed for every random choice, to repeat a run."),
    _Flag(
        "strict",
        None,
        _boolean,
        "Refuse http:// endpoints, ack deadlines under 10 s, and missing tables and buckets.",
    ),
    _Flag("chaos", None, _boolean, "Inject the faults that production shows now and then."),
    _Flag("enforce-iam", None, _boolean, "Check each call against IAM policies."),
    _Flag("default-caller", "EMAIL", str, "Who makes the calls that carry no credentials."),
    _Flag("no-lite-throttling", None, _boolean, "Do not slow Lite streams to their capacity."),
    _Flag("lite-min-storage", "SIZE", parse_size, "Smallest size of a Lite partition (default: 30GiB)."),
    _Flag("cors-origin", "ORIGIN", _origins, "Let pages of this origin call the server. Repeatable."),
    _Flag("allowed-host", "NAME", _host_names, "Answer to this Host name too. Repeatable."),
    _Flag("verbose", None, _boolean, "Log a line for each call."),
    _Flag("exit-with-stdin", None, _boolean, "Stop when standard input closes, as when the parent dies."),
)
# A flag sets the field of its own name, in Options or Settings, except for these.
_FIELDS = {
    "max-storage": "max_storage_bytes",
    "delivery-delay": "delivery_delay_ms",
    "lite-min-storage": "lite_min_partition_bytes",
    "cors-origin": "cors_origins",
    "allowed-host": "allowed_hosts",
}


def flag_parser(**help_texts: Any) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(allow_abbrev=False, **help_texts)
    # All flags go to one list, in order, since --host-port and --port override one another.
    for flag in FLAGS:
        how: dict[str, Any] = {"action": "append_const", "const": (flag, "true")}
        if flag.metavar is not None:
            how = {"action": "append", "metavar": flag.metavar, "type": lambda text, flag=flag: (flag, text)}
        parser.add_argument("--" + flag.name, dest="given", default=[], help=flag.help, **how)
    return parser


def parse_options(arguments: Sequence[str], environment: Mapping[str, str]) -> Options:
    parser = flag_parser(
        prog="pubsim serve",
        description="Serve Pub/Sub and Pub/Sub Lite, by gRPC and REST, on one port.",
        epilog="Each flag can be set as a variable too: --max-storage is PUBSIM_MAX_STORAGE.",
    )
    given: list[tuple[_Flag, str]] = parser.parse_args(arguments).given
    values: dict[str, Any] = {}

    def take(flag: _Flag, source: str, text: str) -> None:
        try:
            value = flag.convert(text)
        except ValueError as expected:
            parser.exit(2, f"pubsim: {source} is {text!r}, but must be {expected}.\n")
        if flag.convert is _host_port:
            values["host"], values["port"] = value
        elif isinstance(value, tuple):
            values[flag.name] = values.get(flag.name, ()) + value
        else:
            values[flag.name] = value

    for flag in FLAGS:
        text = environment.get(flag.variable, "").strip()
        # Kubernetes sets PUBSIM_PORT=tcp://... for a service named pubsim.
        if text and not text.startswith("tcp://") and flag not in dict(given):
            take(flag, flag.variable, text)
    for flag, text in given:
        take(flag, "--" + flag.name, text)
    options = _options(values)
    # Its parent holds standard input open, so the reading would never end.
    if options.exit_with_stdin and {Path("-"), Path("/dev/stdin")} & set(options.config):
        parser.exit(2, "pubsim: This server cannot read standard input. Save the seed to a file.\n")
    return options


def _options(by_flag: dict[str, Any]) -> Options:
    """What is not given keeps the default of its field."""
    values = {_FIELDS.get(flag, flag.replace("-", "_")): value for flag, value in by_flag.items()}
    values["host"] = values.get("host") or None
    values["lite_throttling"] = not values.pop("no_lite_throttling", False)
    settings = {field.name: values.pop(field.name) for field in fields(Settings) if field.name in values}
    return Options(settings=Settings(**settings), **values)


def serve(arguments: Sequence[str], *, as_gcloud: bool = False) -> NoReturn:
    options = replace(parse_options(arguments, os.environ), as_gcloud=as_gcloud)
    # Imports make no garbage worth looking for. The server turns collection on again.
    gc.disable()
    from pubsim.server.process import run

    exit_code = run(options)
    for stream in filter(None, (sys.stdout, sys.stderr)):
        with contextlib.suppress(BrokenPipeError):
            stream.flush()
    # Freeing millions of messages one by one, or waiting for a worker thread, would only delay the exit.
    os._exit(exit_code)
