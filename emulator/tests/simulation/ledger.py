"""What the reports say about Pub/Sub, for checkers to consult. It hears each report after they have."""

from dataclasses import dataclass, field
from typing import NamedTuple

from pubsim.core import times
from pubsim.pubsub import bits
from tests.simulation.world import Observer

SNAPSHOT_GRACE_NS = 10 * times.MINUTE


class Message(NamedTuple):
    id: int
    data: bytes
    key: str
    colour: str
    forwarded_from: str

    @classmethod
    def of(cls, message):
        attributes = message.attributes
        source = attributes.get("CloudPubSubDeadLetterSourceSubscription", "")
        return cls(int(message.message_id), message.data, message.ordering_key, attributes["colour"], source)


class Received(NamedTuple):
    message: Message
    ack_id: str
    attempt: int


class Options(NamedTuple):
    topic: str
    ordered: bool = False
    exactly_once: bool = False
    red_only: bool = False
    dead_letters: bool = False
    retain_acked: bool = False
    backoff_seconds: int = 0
    retention_seconds: int = 3600


@dataclass
class Lease:
    ack_id: str
    stream: int | None
    ends_ns: int
    fragile: bool
    """A duplicate fault or an earlier message of its key may end it at any time."""


@dataclass
class Account:
    options: Options
    first_id: int
    leases: dict[int, Lease] = field(default_factory=dict)
    ack_ids: dict[str, int] = field(default_factory=dict)
    """Those given since the last seek, with their messages' IDs."""
    kept_until_ns: int = 0

    def wants(self, message):
        return message.colour == "red" or not self.options.red_only


class Ledger(Observer):
    def __init__(self, world):
        super().__init__(world)
        self.topic_retention_ns = {}
        self.messages = {}
        self.published_ns = {}
        self.by_topic = {}
        self.accounts = {}
        self.snapshots = {}
        self._duplicating = False

    def backlog(self, subscription):
        entries = self.world.cloud.pubsub.subscriptions.get(subscription).backlog.entries
        return {first + index for first in entries for index in bits.indexes_of(entries[first].unacked)}

    def readers(self, topic, message):
        accounts = self.accounts.items()
        return [
            name for name, account in accounts if account.options.topic == topic and account.wants(message)
        ]

    def expired(self, subscription, message_id, kept_until_ns=None):
        account = self.accounts[subscription]
        options = account.options
        retention_ns = max(options.retention_seconds * times.SECOND, self.topic_retention_ns[options.topic])
        kept_until_ns = account.kept_until_ns if kept_until_ns is None else kept_until_ns
        return max(self.published_ns[message_id] + retention_ns, kept_until_ns) <= self.world.now_ns()

    def live_leases(self, subscription, ack_ids):
        account, now_ns = self.accounts[subscription], self.world.now_ns()
        leases = ((ack_id, account.leases.get(account.ack_ids.get(ack_id))) for ack_id in ack_ids)
        return [
            lease for ack_id, lease in leases if lease and lease.ack_id == ack_id and lease.ends_ns > now_ns
        ]

    def after_seek_to_time(self, subscription, time_ns):
        account, backlog = self.accounts[subscription], self.backlog(subscription)
        options = account.options

        def is_retained(message_id):
            age_ns = self.world.now_ns() - self.published_ns[message_id]
            own = options.retain_acked and message_id >= account.first_id
            return (
                (message_id in backlog and not self.expired(subscription, message_id, kept_until_ns=0))
                or age_ns < self.topic_retention_ns[options.topic]
                or (own and age_ns < options.retention_seconds * times.SECOND)
            )

        since = (number for number in self.by_topic[options.topic] if self.published_ns[number] >= time_ns)
        return {number for number in since if is_retained(number) and account.wants(self.messages[number])}

    def after_seek_to_snapshot(self, subscription, snapshot):
        wants = self.accounts[subscription].wants
        return {number for number in self.snapshots[snapshot][1] if wants(self.messages[number])}

    def on_topic_created(self, topic, retention_seconds):
        self.topic_retention_ns[topic] = retention_seconds * times.SECOND
        self.by_topic[topic] = []

    def on_subscribed(self, subscription, options):
        self.accounts[subscription] = Account(options, max(self.by_topic[options.topic], default=0) + 1)

    def on_unsubscribed(self, subscription):
        del self.accounts[subscription]

    def on_snapshot_taken(self, snapshot, subscription):
        self.snapshots[snapshot] = (self.accounts[subscription].options.topic, self.backlog(subscription))

    def on_snapshot_deleted(self, snapshot):
        del self.snapshots[snapshot]

    def on_stored(self, topic, message, time_ns, zones):
        self.messages[message.id] = message
        self.published_ns[message.id] = time_ns
        self.by_topic[topic].append(message.id)
        for snapshot_topic, contents in self.snapshots.values():
            if snapshot_topic == topic:
                contents.add(message.id)

    def on_struck(self, kind):
        self._duplicating |= kind == "duplicate"

    def on_stepped(self):
        self._duplicating = False

    def on_delivered(self, subscription, received, stream, lease_seconds):
        account, message = self.accounts[subscription], received.message
        options = account.options
        fragile = (self._duplicating and not options.exactly_once) or bool(options.ordered and message.key)
        ends_ns = self.world.now_ns() + lease_seconds * times.SECOND
        account.leases[message.id] = Lease(received.ack_id, stream, ends_ns, fragile)
        account.ack_ids[received.ack_id] = message.id

    def on_acking(self, subscription, ack_ids):
        self.on_deadline_set(subscription, ack_ids, 0)

    def on_deadline_set(self, subscription, ack_ids, seconds):
        for lease in self.live_leases(subscription, ack_ids):
            lease.ends_ns = self.world.now_ns() + seconds * times.SECOND

    def on_seeking(self, subscription, expected, to_snapshot):
        account = self.accounts[subscription]
        account.leases.clear()
        account.ack_ids.clear()
        account.kept_until_ns = self.world.now_ns() + SNAPSHOT_GRACE_NS if to_snapshot else 0

    def on_stopping(self, clean):
        for account in self.accounts.values():
            account.leases.clear()
