"""A script that starts the Python worker under another environment's interpreter, with the worker's arguments.

It makes this package importable there, and each that a `--lend` names. Adding their parent to the path would expose
all of the runner's site-packages, and the loader would get the runner's NumPy in place of its own.
"""

import os
import sys

HERE = os.path.dirname(os.path.abspath(__file__))
OLDEST = 3, 9


def lend(folder: str) -> None:
    import importlib.util

    spec = importlib.util.spec_from_file_location(os.path.basename(folder), os.path.join(folder, "__init__.py"))
    assert spec and spec.loader
    sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules[spec.name])


if __name__ == "__main__":
    if sys.version_info < OLDEST:
        sys.exit("this is Python {}.{}, and --python needs {}.{} or later".format(*sys.version_info[:2], *OLDEST))
    # This script's neighbours must not shadow what the loader imports.
    sys.path[:] = [entry for entry in sys.path if os.path.realpath(entry) != os.path.realpath(HERE)]
    lend(os.path.dirname(HERE))
    while sys.argv[1].startswith("--lend="):
        lend(sys.argv.pop(1).partition("=")[2])
    import runpy

    runpy.run_module("ptformat_conformance.drivers.python_worker", run_name="__main__")
