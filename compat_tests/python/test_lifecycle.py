"""Starting, logging and stopping."""

import json
import signal
import subprocess
import sys
import threading

import grpc
import pytest

from compat_tests.python.raw import (
    channel_to,
    connect,
    open_stream,
    read_response,
    send,
    topic_and_subscription,
)
from compat_tests.python.support import eventually

STOPS = {
    "SIGINT": lambda server: server.process.send_signal(signal.SIGINT),
    "SIGTERM": lambda server: server.process.terminate(),
    "route": lambda server: server.request("POST", "/shutdown"),
}


@pytest.mark.parametrize("how", STOPS)
def test_stopping_answers_whoever_waits(own_server, how):
    server = own_server()
    _, subscription = topic_and_subscription(server, "shop")
    with channel_to(server) as channel, connect(server) as pull:
        head = f"POST /v1/{subscription}:pull HTTP/1.1\r\nContent-Length: 17\r\n\r\n"
        pull.sendall(head.encode() + b'{"maxMessages":1}')
        send(server, "GET", "/")
        stream = open_stream(channel, subscription, threading.Event())
        STOPS[how](server)
        assert stream.code() == grpc.StatusCode.UNAVAILABLE
        assert json.loads(read_response(pull).body) == {}
        assert server.process.wait(30) == 0
    assert server.logs() == ""


def test_a_port_in_use_is_one_line(server):
    port = server.host_port.rpartition(":")[2]
    command = [sys.executable, "-m", "pubsim", "serve", "--port", port]
    result = subprocess.run(command, capture_output=True, text=True, timeout=60)
    [line] = result.stderr.splitlines()
    assert (result.returncode, result.stdout) == (1, "")
    assert f"Port {port} is already in use" in line


def test_verbose_gives_one_line_for_each_call(own_server):
    server = own_server("--verbose")
    send(server, "PUT", "/v1/projects/p/topics/abc")
    send(server, "GET", "/v1/projects/p/topics/a%0A%1Bb")
    first, second = eventually(lambda: "GetTopic" in server.logs() and server.logs().splitlines())
    assert "CreateTopic projects/p/topics/abc OK" in first
    assert r"GetTopic projects/p/topics/a\n\x1bb INVALID_ARGUMENT" in second


def test_nothing_heavy_is_on_the_start_up_path():
    program = (
        "import sys, pubsim.cli.serve, pubsim.server.process, pubsim.server.serving; print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    heavy = {"aiohttp", "cryptography", "cyclopts", "fastapi", "lark", "pydantic", "rich", "uvicorn", "yaml"}
    assert heavy.isdisjoint(loaded)
