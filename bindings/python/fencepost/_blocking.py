"""The blocking API. Every wait releases the GIL, answers Ctrl-C, and yields to other greenlets."""

from __future__ import annotations

from collections.abc import Callable

import fencepost

from . import _calls, _native
from ._defaults import DEFAULTS, Duration
from ._handles import (
    Acquired,
    BaseClient,
    BaseLease,
    BaseLeases,
    BaseMachine,
    BaseShardGroup,
    BaseWatch,
)
from ._records import Entry
from ._typing import TYPE_CHECKING
from ._waiting import wait

if TYPE_CHECKING:
    from typing import Any, Concatenate, ParamSpec, TypeVar

    P = ParamSpec("P")
    T = TypeVar("T")
    H = TypeVar("H", bound=Acquired)


def _waiting(call: Callable[P, _native.Pending[T]]) -> Callable[P, T]:
    @_calls.described_as(call)
    def method(*args: P.args, **kwargs: P.kwargs) -> T:
        return wait(call(*args, **kwargs))

    return method


def _acquiring(
    call: Callable[Concatenate[BaseClient, P], _native.Pending[Any]], handle: type[H]
) -> Callable[Concatenate[BaseClient, P], H]:
    @_calls.described_as(call)
    def method(self: BaseClient, /, *args: P.args, **kwargs: P.kwargs) -> H:
        pending = call(self, *args, **kwargs)
        try:
            return handle._wrap(wait(pending), self)
        except BaseException:
            if pending.result is not None:
                handle._give_back(pending.result)
            raise

    return method


@_native.add_fast_paths
class Lease(BaseLease):
    """Ownership of a name. It renews itself, and garbage collection never releases it.

    A `with` block releases it, and then raises FenceLost if it was lost meanwhile and nothing
    else was raised.
    """

    __slots__ = ()

    validate = _waiting(_calls.lease_validate)
    assert_current = _waiting(_calls.lease_assert_current)
    wait_lost = _waiting(_calls.lease_wait_lost)
    release = _waiting(_calls.lease_release)

    def wait_recalled(self, timeout: Duration | None = None) -> bool:
        """Wait until the shard is recalled or has ended, and say whether it was recalled."""
        return bool(wait(self._wait_recalled(timeout)))

    def detach(self, ttl: Duration) -> str:
        """Hand the lease off, as a ticket for `client.adopt`. The name stays busy for `ttl`.

        The guard closes even if this then fails or is interrupted, and the name is then freed.
        """
        pending = self._detach(ttl)
        try:
            return wait(pending)
        except BaseException:
            if (ticket := pending.result) is not None:
                self._abandon_ticket(ticket)
            raise

    def __enter__(self) -> Lease:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self.release()
        if kind is None:
            self._raise_if_lost()


class Leases(BaseLeases[Lease]):
    """The leases of one `claim_all`, as a sequence in the order of its names.

    A `with` block releases them all, and then raises FenceLost if any was lost meanwhile and
    nothing else was raised.
    """

    _lease_class = Lease

    def release(self) -> None:
        """Give every name back. It can be called again, takes bounded time, and never fails."""
        for release in [lease._release() for lease in self]:
            wait(release)

    def __enter__(self) -> Leases:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self.release()
        if kind is None:
            self._raise_if_lost()


class ShardGroup(BaseShardGroup[Lease]):
    """Membership of a group, and an iterator over the shards that this member is given.

    A `with` block closes it. Garbage collection never does.
    """

    _lease_class = Lease

    def next(self, timeout: Duration | None = None) -> Lease | None:
        """The next shard that this member is given. None after `timeout`, or once it is closed."""
        pending = self._core.next(timeout)
        try:
            core = wait(pending)
            return None if core is None else self._handle_of(core)
        except BaseException:
            if pending.result is not None:
                Lease._give_back(pending.result)  # The group then offers it again.
            raise

    def close(self) -> None:
        """Leave the group. This recalls every shard, and waits up to `drain` for their release."""
        wait(self._core.close())

    def __iter__(self) -> ShardGroup:
        return self

    def __next__(self) -> Lease:
        if (lease := self.next()) is None:
            raise StopIteration
        return lease

    def __enter__(self) -> ShardGroup:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


@_native.add_fast_paths
class Machine(BaseMachine):
    """One machine ID, and the IDs and nonces made from it. A `with` block releases it.

    It is thread-safe. In a forked child it leases an ID of its own at first use.
    """

    __slots__ = ()

    ready = _waiting(_calls.machine_ready)
    release = _waiting(_calls.machine_release)

    def __enter__(self) -> Machine:
        return self

    def __exit__(self, *_: object) -> None:
        self.release()


class Watch(BaseWatch):
    """An iterator over the holders of a name: the one now, then each change. None is nobody."""

    def __iter__(self) -> Watch:
        return self

    def __next__(self) -> Entry | None:
        return wait(self._core.next())


class Client(BaseClient):
    """One namespace of one backend. It is thread-safe, and works after a fork.

    A `with` block closes it. Merely dropping it leaves its leases running.
    """

    claim = _acquiring(_calls.claim, Lease)
    claim_maintenance = _acquiring(_calls.claim_maintenance, Lease)
    adopt = _acquiring(_calls.adopt, Lease)
    claim_permit = _acquiring(_calls.claim_permit, Lease)
    claim_all = _acquiring(_calls.claim_all, Leases)
    claim_read = _acquiring(_calls.claim_read, Lease)
    claim_write = _acquiring(_calls.claim_write, Lease)
    shards = _acquiring(_calls.shards, ShardGroup)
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
        """Follow who holds `name`, with `for`. It may skip a holder that lasts under 200 ms."""
        return Watch(self, name)

    def __enter__(self) -> Client:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def connect(
    url: str | None = None,
    namespace: str = DEFAULTS["namespace"],
    owner: str | None = None,
    backend: fencepost.Backend | None = None,
) -> Client:
    """Make a client. This checks the configuration, and does no I/O.

    Without `url` or `backend` it uses $FENCEPOST_URL, or else this host's embedded store.
    If `namespace` is "default", the URL's `?namespace=` applies.
    `owner` is a label for people, by default the host and the process ID.
    """
    return Client(url, namespace, owner, backend)
