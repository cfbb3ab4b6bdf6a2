"""Runs commands, waits for events, and controls one server process."""

import os
import pwd
import signal
import subprocess
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any, TypeVar

from .errors import ServerError
from .watchdog import kill_family, signal_family

T = TypeVar("T")
Command = Sequence[str | Path]

# Generous, because a loaded machine is slow; every wait ends as soon as its event happens.
WAIT_SECONDS = 120


def run(
    command: Command, *, stdin: str | None = None, seconds: float = WAIT_SECONDS, **options: Any
) -> str:
    """Returns what a command printed, less the last newline, or raises with its complaint."""
    name = Path(command[0]).name
    try:
        done = subprocess.run(
            command,
            input=(stdin or "").encode(),
            capture_output=True,
            timeout=seconds,
            check=False,
            **options,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise ServerError(f"{name} did not run to its end: {error}") from error
    if done.returncode != 0:
        complaint = (done.stderr + done.stdout).decode(errors="replace").strip()
        raise ServerError(f"{name} exited with status {done.returncode}: {complaint[-2000:]}")
    return done.stdout.decode(errors="replace").removesuffix("\n")


def wait_for(
    what: str, probe: Callable[[], T | None], check: Callable[[], None] | None = None
) -> T:
    """Returns the probe's first true result. Its errors are retried; those of `check` are not."""
    deadline = time.monotonic() + WAIT_SECONDS
    pause = 0.01
    last_error = ""
    while time.monotonic() < deadline:
        if check:
            check()
        try:
            if result := probe():
                return result
        except (OSError, ServerError) as error:
            last_error = f": {error}"
        time.sleep(pause)
        pause = min(pause * 1.3, 0.25)
    raise ServerError(f"waited {WAIT_SECONDS} s for {what}{last_error}")


def without_root() -> dict[str, Any]:
    """Returns the subprocess options for a program that refuses to run as root."""
    if os.geteuid() != 0:
        return {}
    nobody = pwd.getpwnam("nobody")
    return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}


@dataclass
class Node:
    """One server process, which can be started again on the same port."""

    name: str
    port: int
    command: Command
    log: Path
    watchdog: IO[bytes]
    options: dict[str, Any]
    stop_signal: int = signal.SIGTERM
    paused: bool = field(default=False, init=False)
    _process: subprocess.Popen[bytes] | None = field(default=None, init=False)

    @property
    def running(self) -> bool:
        if self._process and self._process.poll() is not None:
            self.watchdog.write(b"-%d\n" % self._process.pid)
            self._process = None
            self.paused = False
        return self._process is not None

    @property
    def awake(self) -> bool:
        return self.running and not self.paused

    def spawn(self) -> None:
        # The process tells the watchdog of itself, so there is no moment when it is unwatched.
        enrol = ["/bin/sh", "-c", 'echo "+$$" >&0; exec "$@" </dev/null', "sh"]
        with self.log.open("ab") as log:
            self._process = subprocess.Popen(
                [*enrol, *self.command],
                stdin=self.watchdog,
                stdout=log,
                stderr=log,
                start_new_session=True,
                **self.options,
            )

    def check_running(self) -> None:
        if not self.running:
            log = self.log.read_text(errors="replace")[-3000:]
            raise ServerError(f"{self.name} has exited; its log ends:\n{log}")

    def stop(self, number: int | None = None) -> None:
        """Asks the process to end, and kills it if it does not."""
        self.resume()
        if self.running and self._process:
            self._process.send_signal(number or self.stop_signal)
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(WAIT_SECONDS / 4)
        self.kill()

    def kill(self) -> None:
        while self.running and self._process:
            kill_family(self._process.pid)
            self._process.wait()

    def pause(self) -> None:
        if self.running and self._process:
            signal_family(self._process.pid, signal.SIGSTOP)
            self.paused = True

    def resume(self) -> None:
        if self.running and self._process and self.paused:
            signal_family(self._process.pid, signal.SIGCONT)
            self.paused = False
