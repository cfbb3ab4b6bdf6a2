"""The Python worker: makes a million IDs, then takes its turn as the leader."""

import math
import sys
from pathlib import Path

import fencepost


def tell(*words: object) -> None:
    """Sends a line to demo.py, which also serves the table, and waits for its answer."""
    print(*words, flush=True)
    if not sys.stdin.readline():
        sys.exit(1)


def lead(lease: fencepost.Lease) -> None:
    tell("leading", lease.token)
    for _ in range(3):
        lease.check("write")  # Local and quick. It raises FenceLost once the lease is gone.
        tell("checked")  # A pause here gets past any check,
        tell("write", lease.token)  # so the token goes with the write, for the table to judge.


client = fencepost.connect(namespace="fencepost-demo")  # $FENCEPOST_URL, or the embedded store

with client.machine() as machine:  # A machine ID that no other live process has.
    Path(sys.argv[1]).write_bytes(machine.next_ids(1_000_000))
    tell("made", machine.id)

while True:
    try:
        # The lease renews itself until the block ends.
        with client.claim("leader", ttl=3, wait=math.inf) as lease:
            lead(lease)
        break
    except fencepost.FenceLost as lost:
        tell("lost", lost.reason)

client.close()
tell("done")
