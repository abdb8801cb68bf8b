"""Answers, a JSON line for each, what PyYAML and Synapse's own loader make of a file."""

import json
import logging
import sys
import tempfile
from typing import Any

import yaml
from synapse.config.appservice import load_appservices


def meaning(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(sorted(f"{key!r}: {meaning(item)}" for key, item in value.items())) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(meaning(item) for item in value) + "]"
    return repr(value)


def answer(question: str, text: str) -> str:
    with tempfile.NamedTemporaryFile() as file:
        file.write(text.encode())
        file.flush()
        if question == "registration":
            return str(load_appservices("chat.test", [file.name])[0].id)
        with open(file.name, encoding="utf-8") as stream:  # As Synapse opens it.
            return meaning(yaml.safe_load(stream))


logging.disable()
for line in sys.stdin:
    try:
        print(json.dumps({"value": answer(*json.loads(line))}), flush=True)
    except Exception as error:  # noqa: BLE001 - The test compares whatever goes wrong.
        print(json.dumps({"error": repr(error)}), flush=True)
