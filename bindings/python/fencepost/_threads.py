"""The package's threads. All are daemons, so that none keeps the process from exiting."""

import threading

# The C queue by its own name, since gevent replaces the one in `queue` with a cooperative one.
from _queue import Empty, SimpleQueue
from _thread import LockType
from collections.abc import Callable
from functools import partial
from weakref import WeakKeyDictionary

from . import _green, _native
from ._logger import log_exception
from ._typing import Generic, TypeAlias, TypeVar

T = TypeVar("T")
Job: TypeAlias = Callable[[], object]

IDLE_SECONDS = 10


class PerProcess(Generic[T]):
    """A lazy value that each process builds for itself. A child never frees its parent's."""

    def __init__(self, build: Callable[[], T]) -> None:
        self._build = build
        self._values: dict[int, T] = {}

    def get(self) -> T:
        generation = _native.generation()
        value = self._values.get(generation)
        # No lock, which a fork could leave locked: a thread that loses the race drops its value.
        return self._values.setdefault(generation, self._build()) if value is None else value


def new_lock() -> LockType:
    """A lock for real threads, which a patched `threading.Lock` is not."""
    lock: LockType = _green.unpatched("allocate_lock")()
    return lock


_stoppers: "PerProcess[WeakKeyDictionary[threading.Thread, Job]]" = PerProcess(WeakKeyDictionary)
_is_stopping = False


def start_thread(name: str, run: Job, stop: Job) -> bool:
    """False if the system refuses, as Python 3.12 does once the interpreter is exiting."""
    if _is_stopping:
        return False
    try:
        if _green.are_threads_patched():
            # A greenlet that waited in native code would stop all the others.
            _green.unpatched("start_new_thread")(run, ())
        else:
            thread = threading.Thread(target=run, name=name, daemon=True)
            thread.start()
            _stoppers.get()[thread] = stop
    except RuntimeError:
        return False
    return True


def stop_threads(seconds: float) -> None:
    """Waits that long for each. Only one that is stuck in a user's code outlasts it."""
    global _is_stopping
    _is_stopping = True
    threads = list(_stoppers.get().items())
    for _, stop in threads:
        stop()
    for thread, _ in threads:
        thread.join(seconds)


class Workers:
    """A pool that grows while its threads are busy, and shrinks to nothing when they are not."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._jobs: SimpleQueue[Job | None] = SimpleQueue()  # None ends a thread.
        self._lock = new_lock()
        self._spare = 0  # Idle threads less queued jobs.

    def run(self, job: Job) -> None:
        with self._lock:
            grow = self._spare <= 0
            if not grow:
                self._spare -= 1
        if grow and not start_thread(self._name, self._serve, partial(self._jobs.put, None)):
            run_safely(job)
        else:
            self._jobs.put(job)

    def _serve(self) -> None:
        generation = _native.generation()
        while self._run_next():
            if _native.generation() != generation:
                return  # The job forked, and this is the child.
            with self._lock:
                self._spare += 1

    def _run_next(self) -> bool:
        while True:
            try:
                job = self._jobs.get(timeout=IDLE_SECONDS)
            except Empty:
                with self._lock:
                    if self._spare > 0:
                        self._spare -= 1
                        return False
            else:
                if job is not None:
                    run_safely(job)
                return job is not None


def run_safely(job: Job) -> None:
    try:
        job()
    except BaseException:  # SystemExit too: it could end only this thread.
        log_exception("a callback raised")
