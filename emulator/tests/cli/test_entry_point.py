"""The `pubsim` command as a process, when its streams or its start are cut short."""

import os
import socket
import subprocess
import sys

import pytest

from pubsim import NoServer
from pubsim.testing.client.control_client import ControlClient
from tests.support.google_clients import eventually

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs a POSIX shell and signals")

INTERRUPTS_AN_IMPORT = """
import signal, sys
from pubsim.cli import main
signal.signal(signal.SIGINT, signal.default_int_handler)
def interrupt(event, arguments):
    if event == "import" and arguments[0] == "pubsim.core.settings":
        signal.raise_signal(signal.SIGINT)
sys.addaudithook(interrupt)
main()
"""


@pytest.mark.parametrize("arguments", ["serve --port 0", "run -- true", "--help"])
def test_an_interrupt_while_a_command_loads_is_quiet(arguments):
    command = [sys.executable, "-c", INTERRUPTS_AN_IMPORT, *arguments.split()]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stderr) == (130, "")


@pytest.mark.parametrize("closing", ["", ">&-", "<&- >&- 2>&-"], ids=["no reader", "stdout", "all"])
def test_a_server_whose_output_is_closed_serves_and_stops_cleanly(closing):
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"

    def answers():
        try:
            return ControlClient(address).request("GET", "/v1/projects/shop/topics") == {}
        except NoServer:
            return False

    reader, writer = os.pipe()
    os.close(reader)
    command = ["sh", "-c", f'exec "$0" -m pubsim serve --host-port {address} {closing}', sys.executable]
    with subprocess.Popen(command, stdout=writer, stderr=subprocess.PIPE, text=True) as server:
        os.close(writer)
        try:
            eventually(answers)
        finally:
            server.terminate()
        assert (server.communicate()[1], server.returncode) == ("", 0)
