"""Measures fencepost beside its peers. `make bench` builds what this needs, and runs it."""

import argparse
import os
import subprocess
import sys
import time
from pathlib import Path

sys.path.insert(1, str(Path(__file__).resolve().parents[1]))

import chart  # noqa: E402
import report  # noqa: E402
from programs import BUILD, HERE, IS_TRIAL, Failed  # noqa: E402
from rows import CHARTED, ROWS  # noqa: E402
from servers import ServerError, ServerUnavailable  # noqa: E402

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
    started, failed, speedups = time.monotonic(), [], {}
    for name in chosen:
        report.speedups.clear()
        try:
            ROWS[name]()
            speedups[name] = report.speedups.copy()
        except TROUBLE as error:
            print(f"{name} could not be measured: {error}", file=sys.stderr)
            failed.append(name)
    if speedups.keys() >= set(CHARTED):
        path = (BUILD if IS_TRIAL else HERE.parents[1] / "docs") / "benchmarks.svg"
        chart.draw([each for name in CHARTED for each in speedups[name]], path)
        print(f"\nThe chart is in {path}.")
    print(f"\nIt took {time.monotonic() - started:.0f} s.")
    # A missed goal is a result. Only a row without a figure is a failure.
    return f"Not measured: {', '.join(failed)}" if failed else 0


if __name__ == "__main__":
    sys.exit(main())
