"""Checks Synapse's database, and fits Synapse to its node: prepare MODULES SETTINGS OUTPUT COMMAND...

With PAWL_HAS_DATA, an empty database ends the pod. Synapse would fill it with new tables,
which are in the way of a restore, and would serve as if nobody had ever signed up.

MODULES is the folder of Pawl's own modules. Synapse listens on IPv6 and IPv4, and exits on a
kernel that has no IPv6. There the listeners of SETTINGS go to OUTPUT, bound to IPv4 alone.
"""

import contextlib
import os
import socket
import sys
from typing import Any

import yaml  # type: ignore[import-untyped,unused-ignore]


def is_empty(driver: str, args: dict[str, Any]) -> bool:
    if driver == "sqlite3":
        return not os.path.exists(args["database"]) or os.path.getsize(args["database"]) == 0
    import psycopg2  # type: ignore[import-untyped,unused-ignore]

    without_pool = {name: value for name, value in args.items() if not name.startswith("cp_")}
    with contextlib.closing(psycopg2.connect(**without_pool)) as connection, connection.cursor() as cursor:
        cursor.execute("SELECT to_regclass('users')")
        return cursor.fetchone()[0] is None


modules, settings, output, *command = sys.argv[1:]
with open(settings, "rb") as file:
    config = yaml.safe_load(file)

if os.environ.get("PAWL_HAS_DATA") and is_empty(config["database"]["name"], config["database"]["args"]):
    print("The database is empty, although this server has run before.", file=sys.stderr)
    sys.exit(os.EX_NOINPUT)

os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), modules]))

if not socket.has_dualstack_ipv6():
    listeners = config["listeners"]
    for listener in listeners:
        listener.setdefault("bind_addresses", ["0.0.0.0"])
    with open(output, "w", encoding="utf-8") as out:
        yaml.safe_dump({"listeners": listeners}, out)
    command += ["-c", output]

program = sys.executable if command[0] == "python" else command[0]
os.execv(program, [program, *command[1:]])
