"""A script that starts the Python worker under another environment's interpreter.

It makes this one package importable there. Adding its parent to the path would expose all of the runner's
site-packages, and the loader would get the runner's NumPy in place of its own.
"""

import importlib.util
import os
import runpy
import sys
from pathlib import Path

if __name__ == "__main__":
    inherited = [os.path.abspath(entry) for entry in os.environ.pop("PYTHONPATH", "").split(os.pathsep) if entry]
    sys.path[:] = [entry for entry in sys.path if entry not in inherited]
    spec = importlib.util.spec_from_file_location("ptformat_conformance", Path(__file__).parents[1] / "__init__.py")
    assert spec and spec.loader
    sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules[spec.name])
    runpy.run_module("ptformat_conformance.drivers.python_worker", run_name="__main__")
