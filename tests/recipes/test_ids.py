"""Workers of one pool never repeat an ID, and give their machine IDs back on SIGTERM."""

import json
import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor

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


@pytest.mark.parametrize("whole_group", [False, True], ids=["parent", "group"])
@pytest.mark.parametrize("name", WEB_SERVERS)
def test_a_web_server(name, whole_group, client, start):
    server = start(*WEB_SERVERS[name])
    orders = order_over_http(server)
    assert leased(client) == set(machine_ids(orders).values()), "the parent needs no ID"

    def stop():
        # systemd signals every process of a service, and Docker only the first.
        (os.killpg if whole_group else os.kill)(server.process.pid, signal.SIGTERM)
        assert server.wait() == 0, server.output

    assert_given_back(client, stop)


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

    assert leased(client) == set(machine_ids(orders).values()), "the parent needs no ID"
    assert_given_back(client, worker.terminate)
