"""Claims and releases on Redis, one after another. Prints cycles a second."""

import json
import sys
import time

import fencepost
import redis

TURNS = 15
CYCLES = 500


def main(url):
    client, connection = fencepost.connect(url), redis.Redis.from_url(url)
    lock = connection.lock("cycle", timeout=15, blocking=False)

    def ours():
        client.claim("cycle").release()

    def peer():
        if not lock.acquire():
            raise RuntimeError("the lock was not free")
        lock.release()

    samples = {"fencepost": [], "peer": []}
    for _ in range(TURNS):
        for label, cycle in (("fencepost", ours), ("peer", peer)):
            started = time.perf_counter()
            for _ in range(CYCLES):
                cycle()
            samples[label].append(CYCLES / (time.perf_counter() - started))
    print(json.dumps(samples))


if __name__ == "__main__":
    main(sys.argv[1])
