"""`check`, on a server and on seed files, and the other places where findings are shown."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from pubsim.control.findings.rules import RULES

ROOT = Path(__file__).parents[3]
PUBSIM = [sys.executable, "-m", "pubsim"]
HASTY = "projects: {shop: {topics: {orders: {subscriptions: {packing: {ackDeadlineSeconds: 5}}}}}}"


def test_a_servers_findings_until_a_reset(pubsim, cli):
    assert cli("check", code=0).out == "No findings.\n"
    topic = pubsim.create_topic("shop/orders")
    pubsim.publish(topic, "a")
    (finding,) = pubsim.findings()
    assert cli("check", code=1).out == f"{topic} [published-to-nobody]\n  {finding.message}\n"
    expected = {"findings": [{"rule": "published-to-nobody", "resource": topic, "message": finding.message}]}
    assert (
        json.loads(cli("check", "--json", code=1).out)
        == pubsim.request("GET", "/_pubsim/v1/findings")
        == expected
    )
    cli("check", "--ignore", "published-to-nobody", code=0)
    pubsim.reset(keep_resources=True)
    assert json.loads(cli("check", "--json", code=0).out) == {"findings": []}


def test_an_unknown_rule_cannot_be_ignored(pubsim, cli):
    printed = cli("check", "--ignore", "nack-loop", "--ignore", "missing-grants", code=2)
    assert printed.out == "" and "no rule 'missing-grants'" in printed.err
    assert all(rule.name in printed.err for rule in RULES)


@pytest.mark.parametrize(
    "seed", sorted(ROOT.glob("examples/*/pubsub.yaml")), ids=lambda seed: seed.parent.name
)
def test_the_examples_are_sound(cli, seed):
    cli("check", seed, code=0)


def test_a_file_has_the_findings_that_a_server_would(pubsim, cli):
    seed = ROOT / "emulator/tests/support/every_resource.yaml"
    pubsim.seed(seed)
    of_file = cli("check", seed, code=1).out
    assert "[missing-grant]" in of_file and of_file == cli("check", code=1).out


def test_a_file_is_checked_with_no_connection_and_no_write(tmp_path):
    subscriptions = {
        "hook": {"pushConfig": {"pushEndpoint": "http://127.0.0.1:9/push"}},
        "archive": {"cloudStorageConfig": {"bucket": "files", "maxBytes": 1000}},
        "warehouse": {"bigqueryConfig": {"table": "shop.sales.orders"}},
        "astray": {"cloudStorageConfig": {"bucket": "undeclared"}},
    }
    project = {
        "topics": {"orders": {"subscriptions": subscriptions, "messages": [{"data": "x" * 2000}]}},
        "buckets": {"files": {"notifications": [{"topic": "orders"}]}},
        "tables": {"sales.orders": {"fields": [{"name": "data", "type": "STRING"}]}},
    }
    (tmp_path / "seed.json").write_text(json.dumps({"projects": {"shop": project}}))
    watched = """if True:
        import os, sys
        from pubsim.cli.app import run

        def watch(event, arguments):
            writes = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
            if writes or event in ("os.mkdir", "sqlite3.connect", "socket.connect", "subprocess.Popen"):
                print(event, arguments, file=sys.stderr)

        sys.addaudithook(watch)
        run(["check", "seed.json", "--json"])
    """
    done = subprocess.run([sys.executable, "-B", "-c", watched], cwd=tmp_path, capture_output=True, text=True)
    assert done.stderr == "" and os.listdir(tmp_path) == ["seed.json"]
    blamed = [each["resource"].rpartition("/")[2] for each in json.loads(done.stdout)["findings"]]
    assert blamed == ["astray", "hook"]


def test_an_import_is_checked_through_a_pipe(tmp_path):
    def piped(file):
        with subprocess.Popen([*PUBSIM, "import", file], stdout=subprocess.PIPE) as importing:
            return subprocess.run(
                [*PUBSIM, "check", "-"], stdin=importing.stdout, capture_output=True, text=True
            )

    checked = piped(ROOT / "emulator/tests/support/manifests.yaml")
    assert checked.returncode == 1 and "[missing-grant]" in checked.stdout
    failed = piped(tmp_path / "missing.json")
    assert (failed.returncode, failed.stderr) == (1, "pubsim: There is nothing to check in standard input.\n")


@pytest.mark.parametrize(
    ("seed", "words"),
    [
        (HASTY.replace("5", "601"), "Invalid ack deadline"),
        ("projects: {shop: {buckets: [UPPER]}}", "UPPER"),
        ("projects: {shop: {topicz: [orders]}}", "topicz"),
    ],
)
def test_a_seed_that_would_not_load_fails_with_its_line(cli, tmp_path, seed, words):
    (tmp_path / "seed.yaml").write_text(seed)
    printed = cli("check", tmp_path, code=1)
    assert printed.out == "" and "seed.yaml:1" in printed.err and words in printed.err


@pytest.mark.parametrize(
    "text",
    [
        '{"format_version": "1.2", "planned_values": {}}',
        '[{"name": "projects/shop/topics/orders"}]',
        "name: projects/shop/topics/orders",
        "apiVersion: v1\nkind: List",
        "kind: PubSubTopic\n---\nkind: PubSubTopic",
    ],
)
def test_another_programs_file_is_sent_to_import(cli, tmp_path, text):
    (tmp_path / "file").write_text(text)
    assert "`pubsim import`" in cli("check", tmp_path / "file", code=1).err


def test_a_failed_test_is_told_of_its_own_findings(start_pytest):
    source = """
        def test_loses_a_message(pubsim):
            pubsim.publish(pubsim.create_topic("orders"), "a")
            assert False

        def test_fails_otherwise(pubsim):
            assert False
    """
    first, second = start_pytest(source).communicate()[0].split("_ test_fails_otherwise _")
    assert re.search(
        r"- pubsim findings -+\nprojects/test-project/topics/orders \[published-to-nobody\]", first
    )
    assert "pubsim findings" not in second


def test_a_failed_run_is_told_of_the_findings(tmp_path):
    (tmp_path / "seed.yaml").write_text(HASTY)
    command = [*PUBSIM, "run", "--config", tmp_path, "--", sys.executable, "-c", "raise SystemExit(3)"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 3
    assert "The findings:\nprojects/shop/subscriptions/packing [refused-in-production]" in done.stderr


def test_the_manual_lists_every_rule():
    section = (
        (ROOT / "docs/reference/monitoring.md").read_text().partition("## Findings")[2].partition("\n## ")[0]
    )
    assert set(re.findall(r"^\| `([a-z-]+)`", section, re.MULTILINE)) == {rule.name for rule in RULES}
