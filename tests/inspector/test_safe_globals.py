"""The line that `explain` offers for `weights_only=True`. It is run here on a stand-in for torch."""

import argparse
import json
import sys
from types import SimpleNamespace

import numpy as np
import pytest

from ptformat_conformance.generator.model import Array, Call, Global, tensor
from ptformat_inspector.checking import check_quickly
from ptformat_inspector.cli.main import main
from ptformat_inspector.tolerant_reading import read_tolerantly
from ptformat_inspector.weights_only import remedy
from tests.inspector.values import dtensor, instance, zipped


def answer(value):
    found = read_tolerantly(zipped({"value": value}))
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
    value = [instance("argparse.Namespace", a=1), Array("int16", (1,), b"\0\0"), Global("builtins", "range")]
    allowed = allowed_by(answer(value)["line"], monkeypatch)
    assert {argparse.Namespace, np.ndarray, np.dtype, type(np.dtype("i2"))} < set(allowed.values())
    assert allowed["builtins.range"] is range


def test_a_dtensor_needs_only_an_import():
    assert answer(dtensor((2,), tensor((2,)), "Replicate"))["line"] == "import torch.distributed.tensor"


def test_a_file_that_loads_gets_no_advice():
    assert answer(tensor()) == {"line": None, "provisos": [], "no_line": None}


@pytest.mark.parametrize(
    ("value", "why"),
    [
        (Global('a"]]); print(1) #', "b"), "not known to be plain data"),
        (Global("cProfile", "run"), "not known to be plain data"),
        (Global("_io", "FileIO"), "not known to be plain data"),
        (Global("builtins", "getattr"), "not known to be plain data"),
        ([Global("argparse", "Namespace"), Global("__main__", "Net")], "'__main__.Net', which is not known"),
        (Call(Global("numpy", "ndarray"), ((1,), "O", b"12345678")), "more than arrays of numbers"),
        (Global("torch._utils", "_rebuild_mlc_tensor"), "does not take"),
        (Call(Global("collections", "defaultdict"), entries={1: 2}), "cannot fill a subclass of dict"),
        (Call(Global("collections", "deque"), items=[1]), "only to lists"),
        ([Global("argparse", "Namespace"), 1 << 4000], "not the only obstacle"),
    ],
)
def test_no_line_is_offered_that_could_do_harm_or_no_good(value, why):
    found = answer(value)
    assert (found["line"], why in found["no_line"]) == (None, True)


def test_the_line_is_printed_whole_and_any_other_name_leads_to_convert(tmp_path, capsys):
    path = tmp_path / "model.pt"
    path.write_bytes(zipped([Global("datetime", name) for name in ("date", "time", "datetime", "timedelta")]))
    main(["explain", str(path), "--json"])
    line = json.loads(capsys.readouterr().out)["weights_only"]["line"]
    main(["explain", str(path)])
    assert any(each.startswith(f"{line}; checkpoint = torch.load(") for each in capsys.readouterr().out.splitlines())
    path.write_bytes(zipped({"w": tensor(), "f": Global("cProfile", "run")}))
    main(["explain", str(path)])
    printed = " ".join(capsys.readouterr().out.split())
    assert "ptformat convert" in printed and "add_safe_globals(" not in printed
