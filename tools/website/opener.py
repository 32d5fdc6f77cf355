"""What the page that opens a file needs: Python for browsers, our own packages, and samples."""

import shutil
import zipfile
from pathlib import Path

from ptformat_inspector import spec_data
from ptformat_inspector.torch_releases import RELEASES as RELEASES
from specification.rules import PROJECT
from website.catalogue import Catalogue

PYODIDE = PROJECT / "build" / "npm" / "node_modules" / "pyodide"
PYODIDE_FILES = ("pyodide.mjs", "pyodide.asm.mjs", "pyodide.asm.wasm", "pyodide-lock.json", "python_stdlib.zip")
WHEELS = PROJECT / "build" / "wheels"
SAMPLES = {
    "a checkpoint": "ecosystem/lightning-namespace",
    "a YOLO model": "ecosystem/ultralytics-best",
    "an old GPU file": "published/1-0-epoch-cuda",
    "a sharded folder": "ecosystem/transformers-sharded",
    "a truncated file": "zip/truncated",
}


def rule_urls(site: Catalogue) -> dict[str, str]:
    return {rule: site.rule_url(rule) for rule in site.rules}


def samples(site: Catalogue) -> dict[str, dict[str, Path]]:
    """The files of each sample, by the names that a visitor would give them."""
    paths = {title: site.corpus.case(case).path for title, case in SAMPLES.items()}
    return {title: _files(path, path.name) for title, path in paths.items()}


def _files(path: Path, name: str, pattern: str = "*") -> dict[str, Path]:
    if path.is_file():
        return {name: path}
    found = (file for file in sorted(path.rglob(pattern)) if file.is_file())
    return {f"{name}/{file.relative_to(path).as_posix()}": file for file in found}


def copy_opener(contents: Catalogue, site: Path) -> None:
    folder = site / "_static" / "open"
    files = {name: PYODIDE / name for name in PYODIDE_FILES}
    files |= {f"samples/{name}": file for sample in samples(contents).values() for name, file in sample.items()}
    for name, file in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(file, folder / name)
    _pack_packages(folder / "packages.zip")


def _pack_packages(target: Path) -> None:
    """One archive, laid out as site-packages is."""
    ours = {
        "in_browser.py": Path(__file__).with_name("in_browser.py"),
        **_files(PROJECT / "reference" / "ptformat", "ptformat", "*.py"),
        **_files(spec_data.PACKAGE, "ptformat_inspector", "*.py"),
        **_files(spec_data.FOLDER, "ptformat_inspector/data"),
    }
    with zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED) as packed:
        for name, file in ours.items():
            packed.write(file, name)
        for path in sorted(WHEELS.glob("*.whl")):
            with zipfile.ZipFile(path) as wheel:
                for name in wheel.namelist():
                    if "/tests/" not in name and not name.endswith((".pyi", ".h", ".a")):
                        packed.writestr(name, wheel.read(name))
