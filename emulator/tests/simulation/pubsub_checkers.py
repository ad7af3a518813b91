"""Pub/Sub's promises, one checker for each."""

from collections import Counter, defaultdict

from pubsim.core import times
from tests.simulation.pubsub_workload import MAX_ATTEMPTS
from tests.simulation.world import Observer


class Checker(Observer):
    def __init__(self, world, ledger):
        super().__init__(world)
        self.ledger = ledger

    def options(self, subscription):
        return self.ledger.accounts[subscription].options

    def ids_of(self, subscription, ack_ids):
        known = self.ledger.accounts[subscription].ack_ids
        return {known[ack_id] for ack_id in ack_ids if ack_id in known}


class BacklogChecker(Checker):
    """Keeps a set for each subscription, to which a publish adds and which a seek replaces."""

    def __init__(self, world, ledger):
        super().__init__(world, ledger)
        self.sets = defaultdict(set)

    def on_stored(self, topic, message, time_ns, zones):
        for subscription in self.ledger.readers(topic, message):
            self.sets[subscription].add(message.id)

    def on_seeking(self, subscription, expected, to_snapshot):
        self.sets[subscription] = set(expected)


class NothingLost(BacklogChecker):
    """A message leaves a backlog only by that subscription's ack, seek or dead letter, or by age."""

    def on_published(self, sent, ids):
        stored = [self.ledger.messages.get(number) for number in ids]
        confirmed = [message._replace(id=number) for message, number in zip(sent, ids, strict=True)]
        self.require(stored == confirmed, f"{ids} were confirmed and not stored")

    def on_stored(self, topic, message, time_ns, zones):
        super().on_stored(topic, message, time_ns, zones)
        if message.forwarded_from:
            owed = self.sets[f"projects/shop/subscriptions/{message.forwarded_from}"]
            owed -= {number for number in owed if self.ledger.messages[number].data == message.data}

    def on_acking(self, subscription, ack_ids):
        self.sets[subscription] -= self.ids_of(subscription, ack_ids)

    def on_stepped(self):
        for subscription in self.ledger.accounts:
            for number in self.sets[subscription] - self.ledger.backlog(subscription):
                self.require(self.ledger.expired(subscription, number), f"{subscription} lost {number}")
                self.sets[subscription].remove(number)


class NothingInvented(BacklogChecker):
    """What is stored was published and not refused, once; what is delivered was stored for that reader."""

    def __init__(self, world, ledger):
        super().__init__(world, ledger)
        self._on_the_way = {}
        self._stored = set()

    def on_publishing(self, topic, sent):
        self._on_the_way.update(dict.fromkeys(sent, topic))

    def on_publish_failed(self, sent):
        for message in sent:
            self.require(self._on_the_way.pop(message, None), f"{message} was stored and refused")

    def on_stored(self, topic, message, time_ns, zones):
        super().on_stored(topic, message, time_ns, zones)
        self.require(message.id not in self.ledger.messages, f"the ID of {message} was used before")
        original = message._replace(id=0, forwarded_from="")
        if message.forwarded_from:
            self.require(original in self._stored, f"{message} is a copy of nothing")
        else:
            self.require(self._on_the_way.pop(original, None) == topic, f"{message} was not being published")
            self._stored.add(original)

    def on_delivered(self, subscription, received, stream, lease_seconds):
        message = received.message
        meant = message.id in self.sets[subscription] and self.ledger.messages[message.id] == message
        self.require(meant, f"{subscription} delivered {message}")


class LeasesHold(Checker):
    """A lease, the backoff after it and an ack within it each keep a message from coming again."""

    def __init__(self, world, ledger):
        super().__init__(world, ledger)
        self._acked = set()

    def on_acking(self, subscription, ack_ids):
        if not self.options(subscription).exactly_once:
            leases = self.ledger.live_leases(subscription, ack_ids)
            self._acked.update(lease.ack_id for lease in leases)

    def on_delivered(self, subscription, received, stream, lease_seconds):
        lease = self.ledger.accounts[subscription].leases.get(received.message.id)
        if lease and not lease.fragile:
            free_ns = lease.ends_ns + self.options(subscription).backoff_seconds * times.SECOND
            due = free_ns <= self.world.now_ns() and lease.ack_id not in self._acked
            self.require(due, f"{subscription} delivered {received.message} again, despite {lease}")


class ExactlyOnce(Checker):
    """Only the newest ack ID is confirmed, and then the message never returns, even after a crash."""

    def __init__(self, world, ledger):
        super().__init__(world, ledger)
        self._newest = {}
        self._acked = defaultdict(set)

    def on_delivered(self, subscription, received, stream, lease_seconds):
        number = received.message.id
        self.require(
            number not in self._acked[subscription], f"{subscription} delivered {number} after its ack"
        )
        self._newest[subscription, number] = received.ack_id

    def on_ack_confirmed(self, subscription, ack_ids):
        for ack_id in ack_ids if self.options(subscription).exactly_once else ():
            for number in self.ids_of(subscription, [ack_id]):
                self.require(
                    self._newest[subscription, number] == ack_id, f"the stale {ack_id} was confirmed"
                )
                self._acked[subscription].add(number)

    def on_seeking(self, subscription, expected, to_snapshot):
        self._acked[subscription].clear()


class KeysInOrder(BacklogChecker):
    """A delivery passes no earlier message of its key, and a redelivery brings the later ones again."""

    def __init__(self, world, ledger):
        super().__init__(world, ledger)
        self._sent = defaultdict(set)

    def on_seeking(self, subscription, expected, to_snapshot):
        super().on_seeking(subscription, expected, to_snapshot)
        self._sent[subscription].clear()

    def on_restarted(self, clean):
        for subscription in self.ledger.accounts:
            self.sets[subscription] |= self.ledger.backlog(subscription)

    def on_delivered(self, subscription, received, stream, lease_seconds):
        options, message = self.options(subscription), received.message
        if not (options.ordered and message.key) or options.dead_letters:
            return
        owed, sent = self.sets[subscription], self._sent[subscription]
        for number in owed | sent:
            if self.ledger.messages[number].key != message.key:
                continue
            if number > message.id:
                owed.add(number)
            elif number < message.id and number in owed:
                self.require(self.ledger.expired(subscription, number), f"{message} passed {number}")
        owed.discard(message.id)
        sent.add(message.id)


class AttemptsCounted(Checker):
    """Attempts are a subscription's own deliveries, and a dead letter takes all of them."""

    def __init__(self, world, ledger):
        super().__init__(world, ledger)
        self._deliveries = Counter()

    def on_delivered(self, subscription, received, stream, lease_seconds):
        key = (subscription.rpartition("/")[2], received.message.data)
        self._deliveries[key] += 1
        allowed = range(1, self._deliveries[key] + 1) if self.options(subscription).dead_letters else (0,)
        self.require(received.attempt in allowed, f"{subscription} miscounted {received}")

    def on_stored(self, topic, message, time_ns, zones):
        if message.forwarded_from:
            deliveries = self._deliveries[message.forwarded_from, message.data]
            self.require(deliveries >= MAX_ATTEMPTS, f"{message} was forwarded after {deliveries} deliveries")


class FlowControlled(Checker):
    """A stream at its limit gets nothing more."""

    def __init__(self, world, ledger):
        super().__init__(world, ledger)
        self._limits = {}

    def on_limited(self, stream, limit):
        self._limits[stream] = limit

    def on_delivered(self, subscription, received, stream, lease_seconds):
        if limit := self._limits.get(stream):
            now_ns, backlog = self.world.now_ns(), self.ledger.backlog(subscription)
            held = sum(
                lease.stream == stream and lease.ends_ns > now_ns and not lease.fragile and number in backlog
                for number, lease in self.ledger.accounts[subscription].leases.items()
            )
            self.require(held < limit, f"stream {stream} holds {held} of {limit}, and got {received.message}")


class SeekAndRetention(Checker):
    """A seek gives exactly what is retained for its target, and nothing is delivered past its age."""

    def __init__(self, world, ledger):
        super().__init__(world, ledger)
        self._new = set()

    def on_stored(self, topic, message, time_ns, zones):
        # A publish that overlaps a jump may count as delivered before it.
        self._new.add(message.id)

    def on_stepped(self):
        self._new.clear()

    def on_sought(self, subscription, expected):
        backlog = sorted(self.ledger.backlog(subscription))
        self.require(backlog == expected, f"a seek left {subscription} with {backlog}, not {expected}")

    def on_delivered(self, subscription, received, stream, lease_seconds):
        message = received.message
        if message.id not in self._new:
            self.require(not self.ledger.expired(subscription, message.id), f"{message} had expired")


class RestartKeepsBacklogs(Checker):
    """Once the disk has caught up, a restart changes no backlog."""

    def on_stopping(self, clean):
        self._before = {name: self.ledger.backlog(name) for name in self.ledger.accounts} if clean else {}

    def on_restarted(self, clean):
        for subscription, before in self._before.items():
            after = self.ledger.backlog(subscription)
            kept = {number for number in before if not self.ledger.expired(subscription, number)}
            # An early ack completes when the message before it expires.
            self.require(after == before if kept == before else after <= kept, f"{subscription} changed")


class NoSubscriberSleeps(Checker):
    """Nobody with room waits beside a message that it could have."""

    def on_stepped(self):
        for subscription in self.world.cloud.pubsub.subscriptions.registry.unsorted():
            backlog = subscription.backlog
            for consumer in subscription.distributor.consumers:
                entry = min(consumer.room()) > 0 and backlog.queue.first_for(consumer)
                self.require(not entry or not backlog.log.in_reach(entry.batch), f"{backlog.name} is stalled")


CHECKERS = (
    NothingInvented,
    NothingLost,
    LeasesHold,
    ExactlyOnce,
    KeysInOrder,
    AttemptsCounted,
    FlowControlled,
    SeekAndRetention,
    RestartKeepsBacklogs,
    NoSubscriberSleeps,
)
