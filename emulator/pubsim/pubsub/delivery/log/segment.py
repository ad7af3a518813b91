"""The unit in which a topic's messages are held: one large publish, or many small ones in a row.

Messages lie end to end in one bytes object, as the publisher sent them. Each gets its ID and its
publish time only as it is read. A message keeps its index, which masks and ack IDs use, for life.
Its slot is its place in the columns, and the two differ once `keep_only` has removed others.
"""

from __future__ import annotations

import sys
from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from io import BytesIO
from itertools import accumulate, groupby, pairwise
from typing import TypeAlias

from pubsim import wire
from pubsim.pubsub.delivery.log import bits
from pubsim.storage.batch import Batch
from pubsim.wire.stamps import STAMP_BYTES, stamped

_SMALL_PUBLISH_BYTES = 8 << 10
_SHARED_SEGMENT_BYTES = 64 << 10
_OBJECT_BYTES = 700
"""What a segment takes beside its data and its columns, as measured on CPython."""


class Segment:
    __slots__ = (
        "_body_bytes", "_key_bytes", "_keys", "_offsets", "_pieces", "_sizes", "_times_ns", "addressee",
        "end_id", "id", "ids", "is_open", "length", "loose", "marks", "place", "present", "released_bytes",
        "zones",
    )  # fmt: skip

    def __init__(self, batch: Batch, key: str, addressee: int) -> None:
        records = batch.records
        self.id = batch.first_offset
        """The ID that its first message had."""
        self.end_id = batch.end_offset
        self.place = self.id
        """Where its first message stands in its topic's publish order, if that was since the start."""
        self.length = len(records)
        self.present = (1 << self.length) - 1
        """The messages that it still holds."""
        self.zones = batch.zones
        self.addressee = addressee
        """For dead letters that were sent back, the one reader that they are for. Cursors pass over them."""
        self.is_open = batch.size_bytes <= _SMALL_PUBLISH_BYTES and not addressee
        self.loose = False
        """Whether the journal has it as several rows, one for each publish."""
        self.marks: list[Mark] = []
        self.released_bytes = 0
        """What readers have let go of since it was last looked at for compaction."""
        self.ids: range | array[int] = range(self.id, self.end_id)
        # One value stands for a whole column while all the messages share it.
        self._times_ns: int | array[int] = batch.publish_time_ns
        self._keys: str | list[str] = key
        self._key_bytes = sys.getsizeof(key) if key else 0
        self._pieces: list[bytes]
        self._pack(records, batch.lengths)

    @classmethod
    def of_publishes(cls, batches: Sequence[Batch]) -> Segment:
        """A closed one, which does not know its ordering keys."""
        first, records = batches[0], [record for batch in batches for record in batch.records]
        segment = cls(Batch(first.first_offset, records, 0, first.publish_time_ns), "", 0)
        segment._set_columns(
            [batch.first_offset + index for batch in batches for index in range(len(batch.records))],
            [batch.publish_time_ns for batch in batches for _ in batch.records],
            "",
        )
        segment.end_id, segment.is_open = batches[-1].end_offset, False
        return segment

    @classmethod
    def of_stored(cls, batch: Batch, details: wire.stored.Batch) -> Segment:
        segment = cls(batch, details.ordering_key, details.addressee)
        if details.length:
            segment.is_open = False
            segment.length, segment.present = details.length, bits.from_bytes(details.present)
            segment._set_columns(
                list(accumulate(details.id_steps, initial=segment.id))[1:],
                list(accumulate(details.time_steps_ns, initial=batch.publish_time_ns))[1:],
                details.ordering_keys[:] or details.ordering_key,
            )
            segment.end_id = segment.ids[-1] + 1
        return segment

    def copy(self) -> Segment:
        """Of a closed one, whose bytes and columns it can share: those are replaced, and never changed."""
        other = Segment.__new__(Segment)
        for name in self.__slots__:
            setattr(other, name, getattr(self, name))
        # These grow as it is read, which another thread may do.
        other._offsets = array("I", [0])
        return other

    def to_stored(self) -> Batch:
        times_ns = self.publish_times_ns(self.present)
        details = wire.stored.Batch(
            addressee=self.addressee,
            length=self.length,
            present=bits.to_bytes(self.present),
            id_steps=[later - earlier for earlier, later in pairwise([self.id, *self.ids])],
            time_steps_ns=[later - earlier for earlier, later in pairwise([times_ns[0], *times_ns])],
        )
        if isinstance(self._keys, str):
            details.ordering_key = self._keys
        else:
            details.ordering_keys.extend(self._keys)
        records = self.bodies(self.present)
        return Batch(self.id, records, self._body_bytes, times_ns[0], details.SerializeToString(), self.zones)

    @property
    def size_bytes(self) -> int:
        """Of its messages as they are delivered."""
        return self._body_bytes + STAMP_BYTES * len(self.ids)

    @property
    def packed(self) -> bytes:
        """All its messages end to end, without their IDs and times."""
        if len(self._pieces) > 1:
            self._pieces = [b"".join(self._pieces)]
        return self._pieces[0]

    @property
    def memory_bytes(self) -> int:
        per_message = 8 if isinstance(self._times_ns, int) else 24
        if not isinstance(self._keys, str):
            per_message += 8
        return _OBJECT_BYTES + self._body_bytes + self._key_bytes + per_message * len(self.ids)

    @property
    def last_publish_time_ns(self) -> int:
        return self._times_ns if isinstance(self._times_ns, int) else self._times_ns[-1]

    def has_room_for(self, batch: Batch) -> bool:
        return (
            self.is_open
            and batch.size_bytes <= min(_SMALL_PUBLISH_BYTES, _SHARED_SEGMENT_BYTES - self._body_bytes)
            and self.length + len(batch.records) <= bits.WIDTH
            and batch.zones == self.zones
        )

    def extend(self, batch: Batch, key: str) -> None:
        records, count = batch.records, len(batch.records)
        if isinstance(self.ids, range) or isinstance(self._times_ns, int):
            self.ids = array("q", self.ids)
            self._times_ns = array("q", self.publish_times_ns(self.present))
        if isinstance(self._keys, str) and key != self._keys:
            self._keys = [self._keys] * self.length
        if isinstance(self._keys, list):
            self._keys += [key] * count
            self._key_bytes += sys.getsizeof(key) if key else 0
        self.end_id, self.loose = batch.first_offset + count, True
        self.ids.fromlist([*range(batch.first_offset, self.end_id)])
        self._times_ns.fromlist([batch.publish_time_ns] * count)
        self._sizes.fromlist(list(map(len, records)))
        self._body_bytes += batch.size_bytes
        # Joined only when they are read, since each join copies all that came before.
        self._pieces += records
        self.length += count
        self.present = (1 << self.length) - 1

    def close(self) -> None:
        """It takes no more publishes."""
        self.is_open, self._pieces = False, [self.packed]

    def free(self) -> None:
        """Gives its bytes back at once, though a stale reference to it may linger."""
        self._pieces = [b""]

    def keep_only(self, mask: int) -> None:
        slots = self.slots(mask)
        keys = self._keys if isinstance(self._keys, str) else list(bits.select(self._keys, slots))
        self._pack(self.bodies(mask))
        self._set_columns(bits.select(self.ids, slots), self.publish_times_ns(mask), keys)
        self.present, self.is_open = mask, False

    def slots(self, mask: int) -> Sequence[int]:
        """Here and below, a mask holds only messages that are present."""
        if mask == self.present:
            return range(len(self.ids))
        lowest = mask & -mask
        if self.present & ((1 << mask.bit_length()) - lowest) == mask:
            # No other message lies between them.
            start = (self.present & (lowest - 1)).bit_count()
            return range(start, start + mask.bit_count())
        indexes = bits.indexes_of(mask)
        return indexes if len(self.ids) == self.length else list(map(self._slot_of, indexes))

    def since_id(self, message_id: int) -> int:
        """The messages with this ID or a later one."""
        return self.present if message_id <= self.id else self._from_slot(bisect_left(self.ids, message_id))

    def published_by(self, time_ns: int) -> int:
        if isinstance(self._times_ns, int):
            return self.present if self._times_ns <= time_ns else 0
        return self.present & ~self._from_slot(bisect_right(self._times_ns, time_ns))

    def first_id_since(self, time_ns: int) -> int:
        """Of a message published then or later, which there must be."""
        return self.ids[0 if isinstance(self._times_ns, int) else bisect_left(self._times_ns, time_ns)]

    def ids_of(self, mask: int) -> Sequence[int]:
        return self.ids[:] if mask == self.present else bits.select(self.ids, self.slots(mask))

    def publish_time_ns(self, index: int) -> int:
        return self._times_ns if isinstance(self._times_ns, int) else self._times_ns[self._slot_of(index)]

    def publish_times_ns(self, mask: int) -> Sequence[int]:
        if isinstance(self._times_ns, int):
            return [self._times_ns] * mask.bit_count()
        return bits.select(self._times_ns, self.slots(mask))

    def key(self, index: int) -> str:
        return self._keys if isinstance(self._keys, str) else self._keys[self._slot_of(index)]

    def by_key(self, mask: int) -> dict[str, int]:
        if isinstance(self._keys, str):
            return {self._keys: mask}
        masks: dict[str, int] = {}
        for index, key in zip(bits.indexes_of(mask), bits.select(self._keys, self.slots(mask)), strict=True):
            masks[key] = masks[key] | bits.BIT[index] if key in masks else bits.BIT[index]
        return masks

    def split_at_keys(self, mask: int) -> list[int]:
        """In publish order, wherever the ordering key changes: each part can be published as one."""
        if isinstance(self._keys, str):
            return [mask]
        return [bits.from_indexes(indexes) for _, indexes in groupby(bits.indexes_of(mask), self.key)]

    def sizes(self, mask: int) -> list[int]:
        return [self._sizes[slot] + STAMP_BYTES for slot in self.slots(mask)]

    def size_of(self, mask: int) -> int:
        if mask == self.present:
            return self.size_bytes
        slots = self.slots(mask)
        if isinstance(slots, range):
            return self._offset(slots.stop) - self._offset(slots.start) + STAMP_BYTES * len(slots)
        return sum(self.sizes(mask))

    def bodies(self, mask: int) -> list[bytes]:
        """Serialized PubsubMessages without their IDs and times."""
        data, sizes, slots = self.packed, self._sizes, self.slots(mask)
        if isinstance(slots, range):
            # It shares the bytes, and cuts them twice as fast as slices do.
            stream = BytesIO(data)
            stream.seek(self._offset(slots.start))
            return list(map(stream.read, sizes[slots.start : slots.stop]))
        return [data[(start := self._offset(slot)) : start + sizes[slot]] for slot in slots]

    def records(self, mask: int) -> list[bytes]:
        """Serialized PubsubMessages as subscribers get them."""
        return stamped(self.bodies(mask), self.ids_of(mask), self.publish_times_ns(mask))

    def _pack(self, bodies: Sequence[bytes], lengths: Sequence[int] = ()) -> None:
        self._pieces = [b"".join(bodies)]
        self._body_bytes = len(self._pieces[0])
        self._sizes, self._offsets = array("I", lengths or list(map(len, bodies))), array("I", [0])

    def _offset(self, slot: int) -> int:
        """Offsets are worked out as they are needed, since most segments are only read whole."""
        offsets = self._offsets
        if slot >= len(offsets):
            offsets.fromlist([*accumulate(self._sizes[len(offsets) - 1 :], initial=offsets[-1])][1:])
        return offsets[slot]

    def _slot_of(self, index: int) -> int:
        return index if len(self.ids) == self.length else (self.present & (bits.BIT[index] - 1)).bit_count()

    def _from_slot(self, slot: int) -> int:
        if len(self.ids) == self.length:
            return self.present >> slot << slot
        return self.present & ~bits.first(self.present, slot)

    def _set_columns(self, ids: Sequence[int], times_ns: Sequence[int], keys: str | list[str]) -> None:
        self.ids, self._times_ns, self._keys = array("q", ids), array("q", times_ns), keys
        if isinstance(keys, list):
            self._key_bytes = sum(map(sys.getsizeof, filter(None, keys)))


Part: TypeAlias = tuple[Segment, int]
"""Some messages of a segment."""


class Mark:
    """What one reader still wants of a segment."""

    __slots__ = ("failures", "segment", "unacked")

    def __init__(self, segment: Segment) -> None:
        self.segment = segment
        self.unacked = 0
        self.failures: dict[int, int] | None = None
        """For each number of nacks and expiries, the messages that have had that many."""

    def encode(self) -> bytes:
        failures = {
            index: count
            for count, mask in (self.failures or {}).items()
            for index in bits.indexes_of(mask & self.unacked)
        }
        mark = wire.stored.Mark(unacked=bits.to_bytes(self.unacked), failures=failures)
        return mark.SerializeToString(deterministic=True)
