"""Ack IDs. Each names a subscription, a batch, one delivery of it and a message in it.

All but the last three characters are shared by the messages that went out together, so a
request with a thousand IDs is checked and applied as a few masks.
"""

import re
import zlib
from collections.abc import Iterable
from typing import NamedTuple

from pubsim.core.errors import InvalidArgument, excerpt
from pubsim.pubsub import bits
from pubsim.pubsub.messages import MAX_MESSAGES

LENGTH = 44
SUFFIXES = tuple(b"%03d" % index for index in range(MAX_MESSAGES))

_BIT_BY_SUFFIX = {suffix.decode(): 1 << index for index, suffix in enumerate(SUFFIXES)}
_HEAD = re.compile(r"([0-9a-f]{8})([0-9a-f]{16})-([0-9]{16})")


class Receipt(NamedTuple):
    """The ack IDs of a request that belong to one delivery of one batch."""

    first_offset: int
    delivery: int
    mask: int


class AckIds:
    def __init__(self, subscription: str) -> None:
        self._subscription = subscription
        self._tag = f"{zlib.crc32(subscription.encode()):08x}"

    def head(self, first_offset: int, delivery: int) -> bytes:
        return f"{self._tag}{delivery:016x}-{first_offset:016d}".encode()

    def spell(self, receipts: Iterable[Receipt]) -> list[str]:
        return [
            (self.head(first_offset, delivery) + SUFFIXES[index]).decode()
            for first_offset, delivery, mask in receipts
            for index in bits.indexes_of(mask)
        ]

    def parse(self, ack_ids: Iterable[str]) -> list[Receipt]:
        """In publish order."""
        masks: dict[str, int] = {}
        for ack_id in ack_ids:
            head = ack_id[:-3]
            try:
                masks[head] = masks.get(head, 0) | _BIT_BY_SUFFIX[ack_id[-3:]]
            except KeyError:
                raise _malformed(ack_id) from None
        return sorted(map(self._receipt, masks, masks.values()))

    def _receipt(self, head: str, mask: int) -> Receipt:
        match = _HEAD.fullmatch(head)
        if match is None:
            raise _malformed(head + SUFFIXES[mask.bit_length() - 1].decode())
        if match[1] != self._tag:
            raise InvalidArgument(
                "You have passed a subscription that does not belong to the given ack ID "
                f"(resource={self._subscription})."
            )
        return Receipt(int(match[3]), int(match[2], 16), mask)


def _malformed(ack_id: str) -> InvalidArgument:
    return InvalidArgument(f"You have passed an invalid ack ID to the service (ack_id={excerpt(ack_id)}).")
