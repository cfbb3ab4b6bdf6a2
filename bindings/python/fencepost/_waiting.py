"""Blocks on the native module's calls, or yields to other greenlets where there are any."""

import sys
import time
from functools import partial

from . import _logs, _native
from ._green import Relay, are_threads_patched
from ._listeners import wakers
from ._relays import current_relay
from ._runtime import prepare
from ._typing import TypeVar, cast

T = TypeVar("T")

# An exception in the relay's greenlet can lose a wake-up.
LONGEST_SLEEP_SECONDS = 5


def wait(pending: _native.Pending[T]) -> T:
    if not prepare():
        try:
            return pending.wait()
        finally:
            _logs.flush()  # No thread does it.
    # Unpatched, the caller may hold a real lock, which another greenlet would wait for for ever.
    # So then only a wait that another greenlet may have to end yields.
    may_yield = pending.waits_for_others or are_threads_patched()
    relay = current_relay() if may_yield and not sys.is_finalizing() else None
    return pending.wait() if relay is None else _yield_until_done(relay, pending)


def _yield_until_done(relay: Relay, pending: _native.Pending[T]) -> T:
    woken, timeout = relay.new_semaphore(0), pending.timeout
    ends_at = float("inf") if timeout is None else time.monotonic() + timeout
    wakers[pending.key] = partial(relay.call_soon, woken.release)
    relay.add_user()
    try:
        while (result := pending.poll()) is None:
            if (left := ends_at - time.monotonic()) <= 0:
                return cast(T, None)
            woken.acquire(timeout=min(left, LONGEST_SLEEP_SECONDS))
            relay.keep_running()
        return result[0]
    finally:
        pending.cancel()
        del wakers[pending.key]
        relay.remove_user()
