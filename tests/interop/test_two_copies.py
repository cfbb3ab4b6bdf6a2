"""The Python package and the C library, each with its own core and SQLite, in one process."""

import subprocess
import sys
from pathlib import Path

import pytest

from interop.agents import ROOT, Refused

PROGRAM = Path(__file__).parent / "programs/two_copies.py"
CYCLES = 200


@pytest.mark.parametrize("leaver", ["c", "python"])
def test_two_copies_in_one_process_share_the_embedded_store(start, leaver, request):
    outsider = start("node")
    library = ROOT / "build/lib/libfencepost.so"
    command = [sys.executable, PROGRAM, library, request.node.name, str(CYCLES), leaver]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as both:
        try:
            assert both.stdout.readline() == b"racing\n"
            tokens = []
            for _ in range(CYCLES):
                tokens.append(int(outsider.call("claim", "shared", 60_000, 60_000, "plain")[0]))
                outsider.call("release")
            tokens += map(int, both.stdout.readline().split())
            assert len(tokens) == len(set(tokens)) == 3 * CYCLES

            # One copy has closed the file. Had that dropped the other's locks, it would look dead.
            assert both.stdout.readline() == b"one copy left\n"
            with pytest.raises(Refused, match="^Busy"):
                outsider.call("claim", "kept", 60_000, 0, "plain")
            outsider.call("cycle", CYCLES)
            assert both.communicate(b"\n", timeout=120)[0] == b"still current\n"
            assert both.returncode == 0
            outsider.call("claim", "kept", 60_000, 60_000, "plain")
        finally:
            both.kill()
