"""Any command of the command line, with its JSON as the result."""

import json
import subprocess
import sys
from pathlib import Path
from typing import Any

from .errors import from_details
from .values import Struct

# With `-m`, a json.py or a random.py in the current folder would be imported.
PROGRAM = [sys.executable, str(Path(__file__).with_name("__main__.py"))]


def run(command: str, *arguments: object, **options: object) -> Struct:
    """Runs a command such as `info`, `classes`, `explain`, `port` or `check`, and gives its JSON.

    `any_nan=True` is `--any-nan`, and a list repeats its option. A port that differs is a result, and any
    other failure raises an `Error`.
    """
    words = [*PROGRAM, command, "--json"]
    for name, value in options.items():
        option = "--" + name.replace("_", "-")
        for each in value if isinstance(value, list | tuple) else [value]:
            if each is True:
                words.append(option)
            elif each is not None and each is not False:
                is_word = isinstance(each, int) and name in ("at", "until", "base", "fpu", "mxcsr", "fpcr")
                words.append(f"{option}={each:#x}" if is_word else f"{option}={each}")
    done = subprocess.run([*words, "--", *map(str, arguments)], capture_output=True, encoding="utf-8")
    if not done.stdout:
        raise from_details({"kind": "crash", "message": done.stderr})
    answer: Any = json.loads(done.stdout, object_hook=Struct)
    if list(answer) == ["error"]:
        raise from_details(answer["error"])
    assert isinstance(answer, Struct)
    return answer
