"""Folders in the user's cache in which other people's software is installed, once."""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from filelock import FileLock

from ptformat_conformance.model.protocol import AdapterError

TORCH_RELEASE = "2.14.1"
BESIDE_TORCH = ["python=3.13", "numpy=2"]
"""Pinned, since what a pickle names depends on them."""
NOT_ON_CONDA_FORGE = re.compile(r"pytorch-cpu\b.* does not exist|PackagesNotFoundError[^:]*:[^:]*:\s+- pytorch-cpu")
"""As mamba says it, and as conda does."""
LONGEST_BUILD_SECONDS = 3600


class MissingToolchain(AdapterError):
    """Nothing is broken: this machine lacks a program that the adapter needs."""


def cache() -> Path:
    if folder := os.environ.get("PTFORMAT_CACHE"):
        return Path(folder).absolute()
    from platformdirs import user_cache_dir  # Here, since the recipes import this module where only torch is installed.

    return Path(user_cache_dir("ptformat", appauthor=False))


def program(*names: str) -> str:
    """The path of the first of `names` that is installed."""
    for name in names:
        if path := shutil.which(name):
            return path
    raise MissingToolchain(f"it needs {' or '.join(names)}, which is not on the PATH")


def run(*command: str | Path, folder: Path | None = None) -> None:
    """Run a command. Its output is shown only if it fails."""
    try:
        done = subprocess.run(command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True)
    except OSError as error:
        raise AdapterError(f"cannot run {command[0]}: {error.strerror}") from None
    if done.returncode:
        output = (done.stdout + done.stderr).decode("utf-8", "replace").strip()[-3000:]
        raise AdapterError(f"`{' '.join(map(str, command))}` exited with status {done.returncode}:\n{output}")


def prepare(folder: Path, build: Callable[[], None], fingerprint: str = "") -> None:
    """Call `build`, unless it has already succeeded here with this fingerprint."""
    marker = folder / ".ready"

    def ready() -> bool:
        return marker.exists() and marker.read_text() == fingerprint

    try:
        if ready():
            return
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.with_name(f".{folder.name}.lock"), LONGEST_BUILD_SECONDS):  # Parallel runs take turns.
            if not ready():
                print(f"building {folder}", file=sys.stderr)
                marker.unlink(missing_ok=True)
                build()
                marker.write_text(fingerprint)
    except OSError as error:
        raise AdapterError(f"cannot build in {folder}: {error}; PTFORMAT_CACHE names another place") from None


def conda_create(prefix: Path, packages: Sequence[str]) -> None:
    installer = program("micromamba", "mamba", "conda")
    shutil.rmtree(prefix, ignore_errors=True)
    # Not quietly, since micromamba then does not say why it failed.
    run(installer, "create", "-y", "-p", prefix, "--override-channels", "-c", "conda-forge", *packages)


def conda_python(prefix: Path) -> Path:
    return prefix / "python.exe" if os.name == "nt" else prefix / "bin" / "python"


def install_torch(prefix: Path, release: str) -> None:
    """conda-forge follows PyPI by some weeks. PyPI's build for Linux is for CUDA: 6 GB, and it runs on a CPU too."""
    try:
        conda_create(prefix, [f"pytorch-cpu={release}", *BESIDE_TORCH])
    except AdapterError as error:
        if not NOT_ON_CONDA_FORGE.search(str(error)):
            raise
        conda_create(prefix, [*BESIDE_TORCH, "pip"])
        run(conda_python(prefix), "-I", "-m", "pip", "install", "-q", f"torch=={release}")


def torch_python(release: str = TORCH_RELEASE, install: Callable[[Path, str], None] = install_torch) -> Path:
    """The interpreter that has this release of torch. `install` fills its environment if need be."""
    prefix = cache() / "torch" / release
    python = conda_python(prefix)

    def build() -> None:
        install(prefix, release)
        run(python, "-c", "import torch")

    prepare(prefix, build)
    return python
