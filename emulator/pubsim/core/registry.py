"""The resources of one kind, by full name, with production's paging."""

import base64
from bisect import bisect_left, bisect_right, insort
from collections import deque
from collections.abc import Iterator
from typing import Generic, Protocol, TypeVar

from pubsim.core.errors import InvalidArgument, excerpt, out_of_bounds
from pubsim.core.signal import Signal

T = TypeVar("T")

MAX_PAGE_SIZE = 1000
DEFAULT_PAGE_SIZE = 100
_TOKEN_MARK = "after "


class Resource(Protocol):
    name: str


class PageRequest(Protocol):
    page_size: int
    page_token: str


class Registry(Generic[T]):
    def __init__(self) -> None:
        self._items: dict[str, T] = {}
        self._sorted_names: list[str] = []
        self.find = self._items.get
        self.on_changed: Signal[str, T | None] = Signal()
        """Told of each addition and change, and with None of each removal."""

    def __len__(self) -> int:
        return len(self._items)

    def __contains__(self, name: str) -> bool:
        return name in self._items

    def __iter__(self) -> Iterator[T]:
        return map(self._items.__getitem__, self._sorted_names)

    def unsorted(self) -> list[T]:
        """A copy in order of creation, which is quicker to get than name order."""
        return list(self._items.values())

    def put(self, name: str, item: T) -> None:
        if name not in self._items:
            insort(self._sorted_names, name)
        self._items[name] = item
        self.on_changed.emit(name, item)

    def remove(self, name: str) -> None:
        del self._items[name], self._sorted_names[bisect_left(self._sorted_names, name)]
        self.on_changed.emit(name, None)

    def count(self, prefix: str) -> int:
        start, end = self._span(prefix, prefix)
        return end - start

    def under(self, prefix: str) -> Iterator[T]:
        """In name order. Copy the result before removing anything."""
        return map(self._items.__getitem__, self._names_under(prefix))

    def in_project(self, project: str | None) -> list[T]:
        return list(self.under("projects/" if project is None else f"projects/{project}/"))

    def surviving(self, project: str | None = None) -> Iterator[T]:
        """For a reader that pauses: a resource that is deleted or replaced meanwhile is left out."""
        prefix = "projects/" if project is None else f"projects/{project}/"
        names = self._names_under(prefix)
        # Each is let go in its turn, or all that the reader deletes would be freed in one stroke at the end.
        items = deque(map(self._items.__getitem__, names))
        return (item for name in names if self.find(name) is (item := items.popleft()))

    def page(self, prefix: str, size: int, token: str) -> tuple[list[T], str]:
        """A page as Pub/Sub cuts it, and the token for the next."""
        check_page_size(size)
        return self.slice(prefix, size or DEFAULT_PAGE_SIZE, token)

    def slice(self, prefix: str, size: int, token: str) -> tuple[list[T], str]:
        start, end = self._span(prefix, read_page_token(token, prefix) if token else prefix)
        chosen = self._sorted_names[start : min(start + size, end)]
        return [self._items[name] for name in chosen], page_token(chosen[-1]) if start + size < end else ""

    def _names_under(self, prefix: str) -> list[str]:
        start, end = self._span(prefix, prefix)
        return self._sorted_names[start:end]

    def _span(self, prefix: str, after: str) -> tuple[int, int]:
        """Where the names that have the prefix and follow `after` begin and end."""
        past_prefix = prefix[:-1] + chr(ord(prefix[-1]) + 1)
        return bisect_right(self._sorted_names, after), bisect_left(self._sorted_names, past_prefix)


def check_page_size(size: int) -> None:
    if not 0 <= size <= MAX_PAGE_SIZE:
        raise out_of_bounds("page_size", size, 0, MAX_PAGE_SIZE)


def page_token(position: str) -> str:
    return base64.urlsafe_b64encode((_TOKEN_MARK + position).encode()).decode()


def read_page_token(token: str, prefix: str) -> str:
    """The position in a token, which must come from a listing of `prefix`."""
    try:
        text = base64.urlsafe_b64decode(token).decode()
    except ValueError:
        text = ""
    if not text.startswith(_TOKEN_MARK + prefix):
        raise InvalidArgument(f"Invalid page token given (token={excerpt(token)}).")
    return text.removeprefix(_TOKEN_MARK)
