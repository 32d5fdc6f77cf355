"""Each conversion accepts the data model that it names, and nothing that loses data."""

from collections import OrderedDict

import numpy as np
import pytest

from ptformat_conformance import fixtures
from ptformat_conformance.drivers.python_worker.describe import describe
from ptformat_conformance.judge.values import match_values
from ptformat_conformance.model.conversions import CONVERSIONS


def name(text):
    module, _, attribute = text.rpartition(".")
    return {"type": "global", "module": module, "name": attribute}


def call(text, *args, **rest):
    nodes = [argument if isinstance(argument, dict) else describe(argument) for argument in args]
    return {"type": "record", "callable": name(text), "args": nodes, **rest}


def outcome(wanted, got, *conversions):
    assert set(conversions) <= set(CONVERSIONS)
    mismatch = match_values(describe(wanted), got, conversions)
    return mismatch.outcome if mismatch else "pass"


SHARED = [1]

TABLE = fixtures.Table(a=1)
TABLE.b = 2

ALLOWED = [
    ("entries-as-attributes", TABLE, call("ptformat_conformance.fixtures.Table", state=describe({"a": 1, "b": 2}))),
    ("tuples-as-lists", (1, (2,)), describe([1, [2]])),
    ("sets-as-lists", {1, 2}, describe([2, 1])),
    ("frozensets-as-sets", frozenset({1, 2}), describe({1, 2})),
    ("bytearrays-as-bytes", bytearray(b"ab"), describe(b"ab")),
    ("plain-dicts", OrderedDict(a=1), describe({"a": 1})),
    ("unordered-dicts", {"b": 1, "a": 2}, describe({"a": 2, "b": 1})),
    ("copies", [SHARED, SHARED], describe([[1], [1]])),
    ("one-number-type", [3.0, 2**60, 0.0], describe([3, 2.0**60, 0])),
    ("one-number-type", {2.0: "key"}, describe({2: "key"})),
    ("unevaluated-calls", b"\xff", call("_codecs.encode", "\xff", "latin1")),
    ("unevaluated-calls", b"", call("__builtin__.bytes")),
    ("unevaluated-calls", bytearray(b"a"), call("__builtin__.bytearray", call("_codecs.encode", "a", "latin1"))),
    ("unevaluated-calls", {1, 2}, call("__builtin__.set", [2, 1])),
    ("unevaluated-calls", 1 + 2.5j, call("builtins.complex", 1, 2.5)),
    ("unevaluated-calls", OrderedDict(a=1), call("collections.OrderedDict", [["a", 1]])),
    ("unevaluated-calls", range(1, 5, 2), call("__builtin__.xrange", 1, 5, 2)),
    (
        "unevaluated-calls",
        fixtures.Plain(),
        call("copy_reg._reconstructor", describe(fixtures.Plain), name("__builtin__.object"), None),
    ),
    (
        "unevaluated-calls",
        fixtures.Bag([4]),
        call("copy_reg._reconstructor", describe(fixtures.Bag), name("__builtin__.list"), [4]),
    ),
    (
        "unevaluated-calls",
        fixtures.Pair(1, 2),
        call("copyreg.__newobj__", describe(fixtures.Pair), 1, 2),
    ),
]


@pytest.mark.parametrize(("conversion", "wanted", "got"), ALLOWED)
def test_an_answer_passes_only_with_its_conversion(conversion, wanted, got):
    assert outcome(wanted, got) == "wrong"
    assert outcome(wanted, got, conversion) == "pass"


@pytest.mark.parametrize(
    ("wanted", "got"),
    [
        (2**53 + 1, describe(2.0**53)),
        (-(2**40), describe(280375465082880)),
        (TABLE, call("ptformat_conformance.fixtures.Table", state=describe({"b": 2}))),
        ("é", "e"),
        (-0.0, describe(0)),
        (0.5, describe(0)),
        (True, describe(1)),
        (frozenset({1, 2}), describe({1})),
        ({1: "a"}, describe({"1": "a"})),
        (b"\xc3\xa9", call("_codecs.encode", "\xc3\xa9", "utf-8")),
        (b"a", call("_codecs.encode", "b", "latin1")),
        ({1, 2}, call("builtins.set", [1])),
        ({1}, call("builtins.set", [1], state=5)),
        (OrderedDict(a=1), call("collections.OrderedDict")),
        (fixtures.Plain(a=1), call("ptformat_conformance.fixtures.Plain")),
        ([fixtures.Plain(a=1), 2], describe([{"a": 1}, 3])),
    ],
)
def test_no_conversion_hides_a_loss(wanted, got):
    assert outcome(wanted, got, *CONVERSIONS) == "wrong"


def test_an_object_in_another_form_is_skipped_and_never_passes():
    assert outcome([fixtures.Plain(a=1)], describe([{"a": 1}])) == "wrong"
    assert outcome([fixtures.Plain(a=1)], describe([{"a": 1}]), "native-objects") == "skipped"
    assert outcome([fixtures.Plain(a=1)], describe([fixtures.Plain(a=1)]), "native-objects") == "pass"


@pytest.mark.parametrize(
    ("conversion", "wanted", "got"),
    [
        ("native-objects", fixtures.Recorder.append, name("ptformat_conformance.fixtures.Recorder.append")),
        ("latin1-strings", "é", "Ã©"),
        ("latin1-strings", b"\xff", "ÿ"),
        ("unevaluated-calls", np.arange(2), call("numpy._core.multiarray._reconstruct")),
    ],
)
def test_what_cannot_be_compared_is_skipped(conversion, wanted, got):
    assert outcome(wanted, got) == "wrong"
    assert outcome(wanted, got, conversion) == "skipped"


def test_keys_that_stand_in_for_tuples_may_have_ids():
    def entry(number):
        return [{"type": "list", "id": number, "items": [number]}, number]

    got = {"type": "dict", "entries": [entry(2), entry(1)]}
    assert outcome({(1,): 1, (2,): 2}, got, "tuples-as-lists", "unordered-dicts") == "pass"


def test_a_key_that_holds_itself_is_wrong():
    key = {"type": "list", "id": 0, "items": [{"type": "ref", "id": 0}] * 2}
    assert outcome({(1,): 1}, {"type": "dict", "entries": [[key, 1]]}, "tuples-as-lists") == "wrong"
