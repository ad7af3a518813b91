"""Lite's publishers, subscribers, committers, assignees and operator."""

import itertools
from collections import deque
from typing import NamedTuple

from pubsim import wire
from pubsim.core.settings import GIB
from tests.simulation.streams import TappedStream
from tests.simulation.world import Observer

REGION = "projects/1234/locations/us-central1"
ZONE = f"{REGION}-a"
RETENTION_SECONDS = 1200
_UNLIMITED = 1 << 40


class Partition(NamedTuple):
    topic: str
    index: int


class Subscription(NamedTuple):
    name: str
    topic: str
    after_stored: bool


class _Producer:
    """An idempotent publisher. It outlives its streams, and sends again what was not answered."""

    def __init__(self, client_id):
        self.client_id = client_id
        self.next_sequence = 0
        self.unanswered = deque()


class _Publisher(TappedStream):
    rpc = "PublisherService.Publish"

    def __init__(self, world, partition, producer):
        super().__init__(world, partition.topic)
        self.partition = partition
        self.producer = producer
        self._asked = deque()
        initial = {"topic": partition.topic, "partition": partition.index, "client_id": producer.client_id}
        self.request(initial_request=initial)
        if not producer.client_id:
            producer.unanswered.clear()
        for batch in list(producer.unanswered):
            self.request(message_publish_request=batch)

    def publish(self, payloads):
        producer, batch = self.producer, {"messages": [{"data": data} for data in payloads]}
        if producer.client_id:
            batch["first_sequence_number"] = producer.next_sequence
            producer.next_sequence += len(payloads)
        producer.unanswered.append(batch)
        self.request(message_publish_request=batch)

    def asking(self, request):
        messages = map(wire.lite.PubSubMessage.FromString, request.messages.records)
        if payloads := [message.data for message in messages]:
            self._asked.append(payloads)
            self.world.report("lite_publishing", self.partition, payloads)

    def answering(self, response):
        if response.HasField("message_response"):
            payloads = self._asked.popleft()
            offsets = [None] * len(payloads)
            for span in response.message_response.cursor_ranges:
                for index in range(span.start_index, span.end_index):
                    offsets[index] = span.start_cursor.offset + index - span.start_index
            self.world.report("lite_published", self.partition, payloads, offsets)

    def received(self, response):
        if response.HasField("message_response"):
            self.producer.unanswered.popleft()


class _Reader(TappedStream):
    rpc = "SubscriberService.Subscribe"

    def __init__(self, world, subscription, index, location):
        super().__init__(world, subscription.name)
        self.subscription = subscription
        self.partition = Partition(subscription.topic, index)
        self.next_offset = None
        self.request(initial={"subscription": subscription.name, "partition": index, **location})

    def asking(self, request):
        if request.HasField("flow_control"):
            tokens = request.flow_control
            self.world.report("lite_granted", self.number, tokens.allowed_messages, tokens.allowed_bytes)

    def answering(self, response):
        kind = response.WhichOneof("response")
        if kind != "messages":
            self.world.report("lite_positioned", self.number, getattr(response, kind).cursor.offset)
        for item in response.messages.messages:
            message = (item.cursor.offset, item.message.data, item.size_bytes)
            self.world.report("lite_delivered", self.number, self.subscription, self.partition, *message)

    def received(self, response):
        for item in response.messages.messages:
            self.next_offset = item.cursor.offset + 1


class _Committer(TappedStream):
    rpc = "StreamingCommitCursor"

    def __init__(self, world, subscription, index):
        super().__init__(world, subscription)
        self.cursor = (subscription, index)
        self._asked = deque()
        self.request(initial={"subscription": subscription, "partition": index})

    def asking(self, request):
        if request.HasField("commit"):
            self._asked.append(len(self.world.trace))
            self.world.report("lite_committing", self.cursor, self._asked[-1], request.commit.cursor.offset)

    def answering(self, response):
        for _ in range(response.commit.acknowledged_commits):
            self.world.report("lite_committed", self.cursor, self._asked.popleft())


class Assignee(TappedStream):
    rpc = "AssignPartitions"

    def __init__(self, world, subscription, client_id):
        super().__init__(world, subscription)
        self.partitions = []
        self.owes_ack = False
        self.request(initial={"subscription": subscription, "client_id": client_id})

    def asking(self, request):
        if request.HasField("ack"):
            self.world.report("lite_assignment_acked", self.number)

    def answering(self, response):
        self.world.report("lite_assigned", self.number, list(response.partitions))

    def received(self, response):
        self.partitions, self.owes_ack = list(response.partitions), True

    def ack(self):
        if self.owes_ack:
            self.owes_ack = False
            self.request(ack={})


class LiteWorkload(Observer):
    def __init__(self, world):
        super().__init__(world)
        self._random = world.random
        self._numbers = itertools.count()
        self._partition_counts = {}
        self._subscriptions = []
        self._producers = {}
        self.actions = {
            self.lite_publish: 16, self.lite_subscribe: 5, self.grant: 6, self.seek_in_stream: 0.7,
            self.commit: 4, self.join: 1.5, self.ack_assignment: 3, self.seek_out_of_band: 0.5,
            self.add_partition: 0.3,
        }  # fmt: skip

    def set_up(self):
        self._administer(
            "CreateReservation", parent=REGION, reservation_id="pool", reservation={"throughput_capacity": 50}
        )
        for number, parent in enumerate(self._random.choice(([ZONE], [REGION], [REGION, ZONE]))):
            count, expires = self._random.randint(1, 2), self._random.random() < 0.3
            period = {"period": {"seconds": RETENTION_SECONDS}} if expires else {}
            config = {
                "partition_config": {"count": count},
                "retention_config": {"per_partition_bytes": 30 * GIB, **period},
                "reservation_config": {"throughput_reservation": f"{REGION}/reservations/pool"},
            }
            topic = self._administer(
                "CreateTopic", parent=parent, topic_id=f"topic-{number}", topic=config
            ).name
            self._partition_counts[topic] = count
            self.world.report("lite_topic_created", topic, expires)
            for requirement in (1, 2):
                created = self._administer(
                    "CreateSubscription",
                    parent=parent,
                    subscription_id=f"sub-{requirement}-{number}",
                    subscription={"topic": topic, "delivery_config": {"delivery_requirement": requirement}},
                )
                self._subscriptions.append(Subscription(created.name, topic, after_stored=requirement == 2))

    def on_restarted(self, clean):
        for subscription in self._subscriptions:
            cursors = self.world.administer(
                "ListPartitionCursors", parent=subscription.name
            ).partition_cursors
            offsets = {cursor.partition: cursor.cursor.offset for cursor in cursors}
            self.world.report("lite_cursors_restored", subscription.name, offsets)

    def on_healed(self):
        for subscription in self._subscriptions:
            assignees = [each for each in self._streams(Assignee) if each.resource == subscription.name]
            while waiting := [each for each in assignees if each.owes_ack]:
                waiting[0].ack()
            if assignees:
                shares = [each.partitions for each in assignees]
                self.world.report(
                    "lite_assignments_settled", shares, self._partition_counts[subscription.topic]
                )

    def lite_publish(self):
        topic = self._random.choice(list(self._partition_counts))
        partition, idempotent = Partition(topic, self._any_index(topic)), self._random.random() < 0.5
        new_producer = _Producer(b"%016d" % len(self._producers) if idempotent else b"")
        producer = self._producers.setdefault((partition, idempotent), new_producer)
        streams = [stream for stream in self._streams(_Publisher) if stream.producer is producer]
        stream = streams[0] if streams else _Publisher(self.world, partition, producer)
        stream.publish([b"m%d" % next(self._numbers) for _ in range(self._random.randint(1, 3))])

    def lite_subscribe(self):
        subscription = self._random.choice(self._subscriptions)
        location = self._random.choice(({}, {"initial_location": self._any_location()}))
        self.grant(_Reader(self.world, subscription, self._any_index(subscription.topic), location))

    def grant(self, reader=None):
        if reader := reader or self._any_stream(_Reader):
            messages, size_bytes = self._random.choice((1, 3, 50)), self._random.choice((300, 1000, 100_000))
            reader.request(flow_control={"allowed_messages": messages, "allowed_bytes": size_bytes})

    def seek_in_stream(self):
        if reader := self._any_stream(_Reader):
            reader.request(seek=self._any_location())

    def commit(self):
        reader = self._any_stream(_Reader)
        if reader and reader.next_offset:
            cursor = (reader.resource, reader.partition.index)
            streams = [stream for stream in self._streams(_Committer) if stream.cursor == cursor]
            stream = streams[0] if streams else _Committer(self.world, *cursor)
            stream.request(commit={"cursor": {"offset": reader.next_offset}})

    def join(self):
        Assignee(
            self.world, self._random.choice(self._subscriptions[:2]).name, b"%016d" % next(self._numbers)
        )

    def ack_assignment(self):
        if assignee := self._any_stream(Assignee):
            assignee.ack()

    def seek_out_of_band(self):
        name = self._random.choice(self._subscriptions).name
        self.world.report("lite_sought", name)
        self._administer("SeekSubscription", name=name, named_target=self._random.choice(("TAIL", "HEAD")))

    def add_partition(self):
        topic = self._random.choice(list(self._partition_counts))
        self._partition_counts[topic] += 1
        self._administer(
            "UpdateTopic",
            topic={"name": topic, "partition_config": {"count": self._partition_counts[topic]}},
            update_mask={"paths": ["partition_config.count"]},
        )

    def drain(self):
        """Reads every partition from its start."""
        for subscription in self._subscriptions[1::2]:
            for index in range(self._partition_counts[subscription.topic]):
                # A seek that is still pending turns away any reader that does not start at the cursor.
                for location in ({}, {"initial_location": {"cursor": {"offset": 0}}}):
                    reader = _Reader(self.world, subscription, index, location)
                    self.world.settle_disk()
                    if location:
                        reader.request(flow_control={"allowed_messages": 10_000, "allowed_bytes": _UNLIMITED})
                        self.world.wait(1)
                        self.world.report("lite_read_to_the_end", reader.number, reader.partition)
                    reader.cancel()

    def _administer(self, name, /, **fields):
        return self.world.administer(f"AdminService.{name}", **fields)

    def _any_index(self, topic):
        return self._random.randrange(self._partition_counts[topic])

    def _any_location(self):
        return self._random.choice(({"named_target": "HEAD"}, {"cursor": {"offset": 0}}))

    def _streams(self, kind):
        return [stream for stream in self.world.streams if isinstance(stream, kind)]

    def _any_stream(self, kind):
        return self._random.choice(self._streams(kind) or [None])
