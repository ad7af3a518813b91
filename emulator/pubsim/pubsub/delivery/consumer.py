"""Whatever takes messages from a subscription: a Pull, a stream, a push endpoint or an export."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from pubsim.core import times
from pubsim.core.errors import ApiError
from pubsim.pubsub.delivery.log import bits
from pubsim.pubsub.delivery.receipts import Receipt
from pubsim.wire.stamps import THREE_DIGITS, received_messages, stamped

UNLIMITED = 1 << 62

_FIRST_BACKOFF_NS = 100 * times.MILLISECOND


@dataclass(slots=True)
class Delivery:
    """Messages that are leased together, by column."""

    segment_id: int
    number: int
    ack_head: bytes
    indexes: Sequence[int]
    message_ids: Sequence[int]
    bodies: Sequence[bytes]
    """Serialized PubsubMessages, which get their IDs and times as they are written out."""
    attempts: Sequence[int]
    """0 without a dead-letter policy."""
    publish_times_ns: Sequence[int]

    @property
    def records(self) -> list[bytes]:
        """Serialized PubsubMessages as subscribers get them."""
        return stamped(self.bodies, self.message_ids, self.publish_times_ns)

    @property
    def receipt(self) -> Receipt:
        return Receipt(self.segment_id, self.number, bits.from_indexes(self.indexes))

    def receipts(self) -> list[Receipt]:
        """One for each message."""
        return [Receipt(self.segment_id, self.number, bits.BIT[index]) for index in self.indexes]

    def only(self, positions: Sequence[int]) -> "Delivery":
        return Delivery(
            self.segment_id,
            self.number,
            self.ack_head,
            bits.select(self.indexes, positions),
            bits.select(self.message_ids, positions),
            bits.select(self.bodies, positions),
            bits.select(self.attempts, positions),
            bits.select(self.publish_times_ns, positions),
        )


def encode_deliveries(deliveries: Iterable[Delivery], other_fields: bytes = b"") -> bytes:
    """A PullResponse or a StreamingPullResponse, which both have the messages as field 1."""
    parts: list[bytes] = []
    for each in deliveries:
        suffixes = bits.select(THREE_DIGITS, each.indexes)
        parts += received_messages(
            each.bodies, each.message_ids, each.publish_times_ns, each.attempts, each.ack_head, suffixes
        )
    parts.append(other_fields)
    return b"".join(parts)


class Consumer(ABC):
    """Pass it to `Backlog.pull`, and to `Backlog.wake` whenever its room grows by itself."""

    delivery_type: str
    """As Cloud Monitoring's label of that name has it."""

    lease_seconds: int | None = None
    """None for a consumer inside the server, which settles every message itself."""

    one_per_key = False
    """Whether it may hold only one message of an ordering key at a time."""

    can_wait = True
    """False for a Pull that must return at once."""

    is_stream = False

    client = ""
    """Who it is, for a message's history."""

    client_id = ""
    """What a client library calls itself on each stream that it opens and reopens."""

    def __init__(self) -> None:
        self.attached = False
        self.transforming = False
        self.has_nacked = False
        self.outstanding_messages = 0
        self.outstanding_bytes = 0

    @property
    def starting(self) -> bool:
        """Whether it has no room yet, and soon will."""
        return False

    @property
    def collecting(self) -> bool:
        """Whether it keeps its messages until a time on the clock."""
        return False

    @abstractmethod
    def room(self) -> tuple[int, int]:
        """How many more messages and bytes it takes now. The last message may pass the bytes."""

    @abstractmethod
    def deliver(self, deliveries: list[Delivery]) -> None: ...

    @abstractmethod
    def close(self, error: ApiError) -> None:
        """It gets no more, because the subscription is gone or no longer of its kind."""

    def skipped_ns(self, *, confirmed: bool) -> int:
        """The clock's `skipped_ns` when a client was last there to extend one of its leases."""
        return 0

    def flush(self) -> bool:
        """Asks an export to write what it holds. True while it is writing."""
        return False

    def recall(self) -> None:  # noqa: B027
        """Its messages are gone, so those that have not left the server must not."""

    def found_nothing(self) -> None:  # noqa: B027
        """Nothing is waiting for it now."""


def backoff_ns(failures: int, longest_ns: int) -> int:
    """For a consumer inside the server, which would otherwise fail the same message without a pause."""
    return min(_FIRST_BACKOFF_NS << min(failures, 20), longest_ns)
