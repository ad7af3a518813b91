"""Bugs to plant in the real code, each with the checker that must catch it."""

from dataclasses import replace
from typing import NamedTuple

from pubsim.api.call_faults import CallFaults, StreamFaults
from pubsim.lite.assignment_stream import AssignmentStream
from pubsim.lite.idempotence import Producer
from pubsim.lite.partition import Partition
from pubsim.lite.subscribe_stream import SubscribeStream
from pubsim.lite.subscription import Subscription as LiteSubscription
from pubsim.pubsub.backlog import Backlog
from pubsim.pubsub.holds import Holds
from pubsim.pubsub.policy import Policy
from pubsim.pubsub.ready_queue import ReadyQueue
from pubsim.pubsub.retainer import Retainer
from pubsim.pubsub.streaming_pull import StreamingPull
from pubsim.pubsub.subscription import Subscription
from pubsim.pubsub.subscriptions import Subscriptions
from pubsim.storage.log import Log
from pubsim.storage.placement import GlobalPlacement, RegionalPlacement
from pubsim.storage.replication import Replication
from pubsim.storage.sqlite_journal import SqliteJournal
from tests.simulation import lite_checkers as lite
from tests.simulation import pubsub_checkers as pubsub
from tests.simulation import system_checkers as system


class Bug(NamedTuple):
    checker: type
    owner: type
    attribute: str
    replacement: object
    first_seed: int = 0
    """Where to start looking, to save time on a bug that few seeds meet."""


def _nothing(*_, **__):
    return None


def _forgetting(table):
    def rows(journal, wanted):
        return () if wanted == table else journal._reader.rows(wanted)

    return rows


def _forwarding_early(config, correct=Policy.of):
    policy = correct(config)
    return replace(policy, max_attempts=min(policy.max_attempts, 2))


def _losing_the_slow(faults, step, delay_ns=0, correct=StreamFaults.in_order):
    if not delay_ns:
        correct(faults, step)


def _for_free(stream, portion, correct=SubscribeStream._deliver):
    correct(stream, portion)
    stream._byte_tokens += portion.quota_bytes


BUGS = {
    "a publish is answered before its commit": Bug(pubsub.NothingLost, SqliteJournal, "commit", _nothing, 12),
    "a failed publish stays on disk": Bug(pubsub.NothingInvented, Log, "_forget", _nothing, 34),
    "backoff is skipped": Bug(pubsub.LeasesHold, Policy, "backoff_ns", lambda *_: 0),
    "an extension is ignored": Bug(pubsub.LeasesHold, Backlog, "extend", lambda *_: 0, 21),
    "a stale ack ID is confirmed": Bug(pubsub.ExactlyOnce, Holds, "remember_lapsed", _nothing, 22),
    "keys are ignored": Bug(pubsub.KeysInOrder, ReadyQueue, "join_lane", _nothing),
    "dead letters go early": Bug(pubsub.AttemptsCounted, Policy, "of", staticmethod(_forwarding_early)),
    "a stream's limit is ignored": Bug(pubsub.FlowControlled, StreamingPull, "room", lambda _: (9, 9999)),
    "nothing expires": Bug(pubsub.SeekAndRetention, Subscription, "_schedule_retention", _nothing),
    "acked messages are not retained": Bug(pubsub.SeekAndRetention, Subscription, "_retain", _nothing, 228),
    "acks are not saved": Bug(pubsub.RestartKeepsBacklogs, SqliteJournal, "put_mark", _nothing, 12),
    "a recovery wakes nobody": Bug(pubsub.NoSubscriberSleeps, Subscriptions, "_zones_changed", _nothing, 70),
    "a lost write's offsets are reused": Bug(lite.OffsetsNameOneMessage, Partition, "_save", _nothing, 14),
    "a resend is stored again": Bug(lite.OffsetsNameOneMessage, Producer, "next_sequence", 0),
    "a failed write's resend is dropped": Bug(lite.ReadsSkipNothing, Producer, "withdraw", _nothing, 26),
    "tokens are not spent": Bug(lite.TokensAreSpent, SubscribeStream, "_deliver", _for_free),
    "a commit is not saved": Bug(lite.CommitsLast, LiteSubscription, "commit", _nothing),
    "a leaver keeps its partitions": Bug(lite.PartitionsHaveOneOwner, AssignmentStream, "_leave", _nothing),
    "nothing fails over": Bug(lite.LiteFollowsTheZoneTable, RegionalPlacement, "zones_changed", _nothing),
    "copies never catch up": Bug(lite.LiteFollowsTheZoneTable, Replication, "catch_up", _nothing, 13),
    "the clock is not restored": Bug(system.TimeMovesForward, SqliteJournal, "rows", _forgetting("clock")),
    "a slow response is lost": Bug(system.FaultsOnlyDelay, StreamFaults, "in_order", _losing_the_slow, 13),
    "a partition never lets go": Bug(system.FaultsOnlyDelay, CallFaults, "_faults_changed", _nothing, 68),
    "failed storage is read": Bug(
        system.PubSubSurvivesAZone, GlobalPlacement, "in_reach", lambda *_: True, 58
    ),
    "leases never end": Bug(system.BacklogsDrain, Backlog, "_lease_expired", _nothing),
    "a retainer's timer outlasts it": Bug(system.ResetLeavesNothing, Retainer, "release_all", _nothing),
}
