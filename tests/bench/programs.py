"""Starts the programs that do the timing, on the build that `bench.mk` lays out."""

import json
import os
import selectors
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import contextmanager
from pathlib import Path

import servers
from servers.proxy import Proxy

# epoll would round each delay up to whole milliseconds.
Proxy.selector = selectors.SelectSelector

HERE = Path(__file__).resolve().parent
BUILD = HERE.parents[1] / "build" / "bench"
BUILT = BUILD / "built"
LIMIT = 600
BACKENDS = ("memory", "embedded", "redis", "postgres", "mysql", "etcd", "kubernetes")
SCALE = float(os.environ.get("BENCH_SCALE", "1"))
IS_TRIAL = SCALE != 1 or os.environ.get("BENCH_PROFILE", "release") != "release"

_ENVIRONMENT = {
    "PATH": os.environ["PATH"],
    "PYTHONPATH": str(BUILT / "python"),
    "NODE_PATH": os.pathsep.join([str(BUILT / "node"), str(BUILD / "node_modules")]),
}
# From the checkout's root, `node -e` would load the checkout's own package, with its debug addon.
SETTING = {"env": _ENVIRONMENT, "cwd": BUILD, "text": True}


def scaled(full, least=1):
    """A count or a number of seconds, which a trial run makes smaller."""
    return max(least, round(full * SCALE))


def rust(*args):
    return [BUILT / "fencepost-bench", *args]


def c(*args):
    return [BUILT / "bench-c", *args]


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


@contextmanager
def running(command, stdin=subprocess.PIPE):
    """A program that is killed at the end, if it has not ended by then."""
    words = [str(word) for word in command]
    with subprocess.Popen(words, stdin=stdin, stdout=subprocess.PIPE, **SETTING) as process:
        try:
            yield process
        finally:
            process.kill()


def next_line(process):
    if not (line := process.stdout.readline()):
        raise Failed(f"{' '.join(process.args)} ended with {process.wait()}")
    return line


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
def store_and_server(kind, args=()):
    """The URL of a new, empty store, and its server if it has one."""
    if kind == "memory":
        yield "memory:bench", None
    elif kind == "embedded":
        with scratch() as folder:
            yield f"sqlite://{folder}/store.db", None
    else:
        with servers.start(kind, args=args) as server:
            yield server.url, server


@contextmanager
def store(kind):
    with store_and_server(kind) as (url, _):
        yield url


def distant(server, round_trip_ms):
    proxy = server.proxy()
    proxy.delay(round_trip_ms / 2000)
    return proxy
