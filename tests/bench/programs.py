"""Starts the programs that do the timing, on the release build that `bench.mk` lays out."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import contextmanager
from pathlib import Path

import servers

HERE = Path(__file__).resolve().parent
BUILD = HERE.parents[1] / "build" / "bench"
RELEASE = BUILD / "release"
LIMIT = 300

_ENVIRONMENT = {
    "PATH": os.environ["PATH"],
    "PYTHONPATH": str(RELEASE / "python"),
    "NODE_PATH": os.pathsep.join([str(RELEASE / "node"), str(BUILD / "node_modules")]),
}
# From the checkout's root, `node -e` would load the checkout's own package, with its debug addon.
SETTING = {"env": _ENVIRONMENT, "cwd": BUILD, "text": True}


def rust(*args):
    return [RELEASE / "fencepost-bench", *args]


def c(*args):
    return [RELEASE / "bench-c", *args]


def python(program, *args):
    return [sys.executable, HERE / "python" / f"{program}.py", *args]


def node(program, *args):
    return ["node", HERE / "node" / f"{program}.cjs", *args]


class Failed(Exception):
    pass


def output(command):
    words = [str(word) for word in command]
    done = subprocess.run(words, capture_output=True, timeout=LIMIT, **SETTING)
    if done.returncode != 0:
        raise Failed(f"{' '.join(words)} ended with {done.returncode}:\n{done.stderr}")
    return done.stdout


def samples(command):
    return json.loads(output(command))


def in_turns(*commands, rounds=5):
    """Runs the commands one after another, several times, and pools the samples of each."""
    pools = [defaultdict(list) for _ in commands]
    for _ in range(rounds):
        for pool, command in zip(pools, commands, strict=True):
            for label, values in samples(command).items():
                pool[label] += values
    return [dict(pool) for pool in pools]


def ms_to_first_number(command):
    started = time.perf_counter()
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, **SETTING
    ) as process:
        line = process.stdout.readline()
        elapsed = time.perf_counter() - started
        _, errors = process.communicate(timeout=LIMIT)
    if process.returncode != 0 or not line.strip().isdigit():
        raise Failed(f"{command} printed {line!r} and ended with {process.returncode}:\n{errors}")
    return elapsed * 1e3


def scratch():
    """A folder on the checkout's disk, since /tmp may be in memory, where a flush is free."""
    return tempfile.TemporaryDirectory(dir=BUILD)


@contextmanager
def store(kind):
    """The URL of a new, empty store."""
    if kind == "memory":
        yield "memory:bench"
    elif kind == "embedded":
        with scratch() as folder:
            yield f"sqlite://{folder}/store.db"
    else:
        with servers.start(kind) as server:
            yield server.url
