"""`ptformat.save` and `ptformat.records`. `make crosscheck` has real torch read the same output."""

import copyreg
import io
import pickle
import pickletools
import tracemalloc
import zipfile
from collections import OrderedDict

import ml_dtypes
import numpy as np
import pytest

import ptformat
from ptformat import records
from ptformat_conformance.drivers.python_worker.describe import describe
from ptformat_conformance.judge.values import match_values
from ptformat_conformance.model.corpus import frozen_corpus
from tests.systems import WINDOWS

CORPUS = frozen_corpus()
MATRIX = np.arange(1.5, 13, dtype="f4").reshape(3, 4)


def saved(value, **options):
    buffer = io.BytesIO()
    ptformat.save(value, buffer, **options)
    return buffer.getvalue()


def round_trip(value, container):
    if container == "package":
        return ptformat.load(saved({"a/b.pkl": value}, container=container), resource="a/b.pkl")
    return ptformat.load(saved(value, container=container))


@pytest.mark.parametrize(
    "container", ["checkpoint", *(pytest.param(name, marks=pytest.mark.slow) for name in ("legacy", "package"))]
)
def test_whatever_was_loaded_is_written_with_the_same_value(container):
    for case in CORPUS.cases():
        signs = ["'module': '__torch__", "'components'"] if container == "legacy" else ["'module': '__torch__"]
        unwritable = any(sign in str(case.expect) for sign in signs)
        if case.verdict == "load" and "value" in case.expect and not unwritable:
            again = round_trip(ptformat.load(case.entry, resource=case.resource), container)
            assert match_values(case.expect["value"], ptformat.canonical(again), ()) is None, case.id


@pytest.mark.parametrize("container", ["checkpoint", "legacy", "package"])
@pytest.mark.parametrize("identifier", ["torchscript/submodules", "torchscript/frozen"])
def test_a_script_module_is_refused_and_its_weights_are_not(identifier, container):
    module = ptformat.load(CORPUS.case(identifier).entry)
    with pytest.raises(ptformat.WriteError, match=r"\['model'\]: it holds a script module"):
        round_trip({"model": module}, container)
    weights = round_trip({row.name: row.tensor for row in ptformat.listing(module)}, container)
    wanted = {row["name"]: row["data"] for row in CORPUS.case(identifier).expect["tensors"]}
    assert {name: tensor.tobytes().hex() for name, tensor in weights.items()} == wanted


def test_a_presumed_tensor_is_written_as_the_call_that_it_was():
    case = CORPUS.case("tensors/vendor-reconstructor")
    tensor = round_trip(ptformat.load(case.entry)["value"], "checkpoint")
    assert (tensor.reconstructor.name, [option.args for option in tensor.options]) == ("_rebuild_vendor_tensor", [(3,)])
    assert tensor.tobytes().hex() == case.expect["tensors"][0]["data"]


def test_an_untyped_tensor_is_refused_with_the_flag_that_torch_cannot_load():
    tensor = ptformat.load(CORPUS.case("tensors/untyped-requires-grad").entry)["value"]
    with pytest.raises(ptformat.WriteError, match="requires_grad"):
        round_trip(tensor, "checkpoint")
    tensor.parameter = True
    assert round_trip(tensor, "checkpoint").requires_grad


@pytest.mark.parametrize(
    "array",
    [
        MATRIX,
        MATRIX.T,
        MATRIX[::-1, 1::2],
        MATRIX.astype(">f8"),
        MATRIX.astype(">c8").T,
        MATRIX.astype(ml_dtypes.bfloat16).T,
        MATRIX.astype(ml_dtypes.float8_e5m2),
        MATRIX.astype("u4"),
        MATRIX > 4,
        MATRIX[:0],
        np.float16(2.5),
        np.broadcast_to(MATRIX[0], (2, 4)),
        np.arange(3 << 20, dtype="i4").reshape(-1, 2).T,
    ],
)
@pytest.mark.parametrize("container", ["checkpoint", "legacy", "package"])
def test_an_array_becomes_a_tensor(array, container):
    tensor = round_trip({"x": array}, container)["x"]
    assert (tensor.dtype, tensor.shape) == (array.dtype.name, array.shape)
    assert np.array_equal(tensor.numpy(), array)


def test_arrays_that_share_memory_stay_tied_and_others_do_not():
    other = np.arange(1000.0)
    arrays = {"row": MATRIX[1], "whole": MATRIX, "again": MATRIX, "turned": MATRIX.T, "a": other[:2], "b": other[-2:]}
    loaded = ptformat.load(saved(arrays))
    assert all(np.array_equal(loaded[name].numpy(), array) for name, array in arrays.items())
    assert len({loaded[name].storage for name in ("row", "whole", "again", "turned")}) == 1
    assert (loaded["a"].storage.nbytes, loaded["b"].storage.nbytes) == (16, 16)


def test_storages_are_aligned_and_pythons_zipfile_agrees_with_every_crc():
    data = saved({"a": np.ones(3, "u1"), "b" * 37: MATRIX, "c": np.ones(1 << 19)})
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        assert archive.testzip() is None
        for member in archive.infolist():
            lengths = np.frombuffer(data, "<u2", 2, member.header_offset + 26)
            assert (member.header_offset + 30 + int(lengths.sum())) % 64 == 0


def test_equal_values_give_equal_bytes():
    def value(text, array, members):
        return {"text": [text(), text()], "array": array, "set": set(members), "tuples": [(1, 2), (1, 1 + len([0]))]}

    one = value(lambda: "same", MATRIX, ["a", 8, 0, ("b", 1)])
    other = value(lambda: "".join(["sa", "me"]), np.asfortranarray(MATRIX), [("b", 1), 0, 8, "a"])
    assert saved(one) == saved(other)


def test_pythons_own_unpickler_reads_the_pickle():
    cycle = []
    cycle.append((cycle,))
    value = [-(2**3000), 2**31, 0.1, "\ud800é", b"", b"\xff", bytearray(b"a"), 1j, {1}, frozenset({2}), cycle]
    value += [OrderedDict(a=(1, 2, 3, 4)), {None: True}, [[n] for n in range(300)]]
    data = bytes(records.ZipReader(saved(value)).read("data.pkl"))
    assert match_values(describe(value), describe(pickle.loads(data)), ()) is None
    assert max(opcode.proto for opcode, _, _ in pickletools.genops(data)) == 2


@pytest.mark.parametrize("turn", [lambda array: array, np.transpose])
def test_no_second_copy_of_the_data_is_made(tmp_path, turn):
    array = turn(np.zeros((4096, 4096), "f4"))
    saved(MATRIX)
    tracemalloc.start()
    ptformat.save({"w": array}, tmp_path / "large.pt")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < array.nbytes / 4


def test_saving_over_the_file_that_was_loaded(tmp_path):
    path, large = tmp_path / "model.pt", np.arange(1 << 20)
    ptformat.save({"w": large}, path)
    path.chmod(0o640)
    loaded = ptformat.load(path)
    ptformat.save({"first": MATRIX, **loaded}, path)
    assert np.array_equal(loaded["w"].numpy(), large)
    assert np.array_equal(ptformat.load(path)["w"].numpy(), large)
    assert path.stat().st_mode & 0o777 == (0o666 if WINDOWS else 0o640)  # Windows has no such bits.


@pytest.mark.parametrize("error", [KeyboardInterrupt, OSError])
def test_a_failed_save_leaves_the_old_file_and_nothing_else(tmp_path, error):
    def fail():
        raise error

    (tmp_path / "model.pt").write_bytes(b"old")
    with pytest.raises(error):
        ptformat.save([MATRIX, ptformat.Storage("uint8", 4, "cpu", fail)], tmp_path / "model.pt")
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {"model.pt": b"old"}


@pytest.mark.parametrize(
    ("bad", "words"),
    [(object(), "builtins.object"), (print, "builtin_function"), (np.array(["a"]), "<U1"), (np.ma.ones(1), "Masked")],
)
def test_an_unwritable_value_is_named_by_its_path(bad, words):
    with pytest.raises(ptformat.WriteError, match=words) as caught:
        saved({"model": {"layers": [MATRIX, {"odd": bad}]}})
    assert caught.value.path == ("model", "layers", 1, "odd")
    assert "value['model']['layers'][1]['odd']" in str(caught.value)


def test_what_torch_could_not_read_is_refused():
    with pytest.raises(ptformat.WriteError, match="nested tensor"):
        saved(ptformat.load(CORPUS.case("tensors/nested").path), container="legacy")
    with pytest.raises(ptformat.WriteError, match="script module"):
        saved(ptformat.load(CORPUS.case("package/script-module").path), container="package")
    with pytest.raises(ptformat.WriteError, match="importer"):
        saved(ptformat.load(CORPUS.case("package/reduce-package").path))
    with pytest.raises(ValueError, match="cannot be the name"):
        saved({"../a.txt": b""}, container="package")


def test_items_that_were_added_to_a_record_are_not_appended():
    record = ptformat.load(b"cbuiltins\nset\n(Va\ntR(Vb\n\x90.")
    assert pickle.loads(records.ZipReader(saved(record)).read("data.pkl")) == {"a", "b"}


class WantsTwo:
    def __new__(cls, first, second):
        raise AssertionError("protocols 0 and 1 pass a class's own __new__ by")


class Plain(WantsTwo): ...


class Pair(WantsTwo, tuple): ...


class Row(WantsTwo, list): ...


class Table(WantsTwo, dict): ...


@pytest.mark.parametrize(
    ("cls", "base", "content"), [(Plain, object, None), (Pair, tuple, (1, 2)), (Row, list, [1]), (Table, dict, {1: 2})]
)
def test_an_object_that_its_base_made_is_made_so_again(cls, base, content):
    original = copyreg._reconstructor(cls, base, content)
    original.note = "kept"
    copy = pickle.loads(records.ZipReader(saved(ptformat.load(pickle.dumps(original, 1)))).read("data.pkl"))
    assert (type(copy), copy.note) == (cls, "kept")
    assert content is None or copy == content


def test_a_package_with_no_tensors():
    resources = {"a/config.pkl": {"when": ptformat.Record(ptformat.Global("datetime", "date"), (2020, 1, 2))}}
    loaded = ptformat.load(saved(resources | {"a/notes.txt": "é", "a/raw.bin": b"\0"}, container="package"))
    assert loaded.pop("a/config.pkl")["when"].args == (2020, 1, 2)
    assert loaded == {"a/notes.txt": "é".encode(), "a/raw.bin": b"\0", ".data/extern_modules": "datetime\n"}


def test_zip_records_on_their_own(tmp_path):
    with records.write_zip(tmp_path / "records.zip") as writer:
        writer.write("one", b"1")
        writer.write("folder/empty", b"")
        with pytest.raises(ValueError, match="already"):
            writer.write("ONE", b"")
    reader = records.ZipReader(tmp_path / "records.zip")
    assert {name: bytes(reader.read(name)) for name in reader.names()} == {"one": b"1", "folder/empty": b""}
    assert zipfile.ZipFile(tmp_path / "records.zip").read("archive/one") == b"1"


def test_the_flat_writer_gives_the_bytes_that_the_layout_asks_for():
    case = CORPUS.case("historic/flat-last-record")
    reader, buffer = records.FlatReader(case.path), io.BytesIO()
    with records.write_flat(buffer) as writer:
        keys = [writer.write(reader.read(key)) for key in reader.keys()]  # noqa: SIM118
    assert (keys, buffer.getvalue()) == ([64, 192, 384, 512], case.path.read_bytes())
    assert reader.last().hex() == case.expect["value"]["hex"]


class Filled:
    def __reduce__(self):
        return Filled, (), {"size": 3}, None, None, setattr


@pytest.mark.parametrize("protocol", [2, 5])
def test_an_object_that_a_state_setter_finishes_is_refused(protocol):
    with pytest.raises(ptformat.WriteError, match="further calls") as caught:
        round_trip(ptformat.load(pickle.dumps({"model": [Filled()]}, protocol)), "checkpoint")
    assert caught.value.path[-2:] == ("model", 0)


@pytest.mark.parametrize("value", [{np.int64(1): 2}, {(1, np.float32(2)): 2}, {np.int8(1)}])
def test_a_key_that_would_become_a_tensor_is_refused(value):
    with pytest.raises(ptformat.WriteError, match="would become a tensor"):
        round_trip(value, "checkpoint")
