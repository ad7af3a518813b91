"""Each module below adds its commands to `app`, and `cli/app.py` imports them all."""

from cyclopts import App


def _version() -> str:
    from importlib.metadata import version

    return version("pubsim")


app = App(
    name="pubsim",
    help="An emulator of Google Cloud Pub/Sub and Pub/Sub Lite.\n\n"
    "Commands find the server by PUBSUB_EMULATOR_HOST, else at localhost:8085.",
    help_format="markdown",
    version=_version,
)
