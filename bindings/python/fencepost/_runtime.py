"""The mail thread, which is how everything that Rust's threads have to say enters Python."""

import threading

from . import _listeners, _logs, _native
from ._threads import PerProcess, logger, start_thread

LOG_LEVEL_POLL_SECONDS = 1

_started = PerProcess(threading.Lock)


def prepare() -> bool:
    """Call before each request. False if this process has no mail thread and can get none."""
    _logs.follow_level()
    started = _started.get()
    if started.acquire(blocking=False) and not start_thread("fencepost-mail", _deliver_mail):
        started.release()
        return False
    return True


def _deliver_mail() -> None:
    _listeners.resume_inherited()
    while True:
        try:
            _deliver_batch()
        except Exception:
            logger.exception("a bug in fencepost: mail could not be delivered")


def _deliver_batch() -> None:
    """It only hands work on, so no callback can hold up another."""
    keys, calls = _native.collect_mail(LOG_LEVEL_POLL_SECONDS)
    for key in keys:
        if (wake := _listeners.wakers.get(key)) is not None:
            wake()
    for call in calls:
        call.runner.start(call)
    _logs.follow_level()
