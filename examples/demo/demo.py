"""Directs the three workers, tells what happens, and fails unless it is what was promised.

Run it with `make demo`. To learn the library, read worker.py, worker.mjs or worker.c first.

The workers decide who leads among themselves, through fencepost. This program only pauses one,
and passes their writes to the table as a database server would, so they need no SQLite driver.
"""

import os
import sys
import tempfile
import time
from array import array
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import fencepost
from table import Table
from workers import Failed, Worker, next_to_speak

HERE = Path(__file__).resolve().parent
IDS_EACH = 1_000_000
PAUSE_ATTEMPTS = 10
STARTED = time.monotonic()


def say(text: str) -> None:
    print(f"{time.monotonic() - STARTED:6.1f} s  {text}", flush=True)


def require(promise: bool, otherwise: str) -> None:
    if not promise:
        raise Failed(otherwise)


def show_unique_ids(workers: list[Worker]) -> None:
    print("\n1. Each process leases a machine ID, and makes IDs from it.")
    machine_ids: set[str] = set()
    ids: set[int] = set()
    for worker in workers:
        _, machine_id = worker.hear()
        made = array("Q", worker.ids.read_bytes())
        require(len(made) == IDS_EACH, f"{worker} made {len(made):,} IDs")
        say(f"{worker} has machine ID {machine_id}, and made {len(made):,} IDs.")
        machine_ids.add(machine_id)
        ids.update(made)
    require(len(machine_ids) == len(workers), "two workers have the same machine ID")
    require(len(ids) == len(workers) * IDS_EACH, "an ID was made twice")
    say(f"That is {len(ids):,} IDs, and no two are the same.")


def pause_between_transactions(leader: Worker, client: fencepost.Client) -> None:
    """A leader stopped in the middle of a renewal could hold up the store, so prove it does not."""
    for _ in range(PAUSE_ATTEMPTS):
        leader.pause()
        try:
            for name in ("probe", "leader"):
                with suppress(fencepost.Busy):
                    client.claim(name, ttl=3).release()
            return
        except fencepost.Unavailable:
            leader.resume()
            with suppress(fencepost.Unavailable):
                client.claim("probe", ttl=3, wait=30).release()
    raise Failed("the store does not answer")


def wake(sleeper: Worker, table: Table) -> None:
    sleeper.resume()
    sleeper.answer()
    _, token = sleeper.hear()
    say(f"{sleeper} wakes, unaware, and sends its write with the old token {token}.")
    require(not table.write(sleeper.name, int(token)), "the table took a stale write")
    say("The table refuses it: it has seen a larger token.")
    sleeper.answer()
    word, reason = sleeper.hear()
    require(word == "lost", f"{sleeper}'s guard passed after the pause")
    say(f"{sleeper}'s own guard refuses too ({reason}), so it gets back in line.")
    sleeper.answer()


def show_fencing(workers: list[Worker], table: Table, client: fencepost.Client) -> None:
    print("\n2. They compete for one name. The leader writes to a table, with its token.")
    for worker in workers:
        worker.answer()
    active = set(workers)
    sleeper: Worker | None = None
    fenced = False
    while active:
        worker = next_to_speak(active)
        word, value = worker.hear()
        if word == "leading" and sleeper:
            say(f"{sleeper}'s lease runs out. {worker} takes over with token {value}, and writes.")
        elif word == "leading":
            turn = "The name is released. " if fenced else ""
            say(f"{turn}{worker} leads with token {value}, and writes.")
        elif word == "checked" and table.rows() and not sleeper and not fenced:
            pause_between_transactions(worker, client)
            say(f"{worker} checks its lease, and is paused just before its next write.")
            sleeper = worker
            continue
        elif word == "write":
            if not table.write(worker.name, int(value)):  # Only if this machine stalls by itself.
                say(f"The table refuses a late write from {worker}.")
            elif sleeper:
                wake(sleeper, table)
                sleeper, fenced = None, True
        elif word == "lost":
            say(f"{worker} has lost its lease ({value}), and gets back in line.")
        elif word == "done":
            worker.finish()
            active.remove(worker)
            continue
        worker.answer()

    writers, tokens = zip(*table.rows(), strict=True)
    require(fenced, "no leader was paused and replaced")
    require(len(set(writers)) == len(workers), "a worker never wrote")
    require(list(tokens) == sorted(tokens), "the table's tokens are out of order")
    print(f"\nNo ID was repeated, and none of the table's {len(tokens)} rows is a stale write.")


def main(c_worker: str) -> None:
    commands: dict[str, list[str | Path]] = {
        "C": [c_worker],
        "Python": [sys.executable, HERE / "worker.py"],
        # The timeline tells of the lost lease, so Node need not warn of it too.
        "Node": ["node", "--no-warnings", HERE / "worker.mjs"],
    }
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="fencepost-demo-")))
        given = "FENCEPOST_URL" in os.environ
        if not given:  # A store of its own, so that the demo leaves nothing behind.
            os.environ.update(FENCEPOST_URL="local:", XDG_STATE_HOME=str(folder))
        client = stack.enter_context(fencepost.connect(namespace="fencepost-demo"))
        client.holder("leader")  # If the store is out of reach, say so once and at once.
        store = client.url if given else "the embedded store, with no server"
        print(f"\nA C, a Python and a Node process share {store}.")
        table = stack.enter_context(closing(Table(folder / "ledger.db")))
        workers = [
            stack.enter_context(closing(Worker(name, command, folder / f"{name}.ids")))
            for name, command in commands.items()
        ]
        show_unique_ids(workers)
        show_fencing(workers, table, client)
    print("The workers' code is in examples/demo.")


if __name__ == "__main__":
    try:
        main(sys.argv[1])
    except (Failed, fencepost.FencepostError, OSError) as error:
        sys.exit(f"The demo failed: {error}")
