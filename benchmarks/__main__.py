import argparse
import os
import platform
import sys
from functools import partial
from pathlib import Path

import uvloop

from benchmarks import draining, features, growth, operations, peer, report

GROUPS = ("peer", "library", "features", "draining", "persistence", "lite", "growth", "operations")


async def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks")
    parser.add_argument(
        "groups", nargs="*", metavar="GROUP", help=f"any of {', '.join(GROUPS)}; all by default"
    )
    of_peer = parser.add_argument_group("the peer group")
    of_peer.add_argument("--only", default="", metavar="REGEX", help="the cases whose names match")
    of_peer.add_argument("--repeats", type=int, default=1, metavar="N", help="report the median of N runs")
    of_peer.add_argument("--warm-up", type=float, default=5, metavar="SECONDS", help="for Google's JVM")
    of_peer.add_argument("--chart", type=Path, metavar="FILE", help="draw the result as SVG")
    options = parser.parse_args()
    if unknown := set(options.groups) - set(GROUPS):
        parser.error(f"no such group: {', '.join(sorted(unknown))}")
    runs = (
        partial(peer.compare, options.only, options.repeats, options.warm_up, options.chart),
        peer.library_share,
        features.delivery,
        draining.run,
        features.persistence,
        features.lite,
        growth.run,
        operations.run,
    )
    print(
        f"{os.cpu_count()} cores, {platform.system()} {platform.machine()}, Python {sys.version.split()[0]}"
    )
    for group, run in zip(GROUPS, runs, strict=True):
        if group in (options.groups or GROUPS):
            await run()
    if report.missed:
        sys.exit(f"\nTargets missed: {'; '.join(report.missed)}")


if __name__ == "__main__":
    uvloop.run(main())
