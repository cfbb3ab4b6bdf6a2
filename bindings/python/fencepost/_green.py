"""Works beside gevent and eventlet, whose threads are greenlets that share one real thread."""

import _thread
import sys
import weakref
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from . import _native
from ._typing import Any

# A forked child shares eventlet's epoll with its parent, and can remove the parent's socket.
# Waiting anew puts it back.
WAIT_ANEW_SECONDS = 1


def is_eventlet_patched() -> bool:
    patcher = sys.modules.get("eventlet.patcher")
    return patcher is not None and bool(patcher.is_monkey_patched("thread"))


def are_threads_patched() -> bool:
    if "greenlet" not in sys.modules:
        return False
    monkey = sys.modules.get("gevent.monkey")
    return is_eventlet_patched() or (monkey is not None and monkey.is_module_patched("threading"))


def unpatched(name: str) -> Any:
    """The real `_thread.<name>`, whatever has been patched."""
    if is_eventlet_patched():
        return getattr(sys.modules["eventlet.patcher"].original("_thread"), name)
    monkey = sys.modules.get("gevent.monkey")
    return getattr(_thread, name) if monkey is None else monkey.get_original("_thread", name)


def is_eventlet_main_thread() -> bool:
    """Whether this is the real thread that patched eventlet, whose hub keeps running."""
    if not is_eventlet_patched():
        return False
    threading = sys.modules["eventlet.patcher"].original("threading")
    return bool(threading.get_ident() == threading.main_thread().ident)


def current_hub() -> tuple[object, bool] | None:
    """The hub that this greenlet can yield to, if any, and whether it is eventlet's."""
    hub = None
    if (hubs := sys.modules.get("eventlet.hubs")) is not None:
        hub = hubs.get_hub() if is_eventlet_patched() else getattr(hubs._threadlocal, "hub", None)
    is_eventlet = hub is not None
    if hub is None and (local := sys.modules.get("gevent._hub_local")) is not None:
        hub = local.get_hub_if_exists()
    if hub is None:
        return None
    # A signal handler or a raw callback runs in the hub's own greenlet, which must not yield.
    own = hub.greenlet if is_eventlet else hub
    return None if sys.modules["greenlet"].getcurrent() is own else (hub, is_eventlet)


class _Quiet(Exception):
    """Nothing came."""


class Relay:
    """Carries calls from any thread to one hub, over a socket that a greenlet reads.

    That greenlet lives only while the relay has users, so that `gevent.wait()` can return.
    """

    def __init__(self, is_eventlet: bool) -> None:
        import socket
        from _socket import socket as plain_socket
        from importlib import import_module as load

        self.spawn: Callable[[Callable[[], object]], Any]
        self.new_semaphore: Callable[[int], Any]
        self._wait_readable: Callable[..., object]
        if is_eventlet:
            self.spawn = load("eventlet").spawn_n
            self.new_semaphore = load("eventlet.semaphore").Semaphore
            self._wait_readable = partial(load("eventlet.hubs").trampoline, read=True)
        else:
            self.spawn = load("gevent").spawn
            self.new_semaphore = load("gevent.lock").Semaphore
            self._wait_readable = load("gevent.socket").wait_read
        self._reader, self._writer = (plain_socket(fileno=s.detach()) for s in socket.socketpair())
        for end in (self._reader, self._writer):
            end.setblocking(False)
            weakref.finalize(self, end.close).atexit = False
        self._calls: deque[Callable[[], object]] = deque()
        self._generation = _native.generation()
        self._users = 0
        self._greenlet: Any = None

    def is_current(self) -> bool:
        """True in a signal handler that has interrupted its greenlet, and so cannot wait for it."""
        return sys.modules["greenlet"].getcurrent() is self._greenlet

    def add_user(self) -> None:
        self._users += 1
        self.keep_running()

    def remove_user(self) -> None:
        self._users -= 1
        if self._users == 0:
            self._wake()

    def call_soon(self, call: Callable[[], object]) -> None:
        """Any thread may call this. `call` must not yield."""
        self._calls.append(call)
        self._wake()

    def _wake(self) -> None:
        with suppress(BlockingIOError):  # It has plenty to read already.
            self._writer.send(b"\0")

    def keep_running(self) -> None:
        """A program may kill every greenlet, and one that has not started cannot notice."""
        if self._greenlet is None or self._greenlet.dead:
            self._greenlet = self.spawn(self._run)

    def _run(self) -> None:
        try:
            while self._users and _native.generation() == self._generation:
                with suppress(BlockingIOError):
                    self._reader.recv(4096)
                while self._calls:
                    self._calls.popleft()()
                if self._users:
                    with suppress(_Quiet):
                        self._wait_readable(
                            self._reader.fileno(), timeout=WAIT_ANEW_SECONDS, timeout_exc=_Quiet()
                        )
        except BaseException:
            # It was killed, or a signal handler raised in it. Those who wait still need it.
            if self._users and not sys.is_finalizing():
                self._greenlet = self.spawn(self._run)
            raise
