"""Keeps how far the clock was moved, so that a restart does not put stored messages in the future."""

import json

from pubsim.core.clock import Clock
from pubsim.storage.journal import Journal


def keep_clock(clock: Clock, journal: Journal) -> None:
    """A frozen clock comes back frozen at the same instant; a running one keeps its lead."""
    for _, row in journal.rows("clock"):
        saved = json.loads(row)
        if saved["frozenAt"] is None:
            clock.set_offset(saved["offset"])
        else:
            clock.freeze_at(saved["frozenAt"])

    def encode() -> bytes:
        frozen_at = clock.now_ns() if clock.frozen else None
        return json.dumps({"offset": clock.offset_ns, "frozenAt": frozen_at}).encode()

    clock.on_moved.append(lambda: journal.put("clock", "clock", encode))
