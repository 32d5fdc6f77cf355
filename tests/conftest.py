import os
import sys

import pytest

from ptformat_conformance.drivers.environments import cache
from tests.systems import WINDOWS

NOT_ON_WINDOWS = {
    "test_an_adapter_without_root_keys_gets_none_and_a_run_can_be_interrupted": "Windows cannot send a process SIGINT",
}


def pytest_configure():
    """Make the tests' child processes quick to start."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # NumPy would start threads that nothing here uses.
    # Where writing bytecode is off, each would compile the suite again. Let them share it, outside the tree.
    if sys.dont_write_bytecode:
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        os.environ.setdefault("PYTHONPYCACHEPREFIX", str(cache() / "bytecode"))


def pytest_itemcollected(item):
    if WINDOWS and item.path.parent.name == "compatibility" and (reason := NOT_ON_WINDOWS.get(item.originalname)):
        item.add_marker(pytest.mark.skip(reason=reason))
