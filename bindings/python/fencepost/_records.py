"""Plain values that the core reports. The native module fills their fields by position.

Durations are seconds.
"""

from collections import namedtuple
from datetime import datetime, timedelta, timezone

from ._typing import TYPE_CHECKING

if TYPE_CHECKING:
    from dataclasses import dataclass
    from typing import NamedTuple

    from ._errors import FencepostError
    from ._native import Layout
else:
    from ._frozen import dataclass


@dataclass(frozen=True, slots=True)
class Entry:
    """A lease as someone other than its holder sees it."""

    name: str
    token: int
    owner: str
    purpose: str | None
    metadata: dict[str, str]
    acquired_at_ms: int
    remaining: float
    detached: bool = False
    """Whether it has been handed off, and waits to be adopted."""


@dataclass(frozen=True, slots=True)
class Explanation:
    """Why a claim would not get a name now."""

    cause: str
    """One of "holder", "hold", "detached", "grace" and "transaction". More may be added."""
    remaining: float | None
    """How long it lasts if nobody renews or releases. A transaction has no set end."""
    detail: str
    """A sentence for people, which names the holder, the setting or the transaction."""
    holder: Entry | None
    """The grant that is in the way. A grace or a transaction has none."""


@dataclass(frozen=True, slots=True)
class MachineEntry:
    """A machine ID that is leased now. `ceiling_ms` is the last timestamp that it may use."""

    id: int
    owner: str
    identity: str | None
    acquired_at_ms: int
    ceiling_ms: int
    remaining: float


@dataclass(frozen=True, slots=True)
class PoolEntry:
    """A pool: how many machine IDs its layout has room for, and how many are leased."""

    name: str
    layout: "Layout"
    size: int
    held: int


@dataclass(frozen=True, slots=True)
class Finding:
    """One line of a diagnosis. `severity` is "ok", "warning" or "error"."""

    check: str
    severity: str
    message: str
    advice: str | None


@dataclass(frozen=True, slots=True)
class Capabilities:
    """The optional parts that a backend offers."""

    renew: bool
    release: bool
    maintenance: bool
    supersede: bool
    hold_at_least: bool
    list: bool
    watch: bool
    pools: bool
    incarnation: bool = False
    replace: bool = False
    list_derived: bool = False


@dataclass(frozen=True, slots=True)
class Decoded:
    """The fields of an ID or a nonce."""

    unix_ms: int
    machine_id: int
    sequence: int

    @property
    def time(self) -> datetime:
        """`unix_ms` as a datetime in UTC."""
        return datetime(1970, 1, 1, tzinfo=timezone.utc) + timedelta(milliseconds=self.unix_ms)


if TYPE_CHECKING:

    class Window(NamedTuple):
        id: int
        not_before_ms: int
        not_after_ms: int

else:
    Window = namedtuple("Window", ("id", "not_before_ms", "not_after_ms"))
    Window.__doc__ = "A machine ID, and the span of Unix milliseconds in which nobody else has it."


@dataclass(frozen=True, slots=True)
class Event:
    """One step in the life of a lease or a machine ID, or news of the store."""

    kind: str
    """One of "acquired", "renewed", "retrying", "lost", "released", "conflict" and "data_loss"."""
    subject: str
    """One of "lease", "machine" and "store"."""
    name: str
    """The lease's name, the machine's pool, or the store's namespace."""
    token: int | None
    machine_id: int | None
    duration: float
    """How long the request took. For "lost" and "released", how long it was held."""
    remaining: float | None
    """The time that was left before the deadline."""
    attempt: int | None
    """For "retrying": how many tries in a row have failed."""
    delay: float | None
    """For "retrying": the pause before the next try."""
    reason: str | None
    """For "lost": why."""
    cause: "FencepostError | None"
    count: int
    """1, unless the listener was 65,536 events behind: then this loss stands for later ones."""


@dataclass(frozen=True, slots=True)
class Stats:
    """What a client holds now, and what has happened to it in this process."""

    leases: int
    machines: int
    min_remaining: float | None
    """The smallest time left on any lease or machine ID. Alert when it nears zero."""
    acquired: int
    renewed: int
    retries: int
    lost: int
    released: int
    conflicts: int
    events_dropped: int
    """Events that a slow listener missed. None of them is a loss."""
    queued: int = 0
    """Requests that wait in the client for their turn to be sent."""
    waiters: int = 0
    """Claims that wait for a busy name."""
    min_renewal_margin: float | None = None
    """The least time that a lease had left when it was renewed, over the last 5 to 10 minutes."""
    data_losses: int = 0
    """Times that this client has noticed that its store may have lost writes."""
