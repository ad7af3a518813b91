"""The one port: TLS, CONNECT, and connections that misbehave."""

import asyncio
import contextlib
import json
import random
import socket
import ssl
import sys
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import grpc
import pytest
from cryptography import x509

from pubsim import wire
from pubsim.api.port.certificates import ca_certificate, server_context
from pubsim.api.port.relay import relay
from pubsim.api.port.splice import CAN_SPLICE, splice
from tests.fuzz import port as port_fuzzer
from tests.support.google_clients import eventually
from tests.support.raw_clients import altered_server, connect, read_response, send, topic_and_subscription

LITE_HOST = "us-central1-pubsublite.googleapis.com"
CHECK = "/grpc.health.v1.Health/Check"
SERVING = b"\x08\x01"
IMPATIENT = """
from pubsim.api.grpc import server as grpc_server
from pubsim.api.port import multiplexer as port
from pubsim.api.rest import http_protocol
port.OPENING_SECONDS = http_protocol.REQUEST_SECONDS = http_protocol.IDLE_SECONDS = 1
grpc_server._OPTIONS["grpc.server_handshake_timeout_ms"] //= 30
"""


@pytest.fixture
def ca(server):
    return server.request("GET", "/_pubsim/v1/ca")


def read_until_closed(connection):
    """Raises TimeoutError if the server keeps it open."""
    with contextlib.suppress(ConnectionError, ssl.SSLError):
        while connection.recv(65536):
            pass


def test_both_loopbacks(server):
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        pytest.skip("this machine has no ::1")
    port = server.host_port.rpartition(":")[2]
    for host in ("127.0.0.1", "[::1]"):
        assert send(SimpleNamespace(host_port=f"{host}:{port}"), "GET", "/").body == b"Ok\n"


def test_grpc_over_tls(server, ca):
    with grpc.secure_channel(server.host_port, grpc.ssl_channel_credentials(ca.encode())) as channel:
        assert channel.unary_unary(CHECK)(b"", timeout=30) == SERVING


@pytest.mark.parametrize("tls", [False, True])
def test_large_calls_pass_whole_in_both_directions(server, project, ca, tls):
    topic, subscription = topic_and_subscription(server, project)
    options, credentials = (
        [("grpc.max_receive_message_length", -1)],
        grpc.ssl_channel_credentials(ca.encode()),
    )
    sent = [
        random.Random(size).randbytes(size) for size in (3_000, 5_000, 33_000, 300_000, 3_000_000, 9_000_000)
    ]
    with (
        grpc.secure_channel(server.host_port, credentials, options)
        if tls
        else grpc.insecure_channel(server.host_port, options)
    ) as channel:
        publish = channel.unary_unary("/google.pubsub.v1.Publisher/Publish")
        pull = channel.unary_unary("/google.pubsub.v1.Subscriber/Pull")
        requests = (wire.pubsub.PublishRequest(topic=topic, messages=[{"data": data}]) for data in sent)
        for call in [publish.future(request.SerializeToString()) for request in requests]:
            call.result(30)
        request = wire.pubsub.PullRequest(subscription=subscription, max_messages=1).SerializeToString()
        responses = [call.result(30) for call in [pull.future(request) for _ in sent]]
    received = [wire.pubsub.PullResponse.FromString(each).received_messages[0] for each in responses]
    assert sorted((each.message.data for each in received), key=len) == sent


@pytest.mark.skipif(not CAN_SPLICE, reason="only Linux splices")
def test_a_splice_returns_what_a_full_socket_did_not_take():
    (client, source), (target, reader) = socket.socketpair(), socket.socketpair()
    with client, source, target, reader:
        source.setblocking(False)
        target.setblocking(False)
        assert splice(b"alone, ", source.fileno(), target.fileno()) == b""
        client.send(b"first")
        assert splice(b"the ", source.fileno(), target.fileno()) == b""
        assert reader.recv(100) == b"alone, the first"
        with contextlib.suppress(BlockingIOError):
            while target.send(bytes(4096)):
                pass
        client.send(b"second")
        assert splice(b"the ", source.fileno(), target.fileno()) == b"the second"


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere the relay's far end is no Unix socket")
def test_a_client_that_leaves_as_its_relay_connects_leaves_nothing_open():
    import uvloop

    async def relay_for_nobody(address):
        near, far = socket.socketpair()
        with far:
            client, _ = await asyncio.get_running_loop().create_connection(asyncio.Protocol, sock=near)
            client.close()
            await relay(client, b"PRI", address)

    with socket.create_server(
        address := f"\0pubsim-test-{random.getrandbits(64)}", family=socket.AF_UNIX
    ) as listener:
        uvloop.run(relay_for_nobody(address))
        with listener.accept()[0] as link:
            link.settimeout(30)
            assert link.recv(10) == b""


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere the relay's far end is no Unix socket")
def test_plain_asyncio_relays_all_that_a_tls_client_sent_before_its_half_close():
    sent = random.Random(0).randbytes(100_000)
    near, far = socket.socketpair()
    near.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 2 * len(sent))
    context = ssl.create_default_context(cadata=ca_certificate())

    async def relay_what_is_waiting(address):
        accepting = asyncio.get_running_loop().connect_accepted_socket(
            asyncio.Protocol, far, ssl=server_context()
        )
        connecting = asyncio.to_thread(context.wrap_socket, near, server_hostname="localhost")
        (transport, _), client = await asyncio.gather(accepting, connecting)
        transport.pause_reading()
        with client:
            relaying = asyncio.create_task(relay(transport, b"", address))
            with (await asyncio.to_thread(listener.accept))[0] as link, link.makefile("rb") as stream:
                client.sendall(sent)
                socket.socket.shutdown(client, socket.SHUT_WR)
                return (await asyncio.gather(asyncio.to_thread(stream.read), relaying))[0]

    address = f"\0pubsim-test-{random.getrandbits(64)}"
    with socket.create_server(address, family=socket.AF_UNIX) as listener:
        assert asyncio.run(relay_what_is_waiting(address)) == sent


def test_grpc_through_connect(server, ca):
    proxy = [("grpc.http_proxy", server.url)]
    with grpc.secure_channel(LITE_HOST, grpc.ssl_channel_credentials(ca.encode()), proxy) as channel:
        assert channel.unary_unary(CHECK)(b"", timeout=30) == SERVING


def test_rest_through_connect_sent_byte_by_byte(server, ca):
    context = ssl.create_default_context(cadata=ca)
    context.verify_flags |= ssl.VERIFY_X509_STRICT
    context.set_alpn_protocols(["h2", "http/1.1"])
    with connect(server) as connection:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        for byte in f"CONNECT {LITE_HOST}:443 HTTP/1.0\r\n\r\n".encode():
            connection.sendall(bytes([byte]))
        assert connection.recv(100).startswith(b"HTTP/1.1 200")
        with context.wrap_socket(connection, server_hostname=LITE_HOST) as tunnel:
            tunnel.sendall(f"GET /v1/projects/shop HTTP/1.1\r\nHost: {LITE_HOST}\r\n\r\n".encode())
            assert tunnel.selected_alpn_protocol() == "http/1.1"
            assert json.loads(read_response(tunnel).body)["projectNumber"].isdigit()


def test_it_forwards_nothing(server):
    with socket.create_server(("127.0.0.1", 0)) as other:
        target = f"127.0.0.1:{other.getsockname()[1]}"
        assert send(server, "CONNECT", target).status == 403
        assert send(server, "GET", f"http://{target}/").status == 403
        other.setblocking(False)
        with pytest.raises(BlockingIOError):
            other.accept()
    assert send(server, "GET", "http://pubsub.googleapis.com/v1/projects/none/topics").body == b"{}"


def test_a_client_that_refuses_the_certificate_is_explained(server):
    with connect(server) as connection, pytest.raises(ssl.SSLCertVerificationError):
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).wrap_socket(connection, server_hostname="localhost")
    eventually(lambda: "does not trust pubsim's certificate" in server.logs())


def test_servers_share_one_constrained_ca(own_server, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    with ThreadPoolExecutor() as pool:
        [pem] = set(pool.map(lambda one: one.request("GET", "/_pubsim/v1/ca"), [own_server(), own_server()]))
    [folder] = (tmp_path / "pubsim").iterdir()
    assert (folder / "ca.pem").read_text() == pem
    if sys.platform != "win32":
        assert {key.stat().st_mode & 0o777 for key in folder.glob("*.key")} == {0o600}
    extensions = x509.load_pem_x509_certificate(pem.encode()).extensions
    permitted = extensions.get_extension_for_class(x509.NameConstraints).value.permitted_subtrees
    assert [name.value for name in permitted] == ["googleapis.com", "localhost"]


def test_any_first_bytes_end_in_an_answer_or_a_close(own_server):
    outcomes = port_fuzzer.run(own_server(), seed=0)
    assert outcomes["opening", True] and outcomes["opening", False]


def test_a_pull_with_a_request_behind_it_ends_when_its_client_leaves(server, project):
    topic, subscription = topic_and_subscription(server, project)
    pull = f"POST /v1/{subscription}:pull HTTP/1.1\r\nContent-Length: 17\r\n\r\n" + '{"maxMessages":1}'
    with connect(server) as connection:
        connection.sendall(f"GET / HTTP/1.1\r\n\r\n{pull}GET / HTTP/1.1\r\n\r\n".encode())
        assert read_response(connection).status == 200
        connection.shutdown(socket.SHUT_WR)
        assert connection.recv(100) == b""
    server.publish(topic, "for the next")
    assert [message.state for message in server.peek(subscription)] == ["available"]


def test_endless_headers_are_refused(server):
    with connect(server) as connection:
        connection.sendall(b"GET / HTTP/1.1\r\nX: ".ljust((64 << 10) + 1, b"x"))
        assert read_response(connection).status == 400


def test_stalled_connections_are_dropped(ca):
    tunnel, preface = (
        f"CONNECT {LITE_HOST}:443 HTTP/1.1\r\n\r\n".encode(),
        b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n",
    )
    body = b"PUT /v1/projects/p/topics/abc HTTP/1.1\r\nContent-Length: 9\r\n\r\n{"
    beginnings = [b"", b"PRI", preface, b"GET / HTTP/1.1\r\n", b"GET / HTTP/1.1\r\n\r\n", body]
    context = ssl.create_default_context(cadata=ca)
    with altered_server(IMPATIENT) as server, contextlib.ExitStack() as stack:
        connections = []
        for beginning in [*beginnings, b"CONNECT a", tunnel, b"\x16\x03", tunnel + b"\x16\x03"]:
            connections.append(stack.enter_context(connect(server)))
            connections[-1].sendall(beginning)
        for beginning in beginnings:
            # On a busy machine the server may give up sooner than we can say anything.
            with contextlib.suppress(OSError):
                encrypted = context.wrap_socket(connect(server), server_hostname="localhost")
                connections.append(stack.enter_context(encrypted))
                encrypted.sendall(beginning)
        for connection in connections:
            read_until_closed(connection)


def test_trickling_and_not_reading_keep_no_connection_open():
    def is_dropped(connection, more):
        try:
            connection.sendall(more)
        except ConnectionError:
            return True

    with altered_server(IMPATIENT) as server:
        with connect(server) as trickling:
            trickling.sendall(b"GET / HTTP/1.1\r\nX: ")
            eventually(lambda: is_dropped(trickling, b"x"))
        with connect(server) as deaf:
            deaf.sendall(b"GET /_pubsim/v1/openapi.json HTTP/1.1\r\n\r\n" * 500)
            assert deaf.recv(12) == b"HTTP/1.1 200"
            eventually(lambda: is_dropped(deaf, b"GET / HTTP/1.1\r\n\r\n"))
