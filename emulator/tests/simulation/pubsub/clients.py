"""Pub/Sub's publishers and subscribers."""

import itertools
from functools import partial

from pubsim.core.settings import MIB
from tests.simulation.pubsub.messages import ON_SUBSCRIPTION, Content, Flaw, Message, Received
from tests.simulation.pubsub.settings import DEAD_LETTERS, Kind
from tests.simulation.streams import TappedStream
from tests.simulation.world import Observer

_STREAM_DEADLINE_SECONDS = 20


def _report_deliveries(world, subscription, response, holder, lease_seconds):
    for item in response.received_messages:
        transformed = ON_SUBSCRIPTION.attribute in item.message.attributes
        received = Received(Message.of(item.message), transformed, item.ack_id, item.delivery_attempt)
        world.report("delivered", subscription, received, holder, lease_seconds)


class Stream(TappedStream):
    rpc = "StreamingPull"

    def __init__(self, world, subscription, held, max_messages, max_bytes):
        super().__init__(world, subscription)
        self.max_messages = max_messages
        self.max_bytes = max_bytes
        self._held = held
        self.request(
            subscription=subscription,
            stream_ack_deadline_seconds=_STREAM_DEADLINE_SECONDS,
            max_outstanding_messages=max_messages,
            max_outstanding_bytes=max_bytes,
        )

    def asking(self, request):
        if request.ack_ids:
            self.world.report("acking", self.resource, list(request.ack_ids))
        if ack_ids := list(request.modify_deadline_ack_ids):
            self.world.report("deadline_set", self.resource, ack_ids, request.modify_deadline_seconds[0])

    def answering(self, response):
        _report_deliveries(self.world, self.resource, response, self.number, _STREAM_DEADLINE_SECONDS)
        if response.HasField("acknowledge_confirmation"):
            acks = response.acknowledge_confirmation
            self.world.report("ack_answered", self.resource, list(acks.ack_ids), list(acks.invalid_ack_ids))

    def received(self, response):
        self._held += [item.ack_id for item in response.received_messages]


class Clients(Observer):
    def __init__(self, world, ledger):
        super().__init__(world)
        self._ledger = ledger
        self._random = world.random
        self._numbers = itertools.count()
        self._held = {}
        """By subscription, the ack IDs that its client has been given."""
        self._flaw_odds = self._random.choice((0, 0.1, 0.3))
        self._paddings = (0, 500, 3000) if world.max_storage_bytes < MIB else (0, 0, 0, 500)
        self.actions = {
            self.publish: 16, self.publish_singles: 1, self.publish_many: 0.15, self.pull: 11, self.stream: 4,
            self.ack: 12, self.nack: 7, self.extend: 3, self.nack_again_and_again: 2, self.work_off: 1.5,
        }  # fmt: skip

    def on_subscription_changing(self, subscription, settings):
        self._held.setdefault(subscription, [])

    def on_unsubscribing(self, subscription):
        del self._held[subscription]

    def publish(self):
        self._publish(self._any_topic(), self._random.randint(1, 4))

    def publish_singles(self):
        topic = self._any_topic()
        for _ in range(self._random.randint(5, 20)):
            self._publish(topic, 1)

    def publish_many(self):
        self._publish(self._any_topic(), 70)

    def pull(self, subscription=None, limit=None):
        subscription, report = subscription or self._any_subscription(), self.world.report
        held, number, lease_seconds = self._held[subscription], len(self.world.trace), 0
        at_once = bool(limit) or self._random.random() < 0.6

        def began():
            nonlocal number, lease_seconds
            if account := self._ledger.accounts.get(subscription):
                number, lease_seconds = len(self.world.trace), account.settings.deadline_seconds
            report("pulling", subscription, number)

        def succeeded(raw, parse):
            response = parse(raw)
            _report_deliveries(self.world, subscription, response, number, lease_seconds)
            report("pulled", subscription, number, at_once and not response.received_messages)

        self.world.call(
            "Pull",
            {
                "subscription": subscription,
                "max_messages": limit or self._random.randint(1, 8),
                "return_immediately": at_once,
            },
            began=began,
            succeeded=succeeded,
            failed=lambda _: report("pulled", subscription, number, False),
            answered=lambda response: held.extend(item.ack_id for item in response.received_messages),
        )

    def stream(self):
        subscription, choose = self._any_subscription(), self._random.choice
        Stream(self.world, subscription, self._held[subscription], choose((0, 1, 3, 6)), choose((0, 0, 800)))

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
        subscription, count = self._any_subscription(), self._random.randint(1, 3)
        for _ in range(self._random.randint(4, 7)):
            self.pull(subscription, count)
            self._set_deadline(subscription, self._held[subscription][-count:], None, 0)

    def work_off(self):
        """Takes all that there is, and acks nearly all."""
        subscription = self._any_subscription()
        held = self._held[subscription]
        before = len(held)
        self.pull(subscription, 1000)
        done = [ack_id for ack_id in held[before:] if self._random.random() < 0.9]
        held[before:] = [ack_id for ack_id in held[before:] if ack_id not in done]
        self._ack(subscription, done)

    def drain(self):
        """One round of well-behaved subscribers."""
        for subscription, held in self._held.items():
            for _ in range(1000 if self._ledger.accounts[subscription].settings.kind is Kind.PULL else 0):
                held.clear()
                self.pull(subscription, 1000)
                if not held:
                    break
                self._ack(subscription, held[:])
                self.world.settle_disk()

    def _publish(self, topic, count):
        key, report = self._random.choice(("", "", "a", "b")), self.world.report
        sent = [self._content(key, self._flaw_odds * min(1, 4 / count)) for _ in range(count)]
        self.world.call(
            "Publish",
            {"topic": topic, "messages": [content.fields() for content in sent]},
            began=partial(report, "publishing", topic, sent),
            succeeded=lambda raw, parse: report("published", sent, list(map(int, parse(raw).message_ids))),
            failed=lambda error: report("publish_failed", sent, error.code),
        )

    def _content(self, key, flaw_odds):
        choose, number = self._random.choice, next(self._numbers)
        flaw = choose([*list(Flaw)[1:], Flaw.UNFIT]) if self._random.random() < flaw_odds else Flaw.NONE
        text = f'{{"n":"x{number}"}}' if flaw is Flaw.UNFIT else f'{{"n":{number}}}'
        return Content(text, choose(self._paddings), key, choose(("red", "blue")), flaw.value)

    def _ack(self, subscription, ack_ids):
        def answer(refusals):
            confirmed = [ack_id for ack_id in ack_ids if ack_id not in refusals]
            invalid = [ack_id for ack_id in ack_ids if "INVALID" in refusals.get(ack_id, "")]
            self.world.report("ack_answered", subscription, confirmed, invalid)

        if ack_ids:
            self.world.call(
                "Acknowledge",
                {"subscription": subscription, "ack_ids": ack_ids},
                began=partial(self.world.report, "acking", subscription, ack_ids),
                succeeded=lambda *_: answer({}),
                failed=lambda error: error.info and answer(error.info.metadata),
            )

    def _set_deadline(self, subscription, ack_ids, stream, seconds):
        def began():
            account = self._ledger.accounts.get(subscription)
            if account and account.settings.kind is Kind.PULL:
                self.world.report("deadline_set", subscription, ack_ids, seconds)

        if stream:
            stream.request(modify_deadline_ack_ids=ack_ids, modify_deadline_seconds=[seconds] * len(ack_ids))
        elif ack_ids:
            self.world.call(
                "ModifyAckDeadline",
                {"subscription": subscription, "ack_ids": ack_ids, "ack_deadline_seconds": seconds},
                began=began,
            )

    def _any_topic(self):
        topics = self._ledger.topics.items()
        return self._random.choice(
            [name for name, each in topics if name != DEAD_LETTERS and not each.deleted]
        )

    def _any_subscription(self):
        """Dead letters are mostly left to pile up."""
        settings = [self._ledger.accounts[name].settings for name in self._held]
        weights = [
            1 if each.topic == DEAD_LETTERS else 5 if each.kind is Kind.PULL else 0.1 for each in settings
        ]
        return self._random.choices(list(self._held), weights)[0]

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
