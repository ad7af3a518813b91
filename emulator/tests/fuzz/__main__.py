"""python -m tests.fuzz [TARGET...] [--seconds N] [--first SEED]"""

import argparse
import logging
import resource
import sys
import time
import traceback
from collections import Counter

from pubsim import Emulator
from tests.fuzz import port
from tests.fuzz.run import INPUTS, Hang, run

_TARGETS = [*INPUTS, "port"]
_MEMORY_BYTES = 1 << 30


def _run_seed(target, seed):
    if target != "port":
        return run(target, seed)
    with Emulator() as server:
        return port.run(server, seed)


def main():
    parser = argparse.ArgumentParser(description="Feeds odd input to all that pubsim parses.")
    parser.add_argument("targets", nargs="*", default=_TARGETS, help=f"of: {', '.join(_TARGETS)}")
    parser.add_argument("--seconds", type=float, default=60, help="for each target; 0 runs one seed")
    parser.add_argument("--first", type=int, default=0, help="the seed to begin with")
    options = parser.parse_args()
    if unknown := set(options.targets) - set(_TARGETS):
        parser.error(f"there is no target {unknown.pop()}")
    resource.setrlimit(resource.RLIMIT_DATA, (_MEMORY_BYTES, _MEMORY_BYTES))
    logging.disable(logging.WARNING)
    for target in options.targets:
        end, seed, outcomes = time.monotonic() + options.seconds, options.first, Counter()
        while seed == options.first or time.monotonic() < end:
            try:
                outcomes += _run_seed(target, seed)
            except (Exception, Hang):
                traceback.print_exc()
                return f"Replay it with: make fuzz ARGS='{target} --first {seed} --seconds 0'"
            seed += 1
        accepted = sum(count for (_, was_accepted), count in outcomes.items() if was_accepted)
        print(f"{target}: {seed - options.first} seeds passed, {accepted} of {outcomes.total()} accepted.")
    return 0


sys.exit(main())
