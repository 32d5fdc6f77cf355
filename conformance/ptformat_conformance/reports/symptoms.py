"""What went wrong in a failure, read from its detail, and the rules that this points to."""

import re
from typing import NamedTuple

from ptformat_conformance.judge.outcomes import RAN
from ptformat_conformance.model import messages
from ptformat_conformance.model.dtypes import DTYPES, QUANTIZED, STORAGE_CLASSES

# A failure of these kinds comes with the loader's own message. The detail of any other is the judge's.
SPOKEN = ("refused", "crash", "timeout")


class Symptom(NamedTuple):
    words: str
    rules: tuple[str, ...] = ()
    telling: bool = False
    """Whether it is a cause by itself. Wrong elements, say, have many."""
    not_rules: tuple[str, ...] = ()
    """Rules, or the beginnings of their ids, whose breach would look different."""


def _vague(words: str, rules: str = "", not_rules: str = "") -> Symptom:
    return Symptom(words, tuple(rules.split()), False, tuple(not_rules.split()))


def _telling(words: str, rule: str) -> Symptom:
    return Symptom(words, (rule,), True)


def _wanted(fact: str, rule: str) -> tuple[str, Symptom]:
    return f": {fact}: wanted", _telling(f"{fact}: wanted ..., got ...", rule)


_NOT_CONTENT = "tensor.shape tensor.parameter name. value."
# How the judge shows a value of each kind.
_VALUES = {
    r"-?(\d+|0x[^,]*)[, ]": _vague("a wrong integer", "pickle.integer"),
    r"-?(\d|inf|nan)": _vague("a wrong float", "pickle.float"),
    r"complex": _vague("a wrong complex number", "value.standard pickle.float"),
    r"True|False|None": _vague("a wrong constant", "pickle.opcodes pickle.integer"),
    r"['\"]": _vague("wrong text", "pickle.text"),
    r"b['\"]|bytearray": _vague("wrong bytes", "pickle.bytes value.standard"),
    r"device|a size": _vague("a wrong device or size", "value.device"),
    r"global": _vague("a wrong global", "pickle.global"),
    r"a record": _vague("something else for an inert object", "value.record"),
    r"a numpy": _vague("something else for a NumPy value", "numpy.values"),
    r"an ordered_dict": _vague("something else for an OrderedDict", "value.ordered-dict"),
    r"a (list|tuple|dict|set|frozenset)": _vague("another kind of container", "pickle.containers"),
}
# The first of these that is found in the judge's detail.
_SYMPTOMS = [
    (re.compile(pattern), found)
    for pattern, found in (
        (f"^{RAN}", _vague(RAN, "safety.inert")),
        ("wrote no file", Symptom("no file is written", telling=True)),
        ("wanted a tensor, got a numpy_array", Symptom("a NumPy array is written for a tensor", telling=True)),
        (": shape: wanted", _vague("a wrong shape", "tensor.shape")),
        # Strides do not move a tensor's first element, and its offset does.
        (r": element \[[0, ]*\]", _vague("wrong elements", not_rules=f"tensor.strides {_NOT_CONTENT}")),
        (r": element \[", _vague("wrong elements", not_rules=f"tensor.offset {_NOT_CONTENT}")),
        (": content: ", _vague("wrong elements", not_rules=_NOT_CONTENT)),
        ("spells another tensor's path", _telling("a tensor is returned under another tensor's path", "name.path")),
        ("under the name", _vague("a tensor is returned under another name", "name.keys name.path pickle.text")),
        ("returned twice", _telling("a tensor is returned twice", "name.path")),
        ("matches nothing in the file", _vague("a tensor that is not in the file")),
        (": it has no data", _vague("a tensor has no data")),
        (": it has data", _vague("a tensor has invented data", "meta.content")),
        ("this storage", _telling("storages are not shared as in the file", "storage.sharing")),
        ("this object", _telling("objects are not shared as in the file", "value.sharing")),
        ("in another order", _telling("the entries of a dict are in another order", "pickle.containers")),
        _wanted("device", "storage.location"),
        _wanted("parameter", "tensor.parameter"),
        _wanted("requires_grad", "tensor.content"),
        _wanted("conj", "tensor.flags"),
        _wanted("neg", "tensor.flags"),
        _wanted("offset", "tensor.offset"),
        _wanted("strides", "tensor.strides"),
        (r": wanted \d+ items", _vague("a wrong number of items", "pickle.containers")),
        *((f": (wanted|the key) ({shown})", found) for shown, found in _VALUES.items()),
        (": this entry is missing", _vague("an entry is missing", "pickle.containers")),
        (" is missing", _vague("a tensor is missing", not_rules="tensor.strides tensor.offset tensor.content")),
    )
]
_PLACE = re.compile(r" \((record|byte) .*")
_DTYPE = re.compile(r": dtype: wanted (\w+)")
# What a loader's own message may speak of.
_HINTS = {
    rule: re.compile(words, re.IGNORECASE)
    for rule, words in {
        "checkpoint.byteorder": r"byte ?order|endian",
        "container.content": r"extension",
        "dtype.untyped": r"_rebuild_tensor_v3|untyped",
        "numpy.values": r"numpy\._?core\W+multiarray",
        "pickle.memo": r"\bmemo\b",
        "pickle.opcodes": r"op-?code|protocol",
        "pickle.text": r"utf-?8|unicode",
        "quantized.content": r"qtensor|quantiz|qu?int\d",
        "sparse.content": r"sparse",
        "storage.class": r"(?<!Untyped)(?-i:(?<=[a-z\d])Storage)\b",
        "storage.location": r"\b(cuda|device|location)\b",
        "tensor.parameter": r"_rebuild_parameter",
        "tensor.strides": r"stride|contiguous",
        "tensor.subclass": r"_rebuild_from_type|subclass",
        "value.device": r"\bdevice\b",
        "value.record": r"\b(class|global)\b",
        "zip.crc": r"\bcrc",
        "zip.deflate": r"compress|(de|in)flate",
        "zip.zip64": r"zip64",
    }.items()
}


def named_rule(outcome: str, detail: str) -> str | None:
    """The rule that the judge of a writer's file puts first. In a score file, that may be any word."""
    is_named = outcome == "invalid" or (outcome == "wrong" and detail.startswith("writer."))
    return detail.partition(": ")[0] if is_named else None


def symptom(outcome: str, detail: str) -> Symptom:
    """A detail may be cut short or absent, as in a published row."""
    line = detail.strip().partition("\n")[0]
    if outcome in SPOKEN:
        return Symptom(line, tuple(rule for rule, words in _HINTS.items() if words.search(line)))
    if rule := named_rule(outcome, detail):
        words = _PLACE.sub("", line.removeprefix(f"{rule}: "))
        # A writer that makes up storage classes has one bug, and not one for each.
        return Symptom(messages.pattern(words, None if "storage class" in words else ()), telling=True)
    if wanted := _DTYPE.search(line):
        return _telling("dtype: wanted ..., got ...", dtype_rule(wanted[1]))
    return next((found for pattern, found in _SYMPTOMS if pattern.search(line)), Symptom(""))


def dtype_rule(dtype: str) -> str:
    if dtype in QUANTIZED:
        return "quantized.content"
    return "dtype.untyped" if dtype in DTYPES and dtype not in STORAGE_CLASSES else "dtype.classic"
