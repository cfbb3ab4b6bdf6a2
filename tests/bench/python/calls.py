"""The calls that need no server. Prints nanoseconds a value, as a JSON object of lists."""

import json
import sys
import time
import timeit

import fencepost
from snowflake import SnowflakeGenerator
from uuid_utils import uuid7

TURNS = 200
BURST = 2000
BATCH = 65_536
UNROLLED = 10
TICK = 0.001


def race(statements, names, calls, values_a_call=1):
    """Times each statement in turns. A turn lasts a tick, to stay under the sequence caps."""
    unrolled = min(calls, UNROLLED)
    timers = {
        label: timeit.Timer("\n".join([statement] * unrolled), globals=names)
        for label, statement in statements.items()
    }
    samples = {label: [] for label in timers}
    for _ in range(TURNS):
        for label, timer in timers.items():
            started = time.perf_counter()
            samples[label].append(timer.timeit(calls // unrolled) * 1e9 / calls / values_a_call)
            while time.perf_counter() - started < TICK:
                pass
    return samples


def next_id(client):
    names = {"machine": client.machine(), "generator": SnowflakeGenerator(1), "uuid7": uuid7}
    statements = {"ours": "machine.next_id()", "snowflake": "next(generator)", "uuid7": "uuid7()"}
    return race(statements, names, BURST)


def check(client):
    names = {"lease": client.claim("bench"), "time": time}
    return race({"check": "lease.check()", "clock": "time.monotonic()"}, names, BURST)


def batch(client):
    names = {"machine": client.machine(), "cipher": fencepost.Cipher(bytes(32))}
    statements = {
        "plain": f"machine.nonces({BATCH})",
        "encrypted": f"machine.nonces({BATCH}, cipher=cipher)",
    }
    return race(statements, names, 1, BATCH)


if __name__ == "__main__":
    case = {"next-id": next_id, "check": check, "batch": batch}[sys.argv[1]]
    with fencepost.connect("memory:") as client:
        print(json.dumps(case(client)))
