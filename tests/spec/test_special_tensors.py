"""What `special-tensors.md` says beside its generated tables."""

import re
from ast import literal_eval
from dataclasses import replace
from itertools import product

import numpy as np

from ptformat.tensors import special
from ptformat_conformance.generator.model import Global, Sparse, tensor, tensor_of
from ptformat_conformance.generator.reductions import rebuild
from ptformat_conformance.generator.tables.arguments import COO, DENSE, JAGGED, QUANTIZED, WRAPPER, call_of, inner_call
from ptformat_conformance.judge.content import Found, difference
from ptformat_conformance.model.corpus import frozen_corpus
from ptformat_inspector.spec_data import facts
from tests.spec.chapter import codes
from tests.spec.tensor_files import elements, evaluate, named, python_for, read, real, refusal

INTEGERS = "int8", "int16", "int32", "int64", "uint8"
SIZES = {"B": 2, "R": 12, "C": 20, "D": 7, "n": 5, "h": 3, "w": 4, "k": 2}


def quantized(*parameters):
    return rebuild("qtensor", QUANTIZED.storage, 0, (2, 3), (3, 1), parameters, False, None)


def written(case):
    return frozen_corpus().case(case).path.read_bytes()


def test_quantization_parameters(chapter):
    items = {"scale": 0.5, "zero point": 1, "scales": [0.5, 1.5], "zero points": [1, 2], "axis": 0}
    schemes = []
    for form, _ in chapter.table("*parameters*", "Meaning"):
        scheme, *names = form.strip("`()").split(", ")
        found = read(quantized(named(scheme), *map(items.get, names))).quantization
        assert (found.scale, found.zero_point, found.axis) in ((0.5, 1, None), ([0.5, 1.5], [1, 2], 0))
        schemes.append(named(scheme).name)
    assert schemes[1:] == list(special.PER_CHANNEL)
    most = 2 ** (int(chapter.says("A float and an `i<>`,")) - 1)
    assert [bool(refusal(quantized(Global("torch", schemes[0]), 0.5, zero))) for zero in (most - 1, most)] == [
        False,
        True,
    ]
    for axis in -1, 0, 1, 2:
        table = [1.0] * (2, 3)[axis % 2]
        is_valid = evaluate(chapter.says("dtype is quantized, <>, and each table"), axis=axis, rank=2)
        assert is_valid == (not refusal(quantized(Global("torch", schemes[1]), table, table, axis)))


def test_the_real_numbers(chapter):
    formula = chapter.says("into a real number: <>. ").replace("zero point", "zero")
    row = frozen_corpus().case("tensors/quantized-qint8").expect["tensors"][0]
    found = real("tensors/quantized-qint8")["value"]
    numbers = evaluate(
        formula, q=found.numpy().astype(float), zero=found.quantization.zero_point, scale=found.quantization.scale
    )
    returned = Found.parse(
        {"name": "value", "dtype": "float64", "shape": row["shape"], "data": numbers.tobytes().hex()}
    )
    assert difference(row, returned, ["dequantized"]) is None


def shape_of(text):
    return tuple(map(int, evaluate(text.replace("*k* sparse axes", "R, C"), **SIZES)))


def test_the_shapes_of_sparse_parts(chapter):
    rows = chapter.table("Layout", "Size")
    shapes = {codes(layout)[0]: dict(re.findall(r"`(\w+)` (\(.*?\))", parts)) for layout, _, parts in rows}
    assert {layout: tuple(parts) for layout, parts in shapes.items()} == special.SPARSE_PARTS
    for (layout, parts), (_, size, _) in zip(shapes.items(), rows, strict=True):
        made = tuple(tensor_of(np.zeros(shape_of(shape)), "int32") for shape in parts.values())
        assert read(Sparse(layout, shape_of(size), made)).kind == layout
    assert read(COO).dtype == read(COO).parts[chapter.says("the device are those of the <>.")].dtype
    name = literal_eval(chapter.says("A layout's name is like `<>`."))
    assert name.encode() in written("tensors/sparse-coo")
    allowed = chapter.says("the indices are `<>` or `<>`.")
    for dtype in {*INTEGERS, *allowed}:
        parts = tensor_of([[0, 1], [2, 0]], dtype), COO.parts[1]
        assert (not refusal(replace(COO, parts=parts))) == (dtype in allowed)
    starts = tuple(re.split(r", | or ", chapter.says("the values' dtype is not <>, and the block").replace("`", "")))
    for word, dtype in {"quantized": "qint8", "bits": "bits8", "float4": "float4_e2m1fn_x2", "bool": "bool"}.items():
        assert bool(refusal(replace(COO, parts=(COO.parts[0], tensor((2,), dtype))))) == (word in starts)


def test_the_content_of_sparse_tensors(chapter):
    lines = re.findall(r"(\w+) +(T\[.*\] \+= \S+(?:, \S+)*)\s+for (.*)", chapter.block("COO"))
    assert [f"sparse_{name.lower()}" for name, *_ in lines] == list(special.SPARSE_PARTS)
    for name, statement, condition in lines:
        layout, (h, w) = f"sparse_{name.lower()}", (2, 3) if name.startswith("B") else (1, 1)
        indexes = [[[0, 1, 0], [1, 0, 1]]] if name == "COO" else [[0, 1, 3], [1, 0, 1]]
        values = tensor((3, h, w) if name.startswith("B") else (3,))
        found = read(Sparse(layout, (2 * h, 2 * w), (*(tensor_of(part, "int64") for part in indexes), values)))
        names = {part.removesuffix("_indices"): each.numpy() for part, each in found.parts.items()}
        names |= {"T": np.zeros(found.shape), "h": h, "w": w, "k": 2, "n": 3}
        major = {"R": "r", "C": "c"}.get(name[-1], "unused")
        for at, j, y, x in product(range(1 if name == "COO" else 2), range(-1, 4), range(h), range(w)):
            if evaluate(condition, **names, **{major: at}, j=j):
                exec(python_for(statement), names | {major: at, "j": j, "y": y, "x": x})
        assert names["T"].tolist() == elements(found), name


def test_the_release_that_checks_indices(chapter):
    release, mode = chapter.says("Release {} checks this under `<>`,")
    record = frozen_corpus().case("tensors/sparse-coo-index-outside").data["torch"]
    assert record["release"].startswith(f"{release}.")
    assert record["outcomes"][mode] == "refused"


def test_nested_tensors(chapter):
    dtype, shapes = chapter.says("the others are `<>` tensors of shapes <>. They")
    tables = {"sizes": [[2, 1, 1], [1, 2, 1]], "strides": [[3, 1, 1], [1, 2, 1]], "offsets": [0, 1]}
    assert [np.shape(table) for table in tables.values()] == [
        tuple(np.atleast_1d(evaluate(shape, n=2, r=3))) for shape in re.findall(r"\(.*?\)", shapes)
    ]
    found = read(rebuild("nested_tensor", tensor((6,)), *(tensor_of(table, dtype) for table in tables.values())))
    arguments = chapter.says("Component *i* is view(the buffer's storage, <>). In the second")
    for i, part in enumerate(found.components()):
        assert evaluate(arguments, **tables, i=i) == (part.offset, list(part.shape), list(part.strides))
    flags = chapter.says("Each component has the `<>` and `<>` flags of the buffer")
    (part,) = read(
        replace(JAGGED, values=tensor((3, 2), "complex64", conj=True, neg=True), offsets=(0, 3))
    ).components()
    assert all(getattr(part, flag) for flag in flags)
    zero = chapter.says("a buffer whose own offset is not {}:")
    assert real("tensors/nested")["value"].parts["values"].offset == zero


def test_jagged_tensors(chapter):
    offsets, *dtypes, count, lengths, absent = chapter.says(
        "In the second, `<>` is an `<>` or `<>` vector of <> elements, and `<>` is `<>` or such a vector of *n*."
    )
    values, axis, start, length, otherwise = chapter.says(
        "the slice of `<>`, along axis <>, that begins at <> and has length <>, or else <>. Other keys"
    )
    array = np.arange(15).reshape(3, 5)

    def jagged(dtype, given):
        fields = {values: tensor_of(array, "int8"), offsets: tensor_of([0, 2, 5], dtype), "_ragged_idx": 2}
        fields[lengths] = tensor_of(given, dtype) if given else literal_eval(absent)
        return replace(inner_call(JAGGED)[0], args=(fields,))

    assert {dtype for dtype in INTEGERS if not refusal(jagged(dtype, None))} == set(dtypes)
    for given, formula in ([1, 2], length), (None, otherwise):
        parts = read(jagged("int64", given)).components()
        assert evaluate(count, n=len(parts)) == 3
        for i, part in enumerate(parts):
            names = {"offsets": [0, 2, 5], "lengths": given, "_ragged_idx": 2, "i": i}
            taken = evaluate(start, **names) + np.arange(evaluate(formula, **names))
            assert elements(part) == array.take(taken, evaluate(axis, **names)).tolist()
    assert f"\n{chapter.says('the state of the `<>` call around it')}\n".encode() in written("tensors/jagged")


def test_meta_wrapper_and_device_tensors(chapter):
    assert read(rebuild("meta_tensor_no_storage", named("torch.int8"), (), (), False)).device == chapter.says(
        "Its device is `<>`."
    )
    outer = replace(call_of(WRAPPER), callable=Global("torch._tensor", chapter.says("The call stands inside `<>`,")))
    assert read(outer).state.keys() == WRAPPER.state.keys()
    dtype, saved_as = chapter.says("lacks one: `<>` is saved as `<>`,")
    assert real("tensors/device-from-numpy-bfloat16")["value"].dtype == dtype
    assert np.dtype(saved_as).str[1:].encode() + b"q" in written("tensors/device-from-numpy-bfloat16")
    (signature,) = (each for each in facts("reconstructors")["reconstructors"] if each["kind"] == "wrapper")
    names = [argument["name"] for argument in signature["arguments"]]
    earlier, later = chapter.says("The <> comes before the <> here")
    assert names.index(earlier.rpartition(" ")[2]) < names.index(later)
    device = chapter.says("*device* cannot be `<>`,")
    assert refusal(rebuild("device_tensor_from_cpu_tensor", DENSE, named("torch.float32"), device, False))
