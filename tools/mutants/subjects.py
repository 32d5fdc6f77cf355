"""The two loaders that are mutated, and how to run one with an edit."""

import contextlib
import importlib
import importlib.machinery
import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from types import CodeType
from typing import Any
from unittest import mock

from mutants.operators import Mutant, mutants_of
from ptformat_conformance.drivers import bundled, implementations
from ptformat_conformance.drivers.in_process import InProcess
from ptformat_conformance.drivers.process import Caps
from ptformat_conformance.model.corpus import frozen_corpus
from ptformat_conformance.model.protocol import Declaration, Loader

REFERENCE = Path(__file__).parents[2] / "reference" / "ptformat"
GO_LOADER = bundled.adapters_folder() / "ptformat-go"
# What the specification's chapters on reading define. Files, limits and speed are the reference's own affair.
SOURCES = {
    "reference": (
        REFERENCE,
        ("containers/*.py", "pickle/*.py", "tensors/*.py", "naming.py", "walk.py", "values.py"),
        "costs.py",
    ),
    "go": (GO_LOADER, ("*.go",), "main.go"),
}
REFERENCE_ADAPTER = "plain_reference"  # The quick reader would go round an edit.
ADAPTER_MODULES = (REFERENCE_ADAPTER, f"{implementations.PYTHON_WORKER}.reference")


class Stillborn(Exception):
    """The edit does not compile, or cannot be imported. It is no bug that a loader could ship."""


def all_mutants(subject: str, seed: int = 0) -> list[Mutant]:
    root, patterns, left_out = SOURCES[subject]
    paths = sorted(path for pattern in patterns for path in root.glob(pattern) if path.name != left_out)
    return sorted((mutant for path in paths for mutant in mutants_of(path, root)), key=lambda mutant: mutant.rank(seed))


@contextlib.contextmanager
def started(subject: str, mutant: Mutant | None) -> Iterator[Loader]:
    """The reference is imported anew, so call this in a process that is used for nothing else."""
    if subject == "reference":
        yield _reference(mutant)
        return
    with tempfile.TemporaryDirectory() as folder:
        program = go_program(mutant, Path(folder))
        caps = Caps(case_seconds=10, memory_mib=1024)
        with contextlib.closing(implementations.start(f"cmd:'{program}'", frozen_corpus(), caps, {})) as loader:
            yield loader


def warm_up() -> None:
    """Whatever is done before the fork is done once."""
    importlib.import_module("ml_dtypes")
    for path in REFERENCE.rglob("*.py"):
        _compiled(str(path))


@cache
def _compiled(path: str) -> CodeType:
    return compile(Path(path).read_bytes(), path, "exec")


def _reference(mutant: Mutant | None) -> Loader:
    for name in [name for name in sys.modules if name.partition(".")[0] == "ptformat" or name in ADAPTER_MODULES]:
        del sys.modules[name]

    def get_code(loader: Any, name: str) -> CodeType | None:
        is_edited = mutant and Path(loader.path) == mutant.path
        return compile(mutant.source(), loader.path, "exec") if mutant and is_edited else _compiled(loader.path)

    try:
        with mock.patch.object(importlib.machinery.SourceFileLoader, "get_code", get_code):
            adapter = importlib.import_module(REFERENCE_ADAPTER)
            if mutant:  # The reference imports some modules only on first use, when the edit would be missed.
                importlib.import_module(".".join(mutant.path.relative_to(REFERENCE.parent).with_suffix("").parts))
    except Exception as error:
        raise Stillborn from error
    declaration = Declaration.parse(adapter.PTFORMAT_DECLARATION | {"resources": True}, frozen_corpus())
    return InProcess(adapter.load, declaration, adapter)


def go_program(mutant: Mutant | None, folder: Path, source: Path = GO_LOADER) -> Path:
    (edited := folder / "edited.go").write_bytes(mutant.source() if mutant else b"")
    overlay, program = folder / "overlay.json", folder / "loader"
    overlay.write_text(json.dumps({"Replace": {str(mutant.path): str(edited)} if mutant else {}}))
    build = ["go", "build", "-buildvcs=false", "-gcflags=-N -l", "-ldflags=-s -w", f"-overlay={overlay}"]
    if subprocess.run([*build, "-o", program, "."], cwd=source, capture_output=True).returncode:
        raise Stillborn
    return program
