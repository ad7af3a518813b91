"""Which of a publisher's messages are already stored.

Sequence numbers decide, except for Python's client, which numbers every resent batch 0 and counts
from 0 again, under the same client ID, after a fatal error. Its batches are recognised by content,
and only while the answer to the stored batch may have been lost. A batch from a client that is
known to repeat itself is stored again, since a duplicate is better than a loss. One that was
wrongly taken for a resend is stored as soon as the next sequence number shows it missing.
"""

import hashlib
from collections import OrderedDict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from pubsim.core import times, wire
from pubsim.lite.messages import Messages
from pubsim.storage.journal import Journal

if TYPE_CHECKING:
    from pubsim.lite.publish_stream import PublishStream

TABLE = "lite_producers"
MAX_PRODUCERS = 10_000
MAX_RECEIPTS = 64
# An answer has arrived if its stream lasted this much longer.
TRANSIT_NS = 2 * times.SECOND


@dataclass(slots=True, eq=False)
class Receipt:
    first_sequence: int
    count: int
    first_offset: int
    digest: bytes
    answer_arrived: bool = False
    answered_ns: int | None = None


def digest_of(records: Sequence[bytes]) -> bytes:
    return hashlib.sha256(b"".join(wire.bytes_field(1, record) for record in records)).digest()[:16]


class Producer:
    """One client ID on one partition."""

    def __init__(self, journal: Journal, key: str) -> None:
        self.receipts: list[Receipt] = []
        self.stream: PublishStream | None = None
        self.writing = False
        self._journal = journal
        self._key = key
        self._forgotten = False
        self._resendable: list[Receipt] | None = None
        self._doubtful: list[Messages] = []

    @property
    def next_sequence(self) -> int:
        return self.receipts[-1].first_sequence + self.receipts[-1].count if self.receipts else 0

    def find_resent(self, first_sequence: int, messages: Messages, digest: bytes) -> Receipt | None:
        """A new stream begins with the batches that the client has no answer for, in order."""
        if self._resendable is None:
            repeats_itself = len({receipt.digest for receipt in self.receipts}) < len(self.receipts)
            self._resendable = [
                receipt
                for receipt in self.receipts
                if not receipt.answer_arrived and (receipt.answered_ns is None or not repeats_itself)
            ]
        while self._resendable:
            receipt = self._resendable.pop(0)
            if receipt.digest == digest and first_sequence in (0, receipt.first_sequence):
                if receipt.answered_ns is not None:
                    self._doubtful.append(messages)
                return receipt
            # The client has gone past it, so it had the answer.
            receipt.answer_arrived = True
        return None

    def shown_to_be_new(self, first_sequence: int) -> list[Messages]:
        """The batches taken for resends that a gap before this true sequence number accounts for."""
        mistaken: list[Messages] = []
        if first_sequence:
            gap = first_sequence - self.next_sequence
            while self._doubtful and gap > 0:
                mistaken.insert(0, self._doubtful.pop())
                gap -= len(mistaken[0].records)
            self._doubtful.clear()
        return mistaken

    def stream_ended(self, now_ns: int, *, by_server: bool) -> None:
        """A status from the server follows every answer that was sent, so all of those arrived."""
        self.stream = self._resendable = None
        self._doubtful.clear()
        for receipt in self.receipts:
            if receipt.answered_ns and (by_server or now_ns - receipt.answered_ns > TRANSIT_NS):
                receipt.answer_arrived = True
        self.save()

    def withdraw(self, first_offset: int) -> None:
        """Takes back the receipts of a write that failed."""
        self.receipts = [receipt for receipt in self.receipts if receipt.first_offset < first_offset]
        self.save()

    def trim(self) -> None:
        del self.receipts[:-MAX_RECEIPTS]

    def save(self) -> None:
        if not self._forgotten:
            self._journal.put(TABLE, self._key, self._encode)

    def forget(self) -> None:
        self._forgotten = True
        self._journal.delete(TABLE, self._key)

    def _encode(self) -> bytes:
        row = wire.stored.LiteProducer()
        for receipt in self.receipts:
            row.receipts.add(
                first_sequence=receipt.first_sequence,
                count=receipt.count,
                first_offset=receipt.first_offset,
                digest=receipt.digest,
                answer_arrived=receipt.answer_arrived,
            )
        return bytes(row.SerializeToString())


class Producers:
    """Those of one partition, the longest idle first."""

    def __init__(self, journal: Journal, log_id: int) -> None:
        self._journal = journal
        self._log_id = log_id
        self._by_client: OrderedDict[bytes, Producer] = OrderedDict()

    def get(self, client_id: bytes) -> Producer:
        if client_id not in self._by_client:
            self._by_client[client_id] = Producer(self._journal, f"{self._log_id}/{client_id.hex()}")
            if len(self._by_client) > MAX_PRODUCERS:
                idle = next(key for key, producer in self._by_client.items() if producer.stream is None)
                if idle != client_id:
                    self._by_client.pop(idle).forget()
        self._by_client.move_to_end(client_id)
        return self._by_client[client_id]

    def restore(self, client_id: bytes, row: bytes, was_stored: Callable[[int], bool]) -> None:
        """A receipt is written with its batch, so it can outlast a write that failed."""
        self.get(client_id).receipts = [
            # Whether it was answered is not known, which is the same doubt as an answer in transit.
            Receipt(
                saved.first_sequence, saved.count, saved.first_offset, saved.digest, saved.answer_arrived, 0
            )
            for saved in wire.stored.LiteProducer.FromString(row).receipts
            if was_stored(saved.first_offset)
        ]

    def drop(self) -> None:
        for producer in self._by_client.values():
            producer.forget()
        self._by_client.clear()
