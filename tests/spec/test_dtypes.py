"""What `dtypes.md` says beside its generated tables."""

import re

import ml_dtypes
import numpy as np

from ptformat.tensors.dtypes import DTYPES, STORAGE_CLASSES
from ptformat_conformance.generator.model import Global, Storage
from ptformat_conformance.generator.reductions import rebuild
from ptformat_conformance.model.corpus import frozen_corpus
from ptformat_inspector.spec_data import facts
from tests.spec.tensor_files import elements, evaluate, read, refusal, view

LAYOUTS = {row["name"]: row["float"] for row in facts("dtypes")["dtypes"] if row["float"]}


def untyped(data, dtype, length):
    return rebuild("tensor_v3", data, 0, (length,), (1,), False, None, Global("torch", dtype))


def values_of(name, patterns):
    """As NumPy and ml_dtypes have them."""
    dtype = np.dtype(getattr(ml_dtypes, name.removesuffix("_x2"), name))
    with np.errstate(invalid="ignore"):
        return np.array(patterns, f"u{dtype.itemsize}").view(dtype).astype(float)


def test_the_classic_dtypes(chapter):
    classic = [dtype for dtype in DTYPES.values() if dtype.storage_class and dtype.kind != "quantized"]
    assert chapter.says("each of the {} dtypes") == len(classic)
    unsigned, signed, long, size = chapter.says("`<>` is unsigned, and `<>` is the signed one. `<>` has {} bytes")
    assert [STORAGE_CLASSES[name.split("`")[-1]].name for name in (unsigned, signed)] == ["uint8", "int8"]
    assert STORAGE_CLASSES[long].size == size
    stored = read(view(Storage("int16", b"\1\0"), 0, (), ()))
    assert elements(stored) == int.from_bytes(b"\1\0", chapter.says("after another, <>-endian"))
    assert read(view(Storage("bool", b"\7"), 0, (), ())).tobytes().hex() == chapter.says("true is the byte `<>`")


def test_packed_values(chapter):
    data, formula = b"\x1b\xe4\x72", chapter.says("value number *i* is <>. The storage's count is in bytes.")
    names = chapter.says("In `<>` and `<>`, a loader MUST count")
    assert set(names) == {name for name, dtype in DTYPES.items() if dtype.values_per_byte > 1}
    for name in names:
        count = len(data) * DTYPES[name].values_per_byte
        content = read(view(Storage(name, data), 0, (count,), (1,))).tobytes()
        assert list(content) == [evaluate(formula, byte=data, i=i, b=8 * len(data) // count) for i in range(count)]
        assert len(content) == count * chapter.says("each value takes {} whole byte")


def test_untyped_storages(chapter):
    written = frozen_corpus().case("tensors/dtype-uint16").path.read_bytes()
    for name in chapter.says("It writes an `<>`, and gives the dtype to `<>`."):
        assert f"\n{name}\n".encode() in written
    assert f"\n{chapter.says('refuse a call of `<>` whose')}\n".encode() in written
    data = Storage("uint8", bytes(11))
    count = evaluate(chapter.says("The storage has <> elements of that dtype"), bytes=11, size=4)
    assert [refusal(untyped(data, "uint32", length)) for length in (count, count + 1)] == [None, "tensor.bounds"]
    assert STORAGE_CLASSES["UntypedStorage"].name == chapter.says("these dtypes, and as `<>`.")
    for name in chapter.says("The shape of a `<>` or `<>` tensor"):
        (dtype, *_) = (each for each in DTYPES if re.fullmatch(rf"{name}\d*", each) and DTYPES[each].kind == "opaque")
        assert len(read(untyped(data, dtype, 3)).tobytes()) == 3 * DTYPES[dtype].size


def test_the_dtypes_that_cannot_be_saved(chapter):
    ends = chapter.says("the dtypes `<>` to `<>` and `<>` to `<>`,")
    ranges = zip(ends[::2], ends[1::2], strict=True)
    names = [f"{last[:-1]}{bits}" for first, last in ranges for bits in range(int(first[-1]), int(last[-1]) + 1)]
    assert names == facts("dtypes")["unsavable"]
    assert set(ends) <= set(names)


def test_the_formula_for_floats(chapter):
    lines = [re.split(r" +if ", line) for line in chapter.block("(−1)").splitlines()]
    order = re.findall(r"\*([sem])\*", chapter.says("From the highest bit down, a float is <> bits. Apart"))
    assert chapter.says("an exponent *e* of *<>* bits, and a fraction *m* of *<>* bits") == ("E", "M")
    infinite = chapter.says("is an infinity if *m* = {}, and otherwise a NaN")
    for name, layout in LAYOUTS.items():
        if not layout["fraction_bits"]:
            continue
        widths = {"s": layout["sign_bits"], "e": layout["exponent_bits"], "m": layout["fraction_bits"]}
        top, most = 2 ** widths["e"] - 1, 2 ** widths["m"] - 1
        found, signs = {}, range(2 ** widths["s"])
        for s, e, m in ((s, e, m) for s in signs for e in (0, 1, top - 1, top) for m in (0, 1, most - 1, most)):
            fields = {"s": s, "e": e, "m": m}
            pattern = int("".join(f"{fields[field]:0{widths[field]}b}" for field in order), 2)
            if layout["ieee"] and e == top:
                found[pattern] = (-1) ** s * np.inf if m == infinite else np.nan
                continue
            (formula,) = (formula for formula, case in lines if evaluate(case.replace(" = ", " == "), e=e))
            value = evaluate(formula, **fields, bias=layout["bias"], M=widths["m"])
            found[pattern] = np.nan if pattern in layout["nan_bytes"] else value
        assert np.array_equal(list(found.values()), values_of(name, list(found)), equal_nan=True), name
        assert max(filter(np.isfinite, found.values())) == layout["largest"]


def test_the_other_floats(chapter):
    name, formula, nan = chapter.says("NaN. `<>` has no sign, fraction or zero: the byte *e* is <>, and `<>` is NaN.")
    values = [np.nan if f"{e:02X}" == nan else evaluate(formula, e=e) for e in range(256)]
    assert np.array_equal(np.array(values, float), values_of(name, range(256)), equal_nan=True)
    half, part, whole = chapter.says("A `<>` is the <> half of a `<>`.")
    assert values_of(half, [0x4049]) == values_of(whole, [0x4049 << {"upper": 16, "lower": 0}[part]])
    assert DTYPES[chapter.says("torch cannot convert `<>` on a CPU")].kind == "opaque"
