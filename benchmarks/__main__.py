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
    parser.add_argument(
        "--only", default="", metavar="TEXT", help="in the peer group, the cases that contain TEXT"
    )
    parser.add_argument("--chart", type=Path, metavar="FILE", help="draw the peer group as SVG")
    options = parser.parse_args()
    if unknown := set(options.groups) - set(GROUPS):
        parser.error(f"no such group: {', '.join(sorted(unknown))}")
    runs = (
        partial(peer.compare, options.only, options.chart),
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
