"""Pub/Sub's publishers, subscribers and operator."""

import itertools
from functools import partial

from pubsim.core import times, wire
from tests.simulation.ledger import Message, Options, Received
from tests.simulation.streams import TappedStream
from tests.simulation.world import Observer

DEAD_LETTERS = "projects/shop/topics/dead-letters"
MAX_ATTEMPTS = 5
_ACK_DEADLINE_SECONDS = 10
_STREAM_DEADLINE_SECONDS = 20


def _report_deliveries(world, subscription, response, stream, lease_seconds):
    for item in response.received_messages:
        received = Received(Message.of(item.message), item.ack_id, item.delivery_attempt)
        world.report("delivered", subscription, received, stream, lease_seconds)


class _Stream(TappedStream):
    rpc = "StreamingPull"

    def __init__(self, world, subscription, held, limit):
        super().__init__(world, subscription)
        self._held = held
        world.report("limited", self.number, limit)
        self.request(
            subscription=subscription,
            stream_ack_deadline_seconds=_STREAM_DEADLINE_SECONDS,
            max_outstanding_messages=limit,
        )

    def asking(self, request):
        if request.ack_ids:
            self.world.report("acking", self.resource, list(request.ack_ids))
        if 0 in request.modify_deadline_seconds:
            self._report_deadline(request)

    def asked(self, request):
        if any(request.modify_deadline_seconds):
            self._report_deadline(request)

    def answering(self, response):
        _report_deliveries(self.world, self.resource, response, self.number, _STREAM_DEADLINE_SECONDS)
        if confirmed := response.acknowledge_confirmation.ack_ids:
            self.world.report("ack_confirmed", self.resource, list(confirmed))

    def received(self, response):
        self._held += [item.ack_id for item in response.received_messages]

    def _report_deadline(self, request):
        ack_ids, seconds = list(request.modify_deadline_ack_ids), request.modify_deadline_seconds[0]
        self.world.report("deadline_set", self.resource, ack_ids, seconds)


class PubSubWorkload(Observer):
    def __init__(self, world, ledger):
        super().__init__(world)
        self._ledger = ledger
        self._random = world.random
        self._numbers = itertools.count()
        self._held = {}
        """By subscription, the ack IDs that its client has been given."""
        self._topics = [f"projects/shop/topics/topic-{n}" for n in range(self._random.randint(1, 2))]
        self.actions = {
            self.publish: 20, self.pull: 12, self.stream: 4, self.ack: 14, self.nack: 8, self.extend: 3,
            self.nack_again_and_again: 1, self.subscribe: 0.7, self.unsubscribe: 0.4, self.seek_to_time: 1,
            self.take_snapshot: 1, self.seek_to_snapshot: 1, self.delete_snapshot: 0.3,
        }  # fmt: skip

    def set_up(self):
        for topic in (*self._topics, DEAD_LETTERS):
            seconds = self._random.choice((0, 0, 1200))
            retention = {"message_retention_duration": {"seconds": seconds}} if seconds else {}
            self.world.administer("CreateTopic", name=topic, **retention)
            self.world.report("topic_created", topic, seconds)
            self._watch(topic)
        self.subscribe(Options(DEAD_LETTERS))
        for _ in range(self._random.randint(1, 3)):
            self.subscribe()

    def on_restarted(self, clean):
        for topic in (*self._topics, DEAD_LETTERS):
            # A publish that was never answered may have been stored.
            for batch in self._watch(topic).log.batches.values():
                if batch.first_offset not in self._ledger.messages:
                    self._report_stored(topic, batch)

    def publish(self):
        topic, key = self._random.choice(self._topics), self._random.choice(("", "", "a", "b"))
        sent = [
            Message(0, b"m%d" % next(self._numbers), key, self._random.choice(("red", "blue")), "")
            for _ in range(self._random.randint(1, 4))
        ]
        messages = [{"data": m.data, "ordering_key": key, "attributes": {"colour": m.colour}} for m in sent]
        report = self.world.report
        self.world.call(
            "Publish",
            {"topic": topic, "messages": messages},
            began=partial(report, "publishing", topic, sent),
            succeeded=lambda raw, parse: report("published", sent, list(map(int, parse(raw).message_ids))),
            failed=lambda _: report("publish_failed", sent),
        )

    def pull(self, subscription=None, limit=None):
        subscription = subscription or self._any_subscription()
        held = self._held[subscription]
        at_once = bool(limit) or self._random.random() < 0.6
        self.world.call(
            "Pull",
            {
                "subscription": subscription,
                "max_messages": limit or self._random.randint(1, 8),
                "return_immediately": at_once,
            },
            succeeded=lambda raw, parse: _report_deliveries(
                self.world, subscription, parse(raw), None, _ACK_DEADLINE_SECONDS
            ),
            answered=lambda response: held.extend(item.ack_id for item in response.received_messages),
        )

    def stream(self):
        subscription = self._any_subscription()
        _Stream(self.world, subscription, self._held[subscription], self._random.choice((0, 1, 3, 6)))

    def ack(self):
        subscription, ack_ids, stream = self._some_held()
        if stream:
            stream.request(ack_ids=ack_ids)
        else:
            self._ack(subscription, ack_ids)

    def nack(self):
        self._set_deadline(*self._some_held(), 0)

    def extend(self):
        self._set_deadline(*self._some_held(), self._random.choice((1, 15, 600)))

    def nack_again_and_again(self):
        subscription = self._any_subscription()
        for _ in range(MAX_ATTEMPTS):
            self.pull(subscription, 2)
            self._set_deadline(subscription, self._held[subscription][-2:], None, 0)

    def subscribe(self, options=None):
        chance = self._random.random
        options = options or Options(
            self._random.choice(self._topics),
            *(chance() < odds for odds in (0.4, 0.35, 0.25, 0.35, 0.3)),
            backoff_seconds=self._random.choice((0, 0, 5)),
            retention_seconds=self._random.choice((600, 3600)),
        )
        name = f"projects/shop/subscriptions/sub-{next(self._numbers)}"
        self._held[name] = []
        applied = partial(self.world.report, "subscribed", name, options)
        self.world.administer("CreateSubscription", applied, name=name, **_fields(options))

    def unsubscribe(self):
        subscription = self._any_subscription()
        if len(self._held) > 1:
            # Settled first, so that no report about it comes later.
            self.world.mend_disk()
            self.world.settle_disk()
            self.world.administer("DeleteSubscription", subscription=subscription)
            self.world.report("unsubscribed", subscription)
            del self._held[subscription]

    def seek_to_time(self):
        subscription = self._any_subscription()
        time_ns = self.world.now_ns() - self._random.choice((-1, 0, 3, 100, 10_000)) * times.SECOND
        self.world.mend_disk()
        expected = self._ledger.after_seek_to_time(subscription, time_ns)
        self._seek(subscription, expected, time=times.timestamp(time_ns))

    def take_snapshot(self):
        name, subscription = f"projects/shop/snapshots/snap-{next(self._numbers)}", self._any_subscription()
        applied = partial(self.world.report, "snapshot_taken", name, subscription)
        self.world.administer("CreateSnapshot", applied, name=name, subscription=subscription)

    def seek_to_snapshot(self):
        subscription = self._any_subscription()
        topic = self._ledger.accounts[subscription].options.topic
        if snapshots := [name for name, taken in self._ledger.snapshots.items() if taken[0] == topic]:
            snapshot = self._random.choice(snapshots)
            self.world.mend_disk()
            expected = self._ledger.after_seek_to_snapshot(subscription, snapshot)
            self._seek(subscription, expected, snapshot=snapshot)

    def delete_snapshot(self):
        for snapshot in list(self._ledger.snapshots)[:1]:
            self.world.administer("DeleteSnapshot", snapshot=snapshot)
            self.world.report("snapshot_deleted", snapshot)

    def drain(self):
        """One round of a well-behaved subscriber. True once nothing is left."""
        for subscription, held in self._held.items():
            while True:
                held.clear()
                self.pull(subscription, 1000)
                if not held or len(self.world.trace) > 20_000:
                    break
                self._ack(subscription, held[:])
                self.world.settle_disk()
        return not any(map(self._ledger.backlog, self._held))

    def _seek(self, subscription, expected, **target):
        self.world.report("seeking", subscription, sorted(expected), "snapshot" in target)
        applied = partial(self.world.report, "sought", subscription, sorted(expected))
        self.world.administer("Seek", applied, subscription=subscription, **target)

    def _ack(self, subscription, ack_ids):
        def confirm(refused):
            accepted = [ack_id for ack_id in ack_ids if ack_id not in refused]
            self.world.report("ack_confirmed", subscription, accepted)

        if ack_ids:
            self.world.call(
                "Acknowledge",
                {"subscription": subscription, "ack_ids": ack_ids},
                began=partial(self._report_if_there, "acking", subscription, ack_ids),
                succeeded=lambda *_: confirm(()),
                failed=lambda error: error.info and confirm(error.info.metadata),
            )

    def _set_deadline(self, subscription, ack_ids, stream, seconds):
        if stream:
            stream.request(modify_deadline_ack_ids=ack_ids, modify_deadline_seconds=[seconds] * len(ack_ids))
        elif ack_ids:
            self.world.call(
                "ModifyAckDeadline",
                {"subscription": subscription, "ack_ids": ack_ids, "ack_deadline_seconds": seconds},
                began=partial(self._report_if_there, "deadline_set", subscription, ack_ids, seconds),
            )

    def _report_if_there(self, name, subscription, *details):
        if subscription in self._held:
            self.world.report(name, subscription, *details)

    def _any_subscription(self):
        return self._random.choice(list(self._held))

    def _some_held(self):
        """Mostly recent ack IDs, sometimes stale or used ones, and a stream to send them on, or None."""
        subscription = self._random.choice(
            [name for name, held in self._held.items() if held] or [*self._held]
        )
        held = self._held[subscription]
        pool = held if self._random.random() < 0.2 else held[-6:]
        ack_ids = self._random.sample(pool, min(len(pool), self._random.randint(1, 4)))
        if self._random.random() < 0.7:
            held[:] = [ack_id for ack_id in held if ack_id not in ack_ids]
        streams = [stream for stream in self.world.streams if stream.resource == subscription]
        return subscription, ack_ids, self._random.choice([None, *streams])

    def _watch(self, name):
        topic = self.world.cloud.pubsub.topics.get(name)
        topic.watchers[partial(self._report_stored, name)] = None
        return topic

    def _report_stored(self, topic, batch):
        for record in batch.records:
            message = Message.of(wire.pubsub.PubsubMessage.FromString(record))
            self.world.report("stored", topic, message, batch.publish_time_ns, batch.zones)


def _fields(options):
    fields = {
        "topic": options.topic,
        "ack_deadline_seconds": _ACK_DEADLINE_SECONDS,
        "enable_message_ordering": options.ordered,
        "enable_exactly_once_delivery": options.exactly_once,
        "filter": 'attributes.colour = "red"' if options.red_only else "",
        "retain_acked_messages": options.retain_acked,
        "message_retention_duration": {"seconds": options.retention_seconds},
    }
    if options.dead_letters:
        fields["dead_letter_policy"] = {
            "dead_letter_topic": DEAD_LETTERS,
            "max_delivery_attempts": MAX_ATTEMPTS,
        }
    if options.backoff_seconds:
        backoffs = {
            "minimum_backoff": {"seconds": options.backoff_seconds},
            "maximum_backoff": {"seconds": 60},
        }
        fields["retry_policy"] = backoffs
    return fields
