"""Scoring as a user does it, in real processes, where operating systems differ most."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from ptformat_conformance.model.corpus import frozen_corpus

pytestmark = pytest.mark.slow

HARMED = "core/column"
CASES = [f"conformance::{case}" for case in (HARMED, "core/dtype-float32", "core/dtype-int8")]
# What redirected output is on Windows in the West.
NOT_UTF_8 = {} if os.name == "nt" else {"PYTHONIOENCODING": "cp1252"}
LOADER = """
import faulthandler, mmap, os, pathlib, subprocess, sys, time
import ptformat

def note(pid):
    with open("pids", "a") as file:
        print(pid, file=file)

def start_child():
    note(subprocess.Popen([sys.executable, "-S", "-c", "import time; time.sleep(120)"]).pid)

def load(path):
    if pathlib.Path(path).read_bytes() == pathlib.Path({harmed!r}).read_bytes():
        note(os.getpid())
        {harm}
    return ptformat.load(path)
"""
ADAPTER = """
import json, sys
import ptformat
from loader import load

for line in sys.stdin:
    request = json.loads(line)
    reply = {"protocol": 1} if request["op"] == "hello" else {"id": request["id"]}
    if request["op"] == "load":
        try:
            tensors = load(request["path"]).items()
            rows = [(name, str(t.dtype), list(t.shape), t.numpy().tobytes().hex()) for name, t in tensors]
            reply["tensors"] = [dict(zip(("name", "dtype", "shape", "data"), row)) for row in rows]
        except ptformat.FormatError as error:
            reply["refused"] = str(error)
    print(json.dumps(reply), flush=True)
"""
WAYS = {"python": "--impl=loader.py", "cmd": f'--impl=cmd:"{sys.executable}" "an adapter.py"'}


@pytest.fixture(autouse=True)
def temporary(tmp_path, monkeypatch):
    """As on Windows, where it lies under the user's name."""
    monkeypatch.chdir(tmp_path)
    folder = tmp_path / "Jos\xe9 \u91cd"
    folder.mkdir()
    for name in [name for name in os.environ if name.startswith("PYTEST_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("TMPDIR", str(folder))
    return folder


def start(*arguments, environment=None):
    command = [sys.executable, "-m", "pytest", "--score-json=score.json", *arguments]
    with open("output.txt", "wb") as output:
        streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
        return subprocess.Popen(command, env=os.environ | (environment or {}), **streams)


def score(*arguments, environment=None):
    status = start(*arguments, environment=environment).wait()
    output = Path("output.txt").read_bytes().decode("cp1252", "replace")
    print(output[-5000:])
    return status, json.loads(Path("score.json").read_bytes())["cases"], output


def write_loader(harm):
    Path("loader.py").write_text(LOADER.format(harmed=str(frozen_corpus().case(HARMED).path), harm=harm), "utf-8")
    Path("an adapter.py").write_text(ADAPTER, "utf-8")


def wait_for_the_child(runner):
    while runner.poll() is None and not (Path("pids").exists() and len(Path("pids").read_text().split()) == 2):
        time.sleep(0.1)


def survivors():
    def running(pid):
        try:
            return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    pids, deadline = [int(word) for word in Path("pids").read_text().split()], time.monotonic() + 10
    while (pids := list(filter(running, pids))) and time.monotonic() < deadline:
        time.sleep(0.1)
    return pids


def test_the_reference_passes_every_case_and_the_redirected_table_is_readable(temporary):
    status, cases, output = score("conformance", "--impl=reference", environment=NOT_UTF_8)
    wanted = {case: "skipped" if case.startswith("zip/wrong-crc") else "pass" for case in frozen_corpus().ids}
    assert {case: result["outcome"] for case, result in cases.items()} == wanted
    assert (status, "\\n" in output, "\\u2500" in output) == (0, False, False)
    lines = output.splitlines()
    head = next(at for at, line in enumerate(lines) if line.startswith("profile "))
    assert (set(lines[head + 1]), lines[head + 2].split()[-1]) == ({"-"}, "100%")
    assert list(temporary.iterdir()) == []


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize(
    ("harm", "option", "outcome", "words"),
    [
        (
            "start_child(); faulthandler._read_null()",
            "-q",
            "crash",
            "access violation" if os.name == "nt" else "SIGSEGV",
        ),
        ("start_child(); os._exit(7)", "-q", "crash", "it exited with status 7"),
        ("start_child(); kept = open(path); time.sleep(120)", "--case-timeout=5", "timeout", "no answer"),
        ("kept = b'x' * (600 << 20); time.sleep(120)", "--memory-limit=400", "crash", "more than 400 MiB"),
    ],
    ids=["bad-pointer", "exit", "hang", "flood"],
)
def test_a_bad_loader_fails_one_case_and_leaves_nothing_behind(temporary, way, harm, option, outcome, words):
    write_loader(harm)
    status, cases, _ = score(*CASES, WAYS[way], option)
    harmed = cases.pop(HARMED)
    assert (status, harmed["outcome"], [result["outcome"] for result in cases.values()]) == (1, outcome, ["pass"] * 2)
    assert words in harmed["detail"]
    assert (survivors(), list(temporary.iterdir())) == ([], [])


@pytest.mark.skipif(sys.platform == "darwin", reason="macOS does not say which resident pages are a file's")
def test_a_mapped_file_is_no_flood():
    with open("large", "wb") as file:
        file.truncate(300 << 20)
    write_loader(
        "f = open('large', 'rb'); m = mmap.mmap(f.fileno(), 0, access=mmap.ACCESS_READ); m[::4096]; time.sleep(1)"
    )
    assert score(*CASES, WAYS["python"], "--memory-limit=200", "--case-timeout=60")[0] == 0


def test_a_message_names_no_temporary_folder():
    write_loader("raise ValueError(f'{path} or {path!r}, \\u91cd')")
    detail = score(*CASES, WAYS["python"])[1][HARMED]["detail"]
    assert detail == "ValueError: model.pt or 'model.pt', \u91cd"


@pytest.mark.skipif(os.name != "nt", reason="elsewhere a run is ended by SIGTERM, which `make test` tries")
def test_a_killed_run_takes_its_loader_along():
    write_loader("start_child(); time.sleep(120)")
    with start(*CASES, WAYS["python"], "--case-timeout=120") as runner:
        wait_for_the_child(runner)
        runner.kill()
    assert survivors() == []


@pytest.mark.skipif(os.name == "nt", reason="SIGTERM cannot be caught there")
def test_a_terminated_parallel_run_takes_its_loaders_and_its_copies_along(temporary):
    write_loader("start_child(); time.sleep(120)")
    with start(*CASES, WAYS["python"], "--case-timeout=120", "-n2") as runner:
        wait_for_the_child(runner)
        runner.terminate()
    assert (survivors(), list(temporary.glob("ptformat-*"))) == ([], [])
