"""Runs the core's calls to a user's strategy or backend, and reports how each ended."""

import inspect
from collections.abc import Awaitable, Callable
from functools import partial

from . import _contract, _native  # noqa: F401  The native module builds its classes.
from ._defaults import DEFAULTS
from ._errors import KINDS, InvalidArgument, wrong_type
from ._listeners import wakers
from ._loops import PluginLoop, call_on
from ._runtime import note_plugin
from ._threads import PerProcess, Workers

BACKEND_REQUIRED = ("claim", "validate")
BACKEND_OPTIONAL = (
    "renew",
    "release",
    "claim_maintenance",
    "list",
    "holder",
    "watch",
    "read_slots",
    "swap_slot",
)
# Each is called only with its `supports_` flag, since a backend that was written for the first
# release may use the name for something else.
BACKEND_ON_REQUEST = ("incarnation", "replace", "list_derived")


class Runner:
    """A plug-in as the native module sees it."""

    def __init__(
        self,
        role: str,
        plugin: object,
        required: tuple[str, ...],
        optional: tuple[str, ...],
        plugin_loop: PluginLoop,
    ) -> None:
        if isinstance(plugin, type):
            raise InvalidArgument(f"{role} must be an instance, not the class {plugin.__name__}")
        if any(getattr(plugin, name, None) is None for name in required):
            raise wrong_type(role, f"an object with {' and '.join(required)}", plugin)
        self.methods: dict[str, Callable[..., object]] = {}
        for name in required + optional:
            if (method := getattr(plugin, name, None)) is None:
                continue
            if not callable(method):
                raise wrong_type(f"{role}.{name}", "callable", method)
            self.methods[name] = method
            plugin_loop.has_coroutines |= inspect.iscoroutinefunction(method)
        self.deterministic = getattr(plugin, "deterministic", DEFAULTS["deterministic"])
        self.supports_supersede = getattr(plugin, "supports_supersede", False)
        self.supports_hold_at_least = getattr(plugin, "supports_hold_at_least", False)
        self.supports_incarnation = getattr(plugin, "supports_incarnation", False)
        self.supports_replace = getattr(plugin, "supports_replace", False)
        self.supports_list_derived = getattr(plugin, "supports_list_derived", False)
        self._plugin_loop = plugin_loop
        # The native module limits how many calls run at once, so none waits here for another.
        self._workers = PerProcess(partial(Workers, f"fencepost-{role}"))
        note_plugin()

    def start(self, call: _native.Call) -> None:
        self._workers.get().run(partial(self._run, call))

    def _run(self, call: _native.Call) -> None:
        try:
            if call.abandoned:
                return
            result = self.methods[call.method](*call.take_arguments())
            if inspect.isawaitable(result):
                self._run_on_loop(call, result)
            else:
                call.succeed(result)
        except BaseException as error:
            _fail(call, error)

    def _run_on_loop(self, call: _native.Call, result: Awaitable[object]) -> None:
        import asyncio

        loop = self._plugin_loop.loop()
        if loop is None:
            asyncio.run(_finish(call, result))
            return
        self._plugin_loop.has_coroutines = True
        key, work = call.key, _finish(call, result)

        def begin() -> None:
            # The waker also keeps the task alive, and cancels it when the core stops waiting.
            task = loop.create_task(work)
            wakers[key] = partial(call_on, loop, task.cancel)
            task.add_done_callback(lambda _: end())
            if call.abandoned:
                task.cancel()

        def end() -> None:
            wakers.pop(key, None)
            # If they never began, closing them saves a warning that they were not awaited.
            for coroutine in (work, result):
                if inspect.iscoroutine(coroutine):
                    coroutine.close()

        if not call_on(loop, begin):
            end()


async def _finish(call: _native.Call, result: Awaitable[object]) -> None:
    try:
        call.succeed(await result)
    except (Exception, SystemExit) as error:
        _fail(call, error)
    except BaseException as error:
        call.fail("Unavailable", "its task was cancelled or interrupted", "", error)
        raise


def _fail(call: _native.Call, error: BaseException) -> None:
    try:
        text = str(error)
    except Exception:
        text = ""
    kind = next((name for name, kind in KINDS.items() if isinstance(error, kind)), None)
    if kind is None or not text:
        text = f"{type(error).__name__}: {text}" if text else type(error).__name__
    reason = str(getattr(error, "reason", "")) if kind == "FenceLost" else ""
    call.fail(kind or "BackendError", _utf8(text), _utf8(reason), error)


def _utf8(text: str) -> str:
    return text.encode(errors="backslashreplace").decode()


def backend_for_core(backend: object, plugin_loop: PluginLoop) -> Runner:
    optional: tuple[str, ...] = BACKEND_OPTIONAL
    for name in BACKEND_ON_REQUEST:
        if getattr(backend, f"supports_{name}", False) is True:
            optional += (name,)
    return Runner("backend", backend, BACKEND_REQUIRED, optional, plugin_loop)


def strategy_for_core(strategy: object, plugin_loop: PluginLoop) -> Runner | _native.IdSource:
    if isinstance(strategy, _native.IdSource):
        return strategy
    return Runner("strategy", strategy, ("acquire",), ("renew", "release"), plugin_loop)
