"""Milliseconds from the call of release in one process until a waiting process owns the name."""

import json
import multiprocessing
import random
import sys
import time

import fencepost
import filelock
import redis
import redis_lock

PATIENCE = 10


def contestants(url, lock_file):
    """Functions that wait for the name, and return what releases it."""
    client = fencepost.connect(url)
    if lock_file:
        lock = filelock.FileLock(lock_file)
    else:
        lock = redis_lock.Lock(redis.Redis.from_url(url), "hand-over", expire=15)

    def peer():
        if not lock.acquire(timeout=PATIENCE):
            raise TimeoutError("the lock did not come")
        return lock.release

    return {"fencepost": lambda: client.claim("hand-over", wait=PATIENCE).release, "peer": peer}


def wait_when_told(holder, url, lock_file):
    acquire = contestants(url, lock_file)
    for label in iter(holder.recv, None):
        holder.send("about to wait")
        release = acquire[label]()
        owned_at = time.monotonic()
        release()
        holder.send(owned_at)


def main(url, lock_file=None):
    # filelock looks every 50 ms, so its holds end evenly over one such period.
    turns, hold = (100, (0.01, 0.06)) if lock_file else (1000, (0.002, 0.004))
    context = multiprocessing.get_context("spawn")
    waiter, far_end = context.Pipe()
    process = context.Process(target=wait_when_told, args=(far_end, url, lock_file), daemon=True)
    process.start()
    far_end.close()
    acquire = contestants(url, lock_file)
    samples = {label: [] for label in acquire}
    for _ in range(turns + 1):
        for label, times in samples.items():
            release = acquire[label]()
            waiter.send(label)
            waiter.recv()
            time.sleep(random.uniform(*hold))
            released_at = time.monotonic()
            release()
            times.append((waiter.recv() - released_at) * 1e3)
    waiter.send(None)
    process.join()
    # The first turn includes connecting.
    print(json.dumps({label: times[1:] for label, times in samples.items()}))


if __name__ == "__main__":
    main(*sys.argv[1:])
