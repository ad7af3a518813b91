"""The `pubsim` fixture. Every pytest run loads this module, so it imports the rest on first use."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from pubsim.testing.emulator import Emulator


@pytest.fixture(scope="session")
def pubsim_session() -> Iterator["Emulator"]:
    """The server behind `pubsim`, for fixtures of a wider scope. Each xdist worker has its own."""
    from pubsim.testing.emulator import Emulator

    with Emulator() as emulator:
        yield emulator


@pytest.fixture
def pubsim(pubsim_session: "Emulator", monkeypatch: pytest.MonkeyPatch) -> "Emulator":
    """A Pub/Sub emulator, reset for this test, with PUBSUB_EMULATOR_HOST set."""
    pubsim_session.reset()
    monkeypatch.setenv("PUBSUB_EMULATOR_HOST", pubsim_session.host_port)
    return pubsim_session
