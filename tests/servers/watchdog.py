"""Ends a harness's servers and removes their folder if the harness dies, however it dies.

Run as `watchdog.py HARNESS_PID FOLDER`. Each input line is `+PID` for a server that has started,
`-PID` for one that has ended, or `end`. PR_SET_PDEATHSIG would not do: it fires when the starting
thread ends, misses a paused server's children, and leaves the folder.
"""

import os
import select
import shutil
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path


def _state_and_parent(pid: int) -> tuple[str, int]:
    try:
        state, parent = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()[:2]
    except (OSError, ValueError):
        return "X", 0
    return state.decode(), int(parent)


def _await_state(pid: int, states: str) -> None:
    deadline = time.monotonic() + 10
    while _state_and_parent(pid)[0] not in states and time.monotonic() < deadline:
        time.sleep(0.002)


def signal_family(pid: int, number: int) -> list[int]:
    """Signals a process and then its descendants, and returns them all."""
    # A stopped process cannot fork a child that the search would miss.
    with suppress(ProcessLookupError):
        os.kill(pid, signal.SIGSTOP)
    _await_state(pid, "TtZX")
    pids = [int(name) for name in os.listdir("/proc") if name.isdigit()]
    parents = {child: _state_and_parent(child)[1] for child in pids}
    family = [pid]
    for member in family:
        family.extend(child for child, parent in parents.items() if parent == member)
    for member in family:
        with suppress(ProcessLookupError):
            os.kill(member, number)
    return family


def kill_family(pid: int) -> None:
    """Kills a process and its descendants, and waits until they have died."""
    for member in signal_family(pid, signal.SIGKILL):
        _await_state(member, "ZX")


def _watch(harness: int) -> set[int]:
    """Returns the servers that are still running when the harness ends."""
    servers: set[int] = set()
    with open(0, "rb", buffering=0) as lines:
        while True:
            if not select.select([lines], [], [], 0.5)[0]:
                # A forked child of the harness may be holding the pipe open.
                if os.getppid() != harness:
                    return servers
            elif (line := lines.readline()) in (b"", b"end\n"):
                return servers
            elif (pid := int(line)) > 0:
                servers.add(pid)
            else:
                servers.discard(-pid)


if __name__ == "__main__":
    for server in _watch(int(sys.argv[1])):
        kill_family(server)
    shutil.rmtree(sys.argv[2], ignore_errors=True)
