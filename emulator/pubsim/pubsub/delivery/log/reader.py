"""The messages of a log that one subscription, snapshot or retention window still wants.

A reader wants everything from its cursor on, and before the cursor only what its marks say. So a
publish stores nothing for it, and a snapshot or a seek copies a number and a few masks. The cursor
moves when a message at or past it is acknowledged or fails.

A reader with a filter marks its matches as they are published, since only it can count them. Its
cursor says how far those marks are saved: a restart finds the later ones by filtering again.

A dead letter that was sent back is held by marks alone, which are saved one commit after it. The
cursor passes it in that commit, whether it is wanted or not, so a restart can tell if they were lost.
"""

from bisect import bisect_left, bisect_right, insort
from collections.abc import Iterator
from typing import NamedTuple

from pubsim.pubsub.delivery.log import bits
from pubsim.pubsub.delivery.log.matching import matching_in
from pubsim.pubsub.delivery.log.segment import Mark, Part, Segment
from pubsim.pubsub.delivery.log.segment_log import SegmentLog
from pubsim.pubsub.delivery.policy import Filter
from pubsim.storage.journal import CURSOR_KEY


class Contents(NamedTuple):
    """These parts, which are in publish order, and every message from `cursor` on."""

    parts: list[Part]
    cursor: int


class Reader:
    def __init__(self, log: SegmentLog, reader_id: int = 0, matches: Filter | None = None) -> None:
        """It starts empty, at the log's end. Without an ID it is not saved."""
        self.log = log
        self.filter = matches
        self.cursor = log.stored_end
        self.marks: dict[int, Mark] = {}
        """By their segments' IDs."""
        self._marked_ids: list[int] = []
        """The same IDs, in order."""
        self.closed = False
        self.id = reader_id
        self._journal = log.store.journal
        self._saves = bool(reader_id) and self._journal.durable
        self._follows = matches is None
        """Whether the cursor alone keeps what is published."""
        self._count = self._size_bytes = 0
        """While it follows, less the log's running totals, so that a publish need not touch it."""
        if self._follows:
            self._count, self._size_bytes = -log.appended_count, -log.appended_bytes
            log.move_cursor(None, self.cursor)

    @property
    def count(self) -> int:
        return self._count + (self.log.appended_count if self._follows else 0)

    @property
    def size_bytes(self) -> int:
        return self._size_bytes + (self.log.appended_bytes if self._follows else 0)

    def parts(self, from_id: int = 0) -> Iterator[Part]:
        """In publish order. A segment may come twice in a row. Valid until the reader next changes."""
        if self.marks and (from_id < self.cursor or not self._follows):
            for mark in self._marks_from(from_id):
                if mask := mark.unacked & mark.segment.since_id(from_id):
                    yield mark.segment, mask
        if self._follows:
            yield from self.log.parts(max(from_id, self.cursor))

    def unacked(self, segment: Segment) -> int:
        mark = self.marks.get(segment.id)
        mask = mark.unacked if mark else 0
        if self._follows and segment.end_id > self.cursor and not segment.addressee:
            return mask | segment.since_id(self.cursor)
        return mask

    def is_sole_keeper(self, segment: Segment, mask: int) -> bool:
        own_cursor = self._follows and self.cursor < segment.end_id
        return (bool(segment.addressee) or self.log.cursors_before(segment.end_id) == own_cursor) and not any(
            mark.unacked & mask for mark in segment.marks if mark is not self.marks.get(segment.id)
        )

    def first_id(self) -> int:
        """It wants no message with a lower ID."""
        for segment, mask in self.parts():
            return segment.ids_of(mask & -mask)[0]
        return self.log.stored_end

    def oldest_publish_time_ns(self) -> int | None:
        for segment, mask in self.parts() if self.count else ():
            return segment.publish_time_ns(bits.lowest_index(mask))
        return None

    def contents(self) -> Contents:
        parts = [(mark.segment, mark.unacked) for mark in self._marks_from(0)]
        return Contents(parts, self.cursor if self._follows else self.log.stored_end)

    def add(self, segment: Segment, mask: int) -> None:
        """For new messages that its cursor does not cover: a filter's matches, or an addressed segment."""
        self._count += mask.bit_count()
        self._size_bytes += segment.size_of(mask)
        self._mark(segment).unacked |= mask
        if segment.addressee:
            self._move_past(segment)

    def remove(self, segment: Segment, mask: int) -> None:
        """The mask holds only messages that it wants."""
        size_bytes = segment.size_of(mask)
        self._count -= mask.bit_count()
        self._size_bytes -= size_bytes
        left = self.unacked(segment) & ~mask
        if left:
            mark = self._mark(segment)
            mark.unacked = left
            self._save(mark)
        elif segment.id in self.marks:
            self._unmark(segment)
        self._move_past(segment)
        if left:
            self.log.release(segment, size_bytes)

    def replace(self, contents: Contents) -> None:
        """With a filter, the contents must be its matches, all in parts. Failures are forgotten."""
        old_marks = self._give_up_marks()
        self._take(contents)
        self.save_cursor()
        for mark in self.marks.values() if self._saves else ():
            self._save(mark)
        if sent_back := self.log.sent_back(self.cursor):
            self._move_past(sent_back[-1])
        for mark in old_marks:
            self.log.unmark(mark)

    def save_cursor(self) -> None:
        if self._saves:
            self._journal.put_mark(self.log.id, self.id, CURSOR_KEY, lambda: b"%d" % self.cursor)

    def restore(self) -> None:
        """From what `SegmentLog.restore` read."""
        cursor, stored = self.log.stored_readers.pop(self.id)
        parts = [(next(self.log.segments_from(key)), bits.from_bytes(stored[key].unacked)) for key in stored]
        if (matches := self.filter) is not None:
            later = (
                (segment, matching_in(segment, mask, matches)) for segment, mask in self.log.parts(cursor)
            )
            parts += (part for part in later if part[1])
        self._take(Contents(parts, cursor))
        for key, row in stored.items():
            if row.failures:
                failures = self.marks[key].failures = {}
                for index, count in row.failures.items():
                    failures[count] = failures.get(count, 0) | bits.BIT[index]

    def close(self) -> None:
        if self._follows:
            self.log.move_cursor(self.cursor, None)
        for mark in self._give_up_marks():
            self.log.unmark(mark)
        self.closed, self._follows, self._saves = True, False, False
        self._count = self._size_bytes = 0

    def failures(self, segment: Segment, mask: int) -> dict[int, int]:
        """The mask, split by how often each message has failed."""
        mark = self.marks.get(segment.id)
        groups = {}
        for count, failed in mark.failures.items() if mark and mark.failures else ():
            if failed & mask:
                groups[count] = failed & mask
                mask &= ~failed
        return {0: mask, **groups} if mask else groups

    def count_failure(self, segment: Segment, mask: int) -> dict[int, int]:
        """Returns the new `failures` of the mask."""
        raised = {count + 1: group for count, group in self.failures(segment, mask).items()}
        unacked, mark = self.unacked(segment), self._mark(segment)
        mark.unacked = unacked
        others = {count: failed & unacked & ~mask for count, failed in (mark.failures or {}).items()}
        mark.failures = {count: failed for count, failed in others.items() if failed}
        for count, group in raised.items():
            mark.failures[count] = mark.failures.get(count, 0) | group
        self._save(mark)
        self._move_past(segment)
        return raised

    def _give_up_marks(self) -> list[Mark]:
        """The log keeps their segments until it is told to `unmark` them."""
        if self._saves:
            self._journal.remove_marks(self.log.id, self.id)
        marks = list(map(self.marks.pop, self._marked_ids))
        self._marked_ids.clear()
        return marks

    def _take(self, contents: Contents) -> None:
        """Fills a reader that has no marks."""
        for segment, mask in contents.parts:
            self._mark(segment).unacked |= mask
        cursor_before, self.cursor = self.cursor, contents.cursor
        self._count = self._size_bytes = 0
        if self._follows:
            self._count, self._size_bytes = -self.log.appended_count, -self.log.appended_bytes
            self.log.move_cursor(cursor_before, self.cursor)
        for segment, mask in self.parts() if self.marks or self.cursor < self.log.stored_end else ():
            self._count += mask.bit_count()
            self._size_bytes += segment.size_of(mask)

    def _move_past(self, segment: Segment) -> None:
        """The segment's own mark must be up to date. Those that the cursor passes get theirs here."""
        if segment.end_id <= self.cursor:
            return
        if self._follows and self.cursor != segment.id:
            for earlier, mask in self.log.parts(self.cursor):
                if earlier.id >= segment.id:
                    break
                self._mark(earlier).unacked |= mask
        if self._saves and self.marks:
            for mark in self._marks_from(self.cursor, segment.id):
                self._save(mark)
        cursor_before, self.cursor = self.cursor, segment.end_id
        self.save_cursor()
        if self._follows:
            self.log.move_cursor(cursor_before, self.cursor)

    def _marks_from(self, message_id: int, last_segment_id: int | None = None) -> Iterator[Mark]:
        first, ids = next(self.log.segments_from(message_id), None), self._marked_ids
        start = bisect_left(ids, first.id) if first else len(ids)
        end = len(ids) if last_segment_id is None else bisect_right(ids, last_segment_id)
        return (self.marks[ids[at]] for at in range(start, end))

    def _mark(self, segment: Segment) -> Mark:
        mark = self.marks.get(segment.id)
        if mark is None:
            mark = self.marks[segment.id] = self.log.mark(segment)
            insort(self._marked_ids, segment.id)
        return mark

    def _unmark(self, segment: Segment) -> None:
        if self._saves:
            self._journal.put_mark(self.log.id, self.id, segment.id, None)
        del self._marked_ids[bisect_left(self._marked_ids, segment.id)]
        self.log.unmark(self.marks.pop(segment.id))

    def _save(self, mark: Mark) -> None:
        if self._saves:
            self._journal.put_mark(self.log.id, self.id, mark.segment.id, mark.encode)
