"""The frameworks, pinned and installed beside real torch: `python -m recipes.frameworks`."""

import os
import shutil
import sys
from collections.abc import Callable
from pathlib import Path

from ptformat_conformance.drivers import environments
from ptformat_conformance.model.corpus import Case
from ptformat_conformance.model.protocol import AdapterError
from recipes import releases

RECIPES = Path(__file__).with_name("by_framework")
FOLDER = environments.cache() / "frameworks" / releases.BASE
OLD_RELEASE = "1.3.1"
# No recipe downloads, reports or installs anything, or looks for an accelerator.
SETTINGS = {
    "HF_HUB_OFFLINE": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "YOLO_OFFLINE": "true",
    "YOLO_AUTOINSTALL": "false",
    "YOLO_VERBOSE": "false",
    "YOLO_CONFIG_DIR": str(FOLDER),
    "DS_ACCELERATOR": "cpu",
    "CUDA_VISIBLE_DEVICES": "",
    "GLOO_SOCKET_IFNAME": "lo",
    "TQDM_DISABLE": "1",
}


def wrote(case: Case) -> bool:
    """Whether torch may need a framework to load this case."""
    return str(case.data["provenance"]["recipe"]).startswith(f"{RECIPES.name}/")


def python() -> Path:
    """The interpreter that has every framework. They are installed first if need be."""
    requirements, interpreter = RECIPES / "requirements.txt", FOLDER / "bin" / "python"

    def install() -> None:
        environments.run(releases.python_with(releases.BASE), "-m", "venv", "--system-site-packages", FOLDER)
        _pip(interpreter, requirements, "--no-build-isolation")
        # PyPI's torchvision has its operators only beside CUDA. No recipe uses one, but this module insists on them.
        next(FOLDER.glob("lib/*/site-packages/torchvision/_meta_registrations.py")).write_text("")

    _prepare(FOLDER, requirements, install)
    return interpreter


def old_packages() -> Path:
    """A folder for the import path of `OLD_RELEASE`, with the frameworks of its day."""
    requirements, folder = RECIPES / "old" / "requirements.txt", FOLDER.with_name(OLD_RELEASE)
    version, abi, _ = releases.WHEELS[OLD_RELEASE]
    target = ["--implementation=cp", "--platform=manylinux2014_x86_64", f"--python-version={version}", f"--abi={abi}"]
    _prepare(folder, requirements, lambda: _pip(sys.executable, requirements, "--target", folder, *target))
    return folder


def environment() -> dict[str, str]:
    """Only here can the classes of the recipes' own models be imported."""
    variables = releases.environment() | SETTINGS
    return variables | {"PYTHONPATH": f"{variables['PYTHONPATH']}{os.pathsep}{RECIPES / 'importable'}"}


def _pip(interpreter: str | Path, requirements: Path, *options: str | Path) -> None:
    """Without dependencies, since the lists are complete, and pip would fetch a CUDA build of torch."""
    environments.run(interpreter, "-m", "pip", "install", "--no-deps", "--no-compile", "-r", requirements, *options)


def _prepare(folder: Path, requirements: Path, install: Callable[[], None]) -> None:
    def afresh() -> None:
        shutil.rmtree(folder, ignore_errors=True)
        install()

    try:
        environments.prepare(folder, afresh, requirements.read_text(encoding="utf-8"))
    except AdapterError as error:
        sys.exit(f"cannot install the frameworks: {error}")


if __name__ == "__main__":
    print(python())
