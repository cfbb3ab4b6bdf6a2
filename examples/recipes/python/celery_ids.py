"""IDs as primary keys in Celery's prefork pool.

export CELERY_BROKER_URL=redis://localhost CELERY_RESULT_BACKEND=redis://localhost
celery --app celery_ids worker --concurrency 4
"""

import os

import fencepost
from celery import Celery
from celery.signals import worker_process_shutdown

app = Celery("orders")

# Each child leases an ID of its own at first use. Being lazy, neither the parent nor a program
# that imports this to send tasks takes one.
machine = fencepost.connect().machine(pool="orders", lazy=True)


@worker_process_shutdown.connect
def give_the_id_back(**_: object) -> None:
    # Celery ends its children with os._exit, which runs no exit hook.
    machine.release()


@app.task(autoretry_for=(fencepost.Disabled,), retry_backoff=True)
def create_order() -> dict[str, int]:
    return {"id": machine.next_id(), "worker": os.getpid()}
