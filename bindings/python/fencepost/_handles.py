"""What the blocking and asyncio classes share: everything that does not wait."""

from collections.abc import Callable, Sequence

import fencepost

from . import _native
from ._defaults import DEFAULTS
from ._errors import Disabled, InvalidArgument, not_a_decorator
from ._listeners import Unsubscribe, check_listener, listen
from ._loops import PluginLoop
from ._records import Capabilities, Event, Stats
from ._runtime import prepare
from ._typing import TYPE_CHECKING, Any, Generic, NoReturn, TypeVar, overload
from ._waiting import wait

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

H = TypeVar("H", bound="Acquired")
N = TypeVar("N", bound="NativeHandle")
L = TypeVar("L", bound="BaseLease")


class Handle:
    __slots__ = ()

    _plugin_loop: PluginLoop
    _pickling_advice: str

    def _listeners_loop(self) -> "AbstractEventLoop | None":
        return None

    def __reduce__(self) -> NoReturn:
        name = type(self).__name__
        raise InvalidArgument(f"a {name} cannot be pickled or copied: {self._pickling_advice}")


class BaseClient(Handle):
    _pickling_advice = "call connect() in each process, or let a forked child inherit it"
    _is_asyncio = False

    def __init__(
        self,
        url: str | None = None,
        namespace: str = DEFAULTS["namespace"],
        owner: str | None = None,
        backend: "fencepost.Backend | None" = None,
    ) -> None:
        self._plugin_loop = PluginLoop(self._is_asyncio)
        runner = None
        if backend is not None:
            from ._plugins import backend_for_core

            runner = backend_for_core(backend, self._plugin_loop)
        self._core = _native.Client(url=url, namespace=namespace, owner=owner, backend=runner)

    @property
    def namespace(self) -> str:
        """The namespace in use, whether the argument or the URL gave it."""
        return self._core.namespace

    @property
    def owner(self) -> str:
        """The label on this process's leases."""
        return self._core.owner

    @property
    def url(self) -> str:
        """The backend's URL without its credentials and parameters, or "plug-in"."""
        return self._core.url

    @property
    def capabilities(self) -> Capabilities:
        """The optional parts that the backend offers."""
        return self._core.capabilities()

    @property
    def supports_maintenance(self) -> bool:
        """Whether `claim_maintenance` can work."""
        return self.capabilities.maintenance

    def stats(self) -> Stats:
        """This process's counters, and the smallest time left on any of its leases."""
        return self._core.stats()

    def schema(self) -> str | None:
        """The SQL that creates the backend's schema, if it has one. It does no I/O."""
        return self._core.schema()

    def on_event(self, listener: Callable[[Event], object]) -> Unsubscribe:
        """Call `listener` with each event, in order. Returns a function that stops it.

        A slow listener delays nothing: once it is 1,024 events behind it misses all but losses.
        """
        return listen(self._core.events(), listener, self._listeners_loop())

    def __repr__(self) -> str:
        return f"<Client url={self.url!r} namespace={self.namespace!r}>"


class BaseWatch(Handle):
    _pickling_advice = "call watch() in each process"

    def __init__(self, client: BaseClient, name: str) -> None:
        self._plugin_loop = client._plugin_loop
        self._core = client._core.watch(name)


class Acquired(Handle):
    """A handle on what a call has won from the backend."""

    __slots__ = ()

    @classmethod
    def _wrap(cls: type[H], core: object, client: BaseClient) -> H:
        return cls(core, client)  # type: ignore[call-arg]

    @staticmethod
    def _give_back(core: Any) -> None:
        """Starts to release what a call won, when Ctrl-C keeps it from the caller."""
        core._release()


class NativeHandle(Acquired):
    """A handle that is a subclass of the native one, so that its hot calls run no Python.

    It has no `__dict__`, which the interpreter would search before each of them.
    """

    __slots__ = ()

    @classmethod
    def _wrap(cls: type[N], core: object, client: BaseClient) -> N:
        handle = cls(core)  # type: ignore[call-arg]
        handle._plugin_loop = client._plugin_loop
        return handle


class Claimed:
    """What a claim gives. Used as a decorator, it would be held for good and guard nothing."""

    __slots__ = ()

    # Or a Django template would call it, for `{{ lease.token }}`.
    do_not_call_in_templates = True

    def _abandon(self) -> None:
        raise NotImplementedError

    def __call__(self, function: object, /) -> NoReturn:
        if callable(function):
            self._abandon()
        raise not_a_decorator()


class BaseLease(_native.LeaseCore, NativeHandle, Claimed):
    __slots__ = ("__weakref__", "_plugin_loop")

    _pickling_advice = (
        "send lease.export(), which client.validate() takes in any process, or lease.token"
    )

    @staticmethod
    def _give_back(core: _native.LeaseCore) -> None:
        core._abandon()

    def on_lost(self, listener: Callable[[str], object]) -> Unsubscribe:
        """Call `listener` once with the reason, after the guard has closed; now, if it has.

        The holder's own release or detach does not call it. Returns a function that stops it.
        """
        return listen(self._losses(), listener, self._listeners_loop())

    def on_recall(self, listener: Callable[[], object]) -> Unsubscribe:
        """Call `listener` once when the group wants this shard back; now, if it does.

        Returns a function that stops it.
        """
        loop = self._listeners_loop()
        check_listener(listener, loop)
        return listen(self._recalls(), lambda _: listener(), loop)

    def __repr__(self) -> str:
        return f"<Lease name={self.name!r} token={self.token} {self.reason or 'held'}>"


class BaseLeases(Acquired, Claimed, Sequence[L]):
    _pickling_advice = "send each lease's export(), or its token"
    _lease_class: type[L]

    def __init__(self, cores: list[_native.LeaseCore], client: BaseClient) -> None:
        self._leases = tuple(self._lease_class._wrap(core, client) for core in cores)

    @staticmethod
    def _give_back(core: list[_native.LeaseCore]) -> None:
        for each in core:
            each._abandon()

    def _abandon(self) -> None:
        self._give_back(list(self._leases))

    @overload
    def __getitem__(self, index: int) -> L: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[L]: ...
    def __getitem__(self, index: int | slice) -> L | Sequence[L]:
        return self._leases[index]

    def __len__(self) -> int:
        return len(self._leases)

    def _raise_if_lost(self) -> None:
        for lease in self._leases:
            lease._raise_if_lost()

    def __repr__(self) -> str:
        return f"<Leases {list(self._leases)}>"


class BaseShardGroup(Acquired, Generic[L]):
    _pickling_advice = "call client.shards() in each process"
    _lease_class: type[L]

    def __init__(self, core: _native.ShardGroup, client: BaseClient) -> None:
        self._core, self._client, self._plugin_loop = core, client, client._plugin_loop
        self._handles: dict[tuple[str, int], L] = {}

    @staticmethod
    def _give_back(core: _native.ShardGroup) -> None:
        core.close()

    @property
    def name(self) -> str:
        """The group's name."""
        return self._core.name

    @property
    def count(self) -> int:
        """How many shards the group has."""
        return self._core.count

    @property
    def closed(self) -> bool:
        """Whether this member has left or is leaving, and so gets no more shards."""
        return self._core.closed

    @property
    def leases(self) -> list[L]:
        """The shards that this member holds now, recalled or not, in the order of their indexes."""
        return [self._handle_of(core) for core in self._core.leases()]

    def _handle_of(self, core: _native.LeaseCore) -> L:
        """The one object for a grant, whichever thread asks first."""
        grant = core.name, core.token
        if (known := self._handles.get(grant)) is not None:
            return known
        if len(self._handles) >= 2 * self.count:
            for old, lease in self._handles.copy().items():
                if not lease.held:
                    self._handles.pop(old, None)
        return self._handles.setdefault(grant, self._new_handle(core))

    def _new_handle(self, core: _native.LeaseCore) -> L:
        return self._lease_class._wrap(core, self._client)

    def __repr__(self) -> str:
        state = "closed" if self.closed else "open"
        return f"<ShardGroup name={self.name!r} count={self.count} {state}>"


class BaseMachine(_native.MachineCore, NativeHandle):
    __slots__ = ("__weakref__", "_plugin_loop")

    _pickling_advice = (
        "two copies would make the same IDs. Call client.machine() in each process, "
        "or let a forked child inherit it"
    )

    def on_lost(self, listener: Callable[[str], object]) -> Unsubscribe:
        """Call `listener` with the reason after each loss. Returns a function that stops it."""
        return listen(self._losses(), listener, self._listeners_loop())

    def on_acquired(self, listener: Callable[[int], object]) -> Unsubscribe:
        """Call `listener` with each machine ID from now on. Returns a function that stops it."""
        return listen(self._grants(), listener, self._listeners_loop())

    def _wait_for_first_use(self) -> None:
        """The native generators call this whenever they find no lease."""
        if (loop := self._listeners_loop()) is not None:
            self._plugin_loop.prefer(loop)
        first_use = self._first_use()
        if not self._plugin_loop.needs_this_thread():
            wait(first_use)
            return
        prepare()
        if first_use.poll() is None:
            raise Disabled(
                "the machine has no ID yet, and waiting here would block the event loop that its "
                "plug-in needs; await machine.ready() first",
                reason="not_ready",
            )

    def __repr__(self) -> str:
        try:
            state = f"id={self.id}" if self.held else "disabled"
        except Disabled:
            state = "disabled"
        return f"<Machine pool={self.pool!r} {state}>"
