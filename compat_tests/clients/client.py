"""Runs the driver's commands through google-cloud-pubsub. The protocol is in ../README.md."""

import itertools
import json
import re
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import cache

from google import pubsub_v1 as generated
from google.api_core.exceptions import GoogleAPICallError
from google.cloud import pubsub_v1
from google.cloud.pubsub_v1.subscriber.exceptions import AcknowledgeError

ACK_RESULTS = {"SUCCESS": "success", "INVALID_ACK_ID": "invalid"}

subscriber = pubsub_v1.SubscriberClient()
streams = {}
unsettled = {}
handles = itertools.count()
output = threading.Lock()


@cache
def publisher(ordered=False):
    return pubsub_v1.PublisherClient(
        publisher_options=pubsub_v1.types.PublisherOptions(enable_message_ordering=ordered)
    )


def emit(**line):
    with output:
        print(json.dumps(line), flush=True)


def describe(error):
    known = isinstance(error, GoogleAPICallError) and error.grpc_status_code
    return {"code": known.value[0] if known else None, "message": repr(error)}


def to_json(message):
    return json.loads(type(message).to_json(message, use_integers_for_enums=False))


def call(service, method, request):
    client = {"Publisher": publisher, "Subscriber": lambda: subscriber, "Schemas": schemas}[service]()
    request_type = getattr(generated, f"{method}Request", None) or getattr(generated, method[len("Create") :])
    response = getattr(client, re.sub("(?<!^)(?=[A-Z])", "_", method).lower())(
        request=request_type.from_json(json.dumps(request))
    )
    if method.startswith("List"):
        return [item if isinstance(item, str) else to_json(item) for item in response]
    return {} if response is None else to_json(response)


@cache
def schemas():
    return pubsub_v1.SchemaServiceClient()


def publish(topic, messages):
    client = publisher(any(message["orderingKey"] for message in messages))
    results = [
        client.publish(topic, message["data"].encode(), message["orderingKey"], **message["attributes"])
        for message in messages
    ]
    return [result.result() for result in results]


def subscribe(subscription, maxMessages):
    def receive(message):
        handle = next(handles)
        unsettled[handle] = message
        received = {
            "handle": handle,
            "id": message.message_id,
            "data": message.data.decode(),
            "attributes": dict(message.attributes),
            "orderingKey": message.ordering_key,
            "deliveryAttempt": message.delivery_attempt or 0,
        }
        emit(subscription=subscription, message=received)

    def ended(stream):
        if stream.exception():
            emit(subscription=subscription, error=describe(stream.exception()))

    flow_control = pubsub_v1.types.FlowControl(max_messages=maxMessages)
    streams[subscription] = subscriber.subscribe(subscription, receive, flow_control)
    streams[subscription].add_done_callback(ended)


def settle(handles, ack):
    messages = [unsettled.pop(handle) for handle in handles]
    results = [message.ack_with_response() if ack else message.nack_with_response() for message in messages]
    return [ACK_RESULTS.get(status.name, status.name) for status in map(status_of, results)]


def status_of(result):
    try:
        return result.result()
    except AcknowledgeError as error:
        return error.error_code


def stop(subscription):
    stream = streams.pop(subscription)
    stream.cancel()
    stream.result()


OPERATIONS = {operation.__name__: operation for operation in (call, publish, subscribe, settle, stop)}


def serve(command):
    try:
        emit(id=command["id"], result=OPERATIONS[command["operation"]](**command["arguments"]))
    except Exception as error:
        emit(id=command["id"], error=describe(error))


with ThreadPoolExecutor(16) as pool:
    for line in sys.stdin:
        pool.submit(serve, json.loads(line))
