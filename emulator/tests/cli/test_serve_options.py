from pathlib import Path

import pytest

from pubsim.cli.serve import FLAGS, parse_options
from pubsim.server.options import Options


def test_defaults_survive_what_kubernetes_injects():
    assert parse_options([], {"PUBSIM_PORT": "tcp://10.0.0.1:8085", "PUBSIM_STRICT": ""}) == Options()


def test_a_variable_does_what_its_flag_does():
    flags = [
        "--host-port=[::1]:9",
        "--strict",
        "--max-storage",
        "8MiB",
        "--cors-origin",
        "https://A.test:443/",
    ]
    variables = {"HOST_PORT": "[::1]:9", "STRICT": "1", "MAX_STORAGE": "8mi", "CORS_ORIGIN": "https://a.test"}
    options = parse_options(flags, {})
    assert options == parse_options([], {f"PUBSIM_{name}": value for name, value in variables.items()})
    assert (options.host, options.port, options.settings.max_storage_bytes) == ("::1", 9, 8 << 20)


@pytest.mark.parametrize("flag", FLAGS, ids=lambda flag: flag.name)
def test_every_flag_changes_an_option(flag):
    text = {None: "true", "HOST:PORT": "a:7", "ORIGIN": "https://a.test"}.get(flag.metavar, "7")
    assert parse_options([], {flag.variable: text}) != Options()


def test_the_last_flag_wins_over_earlier_ones_and_variables():
    assert parse_options(["--port", "0", "--host-port", "a:1"], {}).port == 1
    assert parse_options(["--host-port", "a:1", "--port", "2"], {"PUBSIM_PORT": "3"}).port == 2
    options = parse_options(["--allowed-host=a.test:1", "--allowed-host=b,c"], {"PUBSIM_ALLOWED_HOST": "d"})
    assert options.allowed_hosts == ("a.test", "b", "c")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("PORT", "70000"),
        ("HOST_PORT", "a"),
        ("MAX_STORAGE", "0"),
        ("DELIVERY_DELAY", "-1"),
        ("DELIVERY_DELAY", "1001"),
        ("CHAOS", "maybe"),
        ("CORS_ORIGIN", "a.test"),
    ],
)
def test_a_bad_value_is_named(name, text, capsys):
    with pytest.raises(SystemExit):
        parse_options([], {f"PUBSIM_{name}": text})
    assert f"PUBSIM_{name} is '{text}'" in capsys.readouterr().err


@pytest.mark.parametrize("flag", ["--data-dir", "--buckets-dir", "--tables-file"])
def test_an_empty_path_is_not_the_working_directory(flag, capsys):
    with pytest.raises(SystemExit):
        parse_options([flag, ""], {})
    assert f"{flag} is '', but must be a path" in capsys.readouterr().err


def test_an_empty_config_is_none_and_a_tilde_of_no_user_stays():
    assert parse_options(["--config=", "--config=~no-such-user/a"], {}).config == (Path("~no-such-user/a"),)
