"""The server's log, on standard error."""

import logging
import re
from typing import TYPE_CHECKING

from pubsim.core.errors import ApiError, excerpt
from pubsim.core.runtime import log

if TYPE_CHECKING:
    from pubsim.api.methods.row import Method

_CONTROL_CHARACTER = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]")


class _OneLineFormatter(logging.Formatter):
    """Users' text can neither forge a line nor drive the terminal."""

    def formatMessage(self, record: logging.LogRecord) -> str:
        return _CONTROL_CHARACTER.sub(lambda match: repr(match[0])[1:-1], super().formatMessage(record))


def configure_log(verbose: bool) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_OneLineFormatter("%(asctime)s.%(msecs)03d %(levelname)s %(message)s", "%H:%M:%S"))
    logging.basicConfig(handlers=[handler], level=logging.WARNING)
    log.setLevel(logging.DEBUG if verbose else logging.INFO)
    # It warns of every malformed request, which the client has been told of already.
    logging.getLogger("uvicorn.error").setLevel(logging.ERROR)


def log_call(method: "Method", resource: str, error: ApiError | None, elapsed_ms: float) -> None:
    outcome = "OK" if error is None else f"{error.code.name} ({error.message})"
    log.debug("%s %s %s %.1f ms", method.name, excerpt(resource) or "-", outcome, elapsed_ms)
