import os
import sys

from ptformat_conformance.drivers.environments import cache


def pytest_configure():
    """Make the tests' child processes quick to start."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # NumPy would start threads that nothing here uses.
    # Where writing bytecode is off, each would compile the suite again. Let them share it, outside the tree.
    if sys.dont_write_bytecode:
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        os.environ.setdefault("PYTHONPYCACHEPREFIX", str(cache() / "bytecode"))
