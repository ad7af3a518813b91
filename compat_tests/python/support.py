"""Google's real clients, pointed at a server as users point them."""

import os
import time
from unittest import mock

import grpc
from google import pubsub_v1 as generated
from google.auth.credentials import AnonymousCredentials
from google.cloud import pubsub_v1


def publisher_for(server, transport="grpc", **options):
    """For REST, the generated client: the batching one of `google.cloud` speaks only gRPC."""
    if transport == "rest":
        return _rest_client(generated.PublisherClient, server)
    with mock.patch.dict(os.environ, server.environment()):
        return pubsub_v1.PublisherClient(**options)


def subscriber_for(server, transport="grpc", **options):
    if transport == "rest":
        return _rest_client(generated.SubscriberClient, server)
    with mock.patch.dict(os.environ, server.environment()):
        return pubsub_v1.SubscriberClient(**options)


def schema_client_for(server, transport="grpc"):
    client_class = generated.SchemaServiceClient
    if transport == "rest":
        return _rest_client(client_class, server)
    channel = grpc.insecure_channel(server.host_port)
    return client_class(transport=client_class.get_transport_class("grpc")(channel=channel))


def eventually(condition, timeout=30):
    """Returns the condition's first true value."""
    deadline, pause = time.monotonic() + timeout, 0.005
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still {value!r} after {timeout} s"
        time.sleep(pause)
        pause = min(pause * 2, 0.1)
    return value


def _rest_client(client_class, server):
    transport_class = client_class.get_transport_class("rest")
    return client_class(transport=transport_class(host=server.url, credentials=AnonymousCredentials()))
