"""IDs as primary keys under gunicorn.

gunicorn --preload --workers 4 gunicorn_ids:app
"""

import json
import os
from collections.abc import Callable

import fencepost

# Each worker leases an ID of its own at first use, and gives it back as it exits.
# Being lazy, the master takes none.
machine = fencepost.connect().machine(pool="orders", lazy=True)


def app(environ: dict[str, object], start_response: Callable[..., object]) -> list[bytes]:
    try:
        order_id = machine.next_id()
    except fencepost.Disabled:
        start_response("503 Service Unavailable", [("Retry-After", "1")])
        return []
    start_response("201 Created", [("Content-Type", "application/json")])
    # As a string, since a browser would round a 64-bit number.
    return [json.dumps({"id": str(order_id), "worker": os.getpid()}).encode()]
