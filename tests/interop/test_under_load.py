"""Programs that exit, fork or lose a worker at a random moment while the library is busy."""

import os
import random
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

PROGRAMS = Path(__file__).parent / "programs"
PYTHON = [sys.executable, PROGRAMS / "under_load.py"]
NODE = ["node", PROGRAMS / "under_load.mjs"]
WAYS = {
    "python-exit": [*PYTHON, "exit"],
    "python-fork": [*PYTHON, "fork"],
    "python-terminate": [*PYTHON, "terminate"],
    "node-exit": [*NODE, "exit"],
    "node-terminate": [*NODE, "terminate"],
}
OWN_STATUS = 7


def pytest_generate_tests(metafunc):
    metafunc.parametrize("run", range(metafunc.config.getoption("runs")))


@pytest.mark.parametrize("way", WAYS)
def test_no_hang_and_no_crash(way, run):
    delay_ms = random.Random(run).randrange(30)
    command = [*WAYS[way], str(delay_ms), str(OWN_STATUS)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(command, **pipes, text=True, start_new_session=True) as program:
        try:
            printed, _ = program.communicate(timeout=120)
        except BaseException:
            with suppress(ProcessLookupError):
                os.killpg(program.pid, signal.SIGKILL)
            raise
    assert (program.returncode, printed) == (OWN_STATUS, "")
