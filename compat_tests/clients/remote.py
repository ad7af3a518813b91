"""One of Google's clients, in a process of its own, driven by lines of JSON."""

import itertools
import json
import queue
import subprocess
import threading
from concurrent.futures import Future
from dataclasses import dataclass

import grpc

# Only a failing test waits this long. On a busy machine, a client's backoff can take much of it.
WAIT_SECONDS = 60

_CODES = {code.value[0]: code.name for code in grpc.StatusCode}


class ClientError(Exception):
    def __init__(self, code, message):
        super().__init__(f"{_CODES.get(code)}: {message}")


@dataclass(frozen=True)
class Message:
    handle: int
    id: str
    data: str
    attributes: dict
    key: str
    attempt: int


def outgoing(data, key="", **attributes):
    return {"data": data, "orderingKey": key, "attributes": attributes}


class Client:
    def __init__(self, command, environment):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "encoding": "utf-8"}
        self._process = subprocess.Popen(command, env=environment, **pipes)
        self._ids = itertools.count()
        self._replies = {}
        self._streams = {}
        self._reader = threading.Thread(target=self._read)
        self._reader.start()

    def close(self):
        with self._process:
            self._process.kill()
            self._reader.join()

    def start(self, operation, **arguments):
        command = {"id": next(self._ids), "operation": operation, "arguments": arguments}
        reply = self._replies[command["id"]] = Future()
        print(json.dumps(command), file=self._process.stdin, flush=True)
        return reply

    def run(self, operation, **arguments):
        return self.start(operation, **arguments).result(WAIT_SECONDS)

    def call(self, rpc, /, **request):
        service, method = rpc.split(".")
        return self.run("call", service=service, method=method, request=request)

    def start_publishing(self, topic, messages):
        messages = [outgoing(message) if isinstance(message, str) else message for message in messages]
        return self.start("publish", topic=topic, messages=messages)

    def publish(self, topic, messages):
        return self.start_publishing(topic, messages).result(WAIT_SECONDS)

    def subscribe(self, subscription, max_messages=1000):
        stream = self._streams[subscription] = Stream(self, subscription)
        self.run("subscribe", subscription=subscription, maxMessages=max_messages)
        return stream

    def ack(self, messages):
        return self.run("settle", handles=[message.handle for message in messages], ack=True)

    def nack(self, messages):
        return self.run("settle", handles=[message.handle for message in messages], ack=False)

    def _read(self):
        for line in map(json.loads, self._process.stdout):
            if "subscription" in line:
                self._streams[line["subscription"]].events.put(line)
            elif "error" in line:
                self._replies.pop(line["id"]).set_exception(ClientError(**line["error"]))
            else:
                self._replies.pop(line["id"]).set_result(line.get("result"))
        for reply in self._replies.values():
            reply.set_exception(EOFError("The client's program ended."))


class Stream:
    def __init__(self, client, subscription):
        self.events = queue.SimpleQueue()
        self._client = client
        self._subscription = subscription

    def take(self, count=1):
        """The next messages, left unacknowledged."""
        return [self._next(f"message {number + 1} of {count}") for number in range(count)]

    def take_ready(self, most):
        return self.take(min(max(self.events.qsize(), 1), most))

    def consume(self, count):
        """Acknowledges as they come, since a client may hold the next ones back until then."""
        messages = []
        while len(messages) < count:
            ready = self.take_ready(count - len(messages))
            assert set(self._client.ack(ready)) <= {"success"}
            messages += ready
        return messages

    def stop(self):
        self._client.run("stop", subscription=self._subscription)

    def _next(self, awaited):
        try:
            event = self.events.get(timeout=WAIT_SECONDS)
        except queue.Empty:
            raise AssertionError(f"{awaited} never came from {self._subscription}") from None
        if "error" in event:
            raise ClientError(**event["error"])
        message = event["message"]
        return Message(
            message["handle"],
            message["id"],
            message["data"],
            message["attributes"] or {},
            message["orderingKey"],
            message["deliveryAttempt"] or 0,
        )
