"""Measures fencepost beside its peers. `make bench` builds what this needs, and runs it."""

import argparse
import os
import subprocess
import sys
import time
from collections import defaultdict
from pathlib import Path
from statistics import median

sys.path.insert(1, str(Path(__file__).resolve().parents[1]))

import chart  # noqa: E402
import report  # noqa: E402
from programs import BUILD, HERE, IS_TRIAL, Failed  # noqa: E402
from rows import CHARTED, ROWS  # noqa: E402
from servers import ServerError, ServerUnavailable  # noqa: E402

RUNS = int(os.environ.get("BENCH_RUNS", "1"))
TROUBLE = (Failed, ServerError, ServerUnavailable, OSError, subprocess.TimeoutExpired)


def main():
    parser = argparse.ArgumentParser(prog="make bench", usage='%(prog)s [ROWS="ROW..."]')
    parser.add_argument("rows", nargs="*")
    chosen = parser.parse_args().rows or list(ROWS)
    if unknown := [name for name in chosen if name not in ROWS]:
        parser.error(f"no row is called {unknown[0]!r}: choose from {', '.join(ROWS)}")
    print(f"{os.cpu_count()} CPUs, with a load average of {os.getloadavg()[0]:.1f} at the start.")
    if IS_TRIAL:
        print("This is a trial, so its figures do not judge the goals.")
    started, failed = time.monotonic(), []
    speedups = defaultdict(lambda: defaultdict(list))
    for name in chosen * RUNS:
        report.speedups.clear()
        try:
            ROWS[name]()
        except TROUBLE as error:
            print(f"{name} could not be measured: {error}", file=sys.stderr)
            failed.append(name)
        for work, peer, ratio in report.speedups:
            speedups[name][work, peer].append(ratio)
    if set(CHARTED) <= set(chosen) - set(failed):
        path = (BUILD if IS_TRIAL else HERE.parents[1] / "docs") / "benchmarks.svg"
        bars = (bar for name in CHARTED for bar in speedups[name].items())
        chart.draw([(work, peer, median(ratios)) for (work, peer), ratios in bars], path)
        print(f"\nThe chart is in {path}.")
    print(f"\nIt took {time.monotonic() - started:.0f} s.")
    # A missed goal is a result. Only a row without a figure is a failure.
    return f"Not measured: {', '.join(failed)}" if failed else 0


if __name__ == "__main__":
    sys.exit(main())
