"""The backends under test, the faults that each gets, and what docs/backends.md promises of it."""

from dataclasses import dataclass

NETWORK = ("cut", "refuse", "delay", "blackhole", "drop_replies")
RESTARTS = ("restart", "crash", "freeze")
DURABLE_REDIS = ("--appendonly", "yes", "--appendfsync", "always")
# A store that forgets its last writes can give two owners and repeat IDs. Redis's tokens come from
# its clock, so they still grow, and so the resource still takes no stale write.
FORGETFUL = ("ids", "linearizable")


@dataclass(frozen=True)
class Setup:
    kind: str | None  # The harness's name for the server. The embedded store has none.
    faults: tuple[str, ...] = ()  # Beside the kills and pauses of workers, which all get.
    args: tuple[str, ...] = ()
    unpromised: tuple[str, ...] = ()


SETUPS = {
    "embedded": Setup(None),
    "postgres": Setup("postgres", RESTARTS + NETWORK),
    "pgbouncer": Setup("pgbouncer", RESTARTS + NETWORK),
    "mariadb": Setup("mariadb", RESTARTS + NETWORK),
    "mysql": Setup("mysql", RESTARTS + NETWORK),
    "redis": Setup("redis", RESTARTS + NETWORK, DURABLE_REDIS),
    "valkey": Setup("valkey", RESTARTS + NETWORK, DURABLE_REDIS),
    "redis-cluster": Setup("redis-cluster", RESTARTS, DURABLE_REDIS),
    "redis-sentinel": Setup("redis-sentinel", ("failover", "handover"), unpromised=FORGETFUL),
    "redis-wiped": Setup("redis", ("wipe", "cut"), unpromised=FORGETFUL),
    "etcd": Setup("etcd", RESTARTS + NETWORK),
    "etcd-cluster": Setup(
        "etcd-cluster", ("failover", "handover", "freeze_leader", "crash", *NETWORK)
    ),
    "kubernetes": Setup("kubernetes", RESTARTS + NETWORK),
}
