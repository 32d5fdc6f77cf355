"""What the tests of the chapters on tensors share: small files for the reference to read, and formulas to evaluate."""

import re
from functools import cache
from math import floor

import ptformat
from ptformat_conformance.generator.encoding import Encoding, Style
from ptformat_conformance.generator.files import content_of, lay_out
from ptformat_conformance.generator.model import Call, Global
from ptformat_conformance.generator.reductions import rebuild
from ptformat_conformance.model.corpus import frozen_corpus

NOTATION = str.maketrans(
    {"−": "-", "×": "*", "·": "*", "^": "**", "≤": "<=", "⌊": "floor(", "⌋": ")", "₀": "0", "₁": "1", "*": "", "`": ""}
)


def read(value, container="checkpoint"):
    return ptformat.load(content_of(lay_out(value, Style(Encoding(container)))[0]))


def refusal(value, container="checkpoint"):
    """The rule under which the reference refuses a file of this value, if it does."""
    try:
        read(value, container)
    except ptformat.FormatError as error:
        return error.rule
    return None


@cache
def real(case):
    """The value of a frozen case."""
    return ptformat.load(frozen_corpus().case(case).path)


def named(name):
    return Global(*name.rsplit(".", 1))


def call(name, *args, **fields):
    return Call(named(name), args, **fields)


def view(storage, offset, size, stride, flags=None):
    return rebuild("tensor_v2", storage, offset, size, stride, False, None, flags)


def elements(tensor):
    return tensor.numpy().tolist()


@cache
def python_for(formula):
    """A sum over the axes, written with `…`, is taken at rank 2."""
    formula = re.sub(r"… \+ |…, ", "", formula).replace("ᵣ₋₁", "₁").replace(" mod ", " % ")
    return formula.translate(NOTATION).strip()


def evaluate(formula, /, **names):
    return eval(python_for(formula), {"floor": floor, **names})
