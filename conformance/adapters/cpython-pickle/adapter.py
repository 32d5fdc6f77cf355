"""CPython's pickle.load. It imports what a file names, so it runs beside torch and NumPy."""

import pickle
import platform

PTFORMAT_DECLARATION = {
    "name": "cpython-pickle",
    "version": platform.python_version(),
    "level": "values",
    "profiles": ["bare-pickle", "bundles"],
    "containers": ["pickle"],
    "conversions": [],
}


def load(path: str) -> object:
    with open(path, "rb") as file:
        return pickle.load(file, encoding="utf-8")  # Python 2 strings as text, which is how torch reads them.
