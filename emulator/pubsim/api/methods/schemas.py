"""The rows of SchemaService, and of the two calls on message transforms."""

from collections.abc import Iterator
from dataclasses import replace

from pubsim.api.methods.pubsub import unary
from pubsim.api.methods.row import Route
from pubsim.cloud import Cloud
from pubsim.core.calls import Call
from pubsim.core.deferred import Eventually, then
from pubsim.core.errors import InvalidArgument
from pubsim.core.names import check_project_name
from pubsim.core.wire import Proto
from pubsim.pubsub.messages import Publication
from pubsim.pubsub.schemas.service import committed_name

_PROJECT = "projects/*"
_SCHEMA = "projects/*/schemas/*"


def _validate_transform(cloud: Cloud, request: Proto, call: Call) -> Eventually[None]:
    check_project_name(request.project)
    # Switching a transform off must not pass for a check of its code.
    request.message_transform.disabled = False
    return cloud.pubsub.transforms.check([request.message_transform])


def _test_transforms(cloud: Cloud, request: Proto, call: Call) -> Eventually[Proto]:
    check_project_name(request.project)
    Publication.of("", [request.message.SerializeToString()]).check()
    pubsub = cloud.pubsub
    if request.topic:
        configs = pubsub.topics.get(request.topic).config.message_transforms
    elif request.subscription:
        configs = pubsub.subscriptions.get(request.subscription).config.message_transforms
    elif not (configs := request.message_transforms.message_transforms):
        raise InvalidArgument("One of message_transforms, topic and subscription must be specified.")
    return then(pubsub.transforms.check(configs), lambda _: pubsub.transforms.test(configs, request.message))


def _to_read_transforms(cloud: Cloud, request: Proto) -> Iterator[tuple[str, str]]:
    if request.topic:
        yield "pubsub.topics.get", request.topic
    if request.subscription:
        yield "pubsub.subscriptions.get", request.subscription


# fmt: off
METHODS = (
    replace(
        unary("SchemaService.CreateSchema", "Schema",
              "POST", "parent", _PROJECT, "/schemas", "schemas.create",
              lambda cloud, request, call: cloud.pubsub.schemas.create(request)),
        routes=(Route("POST", f"/v1/{{parent={_PROJECT}}}/schemas", body="schema"),)),
    unary("SchemaService.GetSchema", "Schema", "GET", "name", _SCHEMA, "", "schemas.get",
          lambda cloud, request, call: cloud.pubsub.schemas.view(request)),
    unary("SchemaService.ListSchemas", "ListSchemasResponse",
          "GET", "parent", _PROJECT, "/schemas", "schemas.list",
          lambda cloud, request, call: cloud.pubsub.schemas.page(request)),
    unary("SchemaService.ListSchemaRevisions", "ListSchemaRevisionsResponse",
          "GET", "name", _SCHEMA, ":listRevisions", "schemas.listRevisions",
          lambda cloud, request, call: cloud.pubsub.schemas.revisions_page(request)),
    unary("SchemaService.CommitSchema", "Schema", "POST", "name", _SCHEMA, ":commit", "",
          lambda cloud, request, call: cloud.pubsub.schemas.commit(request),
          more_permissions=lambda cloud, request: [("pubsub.schemas.commit", committed_name(request))]),
    unary("SchemaService.RollbackSchema", "Schema", "POST", "name", _SCHEMA, ":rollback", "schemas.rollback",
          lambda cloud, request, call: cloud.pubsub.schemas.roll_back(request)),
    unary("SchemaService.DeleteSchemaRevision", "Schema",
          "DELETE", "name", _SCHEMA, ":deleteRevision", "schemas.delete",
          lambda cloud, request, call: cloud.pubsub.schemas.delete_revision(request)),
    unary("SchemaService.DeleteSchema", "Empty", "DELETE", "name", _SCHEMA, "", "schemas.delete",
          lambda cloud, request, call: cloud.pubsub.schemas.delete(request.name)),
    unary("SchemaService.ValidateSchema", "ValidateSchemaResponse",
          "POST", "parent", _PROJECT, "/schemas:validate", "schemas.validate",
          lambda cloud, request, call: cloud.pubsub.schemas.validate_schema(request), writes=False),
    unary("SchemaService.ValidateMessage", "ValidateMessageResponse",
          "POST", "parent", _PROJECT, "/schemas:validateMessage", "schemas.validate",
          lambda cloud, request, call: cloud.pubsub.schemas.validate_message(request), writes=False),

    # Google publishes these for REST only, so the service's name is ours.
    unary("MessageTransformService.ValidateMessageTransform", "ValidateMessageTransformResponse",
          "POST", "project", _PROJECT, ":validateMessageTransform", "messageTransforms.validate",
          _validate_transform, writes=False),
    unary("MessageTransformService.TestMessageTransforms", "TestMessageTransformsResponse",
          "POST", "project", _PROJECT, ":testMessageTransforms", "messageTransforms.validate",
          _test_transforms, writes=False, more_permissions=_to_read_transforms),
)
# fmt: on
