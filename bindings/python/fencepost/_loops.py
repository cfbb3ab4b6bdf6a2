"""Chooses the event loop for a plug-in's coroutines."""

import sys
import weakref
from collections.abc import Callable

from . import _native
from ._threads import start_thread
from ._typing import TYPE_CHECKING

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop


def running_loop() -> "AbstractEventLoop | None":
    asyncio = sys.modules.get("asyncio")
    try:
        return None if asyncio is None else asyncio.get_running_loop()
    except (RuntimeError, AttributeError):  # No loop, or another thread is importing asyncio.
        return None


def call_on(loop: "AbstractEventLoop", callback: Callable[[], object]) -> bool:
    """False if the loop has closed."""
    try:
        loop.call_soon_threadsafe(callback)
    except RuntimeError:
        return False
    return True


class PluginLoop:
    """Where one client's async plug-in methods run.

    That is the loop that awaits an asyncio client, since the plug-in's connections may belong to
    it. A blocking client, or one whose loop has stopped, has a loop on a thread of its own.
    """

    def __init__(self, is_asyncio_client: bool) -> None:
        self._is_asyncio_client = is_asyncio_client
        self.has_coroutines = False
        # By generation, because a forked child's copy of a loop claims to be running.
        self._preferred: dict[int, AbstractEventLoop] = {}
        self._own: dict[int, AbstractEventLoop] = {}

    def prefer(self, loop: "AbstractEventLoop") -> None:
        if self._is_asyncio_client and self._preferred_loop() is None:
            self._preferred[_native.generation()] = loop

    def needs_this_thread(self) -> bool:
        """Whether blocking here would keep a plug-in from running."""
        loop = self._preferred_loop()
        return self.has_coroutines and loop is not None and loop is running_loop()

    def loop(self) -> "AbstractEventLoop | None":
        """None if it takes a thread and none can be had."""
        return self._preferred_loop() or self._own.get(_native.generation()) or self._start_own()

    def _preferred_loop(self) -> "AbstractEventLoop | None":
        loop = self._preferred.get(_native.generation())
        return loop if loop is not None and loop.is_running() else None

    def _start_own(self) -> "AbstractEventLoop | None":
        import asyncio

        loop, generation = asyncio.new_event_loop(), _native.generation()

        def serve() -> None:
            loop.run_forever()
            loop.run_until_complete(asyncio.sleep(0))  # Lets cancelled tasks end.
            loop.close()

        def stop() -> None:
            if _native.generation() == generation:
                call_on(loop, loop.stop)

        if not start_thread("fencepost-loop", serve, stop):
            loop.close()
            return None
        weakref.finalize(self, stop).atexit = False
        return self._own.setdefault(generation, loop)
