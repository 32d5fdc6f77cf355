"""docs/library.md, limits.md and formats.md."""

import collections
import gzip
import io
import json
import pickle
import struct
import zipfile
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

import ptformat
from ptformat import records

from .user import assert_has

MATRIX = [[1.5, 2.5, 3.5], [4.5, 5.5, 6.5]]
FIXTURES = "ptformat_conformance.fixtures"


@pytest.fixture
def first(corpus):
    """A case's feature, which comes before its control tensor."""
    return lambda case: next(iter(ptformat.load(corpus.path(case)).values()))


def saved(value, **options):
    target = io.BytesIO()
    ptformat.save(value, target, **options)
    return target.getvalue()


def elements(tensor):
    return tensor.numpy().tolist()


def test_version():
    assert tuple(map(int, ptformat.__version__.split(".")[:2])) >= (0, 1)


def test_each_kind_of_source(corpus):
    path = corpus.path("core/one-tensor")
    stream = io.BytesIO(b"junk" + path.read_bytes())
    stream.seek(4)
    zipfile.ZipFile(path).extractall("unzipped")
    with path.open("rb") as file:
        for source in (path, str(path), path.read_bytes(), stream, file, gzip.compress(path.read_bytes()), "unzipped"):
            assert elements(ptformat.load(source=source)["weight"]) == MATRIX


@pytest.mark.parametrize(
    "case",
    [
        *("core/adam-checkpoint", "legacy/state-dict", "historic/tar-float32", "historic/model-json-rezipped"),
        *("torchscript/submodules", "package/second-of-two-pickles", "bundles/pickled-vector", "bundles/export"),
        *("bundles/distributed", "bundles/shards", "bundles/nemo"),
    ],
)
def test_each_container(corpus, case):
    rows = ptformat.listing(ptformat.load(corpus.path(case), resource=corpus.cases[case].get("resource")))
    expected = {row["name"]: row["data"] for row in corpus.tensors(case)}
    assert expected
    assert {row.name: row.tensor.tobytes().hex() for row in rows} == expected


def test_resources(corpus):
    package = corpus.path("package/whole")
    assert {"a/first.pkl", "a/second.pkl"} <= set(ptformat.resources(source=package, limits=ptformat.Limits()))
    assert elements(ptformat.load(package, resource="a/second.pkl")["bottom"]) == [3.5, 4.5]
    assert {"data.pkl", "constants.pkl"} <= set(ptformat.resources(corpus.path("torchscript/module")))


def test_listing(corpus):
    row = ptformat.listing(value=ptformat.load(corpus.path("core/list-of-tensors")), limits=ptformat.Limits())[1]
    assert isinstance(row, ptformat.Row)
    assert (row.name, row.path, row.kind, elements(row.tensor)) == ("layers.1", ("layers", 1), "dense", [5.5, 6.5, 7.5])


def test_canonical():
    value = ptformat.load(saved([0.125, b"\xff", 1 << 60, np.array([1, 2], "int16")]))
    items = [
        {"type": "float", "hex": "3fc0000000000000"},
        {"type": "bytes", "hex": "ff"},
        {"type": "int", "hex": "1000000000000000"},
        {"type": "tensor", "dtype": "int16", "shape": [2], "data": "01000200", "kind": "dense", "strides": [1]},
    ]
    form = json.loads(json.dumps(ptformat.canonical(value=value, limits=ptformat.Limits())))
    assert_has(form, {"type": "list", "items": items})


def test_format_error(corpus):
    with pytest.raises(ptformat.FormatError) as caught:
        ptformat.load(corpus.path("zip/record-too-short"))
    assert (caught.value.rule, caught.value.record, caught.value.offset) == ("checkpoint.storage-size", "data.pkl", 114)
    assert caught.value.message
    assert caught.value.message in str(caught.value)
    with pytest.raises(ptformat.FormatError) as caught:
        ptformat.load(b"")
    assert caught.value.record is None


@pytest.mark.parametrize("container", ["checkpoint", "legacy"])
def test_plain_values_keep_their_types(container):
    values = [None, True, -(1 << 70), 0.1, 1 + 2j, "é", b"\xff", bytearray(b"a"), [1], (2,), {3: 4}, {5}]
    values += [frozenset({6}), collections.OrderedDict(b=1, a=2)]
    loaded = ptformat.load(saved(values, container=container))
    assert [(type(value), value) for value in loaded] == [(type(value), value) for value in values]


def test_global_device_size_and_storage(first):
    dtype, device = first("core/beside-torch-dtype"), first("core/beside-device-with-index")
    size, storage = first("core/beside-torch-size"), first("tensors/bare-storage")
    assert isinstance(dtype, ptformat.Global)
    assert (dtype.module, dtype.name) == ("torch", "bfloat16")
    assert isinstance(device, ptformat.Device)
    assert (device.type, device.index) == ("cuda", 1)
    assert isinstance(size, ptformat.Size)
    assert (size, size[1], len(size)) == ((3, 224, 7), 224, 3)
    assert isinstance(storage, ptformat.Storage)
    assert (storage.dtype, storage.nbytes, storage.device, storage.byteorder) == ("int16", 6, "cpu", "little")
    assert bytes(storage.read()) == struct.pack("<3h", 1, 2, 3)
    swapped = first("zip/big-endian-int16")
    assert (swapped.storage.byteorder, swapped.tobytes()) == ("big", struct.pack("<3h", 1, 2, 3))


def test_records(first):
    made = first("objects/keywords-protocol-4")
    assert isinstance(made, ptformat.Record)
    assert (made.name, made.callable.module, made.callable.name) == (f"{FIXTURES}.Recorder", FIXTURES, "Recorder")
    assert (made.args, made.kwargs["size"], made.state, made.new) == ((1, "two"), 3, None, True)
    assert not first("objects/function-call").new
    assert first("objects/beside-namespace").state == {"lr": 0.5, "layers": [2, 3]}
    assert elements(first("objects/defaultdict").entries["sum"]) == [1.5, 2.5]
    bag = first("objects/list-subclass")
    assert (elements(bag.items[0]), bag.set_like) == ([1.5, 2.5], False)
    added_to = ptformat.load(b"\x80\x04cmine\nGroup\n)R(K\x04K\x05\x90.")
    assert (list(added_to.items), added_to.set_like) == ([4, 5], True)


def test_numpy_values_are_records(first):
    array = first("objects/numpy-array")
    assert isinstance(array, ptformat.Record)
    assert elements(array.tensor) == MATRIX
    assert first("objects/numpy-text").tensor is None
    assert elements(ptformat.load(pickle.dumps(np.int16(7), 2)).tensor) == 7


def test_a_dense_tensor(first):
    column = first("core/column")
    assert isinstance(column, ptformat.Tensor)
    assert (column.kind, column.dtype, column.shape, column.has_content) == ("dense", "float32", (3,), True)
    assert (column.offset, column.strides, column.conj, column.neg) == (1, (4,), False, False)
    assert (column.device, column.requires_grad, column.parameter) == ("cpu", False, False)
    assert (column.subclass, column.state, column.storage.dtype) == (None, None, "float32")
    assert column.tobytes() == struct.pack("<3f", 2.5, 6.5, 10.5)
    assert elements(column) == [2.5, 6.5, 10.5]
    assert not column.numpy().flags.writeable


def test_what_a_file_says_of_a_tensor(first):
    assert first("core/parameter").parameter
    assert first("core/requires-grad").requires_grad
    assert first("core/location-cuda").device == "cuda:0"
    assert str(first("tensors/subclass").subclass) == f"{FIXTURES}.TaggedTensor"
    assert first("tensors/with-attribute").state == {"note": "frozen"}
    conjugate, negative = first("tensors/conjugate"), first("tensors/negative")
    assert (conjugate.conj, elements(conjugate)[0]) == (True, [1.5 + 11.25j, 2.5 + 12.25j])
    assert (negative.neg, negative.tobytes()) == (True, struct.pack("<3f", -1.5, -2.5, -3.5))


@pytest.mark.parametrize(
    ("case", "numpy_name"),
    [
        ("core/dtype-bfloat16", "bfloat16"),
        ("tensors/dtype-float8-e4m3fn", "float8_e4m3fn"),
        ("tensors/dtype-float8-e5m2fnuz", "float8_e5m2fnuz"),
        ("tensors/dtype-complex32", "complex32"),
        ("tensors/dtype-bcomplex32", "bcomplex32"),
        ("tensors/dtype-bits16", "uint16"),
        ("tensors/dtype-float4-e2m1fn-x2", "uint8"),
    ],
)
def test_dtypes_that_numpy_lacks(corpus, first, case, numpy_name):
    tensor, expected = first(case), corpus.tensors(case)[0]
    assert (tensor.dtype, tensor.tobytes().hex()) == (expected["dtype"], expected["data"])
    if "complex" in numpy_name and not hasattr(ml_dtypes, numpy_name):
        pytest.skip(f"this ml_dtypes has no {numpy_name}")
    assert (tensor.numpy().dtype.name, tensor.numpy().tobytes().hex()) == (numpy_name, expected["data"])


def test_quantized_tensors(first):
    tensor = first("tensors/quantized-qint8")
    assert (tensor.kind, tensor.dtype, elements(tensor)) == ("quantized", "qint8", [[-15, -1, 77], [26, -9, 121]])
    assert (tensor.offset, tensor.strides, tensor.storage.nbytes) == (0, (3, 1), 6)
    assert (tensor.quantization.scale, tensor.quantization.zero_point, tensor.quantization.axis) == (0.25, -3, None)
    channels = first("tensors/quantized-per-channel").quantization
    assert (elements(channels.scale), elements(channels.zero_point), channels.axis) == ([0.5, 0.25, 2], [1, -2, 3], 1)


@pytest.mark.parametrize(
    ("layout", "indices"),
    [
        ("coo", {"indices"}),
        ("csr", {"crow_indices", "col_indices"}),
        ("csc", {"ccol_indices", "row_indices"}),
        ("bsr", {"crow_indices", "col_indices"}),
        ("bsc", {"ccol_indices", "row_indices"}),
    ],
)
def test_sparse_tensors(first, layout, indices):
    tensor = first(f"tensors/sparse-{layout}")
    assert (tensor.kind, set(tensor.parts)) == (f"sparse_{layout}", {*indices, "values"})
    assert elements(tensor) == [[1.5, 0, 0, 0, 0, 6.5], [0, 8.5, 0, 0, 0, 0], [0] * 6, [0, 0, 21.5, 22.5, 0, 0]]
    assert tensor.parts["values"].numpy().sum() == 60.5


@pytest.mark.parametrize("kind", ["meta", "wrapper", "nested", "jagged"])
def test_tensors_without_content(first, kind):
    tensor = first(f"tensors/{kind}")
    assert (tensor.kind, tensor.has_content) == (kind, False)
    for method in (tensor.numpy, tensor.tobytes):
        with pytest.raises(ValueError):
            method()


def test_tensors_inside_tensors(first):
    assert [elements(each) for each in first("tensors/nested").components()] == [MATRIX, [[11.5, 12.5, 13.5]]]
    assert [each.shape for each in first("tensors/jagged").components()] == [(2, 2), (3, 2)]
    assert elements(first("tensors/wrapper").state["first"]) == MATRIX


def deflated(content):
    target = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as source, zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED) as copy:
        for name in source.namelist():
            copy.writestr(name, source.read(name))
    return target.getvalue()


@pytest.mark.parametrize(
    ("name", "low"),
    [
        *(("nesting", 2), ("pickle_bytes", 10), ("integer_bytes", 8), ("members", 1)),
        *(("inflated_bytes", 100), ("expanded_bytes", 8), ("repeats", 2)),
    ],
)
def test_each_limit(first, name, low):
    shared = [np.zeros(50_000, "uint8")]
    content = deflated(saved({"deep": [[[[shared] * 20]]], "long": 1 << 200, "wide": first("core/expanded")}))

    def read(limits):
        return [row.tensor.tobytes(limits) for row in ptformat.listing(ptformat.load(content, limits=limits), limits)]

    assert len(read(ptformat.Limits())) == 21
    assert getattr(ptformat.Limits(**{name: low}), name) == low < getattr(ptformat.Limits(), name)
    with pytest.raises(ptformat.FormatError, match=name) as caught:
        read(ptformat.Limits(**{name: low}))
    assert caught.value.rule == "limits.refuse"


def test_each_function_takes_limits(corpus, first):
    expanded, tight = first("core/expanded"), ptformat.Limits(expanded_bytes=1, nesting=1, members=1)
    for call in (
        lambda: first("tensors/sparse-coo").numpy(limits=tight),
        lambda: expanded.tobytes(limits=tight),
        lambda: ptformat.canonical([[[1]]], tight),
        lambda: ptformat.resources(corpus.path("package/whole"), limits=tight),
    ):
        with pytest.raises(ptformat.FormatError):
            call()
    pair = (1, 2)
    repeated = [(pair, pair)] * 50
    with pytest.raises(ptformat.WriteError):
        saved(repeated, limits=ptformat.Limits(repeats=1))
    assert ptformat.load(saved(repeated, limits=ptformat.Limits())) == repeated


def test_save_ties_aligns_and_repeats_itself():
    whole = np.arange(1, 7, dtype="float32")
    value = {"whole": whole, "tail": whole[2:], "scalar": np.int64(7)}
    ptformat.save(value=value, target="model.pt", container="checkpoint")
    content = Path("model.pt").read_bytes()
    assert content == saved(value)
    assert content.index(whole.tobytes()) % 64 == 0
    assert zipfile.ZipFile("model.pt").testzip() is None
    loaded = ptformat.load("model.pt")
    assert loaded["tail"].storage is loaded["whole"].storage
    assert (elements(loaded["tail"]), loaded["scalar"].shape, elements(loaded["scalar"])) == ([3, 4, 5, 6], (), 7)
    assert saved(value, container="legacy").startswith(pickle.dumps(0x1950A86A20F9469CFC6C, 2))


@pytest.mark.parametrize(
    "case", ["objects/sequential", "objects/numpy-array", "tensors/sparse-csr", "tensors/quantized-per-channel"]
)
def test_save_takes_what_load_returns(corpus, case):
    assert_has(ptformat.canonical(ptformat.load(saved(ptformat.load(corpus.path(case))))), corpus.value(case))


def test_a_failed_save_leaves_the_old_file(first):
    Path("model.pt").write_bytes(b"old")
    with pytest.raises(ptformat.WriteError) as caught:
        ptformat.save({"layers": [0, collections.Counter()]}, Path("model.pt"))
    assert tuple(caught.value.path) == ("layers", 1)
    with pytest.raises(ptformat.WriteError):
        ptformat.save(first("tensors/nested"), "model.pt", container="legacy")
    assert Path("model.pt").read_bytes() == b"old"


def test_save_a_package():
    resources = {"m/model.pkl": {"w": np.array(MATRIX)}, "m/labels.txt": "cat\n", "m/text.pkl": "pickled"}
    package = saved(resources, container="package")
    assert elements(ptformat.load(package, resource="m/model.pkl")["w"]) == MATRIX
    assert ptformat.load(package, resource="m/labels.txt") == b"cat\n"
    assert ptformat.load(package)["m/text.pkl"] == "pickled"
    assert "torch" in ptformat.load(package, resource=".data/extern_modules").split()


def test_zip_records():
    with records.write_zip("notes.zip") as writer:
        writer.write("folder/name", b"data")
    reader = records.ZipReader("notes.zip")
    assert (reader.names(), bytes(reader.read("folder/name"))) == (["folder/name"], b"data")


def test_flat_records():
    with records.write_flat("notes.flat") as writer:
        key = writer.write(b"data")
        writer.write(b"the index comes last")
    reader = records.FlatReader("notes.flat")
    assert (reader.keys(), bytes(reader.read(key)), reader.last()) == ([64, 192], b"data", b"the index comes last")
