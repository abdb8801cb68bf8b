"""Starts Synapse with the keys on its volume: inherit SIGNING_KEY CONFIG OUTPUT SETTINGS COMMAND...

Synapse would replace a missing signing key with a new one, which no other server knows.
Of the config that synapse-operator has left, SETTINGS, with commas between, go to OUTPUT.
"""

import json
import os
import sys

import yaml  # type: ignore[import-untyped,unused-ignore]

signing_key, config, output, settings, *command = sys.argv[1:]

if not os.path.isfile(signing_key) or os.path.getsize(signing_key) == 0:
    sys.exit(
        f"The volume has no signing key at {signing_key}, and no new one is made: restore it, "
        "or put it in the Secret of keys as signing.key"
    )

found = {}
if os.path.exists(config):
    try:
        with open(config, "rb") as file:
            found = dict(yaml.safe_load(file))
    except (yaml.YAMLError, TypeError, ValueError):
        # The parser's own words would repeat a line of the file.
        sys.exit(f"{config} on the volume is no YAML map: mend it, or remove it for new secrets")

with open(output, "w", encoding="utf-8") as out:
    json.dump({name: found[name] for name in settings.split(",") if found.get(name)}, out)

program = sys.executable if command[0] == "python" else command[0]
os.execv(program, [program, *command[1:]])
