"""The unit of writing: the messages of one publish, as wire bytes."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(slots=True, eq=False)
class Batch:
    first_offset: int
    records: Sequence[bytes]
    size_bytes: int
    publish_time_ns: int
    details: bytes = b""
    """Whatever else its product needs to have stored with it."""
    zones: tuple[str, ...] = ()
    """Where it has a copy."""
    lengths: Sequence[int] = ()
    """Of its records, if they have been taken."""

    @property
    def end_offset(self) -> int:
        return self.first_offset + len(self.records)
