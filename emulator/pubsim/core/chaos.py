"""What --chaos turns on: a mild mix of what production does on a normal day.

Official clients retry all of it by default, so only handlers that are not idempotent, or that
assume an order which nobody promised, should notice.
"""

from pubsim.core.faults import Fault, FaultKind

_PUBLISH = "google.pubsub.v1.Publisher.Publish"

CHAOS: tuple[Fault, ...] = (
    Fault(FaultKind.DUPLICATE, probability=0.03),
    Fault(FaultKind.REORDER, probability=0.2),
    Fault(FaultKind.SHORT_PULL, probability=0.3),
    Fault(FaultKind.LATENCY, probability=0.02, seconds=0.05),
    Fault(FaultKind.ERROR, probability=0.01, method=_PUBLISH),
    Fault(FaultKind.DISCONNECT, probability=0.02),
    Fault(FaultKind.REPLICATION_LAG, probability=0.1, seconds=0.5),
)
