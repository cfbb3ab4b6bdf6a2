-- Fences writes to a row with a token column. It runs on PostgreSQL, MySQL and MariaDB, whichever
-- backend grants the leases. Bind :token to lease.token, and guard each row with one lease name.

-- Once: the row remembers the largest token that has touched it.
CREATE TABLE accounts (
    id       BIGINT PRIMARY KEY,
    balance  BIGINT NOT NULL,
    fence    BIGINT NOT NULL DEFAULT 0,
    revision BIGINT NOT NULL DEFAULT 0
);

-- After claiming, and before reading the row: shut out every earlier holder. Otherwise a late
-- write of theirs could land between your read and your write.
UPDATE accounts SET fence = :token, revision = revision + 1
WHERE id = :id AND fence <= :token;

-- Each write. If either update counts no row, a later holder has been here: stop. The revision
-- keeps that count true on MySQL, which leaves out a row whose values stay the same.
UPDATE accounts SET balance = :balance, fence = :token, revision = revision + 1
WHERE id = :id AND fence <= :token;
