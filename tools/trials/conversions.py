"""Does each `ecosystem` model load what `convert` makes of its file? `python -m trials.conversions [CASE ...]`."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from recipes import frameworks


def main() -> int:
    environment = frameworks.environment()
    environment["PYTHONPATH"] += f"{os.pathsep}{Path(__file__).resolve().parents[1]}"
    command = [str(frameworks.python()), "-W", "ignore", "-m", "trials.conversion_loading", sys.executable]
    with tempfile.TemporaryDirectory() as folder:
        return subprocess.run([*command, *sys.argv[1:]], cwd=folder, env=environment).returncode


if __name__ == "__main__":
    sys.exit(main())
