"""The edges of quantized, sparse and nested tensors, and of NumPy's arrays."""

from collections import OrderedDict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from ptformat_conformance.generator import model
from ptformat_conformance.generator.model import Call, Global, Quantization, Sparse, Tensor, tensor, tensor_of
from ptformat_conformance.generator.reductions import rebuild
from ptformat_conformance.generator.tables.arguments import (
    COO,
    DENSE,
    JAGGED,
    NESTED,
    QUANTIZED,
    WRAPPER,
    call_of,
    inner_call,
)
from ptformat_conformance.generator.tables.rows import Row, without

SPECIAL = Row("clauses", "", "", "", "tensors")
PER_TENSOR, PER_CHANNEL = Global("torch", "per_tensor_affine"), Global("torch", "per_channel_affine")


def indices(numbers: Any, dtype: str = "int64") -> Tensor:
    return tensor_of(numbers, dtype)


def _quantized() -> Iterator[Row]:
    row = SPECIAL.but(
        prefix="quantized with", sentence="A quantized tensor with {}.", rule="quantized.parameters", value=QUANTIZED
    )

    def given(*parameters: Any, storage: model.Storage = QUANTIZED.storage) -> Call:
        return rebuild("qtensor", storage, 0, (2, 3), (3, 1), parameters, False, OrderedDict())

    yield row.refuses("an integer as its scale", given(PER_TENSOR, 2, 1))
    yield row.refuses("a float as its zero point", given(PER_TENSOR, 0.5, 1.0))
    yield row.refuses("a bool as its zero point", given(PER_TENSOR, 0.5, True))
    yield row.refuses("the zero point 2**63", given(PER_TENSOR, 0.5, 2**63))
    for words, zero in {"least": -(2**63), "greatest": 2**63 - 1}.items():
        far = replace(QUANTIZED, quantization=Quantization((0.5,), (zero,)))
        yield row.reads(f"the {words} zero point", value=far, rule="quantized.content")
    yield row.refuses("the zero point -2**63 less 1", given(PER_TENSOR, 0.5, -(2**63) - 1))
    yield row.refuses("the symmetric scheme", given(Global("torch", "per_tensor_symmetric"), 0.5, 1))
    yield row.refuses("a storage of int8", given(PER_TENSOR, 0.5, 1, storage=tensor(dtype="int8").storage))
    early = rebuild("qtensor", QUANTIZED.storage, 0, (2, 3), (3, 1), 0.5, 2**63, False, OrderedDict())
    yield row.refuses("the zero point 2**63 and no scheme", early)
    by_row, by_column = Quantization((0.5, 2.0), (1, 3), 0), Quantization((0.5, 2.0, 4.0), (1, 3, -2), 1)
    row = row.but(value=replace(QUANTIZED, quantization=by_column))
    scales, zeros = tensor_of(by_column.scales, "float64"), indices(by_column.zero_points)
    yield row.reads("its tables as lists", given(PER_CHANNEL, [0.5, 2.0, 4.0], [1, 3, -2], 1), rule="quantized.content")
    yield row.reads(
        "tables of 32 bits",
        given(PER_CHANNEL, tensor_of(by_column.scales, "float32"), indices(by_column.zero_points, "int32"), 1),
        rule="quantized.content",
    )
    yield row.reads("a table for each row", value=replace(QUANTIZED, quantization=by_row), rule="quantized.content")
    for words, axis in {
        "the axis -1": -1,
        "the axis of its rank": 2,
        "a float as its axis": 1.0,
        "the axis of another length": 0,
    }.items():
        yield row.refuses(words, given(PER_CHANNEL, scales, zeros, axis))
    yield row.refuses("a scale too many", given(PER_CHANNEL, tensor((4,), "float64"), zeros, 1))
    yield row.refuses("a zero point too many", given(PER_CHANNEL, scales, tensor((4,), "int64"), 1))
    yield row.refuses("a tuple as a table", given(PER_CHANNEL, by_column.scales, zeros, 1))
    yield row.refuses("text in a table", given(PER_CHANNEL, [0.5, "2", 4.0], [1, 3, -2], 1))
    yield row.refuses("None for both tables", given(PER_CHANNEL, None, None, 1))
    yield row.refuses(
        "the symmetric scheme by channel", given(Global("torch", "per_channel_symmetric"), scales, zeros, 1)
    )


def _coordinates() -> Iterator[Row]:
    row = SPECIAL.but(prefix="coo with", sentence="A sparse COO tensor with {}.", rule="sparse.parts", value=COO)
    where, values = COO.parts
    wrong = {
        "indices of one axis": (indices([0, 1]), tensor((2, 3))),
        "indices of one axis and one value": (indices([0]), tensor((3,))),
        "indices of three axes": (indices([[[0], [1]], [[2], [0]]]), tensor((2, 1))),
        "a scalar as its indices": (indices(0), values),
        "more sparse axes than axes": (indices([[0, 1], [2, 0], [0, 0]]), values),
        "a value too many": (where, tensor((3,))),
        "values with another dense axis": (indices([[0, 1]]), tensor((2, 2))),
        "indices of int16": (indices([[0, 1], [2, 0]], "int16"), values),
        "values of bits8": (where, tensor((2,), "bits8")),
        "a list as its values": (where, [1.0, 2.0]),
        "no values": (where,),
    }
    for words, parts in wrong.items():
        yield row.refuses(words, Sparse("sparse_coo", (2, 3), parts, coalesced=None))  # type: ignore[arg-type]
    layout, parts = call_of(COO).args
    yield row.refuses("no parts at all", rebuild("sparse_tensor", layout, ()))
    yield row.refuses(
        "the strided layout", rebuild("sparse_tensor", replace(layout, args=("torch.strided",)), parts[2:3])
    )
    yield row.refuses(
        "its layout as text", rebuild("sparse_tensor", "torch.sparse_coo", parts), rule="tensor.arguments"
    )
    yield row.refuses("a negative size", replace(COO, shape=(2, -3)), rule="tensor.negative")
    for words, numbers in {
        "a row at its height": [[0, 2], [2, 0]],
        "a column at its width": [[0, 1], [0, 3]],
        "the row -1": [[0, -1], [2, 0]],
    }.items():
        yield row.refuses(words, replace(COO, parts=(indices(numbers), values)), rule="sparse.indices")
    yield row.reads(
        "no sparse axes",
        value=Sparse("sparse_coo", (2,), (tensor((0, 1), "int64"), tensor((1, 2)))),
        rule="sparse.content",
    )
    row = row.but(
        profile="torchscript",
        rule="torchscript.cpp-tensors",
        sentence="A sparse tensor of the C++ writer with {}.",
        prefix="cpp sparse with",
    )
    for code, value in ((1, COO), (2, compressed("sparse_csr"))):
        yield row.reads(
            f"the layout {code}",
            rebuild("sparse_tensor", code, value.shape, False, *value.parts, OrderedDict()),
            value=value,
        )
    for code in (0, 3):
        written = rebuild("sparse_tensor", code, value.shape, False, *value.parts, OrderedDict())
        yield row.refuses(f"the layout {code}", written, value=value, rule="tensor.arguments", profile="tensors")


def compressed(layout: str, batch: tuple[int, ...] = (), dense: tuple[int, ...] = ()) -> Sparse:
    """Two blocks along the compressed axis and three along the other. No two lengths are equal that need not be."""
    block = (4, 5) if layout.startswith("sparse_b") else ()
    counts = (2, 3) if layout.endswith("r") else (3, 2)
    shape = (count * length for count, length in zip(counts, block or (1, 1), strict=True))
    starts, places = ([[0, 2, 3], [0, 1, 3]], [[0, 2, 1], [2, 0, 1]])
    parts = indices(starts if batch else starts[0]), indices(places if batch else places[0])
    return Sparse(layout, (*batch, *shape, *dense), (*parts, tensor((*batch, 3, *block, *dense), first=21)))


def _compressed(layout: str) -> Iterator[Row]:
    name, value = layout.removeprefix("sparse_"), compressed(layout)
    row = SPECIAL.but(
        prefix=f"{name} with", sentence=f"A sparse {name.upper()} tensor with {{}}.", rule="sparse.parts", value=value
    )
    (starts, places, values), (rows, columns) = value.parts, value.shape

    def having(*parts: Tensor) -> Sparse:
        return replace(value, parts=parts)

    batched = compressed(layout, (2,), (2,))
    yield row.reads("a batch and a dense axis", value=batched, rule="sparse.content")
    yield row.refuses("a compressed index too many", having(indices([0, 2, 3, 3]), places, values))
    yield row.refuses("a value too many", having(starts, places, tensor((4, *values.shape[1:]))))
    yield row.refuses("a dense axis that its size lacks", having(starts, places, tensor((*values.shape, 1))))
    yield row.refuses("plain indices of floats", having(starts, tensor_of([0, 2, 1], "float32"), values))
    yield row.refuses("a scalar as its plain indices", having(starts, indices(0), values))
    yield row.refuses("another batch in its size", replace(batched, shape=(3, *batched.shape[1:])), value=batched)
    yield row.refuses("only one axis behind its batch", replace(batched, shape=batched.shape[:2]), value=batched)
    call = call_of(value)
    yield row.refuses("a flag for coalesced", replace(call, args=(call.args[0], (*call.args[1], True))))
    if name.startswith("b"):
        yield row.refuses("a row more than its blocks have", replace(value, shape=(rows + 1, columns)))
        yield row.refuses("a column more than its blocks have", replace(value, shape=(rows, columns + 1)))
        yield row.refuses("blocks of no width", having(starts, places, tensor((3, 4, 0))))
        yield row.refuses("no blocks", replace(compressed(layout.replace("_b", "_c")), layout=layout))
    row = row.but(rule="sparse.indices")
    yield row.refuses("a plain index at its limit", having(starts, indices([0, 3, 1]), values))
    yield row.refuses("the plain index -1", having(starts, indices([-1, 2, 1]), values))
    for words, numbers in {
        "begin at 1": [1, 2, 3],
        "end early": [0, 1, 2],
        "end late": [0, 2, 4],
        "fall": [0, 4, 3],
        "fall at once": [0, -1, 3],
    }.items():
        yield row.refuses(f"compressed indices that {words}", having(indices(numbers), places, values))
    for words, numbers in {"begin": [1, 1, 3], "end": [0, 1, 2]}.items():
        late = replace(batched, parts=(indices([[0, 2, 3], numbers]), *batched.parts[1:]))
        yield row.refuses(f"a wrong {words} in its second batch", late, value=batched)


def _nested() -> Iterator[Row]:
    row = SPECIAL.but(prefix="nested with", sentence="A nested tensor with {}.", rule="nested.parts", value=NESTED)
    call = call_of(NESTED)
    parts = dict(zip(("buffer", "sizes", "strides", "offsets"), call.args, strict=True))
    wrong: dict[str, dict[str, Any]] = {
        "a matrix as its buffer": {"buffer": DENSE},
        "a storage as its buffer": {"buffer": DENSE.storage},
        "sizes of int32": {"sizes": indices([[2], [4]], "int32")},
        "strides of int32": {"strides": indices([[1], [1]], "int32")},
        "offsets of int32": {"offsets": indices([0, 2], "int32")},
        "tables of one axis": {"sizes": indices([2, 4]), "strides": indices([1, 1])},
        "strides of another rank": {"strides": indices([[1, 1], [1, 1]])},
        "an offset too many": {"offsets": indices([0, 2, 4])},
        "offsets with a stride of 2": {"offsets": replace(indices([0, 1, 2]), shape=(2,), strides=(2,))},
        "a negative size": {"sizes": indices([[2], [-1]])},
        "a negative stride": {"strides": indices([[1], [-1]]), "offsets": indices([0, 5])},
        "its last element past the buffer": {"offsets": indices([0, 3])},
    }
    for words, changed in wrong.items():
        yield row.refuses(words, replace(call, args=tuple((parts | changed).values())))
    row = row.but(prefix="jagged with", sentence="A jagged tensor with {}.", value=JAGGED)
    call, around = inner_call(JAGGED)
    (given,) = call.args
    wrong = {
        "a list as its values": {"values": [1.0]},
        "offsets of floats": {"offsets": tensor_of([0, 1, 3], "float32")},
        "no offsets": {"offsets": tensor((0,), "int64")},
        "offsets of two axes": {"offsets": indices([[0, 1, 3]])},
        "offsets that fall": {"offsets": indices([0, 2, 1])},
        "the offset -1": {"offsets": indices([-1, 1, 3])},
        "its second component past its values": {"values": replace(JAGGED.values, shape=(2, 2))},
        "lengths of floats": {"lengths": tensor_of([1, 1], "float32")},
        "a length too many": {"lengths": indices([1, 1, 1])},
        "a length past its values": {"lengths": indices([1, 3])},
        "the length -1": {"lengths": indices([1, -1])},
        "the ragged axis 0": {"_ragged_idx": 0, "offsets": indices([0, 1, 2])},
        "a ragged axis past its rank": {"_ragged_idx": 3},
        "text as its ragged axis": {"_ragged_idx": "1"},
    }
    for words, changed in wrong.items():
        yield row.refuses(words, around(replace(call, args=(given | changed,))))
    yield row.refuses("None as its arguments, and no class", replace(call, args=(None,)))
    yield row.refuses(
        "nothing, as a wrapper",
        rebuild("wrapper_subclass"),
        value=WRAPPER,
        rule="tensor.arguments",
        prefix="tensor with",
        sentence="A tensor with {}.",
    )
    for key in ("values", "offsets"):
        yield row.refuses(f"no key {key}", around(replace(call, args=(without(given, key),))))
    outer = around(call)
    for name, other in {
        "_values": tensor((3, 2), first=41),
        "_offsets": indices([0, 2, 3]),
        "_lengths": indices([1, 1]),
        "_ragged_idx": 2,
    }.items():
        yield row.refuses(
            f"a state that sets {name}", replace(outer, args=(*outer.args[:3], {name: other})), rule="tensor.state"
        )
    as_float = replace(outer, args=(*outer.args[:3], {"_ragged_idx": 1.0}))
    yield row.refuses("a state that sets its own ragged axis as a float", as_float, rule="tensor.state")
    row = row.but(rule="nested.content")
    yield row.reads("offsets of int32", around(replace(call, args=(given | {"offsets": indices([0, 1, 3], "int32")},))))
    yield row.reads("values of one axis", value=model.Jagged(tensor((3,), first=21), (0, 1, 3)))
    yield row.reads("values at an offset", value=model.Jagged(replace(DENSE, shape=(2, 2), offset=1), (0, 1, 2)))
    yield row.reads("one component", value=model.Jagged(JAGGED.values, (0, 3)))


def _arrays() -> Iterator[Row]:
    value = model.Array("float32", (2, 3), DENSE.storage.data)
    row = Row("clauses", "array with", "A NumPy array with {}.", "numpy.array", containers=("pickle",), value=value)
    call = call_of(value)
    version, shape, dtype, fortran, data = call.state
    states = {
        "a byte too few": (shape, data[:-1]),
        "a byte too many": (shape, data + b"\0"),
        "a list as its data": (shape, [0] * len(data)),
        "a float in its shape": ((2, 3.0), data),
        "two negative sizes": ((-2, -3), data),
        "an integer as its shape": (6, data),
    }
    for words, (other, elements) in states.items():
        yield row.refuses(words, replace(call, state=(version, other, dtype, fortran, elements)))
    buffer = Global("numpy._core.numeric", "_frombuffer")
    for words, axes in {
        "an axis twice": (1, 1),
        "an axis too few": (0,),
        "the axis -1": (-1, 0),
        "a float as an axis": (1.0, 0),
        "None as its axes": None,
    }.items():
        written = Call(buffer, (data, dtype, shape, "K", axes))
        yield row.refuses(words, written, valid=Call(buffer, (data, dtype, shape, "K", (0, 1))))
    row = row.but(table="forms", rule="numpy.values", containers=("checkpoint",), profile="objects")
    transposed = model.pack("float32", (21, 24, 22, 25, 23, 26))
    yield row.reads("a buffer in Fortran's order", Call(buffer, (transposed, dtype, shape, "F")))
    yield row.reads("a buffer with its axes swapped", Call(buffer, (transposed, dtype, shape[::-1], "K", (1, 0))))
    void = replace(dtype, args=("V4", *dtype.args[1:]), state=(3, "|", None, None, None, 4, 1, 0))
    opaque = Call(buffer, (transposed, void, shape[::-1], "K", (1, 0)))
    yield row.reads("a buffer of no plain numbers with its axes swapped", value=opaque, tensors_only=True)
    made = Call(
        Global("dill._dill", "_create_array"),
        (call.callable, call.args, (version, shape, dtype, True, transposed), None),
    )
    yield row.reads(
        "Fortran's order, from dill",
        made,
        doubt="It names dill, without which torch refuses it.",
        rule="value.by-value",
    )
    for name in (
        "bool",
        *(f"{kind}{bits}" for kind in ("int", "uint") for bits in (8, 16, 32, 64)),
        "float16",
        "float64",
        "complex64",
        "complex128",
    ):
        yield row.reads(f"the dtype {name}", value=model.Array(name, (2,), model.pack(name, (0, 1))))
    every = [
        model.Array(name, (2,), model.pack(name, (0, 1)))
        for name in (
            "bool",
            "int8",
            "int16",
            "int32",
            "int64",
            "uint8",
            "uint16",
            "uint32",
            "uint64",
            "float16",
            "float64",
            "complex64",
            "complex128",
        )
    ]
    yield row.reads("each of the type codes", value=every)


ROWS = (
    *_quantized(),
    *_coordinates(),
    *(row for layout in ("csr", "csc", "bsr", "bsc") for row in _compressed(f"sparse_{layout}")),
    *_nested(),
    *_arrays(),
)
