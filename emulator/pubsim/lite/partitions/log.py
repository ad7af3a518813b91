"""A partition's log. It keeps each batch whole, and may outgrow memory."""

from collections.abc import Iterator

from sortedcontainers import SortedDict

from pubsim.storage.batch import Batch
from pubsim.storage.log import Log
from pubsim.storage.placement import Placement
from pubsim.storage.store import Store


class PartitionLog(Log):
    def __init__(self, store: Store, log_id: int, placement: Placement) -> None:
        super().__init__(store, log_id, placement)
        self.batches: SortedDict[int, Batch] = SortedDict()
        """By first offset."""

    def restore(self) -> None:
        for batch in self.store.journal.batches(self.id, lazy=True):
            self.add(batch)

    def add(self, batch: Batch) -> None:
        """Takes in a stored batch."""
        self.batches[batch.first_offset] = batch
        self.stored_end = batch.end_offset

    def read_from(self, offset: int) -> Iterator[Batch]:
        """The batches that hold `offset` or anything later, whether in reach or not."""
        start = next(self.batches.irange(maximum=offset, reverse=True), offset)
        for first_offset in self.batches.irange(start):
            batch = self.batches[first_offset]
            if batch.end_offset > offset:
                yield batch

    def in_reach(self, batch: Batch) -> bool:
        return self.placement.in_reach(batch.zones)

    def remove(self, batch: Batch) -> None:
        del self.batches[batch.first_offset]
        self.store.journal.remove_batch(self.id, batch.first_offset)

    def catch_up(self) -> None:
        """Makes the copies that are due. The log's owner calls this after `Placement.zones_changed`."""

    def drop(self) -> None:
        self.batches.clear()
        super().drop()
