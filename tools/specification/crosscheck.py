"""`python -m specification.crosscheck [NAME...]` holds the specification to real torch, which it installs."""

import os
import subprocess
import sys
from collections.abc import Sequence

from recipes import releases


def environment() -> dict[str, str]:
    """For running the tools under the interpreter of a release."""
    made = releases.environment()
    return made | {"PYTHONPATH": made["PYTHONPATH"] + os.pathsep + str(releases.PROJECT / "tools")}


def command(release: str, names: Sequence[str]) -> list[str]:
    return [str(releases.python_with(release)), "-m", "specification.outside", *names]


def differences(release: str, names: Sequence[str]) -> list[str]:
    done = subprocess.run(command(release, names), env=environment(), capture_output=True, text=True)
    lines = [line.partition(": ") for line in done.stdout.splitlines()]
    found = [difference for name, _, difference in lines if name in names]
    if "differences from the outside" not in done.stdout:
        found.append(f"the comparisons ended early, with status {done.returncode}: {done.stderr[-500:]}")
    return found


if __name__ == "__main__":
    sys.exit(subprocess.run(command(releases.BASE, sys.argv[1:]), env=environment()).returncode)
