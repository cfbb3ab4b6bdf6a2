"""Runs a recipe as a user would, and waits for what it does."""

import contextlib
import os
import re
import signal
import subprocess
import sys
import time
import urllib.request
from pathlib import Path

ROOT = Path(__file__).parents[2]
RECIPES = ROOT / "examples/recipes"
PATIENCE = 90

PYTHON = [sys.executable]
INTERPRETERS = {".py": PYTHON, ".mjs": ["node"]}


def command(recipe):
    path = RECIPES / recipe
    return [*INTERPRETERS[path.suffix], path]


def until(condition, what):
    """The first true value of `condition`. `what` is text, or a function that makes it."""
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up on {what() if callable(what) else what}"
        time.sleep(0.02)
    return value


def fetch(url):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(url, timeout=PATIENCE) as response:
        return response.read().decode()


def run(*words, **options):
    """What a command prints. It must succeed."""
    merged = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    done = subprocess.run(words, timeout=PATIENCE * 3, **merged, **options)
    assert done.returncode == 0, done.stdout
    return done.stdout


class Program:
    """A process in a group of its own, with its output in a file."""

    def __init__(self, words, log):
        self.log = log
        self.seen = 0
        with log.open("w") as output:
            self.process = subprocess.Popen(
                words,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                cwd=RECIPES / "python",
                start_new_session=True,
            )

    @property
    def output(self):
        return self.log.read_text()

    def expect(self, pattern):
        """Waits for `pattern` in a whole line after the last match, and gives its last group."""

        def look():
            ended = self.process.poll() is not None
            output = self.output
            match = re.compile(pattern).search(output, self.seen, output.rfind("\n") + 1)
            assert match or not ended, f"it ended without {pattern!r}:\n{output}"
            return match

        match = until(look, lambda: f"{pattern!r} in:\n{self.output}")
        self.seen = match.end()
        return match[match.re.groups]

    def wait(self):
        return self.process.wait(PATIENCE)

    def terminate(self):
        self.process.terminate()
        assert self.wait() == 0, self.output

    def close(self):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
