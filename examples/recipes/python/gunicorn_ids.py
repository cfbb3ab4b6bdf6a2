"""IDs as primary keys under gunicorn.

gunicorn --preload --workers 4 gunicorn_ids:app
"""

import atexit
import json
import os
from collections.abc import Callable

import fencepost

# Each worker leases an ID of its own at first use. Being lazy, the master takes none.
machine = fencepost.connect().machine(pool="orders", lazy=True)

# Exit releases it anyway, but only after Python has dropped its signal handlers. Under systemd a
# worker gets SIGTERM twice, and the second could kill it there.
atexit.register(machine.release)


def app(environ: dict[str, object], start_response: Callable[..., object]) -> list[bytes]:
    try:
        order_id = machine.next_id()
    except fencepost.Disabled:
        start_response("503 Service Unavailable", [("Retry-After", "1")])
        return []
    start_response("201 Created", [("Content-Type", "application/json")])
    # As a string, since a browser would round a 64-bit number.
    return [json.dumps({"id": str(order_id), "worker": os.getpid()}).encode()]
