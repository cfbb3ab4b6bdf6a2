"""Runs a worker as a process. It sends one line at a time, and waits until it is answered."""

import os
import select
import signal
import subprocess
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

PATIENCE_SECONDS = 120


class Failed(Exception):
    """Something that the demo sets out to show did not happen."""


class Worker:
    def __init__(self, name: str, command: Sequence[str | Path], ids: Path) -> None:
        self.name = name
        self.ids = ids
        self._process = subprocess.Popen(
            [*command, ids], stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0
        )
        assert self._process.stdin and self._process.stdout
        self._answers, self._lines = self._process.stdin, self._process.stdout

    def __str__(self) -> str:
        return self.name

    def fileno(self) -> int:
        return self._lines.fileno()

    def hear(self) -> tuple[str, str]:
        """Returns the worker's next word, and the value that goes with it."""
        next_to_speak([self])
        if not (line := self._lines.readline().decode()):
            raise Failed(f"the {self} worker ended early, with status {self._process.wait()}")
        word, _, value = line.strip().partition(" ")
        return word, value

    def answer(self) -> None:
        with suppress(BrokenPipeError):  # The next `hear` reports a worker that has ended.
            self._answers.write(b"\n")

    def pause(self) -> None:
        self._process.send_signal(signal.SIGSTOP)
        os.waitpid(self._process.pid, os.WUNTRACED)

    def resume(self) -> None:
        self._process.send_signal(signal.SIGCONT)

    def finish(self) -> None:
        self.answer()
        self._answers.close()
        if status := self._process.wait(PATIENCE_SECONDS):
            raise Failed(f"the {self} worker exited with status {status}")

    def close(self) -> None:
        with self._process:
            self._process.kill()


def next_to_speak(workers: Iterable[Worker]) -> Worker:
    speaking, _, _ = select.select(list(workers), [], [], PATIENCE_SECONDS)
    if not speaking:
        raise Failed(f"nothing happened for {PATIENCE_SECONDS} s")
    return speaking[0]
