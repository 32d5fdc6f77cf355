"""Fresh state dicts from this torch match the grammar of torch-save.md."""

import sys
from importlib.metadata import version

from specification.saved.fresh import mismatches


def differences() -> list[str]:
    return mismatches(sys.executable, version("torch").partition("+")[0], seed=1, count=2000)
