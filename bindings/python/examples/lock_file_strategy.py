"""A strategy that gives each process on a host the first lock file that it can lock."""

import fcntl
import os
from pathlib import Path

import fencepost


class LockFileStrategy(fencepost.Strategy):
    deterministic = False

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def acquire(self, ttl: float) -> tuple[int, int, float]:
        for machine_id in range(512):
            descriptor = os.open(self.folder / f"{machine_id}.lock", os.O_CREAT | os.O_RDWR, 0o600)
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                os.close(descriptor)
            else:
                return machine_id, descriptor, ttl
        raise fencepost.Exhausted(f"all 512 lock files in {self.folder} are locked")

    def renew(self, descriptor: int, ttl: float) -> tuple[int, float]:
        if os.fstat(descriptor).st_nlink == 0:
            raise fencepost.FenceLost("the lock file was deleted")
        return descriptor, ttl

    def release(self, descriptor: int) -> None:
        os.close(descriptor)
