"""`make install-test`: the suite as a user gets it, from a wheel and from a git URL, in a clean environment.

It needs a package registry, so `make test` does not collect it. The git URL installs what is committed.
"""

import json
import os
import subprocess
import sys
import tarfile
import tomllib
import zipfile

import pytest

from ptformat_conformance.model.corpus import frozen_corpus
from tests import PROJECT, withheld

LOADER = "import ptformat\n\ndef load(path):\n    return {k: t.numpy() for k, t in ptformat.load(path).items()}\n"
NEED_ZSTD = [f"bundles/distributed-{name}" for name in ("zstd", "zstd-cut", "unknown-transform")] + [
    f"bundles/distributed-with-a-chunk-in-zstd{end}"
    for end in ("", "-and-then-in-another-transform", "-under-another-transform")
]
WITHOUT_ZSTD = dict.fromkeys(NEED_ZSTD, "skipped") if sys.version_info < (3, 14) else {}
# A loader may refuse these, and the reference does.
WRONG_CRCS = dict.fromkeys(["zip/wrong-crc-storage", "zip/wrong-crc-pickle"], "skipped")
# These take most of the time, and use no library that the other tests do not.
WHOLE_CORPUS = ("judge/test_cheating_loaders.py", "judge/test_honesty_pays.py", "diagnosis/test_against_the_corpus.py")
OWN_OPTION = "def pytest_addoption(parser):\n    parser.addoption('--impl')\n"
OWN_TEST = """
import sys

def test_own(request):
    assert request.config.getoption("--impl") == "mine"
    assert not {"ptformat", "ptformat_conformance.plugin.run"} & set(sys.modules)
"""


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """The folder with the sdist, and the wheel that is made from it."""
    folder = tmp_path_factory.mktemp("built")
    subprocess.run([sys.executable, "-m", "build", "--outdir", folder, PROJECT], check=True, capture_output=True)
    return folder


@pytest.fixture(scope="module", params=["wheel", "git"])
def installed(request, built, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    requirement = next(built.glob("*.whl")) if request.param == "wheel" else f"git+{PROJECT.as_uri()}"
    subprocess.run([sys.executable, "-m", "venv", folder / "venv"], check=True)
    subprocess.run([folder / "venv/bin/pip", "install", "--quiet", "--no-compile", requirement], check=True)
    return folder / "venv/bin"


@pytest.fixture
def run(installed, tmp_path):
    def run(program, *arguments):
        environment = {
            name: value for name, value in os.environ.items() if not name.startswith(("PYTHONPATH", "PYTEST"))
        }
        command = [installed / program, *arguments]
        return subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)

    return run


def outcomes(path):
    return {identifier: case["outcome"] for identifier, case in json.loads(path.read_text())["cases"].items()}


def test_the_wheel_and_the_sdist_have_no_withheld_outcome(built):
    with zipfile.ZipFile(next(built.glob("*.whl"))) as wheel, tarfile.open(next(built.glob("*.tar.gz"))) as sdist:
        in_wheel = {name: wheel.read(name) for name in wheel.namelist()}
        in_sdist = {member.name: sdist.extractfile(member).read() for member in sdist if member.isfile()}
    for files in (in_wheel, in_sdist):
        assert any(name.endswith("results/torch.json") for name in files)
        assert withheld.leaks(files.items()) == []


def test_every_case_is_installed_and_the_reference_passes_it(run, tmp_path):
    done = run("pytest", "conformance", "--impl=reference", "--score-json=score.json")
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr
    assert outcomes(tmp_path / "score.json") == dict.fromkeys(frozen_corpus().ids, "pass") | WITHOUT_ZSTD | WRONG_CRCS


def test_a_loader_in_an_unrelated_folder_is_scored_and_last_failures_are_rerun(run, tmp_path):
    (tmp_path / "mylib.py").write_text(LOADER)
    assert run("pytest", "conformance", "--impl=mylib", "--profile=core", "--score-json=all.json").returncode == 1
    first = outcomes(tmp_path / "all.json")
    assert (first["core/transposed"], first["core/root-tensor"]) == ("pass", "refused")
    run("pytest", "conformance", "--impl=mylib", "--lf", "--score-json=again.json")
    assert outcomes(tmp_path / "again.json") == {case: got for case, got in first.items() if got != "pass"}


def test_other_pytest_runs_are_unaffected(run, tmp_path):
    (tmp_path / "conftest.py").write_text(OWN_OPTION)
    (tmp_path / "test_conformance.py").write_text(OWN_TEST)
    for arguments in ([], ["-k", "conformance"], ["test_conformance.py"]):
        done = run("pytest", "--impl=mine", *arguments)
        assert (done.returncode, "1 passed" in done.stdout) == (0, True), done.stdout + done.stderr


def test_a_folder_of_the_callers_own_is_not_taken_over(run, tmp_path):
    (tmp_path / "conformance").mkdir()
    (tmp_path / "conformance/test_mine.py").write_text("def test_mine():\n    assert True\n")
    assert "1 passed" in run("pytest", "conformance").stdout
    assert "ptformat-conformance" in run("pytest", "conformance", "--impl=reference").stderr
    (tmp_path / "pytest.ini").write_text("[pytest]\naddopts = --no-such-option\n")
    assert run("ptformat-conformance", "--impl=reference", "-k", "core/transposed").returncode == 0


def test_the_commands_find_their_data(run):
    file = frozen_corpus().case("core/every-second").path
    assert "view" in run("ptformat", "ls", file).stdout
    assert "tinygrad" in run("ptformat", "explain", "-v", file).stdout
    assert "core/every-second" in run("ptformat", "rule", "tensor.strides").stdout
    assert "gopickle" in run("pytest", "conformance", "--impl=bundled:nothing").stderr


def test_the_tests_pass_with_the_lowest_declared_version_of_each_dependency(tmp_path):
    declared = tomllib.loads((PROJECT / "pyproject.toml").read_text("utf-8"))["project"]["dependencies"]
    lowest = [requirement.replace(">=", "==") for requirement in declared]
    assert "numpy==1.26" in lowest and all("==" in requirement for requirement in lowest)
    subprocess.run([sys.executable, "-m", "venv", tmp_path], check=True)
    install = [
        tmp_path / "bin/pip",
        "install",
        "--quiet",
        "--editable",
        f"{PROJECT}[zstd]",
        "pytest-xdist",
        "markdown-it-py",
        "docutils",
        *lowest,
    ]
    subprocess.run(install, check=True)
    folders = [f"tests/{name}" for name in ("compatibility", "reference", "inspector", "conformance")]
    command = [tmp_path / "bin/pytest", "-q", "-n2", "--dist=worksteal", f"--basetemp={tmp_path / 'runs'}", *folders]
    command += ["-m", "not slow"]
    command += [f"--ignore=tests/conformance/{name}" for name in WHOLE_CORPUS]
    done = subprocess.run(command, cwd=PROJECT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-6000:] + done.stderr
