"""The log of a regional partition, whose second copy is made after the write is answered."""

from collections import deque

from pubsim.core import times
from pubsim.core.clock import Timer
from pubsim.core.fault_kinds import FaultKind
from pubsim.lite.partitions.log import PartitionLog
from pubsim.storage.batch import Batch
from pubsim.storage.placement import Placement
from pubsim.storage.store import Store


class ReplicatedLog(PartitionLog):
    """Copies batches in order, each once its lag has passed and both zones' storage is up."""

    def __init__(self, store: Store, log_id: int, placement: Placement) -> None:
        super().__init__(store, log_id, placement)
        self._uncopied: deque[tuple[int, Batch]] = deque()
        self._lags_ns: dict[Batch, int] = {}
        """Of the lagging batches that wait for their commit."""
        self._timer: Timer | None = None

    def add(self, batch: Batch) -> None:
        super().add(batch)
        if len(batch.zones) == 1:
            # Through a long outage, what retention has dropped must not pile up here.
            while self._uncopied and self._uncopied[0][1].first_offset not in self.batches:
                self._uncopied.popleft()
            self._uncopied.append((batch.publish_time_ns + self._lags_ns.pop(batch, 0), batch))
            if self._timer is None:
                self.catch_up()

    def catch_up(self) -> None:
        self._cancel_timer()
        placement, clock = self.placement, self.store.runtime.clock
        zones = placement.current_zones()
        if not self._uncopied or not all(map(placement.storage_is_up, zones)):
            return
        now_ns = clock.now_ns()
        while self._uncopied and self._uncopied[0][0] <= now_ns:
            _, batch = self._uncopied.popleft()
            batch.zones = zones
            if batch.first_offset in self.batches:
                self.store.journal.update_batch_zones(self.id, batch)
        if self._uncopied:
            self._timer = clock.call_at(self._uncopied[0][0], self.catch_up)

    def drop(self) -> None:
        self._cancel_timer()
        self._uncopied.clear()
        self._lags_ns.clear()
        super().drop()

    def _first_copies(self, batch: Batch) -> tuple[str, ...]:
        placement, faults = self.placement, self.store.runtime.faults
        zones = placement.current_zones()
        lag = faults.strike(FaultKind.REPLICATION_LAG, *placement.names) if faults.active else None
        if lag:
            self._lags_ns[batch] = times.from_seconds(lag.seconds)
        return (
            zones[:1] if self._lags_ns or self._uncopied or not placement.storage_is_up(zones[1]) else zones
        )

    def _take_back(self, batch: Batch) -> None:
        super()._take_back(batch)
        self._lags_ns.pop(batch, None)

    def _cancel_timer(self) -> None:
        if self._timer is not None:
            self._timer.cancel()
            self._timer = None
