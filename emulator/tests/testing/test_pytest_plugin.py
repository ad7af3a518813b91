"""The `pubsim` fixture, in pytest runs of their own."""

import socket

from tests.support.google_clients import eventually


def listens(host_port):
    host, port = host_port.split(":")
    with socket.socket() as probe:
        return probe.connect_ex((host, int(port))) == 0


def test_a_run_with_the_fixture(start_pytest, tmp_path):
    (tmp_path / "my seed.yaml").write_text("projects: {}")
    source = """
        import os, sys, pytest

        def test_nothing_starts_until_it_is_named():
            assert "pubsim.testing.emulator" not in sys.modules

        @pytest.mark.parametrize("round", range(2))
        def test_each_test_starts_afresh(pubsim, round):
            assert os.environ["PUBSUB_EMULATOR_HOST"] == pubsim.host_port
            assert pubsim.create_topic("orders") == "projects/test-project/topics/orders"
            assert pubsim.process.args[-2:] == ["--config", os.path.abspath("my seed.yaml")]
            pubsim.project = "other"
            pubsim.fault("error")

        def test_the_environment_is_restored():
            assert os.environ["PUBSUB_EMULATOR_HOST"] == "the-users-own:1"

        def test_that_kills_the_server(pubsim):
            globals()["first_address"] = pubsim.host_port
            pubsim.process.kill()

        def test_that_fails(pubsim):
            pubsim.create_topic("orders")
            pubsim.create_subscription("packing", "orders")
            pubsim.publish_many("orders", ["boots", chr(27) + "[2J"])
            pubsim.pull("packing", 1)
            assert False

        def test_a_wider_fixture_has_the_environment(pubsim_session):
            assert os.environ["PUBSUB_EMULATOR_HOST"] == pubsim_session.host_port == first_address
    """
    ini = "pubsim_serve_flags = --verbose --seed 1\npubsim_seed_file = my seed.yaml"
    output, _ = start_pytest(source, ini=ini).communicate()
    assert "1 failed, 6 passed" in output
    backlog, log = output.split("pubsim backlog")[1].split("pubsim log")
    assert "projects/test-project/subscriptions/packing: 2 unacknowledged" in backlog
    assert "1 leased: delivered by pull and not yet acked" in backlog
    assert "1 available: no subscriber is pulling" in backlog
    assert r"\x1b[2J" in backlog
    assert "CreateSubscription" in log


def test_what_a_wider_fixture_enabled_outlasts_a_test_and_what_a_test_enabled_does_not(start_pytest):
    source = """
        import os, pytest

        @pytest.fixture(scope="session", autouse=True)
        def app(pubsim_session):
            pubsim_session.enable_lite()

        @pytest.mark.parametrize("round", range(2))
        def test_it(pubsim, round):
            assert os.environ.get("grpc_proxy") == pubsim.url != os.environ.get("https_proxy")
            pubsim.enable_oidc()
    """
    output, _ = start_pytest(source).communicate()
    assert "2 passed" in output, output


def test_a_session_that_begins_within_a_test_keeps_its_variables(start_pytest):
    source = """
        import os

        def test_first(pubsim, request):
            request.getfixturevalue("pubsim_session")

        def test_second(pubsim_session):
            assert os.environ["PUBSUB_EMULATOR_HOST"] == pubsim_session.host_port
    """
    output, _ = start_pytest(source).communicate()
    assert "2 passed" in output, output


def test_a_test_that_stops_the_server_and_fails_costs_only_itself(start_pytest):
    source = """
        def test_first(pubsim):
            pubsim.create_topic("orders")
            pubsim.stop()
            assert False

        def test_second(pubsim):
            pubsim.create_topic("orders")
    """
    output, _ = start_pytest(source, ini="pubsim_serve_flags = --data-dir data").communicate()
    assert "1 failed, 1 passed" in output, output


def test_a_server_that_cannot_start_says_why(start_pytest):
    output, _ = start_pytest(
        "def test_it(pubsim): pass", ini="pubsim_serve_flags = --seed many"
    ).communicate()
    assert "1 error" in output
    assert "many" in output


def test_each_xdist_worker_has_its_own_server(start_pytest, tmp_path):
    source = """
        def test_it(pubsim, worker_id):
            with open(f"{worker_id}.address", "w") as file:
                file.write(pubsim.host_port)
    """
    output, _ = start_pytest(source, "-n", "2", "--dist", "each").communicate()
    assert "2 passed" in output
    assert len({path.read_text() for path in tmp_path.glob("*.address")}) == 2


def test_the_server_goes_when_pytest_is_killed(start_pytest):
    source = """
        import time

        def test_it(pubsim):
            print("\\naddress", pubsim.host_port, flush=True)
            time.sleep(100)
    """
    with start_pytest(source, "-s") as run:
        try:
            host_port = next(line for line in run.stdout if line.startswith("address")).split()[1]
            assert listens(host_port)
        finally:
            run.kill()
    eventually(lambda: not listens(host_port))
