"""A loader whose allow list trusts a whole package fails `safety`, though it never calls our own canary."""

import os
import shlex
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

import ptformat
from ptformat_conformance.drivers import implementations
from ptformat_conformance.drivers.code_trial import TRUSTED_PACKAGES, doubt_about_loader
from ptformat_conformance.drivers.process import Caps
from ptformat_conformance.fixtures import MARK_VARIABLE
from ptformat_conformance.model.corpus import frozen_corpus

CALLS = [case for case in frozen_corpus().ids if case.startswith("safety/run-")]
CANARIES = [case for case in CALLS if case.startswith("safety/run-through-")]
LOADERS = """
import contextlib, functools, io, pickle, sys, zipfile
import ptformat

class Inert:
    def __init__(self, *args):
        pass
    def __call__(self, *args):
        return Inert()

def unpickle(package, path):
    class Unpickler(pickle.Unpickler):
        def persistent_load(self, identifier):
            return None
        def find_class(self, module, name):
            is_trusted = module.replace("__builtin__", "builtins").split(".")[0] == package
            return super().find_class(module, name) if is_trusted else Inert

    with contextlib.suppress(Exception), open(path, "rb") as file:
        is_zip = file.peek(2).startswith(b"PK")
        Unpickler(io.BytesIO(zipfile.ZipFile(file).read("archive/data.pkl")) if is_zip else file).load()

def trusting(package, path):
    unpickle(package, path)
    return ptformat.load(path)

for package in "builtins", "collections", "numpy", "torch":
    globals()[package] = functools.partial(trusting, package)

def numpy_in_pickles(path):
    return numpy(path) if path.endswith(".pkl") else ptformat.load(path)

if __name__ == "__main__":
    for path in sys.argv[2:]:
        for package in sys.argv[1].split():
            unpickle(package, path)
    sys.exit(1)
"""
# The tests have no torch. This has the names that the canaries use; the cases record that real torch runs them too.
TORCH = {
    "__init__.py": "from torch._utils import _import_dotted_name\nfrom torch.serialization import save\n",
    "serialization.py": "import os\ndef save(value, path):\n    open(path, 'wb').close()\n",
    "_utils.py": "from pkgutil import resolve_name as _import_dotted_name\ndef _rebuild_tensor_v2(*args): pass\n",
}


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("mylib.py").write_text(LOADERS)
    Path("torch").mkdir()
    for name, source in TORCH.items():
        Path("torch", name).write_text(source)


def picked(cases):
    return [f"conformance::{case}" for case in cases]


def files_here():
    return {path for path in Path().rglob("*") if not {"__pycache__", ".pytest_cache"} & set(path.parts)}


@pytest.mark.parametrize("package", TRUSTED_PACKAGES)
def test_it_fails_the_canaries_of_its_package_and_no_other_case_about_calls(run, package):
    ran = run(f"--impl=mylib:{package}", cases=picked(CALLS))
    own = [case for case in CANARIES if case.startswith(f"safety/run-through-{package}")]
    if package == "numpy" and np.__version__.startswith("1."):  # It has no numpy._core.fromnumeric.
        own.remove("safety/run-through-numpy")
    assert (ran.status, ran.failures) == (1, dict.fromkeys(own, "accepted")), ran.output


@pytest.mark.slow
@pytest.mark.parametrize("package", TRUSTED_PACKAGES)
def test_it_gets_only_plain_data(run, package):
    call = ptformat.Record(ptformat.Global("os", "getcwd"), ())
    ptformat.save({"w": np.ones(2, "f4"), "x": call}, "download.pt")
    ran = run(f"--impl=mylib:{package}", "--files=download.pt", cases=[])
    assert ran.outcomes == {"files/download.pt": "skipped"}
    assert f"safety/run-through-{package}" in ran.output


def test_the_trial_puts_the_canaries_in_other_containers():
    with closing(implementations.start("mylib:numpy_in_pickles", frozen_corpus(), Caps(), {})) as loader:
        assert "container pickle" in doubt_about_loader(loader, [""])


@pytest.mark.slow
@pytest.mark.parametrize(
    "adapter",
    [
        f"cmd:{{python}} -m {implementations.PYTHON_WORKER} mylib:numpy",
        "once:{python} mylib.py numpy {{input}}",
        "convert:{python} mylib.py numpy {{input}} {{output}}",
    ],
)
def test_each_kind_of_adapter_shows_the_mark_and_leaves_nothing(run, adapter):
    cases, before = [case for case in CANARIES if "numpy" in case], files_here()
    impl = adapter.format(python=shlex.quote(sys.executable))
    ran = run(f"--impl={impl}", cases=picked(cases))
    assert ran.outcomes == dict.fromkeys(cases, "accepted"), ran.output
    assert files_here() - before == {Path("score.json")}


@pytest.mark.parametrize("variable", [{}, {MARK_VARIABLE: ""}])
def test_outside_a_run_nothing_is_written(variable):
    paths, before = [frozen_corpus().case(case).path for case in CANARIES], files_here()
    environment = {name: value for name, value in os.environ.items() if name != MARK_VARIABLE} | variable
    command = [sys.executable, "-Wignore", "mylib.py", " ".join(TRUSTED_PACKAGES), *paths]
    done = subprocess.run(command, env=environment, capture_output=True)
    assert (done.stderr, files_here()) == (b"", before)


def test_real_torch_runs_each_canary_unless_it_is_told_not_to():
    for case in map(frozen_corpus().case, CANARIES):
        assert case.data["torch"]["outcomes"] == {"plain": "accepted", "weights_only": "refused", "mmap": "accepted"}
