"""Runs C, Python and Node workers against real backends under faults, and checks the history."""

import argparse
import random
import sys

import servers
from interop.agents import ROOT

from .report import report
from .run import run
from .setups import SETUPS


def main() -> int:
    parser = argparse.ArgumentParser(prog="chaos", description=__doc__)
    parser.add_argument("backends", nargs="*", help=f"by default all: {' '.join(SETUPS)}")
    parser.add_argument("--seconds", type=float, default=60, help="of faults, for each backend")
    parser.add_argument("--seed", type=int, default=random.randrange(1_000_000))
    options = parser.parse_args()
    if unknown := [name for name in options.backends if name not in SETUPS]:
        parser.error(f"unknown backend {unknown[0]!r}: choose from {', '.join(SETUPS)}")

    folder = ROOT / "build/chaos"
    folder.mkdir(parents=True, exist_ok=True)
    print(f"Seed {options.seed}. The histories go to {folder}.", flush=True)
    results = {}
    try:
        for name in options.backends or SETUPS:
            try:
                result = run(SETUPS[name], options.seconds, options.seed, folder / f"{name}.jsonl")
            except servers.ServerUnavailable as error:
                servers.report_skip(error)
                continue
            results[name] = result
            print(f"{name}: {next(iter(result.failures()), 'ok')}", flush=True)
    finally:
        print(f"\n{report(results)}")
    return 0 if results and not any(each.failures() for each in results.values()) else 1


sys.exit(main())
