"""The variables that point Google's clients and gcloud at a server."""

import os

from pubsim.testing import user_files
from pubsim.testing.control_client import CONTROL, ControlClient

_LOOPBACK = ("localhost", "127.0.0.1", "::1")


def client_environment(client: ControlClient, *, lite: bool = False, gcloud: bool = False) -> dict[str, str]:
    variables = {"PUBSUB_EMULATOR_HOST": client.host_port}
    if not (lite or gcloud):
        return variables
    roots = str(user_files.roots_file(client.request("GET", f"{CONTROL}/ca")))
    # Lite clients always dial Google's hosts by TLS, so the server poses as the proxy that leads there.
    variables |= {
        "grpc_proxy": client.url,
        "no_grpc_proxy": _exemptions(client.host, "no_grpc_proxy", "no_proxy"),
        "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH": roots,
    }
    if lite:
        variables["GOOGLE_APPLICATION_CREDENTIALS"] = str(user_files.key_file())
    if gcloud:
        variables |= {
            "CLOUDSDK_API_ENDPOINT_OVERRIDES_PUBSUB": f"{client.url}/",
            "CLOUDSDK_AUTH_DISABLE_CREDENTIALS": "true",
            "CLOUDSDK_CORE_CUSTOM_CA_CERTS_FILE": roots,
            "https_proxy": client.url,
            "no_proxy": _exemptions(client.host, "no_proxy", "NO_PROXY"),
            "REQUESTS_CA_BUNDLE": roots,
        }
    return variables


def _exemptions(server: str, *inherited_from: str) -> str:
    """The server and the user's own exemptions, less any that would send a call on to Google."""
    inherited = next(filter(None, map(os.environ.get, inherited_from)), "")
    kept = [entry for entry in map(str.strip, inherited.split(",")) if not _may_cover_google(entry)]
    return ",".join(dict.fromkeys([*_LOOPBACK, server, *kept]))


def _may_cover_google(entry: str) -> bool:
    suffix = entry.lower().removesuffix(":443").strip("*.")
    return "googleapis.com".endswith(suffix) or suffix.endswith("googleapis.com")
