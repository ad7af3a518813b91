import json
import shlex
import sys

import pytest

from compat_tests.toolchain import offline_environment, program, run
from pubsim import Emulator


@pytest.fixture(scope="session")
def offline():
    with offline_environment() as variables:
        yield variables


@pytest.fixture
def server():
    with Emulator() as emulator:
        yield emulator


@pytest.fixture
def gcloud(server, offline, tmp_path):
    """Runs `gcloud pubsub COMMAND` under `pubsim env --gcloud`, and gives its JSON, its text or its error."""
    variables = offline | {
        "PUBSUB_EMULATOR_HOST": server.host_port,
        "CLOUDSDK_CONFIG": str(tmp_path / "gcloud"),
        "CLOUDSDK_CORE_PROJECT": "shop",
        # Where a gcloud without a Python of its own finds grpc.
        "CLOUDSDK_PYTHON_SITEPACKAGES": "1",
        # Common behind a company's proxy, and gcloud can prefer it to its own setting.
        "REQUESTS_CA_BUNDLE": str(tmp_path / "another.pem"),
    }
    printed = run(sys.executable, "-m", "pubsim", "env", "--gcloud", "--format", "json", env=variables)
    variables |= json.loads(printed.stdout)

    def command(words, *more, fails=False, text=False):
        arguments = [program("gcloud"), "pubsub", *shlex.split(words), *more, "--quiet"]
        if not text:
            arguments.append("--format=json")
        finished = run(*arguments, status=int(fails), env=variables)
        if fails:
            return finished.stderr
        return finished.stdout if text else json.loads(finished.stdout or "null")

    return command
