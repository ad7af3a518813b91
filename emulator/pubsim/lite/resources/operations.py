"""The records of seeks, as long-running operations."""

from __future__ import annotations

import re

from pubsim import wire
from pubsim.core import times
from pubsim.core.clock import Timer
from pubsim.core.errors import ApiError, InvalidArgument, excerpt
from pubsim.core.registry import page_token, read_page_token
from pubsim.lite.context import Context
from pubsim.lite.names import canonical_name, canonical_parent, missing, parent_of
from pubsim.lite.resources.catalog import Catalog, page_size

TABLE = "lite_operations"
LIFETIME_NS = 30 * times.DAY
_CONDITION = re.compile(r'\s*(target|done)\s*=\s*"?([^\s"]+)"?\s*')


class Operation:
    expiry: Timer

    def __init__(self, config: wire.longrunning.Operation) -> None:
        self.name = config.name
        self.config = config
        self.metadata = wire.lite.OperationMetadata.FromString(config.metadata.value)
        self.request: wire.lite.SeekSubscriptionRequest | None = None
        """Google's record has no place for it, so a restart forgets it."""


class Operations(Catalog[Operation]):
    def __init__(self, context: Context) -> None:
        super().__init__(context, "operations")
        for _, encoded in context.journal.rows(TABLE):
            self._add(Operation(wire.longrunning.Operation.FromString(encoded)))

    def get(self, name: str) -> Operation:
        # The server chooses these IDs, so any other is merely absent.
        parent, separator, operation_id = name.rpartition("/operations/")
        found = self.registry.find(canonical_parent(parent or name) + separator + operation_id)
        if found is None:
            raise missing(excerpt(name))
        return found

    def begin(self, subscription: str) -> Operation:
        # Padded, so that the order of names is the order of creation.
        name = f"{parent_of(subscription)}/operations/seek-{self._context.store.take_object_id():012d}"
        config = wire.longrunning.Operation(name=name)
        config.metadata.Pack(
            wire.lite.OperationMetadata(create_time=self._now(), target=subscription, verb="seek")
        )
        operation = Operation(config)
        self._add(operation)
        self._save(operation)
        return operation

    def finish(self, name: str, error: ApiError | None) -> None:
        """The record may have been deleted, which does not stop its seek."""
        operation = self.registry.find(name)
        if operation is None:
            return
        config = operation.config
        operation.metadata.end_time.CopyFrom(self._now())
        config.metadata.Pack(operation.metadata)
        config.done = True
        if error is None:
            config.response.Pack(wire.lite.SeekSubscriptionResponse())
        else:
            config.error.CopyFrom(error.to_status())
        self._save(operation)

    def delete(self, name: str) -> None:
        operation = self.get(name)
        operation.expiry.cancel()
        self._context.journal.delete(TABLE, operation.name)
        self.registry.remove(operation.name)

    def filtered_page(self, request: wire.longrunning.ListOperationsRequest) -> tuple[list[Operation], str]:
        """Newest first."""
        prefix = f"{canonical_parent(request.name)}/operations/"
        size, conditions = page_size(request), _parse_filter(request.filter)
        before = read_page_token(request.page_token, prefix) if request.page_token else None
        found = [
            operation
            for operation in reversed(list(self.registry.under(prefix)))
            if (before is None or operation.name < before)
            and conditions <= {("target", operation.metadata.target), ("done", operation.config.done)}
        ]
        token = page_token(found[size - 1].name) if len(found) > size else ""
        return found[:size], token

    def _now(self) -> wire.protobuf.Timestamp:
        return times.timestamp(self._context.runtime.clock.now_ns())

    def _add(self, operation: Operation) -> None:
        due_ns = times.nanoseconds(operation.metadata.create_time) + LIFETIME_NS
        operation.expiry = self._context.runtime.clock.call_at(due_ns, lambda: self.delete(operation.name))
        self.registry.put(operation.name, operation)

    def _save(self, operation: Operation) -> None:
        self._context.journal.put(TABLE, operation.name, operation.config.SerializeToString)


def _parse_filter(text: str) -> set[tuple[str, object]]:
    conditions: set[tuple[str, object]] = set()
    for part in text.split(" AND ") if text.strip() else ():
        match = _CONDITION.fullmatch(part.strip())
        if match and match[1] == "target":
            conditions.add(("target", canonical_name(match[2], "subscriptions")))
        elif match and match[2].lower() in ("true", "false"):
            conditions.add(("done", match[2].lower() == "true"))
        else:
            raise InvalidArgument(
                f"The filter '{excerpt(text)}' is not valid. It may have target=SUBSCRIPTION_NAME "
                "and done=true or done=false, joined by AND."
            )
    return conditions
