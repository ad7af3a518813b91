"""What a client says about itself in x-goog-pubsub-context."""

import base64
from typing import NamedTuple

from google.protobuf.message import DecodeError

from pubsim import wire
from pubsim.core.calls import Call

_SEEKS_FROM = {"PYTHON": (0, 6), "JAVA": (0, 15), "GOLANG": (0, 10)}
_FRAMEWORKS_THAT_CANNOT_SEEK = ("BEAM", "SPARK")
_UNKNOWN_VERSION = (0, 0)


class ClientLibrary(NamedTuple):
    language: str = ""
    framework: str = ""
    version: tuple[float, float] = _UNKNOWN_VERSION

    @classmethod
    def of(cls, call: Call) -> "ClientLibrary":
        try:
            encoded = base64.b64decode(call.header("x-goog-pubsub-context") or "")
            fields = wire.protobuf.Struct.FromString(encoded).fields
        except (ValueError, DecodeError):
            return cls()
        version = (fields["major_version"].number_value, fields["minor_version"].number_value)
        return cls(fields["language"].string_value, fields["framework"].string_value, version)

    @property
    def is_python(self) -> bool:
        return self.language == "PYTHON"

    @property
    def can_seek(self) -> bool:
        too_old = _UNKNOWN_VERSION < self.version < _SEEKS_FROM.get(self.language, _UNKNOWN_VERSION)
        return not too_old and self.framework not in _FRAMEWORKS_THAT_CANNOT_SEEK
