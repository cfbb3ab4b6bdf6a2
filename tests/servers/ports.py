"""Reserves loopback ports that stay free while their server is down."""

import random
import socket

from .errors import ServerError

HOST = "127.0.0.1"
# Below Linux's ephemeral range, so that no outgoing connection takes a stopped server's port.
PORTS = range(12000, 32000)


def reserve() -> tuple[int, socket.socket]:
    """Returns a free port, and a socket that keeps other harnesses off it until it is closed."""
    for port in random.SystemRandom().sample(PORTS, 200):
        reservation = socket.socket(socket.AF_UNIX)
        try:
            reservation.bind(f"\0fencepost-test-port-{port}")
            with socket.socket() as trial:
                trial.bind((HOST, port))
        except OSError:
            reservation.close()
        else:
            return port, reservation
    raise ServerError(f"found no free port in {PORTS}")


def accepts(port: int) -> bool:
    with socket.socket() as probe:
        probe.settimeout(5)
        return probe.connect_ex((HOST, port)) == 0


def addresses(ports: list[int]) -> str:
    return ",".join(f"{HOST}:{port}" for port in ports)
