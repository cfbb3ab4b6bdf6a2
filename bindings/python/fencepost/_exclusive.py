"""The decorator that holds a lease for each call of a function."""

import functools
import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, TypeVar, cast

from ._blocking import Client
from ._errors import InvalidArgument, wrong_type
from ._handles import BaseClient
from ._name_template import NameTemplate

if TYPE_CHECKING:
    from . import Lease, aio

F = TypeVar("F", bound=Callable[..., Any])

_current: "ContextVar[Lease | aio.Lease]" = ContextVar("fencepost.current_lease")


def current_lease() -> "Lease | aio.Lease":
    """The lease of the innermost `exclusive` function: an `aio.Lease` if that is an `async def`.

    It follows the context, as a context variable does: into a task, but not into a plain thread.
    """
    lease = _current.get(None)
    if lease is None:
        raise InvalidArgument(
            "current_lease() was called outside any function that has @client.exclusive"
        )
    return lease


current_lease.__module__ = "fencepost"


@contextmanager
def _as_current(lease: "Lease | aio.Lease") -> Iterator[None]:
    outer = _current.set(lease)
    try:
        yield
    finally:
        _current.reset(outer)


def decorator(
    client: BaseClient, name: str, options: dict[str, Any], cancel_on_loss: bool
) -> Callable[[F], F]:
    client._core.claim({"name": name, **options}).cancel()  # Checks the types, and sends nothing.
    if not isinstance(cancel_on_loss, bool):
        raise wrong_type("cancel_on_loss", "True or False", cancel_on_loss)

    def decorate(function: F) -> F:
        if not callable(function):
            raise wrong_type("what exclusive decorates", "a function", function)
        if _is(inspect.isgeneratorfunction, function) or _is(inspect.isasyncgenfunction, function):
            raise InvalidArgument(
                "exclusive cannot decorate a generator, whose body runs after the call has "
                "returned; use claim() inside it"
            )
        template = NameTemplate(name, function)
        if _is(inspect.iscoroutinefunction, function):
            wrapper = _awaiting(client, function, template, options, cancel_on_loss)
        elif cancel_on_loss:
            raise InvalidArgument("cancel_on_loss needs an async def: a def cannot be cancelled")
        else:
            wrapper = _blocking(client, function, template, options)
        return cast(F, functools.wraps(function)(wrapper))

    return decorate


def _is(kind: Callable[[object], bool], function: Callable[..., object]) -> bool:
    return kind(function) or kind(type(function).__call__)


def _blocking(
    client: BaseClient, function: Callable[..., Any], name: NameTemplate, options: dict[str, Any]
) -> Callable[..., Any]:
    def call(*args: object, **kwargs: object) -> object:
        if client._plugin_loop.needs_this_thread():
            raise InvalidArgument(
                "the claim would block the event loop that the plug-in runs on; "
                "make the function an async def, or call it through asyncio.to_thread"
            )
        with Client.claim(client, name.fill(args, kwargs), **options) as lease, _as_current(lease):
            result = function(*args, **kwargs)
        if inspect.iscoroutine(result):
            result.close()
            raise InvalidArgument(
                "the function returned a coroutine, which would run without the lease; "
                "put exclusive directly on the async def"
            )
        return result

    return call


def _awaiting(
    client: BaseClient,
    function: Callable[..., Any],
    name: NameTemplate,
    options: dict[str, Any],
    cancel_on_loss: bool,
) -> Callable[..., Any]:
    from .aio import Client  # Here, since importing asyncio is slow.

    async def call(*args: object, **kwargs: object) -> object:
        filled = name.fill(args, kwargs)
        async with Client.claim(client, filled, cancel_on_loss=cancel_on_loss, **options) as lease:
            with _as_current(lease):
                return await function(*args, **kwargs)

    return call
