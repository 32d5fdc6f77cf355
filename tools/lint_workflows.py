"""`make lint-workflows`: conda-forge's actionlint, on the GitHub workflows."""

import subprocess
import sys

from ptformat_conformance.drivers.environments import cache, conda_create, prepare
from ptformat_conformance.model.protocol import AdapterError

ACTIONLINT = "actionlint=1.7.12"


def main() -> int:
    prefix = cache() / "actionlint"
    try:
        prepare(prefix, lambda: conda_create(prefix, [ACTIONLINT]), ACTIONLINT)
    except AdapterError as error:
        sys.exit(f"cannot install actionlint: {error}")
    return subprocess.run([prefix / "bin" / "actionlint", *sys.argv[1:]]).returncode


if __name__ == "__main__":
    sys.exit(main())
