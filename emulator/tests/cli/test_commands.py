"""The commands for a running server. Most run in this process, which is quicker to start."""

import json
import os
import re
import signal
import stat
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest

from pubsim.cli.shells import format_variables

PUBSIM = [sys.executable, "-m", "pubsim"]
NASTY = "\x1b[2J\x07\x9b\u202e\r\n"


@pytest.fixture
def shop(pubsim):
    pubsim.create_topic("shop/orders")
    pubsim.create_subscription("packing", "orders")
    return pubsim


def held(shop):
    return [message.text for message in shop.peek("packing")]


def test_help_version_and_completion(cli):
    listed = cli("--help").out.split()
    assert {"serve", "env", "exec", "ls", "publish", "tail", "peek", "explain", "clock", "fault"} <= set(
        listed
    )
    assert cli("--version").out.strip() == version("pubsim")
    script = cli("completion", "bash").out
    assert "--ordering-key" in script and "--data-dir" in script
    with_values = re.search(r"options_with_values='(.*)'", script)[1].split()
    assert "--ack-deadline" in with_values
    assert not {"--clear-labels", "--retain-acked-messages", "--strict", "--json"} & set(with_values)


@pytest.mark.parametrize(
    "arguments", [["nonsense"], ["peek"], ["clock", "advance", "soon"], ["clock", "stop"]]
)
def test_bad_usage_exits_with_2(cli, arguments):
    assert cli(*arguments, code=2).out == ""


@pytest.mark.parametrize(
    "command", ["ls", "publish t x", "tail t", "peek s", "explain 1", "clock", "fault", "reset", "env --lite"]
)
def test_no_server_gives_one_helpful_line(cli, monkeypatch, closed_address, command):
    monkeypatch.setenv("PUBSUB_EMULATOR_HOST", closed_address)
    [line] = cli(*command.split(), code=1).err.splitlines()
    assert closed_address in line
    assert "pubsim serve" in line


@pytest.mark.parametrize("address", ["localhost", "localhost:http", "a b:1", "localhost:1/v1", "a\x1b:1"])
def test_a_bad_address_is_named(cli, monkeypatch, address):
    monkeypatch.setenv("PUBSUB_EMULATOR_HOST", address)
    assert "HOST:PORT" in cli("ls", code=1).err


def test_ls(shop, cli):
    shop.create_topic("other/idle")
    shop.publish("orders", "boots")
    assert cli("ls").rows[1:] == [["other/idle", "-"], ["shop/orders", "shop/packing", "pull", "1"]]
    listing = json.loads(cli("ls", "other", "--json").out)
    assert listing == {
        "topics": [{"name": "projects/other/topics/idle", "subscriptions": 0}],
        "subscriptions": [],
    }


def test_publish_an_argument(shop, cli):
    printed = cli("publish", "orders", "größe", "-a", "kind=shoe", "-a", "sum=1=1", "--key", "ann").out
    [message] = shop.peek("packing")
    assert printed == f"{message.message_id}\n"
    assert (message.text, message.ordering_key) == ("größe", "ann")
    assert message.attributes == {"kind": "shoe", "sum": "1=1"}
    assert "Did you mean shop/orders?" in cli("publish", "order", "x", code=1).err
    assert "KEY=VALUE" in cli("publish", "orders", "x", "-a", "kind", code=1).err


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le"])
@pytest.mark.parametrize(
    "content",
    ["größe\n a b \n", "größe\n a b ", "größe\r\n a b \r\n", "größe\r a b \r", "\n\ngröße\n \t\n a b \n\n"],
)
def test_publish_the_lines_of_a_file_however_it_was_saved(shop, cli, tmp_path, content, encoding):
    (tmp_path / "lines").write_bytes(content.encode(encoding))
    assert cli("publish", "orders", "--file", tmp_path / "lines").out == "Published 2 messages.\n"
    assert held(shop) == ["größe", " a b "]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"fine\n" * 300_000 + "größe".encode("latin-1"), "lines:300001: This is not UTF-8"),
        (b"fine\nPK\0\0", "lines:2: .*--whole"),
        (b"fine\n" + b"x" * 10_000_001, "lines:2: .* bytes"),
    ],
    ids=["latin-1", "binary", "long"],
)
def test_a_bad_line_in_a_file_publishes_nothing(shop, cli, tmp_path, content, cause):
    (tmp_path / "lines").write_bytes(content)
    assert re.search(cause, cli("publish", "orders", "-f", tmp_path / "lines", code=1).err)
    assert held(shop) == []


def test_a_publish_that_stops_says_how_far_it_got(own_server, monkeypatch, cli, tmp_path):
    server = own_server("--max-storage", "100KiB")
    monkeypatch.setenv("PUBSUB_EMULATOR_HOST", server.host_port)
    server.create_subscription("packing", server.create_topic("orders"))
    (tmp_path / "lines").write_text("boots and shoes\n" * 10_000)
    error = cli("publish", "orders", "-f", tmp_path / "lines", code=1).err
    assert f"Stopped after {server.backlogs()[0].count:,} messages" in error
    assert "--max-storage" in error


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot send a signal to one process")
def test_tail_shows_each_line_of_a_pipe_as_it_is_published(shop):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with (
        subprocess.Popen([*PUBSIM, "tail", "orders"], **pipes) as tail,
        subprocess.Popen([*PUBSIM, "publish", "orders", "--json"], stdin=subprocess.PIPE, **pipes) as publish,
    ):
        try:
            assert "Watching" in tail.stderr.readline()
            for line, shown in [("boots", "boots"), ("\x1b[2J", r"\x1b[2J")]:
                print(line, file=publish.stdin, flush=True)
                assert tail.stdout.readline().split()[2] == shown
        finally:
            tail.send_signal(signal.SIGINT)
        assert tail.communicate() == ("", "")
        message_ids = json.loads(publish.communicate()[0])["messageIds"]
    assert (tail.returncode, publish.returncode) == (130, 0)
    assert [message.message_id for message in shop.pull("packing")] == message_ids


def test_peek(shop, cli):
    first, second = shop.publish_many("orders", ["boots", "clogs" * 50])
    shop.pull("packing", 1)
    leased, available = cli("peek", "packing").rows[1:]
    assert leased[:3] + leased[-1:] == [first, "leased", "1", "boots"]
    assert available[:3] + available[-1:] == [second, "available", "0", "clogs" * 16 + "..."]
    assert "There are more" in cli("peek", "packing", "-n", 1).err
    for choice in (["--state", "available"], ["--search", "CLOG"]):
        [message] = json.loads(cli("peek", "shop/packing", "--json", *choice).out)["messages"]
        assert message["messageId"] == second


def test_explain(shop, cli):
    message_id = shop.publish("orders", "boots")
    shop.nack(*shop.pull("packing"))
    rows = cli("explain", message_id).rows
    assert rows[0] == [message_id, "boots"]
    assert [row[1] for row in rows[3:6]] == ["published", "delivered", "nacked"]
    assert rows[-1][:3] == ["shop/packing", "available", "1"]
    assert "not stored" in cli("explain", "5", code=1).err


@pytest.mark.parametrize("text", ["", "boots", "shop/1", "/"])
def test_explain_says_what_an_id_is(pubsim, cli, text):
    assert cli("explain", text, code=1).err == f"pubsim: A Pub/Sub message ID is a number, not {text!r}.\n"


@pytest.mark.parametrize("flags", [[], ["--json"]])
def test_control_characters_never_reach_the_terminal(shop, cli, flags):
    message_id = shop.publish("orders", NASTY.encode() + b"\xff", NASTY, **{NASTY: NASTY})
    for printed in (
        cli("peek", "packing", *flags).out,
        cli("explain", message_id, *flags).out,
        cli("peek", f"projects/p/subscriptions/{NASTY}", code=1).err,
    ):
        assert "[2J" in printed
        assert printed.replace("\n", "").isprintable()


def test_a_message_is_shown_in_any_encoding(shop):
    shop.publish("orders", "Zoë 👟")
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    assert b"Zo\xeb \\U0001f45f" in subprocess.check_output([*PUBSIM, "peek", "packing"], env=environment)


def test_a_project_may_be_named_whole(shop, cli):
    assert cli("ls", "projects/shop").rows[1][:2] == ["shop/orders", "shop/packing"]
    cli("reset", "--project", "projects/shop")
    assert len(cli("ls").rows) == 1


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("projects/shop/topics/orders", "not the name of a subscription"),
        ("\udcff", "no subscription called"),
        ("projects/shop/subscriptions/\udcff", "Invalid resource name"),
    ],
    ids=ascii,
)
def test_a_wrong_name_is_explained(shop, cli, name, cause):
    assert cause in cli("peek", name, code=1).err


def test_a_schema_is_exported_in_lines_and_its_refusal_says_why(pubsim, cli):
    schema = {
        "type": "AVRO",
        "definition": '{"type": "record", "name": "Order",\n"fields": [{"name": "id", "type": "int"}]}',
    }
    topic = {"schemaSettings": {"schema": "order", "encoding": "JSON"}}
    pubsim.seed({"projects": {"shop": {"schemas": {"order": schema}, "topics": {"orders": topic}}}})
    assert "definition: |-\n" in cli("export").out
    assert "the field id" in cli("publish", "orders", "{}", code=1).err


def test_a_settled_jump_says_when_an_answer_did_not_come(shop, cli):
    settle = ("clock", "advance", "1", "--settle", "--timeout", "0.1")
    assert "did not come" not in cli(*settle).out
    shop.publish("orders", "held")
    shop.pull("packing")
    assert "some answers did not come in time" in cli(*settle).out


def test_clock_and_reset(shop, cli):
    assert cli("clock", "freeze").rows[0][1] == "frozen"
    before = shop.clock.now()
    for duration in ("600", "1h30m", "1.5d", "250ms"):
        cli("clock", "advance", duration)
    assert (shop.clock.now() - before).total_seconds() == 600 + 5400 + 129_600 + 0.25
    assert json.loads(cli("clock", "resume", "--json").out)["frozen"] is False
    cli("reset", "--project", "other")
    assert "ahead of real time" in cli("clock").out
    cli("reset")
    assert cli("clock").rows[0][1:] == ["running"]
    assert cli("ls").rows[1:] == []


def test_fault(shop, cli):
    flags = ["--method", "Publish", "--code", "ABORTED", "--resource", "orders", "--duration", "10m"]
    fault_id = cli("fault", "add", "error", *flags).out.strip()
    cli("publish", "orders", "boots", code=1)
    [row] = cli("fault").rows[1:]
    assert row[:3] == [fault_id, "error", "1"]
    assert "durationSeconds=600.0" in row
    cli("fault", "rm", fault_id)
    cli("fault", "rm", fault_id, code=1)
    cli("publish", "orders", "boots")
    assert "zone" in cli("fault", "add", "zone", code=1).err
    cli("fault", "add", "latency", "--seconds", "200ms")
    cli("fault", "clear")
    assert json.loads(cli("fault", "ls", "--json").out) == {"faults": []}


def test_env_needs_no_server(cli, monkeypatch):
    for name in ("PUBSUB_EMULATOR_HOST", "grpc_proxy", "https_proxy", "http_proxy"):
        monkeypatch.delenv(name, raising=False)
    assert cli("env").out == "export PUBSUB_EMULATOR_HOST=localhost:8085\n"


def test_env_for_lite(pubsim, cli, monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "it's $HOME `here`"))
    monkeypatch.delenv("no_grpc_proxy", raising=False)
    monkeypatch.setenv("no_proxy", "*, .googleapis.com,com,us-east1-pubsublite.googleapis.com,db.example")
    variables = json.loads(cli("env", "--lite", "--format", "json").out)
    assert variables["grpc_proxy"] == pubsim.url
    assert variables["no_grpc_proxy"] == "localhost,127.0.0.1,::1,db.example"
    roots = Path(variables["GRPC_DEFAULT_SSL_ROOTS_FILE_PATH"]).read_text()
    assert pubsim.request("GET", "/_pubsim/v1/ca") in roots
    if sys.platform == "win32":
        # It has neither file modes nor sh.
        return
    assert stat.S_IMODE(os.stat(variables["GOOGLE_APPLICATION_CREDENTIALS"]).st_mode) == 0o600
    show = "import json, os; print(json.dumps(dict(os.environ)))"
    script = cli("env", "--lite").out + 'exec "$0" -c "$1"'
    assert (
        variables.items()
        <= json.loads(subprocess.check_output(["sh", "-c", script, sys.executable, show])).items()
    )


def test_env_says_when_it_cannot_write_its_files(pubsim, cli, monkeypatch, tmp_path):
    (tmp_path / "file").touch()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "file"))
    assert "XDG_CACHE_HOME" in cli("env", "--lite", code=1).err


@pytest.mark.parametrize(
    ("shell", "value", "line"),
    [
        ("fish", r"it's $a\b", r"set -gx A 'it\'s $a\\b';"),
        ("powershell", "it's \u2019$a", "$env:A = 'it''s \u2019\u2019$a'"),
        ("dotenv", "http://localhost:1/", "A=http://localhost:1/"),
        ("dotenv", r"C:\a b #c", r"A='C:\a b #c'"),
        ("dotenv", 'it\'s "a"', 'A="it\'s \\"a\\""'),
    ],
)
def test_each_format_keeps_a_value_as_text(shell, value, line):
    assert format_variables({"A": value}, shell) == line


def test_exec_passes_on_variables_arguments_and_exit_code(pubsim):
    script = "import os, sys; print(os.environ['grpc_proxy'], *sys.argv[1:]); sys.exit(7)"
    command = [*PUBSIM, "exec", "--lite", "--", sys.executable, "-c", script, "--help", "--", "--lite", ""]
    result = subprocess.run(command, capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (7, f"{pubsim.url} --help -- --lite \n")


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot send a signal to one process")
def test_exec_passes_on_signals(pubsim):
    command = [*PUBSIM, "exec", "--", "sh", "-c", "trap 'exit 9' TERM; echo ready; read line"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        process.terminate()
        assert process.wait() == 9


def test_exec_of_a_missing_program(pubsim):
    result = subprocess.run([*PUBSIM, "exec", "--", "no-such-program"], capture_output=True, text=True)
    assert result.returncode == 127
    assert "no-such-program" in result.stderr


def test_exec_says_when_no_server_answers_and_runs_the_command(monkeypatch, closed_address):
    monkeypatch.setenv("PUBSUB_EMULATOR_HOST", closed_address)
    command = [*PUBSIM, "exec", "--", sys.executable, "-c", "print('ran')"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (0, "ran\n")
    assert f"No pubsim server answers at {closed_address}" in result.stderr
