"""What all logs share: the zones, the journal, the storage limit and the source of IDs."""

from collections.abc import Callable
from enum import Enum, auto

from pubsim.core.errors import ResourceExhausted
from pubsim.core.runtime import Runtime
from pubsim.core.settings import MIB
from pubsim.core.signal import Signal
from pubsim.storage.journal import Journal
from pubsim.storage.zones import Zones

# Production's message IDs have sixteen digits.
FIRST_ID = 10**15 + 1
_FULL = "storage full"
_GROWING_FROM_BYTES, _GROWTH_STEP_BYTES = 32 * MIB, 8 * MIB


class Room(Enum):
    """How far a write may go past --max-storage. Moving dead letters is what empties a full store."""

    NEW = auto()
    """Not at all."""
    COPY = auto()
    """Until twice the limit is held. Others keep the original, so a cycle of topics could multiply it."""
    MOVE = auto()
    """Any distance, since it replaces its original."""


class Store:
    def __init__(self, runtime: Runtime, journal: Journal) -> None:
        self.runtime = runtime
        self.journal = journal
        self.zones = Zones(runtime.faults)
        self.used_bytes = 0
        """The memory that Pub/Sub's messages take, with the records of their delivery."""
        self.free_some: Callable[[], bool] = lambda: False
        """Takes a step in giving up bytes that nobody wants. False if there was none to take."""
        self.on_growing: Signal[()] = Signal()
        """Told every few MiB while a large backlog builds up."""
        self._told_at_bytes = 0
        saved = dict(journal.rows("counters"))
        self._next_message_id = int(saved.get("message", FIRST_ID))
        self._next_object_id = int(saved.get("object", 1))

    def take_message_ids(self, count: int) -> int:
        """The first of `count` consecutive IDs. None is given twice, even after a reset."""
        first = self._next_message_id
        self._next_message_id += count
        self.journal.put("counters", "message", self._encode_message_id)
        return first

    def take_object_id(self) -> int:
        """An ID for a log, a reader or an operation: a name can be used again, and this cannot."""
        self._next_object_id += 1
        self.journal.put("counters", "object", lambda: b"%d" % self._next_object_id)
        return self._next_object_id - 1

    def check_room(self, size_bytes: int, room: Room) -> None:
        self._told_at_bytes = min(self._told_at_bytes, self.used_bytes)
        if self.used_bytes > max(self._told_at_bytes + _GROWTH_STEP_BYTES, _GROWING_FROM_BYTES):
            self._told_at_bytes = self.used_bytes
            self.on_growing.emit()
        limit = self.runtime.settings.max_storage_bytes
        while self.used_bytes + size_bytes > limit and self.free_some():
            pass
        if self.used_bytes + size_bytes > limit and (
            room is Room.NEW or (room is Room.COPY and self.used_bytes >= 2 * limit)
        ):
            reason = (
                f"Storage is full: {self.used_bytes} bytes are held and --max-storage is {limit}. "
                "Acknowledge or purge messages, or raise --max-storage."
            )
            # Clients retry this status without a word, so the log has to tell.
            self.runtime.warn_once(f"Refusing publishes. {reason}", _FULL)
            full = ResourceExhausted(reason)
            full.blames_input = size_bytes > limit
            raise full

    def free(self, size_bytes: int) -> None:
        self.used_bytes -= size_bytes
        if self.used_bytes * 2 < self.runtime.settings.max_storage_bytes:
            self.runtime.warn_again(_FULL)

    def _encode_message_id(self) -> bytes:
        return b"%d" % self._next_message_id
