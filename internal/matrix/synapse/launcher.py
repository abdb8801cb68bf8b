"""Starts Synapse on SQLite: launcher DATABASE COMMAND...

There Synapse numbers the transactions that it sends to bridges from the highest one still
unsent, so as a rule from 1 at each start. A running bridge takes those for repeats, and drops
them. A row that belongs to no bridge makes the numbers go on from the time instead.
"""

import contextlib
import os
import sqlite3
import sys
import time

TABLE = "application_services_txns"
OWNER = "pawl:first-transaction"


def raise_first_transaction(path: str) -> None:
    with contextlib.closing(sqlite3.connect(path)) as database, database:
        if database.execute("SELECT 1 FROM sqlite_master WHERE name = ?", (TABLE,)).fetchone():
            database.execute(f"DELETE FROM {TABLE} WHERE as_id = ?", (OWNER,))
            database.execute(
                f"INSERT INTO {TABLE} (as_id, txn_id, event_ids) VALUES (?, ?, '[]')",
                (OWNER, int(time.time() * 1000)),
            )


if os.path.exists(sys.argv[1]):
    try:
        raise_first_transaction(sys.argv[1])
    except sqlite3.Error as error:
        print(f"Bridges may drop messages until they restart: {error}", file=sys.stderr, flush=True)
os.execv(sys.argv[2], sys.argv[2:])
