"""Python loaders whose answers are hard to get at: undescribable, lazy, or chosen by the file's name."""

from pathlib import Path

import pytest

LOADERS = """
import os, ptformat

def rows(path):
    return {"/".join(map(str, row.path)): row.tensor for row in ptformat.listing(ptformat.load(path))}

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


@pytest.fixture
def score(run, tmp_path):
    (tmp_path / "mylib.py").write_text(LOADERS)

    def score(function, *options, cases=("core/one-tensor",)):
        return run(f"--impl=mylib:{function}", *options, cases=[f"conformance::{case}" for case in cases])

    return score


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
