"""The dispatcher thread, which brings wake-ups and plug-in calls from Rust into Python."""

import atexit
import os
import sys
from functools import partial

from . import _listeners, _logs, _native
from ._defaults import DEFAULTS
from ._logger import log_exception
from ._threads import PerProcess, new_lock, start_thread, stop_threads

LOG_LEVEL_POLL_SECONDS = 1


class _Dispatcher:
    def __init__(self) -> None:
        self.was_started = False
        self.is_stopping = False
        # The thread takes it. The caller could be interrupted between that and the start.
        self.only_one = new_lock()


_dispatcher = PerProcess(_Dispatcher)
_has_plugins = False


def note_plugin() -> None:
    global _has_plugins
    _has_plugins = True


def prepare(is_awaited: bool = False) -> bool:
    """Call before each request. False if this process has no dispatcher."""
    _logs.sync_level()
    dispatcher = _dispatcher.get()
    if not dispatcher.was_started and (is_awaited or _has_plugins or not _is_uwsgi_master()):
        run, stop = (
            partial(_dispatch, dispatcher),
            partial(setattr, dispatcher, "is_stopping", True),
        )
        dispatcher.was_started = start_thread("fencepost-dispatch", run, stop)
    return dispatcher.was_started


def _is_uwsgi_master() -> bool:
    """It forks behind Python's back, so a thread that wants the GIL then would hang the worker."""
    master = getattr(sys.modules.get("uwsgi"), "masterpid", None)
    return master is not None and bool(master() == os.getpid())


def _dispatch(dispatcher: _Dispatcher) -> None:
    if not dispatcher.only_one.acquire(False):
        return
    _listeners.resume_inherited()
    while not dispatcher.is_stopping:
        try:
            _dispatch_batch()
        except Exception:
            log_exception("a bug in fencepost: a notification could not be dispatched")


def _dispatch_batch() -> None:
    """Runs no user's code itself, so that no callback can delay another."""
    keys, calls = _native.take_notifications(LOG_LEVEL_POLL_SECONDS)
    for key in keys:
        if (wake := _listeners.wakers.get(key)) is not None:
            wake()
    for call in calls:
        call.runner.start(call)
    _logs.sync_level()


@atexit.register
def _close_while_python_can_run() -> None:
    # Otherwise this waits for the native hook, so that other exit hooks can use leases.
    if _has_plugins or not _native.IS_MAIN_INTERPRETER:
        _native.close_all()
    if not _native.IS_MAIN_INTERPRETER:
        # A subinterpreter that ends with a thread running aborts the process.
        stop_threads(LOG_LEVEL_POLL_SECONDS + DEFAULTS["exit_limit_ms"] / 1000)
