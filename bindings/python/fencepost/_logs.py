"""Passes the core's log records to the `fencepost` logger."""

import atexit

from . import _native
from ._listeners import Listener
from ._logger import log, logger
from ._threads import PerProcess, new_lock

WARNING = 30


def _listen(level: int) -> Listener[tuple[int, str]]:
    listener = Listener(_native.logs(level), lambda record: log(*record))
    listener.start()
    return listener


_level = WARNING
_flushes_before_logging_ends = logger() is not None
_listener = _listen(_level)
_changing = PerProcess(new_lock)


def sync_level() -> None:
    """Ask the core for just what the logger wants, so that a quiet one costs a claim nothing."""
    global _level, _listener, _flushes_before_logging_ends
    if (found := logger()) is None:
        return
    if not _flushes_before_logging_ends:
        # Exit hooks run last to first, and that of `logging` closes its handlers.
        _flushes_before_logging_ends = True
        atexit.register(flush)
    level = found.getEffectiveLevel()
    if level == _level or not (changing := _changing.get()).acquire(blocking=False):
        return
    try:
        former, _listener, _level = _listener, _listen(level), level
        former.flush()
        former.stop()
    finally:
        changing.release()


@atexit.register
def flush() -> None:
    _listener.flush()
