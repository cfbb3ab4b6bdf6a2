"""Usage: under_load.py exit|fork|terminate DELAY_MS STATUS. It prints nothing if all is well."""

import asyncio
import logging
import multiprocessing
import os
import signal
import sys
import threading
import time
import warnings
from contextlib import suppress

import fencepost
import fencepost.aio

way, delay, status = sys.argv[1], int(sys.argv[2]) / 1000, int(sys.argv[3])
logging.disable()
warnings.filterwarnings("ignore", ".*multi-threaded.*", DeprecationWarning)

client = fencepost.connect()
client.on_event(lambda event: None)
machine = client.machine()
kept = client.claim("kept", ttl=600, wait=60)


def claim():
    client.claim(f"blocking:{os.getpid()}", wait=60).release()


async def claim_in_a_loop(working):
    other = fencepost.aio.connect()
    while True:
        await (await other.claim(f"aio:{os.getpid()}", wait=60)).release()
        working.set()


def repeat(step, working):
    while True:
        step()
        working.set()


def start_load():
    """Returns once every thread is at work. None of them is ever stopped."""

    def work(job, working):
        # Exit closes the clients under these threads.
        with suppress(fencepost.Cancelled, fencepost.Disabled):
            job(working)

    for job in (
        lambda working: repeat(claim, working),
        lambda working: repeat(lambda: (machine.next_ids(1000), time.sleep(0)), working),
        lambda working: asyncio.run(claim_in_a_loop(working)),
    ):
        working = threading.Event()
        threading.Thread(target=work, args=(job, working), daemon=True).start()
        working.wait()
    time.sleep(delay)


def fork():
    parents_id = machine.id
    if (child := os.fork()) == 0:
        assert kept.reason == "forked"
        kept.release()
        machine.ready()
        assert machine.decode(machine.next_id()).machine_id != parents_id
        claim()
        sys.exit(status)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == status


def terminate():
    def work():
        client.claim("worker's", ttl=600, wait=60)
        machine.ready()
        start_load()
        working.send(True)
        signal.pause()

    context = multiprocessing.get_context("fork")
    waiting, working = context.Pipe(duplex=False)
    worker = context.Process(target=work)
    worker.start()
    working.close()
    waiting.recv()
    worker.terminate()
    worker.join()
    assert worker.exitcode == -signal.SIGTERM
    client.claim("worker's", wait=60)


start_load()
if way != "exit":
    {"fork": fork, "terminate": terminate}[way]()
    assert kept.validate()
sys.exit(status)
