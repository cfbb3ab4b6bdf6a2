"""The API for asyncio. Whatever can wait is awaited; guards and generators stay plain calls.

    client = fencepost.aio.connect()
    machine = await client.machine()
    async with client.claim("billing", wait=30) as lease:
        await lease.assert_current("state_commit")

A cancelled task leaves no lease behind. A listener, plain or async, runs on the loop that added it.
"""

import asyncio
import inspect
from collections.abc import Callable, Coroutine, Generator, Sequence
from typing import Any, Concatenate, NoReturn, ParamSpec, Protocol, TypeVar, cast, overload

from . import _calls, _native
from ._awaiting import finish
from ._cancel_on_loss import CancelOnLoss
from ._contract import Backend
from ._defaults import DEFAULTS, Duration
from ._errors import FencepostError, not_a_decorator, wrong_type
from ._handles import (
    BaseClient,
    BaseLease,
    BaseLeases,
    BaseMachine,
    BaseShardGroup,
    BaseWatch,
    Handle,
)
from ._loops import running_loop
from ._records import Entry

__all__ = ["Acquiring", "Client", "Lease", "Leases", "Machine", "ShardGroup", "Watch", "connect"]

_P = ParamSpec("_P")
_T = TypeVar("_T")
_Self = TypeVar("_Self", bound=Handle)
_H = TypeVar("_H", "Lease", "Leases", "Machine", "ShardGroup")
_Claimed = TypeVar("_Claimed", "Lease", "Leases", "ShardGroup")


def _waiting(
    call: Callable[Concatenate[_Self, _P], _native.Pending[_T]],
) -> Callable[Concatenate[_Self, _P], Coroutine[Any, Any, _T]]:
    @_calls.described_as(call)
    async def method(self: _Self, /, *args: _P.args, **kwargs: _P.kwargs) -> _T:
        return await finish(self, call(self, *args, **kwargs))

    return method


class Acquiring(Coroutine[Any, Any, _H]):
    """What a call acquires, on its way. Await it, make a task of it, or use `async with`."""

    def __init__(self, acquire: Coroutine[Any, Any, _H]) -> None:
        self._acquire: Coroutine[Any, Any, _H] = acquire

    def __await__(self) -> Generator[Any, None, _H]:
        return self._acquire.__await__()

    def send(self, value: Any, /) -> Any:
        return self._acquire.send(value)

    def throw(self, *error: Any) -> Any:
        return self._acquire.throw(*error)

    def close(self) -> None:
        self._acquire.close()

    def __call__(self, function: object, /) -> NoReturn:
        self.close()
        raise not_a_decorator()

    async def __aenter__(self) -> _H:
        self._handle: _H = await self._acquire
        await self._handle.__aenter__()
        return self._handle

    async def __aexit__(
        self, kind: type[BaseException] | None, error: BaseException | None, *rest: object
    ) -> None:
        await self._handle.__aexit__(kind, error, *rest)


async def _acquire(client: BaseClient, pending: _native.Pending[Any], handle: type[_H]) -> _H:
    try:
        return handle._wrap(await finish(client, pending), client)
    except BaseException:
        if pending.result is not None:
            handle._give_back(pending.result)
        raise


def _acquiring(
    call: Callable[Concatenate[BaseClient, _P], _native.Pending[Any]], handle: type[_H]
) -> Callable[Concatenate[BaseClient, _P], Acquiring[_H]]:
    @_calls.described_as(call)
    def method(self: BaseClient, /, *args: _P.args, **kwargs: _P.kwargs) -> Acquiring[_H]:
        async def acquire() -> _H:
            return await _acquire(self, call(self, *args, **kwargs), handle)

        return Acquiring(acquire())

    return method


class _ClaimingCall(Protocol[_P, _Claimed]):
    """A bound call that also takes `cancel_on_loss`, which a ParamSpec alone cannot say."""

    @overload
    def __call__(self, *args: _P.args, **kwargs: _P.kwargs) -> Acquiring[_Claimed]: ...
    @overload
    def __call__(self, *args: Any, cancel_on_loss: bool, **kwargs: Any) -> Acquiring[_Claimed]: ...


class _ClaimingMethod(Protocol[_P, _Claimed]):
    @overload
    def __get__(self, client: None, owner: type, /) -> Callable[..., Acquiring[_Claimed]]: ...
    @overload
    def __get__(self, client: BaseClient, owner: type, /) -> _ClaimingCall[_P, _Claimed]: ...


def _claiming(
    call: Callable[Concatenate[BaseClient, _P], _native.Pending[Any]], handle: type[_Claimed]
) -> _ClaimingMethod[_P, _Claimed]:
    """As `_acquiring`, with the option that only asyncio has."""

    @_calls.described_as(call)
    def method(
        self: BaseClient, /, *args: Any, cancel_on_loss: bool = False, **kwargs: Any
    ) -> Acquiring[_Claimed]:
        async def acquire() -> _Claimed:
            if not isinstance(cancel_on_loss, bool):
                raise wrong_type("cancel_on_loss", "True or False", cancel_on_loss)
            claimed = await _acquire(self, call(self, *args, **kwargs), handle)
            if cancel_on_loss:
                claimed._cancel_on_loss()
            return claimed

        return Acquiring(acquire())

    signature: inspect.Signature = inspect.signature(method)
    option = inspect.Parameter(
        "cancel_on_loss", inspect.Parameter.KEYWORD_ONLY, default=False, annotation=bool
    )
    parameters = [*signature.parameters.values(), option]
    vars(method)["__signature__"] = signature.replace(parameters=parameters)
    return cast("_ClaimingMethod[_P, _Claimed]", method)


class _OnLoop(Handle):
    __slots__ = ()

    def _listeners_loop(self) -> asyncio.AbstractEventLoop | None:
        return running_loop()


async def _enter(held: "Lease | Leases", leases: "Sequence[Lease]") -> None:
    if (blocks := getattr(held, "_blocks", None)) is None:
        return
    try:
        held._raise_if_lost()
    except FencepostError:
        await held.release()
        raise
    if (task := asyncio.current_task()) not in blocks:
        blocks[task] = CancelOnLoss(leases)


async def _exit(held: "Lease | Leases", error: BaseException | None) -> None:
    blocks = getattr(held, "_blocks", None)
    block = blocks.pop(asyncio.current_task(), None) if blocks else None
    is_cancelled_by_loss = block is not None and block.end(error)
    await held.release()
    if error is None or is_cancelled_by_loss:
        held._raise_if_lost()


@_native.add_fast_paths
class Lease(BaseLease, _OnLoop):
    """Ownership of a name. It renews itself, even while the loop is blocked.

    An `async with` block releases it, and then raises FenceLost if it was lost meanwhile and
    nothing else was raised. Garbage collection never releases it. If it was claimed with
    `cancel_on_loss`, a loss also cancels the body of the block.
    """

    __slots__ = ("_blocks",)

    validate = _waiting(_calls.lease_validate)
    assert_current = _waiting(_calls.lease_assert_current)
    wait_lost = _waiting(_calls.lease_wait_lost)
    release = _waiting(_calls.lease_release)

    async def wait_recalled(self, timeout: Duration | None = None) -> bool:
        """Wait until the shard is recalled or has ended, and say whether it was recalled."""
        return bool(await finish(self, self._wait_recalled(timeout)))

    async def detach(self, ttl: Duration) -> str:
        """Hand the lease off, as a ticket for `client.adopt`. The name stays busy for `ttl`.

        The guard closes even if this then fails or is interrupted, and the name is then freed.
        """
        pending = self._detach(ttl)
        try:
            return await finish(self, pending)
        except BaseException:
            if (ticket := pending.result) is not None:
                self._abandon_ticket(ticket)
            raise

    def _cancel_on_loss(self) -> None:
        self._blocks: dict[object, CancelOnLoss] = {}  # By task.

    async def __aenter__(self) -> "Lease":
        await _enter(self, [self])
        return self

    async def __aexit__(
        self, kind: type[BaseException] | None, error: BaseException | None = None, *_: object
    ) -> None:
        await _exit(self, error)


class Leases(BaseLeases[Lease]):
    """The leases of one `claim_all`, as a sequence in the order of its names.

    An `async with` block treats them as it does one lease, and the loss of any as its loss.
    """

    _lease_class = Lease

    async def release(self) -> None:
        """Give every name back. It can be called again, takes bounded time, and never fails."""
        for release in [lease._release() for lease in self]:
            await finish(self[0], release)

    def _cancel_on_loss(self) -> None:
        self._blocks: dict[object, CancelOnLoss] = {}  # By task.

    async def __aenter__(self) -> "Leases":
        await _enter(self, self)
        return self

    async def __aexit__(
        self, kind: type[BaseException] | None, error: BaseException | None = None, *_: object
    ) -> None:
        await _exit(self, error)


class ShardGroup(BaseShardGroup[Lease]):
    """Membership of a group, and an async iterator over the shards that this member is given.

    An `async with` block closes it. Garbage collection never does. `cancel_on_loss` applies to the
    block of each shard's lease, and not to the group's.
    """

    _lease_class = Lease
    _cancels_on_loss = False

    async def next(self, timeout: Duration | None = None) -> Lease | None:
        """The next shard that this member is given. None after `timeout`, or once it is closed."""
        pending = self._core.next(timeout)
        try:
            core = await finish(self, pending)
            return None if core is None else self._handle_of(core)
        except BaseException:
            if pending.result is not None:
                Lease._give_back(pending.result)  # The group then offers it again.
            raise

    async def close(self) -> None:
        """Leave the group. This recalls every shard, and waits up to `drain` for their release."""
        await finish(self, self._core.close())

    def _cancel_on_loss(self) -> None:
        self._cancels_on_loss = True

    def _new_handle(self, core: _native.LeaseCore) -> Lease:
        lease = super()._new_handle(core)
        if self._cancels_on_loss:
            lease._cancel_on_loss()
        return lease

    def __aiter__(self) -> "ShardGroup":
        return self

    async def __anext__(self) -> Lease:
        if (lease := await self.next()) is None:
            raise StopAsyncIteration
        return lease

    async def __aenter__(self) -> "ShardGroup":
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()


@_native.add_fast_paths
class Machine(BaseMachine, _OnLoop):
    """One machine ID, and the IDs and nonces made from it. An `async with` block releases it.

    When it is lazy or inherited through a fork, await `ready` so that no first use blocks the loop.
    """

    __slots__ = ()

    ready = _waiting(_calls.machine_ready)
    release = _waiting(_calls.machine_release)

    async def __aenter__(self) -> "Machine":
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.release()


class Watch(BaseWatch):
    """An async iterator over the holders of a name: the one now, then each change."""

    def __aiter__(self) -> "Watch":
        return self

    async def __anext__(self) -> Entry | None:
        return await finish(self, self._core.next())


class Client(BaseClient, _OnLoop):
    """One namespace of one backend. It works on any loop, and after a fork.

    An `async with` block closes it. Merely dropping it leaves its leases running.
    """

    _is_asyncio = True

    claim = _claiming(_calls.claim, Lease)
    claim_maintenance = _claiming(_calls.claim_maintenance, Lease)
    adopt = _claiming(_calls.adopt, Lease)
    claim_permit = _claiming(_calls.claim_permit, Lease)
    claim_all = _claiming(_calls.claim_all, Leases)
    claim_read = _claiming(_calls.claim_read, Lease)
    claim_write = _claiming(_calls.claim_write, Lease)
    shards = _claiming(_calls.shards, ShardGroup)
    exclusive = _calls.exclusive
    machine = _acquiring(_calls.machine, Machine)
    validate = _waiting(_calls.validate)
    assert_current = _waiting(_calls.assert_current)
    release = _waiting(_calls.release)
    holder = _waiting(_calls.holder)
    explain = _waiting(_calls.explain)
    list = _waiting(_calls.lease_list)
    revoke = _waiting(_calls.revoke)
    machines = _waiting(_calls.machines)
    pools = _waiting(_calls.pools)
    revoke_machine = _waiting(_calls.revoke_machine)
    diagnose = _waiting(_calls.diagnose)
    apply_schema = _waiting(_calls.apply_schema)
    close = _waiting(_calls.close)

    def watch(self, name: str) -> Watch:
        """Follow who holds `name`, with `async for`. It may skip one that lasts under 200 ms."""
        return Watch(self, name)

    async def __aenter__(self) -> "Client":
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()


def connect(
    url: str | None = None,
    namespace: str = DEFAULTS["namespace"],
    owner: str | None = None,
    backend: Backend | None = None,
) -> Client:
    """As `fencepost.connect`. It does no I/O, so it is not awaited and needs no loop."""
    return Client(url, namespace, owner, backend)
