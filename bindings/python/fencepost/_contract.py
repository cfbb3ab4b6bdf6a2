"""The two plug-in contracts. The native module fills the requests' fields by position."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Iterable
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

from ._defaults import Duration

Standing: TypeAlias = bool | Literal["current", "superseded", "gone"]


@dataclass(frozen=True, slots=True)
class ClaimRequest:
    """One attempt to take a name. Durations are seconds."""

    namespace: str
    name: str
    claim_id: str
    """32 random hex digits, the same in every retry of one claim."""
    ttl: float
    supersede: bool
    min_token: int
    hold_at_least: float
    owner: str
    purpose: str | None
    """Present exactly when the claim is for maintenance."""
    metadata: dict[str, str]
    acquired_at_ms: int
    """On the holder's clock. Never judge expiry by it."""
    waiting: bool
    """The caller will try again if the name is busy, so it wants to hear of the release."""
    outlive_process: bool
    """A store that can see the holder's process die must still wait out the TTL."""


@dataclass(frozen=True, slots=True)
class Grant:
    """A successful claim."""

    token: int
    ttl: Duration | None = None
    """The least time for which the store keeps it. None states no expiry."""
    name: str | None = None
    """The name that the store granted, for the library to compare with the one it asked for."""


@dataclass(frozen=True, slots=True)
class LeaseRef:
    """Points at one grant. Compare `claim_id` as well as `token`."""

    namespace: str
    name: str
    token: int
    claim_id: str
    ending: str | None = None
    """In `release`: "released", "delegated" (through its export) or "revoked" (ends its hold)."""


@dataclass(frozen=True, slots=True)
class Record:
    """What a store has for a name: its last grant, and the time left on the store's clock."""

    name: str
    token: int
    claim_id: str
    remaining: Duration
    owner: str = ""
    purpose: str | None = None
    metadata: dict[str, str] = field(default_factory=dict)
    acquired_at_ms: int = 0
    hold_remaining: Duration = 0


@dataclass(frozen=True, slots=True)
class Slot:
    """A lasting value, and what is left of its last write's `ttl`."""

    key: str
    value: str
    remaining: Duration
    revision: str = ""
    """For a store that compares a version and not the value. It is only handed back."""


@dataclass(frozen=True, slots=True)
class Slots:
    """A group's slots, and the store's wall clock in Unix milliseconds if it tells the time."""

    slots: Iterable[Slot]
    clock_ms: int | None = None


@dataclass(frozen=True, slots=True)
class SlotWrite:
    """A write to make only if the slot is still `expected`, which is None for a new one."""

    namespace: str
    group: str
    key: str
    expected: Slot | None
    value: str
    ttl: float


@dataclass(frozen=True, slots=True)
class Swapped:
    """The slot as it is now: with the new value if the write was made, else as it was found."""

    slot: Slot | None
    clock_ms: int | None = None


@dataclass(frozen=True, slots=True)
class Incarnation:
    """Names a stretch of a store's life in which it has lost no acknowledged write."""

    id: str
    """1 to 255 bytes. It changes whenever writes may have been lost."""
    uptime: Duration | None = None
    """How long the server has been running, rounded down, if it says."""


class Backend(ABC):
    """A store that decides who holds a name. Pass one as `connect(backend=...)`.

    Each method may be plain or `async`, and many calls run at once. Each must be atomic, and
    judge expiry by the store's clock. Raise Unavailable where trying again may help.

    Besides `claim` and `validate`, a method that is present is offered:

        renew(lease, ttl) -> bool           keep a current lease for at least `ttl` from now
        release(lease) -> bool              end this very grant, and say whether it was live
        claim_maintenance(request)          as `claim`, but never displace anyone
        list(namespace, prefix)             the Records whose names start with `prefix`
        holder(namespace, name)             the name's Record, or None
        watch(namespace, changes)           report to `changes` until the connection fails
        read_slots(namespace, group)        Slots; with `swap_slot`, this gives machine pools
        swap_slot(write)                    Swapped
    """

    supports_supersede: bool = False
    """Whether `claim` honours `request.supersede`."""
    supports_hold_at_least: bool = False
    """Whether `claim` honours `request.hold_at_least`."""
    supports_incarnation: bool = False
    """Whether to call `incarnation(namespace)`, for a store that has pools and can lose writes.

    That returns an Incarnation, or None if this user may not read it. It is called after each
    grant, and its answer must never be older than a reply already given.
    """
    supports_replace: bool = False
    """Whether to call `replace(replaced, request)`, which gives `detach` and `adopt`.

    That answers as `claim` does, but grants only in the place of the live lease `replaced`, whose
    hold it keeps. It needs `list` and `release`.
    """
    supports_list_derived: bool = False
    """Whether to call `list_derived(namespace, base)` for the Records whose names start "BASE#".

    It also promises that `watch` reports every release of such a name. It needs `list`.
    """

    @abstractmethod
    def claim(
        self, request: ClaimRequest, /
    ) -> Grant | Record | None | Awaitable[Grant | Record | None]:
        """Grant the name, or say that it is busy: return its Record or None, or raise Busy.

        If the live lease has this request's `claim_id`, its reply was lost: renew and return it.
        A new token is above `min_token`, and above every earlier token of the name.
        """

    @abstractmethod
    def validate(self, lease: LeaseRef, /) -> Standing | Awaitable[Standing]:
        """Whether this very grant is the name's live lease. A merely truthy value is an error."""


class Strategy(ABC):
    """A source of machine IDs. Pass one as `client.machine(strategy=...)`.

    Each method may be plain or `async`. Nothing stores a ceiling for a strategy, so between
    clients uniqueness rests on its giving distinct IDs, and on clocks that do not step back.
    """

    deterministic: bool = True
    """Whether it always gives the same ID. If so, a loss or a fork does not ask it again."""

    @abstractmethod
    def acquire(
        self, ttl: float, /
    ) -> tuple[int, Any, Duration] | Awaitable[tuple[int, Any, Duration]]:
        """Return `(machine_id, lease, ttl)`: any object as the lease, and at least 30 seconds.

        Busy, Exhausted and Unavailable are tried again while the caller waits.
        """

    def renew(
        self, lease: Any, ttl: float, /
    ) -> tuple[Any, Duration] | Awaitable[tuple[Any, Duration]]:
        """Return `(lease, ttl)`. Raise FenceLost for a confirmed loss; other errors are retried."""
        return lease, ttl

    def release(self, lease: Any, /) -> None | Awaitable[None]:
        """Give the ID back. Best effort."""
        return None


Backend.__module__ = Strategy.__module__ = "fencepost"
