"""What the worker says of a live value depends on the value, and not on the release of Python or NumPy."""

import enum
from fractions import Fraction

import numpy as np
import pytest

import ptformat
from ptformat_conformance.drivers.python_worker.describe import describe
from ptformat_conformance.drivers.python_worker.harvest import harvest
from ptformat_conformance.fixtures import Colour
from ptformat_conformance.model.corpus import frozen_corpus


def expected(case):
    return dict(frozen_corpus().case(case).expect["value"]["entries"])["value"]


def test_an_enum_is_its_class_and_its_value(monkeypatch):
    monkeypatch.setattr(enum.Enum, "__reduce_ex__", lambda self, _: (getattr, (type(self), self.name)))  # As 3.11.2.
    assert describe([Colour.RED, Colour.GREEN]) == expected("objects/beside-enum")


def test_a_fraction_is_two_integers(monkeypatch):
    monkeypatch.setattr(Fraction, "__reduce__", lambda self: (Fraction, (str(self),)))  # As 3.9.
    assert describe(Fraction(-2, 7)) == expected("objects/beside-fraction")


@pytest.mark.parametrize("module", ["numpy.core.multiarray", "numpy._core.multiarray"])
def test_an_array_of_text_is_the_same_in_numpy_1_and_2(monkeypatch, module):
    array = np.array(["cat", "ox"])
    monkeypatch.setattr(array.__reduce__()[0], "__module__", module)
    assert describe(array) == expected("objects/numpy-text")


def test_a_global_is_named_without_an_import():
    made_up = type("Net", (), {"__module__": "no.such.module"})
    assert describe(made_up) == {"type": "global", "module": "no.such.module", "name": "Net"}
    assert describe(...) == {"type": "global", "module": "builtins", "name": "Ellipsis"}


def test_a_cycle_through_a_record_of_the_reference_gives_no_more_names():
    root = ptformat.load(frozen_corpus().case("core/two-views").path)
    names = list(root)
    root["owner"] = ptformat.Record(ptformat.Global("train", "Owner"), (root,))
    assert [tensor["name"] for tensor in harvest(root)] == names
