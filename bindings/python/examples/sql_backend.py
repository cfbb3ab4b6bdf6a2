"""A backend on one SQL table, here through the standard library's sqlite3."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager

import fencepost
from fencepost.backend import ClaimRequest, Grant, LeaseRef, Record

# Expiry is judged by the store's clock, never by the caller's.
NOW = "((julianday('now') - 2440587.5) * 86400)"
# That clock counts whole milliseconds, so a lease gets a little more than it asked for.
ROUNDING = 0.002

# A row outlives its lease, so that the name's next token is larger.
SCHEMA = """CREATE TABLE IF NOT EXISTS leases (
    namespace TEXT, name TEXT, token INTEGER, claim_id TEXT, expires REAL,
    owner TEXT, metadata TEXT, acquired_at_ms INTEGER, PRIMARY KEY (namespace, name))"""

CLAIM = f"""INSERT INTO leases
    VALUES (:namespace, :name, :floor + 1, :claim_id, {NOW} + :ttl, :owner, :metadata, :at)
    ON CONFLICT DO UPDATE SET
        token = iif(claim_id = :claim_id AND expires > {NOW}, token, max(token, :floor) + 1),
        expires = iif(claim_id = :claim_id, max(expires, excluded.expires), excluded.expires),
        claim_id = :claim_id, owner = :owner, metadata = :metadata, acquired_at_ms = :at
    WHERE expires <= {NOW} OR claim_id = :claim_id OR :supersede
    RETURNING token"""

IS_CURRENT = f"namespace = ? AND name = ? AND token = ? AND claim_id = ? AND expires > {NOW}"


class SqlBackend(fencepost.Backend):
    supports_supersede = True

    def __init__(self, path: str) -> None:
        self.path = path
        with self.connect() as db:
            db.execute("PRAGMA journal_mode = WAL")
            db.execute(SCHEMA)

    @contextmanager
    def connect(self) -> Iterator[sqlite3.Connection]:
        """A connection for each call, since calls come on many threads at once."""
        try:
            with closing(sqlite3.connect(self.path, isolation_level=None)) as db:
                yield db
        except sqlite3.OperationalError as error:
            raise fencepost.Unavailable(str(error)) from error

    def claim(self, request: ClaimRequest) -> Grant | None:
        values = {
            "namespace": request.namespace,
            "name": request.name,
            "claim_id": request.claim_id,
            "floor": request.min_token,
            "ttl": request.ttl + ROUNDING,
            "supersede": request.supersede,
            "owner": request.owner,
            "metadata": json.dumps(request.metadata),
            "at": request.acquired_at_ms,
        }
        with self.connect() as db:
            rows = db.execute(CLAIM, values).fetchall()
        return Grant(rows[0][0], request.ttl) if rows else None

    def validate(self, lease: LeaseRef) -> bool:
        with self.connect() as db:
            rows = db.execute(f"SELECT 1 FROM leases WHERE {IS_CURRENT}", key(lease))
            return rows.fetchone() is not None

    def renew(self, lease: LeaseRef, ttl: float) -> bool:
        update = f"UPDATE leases SET expires = max(expires, {NOW} + ?) WHERE {IS_CURRENT}"
        with self.connect() as db:
            return db.execute(update, (ttl + ROUNDING, *key(lease))).rowcount == 1

    def release(self, lease: LeaseRef) -> bool:
        with self.connect() as db:
            update = f"UPDATE leases SET expires = 0 WHERE {IS_CURRENT}"
            return db.execute(update, key(lease)).rowcount == 1

    def list(self, namespace: str, prefix: str) -> list[Record]:
        select = f"""SELECT name, token, claim_id, max(expires - {NOW}, 0), owner, metadata,
            acquired_at_ms FROM leases WHERE namespace = ? AND substr(name, 1, ?) = ?"""
        with self.connect() as db:
            rows = db.execute(select, (namespace, len(prefix), prefix)).fetchall()
        return [
            Record(name, token, claim_id, left, owner, None, json.loads(metadata), at)
            for name, token, claim_id, left, owner, metadata, at in rows
        ]


def key(lease: LeaseRef) -> tuple[str, str, int, str]:
    return lease.namespace, lease.name, lease.token, lease.claim_id
