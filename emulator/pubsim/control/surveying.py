"""Going through many resources without holding up the server."""

from collections.abc import Iterable, Iterator
from typing import TypeVar

from pubsim.control.pacing import Pacer
from pubsim.core.registry import Registry
from pubsim.pubsub.catalog import Resource

T = TypeVar("T")
R = TypeVar("R", bound=Resource)


def surviving(registry: Registry[R]) -> Iterator[R]:
    """For a reader that pauses: a resource that is deleted meanwhile is left out."""
    return (resource for resource in list(registry) if registry.find(resource.name) is resource)


async def paced(items: Iterable[T]) -> list[T]:
    """The items as a list, with pauses for other clients while they are made."""
    gathered, pacer = [], Pacer()
    for item in items:
        gathered.append(item)
        if pacer.due:
            await pacer.pause()
    return gathered
