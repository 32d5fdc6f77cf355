"""Driving the reference's pickle machine, and a sample of each type of value."""

import re
from collections import OrderedDict

from ptformat import Device, FormatError, Global, Limits, Record, Size, Storage
from ptformat.limits import Budget
from ptformat.pickle.calls import Calls
from ptformat.pickle.costs import MeteredCalls
from ptformat.pickle.machine import Machine
from ptformat.spans import Span
from ptformat.tensors.kinds import DenseTensor
from specification.rules import PROJECT

CALLS = Calls()
CLASS = Global("models", "Net")
CASES = PROJECT / "corpus" / "cases"


def storage():
    return Storage.of("float32", Span.of(bytes(8)))


SAMPLES = {
    "none": lambda: None,
    "bool": lambda: True,
    "int": lambda: 7,
    "float": lambda: 0.5,
    "complex": lambda: 2j,
    "text": lambda: "é".upper() + "a",
    "bytes": lambda: b"a",
    "bytearray": bytearray,
    "tuple": lambda: (7,),
    "list": lambda: [7],
    "dict": lambda: {"a": 7},
    "ordered dict": lambda: OrderedDict(a=7),
    "set": set,
    "frozenset": frozenset,
    "global": lambda: Global("models", "Net"),
    "inert object": lambda: Record(CLASS),
    "size": lambda: Size((7,)),
    "device": lambda: Device("cpu"),
    "storage": storage,
    "tensor": lambda: DenseTensor("float32", (2,), (1,), storage=storage()),
}
TYPE_NAMES = {type(make()): name for name, make in SAMPLES.items()}


def machine(data):
    return Machine(Span.of(data), MeteredCalls(Budget(Limits()), persistent=lambda key: ("persistent", key)))


def value_of(data):
    """Of these instructions and a STOP."""
    return machine(data + b".").run()[0]


def broken_rule(function, *args):
    try:
        function(*args)
    except FormatError as error:
        return error.rule
    return None


def named(full_name):
    return Global(*full_name.rsplit(".", 1))


def call(full_name, *args):
    return CALLS.call(named(full_name), args)


def types_in(text):
    """The types of value that a phrase lists, as in "a list, a tuple or a size"."""
    return {re.sub(r"^an? ", "", word) for word in re.split(r", | or | and | nor ", text)}


def types_that(holds):
    return {name for name, make in SAMPLES.items() if holds(make())}


def rule_in(text):
    return re.search(r"\{rule\}`(.*?)`", text)[1]
