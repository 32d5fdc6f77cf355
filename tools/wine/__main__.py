"""With arguments, pytest gets those in place of the usual ones."""

import subprocess
import sys

from ptformat_conformance.model.protocol import AdapterError
from wine.environment import PROJECT, windows_python

EVERYTHING = ["-n2", "--dist=worksteal", "tests"]


def main() -> int:
    try:
        command = [*windows_python(), "-m", "pytest", "-rfEs", *(sys.argv[1:] or EVERYTHING)]
    except AdapterError as error:
        sys.exit(f"cannot run Python under Wine: {error}")
    # Through a pipe: Wine gives Python no usable handle for a file, and redraws a terminal.
    streams = subprocess.DEVNULL, subprocess.PIPE, subprocess.STDOUT
    with subprocess.Popen(
        command, cwd=PROJECT, stdin=streams[0], stdout=streams[1], stderr=streams[2], bufsize=0
    ) as run:
        assert run.stdout
        while output := run.stdout.read(1 << 16):
            sys.stdout.buffer.write(output)
            sys.stdout.flush()
    return run.returncode


if __name__ == "__main__":
    sys.exit(main())
