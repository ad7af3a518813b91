"""The `pubsim` fixture. Every pytest run loads this module, so it imports the rest on first use."""

import os
from collections.abc import Generator, Iterator
from contextlib import AbstractContextManager, ExitStack
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from pubsim.testing.emulator import Emulator
    from pubsim.testing.launch.google_clients import GoogleClients

pytest_plugins = ["pubsim.testing.pytest_chaos"]

_REPORTED_LOG_LINES = 50

# On the config: the server, and the clients beside it.
_SERVER = pytest.StashKey[tuple["Emulator", "GoogleClients"]]()
# On the config: the variables that `pubsim_session` has set.
_SESSION_VARIABLES = pytest.StashKey[dict[str, str]]()
# On the item: its test's server, the address (the test may stop it), and how long the log was before.
_IN_USE = pytest.StashKey[tuple["Emulator", str, int]]()


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addini("pubsim_seed_file", "Seed files or folders, one a line, relative to this file.")
    parser.addini("pubsim_serve_flags", "Further flags for the pubsim fixture's `pubsim serve`.", type="args")
    for name, meaning, default in (
        ("pubsim_autostart", "Start pubsim and set PUBSUB_EMULATOR_HOST before any import.", False),
        ("pubsim_keep_resources", "Between tests, empty the topics and subscriptions and keep them.", False),
        ("pubsim_check_clients", "Stop a test of pubsim while a client points elsewhere.", True),
    ):
        parser.addini(name, meaning, type="bool", default=default)


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    """First, since pytest-django imports the app in this same hook."""
    if early_config.getini("pubsim_autostart") and _SERVER not in early_config.stash:
        from pubsim.testing.client.control_client import EmulatorError
        from pubsim.testing.launch.environment import exported, fixture_environment

        try:
            emulator = _start(early_config)
        except EmulatorError as error:
            raise pytest.UsageError(str(error)) from None
        _until_the_end(early_config, exported(fixture_environment(emulator.host_port)))


def pytest_configure(config: pytest.Config) -> None:
    """A plugin that a conftest names is loaded too late for the hook above."""
    pytest_load_initial_conftests(config)


def _start(config: pytest.Config) -> "Emulator":
    from pubsim.testing.emulator import Emulator
    from pubsim.testing.launch.google_clients import GoogleClients

    flags = list(config.getini("pubsim_serve_flags"))
    folder = config.inipath.parent if config.inipath else config.invocation_params.dir
    # Not of the type linelist, for which pytest's own TOML table refuses a lone path.
    seeds = config.getini("pubsim_seed_file")
    for seed in filter(None, seeds.splitlines() if isinstance(seeds, str) else seeds):
        flags += ["--config", folder / seed.strip()]
    emulator, clients = Emulator(*flags), GoogleClients()
    _until_the_end(config, emulator)
    _until_the_end(config, clients.watching())
    config.stash[_SERVER] = emulator, clients
    return emulator


def _until_the_end(config: pytest.Config, context: AbstractContextManager[object]) -> None:
    stack = ExitStack()
    stack.enter_context(context)
    config.add_cleanup(stack.close)


@pytest.fixture(scope="session")
def _pubsim_server(pytestconfig: pytest.Config) -> "Emulator":
    from pubsim.testing.client.control_client import EmulatorError

    try:
        return pytestconfig.stash[_SERVER][0] if _SERVER in pytestconfig.stash else _start(pytestconfig)
    except EmulatorError as error:
        raise pytest.fail.Exception(str(error), pytrace=False) from None


@pytest.fixture(scope="session")
def pubsim_session(_pubsim_server: "Emulator", pytestconfig: pytest.Config) -> Iterator["Emulator"]:
    """The server behind `pubsim`, with the environment set until the end: for fixtures of a wider scope."""
    _check_clients(pytestconfig)
    with _pubsim_server._fixture_scope() as pytestconfig.stash[_SESSION_VARIABLES]:
        yield _pubsim_server


@pytest.fixture
def pubsim(_pubsim_server: "Emulator", request: pytest.FixtureRequest) -> Iterator["Emulator"]:
    """A Pub/Sub emulator, reset for this test, with PUBSUB_EMULATOR_HOST set."""
    _check_clients(request.config)
    emulator = _pubsim_server
    project, had_session = emulator.project, _SESSION_VARIABLES in request.config.stash
    _reset_or_restart(emulator, request.config)
    request.node.stash[_IN_USE] = emulator, emulator.host_port, len(emulator.logs())
    with emulator._fixture_scope():
        yield emulator
    emulator.project = project
    # If `pubsim_session` began within this test, as under pytest-bdd, its variables have just been undone.
    if not had_session:
        os.environ.update(request.config.stash.get(_SESSION_VARIABLES, {}))


def _check_clients(config: pytest.Config) -> None:
    _, clients = config.stash[_SERVER]
    if not config.getini("pubsim_check_clients") or not (strays := clients.strays()):
        return
    cure = "Set `pubsim_autostart = true` in pytest's configuration, or build it after the fixture has run."
    if config.getini("pubsim_autostart"):
        cure = "Give it no endpoint or transport of its own, and do not overwrite PUBSUB_EMULATOR_HOST."
    pytest.fail(
        f"A client would bypass pubsim: {'; '.join(strays)}.\n"
        f"It reads its emulator's variable only when it is built. {cure}\n"
        "If it is meant to point there, set `pubsim_check_clients = false`.",
        pytrace=False,
    )


def _reset_or_restart(emulator: "Emulator", config: pytest.Config) -> None:
    """A test that ends the server must not fail all those after it."""
    from pubsim.testing.client.control_client import EmulatorError

    keep = config.getini("pubsim_keep_resources")
    try:
        emulator.reset(keep_resources=keep)
    except EmulatorError:
        emulator.stop()
        # With --data-dir it comes back with what the last test left.
        emulator.start().reset(keep_resources=keep)


# The older kind of wrapper, since the plugin loads into whichever pytest the user has.
@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item: pytest.Item) -> Generator[None, Any, None]:
    report = (yield).get_result()
    if report.failed and _IN_USE in item.stash:
        from pubsim.testing.client.report import describe_backlogs, describe_findings

        emulator, address, log_start = item.stash[_IN_USE]
        report.sections.append(("pubsim backlog", describe_backlogs(address)))
        if findings := describe_findings(address):
            report.sections.append(("pubsim findings", findings))
        if log := emulator.logs()[log_start:].splitlines()[-_REPORTED_LOG_LINES:]:
            report.sections.append(("pubsim log", "\n".join(log)))
