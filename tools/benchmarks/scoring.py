"""`python -m benchmarks.scoring`: scoring the reference, against pytest on as many empty tests.

Both are whole processes, run in turn in an empty folder. The empty tests are one parametrized function, which is
the cheapest way for pytest to have that many.
"""

import argparse
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from ptformat_conformance.model.corpus import frozen_corpus

LARGEST_RATIO = 4
EMPTY_TESTS = "import pytest\n\n@pytest.mark.parametrize('number', range({}))\ndef test_nothing(number):\n    pass\n"


def seconds(arguments: list[str], folder: str, count: int) -> tuple[float, float]:
    """On the clock, and of the processor."""
    start, before = time.perf_counter(), os.times()
    command = [sys.executable, "-m", "pytest", "-q", *arguments]
    # Both may keep their bytecode, as they do for a user.
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    run = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    elapsed, after = time.perf_counter() - start, os.times()
    if run.returncode or sum(map(int, re.findall(r"(\d+) (?:passed|skipped)", run.stdout.splitlines()[-1]))) != count:
        sys.exit(f"pytest {' '.join(arguments)} did not pass {count} tests:\n{run.stdout[-2000:]}{run.stderr}")
    return elapsed, after.children_user + after.children_system - before.children_user - before.children_system


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=7)
    rounds, count = parser.parse_args().rounds, len(frozen_corpus().ids)
    commands = {"empty tests": ["test_empty.py"], "scoring the reference": ["conformance", "--impl=reference"]}
    times: dict[str, list[tuple[float, float]]] = {name: [] for name in commands}
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "test_empty.py").write_text(EMPTY_TESTS.format(count))
        for _ in range(rounds + 1):
            for name, arguments in commands.items():
                times[name].append(seconds(arguments, folder, count))
    medians: list[float] = []
    for name, (_warm_up, *taken) in times.items():
        clock, processor = zip(*taken, strict=True)
        medians.append(statistics.median(clock))
        spread = f"median of {rounds}, from {min(clock):.2f} to {max(clock):.2f}"
        print(f"{name:22} {medians[-1]:6.2f} s  ({spread}); {statistics.median(processor):.2f} s of processor time")
    ratio = medians[1] / medians[0]
    print(f"{count} cases take {ratio:.2f} times as long as {count} empty tests; the limit is {LARGEST_RATIO}")
    return ratio > LARGEST_RATIO


if __name__ == "__main__":
    sys.exit(main())
