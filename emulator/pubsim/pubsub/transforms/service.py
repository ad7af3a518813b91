"""The checks, pipelines and trial runs of transforms, on a pool of workers."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import Protocol, TypeVar

from pubsim import wire
from pubsim.core.deferred import Eventually
from pubsim.core.errors import ApiError, InvalidArgument
from pubsim.core.runtime import Runtime
from pubsim.pubsub.transforms.checks import check_configs
from pubsim.pubsub.transforms.engine import Engine
from pubsim.pubsub.transforms.javascript import Outcome, check_functions
from pubsim.pubsub.transforms.steps import run_round, run_whole
from pubsim.pubsub.worker_pool import Job, WorkerPool

MAX_WORKERS = 8

T = TypeVar("T")


class _Run(Protocol):
    def __call__(self, owner: Hashable, work: Callable[[Engine, Job[T]], T]) -> Eventually[T]: ...


class Pipeline:
    def __init__(self, run: _Run, steps: Sequence[wire.pubsub.MessageTransform]) -> None:
        self._run = run
        self._steps = steps

    def apply(self, records: Sequence[bytes]) -> Eventually[list[Outcome]]:
        """One outcome per record, unless one fails."""
        return self._run(self, lambda engine, job: run_whole(engine, self._steps, records, job))

    def apply_to_first(self, records: Sequence[bytes]) -> Eventually[list[Outcome]]:
        """The outcomes of as many as a moment's work gets through, one at least."""
        return self._run(self, lambda engine, _: run_round(engine, self._steps, records, False))


class Transforms:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._pool = WorkerPool(runtime, "transforms", MAX_WORKERS)
        self._engines = [Engine() for _ in range(MAX_WORKERS)]

    def check(self, configs: Sequence[wire.pubsub.MessageTransform]) -> Eventually[None]:
        """Create-time checks on MessageTransforms. A disabled function need not load."""
        if not configs:
            return None
        check_configs(configs)
        udfs = [step.javascript_udf for step in self._enabled(configs) if step.HasField("javascript_udf")]
        return self._run(object(), lambda engine, _: check_functions(engine, udfs)) if udfs else None

    def pipeline(self, configs: Sequence[wire.pubsub.MessageTransform]) -> Pipeline | None:
        """Cheap, and called on every update and at start-up. None if no transform would run."""
        if not configs:
            return None
        steps = [step for step in self._enabled(configs) if not step.HasField("ai_inference")]
        return Pipeline(self._run, steps) if steps else None

    def test(
        self, configs: Sequence[wire.pubsub.MessageTransform], message: wire.pubsub.PubsubMessage
    ) -> Eventually[wire.pubsub.TestMessageTransformsResponse]:
        """A TestMessageTransformsResponse: the message after each step, up to one that drops or fails it."""
        try:
            message.publish_time.ToJsonString()
        except ValueError as error:
            raise InvalidArgument(f"Invalid publish_time. {error}") from None
        steps, record = self._enabled(configs), message.SerializeToString()
        return self._run(object(), lambda engine, _: _trace(engine, steps, record))

    def _enabled(self, configs: Sequence[wire.pubsub.MessageTransform]) -> list[wire.pubsub.MessageTransform]:
        """Copies, because other threads will read them."""
        steps = [wire.copy(config) for config in configs if not config.disabled]
        if any(step.HasField("ai_inference") for step in steps):
            self._runtime.warn_once(
                "AI inference is not simulated: that transform leaves messages unchanged."
            )
        return steps

    def _run(self, owner: Hashable, work: Callable[[Engine, Job[T]], T]) -> Eventually[T]:
        return self._pool.run(owner, lambda job: work(self._engines[job.worker], job))


def _trace(
    engine: Engine, steps: Sequence[wire.pubsub.MessageTransform], record: bytes
) -> wire.pubsub.TestMessageTransformsResponse:
    response = wire.pubsub.TestMessageTransformsResponse()
    for step in steps:
        [outcome] = run_round(engine, [step], [record], True)
        if outcome is None:
            response.transformed_messages.add(filtered_message={})
            break
        if isinstance(outcome, ApiError):
            response.transformed_messages.add(failed_message={"error": outcome.to_status()})
            break
        record = outcome
        response.transformed_messages.add(transformed_message=wire.pubsub.PubsubMessage.FromString(record))
    return response
