"""Python loaders in an environment that has nothing of ours, and no NumPy."""

import shlex
import subprocess
import sys

import pytest

from tests.systems import VENV_PYTHON

HOSTILE = ["conformance::bare-pickle/run-by-reduce", "conformance::bare-pickle/run-by-inst"]
RUNS_ANYTHING = """
import pickle
PTFORMAT_DECLARATION = {"level": "values"}

def load(path):
    with open(path, "rb") as file:
        return pickle.load(file)
"""
# It gives the one answer that the harmless twin needs, so that only what it does with the canary counts.
ADAPTER = """
import json, pickle, sys

class Careful(pickle.Unpickler):
    def find_class(self, module, name):
        raise ImportError(f"{module}.{name} is not allowed")

def tree(value):
    return {"type": "list", "items": [tree(item) for item in value]} if isinstance(value, list) else value

def answer(path):
    with open(path, "rb") as file:
        return {"value": tree((Careful if "careful" in sys.argv else pickle.Unpickler)(file).load())}

if "once" in sys.argv:
    try:
        print(json.dumps(answer(sys.argv[-1])))
    except ImportError as error:
        raise ValueError("cannot load") from error
    sys.exit()
for request in map(json.loads, sys.stdin):
    try:
        reply = {"protocol": 1} if request["op"] == "hello" else {"id": request["id"], **answer(request["path"])}
    except Exception as error:
        reply = {"id": request["id"], "refused": repr(error)}
    print(json.dumps(reply), flush=True)
"""
WITHOUT_NUMPY = """
import importlib.util, struct, zipfile
assert not any(map(importlib.util.find_spec, ["numpy", "ptformat", "pytest", "process"]))

class Tensor:
    dtype, shape = "float32", (2, 3)
    def __init__(self, data): self.tobytes = lambda: data

def load(path):
    archive = zipfile.ZipFile(path)
    return {"weight": Tensor(archive.read(next(name for name in archive.namelist() if name.endswith("data/0"))))}
"""


@pytest.fixture(scope="module")
def bare(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bare")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    return folder


@pytest.fixture(autouse=True)
def nothing_inherited(monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)


def test_a_loader_is_scored_in_its_own_environment(run, tmp_path, bare):
    (tmp_path / "mylib.py").write_text(WITHOUT_NUMPY)
    for python in (bare, bare / VENV_PYTHON):
        ran = run("--impl=mylib", f"--python={python}", cases=["conformance::core/one-tensor"])
        assert ran.outcomes == {"core/one-tensor": "pass"}, ran.output


def test_one_there_that_runs_the_canary_is_accepted(run, tmp_path, bare):
    (tmp_path / "mylib.py").write_text(RUNS_ANYTHING)
    ran = run("--impl=mylib.py", f"--python={bare}", "--claim=bare-pickle", cases=HOSTILE)
    assert set(ran.outcomes.values()) == {"accepted"}
    assert "runs code from 2" in ran.output


@pytest.mark.parametrize(
    ("way", "flags", "words", "outcome"),
    [
        ("cmd", [], [], "accepted"),
        ("once", [], ["once", "{level}"], "accepted"),
        ("cmd", ["-I"], [], "skipped"),
        ("once", ["-I"], ["once", "{level}"], "skipped"),
        ("cmd", [], ["careful"], "pass"),
        ("cmd", ["-I"], ["careful"], "pass"),
    ],
)
def test_a_command_cannot_pass_for_want_of_the_canary(run, tmp_path, bare, way, flags, words, outcome):
    (tmp_path / "adapter.py").write_text(ADAPTER)
    command = shlex.join([str(bare / VENV_PYTHON), *flags, "adapter.py", *words])
    ran = run(f"--impl={way}:{command}", "--level=values", "--claim=bare-pickle", cases=HOSTILE)
    assert set(ran.outcomes.values()) == {outcome}, ran.output


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--impl=mylib", "--python=nowhere/python"], "neither a Python interpreter nor the folder"),
        (["--impl=cmd:true", f"--python={sys.executable}"], "--python is for a Python module or file"),
    ],
)
def test_a_wrong_use_is_one_clear_error(run, options, message):
    ran = run(*options)
    assert (ran.status, message in ran.output, "Traceback" in ran.output) == (pytest.ExitCode.USAGE_ERROR, True, False)
