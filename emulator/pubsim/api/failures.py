"""What a client is told when a call fails in a way that the rules did not foresee."""

from pubsim.core.errors import ApiError, Code
from pubsim.core.runtime import log


def as_api_error(error: Exception) -> ApiError:
    if isinstance(error, ApiError):
        return error
    log.error("Unexpected failure. This is a bug in pubsim.", exc_info=error)
    message = f"pubsim failed with {type(error).__name__}. The server's log has the details."
    return ApiError(message, code=Code.INTERNAL)
