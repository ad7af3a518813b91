"""`pubsim run`, as a process."""

import os
import signal
import subprocess
import sys
import textwrap
from contextlib import ExitStack

import psutil
import pytest

from pubsim.testing.launch.environment import CLIENT_FLAGS
from tests.support.google_clients import eventually

PUBSIM_RUN = [sys.executable, "-m", "pubsim", "run"]
COUNTS_SIGNALS = """
    import signal, sys, time
    heard = []
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda number, _: heard.append(number))
    print("ready", flush=True)
    while not heard:
        time.sleep(0.01)
    time.sleep(0.2)
    sys.exit(10 * heard[0] + len(heard))
"""
SLEEPS_WITH_A_CHILD = ["sh", "-c", "sleep 100 & echo ready; wait"]

needs_signals = pytest.mark.skipif(sys.platform == "win32", reason="needs signals and process groups")


def python(source):
    return [sys.executable, "-c", textwrap.dedent(source)]


@pytest.fixture
def start(tmp_path):
    """In a session of its own, and so without a terminal, as in CI."""
    with ExitStack() as stack:

        def started(*arguments):
            pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
            run = subprocess.Popen(
                [*PUBSIM_RUN, *arguments], cwd=tmp_path, text=True, start_new_session=True, **pipes
            )
            stack.enter_context(run)
            stack.callback(run.kill)
            return run

        yield started


def descendants_when_ready(run):
    assert run.stdout.readline() == "ready\n"
    # The server, the watchdog, the shell and its child.
    eventually(lambda: len(psutil.Process(run.pid).children(recursive=True)) == 4)
    return psutil.Process(run.pid).children(recursive=True)


def all_gone(processes):
    def runs(process):
        try:
            return process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    return not any(map(runs, processes))


def test_a_failing_command_gives_its_code_and_the_backlog(start, tmp_path):
    (tmp_path / "seed.yaml").write_text("projects: {shop: {topics: {orders: {subscriptions: [packing]}}}}")
    source = """
        import pubsim, sys
        pubsim.Emulator.attach().publish("orders", "boots")
        print(sys.argv[1:])
        sys.exit(3)
    """
    run = start("--config", "seed.yaml", "--", *python(source), "--", "--port")
    output, errors = run.communicate()
    assert (run.returncode, output) == (3, "['--', '--port']\n")
    assert "projects/shop/subscriptions/packing: 1 unacknowledged" in errors and "boots" in errors


@pytest.mark.parametrize("flags", [[], ["--seed", "7"]])
def test_a_failure_under_chaos_names_the_one_seed_of_all_its_tests(start, flags):
    source = """
        import pubsim, sys
        server = pubsim.Emulator.attach()
        print(server.request("GET", "/_pubsim/v1/chaos")["seed"])
        server.reset()
        sys.exit(1)
    """
    output, errors = start("--chaos", *flags, "--", *python(source)).communicate()
    assert errors.endswith(f"--seed {output}")
    assert (output == "7\n") == bool(flags)


def test_it_takes_every_flag_of_exec_and_adds_nothing_to_a_success(start, tmp_path):
    flags = ["--" + name.replace("_", "-") for name in CLIENT_FLAGS]
    show = "import os; print(os.environ['grpc_proxy'], 'http://' + os.environ['PUBSUB_EMULATOR_HOST'])"
    run = start(*flags, "--buckets-dir", ".", "--", *python(show))
    output, errors = run.communicate()
    assert (errors, run.returncode) == ("", 0)
    proxy, server = output.split()
    assert proxy == server


def test_it_leaves_no_file(start, tmp_path, monkeypatch):
    for name in ("XDG_CACHE_HOME", "TMPDIR", "CLOUDSDK_CONFIG"):
        monkeypatch.setenv(name, str(tmp_path))
    monkeypatch.delenv("GOOGLE_APPLICATION_CREDENTIALS", raising=False)
    run = start("--storage", "--", *python("import os; print(os.environ['google_application_credentials'])"))
    assert run.communicate()[0].startswith(str(tmp_path))
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == []


@pytest.mark.skipif(sys.platform == "win32", reason="needs /dev/fd")
def test_a_seed_may_come_through_a_shells_pipe():
    seed = "projects: {shop: {topics: [orders]}}"
    source = "import pubsim; it = pubsim.Emulator.attach(); it.reset(); print(it.publish('orders', 'a'))"
    script = f'"$@" --config <(echo "{seed}") -- "$1" -c "{source}"'
    done = subprocess.run(["bash", "-c", script, "bash", *PUBSIM_RUN], capture_output=True, text=True)
    assert done.returncode == 0 and done.stdout.strip().isdigit(), done.stderr


@pytest.mark.parametrize(
    ("arguments", "code", "complaint"),
    [
        (["--strict"], 2, "give the command after --"),
        (["npm", "test"], 2, "give the command after --"),
        (["--seed", "many", "--", "true"], 2, "must be an integer"),
        (["--config", "absent.yaml", "--", "true"], 1, "absent.yaml"),
        (["--config", "-", "--", "true"], 1, "Save the seed to a file"),
        (["--config", "/dev/stdin", "--", "true"], 1, "Save the seed to a file"),
        (["--", "no-such-program"], 127, "Cannot run 'no-such-program'"),
        pytest.param(["--", "sh", "-c", "kill -s KILL $$"], 137, "The command failed", marks=needs_signals),
    ],
)
def test_failures_are_named(start, arguments, code, complaint):
    run = start(*arguments)
    assert complaint in run.communicate()[1]
    assert run.returncode == code


@needs_signals
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_to_its_group_reaches_the_command_once(start, number):
    run = start("--", *python(COUNTS_SIGNALS))
    run.stdout.readline()
    os.killpg(run.pid, number)
    assert run.wait() == 10 * number + 1


@needs_signals
@pytest.mark.parametrize("typed", [True, False])
def test_in_a_terminal_the_command_reads_it_and_gets_one_interrupt(typed):
    keyboard, terminal = os.openpty()
    command = [*PUBSIM_RUN, "--", *python(f"\n    input(){COUNTS_SIGNALS}")]
    in_terminal = python("import os, sys; os.login_tty(0); os.execv(sys.argv[1], sys.argv[1:])")
    with subprocess.Popen([*in_terminal, *command], stdin=terminal) as run, ExitStack() as stack:
        stack.callback(run.kill)
        stack.callback(os.close, terminal)
        stack.callback(os.close, keyboard)
        os.write(keyboard, b"a line\n")
        shown = b""
        while b"ready" not in shown:
            shown += os.read(keyboard, 1000)
        os.write(keyboard, b"\x03") if typed else run.send_signal(signal.SIGINT)
        assert run.wait() == 10 * signal.SIGINT + 1


@pytest.mark.skipif(sys.platform != "win32", reason="needs cmd.exe")
def test_on_windows_a_command_may_be_a_script_as_npm_is(start, tmp_path, monkeypatch):
    (tmp_path / "suite.cmd").write_text("@exit 3\n")
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    assert start("--", "suite").wait() == 3


@pytest.mark.skipif(sys.platform != "win32", reason="the next test covers it")
def test_on_windows_the_command_ends_when_the_server_dies(start):
    run = start("--", *python("import time; print('ready', flush=True); time.sleep(100)"))
    assert run.stdout.readline() == "ready\n"
    next(each for each in psutil.Process(run.pid).children(True) if "serve" in each.cmdline()).kill()
    assert "while the command was running" in run.communicate()[1]


@needs_signals
def test_a_sigterm_while_the_server_starts_ends_both_quietly(start, tmp_path):
    os.mkfifo(tmp_path / "seed.yaml")
    run = start("--config", "seed.yaml", "--", "true")
    # It opens once the server reads it, and the server is not ready until it is closed.
    with open(tmp_path / "seed.yaml", "w") as seed:
        print("projects: {shop: {topics: [orders]}}", file=seed, flush=True)
        run.terminate()
    assert run.communicate() == ("", "")
    assert run.returncode == 143


@needs_signals
@pytest.mark.parametrize("victim", ["run", "server", "command"])
def test_whichever_is_killed_nothing_is_left(start, victim):
    run = start("--", *SLEEPS_WITH_A_CHILD)
    processes = descendants_when_ready(run)
    server = next(each for each in processes if "serve" in each.cmdline())
    command = next(each for each in processes if each.cmdline() == SLEEPS_WITH_A_CHILD and each.children())
    {"run": run, "server": server, "command": command}[victim].kill()
    _, errors = run.communicate()
    eventually(lambda: all_gone(processes))
    assert run.returncode == {"run": -9, "server": 1, "command": 137}[victim]
    assert ("The server was killed by signal 9" in errors) == (victim == "server")
