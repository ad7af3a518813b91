"""One seed from start to end."""

import hashlib

from tests.simulation import lite_checkers, pubsub_checkers, system_checkers
from tests.simulation.ledger import Ledger
from tests.simulation.lite_workload import LiteWorkload
from tests.simulation.pubsub_workload import PubSubWorkload
from tests.simulation.trouble import Trouble
from tests.simulation.world import World

STEPS = 150
_DRAIN_ROUNDS = 15
_DRAIN_ROUND_SECONDS = 61


class Simulation:
    def __init__(self, seed):
        self.world = World(seed)

    def run(self):
        world = self.world
        workloads, trouble = self._cast(), Trouble(world)
        for workload in workloads:
            workload.set_up()
        actions = trouble.actions
        for workload in workloads:
            actions |= workload.actions
        # Scaled anew for each seed, so that rare actions are common in some.
        weights = [weight * world.random.choice((0.3, 1, 1, 3)) for weight in actions.values()]
        for action in world.random.choices(list(actions), weights, k=STEPS):
            self._step(action)
        self._step(trouble.heal)
        world.report("healed")
        self._drain(workloads)
        # So that the reset meets leases, streams and waiting calls.
        for workload in workloads:
            for action in world.random.choices(list(workload.actions), workload.actions.values(), k=10):
                self._step(action)
        self._step(self._reset)
        world.report("reset")
        return self

    def digest(self):
        return hashlib.sha256(repr(self.world.trace).encode()).hexdigest()

    def _cast(self):
        world = self.world
        ledger = Ledger(world)
        pubsub, lite = PubSubWorkload(world, ledger), LiteWorkload(world)
        workloads = list(map(world.enrol, world.random.choice(([pubsub], [lite], [pubsub, lite]))))
        for checker in pubsub_checkers.CHECKERS:
            world.enrol(checker(world, ledger))
        for checker in (*lite_checkers.CHECKERS, *system_checkers.CHECKERS):
            world.enrol(checker(world))
        self._ledger = world.enrol(ledger)
        return workloads

    def _step(self, action):
        world = self.world
        world.report("step", action.__name__, world.now_ns())
        action()
        # What the event loop and the transport do on their next turn.
        world.api.clock.run_due()
        while closed := [stream for stream in world.streams if stream.closed]:
            closed[0].cancel()
        world.report("stepped")

    def _drain(self, workloads):
        world = self.world
        while world.streams:
            world.streams[0].cancel()
        for _ in range(_DRAIN_ROUNDS):
            if empty := all([workload.drain() for workload in workloads]):  # noqa: C419
                break
            self._step(self._let_leases_lapse)
        world.report("drained", empty)

    def _let_leases_lapse(self):
        self.world.api.advance(_DRAIN_ROUND_SECONDS)
        self.world.settle_disk()

    def _reset(self):
        self.world.settle_disk()
        for project in ("shop", "1234"):
            self.world.cloud.reset(project)
        for subscription in list(self._ledger.accounts):
            self.world.report("unsubscribed", subscription)
        self.world.settle_disk()
