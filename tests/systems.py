"""What some tests need, and Windows lacks."""

import os

import pytest

WINDOWS = os.name == "nt"
VENV_PYTHON = "Scripts/python.exe" if WINDOWS else "bin/python"

needs_symlinks = pytest.mark.skipif(WINDOWS, reason="a symbolic link needs a privilege on Windows, and Wine makes none")
