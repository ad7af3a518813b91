"""The calls on schemas, and the check of a topic's messages against its schema."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from pubsim import wire
from pubsim.core.deferred import Eventually, then
from pubsim.core.errors import (
    FailedPrecondition,
    InvalidArgument,
    NotFound,
    already_exists,
    excerpt,
    invalid_argument,
    not_found,
    over_quota,
)
from pubsim.core.names import check_name, check_project_name, id_of, invalid_name
from pubsim.core.registry import Registry, check_page_size, page_token, read_page_token
from pubsim.core.runtime import Runtime
from pubsim.iam.service import Iam
from pubsim.pubsub.schemas.checker import Checker, SchemaWorker
from pubsim.pubsub.schemas.revision import (
    BINARY,
    ENCODING_ATTRIBUTE,
    ENCODINGS,
    INVALID_DATA,
    JSON,
    NAME_ATTRIBUTE,
    REVISION_ATTRIBUTE,
    SCHEMA_DOCS,
    Revision,
)
from pubsim.pubsub.schemas.schema import MAX_REVISIONS, Schema, check_compatible
from pubsim.pubsub.worker_pool import WorkerPool
from pubsim.storage.store import Store

DELETED_SCHEMA = "_deleted-schema_"
MAX_PER_PROJECT = 10_000
TABLE = "pubsub_schemas"

_BASIC, _FULL = 1, 2
_WORKERS = 4
_NAME_KEY = NAME_ATTRIBUTE.encode()


class Schemas:
    def __init__(self, runtime: Runtime, store: Store, iam: Iam) -> None:
        self.registry: Registry[Schema] = Registry()
        self.export_workers: defaultdict[str, SchemaWorker] = defaultdict(SchemaWorker)
        """By the thread that uses each."""
        self._runtime = runtime
        self._journal = store.journal
        self._iam = iam
        self._pool = WorkerPool(runtime, "schemas", _WORKERS)
        self._checker = Checker(runtime)
        for name, encoded in self._journal.rows(TABLE):
            row = json.loads(encoded)
            self.registry.put(name, Schema(name, list(map(Revision.from_row, row["revisions"])), row["ids"]))

    def get(self, name: str) -> Schema:
        found = self.registry.find(name)
        if found is None:
            check_name(name, "schemas")
            raise not_found(name)
        return found

    def create(self, request: wire.pubsub.CreateSchemaRequest) -> Eventually[wire.pubsub.Schema]:
        check_project_name(request.parent)
        name = f"{request.parent}/schemas/{request.schema_id}"
        check_name(name, "schemas")

        def add(revision: Revision) -> wire.pubsub.Schema:
            if name in self.registry:
                raise already_exists(name)
            if self.registry.count(f"{request.parent}/schemas/") >= MAX_PER_PROJECT:
                raise over_quota(MAX_PER_PROJECT, "schemas", "project")
            return self._add(Schema(name), revision).view(with_id=False)

        return then(self._compile(request.schema), add)

    def view(self, request: wire.pubsub.GetSchemaRequest) -> wire.pubsub.Schema:
        revision = self._revision(request.name)
        return revision.view(full=request.view != _BASIC, with_id="@" in id_of(request.name))

    def page(self, request: wire.pubsub.ListSchemasRequest) -> wire.pubsub.ListSchemasResponse:
        check_project_name(request.parent)
        found, token = self.registry.page(f"{request.parent}/schemas/", request.page_size, request.page_token)
        shown = [schema.revisions[0].view(full=request.view == _FULL, with_id=False) for schema in found]
        return wire.pubsub.ListSchemasResponse(schemas=shown, next_page_token=token)

    def revisions_page(
        self, request: wire.pubsub.ListSchemaRevisionsRequest
    ) -> wire.pubsub.ListSchemaRevisionsResponse:
        schema = self.get(request.name)
        check_page_size(request.page_size)
        left, size, prefix = schema.revisions, request.page_size or MAX_REVISIONS, f"{schema.name}@"
        if request.page_token:
            last_shown = read_page_token(request.page_token, prefix).removeprefix(prefix)
            older = schema.ids[: schema.ids.index(last_shown)] if last_shown in schema.ids else []
            left = [revision for revision in left if revision.id in older]
        return wire.pubsub.ListSchemaRevisionsResponse(
            schemas=[revision.view(full=request.view == _FULL) for revision in left[:size]],
            next_page_token=page_token(prefix + left[size - 1].id) if len(left) > size else "",
        )

    def commit(self, request: wire.pubsub.CommitSchemaRequest) -> Eventually[wire.pubsub.Schema]:
        name = committed_name(request)
        self.get(name)
        return then(self._compile(request.schema), partial(self._add_if_compatible, name))

    def roll_back(self, request: wire.pubsub.RollbackSchemaRequest) -> wire.pubsub.Schema:
        schema = self.get(request.name)
        if not request.revision_id:
            raise InvalidArgument("The revision_id to roll back to must be specified.")
        target = schema.revision(request.revision_id)
        if target is schema.revisions[0]:
            raise FailedPrecondition(
                f'Cannot rollback to the latest revision: (schema="{schema.name}"). {SCHEMA_DOCS}'
            )
        return self._add(schema, replace(target, config=wire.copy(target.config))).view()

    def delete_revision(self, request: wire.pubsub.DeleteSchemaRevisionRequest) -> wire.pubsub.Schema:
        name = request.name
        if "@" not in id_of(name):
            raise InvalidArgument(
                "Request contains an invalid argument. The name must end in @ and a revision ID "
                f"(name={excerpt(name)}). The field revision_id is no longer read."
            )
        revision = self._revision(name)
        schema = self.get(revision.config.name)
        if len(schema.revisions) == 1:
            raise FailedPrecondition(
                "This schema contains only one revision, which can only be deleted by deleting the parent "
                f'schema: (schema="{name}"). {SCHEMA_DOCS}'
            )
        schema.revisions.remove(revision)
        self._save(schema)
        return revision.view(full=False)

    def delete(self, name: str) -> None:
        self.get(name)
        self._journal.delete(TABLE, name)
        self._iam.forget(name)
        self.registry.remove(name)

    def validate_schema(self, request: wire.pubsub.ValidateSchemaRequest) -> Eventually[None]:
        check_project_name(request.parent)
        return then(self._compile(request.schema), lambda _: None)

    def validate_message(self, request: wire.pubsub.ValidateMessageRequest) -> Eventually[None]:
        check_project_name(request.parent)
        if request.encoding not in ENCODINGS:
            raise invalid_argument("Invalid message encoding type: ENCODING_UNSPECIFIED")
        if not request.name and not request.HasField("schema"):
            raise InvalidArgument("Either a schema's name or a schema must be specified.")

        def check(*revisions: Revision) -> Eventually[None]:
            return then(self._checker.check(revisions, request.encoding, [request.message]), lambda _: None)

        if not request.name:
            return then(self._compile(request.schema), check)
        if "@" in id_of(request.name):
            return check(self._revision(request.name))
        return check(*self.get(request.name).revisions)

    def check_settings(self, topic_name: str, settings: wire.pubsub.SchemaSettings) -> None:
        if not settings.schema or settings.encoding not in ENCODINGS:
            raise InvalidArgument(
                f"Schema settings for the topic {topic_name} must include both the name and the encoding."
            )
        schema = self.get(settings.schema)
        for revision_id in filter(None, (settings.first_revision_id, settings.last_revision_id)):
            schema.revision(revision_id)
        if not schema.in_range(settings):
            raise InvalidArgument("The first_revision_id of the schema settings is newer than the last.")

    def enforce(
        self, settings: wire.pubsub.SchemaSettings, records: Sequence[bytes]
    ) -> Eventually[Sequence[bytes]]:
        """Validates serialized PubsubMessages and returns them with the schema attributes added."""
        revisions, encoding = self._in_range(settings), settings.encoding
        parse = wire.pubsub.PubsubMessage.FromString

        def with_attributes(found: list[int]) -> list[bytes]:
            name = revisions[0].name_attribute
            named = [name + revision.attributes[encoding] for revision in revisions]
            # Production keeps a name that the publisher has given.
            return [
                record + revisions[at].attributes[encoding]
                if _NAME_KEY in record and NAME_ATTRIBUTE in parse(record).attributes
                else record + named[at]
                for record, at in zip(records, found, strict=True)
            ]

        checked = self._checker.check(revisions, encoding, [parse(record).data for record in records])
        return then(checked, with_attributes)

    def export_schema(self, settings: wire.pubsub.SchemaSettings) -> object | None:
        """That of the newest revision in range, if there is one."""
        schema = self.registry.find(settings.schema)
        revisions = schema.in_range(settings) if schema else []
        return revisions[0].definition.parsed if revisions else None

    def written_under(
        self, settings: wire.pubsub.SchemaSettings, message: wire.pubsub.PubsubMessage
    ) -> tuple[Revision, int]:
        """A stored message's revision and encoding, for an export. The topic's may have changed since."""
        attributes = message.attributes
        name = attributes.get(ENCODING_ATTRIBUTE) or ENCODINGS.get(settings.encoding)
        encoding = JSON if name == ENCODINGS[JSON] else BINARY
        if not (revision_id := attributes.get(REVISION_ATTRIBUTE)):
            # The topic had no schema then, or a transform has taken the attribute away.
            return self._in_range(settings)[0], encoding
        for schema in map(self.registry.find, (settings.schema, attributes.get(NAME_ATTRIBUTE, ""))):
            for revision in schema.revisions if schema else ():
                if revision.id == revision_id:
                    return revision, encoding
        raise NotFound(f"The message's schema revision {excerpt(revision_id)} has been deleted.")

    def _revision(self, name: str) -> Revision:
        """The one after "@", or the newest."""
        if "@" not in id_of(name):
            return self.get(name).revisions[0]
        plain_name, _, revision_id = name.rpartition("@")
        if not revision_id:
            raise invalid_name(name, "a revision's ID after the @")
        return self.get(plain_name).revision(revision_id)

    def _in_range(self, settings: wire.pubsub.SchemaSettings) -> list[Revision]:
        schema = self.registry.find(settings.schema)
        if schema is None:
            raise NotFound("The schema associated with the topic has been deleted.")
        if revisions := schema.in_range(settings):
            return revisions
        refusal = InvalidArgument(f"{INVALID_DATA} Every revision in the topic's range has been deleted.")
        refusal.blames_input = False
        raise refusal

    def _compile(self, given: wire.pubsub.Schema) -> Eventually[Revision]:
        return self._pool.run(object(), lambda _: Revision.compile(given))

    def _add_if_compatible(self, name: str, revision: Revision) -> Eventually[wire.pubsub.Schema]:
        latest = self.get(name).revisions[0]

        def add(_: None) -> Eventually[wire.pubsub.Schema]:
            schema = self.get(name)
            if schema.revisions[0] is not latest:
                # Another call got in while this one was being checked.
                return self._add_if_compatible(name, revision)
            return self._add(schema, revision).view()

        return then(self._pool.run(object(), lambda _: check_compatible(latest, revision)), add)

    def _add(self, schema: Schema, revision: Revision) -> Revision:
        while (revision_id := f"{self._runtime.random.getrandbits(32):08x}") in schema.ids:
            pass
        schema.add(revision, revision_id, self._runtime.clock.now_ns())
        self._save(schema)
        return revision

    def _save(self, schema: Schema) -> None:
        def encode() -> bytes:
            revisions = [revision.to_row() for revision in schema.revisions]
            return json.dumps({"revisions": revisions, "ids": schema.ids}).encode()

        self._journal.put(TABLE, schema.name, encode)
        self.registry.put(schema.name, schema)


def committed_name(request: wire.pubsub.CommitSchemaRequest) -> str:
    """Production goes by the name in the body. A schema read back from a revision still has its "@"."""
    if not (name := request.schema.name):
        raise invalid_name("", "the schema's name in schema.name too")
    return name.rpartition("@")[0] if "@" in id_of(name) else name
