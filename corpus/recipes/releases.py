"""Real torch, each release in an environment of its own: `python -m recipes.releases RELEASE...`."""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from ptformat_conformance.drivers import environments
from ptformat_conformance.model.protocol import AdapterError

BASE = environments.TORCH_RELEASE
"""The release that makes most cases, whose outcomes the cases state, and that CI runs. It has a small CPU build."""
CONDA = {
    **{
        release: [f"pytorch={release}=cpu*", "numpy<2"]
        for release in ("2.8.0", "2.7.1", "2.6.0", "2.1.2", "1.13.1", "1.10.2", "1.6.0")
    },
    # torch.export of 2.1 does not run on Python 3.12, which is what conda gives 2.1.2.
    "2.1.0": ["pytorch=2.1.0=cpu*", "python=3.11", "numpy<2"],
}
# conda-forge has no torch this old, but it has the interpreters for PyPI's wheels.
WHEELS = {
    "1.4.0": ("2.7", "cp27mu", ["numpy==1.16.6", "typing==3.10.0.0"]),
    **{release: ("3.6", "cp36m", ["numpy==1.19.5"]) for release in ("1.3.1", "1.2.0", "1.1.0", "1.0.0")},
}
# torch imports these for some distributed checkpoints. They lie apart, so that its environment stays the bundled one.
EXTRAS = ["safetensors==0.8.0", "zstandard==0.26.0"]
PROJECT = Path(__file__).parents[2]
RECORDS = PROJECT / "corpus" / "torch-releases"


def numbers(release: str) -> list[int]:
    return [int(part) for part in release.split(".")]


def recorded() -> list[str]:
    """The releases that have been followed, the oldest first."""
    return sorted((path.stem for path in RECORDS.glob("*.json")), key=numbers)


NEWEST = max([BASE, *recorded()], key=numbers)


def checked(release: str) -> str:
    if not re.fullmatch(r"\d+\.\d+\.\d+", release):
        sys.exit(f"{release!r} is not a release of torch, such as {NEWEST}")
    return release


def python_with(release: str) -> Path:
    """The interpreter that has `release`, which is installed first if need be."""
    try:
        return environments.torch_python(checked(release), _install)
    except AdapterError as error:
        sys.exit(f"cannot install torch {release}: {error}")


def use_extras() -> None:
    """Under a recent release's interpreter: make `EXTRAS` importable, here and in the processes that it spawns."""
    folder = Path(sys.base_prefix).with_name(f"{BASE}-extras")
    install = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--upgrade", "--target", str(folder)]
    environments.prepare(folder, lambda: environments.run(*install, *EXTRAS), " ".join(EXTRAS))
    sys.path += {str(folder)} - {*sys.path}


def environment() -> dict[str, str]:
    """For running the project's own code under one of these interpreters, with the same result each time."""
    folders = (PROJECT / name for name in ("reference", "inspector", "conformance", "corpus"))
    settings = {"PYTHONHASHSEED": "0", "PTFORMAT_CACHE": str(environments.cache())}
    return os.environ | settings | {"PYTHONPATH": os.pathsep.join(map(str, folders))}


def _install(prefix: Path, release: str) -> None:
    if release in CONDA:
        environments.conda_create(prefix, CONDA[release])
    elif release in WHEELS:
        _install_old_wheel(prefix, release)
    else:
        environments.install_torch(prefix, release)


def _install_old_wheel(prefix: Path, release: str) -> None:
    version, abi, packages = WHEELS[release]
    environments.conda_create(prefix, [f"python={version}", "pip"])
    with tempfile.TemporaryDirectory() as folder:
        # The old interpreter's pip cannot talk to today's registries, so ours fetches for it.
        download = [sys.executable, "-m", "pip", "download", "-q", "--no-deps", "-d", folder]
        target = ["--implementation=cp", "--platform=manylinux1_x86_64", f"--python-version={version}", f"--abi={abi}"]
        subprocess.run([*download, "--only-binary=:all:", *target, f"torch=={release}", *packages], check=True)
        if version == "2.7":
            subprocess.run([*download, "--no-binary=future", "future==0.18.3"], check=True)
        install = [str(prefix / "bin" / "python"), "-m", "pip", "install", "-q", "--no-index", "--no-deps"]
        subprocess.run([*install, *map(str, Path(folder).iterdir())], check=True)


if __name__ == "__main__":
    for name in sys.argv[1:] or [BASE]:
        print(python_with(name))
