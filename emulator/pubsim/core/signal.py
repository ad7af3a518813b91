"""Tells whoever wants to know of a change that has been made."""

from collections.abc import Callable
from functools import partial
from types import MethodType
from typing import Generic, TypeVarTuple

from pubsim.core.errors import as_api_error

Arguments = TypeVarTuple("Arguments")

_BOUND_TYPES = {MethodType, partial}


class Signal(Generic[*Arguments]):
    """Listeners are called in the order they connected. One that fails is logged, and stops no other."""

    __slots__ = ("_listeners",)

    def __init__(self) -> None:
        self._listeners: dict[Callable[[*Arguments], object], None] = {}

    def __len__(self) -> int:
        return len(self._listeners)

    def connect(self, listener: Callable[[*Arguments], object]) -> None:
        """Connecting twice is the same as once."""
        self._listeners[listener] = None

    def disconnect(self, listener: Callable[[*Arguments], object]) -> None:
        self._listeners.pop(listener, None)

    def emit(self, *arguments: *Arguments) -> None:
        for listener in list(self._listeners):
            try:
                listener(*arguments)
            except Exception as error:
                as_api_error(error)


def drop_callbacks(*parts: object) -> None:
    """For the parts of something that has closed. They point at each other, and a cycle is freed late."""
    for part in parts:
        for name, value in vars(part).items():
            if type(value) in _BOUND_TYPES:
                setattr(part, name, _ignore)


def _ignore(*_: object) -> None:
    pass
