import time
from contextlib import ExitStack, closing, contextmanager
from functools import cache
from types import SimpleNamespace

import pytest

from compat_tests.clients import steps
from compat_tests.clients.programs import BUILDERS, LANGUAGES
from compat_tests.clients.remote import Client
from compat_tests.toolchain import offline_environment
from pubsim import Emulator


def pytest_collection_modifyitems(items):
    """Idle streams open first and are checked last, so that the other tests fill the wait."""
    items.sort(key=lambda item: "idler" in item.fixturenames)


@pytest.fixture(scope="session")
def launch(tmp_path_factory):
    @cache
    def command(language):
        return BUILDERS[language](tmp_path_factory.mktemp(language))

    def start(language, server):
        certificate = tmp_path_factory.mktemp("trust") / "ca.pem"
        certificate.write_text(server.request("GET", "/_pubsim/v1/ca"))
        variables = offline | server.environment() | {"PUBSIM_CA_FILE": str(certificate)}
        return closing(Client(command(language), variables))

    with offline_environment() as offline:
        yield start


@pytest.fixture(params=LANGUAGES)
def language(request):
    return request.param


@pytest.fixture
def cleanup():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def start_server(cleanup):
    return lambda *flags: cleanup.enter_context(Emulator(*flags))


@pytest.fixture
def start_client(cleanup, launch, language):
    return lambda server: cleanup.enter_context(launch(language, server))


@pytest.fixture(scope="session")
def shared_server():
    with Emulator() as emulator:
        yield emulator


@pytest.fixture
def server(shared_server):
    shared_server.reset()
    return shared_server


@pytest.fixture
def client(start_client, server):
    return start_client(server)


@contextmanager
def idling(launch, language):
    """A stream that has had one message, which its client now holds unacknowledged."""
    with Emulator("--verbose") as server, launch(language, server) as client:
        steps.create(client, enableExactlyOnceDelivery=True)
        stream = client.subscribe(steps.SUBSCRIPTION)
        client.publish(steps.TOPIC, ["held"])
        held = stream.take()
        yield SimpleNamespace(server=server, client=client, stream=stream, held=held, since=time.monotonic())


@pytest.fixture(scope="session", autouse=True)
def idlers(request, launch):
    """By language. One that fails to start fails its own test only."""
    selected = [
        item.callspec.params["language"] for item in request.session.items if "idler" in item.fixturenames
    ]
    with ExitStack() as stack:
        started = {}
        for language in selected:
            try:
                started[language] = stack.enter_context(idling(launch, language))
            except (Exception, pytest.fail.Exception) as error:
                started[language] = error
        yield started


@pytest.fixture
def idler(idlers, language):
    if isinstance(idlers[language], BaseException):
        raise idlers[language]
    return idlers[language]
