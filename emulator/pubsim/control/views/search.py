"""Finds text in messages as people see them: in the data, a `key=value` attribute or the key, in either case.

An ID must be given whole, or an order number would find every message whose ID has those digits.
"""

import json
import re
from collections.abc import Sequence

from pubsim.control.pacing import Pacer
from pubsim.control.views.messages import Parsed

# Folding the case of this much takes a few milliseconds at most.
_WINDOW_BYTES = 256 << 10


class Search:
    """One search, which pauses for other clients as it goes. No text matches everything."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._pacer = Pacer()
        spellings = {text} if text.isascii() else {text, _unescaped(json.dumps(text)[1:-1])}
        self._needles = [spelling.casefold() for spelling in spellings]
        self._overlap = 4 * len(json.dumps(text))
        self._on_the_wire = list(map(_as_on_the_wire, self._needles))
        as_id = re.fullmatch(r"(?:[0-9]+:)?([0-9]{1,19})", text)
        self._position = int(as_id[1]) if as_id else -1

    def may_match(self, packed: bytes, positions: Sequence[int] = ()) -> bool:
        """For messages end to end, and their IDs or offsets. Most are ruled out here, unparsed."""
        if not self._text or len(packed) > _WINDOW_BYTES or self._position in positions:
            return True
        folded = self._folded(packed)
        return any(longest in folded and pattern.search(folded) for longest, pattern in self._on_the_wire)

    async def matches(self, message: Parsed) -> bool:
        await self.pace()
        if not self._text or self._text == message.message_id:
            return True
        data = message.data
        for start in range(0, len(data), _WINDOW_BYTES):
            if self._is_in(self._folded(data[start : start + _WINDOW_BYTES + self._overlap])):
                return True
            await self.pace()
        attributes = message.attributes
        texts = [message.ordering_key, *(f"{key}={attributes[key]}" for key in attributes)]
        return any(self._is_in(self._folded(text.encode())) for text in texts)

    async def pace(self) -> None:
        if self._pacer.due:
            await self._pacer.pause()

    def _folded(self, data: bytes) -> str:
        text = data.decode(errors="ignore")
        # JSON often spells other characters than ASCII's as escapes.
        if not self._text.isascii() and "\\u" in text:
            text += "\0" + _unescaped(text)
        return text.casefold()

    def _is_in(self, folded: str) -> bool:
        return any(needle in folded for needle in self._needles)


def _as_on_the_wire(needle: str) -> tuple[str, re.Pattern[str]]:
    """What packed messages must have: its longest plain piece, and a likeness of its first `key=value`.

    Tags and lengths stand where `=` is shown, and the commas between Lite's values.
    """
    pair = re.search("([^=,]{0,16})=([^=,]{0,16})", needle)
    pattern = ".{0,6}".join(map(re.escape, filter(None, pair.groups()))) if pair else ""
    return max(re.split("[=,]", needle), key=len), re.compile(pattern, re.DOTALL)


def _unescaped(text: str) -> str:
    return text.encode("raw_unicode_escape").decode("raw_unicode_escape", "ignore")
