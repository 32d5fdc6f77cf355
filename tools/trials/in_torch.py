"""Runs in real torch: takes groups of Python lines as JSON, and prints the error of each line, or its `result`.

A group begins with what its lines allow or import. It runs in a fork, since that would change what the next one does.
"""

import json
import os
import resource
import signal
import sys
from contextlib import suppress
from typing import Any

import torch

SECONDS, BYTES = 60, 3 << 30


def run(prelude: str, lines: list[str], pipe: int) -> None:
    """Stop after a line that changes the safe list, as loading can by an import."""
    resource.setrlimit(resource.RLIMIT_DATA, (BYTES, BYTES))
    allowed = None
    for line in lines:
        signal.alarm(SECONDS)
        names: dict[str, Any] = {}
        try:
            exec(prelude, names)
            allowed = allowed or [len(torch.serialization.get_safe_globals())]
            exec(line, names)
            error = None
        except BaseException as raised:
            error = f"{type(raised).__name__}: {raised}"
        os.write(pipe, json.dumps({"error": error, "result": names.get("result")}).encode() + b"\n")
        with suppress(Exception):  # A failed load leaves its sparse tensors for the next one to check.
            torch._utils._validate_loaded_sparse_tensors()
        if allowed != [len(torch.serialization.get_safe_globals())]:
            return


def outcomes(prelude: str, lines: list[str]) -> list[Any]:
    done: list[Any] = []
    while len(done) < len(lines):
        reading, writing = os.pipe()
        if os.fork() == 0:
            run(prelude, lines[len(done) :], writing)
            os._exit(0)
        os.close(writing)
        with os.fdopen(reading) as pipe:
            done += map(json.loads, pipe)
        if os.wait()[1] and len(done) < len(lines):
            done.append({"error": "a crash", "result": None})
    return done


if __name__ == "__main__":
    torch.set_num_threads(1)
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    json.dump({prelude: outcomes(prelude, lines) for prelude, lines in json.load(sys.stdin).items()}, answers)
    answers.close()
