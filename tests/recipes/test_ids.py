"""Workers of one pool never repeat an ID, and give their machine IDs back on SIGTERM."""

import json
import os
import select
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import fencepost
import pytest
from celery import Celery
from support import PATIENCE, PYTHON, command, fetch, until

WORKERS = 3
GUNICORN = [*PYTHON, "-m", "gunicorn", "--preload", f"--workers={WORKERS}", "--bind=127.0.0.1:0"]
WEB_SERVERS = {
    "gunicorn": [*GUNICORN, "gunicorn_ids:app"],
    "cluster": command("node/cluster-ids.mjs"),
}


def orders_from_every_worker(place_orders):
    orders = []

    def all_have_answered():
        orders.extend(place_orders())
        return len({order["worker"] for order in orders}) == WORKERS

    until(all_have_answered, "an order from each worker")
    return orders


def machine_ids(orders):
    """Each worker's machine ID. Each must have its own, and no ID may repeat."""
    ids = [int(order["id"]) for order in orders]
    assert len(set(ids)) == len(ids)
    decode = fencepost.Layout().decode
    pairs = {(order["worker"], decode(int(order["id"])).machine_id) for order in orders}
    assert len(pairs) == len(dict(pairs)) == len(set(dict(pairs).values()))
    return dict(pairs)


def leased(client):
    return {entry.id for entry in client.machines("orders")}


def assert_given_back(client, stop):
    """The IDs must be gone before any could have expired."""
    now = time.monotonic()
    expiry = now + min(entry.remaining for entry in client.machines("orders"))
    stop()
    assert leased(client) == set()
    assert time.monotonic() < expiry, "it stopped too slowly to tell a release from an expiry"


def order_over_http(server):
    url = server.expect(r"(?i)listening at:? (http://127\.0\.0\.1:\d+)")
    with ThreadPoolExecutor(8) as pool:
        return orders_from_every_worker(lambda: map(json.loads, pool.map(fetch, [url] * 200)))


def stop_the_parent(program, _):
    """As Docker does."""
    program.terminate()


def stop_every_process(program, workers):
    """As systemd does. The parent passes its signal on, so a worker gets another at any moment."""
    with ExitStack() as stack:
        living = {os.pidfd_open(pid) for pid in workers}
        for handle in living:
            stack.callback(os.close, handle)
        os.killpg(program.process.pid, signal.SIGTERM)
        deadline = time.monotonic() + PATIENCE
        while living := living - set(select.select(living, [], [], 0.002)[0]):
            assert time.monotonic() < deadline, program.output
            for handle in living:
                with suppress(ProcessLookupError):
                    signal.pidfd_send_signal(handle, signal.SIGTERM)
    assert program.wait() == 0, program.output


@pytest.mark.parametrize("stop", [stop_the_parent, stop_every_process])
@pytest.mark.parametrize("name", WEB_SERVERS)
def test_a_web_server(name, stop, client, start):
    server = start(*WEB_SERVERS[name])
    workers = machine_ids(order_over_http(server))
    assert leased(client) == set(workers.values()), "the parent needs no ID"
    assert_given_back(client, lambda: stop(server, workers))


def test_gunicorn_and_cluster_share_a_pool_through_a_restart(client, start):
    orders = []
    for _ in range(2):
        servers = [start(*words) for words in WEB_SERVERS.values()]
        generation = [order for server in servers for order in order_over_http(server)]
        assert len(machine_ids(generation)) == 2 * WORKERS
        orders += generation
        for server in servers:
            server.terminate()
    assert len({order["id"] for order in orders}) == len(orders)


def test_celery(client, redis, start, monkeypatch):
    monkeypatch.setenv("CELERY_BROKER_URL", redis.url)
    monkeypatch.setenv("CELERY_RESULT_BACKEND", redis.url)
    options = ["--pool=prefork", f"--concurrency={WORKERS}", "--without-mingle"]
    worker = start(*PYTHON, "-m", "celery", "--app=celery_ids", "worker", *options)

    with Celery() as app:

        def place_orders():
            results = [app.send_task("celery_ids.create_order") for _ in range(50)]
            return [result.get(PATIENCE) for result in results]

        orders = orders_from_every_worker(place_orders)

    children = machine_ids(orders)
    assert leased(client) == set(children.values()), "the parent needs no ID"
    assert_given_back(client, worker.terminate)
