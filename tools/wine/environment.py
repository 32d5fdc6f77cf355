"""A Wine prefix with conda-forge's Python for Windows, and a virtual environment with this checkout in it."""

import os
import shutil
import sys
import tomllib
from pathlib import Path

from ptformat_conformance.drivers.environments import cache, conda_create, prepare, program, run

PROJECT = Path(__file__).parents[2]
PYTHON_VERSION = "3.11"
NO_TEST_NEEDS = ("build", "import-linter", "mypy", "playwright", "ruff", "types-")
# pip reads markers for this machine, even as it downloads for another; and an editable install has to be built.
ALSO_NEEDED = ["colorama", "editables", "hatchling"]
# Later builds come from a Rust that needs bcryptprimitives.dll, which Wine 8 lacks.
HELD_BACK = ["safetensors==0.4.2", "rpds-py==0.18.0"]


def requirements() -> list[str]:
    project = tomllib.loads((PROJECT / "pyproject.toml").read_text("utf-8"))["project"]
    for_tests = [line for line in project["optional-dependencies"]["dev"] if not line.startswith(NO_TEST_NEEDS)]
    return [*project["dependencies"], *(line.partition(";")[0] for line in for_tests), *ALSO_NEEDED, *HELD_BACK]


def windows_python() -> list[str]:
    """The command that starts it. It is built on first use, and this process's environment is set for it."""
    wine, home = program("wine"), cache() / "wine"
    prefix, base, venv, wheels = (home / name for name in ("prefix", "python", "venv", "wheels"))
    python = str(venv / "Scripts" / "python.exe")
    # NumPy needs Microsoft's ucrtbase, which comes with Python. Wine must offer no download and start no debugger.
    os.environ.update(
        WINEPREFIX=str(prefix), WINEDEBUG="-all", WINEDLLOVERRIDES="ucrtbase=n,b;mscoree,mshtml,winedbg.exe="
    )
    for name in [name for name in os.environ if name.startswith("PYTHON")]:
        del os.environ[name]

    def boot() -> None:
        run(wine, "winecfg", "-v", "win10")

    def install() -> None:
        for folder in (venv, wheels):
            shutil.rmtree(folder, ignore_errors=True)
        for_windows = ["--platform=win_amd64", f"--python-version={PYTHON_VERSION}", "--only-binary=:all:"]
        run(sys.executable, "-m", "pip", "download", "--dest", wheels, *for_windows, *requirements())
        run(wine, base / "python.exe", "-m", "venv", on_windows(venv))
        offline = ["--isolated", "install", "--no-index", "--find-links", on_windows(wheels)]
        run(wine, python, "-m", "pip", *offline, "--editable", on_windows(PROJECT), *requirements())

    prepare(prefix, boot)
    prepare(base, lambda: conda_create(base, ["--platform=win-64", f"python={PYTHON_VERSION}"]), PYTHON_VERSION)
    prepare(venv, install, repr([PROJECT, PYTHON_VERSION, requirements()]))
    return [wine, python]


def on_windows(path: Path) -> str:
    """Wine shows this machine's root as the drive Z."""
    return "Z:" + str(path).replace("/", "\\")
