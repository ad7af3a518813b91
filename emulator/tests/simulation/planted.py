"""Bugs to plant in the real code, each with the checker that must catch it.

Pub/Sub's are planted at its edges wherever they can be, so that they outlast a change of its insides.
"""

from typing import NamedTuple

from pubsim import wire
from pubsim.api import dispatch
from pubsim.api.call_faults import CallFaults, StreamFaults
from pubsim.api.dispatch import Stream
from pubsim.connectors.buckets.storage_exporter import StorageExporter
from pubsim.connectors.exporter import Exporter
from pubsim.connectors.push.window import PushWindow
from pubsim.lite.partitions.idempotence import Producer
from pubsim.lite.partitions.partition import Partition
from pubsim.lite.partitions.replication import ReplicatedLog
from pubsim.lite.resources.subscription import Subscription as LiteSubscription
from pubsim.lite.streams.assignment import AssignmentStream
from pubsim.lite.streams.subscribe import SubscribeStream
from pubsim.pubsub.delivery.log.reader import Reader
from pubsim.pubsub.resources import subscriptions
from pubsim.pubsub.resources.subscriptions import Subscriptions
from pubsim.pubsub.resources.topic import Topic
from pubsim.pubsub.schemas.service import Schemas
from pubsim.pubsub.subscriber import acking, pull
from pubsim.storage.placement import GlobalPlacement, RegionalPlacement
from pubsim.storage.sqlite.journal import SqliteJournal
from pubsim.storage.store import Room, Store
from tests.simulation import system_checkers as system
from tests.simulation.lite import checkers as lite
from tests.simulation.pubsub import backlog_checkers as backlog
from tests.simulation.pubsub import delivery_checkers as delivery


class Bug(NamedTuple):
    checker: type
    owner: object
    attribute: str
    replacement: object
    first_seed: int = 0
    """Where to start looking, to save time on a bug that few seeds meet."""


def _nothing(*_, **__):
    return None


def _misreading(rpc, misread, correct=dispatch.parse_request):
    """The server takes one kind of request to say something else."""

    def parse_request(method, payload):
        request = correct(method, payload)
        if method.name == rpc and "pubsublite" not in method.service:
            misread(request)
        return request

    return dispatch, "parse_request", parse_request


def _ignoring(rpc, field):
    return _misreading(rpc, lambda request: request.ClearField(field))


def _changing(rpc, field, change):
    return _misreading(rpc, lambda request: setattr(request, field, change(getattr(request, field))))


def _forwarding_early(config):
    if config.HasField("dead_letter_policy"):
        config.dead_letter_policy.max_delivery_attempts = 5


def _seeking_late(request):
    if request.HasField("time"):
        request.time.FromNanoseconds(request.time.ToNanoseconds() + 1)


def _latest_first(deliveries, correct=pull.encode_deliveries):
    response = wire.pubsub.PullResponse.FromString(correct(deliveries))
    return wire.pubsub.PullResponse(received_messages=response.received_messages[::-1]).SerializeToString()


def _forgetting(table):
    def rows(journal, wanted):
        return () if wanted == table else journal._reader.rows(wanted)

    return rows


def _acking_what_a_replaced_export_refused(exporter, receipts, refusals, correct=Exporter._written):
    correct(exporter, receipts, refusals if exporter.attached else {})


def _refusing_dead_letters_too(store, size_bytes, *_, correct=Store.check_room):
    correct(store, size_bytes, Room.NEW)


def _to_the_first_subscription(registry, name, *message, correct=subscriptions.send_back):
    target = registry.find(name)
    return correct(
        registry, next(iter(target.topic.subscriptions), target).name if target else name, *message
    )


def _losing_the_slow(faults, step, delay_ns=0, sends=False, correct=StreamFaults.in_order):
    if not delay_ns:
        correct(faults, step, sends=sends)


def _for_free(stream, read_range, correct=SubscribeStream._deliver):
    correct(stream, read_range)
    stream._byte_tokens += read_range.quota_bytes


BUGS = {
    "a schema is not enforced": Bug(
        backlog.PublishesAreWhole, Schemas, "enforce", lambda _, __, records: records
    ),
    "a topic's transform is skipped": Bug(
        backlog.PublishesAreWhole, *_ignoring("CreateTopic", "message_transforms")
    ),
    "the filter is ignored": Bug(backlog.NothingInvented, *_ignoring("CreateSubscription", "filter")),
    "an update during a write acks what did not fit": Bug(
        backlog.NothingLost, Exporter, "_written", _acking_what_a_replaced_export_refused, first_seed=88
    ),
    "acks are ignored": Bug(
        backlog.SettledMessagesGo, *_misreading("Acknowledge", lambda request: request.ack_ids.pop())
    ),
    "nothing expires": Bug(
        backlog.SeekAndRetention,
        *_ignoring("CreateSubscription", "message_retention_duration"),
        first_seed=17,
    ),
    "acked messages are not retained": Bug(
        backlog.SeekAndRetention, *_ignoring("CreateSubscription", "retain_acked_messages")
    ),
    "a seek is a nanosecond late": Bug(backlog.SeekAndRetention, *_misreading("Seek", _seeking_late)),
    "retention takes an open file": Bug(
        backlog.ExportsOutrunRetention, StorageExporter, "flush", Exporter.flush, first_seed=158
    ),
    "a dead letter goes back to a sibling": Bug(
        backlog.DeadLettersGoBackUnchanged,
        subscriptions,
        "send_back",
        _to_the_first_subscription,
        first_seed=27,
    ),
    "a publish is answered before its commit": Bug(
        backlog.RestartKeepsBacklogs, SqliteJournal, "commit", _nothing
    ),
    "marks are not saved": Bug(backlog.RestartKeepsBacklogs, Reader, "_save", _nothing),
    "storage is never freed": Bug(backlog.StorageIsCounted, Store, "free", _nothing),
    "backoff is skipped": Bug(delivery.LeasesHold, *_ignoring("CreateSubscription", "retry_policy")),
    "an extension falls short": Bug(
        delivery.LeasesHold,
        *_changing("ModifyAckDeadline", "ack_deadline_seconds", lambda seconds: min(seconds, 10)),
        first_seed=27,
    ),
    "a stale ack ID is confirmed": Bug(delivery.ExactlyOnce, acking, "_report", _nothing),
    "keys are ignored": Bug(
        delivery.KeysInOrder, *_ignoring("CreateSubscription", "enable_message_ordering")
    ),
    "a response is reversed": Bug(delivery.PublishOrderIsKept, pull, "encode_deliveries", _latest_first),
    "dead letters go early": Bug(
        delivery.AttemptsCounted, *_misreading("CreateSubscription", _forwarding_early), first_seed=43
    ),
    "a full store refuses dead letters": Bug(
        delivery.LastAttemptsAreLast, Store, "check_room", _refusing_dead_letters_too, first_seed=76
    ),
    "a stream's count is not limited": Bug(
        delivery.FlowControlled, *_ignoring("StreamingPull", "max_outstanding_messages")
    ),
    "a stream's bytes are not limited": Bug(
        delivery.FlowControlled, *_ignoring("StreamingPull", "max_outstanding_bytes")
    ),
    "leases last too long": Bug(
        delivery.NothingIsHeldUp,
        *_changing("CreateSubscription", "ack_deadline_seconds", lambda seconds: seconds + 1),
        first_seed=20,
    ),
    "a recovery wakes nobody": Bug(
        delivery.NoSubscriberSleeps, Subscriptions, "_zones_changed", _nothing, first_seed=111
    ),
    "a drained stream is not woken": Bug(
        delivery.NoSubscriberSleeps, Stream, "on_drained", _nothing, first_seed=48
    ),
    "a lost write's offsets are reused": Bug(
        lite.OffsetsNameOneMessage, Partition, "_save", _nothing, first_seed=1394
    ),
    "a resend is stored again": Bug(lite.OffsetsNameOneMessage, Producer, "next_sequence", 0),
    "a failed write's resend is dropped": Bug(
        lite.ReadsSkipNothing, Producer, "withdraw", _nothing, first_seed=59
    ),
    "tokens are not spent": Bug(lite.TokensAreSpent, SubscribeStream, "_deliver", _for_free),
    "a commit is not saved": Bug(lite.CommitsLast, LiteSubscription, "commit", _nothing),
    "a leaver keeps its partitions": Bug(
        lite.PartitionsHaveOneOwner, AssignmentStream, "_leave", _nothing, first_seed=39
    ),
    "nothing fails over": Bug(
        lite.LiteFollowsTheZoneTable, RegionalPlacement, "zones_changed", _nothing, first_seed=54
    ),
    "copies never catch up": Bug(
        lite.LiteFollowsTheZoneTable, ReplicatedLog, "catch_up", _nothing, first_seed=29
    ),
    "a publish raises": Bug(system.NothingRaises, Topic, "_append", _nothing),
    "the clock is not restored": Bug(system.TimeMovesForward, SqliteJournal, "rows", _forgetting("clock")),
    "a slow response is lost": Bug(
        system.FaultsOnlyDelay, StreamFaults, "in_order", _losing_the_slow, first_seed=171
    ),
    "a partition never lets go": Bug(system.FaultsOnlyDelay, CallFaults, "_faults_changed", _nothing),
    "failed storage is read": Bug(
        system.PubSubSurvivesAZone, GlobalPlacement, "in_reach", lambda *_: True, first_seed=31
    ),
    "a file is never closed": Bug(
        system.BacklogsDrain,
        StorageExporter,
        "_close_file",
        lambda exporter: exporter._take_file(),
        first_seed=13,
    ),
    "a held stream outlives a reset": Bug(
        system.ResetLeavesNothing, Stream, "end_if_stalled", _nothing, first_seed=11
    ),
    "a deleted subscription's timer runs on": Bug(system.ResetLeavesNothing, PushWindow, "stop", _nothing),
}
