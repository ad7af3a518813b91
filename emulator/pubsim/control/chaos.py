"""Mixes of faults that only a wrong consumer should notice. A reset brings them back."""

from typing import Literal

from pubsim.cloud import Cloud
from pubsim.core.fault_kinds import FaultKind
from pubsim.core.faults import ActiveFault, Fault
from pubsim.core.runtime import Reset, log

Mix = Literal["mild", "twice", "reversed", "mixed"]

_PUBLISH = "google.pubsub.v1.Publisher.Publish"
# Long enough for a test's next publish even on a busy machine, so that a replay has the same order.
_HOLD_SECONDS = 0.25

MIXES: dict[Mix, tuple[Fault, ...]] = {
    # What production does on a normal day. Official clients retry all of it.
    "mild": (
        Fault(FaultKind.DUPLICATE, probability=0.03, strikes_early=True),
        Fault(FaultKind.REORDER, probability=0.2, strikes_early=True),
        Fault(FaultKind.SHORT_PULL, probability=0.3),
        Fault(FaultKind.LATENCY, probability=0.02, seconds=0.05),
        Fault(FaultKind.ERROR, probability=0.01, method=_PUBLISH),
        Fault(FaultKind.DISCONNECT, probability=0.02),
        Fault(FaultKind.REPLICATION_LAG, probability=0.1, seconds=0.5),
    ),
    "twice": (Fault(FaultKind.DUPLICATE),),
    "reversed": (Fault(FaultKind.REORDER, seconds=_HOLD_SECONDS),),
    # No dice here fall on calls or on seconds, which differ from run to run with a client's batching.
    "mixed": (
        Fault(FaultKind.DUPLICATE, probability=0.3, strikes_early=True),
        Fault(FaultKind.REORDER, probability=0.3, strikes_early=True, seconds=_HOLD_SECONDS),
        Fault(FaultKind.SHORT_PULL, probability=0.3),
        # An ack then overtakes what its handler publishes, unless the handler has waited for that.
        Fault(FaultKind.LATENCY, seconds=0.1, method=_PUBLISH, count=20),
    ),
}


class Chaos:
    def __init__(self, cloud: Cloud) -> None:
        self.mix: Mix | None = None
        self._seed: int | None = None
        self._settings, self._faults = cloud.runtime.settings, cloud.runtime.faults
        self._active: list[ActiveFault] = []
        self.restore()
        cloud.on_reset.connect(self._reset)

    def set(self, mix: Mix | None, seed: int | None) -> None:
        """With no seed it takes the server's, or draws one now and at each reset."""
        self.mix, self._seed = mix, self._settings.seed if seed is None else seed
        self._start()

    def restore(self) -> None:
        """To what the server's flags say."""
        self.set("mild" if self._settings.chaos else None, None)

    def _reset(self, reset: Reset) -> None:
        if reset.project is None:
            self._start()

    def _start(self) -> None:
        faults = self._faults
        for active in self._active:
            if active.id in faults.active:
                faults.remove(active.id)
        faults.reseed(self._seed)
        self._active = [faults.add(fault) for fault in MIXES[self.mix]] if self.mix else []
        if self.mix:
            log.info("Chaos is on: the %s mix, with --seed %d.", self.mix, faults.seed)
