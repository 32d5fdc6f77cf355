import hashlib
import json
import os
import shlex
import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import psutil
import pytest

from ptformat_conformance.model.corpus import frozen_corpus
from ptformat_conformance.plugin import entry

CASES = ("core/column", "core/dtype-float32", "core/dtype-int64", "core/dtype-int8")
PICKED = [f"conformance::{case}" for case in CASES]


@dataclass
class Ran:
    status: int
    output: str
    score: dict | None

    @property
    def outcomes(self):
        return {case: result["outcome"] for case, result in self.score["cases"].items()}

    @property
    def failures(self):
        return {case: outcome for case, outcome in self.outcomes.items() if outcome != "pass"}


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """`ptformat-conformance` in this process, in an empty folder, on a few cases unless `cases` says otherwise."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, cases=PICKED):
        score = tmp_path / "score.json"
        score.unlink(missing_ok=True)
        monkeypatch.setattr(sys, "argv", ["ptformat-conformance", *cases, "--score-json=score.json", *arguments])
        with mock.patch.dict(os.environ, COLUMNS="100"):
            status = entry.main()
        captured = capsys.readouterr()
        return Ran(status, captured.out + captured.err, json.loads(score.read_bytes()) if score.exists() else None)

    return run


@pytest.fixture
def fake(tmp_path):
    """The --impl option for fake.py. Afterwards, neither it nor anything that it started may be running."""
    table, answers = tmp_path / "the answers.json", {}
    for case in map(frozen_corpus().case, CASES):
        tensors = [{key: row[key] for key in ("name", "dtype", "shape", "data")} for row in case.expect["tensors"]]
        answers[hashlib.sha256(case.path.read_bytes()).hexdigest()] = case.id, tensors
    table.write_text(json.dumps(answers))

    def fake(*behaviours, way="cmd"):
        words = [sys.executable, "-S", "-E", str(Path(__file__).with_name("fake.py")), way, str(table), *behaviours]
        return f"--impl={way}:{shlex.join(words)}"

    yield fake
    assert psutil.wait_procs(using(table), timeout=5)[1] == []


def using(table):
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):  # Wine gives the second for a process that is just ending.
            found += [process] * (str(table) in process.cmdline())
    return found


def python(code, way):
    return f"--impl={way}:{shlex.join([sys.executable, '-S', '-c', code])}"
