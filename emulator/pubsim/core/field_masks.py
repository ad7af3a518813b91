"""Update masks: which paths may change, and a changed copy that can be checked before it is used."""

from __future__ import annotations

from collections.abc import Collection
from typing import Protocol

from google.protobuf.descriptor import Descriptor
from google.protobuf.message import Message

from pubsim import wire
from pubsim.core.errors import InvalidArgument, excerpt
from pubsim.core.runtime import log
from pubsim.core.text import snake


class _UpdateRequest(Protocol):
    @property
    def DESCRIPTOR(self) -> Descriptor: ...
    @property
    def update_mask(self) -> wire.protobuf.FieldMask: ...


def mask_paths(
    request: _UpdateRequest, resource: Message, mutable: Collection[str], *, skip_unknown: bool = False
) -> list[str]:
    """The request's paths in snake_case. A path inside a mutable field is mutable.

    With `skip_unknown`, as in Lite, paths that name no field are refused only if no other is left.
    """
    request_type, kind = request.DESCRIPTOR.name, resource.DESCRIPTOR.name
    if not request.update_mask.paths:
        raise InvalidArgument(
            f"The update_mask in the {request_type} must be set, and must contain a non-empty paths list."
        )
    paths = list(map(snake, request.update_mask.paths))
    refusal = f"Invalid update_mask provided in the {request_type}: "
    known = [path for path in paths if _names_field(resource, path)]
    if len(known) < len(paths):
        unknown = f"{excerpt(min({*paths} - {*known}))!r} is not a known {kind} field."
        if not (skip_unknown and known):
            raise InvalidArgument(f"{refusal}{unknown} The mutable fields are {', '.join(sorted(mutable))}.")
        log.warning("Ignored a path in the update_mask of an %s: %s", request_type, unknown)
    for path in known:
        if not any(path == field or path.startswith(field + ".") for field in mutable):
            raise InvalidArgument(f"{refusal}the '{path}' field in the {kind} is not mutable.")
    return known


def updated_copy(current: wire.M, changes: wire.M, paths: Collection[str]) -> wire.M:
    """Each named field is replaced whole; one that `changes` lacks is cleared."""
    result = wire.copy(current)
    mask = wire.protobuf.FieldMask(paths=paths)
    for path in paths:
        # MergeMessage skips a path whose parent the source lacks, and would leave the old value.
        *parents, leaf = path.split(".")
        owner = result
        for parent in parents:
            if not owner.HasField(parent):
                break
            owner = getattr(owner, parent)
        else:
            owner.ClearField(leaf)
    mask.MergeMessage(changes, result)
    return result


def _names_field(resource: Message, path: str) -> bool:
    # protobuf looks a name up only as far as its first NUL.
    mask = wire.protobuf.FieldMask(paths=[path])
    return "\0" not in path and mask.IsValidForDescriptor(wire.descriptor_of(resource))
