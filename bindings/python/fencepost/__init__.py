"""Leased machine IDs and fenced ownership, over pluggable backends.

    client = fencepost.connect()

    machine = client.machine()
    machine.next_id()

    with client.claim("billing", wait=30) as lease:
        lease.check()
        store.write(row, fence=lease.token)

`fencepost.aio` has the same API for asyncio.
"""

import importlib

from . import _native
from ._blocking import Client, Lease, Leases, Machine, ShardGroup, Watch, connect
from ._errors import (
    BackendError,
    Busy,
    Cancelled,
    Disabled,
    Exhausted,
    FenceLost,
    FencepostError,
    Internal,
    InvalidArgument,
    Unavailable,
    Unsupported,
)
from ._native import (
    ACTIVATION_COMMIT,
    ADMISSION,
    EFFECT_DISPATCH,
    RETRY,
    STATE_COMMIT,
    Cipher,
    Fence,
    Layout,
)
from ._records import (
    Capabilities,
    Decoded,
    Entry,
    Event,
    Explanation,
    Finding,
    MachineEntry,
    PoolEntry,
    Stats,
    Window,
)
from ._typing import TYPE_CHECKING

__version__ = _native.VERSION

__all__ = [
    "ACTIVATION_COMMIT",
    "ADMISSION",
    "EFFECT_DISPATCH",
    "RETRY",
    "STATE_COMMIT",
    "Backend",
    "BackendError",
    "Busy",
    "Cancelled",
    "Capabilities",
    "Cipher",
    "Client",
    "Decoded",
    "Disabled",
    "Entry",
    "Event",
    "Exhausted",
    "Explanation",
    "Fence",
    "FenceLost",
    "FencepostError",
    "Finding",
    "Internal",
    "InvalidArgument",
    "Layout",
    "Lease",
    "Leases",
    "Machine",
    "MachineEntry",
    "PoolEntry",
    "ShardGroup",
    "Stats",
    "Strategy",
    "Unavailable",
    "Unsupported",
    "Watch",
    "Window",
    "aio",
    "backend",
    "conformance",
    "connect",
    "current_lease",
    "strategies",
    "testing",
]

# Tracebacks and pickles name the public module, so the private ones are free to move.
for _exported in (*map(globals().get, __all__),):
    if getattr(_exported, "__module__", "").startswith("fencepost._"):
        _exported.__module__ = __name__

if TYPE_CHECKING:
    from . import aio, backend, conformance, strategies, testing
    from ._contract import Backend, Strategy
    from ._exclusive import current_lease
else:
    # These need asyncio, dataclasses or inspect, which take longer to import than all the rest.
    _SUBMODULES = ("aio", "backend", "conformance", "strategies", "testing")
    _HOMES = {"Backend": "._contract", "Strategy": "._contract", "current_lease": "._exclusive"}

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        if name in _SUBMODULES:
            return importlib.import_module(f".{name}", __name__)
        home = importlib.import_module(_HOMES[name], __name__)
        return globals().setdefault(name, getattr(home, name))

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
