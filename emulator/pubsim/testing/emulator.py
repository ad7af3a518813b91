"""The handle that a test holds on a server."""

import itertools
import os
import subprocess
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any, Self, Unpack

from pubsim.testing.client.clock import Clock
from pubsim.testing.client.control_client import CONTROL, ControlClient, EmulatorError, path_of, to_json
from pubsim.testing.client.faults import Fault, FaultFields, FaultKind
from pubsim.testing.client.names import Collection, check_not_lite, find_name, full_name, project_id
from pubsim.testing.client.published import in_publish_order, published
from pubsim.testing.client.publishing import publish_all
from pubsim.testing.client.records import (
    Backlog,
    Finding,
    HeldMessage,
    History,
    PublishedMessage,
    PulledMessage,
    State,
)
from pubsim.testing.client.tables import read_rows
from pubsim.testing.launch.environment import (
    client_environment,
    exported,
    fixture_environment,
    lite_clients_ready,
)
from pubsim.testing.launch.server_process import ServerProcess

Data = bytes | str | Mapping[str, Any]
"""Text is sent as UTF-8, and a mapping as JSON."""
Seed = Mapping[str, Any] | str | os.PathLike[str]
"""What a seed file holds, or the path of one, or of a folder of them."""

_PAGE_SIZE = 1000


class Emulator:
    """A pubsim server in a process of its own, on a free port. `with` starts it and stops it.

    A name may be whole, PROJECT/ID, or a bare ID. A refused call raises CallFailed.
    """

    def __init__(self, *serve_flags: str | os.PathLike[str]) -> None:
        self.project = "test-project"
        """Where a bare ID is created, and which is meant when several projects have it."""
        self._patches = ExitStack()
        self._flags = [os.fspath(flag) for flag in serve_flags]
        self._server: ServerProcess | None = None
        self._connected: ControlClient | None = None

    @classmethod
    def attach(cls, host_port: str | None = None) -> Self:
        """Uses a running server, and never stops it. By default the one in PUBSUB_EMULATOR_HOST."""
        emulator = cls()
        emulator._connected = ControlClient(host_port)
        emulator.request("GET", "/")
        return emulator

    def start(self) -> Self:
        """After a stop it takes the same port, if that is free, since clients may still have the address."""
        if self._connected is None:
            port = self._server.port if self._server else 0
            try:
                self._server = ServerProcess([f"--port={port}", *self._flags])
            except EmulatorError:
                if not port:
                    raise
                self._server = ServerProcess(self._flags)
            self._connected = ControlClient(f"127.0.0.1:{self._server.port}")
        return self

    def stop(self) -> None:
        self.disable_lite()
        if self._server is not None:
            self._server.stop()
            self._connected = None

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *exception: object) -> None:
        self.stop()

    @property
    def host_port(self) -> str:
        return self._client.host_port

    @property
    def url(self) -> str:
        return self._client.url

    @property
    def process(self) -> subprocess.Popen[bytes]:
        return self._own_server.process

    @property
    def clock(self) -> Clock:
        return Clock(self._client)

    def logs(self) -> str:
        """What the server has written to stderr."""
        return self._own_server.logs()

    def environment(
        self, lite: bool = False, gcloud: bool = False, storage: bool = False, oidc: bool = False
    ) -> dict[str, str]:
        """The variables that point clients at this server, as `pubsim env` prints them."""
        return client_environment(self._client, lite=lite, gcloud=gcloud, storage=storage, oidc=oidc)

    def enable_lite(self) -> None:
        """Lite and Pub/Sub clients made in this process from now on reach this server, with no arguments."""
        self._patches.enter_context(lite_clients_ready(self._client))

    def enable_oidc(self) -> None:
        """Google's verifiers accept this server's push tokens, in this process and in those it starts."""
        self._patches.enter_context(exported(self.environment(oidc=True)))

    def disable_lite(self) -> None:
        """Undoes `enable_lite` and `enable_oidc`, as stopping does, and the end of a test."""
        self._patches.close()

    @contextmanager
    def _fixture_scope(self) -> Iterator[dict[str, str]]:
        """Sets the variables. At its end it undoes what was enabled within it, and nothing wider."""
        wider, variables = self._patches, fixture_environment(self.host_port)
        try:
            with exported(variables), ExitStack() as self._patches:
                yield variables
        finally:
            self._patches = wider

    def request(self, verb: str, path: str, body: object = None) -> Any:
        """Any call of the REST or control API, by its whole path."""
        return self._client.request(verb, path, body)

    def reset(self, project: str | None = None, *, keep_resources: bool = False) -> None:
        """Goes back to the seed file, with no faults and a real clock; or resets one project only.

        With `keep_resources`, what clients have made is emptied and not deleted.
        """
        body = {"project": project_id(project), "keepResources": keep_resources}
        self.request("POST", f"{CONTROL}/reset", body)

    def seed(self, seed: Seed, *more: Seed) -> None:
        """Applies the seeds as one. They last until a reset."""
        from pubsim.testing.client.seed_upload import seed_upload

        self.request("POST", f"{CONTROL}/seed:upload", seed_upload([seed, *more]))

    def create_topic(self, name: str, /, **fields: object) -> str:
        """The fields are the API's own, in their JSON form. Gives the whole name."""
        return self._create(name, "topics", fields)

    def create_subscription(self, name: str, /, topic: str, **fields: object) -> str:
        """Like `create_topic`. A bare ID is created in the topic's project."""
        topic = self._find(topic, "topics")
        name = full_name(name, "subscriptions", topic.split("/")[1])
        return self._create(name, "subscriptions", {"topic": topic, **fields})

    def publish(self, topic: str, /, data: Data = b"", ordering_key: str = "", **attributes: str) -> str:
        """Gives the message's ID."""
        return self.publish_many(topic, [data], ordering_key, **attributes)[0]

    def publish_many(
        self, topic: str, data: Iterable[Data], /, ordering_key: str = "", **attributes: str
    ) -> list[str]:
        """A message for each item, in order, all with the same key and attributes."""
        if isinstance(data, bytes | str | Mapping):
            raise EmulatorError("publish_many takes a list of messages. For one, use publish.")
        topic = self._find(topic, "topics")
        # All are encoded first, so that a bad item publishes none.
        requests = publish_all(self._client, topic, list(map(_encode, data)), attributes, ordering_key)
        return list(itertools.chain.from_iterable(requests))

    def pull(self, subscription: str, max_messages: int = 1000) -> list[PulledMessage]:
        """Leases what is available now, without waiting."""
        name = check_not_lite(self._find(subscription, "subscriptions"))
        body = {"maxMessages": max_messages, "returnImmediately": True}
        response = self.request("POST", path_of(name, ":pull", prefix="/v1"), body)
        return [PulledMessage.from_json(each, name) for each in response.get("receivedMessages", ())]

    def ack(self, *messages: PulledMessage) -> None:
        self._answer(messages, ":acknowledge")

    def nack(self, *messages: PulledMessage) -> None:
        self._answer(messages, ":modifyAckDeadline", ackDeadlineSeconds=0)

    def peek(
        self,
        subscription: str,
        *,
        state: State | None = None,
        search: str | None = None,
        limit: int | None = None,
    ) -> list[HeldMessage]:
        """The unacknowledged messages in publish order, leasing none."""
        name = self._find(subscription, "subscriptions")
        size = min(limit or _PAGE_SIZE, _PAGE_SIZE)
        path = path_of(name, "/messages", pageSize=size, state=state, search=search)
        return list(map(HeldMessage.from_json, itertools.islice(self._client.pages(path, "messages"), limit)))

    def wait_for_messages(self, subscription: str, count: int = 1, timeout: float = 5) -> list[HeldMessage]:
        """Waits, in real time, until `count` messages are unacknowledged at once; then peeks at those."""
        name = check_not_lite(self._find(subscription, "subscriptions"))
        body = {"count": count, "timeoutSeconds": timeout}
        messages = self.request("POST", path_of(name, ":waitMessages"), body)["messages"]
        if len(messages) < count:
            return self.peek(name, limit=count)
        return list(map(HeldMessage.from_json, messages))

    def wait_drained(self, subscription: str, timeout: float = 5) -> None:
        """Waits, in real time, until nothing is unacknowledged. The error says what is left and why."""
        name = self._find(subscription, "subscriptions")
        self.request("POST", path_of(name, ":waitDrained"), {"timeoutSeconds": timeout})

    def published(self, topic: str) -> list[PublishedMessage]:
        """The topic's messages since the last reset, acknowledged or not. Warns if older ones are gone."""
        return published(self._client, self._find(topic, "topics"))

    def wait_for_published(self, topic: str, count: int = 1, timeout: float = 5) -> list[PublishedMessage]:
        """Waits, in real time, until the topic has had `count` messages; then gives all that it has."""
        name, body = self._find(topic, "topics"), {"count": count, "timeoutSeconds": timeout}
        return published(self._client, name, self.request("POST", path_of(name, ":waitPublished"), body))

    def find(
        self, text: str, *, project: str | None = None, limit: int | None = None
    ) -> list[PublishedMessage]:
        """Recent and stored messages with the text in their data, a `key=value` attribute or their key."""
        path = path_of("messages", search=text, project=project_id(project), order="newest")
        found = itertools.islice(self._client.pages(path, "messages"), limit)
        return list(map(PublishedMessage.from_json, in_publish_order(found)))

    def history(self, message_id: str) -> History:
        """What has happened to a recent message, and where it stands in every subscription."""
        return History.from_json(self.request("GET", path_of(f"messages/{message_id}", maxDataBytes=0)))

    def rows(self, table: str) -> list[dict[str, Any]]:
        """What a BigQuery subscription has written so far, to PROJECT.DATASET.TABLE or DATASET.TABLE."""
        is_short = table.count(".") == 1 and ":" not in table
        return read_rows(self._client, f"{self.project}.{table}" if is_short else table)

    def backlogs(self) -> list[Backlog]:
        """Every subscription that holds something, and why."""
        return list(map(Backlog.from_json, self.request("GET", f"{CONTROL}/backlogs")["backlogs"]))

    def findings(self) -> list[Finding]:
        """What production will refuse, lose or repeat, by the settings and the traffic since a reset."""
        return list(map(Finding.from_json, self.request("GET", f"{CONTROL}/findings")["findings"]))

    def fault(self, kind: FaultKind, **fields: Unpack[FaultFields]) -> Fault:
        """Sets a fault at once. `with` removes it again."""
        return Fault(self._client, kind, fields)

    def placement(self, topic: str) -> list[str]:
        """The zones of a topic of either product, the primary first."""
        return list(self.request("GET", path_of(self._find(topic, "topics"), ":placement"))["zones"])

    def _find(self, name: str, collection: Collection) -> str:
        return find_name(self._client, name, collection, self.project)

    def _create(self, name: str, collection: Collection, fields: Mapping[str, object]) -> str:
        path = path_of(full_name(name, collection, self.project), prefix="/v1")
        return str(self.request("PUT", path, fields)["name"])

    def _answer(self, messages: Iterable[PulledMessage], action: str, **fields: object) -> None:
        for name, group in itertools.groupby(messages, lambda message: message.subscription):
            while ack_ids := [message.ack_id for message in itertools.islice(group, _PAGE_SIZE)]:
                self.request("POST", path_of(name, action, prefix="/v1"), {"ackIds": ack_ids, **fields})

    @property
    def _client(self) -> ControlClient:
        if self._connected is None:
            raise EmulatorError("This emulator is not running: use it in a `with` block, or call start().")
        return self._connected

    @property
    def _own_server(self) -> ServerProcess:
        if self._server is None:
            raise EmulatorError("This handle has started no server.")
        return self._server


def _encode(data: Data) -> bytes:
    if isinstance(data, bytes):
        return data
    if isinstance(data, str):
        return data.encode()
    return to_json(dict(data) if isinstance(data, Mapping) else data).encode()
