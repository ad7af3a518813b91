"""Takes messages through a list of transforms, on a lane's thread and with that lane's engine.

A step can turn a few bytes into megabytes, so messages go on in parts of bounded size.
"""

from collections.abc import Iterator, Sequence

from pubsim.core import wire
from pubsim.core.errors import ApiError, FailedPrecondition
from pubsim.pubsub.transforms.compression import run_compression
from pubsim.pubsub.transforms.engine import Engine
from pubsim.pubsub.transforms.javascript import Outcome, run_function

MAX_BATCH_BYTES = 200_000_000


def run_steps(
    engine: Engine, steps: Sequence[wire.Proto], records: Sequence[bytes], stop_at_failure: bool
) -> list[Outcome]:
    outcomes: list[Outcome] = []
    size = 0
    for outcome in _through(engine, steps, records, stop_at_failure):
        size += len(outcome) if isinstance(outcome, bytes) else 0
        if size > MAX_BATCH_BYTES:
            error = FailedPrecondition(f"The transformed batch is larger than {MAX_BATCH_BYTES} bytes.")
            return outcomes + [error] * (len(records) - len(outcomes))
        outcomes.append(outcome)
        if stop_at_failure and isinstance(outcome, ApiError):
            break
    return outcomes


def _through(
    engine: Engine, steps: Sequence[wire.Proto], records: Sequence[bytes], stop_at_failure: bool
) -> Iterator[Outcome]:
    if not steps:
        yield from records
        return
    for part in _step(engine, steps[0], records, stop_at_failure):
        kept = [outcome for outcome in part if isinstance(outcome, bytes)]
        later = _through(engine, steps[1:], kept, stop_at_failure)
        for outcome in part:
            yield next(later) if isinstance(outcome, bytes) else outcome


def _step(
    engine: Engine, step: wire.Proto, records: Sequence[bytes], stop_at_failure: bool
) -> Iterator[Sequence[Outcome]]:
    if step.HasField("javascript_udf"):
        yield from run_function(engine, step.javascript_udf, records, stop_at_failure)
    elif step.HasField("compression"):
        yield from run_compression(step.compression, records)
    else:
        yield records
