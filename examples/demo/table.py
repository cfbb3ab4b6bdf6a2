"""The resource: a SQLite table that refuses a token smaller than one it has already taken."""

import sqlite3
from pathlib import Path

SCHEMA = """
CREATE TABLE ledger (writer TEXT NOT NULL, token INTEGER NOT NULL);

CREATE TRIGGER fence BEFORE INSERT ON ledger
WHEN NEW.token < (SELECT max(token) FROM ledger)
BEGIN
    SELECT RAISE(ABORT, 'stale token');
END;
"""


class Table:
    def __init__(self, path: Path) -> None:
        self._database = sqlite3.connect(path, isolation_level=None)
        self._database.executescript(SCHEMA)

    def write(self, writer: str, token: int) -> bool:
        """Returns whether the table took the row."""
        try:
            self._database.execute("INSERT INTO ledger VALUES (?, ?)", (writer, token))
        except sqlite3.IntegrityError:
            return False
        return True

    def rows(self) -> list[tuple[str, int]]:
        return self._database.execute("SELECT writer, token FROM ledger ORDER BY rowid").fetchall()

    def close(self) -> None:
        self._database.close()
