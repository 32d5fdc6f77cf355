"""Fresh state dicts from this torch match the grammar of torch-save.md."""

import sys
from importlib.metadata import version

from specification.saved.fresh import mismatches

COUNT = 2000


def differences() -> list[str]:
    found = mismatches(sys.executable, version("torch").partition("+")[0], seed=1, count=COUNT)
    return [f"{len(found)} of {COUNT} fresh state dicts do not match torch-save.md: {first}" for first in found[:1]]
