"""Finds the relay of each greenlet's hub, and the place where a listener runs."""

from functools import partial
from weakref import WeakKeyDictionary

from . import _green
from ._threads import Job, PerProcess, Workers, run_safely

_listener_threads = PerProcess(partial(Workers, "fencepost-listener"))


class _Relays:
    def __init__(self) -> None:
        self.by_hub: WeakKeyDictionary[object, _green.Relay] = WeakKeyDictionary()
        self.for_listeners: _green.Relay | None = None


_relays = PerProcess(_Relays)


def current_relay() -> _green.Relay | None:
    """The way to wake this greenlet from another thread, if it has a hub to yield to."""
    if (found := _green.current_hub()) is None:
        return None
    (hub, is_eventlet), relays = found, _relays.get()
    if (relay := relays.by_hub.get(hub)) is None:
        relay = relays.by_hub[hub] = _green.Relay(is_eventlet)
    if relays.for_listeners is not relay and _green.is_eventlet_main_thread():
        relay.add_user()
        relays.for_listeners = relay
    return None if relay.is_current() else relay


def run_listener(job: Job) -> None:
    """In a thread; or under eventlet in a greenlet, since its locks work in one thread only."""
    if (relay := _relays.get().for_listeners) is None:
        _listener_threads.get().run(job)
    else:
        relay.call_soon(partial(relay.spawn, partial(run_safely, job)))
