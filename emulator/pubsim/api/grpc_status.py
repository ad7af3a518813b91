"""Fits an error into the trailers that a gRPC client will take.

Most clients refuse trailers over 8 KiB when built for an emulator, and lose the whole status.
"""

from urllib.parse import quote_from_bytes

from pubsim.core import wire
from pubsim.core.errors import ApiError

_MAX_TRAILER_BYTES = 7600
_MAX_MESSAGE_BYTES = 1600
_MAP_ENTRY_BYTES = 8
_UNESCAPED = bytes(range(0x20, 0x7F)).replace(b"%", b"")


def fit_message(message: str) -> str:
    encoded = message.encode(errors="backslashreplace")
    if len(encoded) > _MAX_MESSAGE_BYTES:
        encoded = encoded[:_MAX_MESSAGE_BYTES] + b"..."
    return encoded.decode(errors="ignore")


def fit_details(error: ApiError, user_agent: str) -> bytes:
    """A google.rpc.Status, due with every error: without one, Python takes a failed ack for a success.

    Entries that ask for a retry are the last to be left out.
    """
    message = fit_message(error.message)
    info = error.info
    # grpc-go takes 16 MiB.
    if info is not None and "grpc-go/" not in user_agent:
        entries = sorted(
            info.metadata.items(), key=lambda entry: (not entry[1].startswith("TRANSIENT"), entry)
        )
        info = wire.rpc.ErrorInfo(reason=info.reason, domain=info.domain)
        # The message travels percent-encoded, and again inside the details, which travel in base64.
        room = (_MAX_TRAILER_BYTES - len(quote_from_bytes(message.encode(), _UNESCAPED))) * 3 // 4
        room -= ApiError(message, code=error.code, info=info).to_status().ByteSize()
        for key, value in entries:
            room -= len(key.encode()) + len(value.encode()) + _MAP_ENTRY_BYTES
            if room < 0:
                break
            info.metadata[key] = value
    return bytes(ApiError(message, code=error.code, info=info).to_status().SerializeToString())
