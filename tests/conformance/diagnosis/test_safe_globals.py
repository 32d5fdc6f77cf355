"""The line that `explain` offers for `weights_only=True`. It is run here on a stand-in for torch."""

import argparse
import ast
import functools
import json
import sys
from types import SimpleNamespace

import numpy as np
import pytest

from ptformat_conformance.cli.main import main
from ptformat_conformance.diagnosis.checking import check_quickly
from ptformat_conformance.diagnosis.survey import survey
from ptformat_conformance.diagnosis.weights_only import remedy
from ptformat_conformance.generator.model import Array, Call, Global, tensor
from tests.conformance.cli.values import dtensor, instance, zipped


def answer(value):
    found = survey(zipped({"value": value}))
    return remedy(found, check_quickly(found))


def allowed_by(line, monkeypatch):
    pairs = []
    monkeypatch.setitem(
        sys.modules, "torch", SimpleNamespace(serialization=SimpleNamespace(add_safe_globals=pairs.extend))
    )
    exec(line, {})
    return {name: allowed for allowed, name in pairs}


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_the_line_allows_what_the_file_names_and_the_classes_of_its_dtypes(monkeypatch):
    pytest.importorskip("numpy._core")  # The file is NumPy 2's, which 1.26.0 cannot load.
    value = [instance("argparse.Namespace", a=1), Array("int16", (1,), b"\0\0"), Global("builtins", "reduce")]
    allowed = allowed_by(answer(value)["line"], monkeypatch)
    assert {argparse.Namespace, np.ndarray, np.dtype, type(np.dtype("i2"))} < set(allowed.values())
    assert allowed["functools.reduce"] is functools.reduce


def test_a_dtensor_needs_only_an_import():
    assert answer(dtensor((2,), tensor((2,)), "Replicate"))["line"] == "import torch.distributed.tensor"


def test_a_file_that_loads_gets_no_advice():
    assert answer(tensor()) == {"line": None, "provisos": [], "no_line": None}


@pytest.mark.parametrize(
    ("value", "why"),
    [
        (Global('a"]]); print(1) #', "b"), "no ordinary name"),
        (Global("a", "b\r\x1b[2K"), "no ordinary name"),
        (Global("a", "$(b)"), "no ordinary name"),
        (Global("caf\u00e9", "b"), "no ordinary name"),
        (Global("venv.__main__", "main"), "no ordinary name"),
        (Call(Call(Global("builtins", "getattr"), (Global("a", "B"), "c\n"))), "no ordinary name"),
        (
            Call(Call(Global("builtins", "getattr"), (Global("torch.serialization", "os"), "system"))),
            "no ordinary name",
        ),
        (Global("posix", "system"), "any code"),
        (Global("builtins", "eval"), "any code"),
        (Call(Global("collections", "defaultdict"), entries={1: 2}), "fills no dict"),
        ([Global("a", "B"), 1 << 4000], "not the only obstacle"),
    ],
)
def test_no_line_is_offered_that_would_do_harm_or_no_good(value, why):
    found = answer(value)
    assert (found["line"], why in found["no_line"]) == (None, True)


def test_names_are_only_ever_text_and_the_line_is_printed_whole(tmp_path, capsys):
    path = tmp_path / "model.pt"
    path.write_bytes(zipped([Global("__main__", "Net"), *(Global("marker", f"Marker{n}") for n in range(30))]))
    main(["explain", str(path), "--json"])
    line = json.loads(capsys.readouterr().out)["weights_only"]["line"]
    code = ast.parse(line)
    for text in (node for node in ast.walk(code) if isinstance(node, ast.Constant)):
        text.value = ""
    assert ("marker:Marker29" in line, "arker" in ast.unparse(code)) == (True, False)
    main(["explain", str(path)])
    printed = capsys.readouterr().out
    assert line in printed.splitlines()
    assert "needs trust" in printed and "First define 'Net'" in printed
