"""The code of "Write a loader" is scored as the page gives it."""

import contextlib
import re
import shlex
import sys
from collections import Counter

from ptformat_conformance.drivers import implementations
from ptformat_conformance.drivers.process import Caps
from ptformat_conformance.judge.outcomes import judge
from ptformat_conformance.model.corpus import frozen_corpus
from specification.rules import PROJECT

PAGE = (PROJECT / "docs" / "write-a-loader.md").read_text(encoding="utf-8")
STEPS = re.findall(r"^```python\n(.*?)^```$", PAGE, re.MULTILINE | re.DOTALL)
IMPL = re.search(r"--impl='(.*)'", PAGE)[1].replace("python", shlex.quote(sys.executable), 1)


def outcomes(step, folder, monkeypatch):
    (folder / "loader.py").write_text("\n\n".join(STEPS[:step]), encoding="utf-8")
    monkeypatch.chdir(folder)
    corpus = frozen_corpus()
    with contextlib.closing(implementations.start(IMPL, corpus, Caps(), {})) as loader:
        return {case.id: judge(case, loader, corpus.case).outcome for case in corpus.cases() if case.profile == "core"}


def test_the_first_step_refuses_everything(tmp_path, monkeypatch):
    assert {"refused"} <= set(outcomes(1, tmp_path, monkeypatch).values()) <= {"refused", "skipped"}


def test_without_strides_most_cases_pass_and_some_are_wrong(tmp_path, monkeypatch):
    found = outcomes(4, tmp_path, monkeypatch)
    assert found["core/transposed"] == "wrong"
    assert Counter(found.values())["pass"] > len(found) / 2


def test_the_finished_loader_passes_core(tmp_path, monkeypatch):
    found = outcomes(len(STEPS), tmp_path, monkeypatch)
    assert len(found) > 50
    assert {case: outcome for case, outcome in found.items() if outcome != "pass"} == {}
