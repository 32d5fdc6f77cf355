"""`python -m specification.crosscheck [NAME...]` holds the specification to real torch, which it installs."""

import os
import subprocess
import sys

from recipes import releases

if __name__ == "__main__":
    environment = releases.environment()
    environment["PYTHONPATH"] += os.pathsep + str(releases.PROJECT / "tools")
    command = [str(releases.python_with(releases.BASE)), "-m", "specification.outside", *sys.argv[1:]]
    sys.exit(subprocess.run(command, env=environment).returncode)
