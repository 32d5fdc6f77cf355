"""Python loaders with no glue, each in a real worker."""

import textwrap
from pathlib import Path

import pytest

from ptformat_conformance.model.corpus import frozen_corpus

AS_ARRAYS = """
import os, signal, time
import numpy as np
import ptformat

def arrays(path, read=lambda tensor: np.array(tensor.numpy())):
    def convert(value):
        if isinstance(value, dict):
            return {key: convert(item) for key, item in value.items()}
        if isinstance(value, (list, tuple)):
            return [convert(item) for item in value]
        return read(value) if isinstance(value, ptformat.Tensor) else value
    return convert(ptformat.load(path))
"""


@pytest.fixture
def score(run):
    def score(source, *arguments, impl="mylib", cases=()):
        Path("mylib.py").write_text(AS_ARRAYS + textwrap.dedent(source))
        return run(f"--impl={impl}", *arguments, cases=cases)

    return score


@pytest.mark.slow
def test_a_loader_that_refuses_everything_scores_zero(score):
    ran = score("def load(path): raise ValueError('no')", "-k", "conformance")  # Or the self-test would stop it.
    assert set(ran.outcomes.values()) == {"refused", "skipped"}
    assert (ran.score["total"]["passed"], ran.status, len(ran.score["cases"])) == (0, 1, len(frozen_corpus().ids))


def test_a_loader_that_ignores_strides_is_wrong_where_strides_matter_and_only_there(score):
    source = """
    def ignoring_strides(tensor):
        flat = np.frombuffer(tensor.storage.read(), tensor.numpy().dtype)[tensor.offset:]
        return np.resize(flat, tensor.shape)
    def load(path): return arrays(path, ignoring_strides)
    """
    ran = score(source, "--profile=core", "-v")
    wrong = {identifier for identifier, outcome in ran.outcomes.items() if outcome != "pass"}
    assert {ran.outcomes[identifier] for identifier in wrong} == {"wrong"}
    assert {"core/transposed", "core/every-second", "core/channels-last"} <= wrong
    assert [identifier for identifier in wrong if "strides" not in frozen_corpus().case(identifier).data["tags"]] == []
    report = " ".join(ran.output.split())
    assert "tensor 'view': element [0, 1]: wanted 4.5, got 2.5" in report
    assert "tensor.strides: A loader MUST" in report
    assert str(frozen_corpus().case("core/transposed").path) in report
    assert ran.score["partial"]


@pytest.mark.slow
def test_death_a_hang_a_flood_and_chatter_cost_one_case_each(score):
    source = """
    def load(path):
        print("chatter"); os.write(1, b'{"id": 1, "tensors": []}\\n')
        value = arrays(path)
        dtype = value["value"].dtype.name if "value" in value else ""
        if dtype == "int8": os.kill(os.getpid(), signal.SIGSEGV)
        if dtype == "int16": time.sleep(600)
        if dtype == "int32": raise SystemExit(0)
        if dtype == "int64":
            hoard = []
            while True: hoard.append(b"x" * 50_000_000); time.sleep(0.01)
        return value
    """
    ran = score(source, "-k", "core/dtype-", "--case-timeout=4", "--memory-limit=250")
    failed = {name.removeprefix("core/dtype-"): got for name, got in ran.outcomes.items() if got != "pass"}
    assert failed == {"int8": "crash", "int16": "timeout", "int32": "crash", "int64": "crash"}
    assert len(ran.score["cases"]) == 10


@pytest.mark.parametrize("impl", ["mylib:arrays", "mylib.py:arrays"])
def test_a_function_or_a_file_can_be_named(score, impl):
    ran = score("", impl=impl, cases=["conformance::core/adam-checkpoint"])
    assert (ran.outcomes, ran.status) == ({"core/adam-checkpoint": "pass"}, 0)
    assert "arrays() in" in ran.output


def test_a_loader_that_cannot_be_imported_gives_one_error(run):
    ran = run("--impl=nosuchlib")
    assert ran.status == pytest.ExitCode.USAGE_ERROR
    assert "No module named 'nosuchlib'" in ran.output
    assert len(ran.output.strip().splitlines()) <= 2
