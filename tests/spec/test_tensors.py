"""What `tensors.md` says beside its generated tables."""

import inspect
import re
from ast import literal_eval
from dataclasses import fields, replace
from itertools import product

import numpy as np

from ptformat.tensors import dense, unknown
from ptformat.tensors.dtypes import DTYPES
from ptformat.tensors.kinds import DenseTensor
from ptformat_conformance.generator.model import Global, Size, Storage, tensor
from ptformat_conformance.generator.reductions import rebuild
from ptformat_conformance.generator.tables.arguments import DENSE, JAGGED, call_of
from ptformat_conformance.model.corpus import frozen_corpus
from ptformat_inspector.spec_data import facts
from tests.spec.chapter import codes
from tests.spec.tensor_files import call, elements, evaluate, named, read, refusal, view

STORAGE = tensor((12,), first=0).storage
"""Each element is its own number."""
VENDOR = "vendor.rebuild"


def with_state(state, cls="torch.Tensor"):
    inner = call_of(DENSE)
    return call("torch._tensor._rebuild_from_type_v2", inner.callable, named(cls), inner.args, state)


def flagged(dtype, flags, data=bytes(16)):
    return rebuild("tensor_v3", Storage("uint8", data), 0, (1,), (1,), False, None, Global("torch", dtype), flags)


def test_the_fields(chapter):
    names = {name for row in chapter.table("Field", "Is") for name in row[0].split(", ")}
    assert names == {field.name for field in fields(DenseTensor)} - {"storage", "quantization", "aliased"}
    assert chapter.says("how many <> apart") == (
        "elements" if elements(read(view(STORAGE, 0, (2,), (1,))))[1] else "bytes"
    )
    plain = [chapter.says("if that is not `<>`,"), *chapter.says("The class `<>`, or `<>`, is not a subclass")]
    assert [read(with_state({}, name)).subclass for name in plain] == [None] * 3


def test_content(chapter):
    indexes, formula, bounds = re.fullmatch(r"T\[(.*)\] = (.*)\s+for (.*)\n", chapter.block("T[")).groups()
    for offset, shape, strides in (1, (2, 3), (1, 4)), (2, (3, 2), (3, 0)):
        axes = [[i for i in range(-1, 5) if evaluate(bounds.replace("ₐ", ""), i=i, shape=size)] for size in shape]
        found = np.zeros([len(axis) for axis in axes])
        for i0, i1 in product(*axes):
            names = {"i0": i0, "i1": i1, "offset": offset, "stride0": strides[0], "stride1": strides[1]}
            found[evaluate(indexes, **names)] = evaluate(formula, **names, S=range(12), flags=np.negative)
        assert found.tolist() == elements(read(view(STORAGE, offset, shape, strides, {"neg": True})))
    start = chapter.says("which begins at byte <> the size of the tensor's dtype")
    assert read(view(STORAGE, 3, (), ())).tobytes() == STORAGE.data[evaluate(f"{start} 4", k=3) :][:4]
    count, rank, size = chapter.says("shape: {} at rank {}, and none if any size is {}.")
    assert len(read(view(STORAGE, 0, (2,) * rank, (1,) * rank)).tobytes()) == 4 * count
    assert not read(view(STORAGE, 0, (2, size), (1, 1))).tobytes()
    order = {("row", "last"): "C", ("column", "first"): "F"}[chapter.says("in <>-major order, where the <> index")]
    matrix = read(view(STORAGE, 0, (2, 3), (1, 2)))
    endian = {"little": "<", "big": ">"}[chapter.says("fastest, each <>-endian")]
    assert matrix.tobytes() == matrix.numpy().astype(f"{endian}f4").tobytes(order)


def test_strides(chapter):
    size = chapter.says("an axis of size {} has no effect")
    assert [bool(refusal(view(STORAGE, 0, (length,), (99,)))) for length in (size, size + 1)] == [False, True]
    size = chapter.says("on an axis longer than {}.")
    assert [refusal(view(STORAGE, 5, (n,), (-1,))) for n in (size, size + 1)] == [None, "tensor.negative"]
    last, end, zero, one = chapter.says(
        "strides are {} for the <> axis, and for each other the next axis's stride times its size, "
        "counting a size of {} as {}."
    )
    assert zero != one
    assert read(view(STORAGE, 0, (2, zero, 3), ())).strides == {"last": (last * 3 * one, last * 3, last)}[end]


def test_bounds(chapter):
    size = chapter.says("A tensor with a size of {} has no elements")
    assert not refusal(view(STORAGE, 99, (2, size), (99, 99)))
    inside = {"less than": range(12), "at most": range(13)}[chapter.says("this has to be <> the number of elements")]
    for offset, (shape0, shape1), (stride0, stride1) in product((1, 2), [(2, 3), (3, 2)], [(2, 4), (4, 2)]):
        last = evaluate(
            chapter.block("offset"), offset=offset, shape0=shape0, shape1=shape1, stride0=stride0, stride1=stride1
        )
        found = refusal(view(STORAGE, offset, (shape0, shape1), (stride0, stride1)))
        assert found == (None if last in inside else "tensor.bounds")


def test_flags(chapter):
    both, base, imaginary, half = chapter.says(
        "tensor. `<>` flips the sign bit of a float, and of both halves of a complex number; "
        "it negates an integer modulo {} to the power of its width. `<>` flips the sign bit of the <> half."
    )
    number = np.complex64(1 + 2j).tobytes()
    assert elements(read(flagged("complex64", {both: True}, number))) == [-1 - 2j]
    assert elements(read(flagged("complex64", {imaginary: True}, number))) == [{"imaginary": 1 - 2j}[half]]
    assert elements(read(flagged("uint8", {both: True}, b"\3"))) == [-3 % base**8]
    assert elements(read(flagged("uint8", {imaginary: True}, b"\3"))) == [3]
    assert chapter.says("MAY refuse `<>` on a dtype that is not complex, where it has no effect, and `<>`") == (
        imaginary,
        both,
    )
    flag, words = chapter.says("It MUST refuse `<>` on a <> dtype, and on a float that has no sign. torch")
    unsigned = [row["name"] for row in facts("dtypes")["dtypes"] if row["float"] and not row["float"]["sign_bits"]]
    starts = (*re.split(r", | or ", words.replace("`", "")), *unsigned)
    for name, dtype in DTYPES.items():
        assert bool(refusal(flagged(name, {flag: True}))) == (name.startswith(starts) or dtype.kind in starts), name
    assert refusal(flagged("int8", literal_eval(chapter.says("its value, so `<>` has two")))) == "tensor.flags"
    given, false = chapter.says(
        "Writers give only `<>`; a loader MAY refuse any other value, and MUST refuse <> and zero"
    )
    assert read(flagged("int8", {"neg": literal_eval(given)})).neg
    assert [refusal(flagged("int8", {"neg": literal_eval(value)})) for value in codes(false)] == ["tensor.flags"] * 2


def test_the_arguments_of_a_view(chapter):
    assert re.findall(r"\w+", chapter.says("**view(<>)**")) == list(inspect.signature(dense.view).parameters)
    module = chapter.says("A dtype is a global with the module `<>`")
    assert not refusal(rebuild("meta_tensor_no_storage", Global(module, "int8"), (), (), False))
    assert read(call(chapter.says("such as `<>`, when they are called"))).shape == (0,)


def test_states(chapter):
    names = codes(chapter.says("a tensor whose state sets <>. torch assigns"))
    for name in {*names, "data", "real", "imag", "__class__", "__dict__", "grad", "T"}:
        assert bool(refusal(with_state({name: tensor()}))) == (name in names)
    count = chapter.says("a state that is a tuple of {}.")
    assert refusal(with_state(({"real": 1},) * count)) == "tensor.state"
    assert not refusal(with_state({chapter.says("bitsandbytes sets `<>` to"): DENSE}))
    assert chapter.says("bitsandbytes sets `<>` to") in names
    names = codes(chapter.says("#nested-tensors), each of <> that is set"))
    for name in {*names, "_values", "_offsets", "_lengths", "_ragged_idx", "_size"}:
        assert bool(refusal(replace(JAGGED, state={name: "other"}))) == (name in names)


def test_unknown_reconstructors(chapter):
    assert chapter.says("Its full name begins `<>` or `<>`.") == unknown.RESERVED_PREFIXES
    like, words = chapter.says("Its args begin as those of `<>`: <>. - Each")
    samples = {"a storage": [STORAGE], "an integer": [0], "two tuples": [(2,), (1,)], "a bool": [False], "a dict": [{}]}
    args = [value for word in re.split(r", | and ", words) for value in samples[word]]
    assert elements(read(call(VENDOR, *args))) == elements(read(call(f"torch._utils.{like}", *args))) == [0, 1]

    def is_presumed(value):
        return isinstance(read(value), DenseTensor)

    options = re.split(r", | or ", chapter.says("Each further argument is <>, or an inert object"))
    for word, value in {"`None`": None, "a bool": True, "an integer": 2, "a float": 0.5, "text": "x"}.items():
        assert is_presumed(call(VENDOR, *args, value)) == (word in options)
    kind, name = chapter.says("The storage's dtype is neither <> nor `<>`,")
    for dtype in "uint8", "int8", "qint8", "bool":
        expected = dtype != name and DTYPES[dtype].kind != kind
        assert is_presumed(call(VENDOR, Storage(dtype, b"ab"), *args[1:])) == expected
    assert not is_presumed(call(f"{chapter.says('a global outside `<>` and')}.vendor.rebuild", *args))
    outer = chapter.says("its function the *function* of `<>`.")
    assert is_presumed(call(f"torch._tensor.{outer}", named(VENDOR), named("torch.Tensor"), tuple(args), {}))


def test_the_least_stride_that_torch_reads(chapter):
    power = (-chapter.says("MAY refuse one below {},")).bit_length() - 1
    least, below = (
        frozen_corpus().case(f"tensors/the-stride-of-an-axis-of-one-is-minus-2-to-{bits}")
        for bits in (power, power + 1)
    )
    assert (least.verdict, least.data["torch"]["outcomes"]["plain"], below.verdict) == ("load", "pass", "either")


def is_unknown(shape):
    return unknown.UnknownCalls().includes(read(call(VENDOR, STORAGE, None, shape)))


def test_what_follows_a_storage_in_an_unknown_reconstructor(chapter):
    kinds, first = chapter.says("by a shape: a <> that is empty or begins with <>. Such")
    for kind, shape in {"list": [1], "tuple": (1,), "size": Size([1]), "set": {1}}.items():
        assert is_unknown(shape) == (kind in re.split(r", | or ", kinds))
    for word, item in {"an integer": 1, "a float": 1.5}.items():
        assert is_unknown([item]) == (word == first)
