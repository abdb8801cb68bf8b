"""Fits Synapse to its node: prepare MODULES SETTINGS OUTPUT COMMAND...

MODULES is the folder of Pawl's own modules. Synapse listens on IPv6 and IPv4, and exits on a
kernel that has no IPv6. There the listeners of SETTINGS go to OUTPUT, bound to IPv4 alone.
"""

import os
import socket
import sys

modules, settings, output, *command = sys.argv[1:]

os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), modules]))

if not socket.has_dualstack_ipv6():
    import yaml  # type: ignore[import-untyped,unused-ignore]

    with open(settings, "rb") as file:
        listeners = yaml.safe_load(file)["listeners"]
    for listener in listeners:
        listener.setdefault("bind_addresses", ["0.0.0.0"])
    with open(output, "w", encoding="utf-8") as out:
        yaml.safe_dump({"listeners": listeners}, out)
    command += ["-c", output]

program = sys.executable if command[0] == "python" else command[0]
os.execv(program, [program, *command[1:]])
