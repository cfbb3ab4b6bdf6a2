"""Usage: two_copies.py LIBRARY NAMESPACE CYCLES LEAVER. test_two_copies.py is the other half."""

import ctypes
import gc
import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from ctypes import byref, c_bool, c_char_p, c_size_t, c_uint32, c_uint64, c_void_p

import fencepost

library, namespace, cycles, leaver = sys.argv[1:]
c = ctypes.CDLL(library)
c.fencepost_lease_token.restype = c_uint64
BUSY = 1


class ClientOptions(ctypes.Structure):
    _fields_ = [("size", c_size_t), ("namespace", c_char_p), ("defaults", c_void_p * 2)]


class ClaimOptions(ctypes.Structure):
    _fields_ = [
        ("size", c_size_t),
        ("cancel_and_metadata", c_void_p * 3),
        ("ttl_ms", c_uint64),
        ("wait_ms", c_uint64),
        ("min_token_and_hold", c_uint64 * 2),
        ("flags", c_uint32 * 2),
    ]


class CLease:
    def __init__(self, handle):
        self.handle = handle
        self.token = c.fencepost_lease_token(handle)

    def validate(self):
        current = c_bool()
        assert c.fencepost_lease_validate(self.handle, byref(current), None) == 0
        return current.value

    def release(self):
        c.fencepost_lease_release(self.handle)
        c.fencepost_lease_free(self.handle)


class CClient:
    """The C library, with as much of the Python package's shape as this program needs."""

    def __init__(self):
        self.handle = c_void_p()
        options = ClientOptions(ctypes.sizeof(ClientOptions), namespace.encode())
        assert c.fencepost_connect(None, byref(options), byref(self.handle), None) == 0

    def claim(self, name, ttl, wait):
        options = ClaimOptions(ctypes.sizeof(ClaimOptions), ttl_ms=ttl * 1000, wait_ms=wait * 1000)
        lease = c_void_p()
        status = c.fencepost_claim(self.handle, name.encode(), byref(options), byref(lease), None)
        if status == BUSY:
            raise fencepost.Busy
        assert status == 0, status
        return CLease(lease)

    def close(self):
        c.fencepost_client_close(self.handle)
        c.fencepost_client_free(self.handle)


def race(client):
    tokens = []
    for _ in range(int(cycles)):
        lease = client.claim("shared", ttl=60, wait=60)
        assert inside.acquire(blocking=False), "both copies own the name"
        assert lease.validate()
        tokens.append(lease.token)
        inside.release()
        lease.release()
    assert tokens == sorted(tokens)
    return tokens


inside = threading.Lock()
clients = {"c": CClient(), "python": fencepost.connect(namespace=namespace)}
print("racing", flush=True)
with ThreadPoolExecutor() as pool:
    print(*sum(pool.map(race, clients.values()), []), flush=True)

leaving = clients.pop(leaver)
(staying,) = clients.values()
kept = staying.claim("kept", ttl=600, wait=60)
try:
    leaving.claim("kept", ttl=600, wait=0)
    sys.exit("both copies own the name")
except fencepost.Busy:
    leaving.close()
del leaving
gc.collect()
# Both copies close their connections for a fork.
if (child := os.fork()) == 0:
    os._exit(0)
os.waitpid(child, 0)
print("one copy left", flush=True)

input()
assert kept.validate()
print("still current")
