"""Hands what the core has queued to listeners: one item at a time, and in order for each."""

from collections.abc import Awaitable, Callable

from . import _native
from ._errors import InvalidArgument, wrong_type
from ._logger import log_exception
from ._relays import run_listener
from ._threads import PerProcess, new_lock
from ._typing import TYPE_CHECKING, Any, Generic, TypeAlias, TypeVar

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop, Task
    from typing import TypeGuard

T = TypeVar("T")

Unsubscribe: TypeAlias = Callable[[], None]

wakers: dict[int, Callable[[], object]] = {}
"""What to call, on the dispatcher thread, when the native module notifies a key."""

_listening: "set[Listener[Any]]" = set()


class Listener(Generic[T]):
    """Calls `callback` on `loop`, or without one on a thread that no other listener is using."""

    def __init__(
        self,
        stream: _native.Stream[T],
        callback: Callable[[T], object],
        loop: "AbstractEventLoop | None" = None,
    ) -> None:
        self._stream = stream
        self._callback = callback
        self._loop = loop
        self._generation = _native.generation()
        self._delivering = PerProcess(new_lock)
        self._poll_again = False
        self._task: Task[None] | None = None  # A loop keeps only a weak reference.

    def start(self) -> None:
        """Whatever is queued already is delivered now, on this thread."""
        _listening.add(self)
        wakers[self._stream.key] = self._wake
        self._step()

    def stop(self) -> None:
        """Stop listening. A call that is under way runs to its end."""
        self._stream.close()
        wakers.pop(self._stream.key, None)
        _listening.discard(self)

    def flush(self) -> None:
        while (item := self._stream.poll()) is not None:
            self._callback(item)

    def _wake(self) -> None:
        if self._loop is None:
            run_listener(self._step)
            return
        try:
            self._loop.call_soon_threadsafe(self._step)
        except RuntimeError:  # The loop has closed.
            self.stop()

    def _step(self) -> None:
        self._poll_again = True
        delivering = self._delivering.get()
        if self._task is not None or not delivering.acquire(blocking=False):
            return
        try:
            self._poll_again = False
            item = self._stream.poll()
            if item is not None:
                self._poll_again = True
                self._deliver(item)
        except Exception:
            log_exception("a listener raised")
        finally:
            delivering.release()
            if self._stream.ended and self._task is None:
                self.stop()
            elif self._poll_again:
                self._wake()

    def _deliver(self, item: T) -> None:
        result = self._callback(item)
        if result is None or not _is_awaitable(result):
            return
        if self._loop is None:
            raise InvalidArgument(_NEEDS_A_LOOP)
        self._task = self._loop.create_task(self._finish(result))

    async def _finish(self, result: Awaitable[object]) -> None:
        try:
            await result
        except Exception:
            log_exception("a listener raised")
        finally:
            self._task = None
            self._wake()

    def _resume_if_inherited(self) -> None:
        if self._generation != _native.generation():
            self._generation = _native.generation()
            if self._loop is None:
                self._wake()
            else:
                self.stop()  # Its loop is the parent's.


_NEEDS_A_LOOP = "an async listener must be added to a fencepost.aio handle, from a running loop"


def _is_awaitable(result: object) -> "TypeGuard[Awaitable[object]]":
    import inspect

    return inspect.isawaitable(result)


def check_listener(callback: object, loop: "AbstractEventLoop | None") -> None:
    import inspect

    if not callable(callback):
        raise wrong_type("the listener", "callable", callback)
    if loop is None and inspect.iscoroutinefunction(callback):
        raise InvalidArgument(_NEEDS_A_LOOP)


def listen(
    stream: _native.Stream[T], callback: Callable[[T], object], loop: "AbstractEventLoop | None"
) -> Unsubscribe:
    check_listener(callback, loop)
    listener = Listener(stream, callback, loop)
    listener.start()
    return listener.stop


def resume_inherited() -> None:
    """A forked child keeps its listeners, but not their requests to be woken."""
    for listener in _listening.copy():
        listener._resume_if_inherited()
