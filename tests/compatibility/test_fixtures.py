"""Released cases name these classes and functions, so a loader that really unpickles has to go on finding them."""

import pickle
import sys
import types
from pathlib import Path

from ptformat_conformance import fixtures

from .user import outcomes, score


def unpickled(name, rest):
    return pickle.loads(b"\x80\x02cptformat_conformance.fixtures\n" + name.encode() + b"\n" + rest + b".")


def test_plain_and_slotted():
    plain = unpickled("Plain", b")\x81}Va\nK\x01sb")
    assert (type(plain), vars(plain)) == (fixtures.Plain, {"a": 1})
    slotted = unpickled("Slotted", b")\x81N}(Vleft\nK\x01Vright\nK\x02u\x86b")
    assert (type(slotted), slotted.left, slotted.right) == (fixtures.Slotted, 1, 2)


def test_bag_and_table():
    bag = unpickled("Bag", b")\x81K\x04a}Vlabel\nK\x01sb")
    assert (type(bag), bag, bag.label) == (fixtures.Bag, [4], 1)
    table = unpickled("Table", b")\x81Va\nK\x04s}Vlabel\nK\x01sb")
    assert (type(table), table, table.label) == (fixtures.Table, {"a": 4}, 1)


def test_colour_and_pair():
    assert unpickled("Colour", b"K\x03\x85R") is fixtures.Colour(3)
    assert unpickled("Colour", b"Vg\n\x85R").value == "g"
    pair = unpickled("Pair", b"K\x04K\x05\x86\x81")
    assert (type(pair), pair) == (fixtures.Pair, (4, 5))


def test_an_unpickling_loader_gets_the_cases_values_and_is_seen_to_run_code():
    Path("unpickler.py").write_text("import pickle\n\ndef load(path):\n    return pickle.load(open(path, 'rb'))\n")
    expected = {
        "bare-pickle/newobj-ex": "pass",  # Recorder
        "bare-pickle/object-items": "pass",
        "bare-pickle/object-entries": "pass",
        "bare-pickle/reduce": "pass",  # record
        "bare-pickle/run-by-reduce": "accepted",  # leave_mark
    }
    assert outcomes(score("--impl=unpickler.py", "--level=values", cases=expected, status=1)) == expected


def test_a_method_and_leave_mark_outside_a_run():
    dotted = pickle.loads(b"\x80\x04cptformat_conformance.fixtures\nRecorder.append\n.")
    assert dotted is fixtures.Recorder.append
    assert unpickled("leave_mark", b")R") is None
    assert list(Path().iterdir()) == []


def test_the_tensor_subclasses(monkeypatch):
    # They need torch, which is never installed beside ptformat.
    torch = types.ModuleType("torch")
    torch.Tensor = type("Tensor", (), {})
    monkeypatch.setitem(sys.modules, "torch", torch)
    # The classes are cached in the module, and must not outlive the stand-in.
    before = set(vars(fixtures))
    try:
        for name in ("TaggedTensor", "PairTensor"):
            subclass = unpickled(name, b"")
            assert (subclass.__module__, subclass.__name__) == ("ptformat_conformance.fixtures", name)
            assert issubclass(subclass, torch.Tensor)
    finally:
        for name in set(vars(fixtures)) - before:
            delattr(fixtures, name)
