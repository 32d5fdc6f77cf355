"""What was stored under corpus 1 only warns about an outcome that a correction of the suite has changed."""

import json
from pathlib import Path

import pytest

from ptformat_conformance.cli.main import main

LOADERS = """
import os, ptformat

def rows(path):
    return {"/".join(map(str, row.path)): row.tensor for row in ptformat.listing(ptformat.load(path))}

def unfair(path):
    found = rows(path)
    if "ema/weight" in found:
        found["ema/weight"], found["model/weight"] = found["model/weight"], found["ema/weight"]
    return {name: tensor for name, tensor in found.items() if not name.startswith(("value/", "layers/"))}

def regressed(path):
    return {name: tensor for name, tensor in unfair(path).items() if name != "weight"}

class Unpicklable:
    def __reduce_ex__(self, protocol):
        raise TypeError("this does not pickle")

def undescribable(path):
    return Unpicklable()

class Lazy:
    shape = (1,)
    def numpy(self):
        raise ValueError("no such storage")

def lazy(path):
    return {"weight": Lazy()}

def by_name(path):
    if os.path.basename(path) != "pytorch_model.bin":
        raise ValueError("unknown format")
    return rows(path)
"""
CORRECTED = {"core/same-leaf-names": "wrong", "tensors/nested": "dropped", "core/list-of-tensors": "skipped"}


@pytest.fixture
def score(run, tmp_path):
    (tmp_path / "mylib.py").write_text(LOADERS)

    def score(function, *options, cases=(*CORRECTED, "core/one-tensor")):
        return run(f"--impl=mylib:{function}", *options, cases=[f"conformance::{case}" for case in cases])

    return score


@pytest.mark.parametrize(("corpus", "function", "status"), [(1, "unfair", 0), (1, "regressed", 1), (2, "unfair", 1)])
def test_known_failures(score, corpus, function, status):
    Path("known.txt").write_text(f"corpus {corpus}\ncore/list-of-tensors refused\n")
    ran = score(function, "--reach=dicts", "--known-failures=known.txt")
    assert (ran.status, ran.outcomes.items() >= CORRECTED.items()) == (status, True)
    assert ("warning: 3 cases added or judged anew since corpus 1" in ran.output) == (corpus == 1)


@pytest.mark.parametrize(("corpus", "function", "status"), [(1, "unfair", 0), (1, "regressed", 1), (2, "unfair", 1)])
def test_compare(score, corpus, function, status):
    new = score(function, "--reach=dicts").score
    cases = {case: {"outcome": "pass", "profile": "core", "verdict": "load"} for case in new["cases"]}
    Path("old.json").write_text(json.dumps(new | {"corpus": corpus, "cases": cases}))
    assert main(["compare", "old.json", "score.json", "--fail-if-worse"]) == status


def test_an_answer_that_the_worker_cannot_describe_is_no_refusal(score):
    ran = score("undescribable", "--level=values", cases=["core/one-tensor", "zip/record-too-short"])
    assert ran.outcomes == {"core/one-tensor": "skipped", "zip/record-too-short": "accepted"}
    assert "could not describe the answer: TypeError: this does not pickle" in ran.output


@pytest.mark.parametrize("level", ["tensors", "values"])
def test_a_lazy_loader_can_still_refuse(score, level):
    assert score("lazy", f"--level={level}", cases=["core/one-tensor"]).outcomes == {"core/one-tensor": "refused"}


def test_a_loader_can_ask_for_a_file_name(score):
    cases = ["core/one-tensor", "safety/key-climbs", "legacy/named-as-tar"]
    assert score("by_name", cases=cases).outcomes["core/one-tensor"] == "refused"
    ran = score("by_name", "--file-name=pytorch_model.bin", "--trace-adapter=trace.txt", cases=cases)
    assert ran.failures == {"legacy/named-as-tar": "skipped"}
    assert "unknown format" not in Path("trace.txt").read_text()
    assert score("by_name", "--file-name=../up.bin").status == pytest.ExitCode.USAGE_ERROR
