"""An offline migration: it runs only while the billing worker does not, and keeps it out meanwhile.

The data is at $DATABASE_URL. The leases must be where the worker keeps them: set $FENCEPOST_URL.
"""

import os
import sys

import fencepost
import psycopg


def migrate(lease: fencepost.Lease) -> None:
    # Leaving this block commits, or after an exception rolls back.
    with psycopg.connect(os.environ["DATABASE_URL"]) as db:
        db.execute("ALTER TABLE invoices ADD COLUMN IF NOT EXISTS currency text DEFAULT 'EUR'")
        lease.assert_current(fencepost.STATE_COMMIT)
    print("migrated")


def main() -> None:
    client = fencepost.connect()
    try:
        with client.claim_maintenance("billing", "add invoices.currency") as lease:
            migrate(lease)
    except fencepost.Busy as error:
        sys.exit(f"stop the worker first: {error}")
    except fencepost.FenceLost as error:
        sys.exit(f"interrupted, so run it again: {error}")


if __name__ == "__main__":
    main()
