"""Every call that can wait, written once. `_blocking` and `aio` each make methods of them.

A call with options hands its `locals()` to the native module, which refuses a name that it lacks.
"""

import functools
from collections.abc import Callable, Iterable, Mapping

import fencepost

from ._defaults import CLAIM, DEFAULTS, MACHINE, SHARDS, Duration
from ._handles import BaseClient, BaseLease, BaseMachine
from ._native import IdSource, Layout, LeaseCore, MachineCore, Pending, ShardGroup
from ._records import Entry, Explanation, Finding, MachineEntry, PoolEntry
from ._typing import Any, TypeVar

F = TypeVar("F", bound=Callable[..., Any])


def described_as(call: Callable[..., object]) -> Callable[[F], F]:
    """Gives a method the documentation and the parameters of `call`, but not its `Pending`."""

    def describe(method: F) -> F:
        name = call.__name__.removeprefix("lease_").removeprefix("machine_")
        call.__annotations__.pop("return", None)
        functools.update_wrapper(method, call, assigned=["__doc__", "__annotations__"])
        method.__name__ = method.__qualname__ = name
        vars(method)["__text_signature__"] = _text_signature(call)
        return method

    return describe


def _text_signature(call: Any) -> str:
    """For `inspect.getfullargspec`, which does not follow `__wrapped__` as `signature` does."""
    positional = call.__code__.co_varnames[: call.__code__.co_argcount]
    defaults = dict(zip(reversed(positional), reversed(call.__defaults__ or ()), strict=False))
    parts = [f"{name}={defaults[name]!r}" if name in defaults else name for name in positional]
    if keywords := call.__kwdefaults__:
        parts += ["*", *(f"{name}={default!r}" for name, default in keywords.items())]
    return f"({', '.join(parts)})"


def claim(
    self: BaseClient,
    name: str,
    ttl: Duration = CLAIM["ttl"],
    wait: Duration = CLAIM["wait"],
    supersede: bool = CLAIM["supersede"],
    min_token: int = CLAIM["min_token"],
    hold_at_least: Duration = CLAIM["hold_at_least"],
    metadata: Mapping[str, str] | None = None,
    outlive_process: bool = CLAIM["outlive_process"],
    hold_at_most: Duration | None = None,
) -> Pending[LeaseCore]:
    """Take ownership of a name. The lease renews itself until it is released or lost.

    If the name is held, even by this client, this waits up to `wait` (which may be `math.inf`)
    and then raises Busy. `supersede` takes it over at once. The token exceeds `min_token`.
    `hold_at_least` keeps the name busy for that long after the grant, through release or death.
    `outlive_process` makes the embedded store wait out the TTL if this process dies.
    `hold_at_most` ends the lease as "overdue" that long after this call or the last `heartbeat`.
    """
    return self._core.claim(locals())


def claim_maintenance(
    self: BaseClient,
    name: str,
    purpose: str,
    ttl: Duration = CLAIM["ttl"],
    wait: Duration = CLAIM["wait"],
    supersede: bool = CLAIM["supersede"],
    min_token: int = CLAIM["min_token"],
    hold_at_least: Duration = CLAIM["hold_at_least"],
    metadata: Mapping[str, str] | None = None,
    outlive_process: bool = CLAIM["outlive_process"],
    hold_at_most: Duration | None = None,
) -> Pending[LeaseCore]:
    """As `claim`, but it never displaces an owner, and nothing supersedes it."""
    return self._core.claim_maintenance(locals())


def adopt(
    self: BaseClient,
    name: str,
    ticket: str,
    ttl: Duration = CLAIM["ttl"],
    *,
    min_token: int = CLAIM["min_token"],
    hold_at_most: Duration | None = None,
    metadata: Mapping[str, str] | None = None,
    outlive_process: bool = CLAIM["outlive_process"],
) -> Pending[LeaseCore]:
    """Take over the lease that `lease.detach` gave `ticket` for, with a larger token.

    One adopter wins. For the rest, or once the ticket has run out, this raises FenceLost.
    """
    return self._core.adopt(locals())


def claim_permit(
    self: BaseClient,
    name: str,
    limit: int,
    ttl: Duration = CLAIM["ttl"],
    wait: Duration = CLAIM["wait"],
    *,
    min_token: int = CLAIM["min_token"],
    hold_at_least: Duration = CLAIM["hold_at_least"],
    hold_at_most: Duration | None = None,
    metadata: Mapping[str, str] | None = None,
    outlive_process: bool = CLAIM["outlive_process"],
) -> Pending[LeaseCore]:
    """Take one of `limit` (1 to 1,024) permits of a semaphore. `lease.index` says which.

    It raises Busy only if it found every permit held. Clients that disagree on the limit get at
    most the larger.
    """
    return self._core.claim_permit(locals())


def claim_all(
    self: BaseClient,
    names: Iterable[str],
    ttl: Duration = CLAIM["ttl"],
    wait: Duration = CLAIM["wait"],
    *,
    min_token: int = CLAIM["min_token"],
    hold_at_least: Duration = CLAIM["hold_at_least"],
    hold_at_most: Duration | None = None,
    metadata: Mapping[str, str] | None = None,
    outlive_process: bool = CLAIM["outlive_process"],
) -> Pending[list[LeaseCore]]:
    """Take all of 1 to 64 distinct names, or none, and give their leases in the same order.

    They are taken in byte order, so callers cannot deadlock.
    """
    return self._core.claim_all(locals())


def claim_read(
    self: BaseClient,
    name: str,
    ttl: Duration = CLAIM["ttl"],
    wait: Duration = CLAIM["wait"],
    *,
    hold_at_most: Duration | None = None,
    metadata: Mapping[str, str] | None = None,
    outlive_process: bool = CLAIM["outlive_process"],
) -> Pending[LeaseCore]:
    """Take a read-write lock as one of many readers.

    A reader has guards, and no token to compare.
    """
    return self._core.claim_read(locals())


def claim_write(
    self: BaseClient,
    name: str,
    ttl: Duration = CLAIM["ttl"],
    wait: Duration = CLAIM["wait"],
    *,
    min_token: int = CLAIM["min_token"],
    hold_at_most: Duration | None = None,
    metadata: Mapping[str, str] | None = None,
    outlive_process: bool = CLAIM["outlive_process"],
) -> Pending[LeaseCore]:
    """Take a read-write lock as its one writer. While it waits, new readers wait too.

    The lock has nothing to do with a plain claim of `name`.
    """
    return self._core.claim_write(locals())


def shards(
    self: BaseClient,
    name: str,
    count: int,
    ttl: Duration = SHARDS["ttl"],
    drain: Duration = SHARDS["drain"],
    *,
    wait: Duration = SHARDS["wait"],
    min_token: int = SHARDS["min_token"],
    hold_at_most: Duration | None = None,
    metadata: Mapping[str, str] | None = None,
    outlive_process: bool = SHARDS["outlive_process"],
) -> Pending[ShardGroup]:
    """Join a group that spreads `count` (1 to 4,096) shards evenly over its members.

    A recalled shard may be kept for `drain`. `wait` is how long joining waits for an unavailable
    backend. It raises InvalidArgument if a live member or shard has another `count`.
    """
    return self._core.shards(locals())


def exclusive(
    self: BaseClient,
    name: str,
    ttl: Duration = CLAIM["ttl"],
    wait: Duration = CLAIM["wait"],
    *,
    supersede: bool = CLAIM["supersede"],
    min_token: int = CLAIM["min_token"],
    hold_at_least: Duration = CLAIM["hold_at_least"],
    hold_at_most: Duration | None = None,
    metadata: Mapping[str, str] | None = None,
    outlive_process: bool = CLAIM["outlive_process"],
    cancel_on_loss: bool = False,
) -> Callable[[F], F]:
    """Decorate a `def` or an `async def`, so that each call runs inside a `claim` of `name`.

    `name` is a `str.format` template over the function's parameters: "customer:{customer_id}".
    The body gets its lease from `fencepost.current_lease()`. `cancel_on_loss` cancels the body of
    an `async def` when the lease is lost, and raises FenceLost.
    """
    options = dict(locals())
    del options["self"], options["name"], options["cancel_on_loss"]
    from ._exclusive import decorator

    return decorator(self, name, options, cancel_on_loss)


def machine(
    self: BaseClient,
    pool: str = MACHINE["pool"],
    strategy: "fencepost.Strategy | IdSource | None" = None,
    layout: Layout | None = None,
    ids: range | tuple[int, int] | None = None,
    identity: str | None = None,
    ttl: Duration = MACHINE["ttl"],
    renew_every: Duration = MACHINE["renew_every"],
    wait: Duration = MACHINE["wait"],
    max_drift: Duration = MACHINE["max_drift"],
    reacquire: bool = MACHINE["reacquire"],
    lazy: bool = MACHINE["lazy"],
    *,
    spread: bool = MACHINE["spread"],
) -> Pending[MachineCore]:
    """Take one more machine ID, and keep it renewed.

    This waits up to `wait` for the ID; with `lazy`, the first use or `ready` does. `ids` narrows
    the IDs to a range or an inclusive `(first, last)`. The same `identity` gets its last ID back
    when that is free. `max_drift` bounds how far IDs may start ahead of this host's clock.
    With `reacquire`, a lost ID is replaced. `spread` starts each tick at a random sequence number,
    so that `id % n` is even when IDs are rare.
    """
    arguments = dict(locals())
    if strategy is not None and not isinstance(strategy, IdSource):
        from ._plugins import strategy_for_core

        arguments["strategy"] = strategy_for_core(strategy, self._plugin_loop)
    return self._core.machine(arguments)


def validate(self: BaseClient, name: str, exported: str) -> Pending[bool]:
    """Ask the backend whether an exported lease is the current one of `name`."""
    return self._core.validate(name, exported)


def assert_current(self: BaseClient, name: str, exported: str, operation: str) -> Pending[None]:
    """As `validate`, but a no or a failure to ask is a FenceLost that names `operation`."""
    return self._core.assert_current(name, exported, operation)


def release(self: BaseClient, name: str, exported: str) -> Pending[bool]:
    """End an exported lease, and say whether it was current."""
    return self._core.release(name, exported)


def holder(self: BaseClient, name: str) -> Pending[Entry | None]:
    """Who holds `name` now."""
    return self._core.holder(name)


def explain(self: BaseClient, name: str) -> Pending[Explanation | None]:
    """Why a claim of `name` would not get it now, or None if it is free. It changes nothing."""
    return self._core.explain(name)


def lease_list(self: BaseClient, prefix: str = "") -> Pending[list[Entry]]:
    """The live leases whose names start with `prefix`, in byte order."""
    return self._core.list(prefix)


def revoke(self: BaseClient, name: str) -> Pending[bool]:
    """End the lease on `name` and its `hold_at_least`, and say whether there was either."""
    return self._core.revoke(name)


def machines(self: BaseClient, pool: str = DEFAULTS["pool"]) -> Pending[list[MachineEntry]]:
    """The machine IDs of `pool` that are leased now, in order."""
    return self._core.machines(pool)


def pools(self: BaseClient) -> Pending[list[PoolEntry]]:
    """Every pool of this namespace, and how full it is."""
    return self._core.pools()


def revoke_machine(self: BaseClient, pool: str, id: int) -> Pending[bool]:
    """End the lease on a machine ID, and say whether there was one. No ID repeats."""
    return self._core.revoke_machine(pool, id)


def diagnose(self: BaseClient) -> Pending[list[Finding]]:
    """Check reachability, latency, clock skew and settings. Trouble is a finding, not an error."""
    return self._core.diagnose()


def apply_schema(self: BaseClient) -> Pending[None]:
    """Create the backend's schema if it is missing, as any first use would."""
    return self._core.apply_schema()


def close(self: BaseClient) -> Pending[None]:
    """Release everything in bounded time, and fail pending and later calls with Cancelled."""
    return self._core.close()


def lease_validate(self: BaseLease) -> Pending[bool]:
    """Ask the backend whether this is still the name's lease. A no ends it."""
    return self._validate()


def lease_assert_current(self: BaseLease, operation: str) -> Pending[None]:
    """As `validate`, but a no or a failure to ask is a FenceLost that names `operation`."""
    return self._assert_current(operation)


def lease_wait_lost(self: BaseLease, timeout: Duration | None = None) -> Pending[str | None]:
    """Why the lease ended ("released" included), or None if it is still held after `timeout`."""
    return self._wait_lost(timeout)


def lease_release(self: BaseLease) -> Pending[None]:
    """Give the name back. It can be called again, takes bounded time, and never fails."""
    return self._release()


def machine_ready(self: BaseMachine, timeout: Duration | None = None) -> Pending[None]:
    """Start a lazy machine, and wait until it has an ID: by default, for up to its `wait`."""
    return self._ready(timeout)


def machine_release(self: BaseMachine) -> Pending[None]:
    """Give the ID back for good. It can be called again, takes bounded time, and never fails."""
    return self._release()
