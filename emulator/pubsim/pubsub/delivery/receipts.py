"""Receipts, and the ack IDs that spell them for clients.

An ack ID names a subscription, a segment, one delivery from it and a message in it. All but the
last three characters are shared by the messages that went out together, so a request with a
thousand IDs is checked and applied as a few masks.
"""

import re
import zlib
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from pubsim.core.errors import InvalidArgument, excerpt
from pubsim.pubsub.delivery.log import bits
from pubsim.wire.stamps import THREE_DIGITS

_SUFFIXES = [digits.decode() for digits in THREE_DIGITS]
_BITS = dict(zip(_SUFFIXES, bits.BIT, strict=True))
_SHORTEST_RUN = 3
_HEAD = re.compile(r"([0-9a-f]{8})([0-9a-f]{16})-([0-9]{16})")


class Receipt(NamedTuple):
    """Stands for some messages of one delivery. Outside this package, only keep it and hand it back."""

    segment_id: int
    delivery: int
    mask: int


def merged(receipts: Iterable[Receipt]) -> list[Receipt]:
    """One for each delivery, in publish order."""
    masks: dict[tuple[int, int], int] = {}
    for segment_id, delivery, mask in receipts:
        key = segment_id, delivery
        masks[key] = masks.get(key, 0) | mask
    return sorted([Receipt(*key, mask) for key, mask in masks.items()])


class AckIds:
    def __init__(self, subscription: str) -> None:
        self._subscription = subscription
        self._tag = f"{zlib.crc32(subscription.encode()):08x}"

    def head(self, segment_id: int, delivery: int) -> bytes:
        return f"{self._tag}{delivery:016x}-{segment_id:016d}".encode()

    def spell(self, receipts: Iterable[Receipt]) -> list[str]:
        return [
            (self.head(segment_id, delivery) + THREE_DIGITS[index]).decode()
            for segment_id, delivery, mask in receipts
            for index in bits.indexes_of(mask)
        ]

    def parse(self, ack_ids: Sequence[str]) -> list[Receipt]:
        ack_ids, start = ack_ids[:], 0
        masks: dict[str, int] = {}
        while start + _SHORTEST_RUN <= len(ack_ids):
            head = ack_ids[start][:-3]
            # IDs that are in order are sorted too.
            end = bisect_right(ack_ids, f"{head}999", start)
            if end - start < _SHORTEST_RUN or not (mask := _run_of(head, ack_ids[start:end])):
                break
            masks[head], start = masks.get(head, 0) | mask, end
        try:
            for ack_id in ack_ids[start:]:
                head = ack_id[:-3]
                masks[head] = masks.get(head, 0) | _BITS[ack_id[-3:]]
        except KeyError:
            raise _malformed(ack_id) from None
        return list(map(self._receipt, masks, masks.values()))

    def _receipt(self, head: str, mask: int) -> Receipt:
        match = _HEAD.fullmatch(head)
        if match is None:
            raise _malformed(head + THREE_DIGITS[mask.bit_length() - 1].decode())
        if match[1] != self._tag:
            raise InvalidArgument(
                "You have passed a subscription that does not belong to the given ack ID "
                f"(resource={self._subscription})."
            )
        return Receipt(int(match[3]), int(match[2], 16), mask)


def _run_of(head: str, ack_ids: Sequence[str]) -> int:
    """Their mask if they are neighbours of one delivery, in order, which one comparison shows. Else 0."""
    first_bit = _BITS.get(ack_ids[0][-3:], 0)
    first = first_bit.bit_length() - 1
    in_order = head + f" {head}".join(_SUFFIXES[first : first + len(ack_ids)])
    return ((1 << len(ack_ids)) - 1) * first_bit if " ".join(ack_ids) == in_order else 0


def _malformed(ack_id: str) -> InvalidArgument:
    return InvalidArgument(f"You have passed an invalid ack ID to the service (ack_id={excerpt(ack_id)}).")
