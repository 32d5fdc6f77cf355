"""What the corpus's score does not show: the rule of each error, the listing, and the library's surface."""

import io
import json
import pickle
import re
import shutil
import subprocess
import sys
from math import prod
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

import ptformat
from ptformat.pickle import calls
from ptformat.records import ZipReader
from ptformat.tensors import content
from ptformat.tensors.dtypes import DTYPES
from ptformat_conformance.model.corpus import frozen_corpus

CORPUS = frozen_corpus()


def path(identifier):
    return CORPUS.case(identifier).entry


def content_of(tensor):
    if tensor.kind.startswith("sparse") and prod(tensor.shape) > 1 << 24:
        return tensor.check_indices()
    return tensor.tobytes().hex() if tensor.has_content else None


def read_wholly(case):
    value = ptformat.load(case.entry, resource=case.resource, ignore_crc="wrong-crc" in case.id)
    rows = ptformat.listing(value)
    return [(row, content_of(row.tensor)) for row in rows]


def test_every_reject_case_breaks_its_own_rule():
    broken = {}
    for case in (case for case in CORPUS.cases() if case.verdict == "reject"):
        with pytest.raises(ptformat.FormatError) as caught:
            read_wholly(case)
        broken[case.id] = caught.value.rule
    assert broken == {identifier: CORPUS.case(identifier).data["rules"][0] for identifier in broken}


def test_a_search_for_any_rule_on_reading_finds_its_code():
    source = "".join(file.read_text("utf-8") for file in Path(ptformat.__file__).parent.rglob("*.py"))
    cited = set(re.findall(r"[a-z-]+\.[a-z0-9-]+", source))
    assert [name for name, rule in CORPUS.rules.items() if rule["kind"] != "write" and name not in cited] == []


@pytest.mark.parametrize("value", [None, 1])
def test_a_short_pickle_is_no_damaged_tar_whatever_its_value(value):
    assert ptformat.load(pickle.dumps(value, 0).ljust(257, b"x") + b"ustar\0") == value


def test_the_listing_has_every_expected_tensor_under_its_name():
    for case in (case for case in CORPUS.cases() if case.verdict in ("load", "either")):
        listed = [(row.name, row.tensor.dtype, list(row.tensor.shape), data) for row, data in read_wholly(case)]
        rows = case.expect["tensors"]
        wanted = [(row["name"], row["dtype"], row["shape"], row["data"]) for row in rows]
        if "value" in case.expect:
            assert listed == wanted, case.id
        else:
            assert [w for w, row in zip(wanted, rows, strict=True) if w not in listed and not row.get("optional")] == []


def test_tensors_outside_a_script_modules_state_dict_are_reachable():
    def names(identifier):
        return {row.name: row.tensor.dtype for row, _ in read_wholly(CORPUS.case(identifier))}

    assert names("torchscript/packed-linear") == {"packed.0": "qint8", "packed.1": "float32", "control": "float32"}
    assert set(names("torchscript/typed-lists")) == {"tables.0", "control"}
    bytecode = ptformat.load(path("torchscript/mobile"), resource="bytecode.pkl")
    assert [row.tensor.numpy().tolist() for row in ptformat.listing(bytecode)] == [[50.5, 51.5]]


def test_resources_are_listed_and_code_is_text():
    archive = path("torchscript/extra-files")
    code = next(name for name in ptformat.resources(archive) if name.startswith("code/"))
    assert "def forward" in ptformat.load(archive, resource=code)
    assert ptformat.load(archive, resource="extra/config.json") == b"{}"
    package = ptformat.load(path("package/text-resource"))
    assert list(package) == ptformat.resources(path("package/text-resource"))
    assert (package["helpers.py"], package["config/labels.txt"].decode()) == ("SIZE = 3\n", "größe\n")
    assert ptformat.resources(path("historic/flat-last-record")) == ["64", "192", "384", "512"]
    assert ptformat.resources(path("core/one-tensor")) == []


@pytest.mark.parametrize("bug", [IndexError, KeyError, TypeError])
def test_a_bug_inside_a_reconstructor_is_not_taken_for_a_fault_of_the_file(monkeypatch, bug):
    def rebuild_parameter(tensor, requires_grad, hooks):
        raise bug("ours")

    monkeypatch.setitem(calls.RECONSTRUCTORS, "torch._utils._rebuild_parameter", rebuild_parameter)
    for padding in (b"", b"N0" * 8):  # Near the end of a pickle, no shortcut is taken.
        with pytest.raises(bug, match="ours"):
            ptformat.load(b"ctorch._utils\n_rebuild_parameter\n(NNNtR" + padding + b".")


def test_a_folder_is_told_apart_in_the_order_of_the_specification(tmp_path):
    def names(**options):
        return [row.name for row in ptformat.listing(ptformat.load(tmp_path, **options))]

    ptformat.save({"sharded": np.ones(1), "other": np.ones(1)}, tmp_path / "shard.bin")
    for index, name in (("pytorch_model.bin.index.json", "sharded"), ("adapter.bin.index.json", "other")):
        (tmp_path / index).write_text(json.dumps({"weight_map": {name: "shard.bin"}}))
    assert names() == ["sharded"]
    case = CORPUS.case("bundles/distributed")
    shutil.copytree(case.path, tmp_path, dirs_exist_ok=True)
    assert names() == names(resource=".metadata") == [row["name"] for row in case.expect["tensors"]]
    assert names(resource="adapter.bin.index.json") == ["other"]


def test_an_unknown_object_is_an_inert_record():
    record = ptformat.load(path("objects/keywords-protocol-2"))["value"]
    assert (record.name, record.args) == ("ptformat_conformance.fixtures.Recorder", (1, "two"))
    assert list(record.kwargs) == ["size", "weight"]


def test_nothing_that_a_file_names_is_imported_or_called(tmp_path):
    mark = tmp_path / "mark"
    record = ptformat.load(b"cthis\ns\n0cos\nmkdir\n(V" + mark.as_posix().encode() + b"\ntR.")
    assert (record.name, mark.exists(), "this" in sys.modules) == ("os.mkdir", False, False)


def test_an_error_gives_the_rule_the_record_and_the_byte():
    with pytest.raises(ptformat.FormatError) as caught:
        ptformat.load(path("tensors/offset-past-storage"))
    error = pickle.loads(pickle.dumps(caught.value))
    assert (error.rule, error.record) == ("tensor.bounds", "data.pkl")
    assert ZipReader(path("tensors/offset-past-storage")).read("data.pkl")[error.offset] == ord("R")


def test_a_tensor_is_a_read_only_view_of_shared_storage():
    value = ptformat.load(path("core/two-views"))
    row, whole = value["row"], value["transposed"]
    assert (whole.dtype, whole.shape, row.storage is whole.storage) == ("float32", (3, 2), True)
    assert np.asarray(whole).tolist() == [[1.5, 4.5], [2.5, 5.5], [3.5, 6.5]]
    assert np.shares_memory(row.numpy(), whole.numpy())
    assert not whole.numpy().flags.writeable
    assert ptformat.load(path("core/dtype-bfloat16"))["value"].numpy().dtype.name == "bfloat16"


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_listing_a_gigabyte_takes_under_forty_mebibytes(tmp_path):
    class Sparse(io.FileIO):
        def write(self, data):  # Leave holes, so that the test costs no disk.
            return super().write(data) if len(data) < 1 << 20 else self.seek(len(data), io.SEEK_CUR) and len(data)

    with Sparse(tmp_path / "large.pt", "w") as file:
        ptformat.save({f"w{n}": np.zeros(1 << 20, "f4") for n in range(256)}, file)
    script = (
        "import re, sys; from ptformat_conformance.cli.main import main; main(['ls', sys.argv[1]]);"
        "print(re.search(r'VmHWM:\\s+(\\d+)', open('/proc/self/status').read())[1])"
    )
    output = subprocess.check_output([sys.executable, "-c", script, tmp_path / "large.pt"], text=True).splitlines()
    assert output[-2] == "256 tensors, 268,435,456 elements"
    assert int(output[-1]) < 40 * 1024


def test_the_reference_imports_neither_the_suite_nor_torch_nor_pythons_unpickler():
    script = (
        "import sys, pkgutil, importlib, ptformat; ptformat.load(sys.argv[1]);"
        "assert not {'numpy', 'pickle', 'zipfile'} & set(sys.modules);"
        "[importlib.import_module(m.name) for m in pkgutil.walk_packages(ptformat.__path__, 'ptformat.')];"
        "assert not {'torch', 'ptformat_conformance'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script, path("core/state-dict")], check=True)


def test_a_device_tensor_is_rounded_to_the_nearest_bfloat16_with_ties_to_even():
    rounded = {0x3F807FFF: 0x3F80, 0x3F808000: 0x3F80, 0x3F808001: 0x3F81, 0x3F818000: 0x3F82, 0xFF7FFFFF: 0xFF80}
    got = content.converted(np.array([*rounded], "<u4").tobytes(), DTYPES["float32"], DTYPES["bfloat16"])
    assert np.frombuffer(got, "<u2").tolist() == [*rounded.values()]


@pytest.mark.parametrize("dtype", ["complex32", "bcomplex32"])
def test_half_precision_complex_numbers_are_pairs_where_ml_dtypes_has_no_such_type(monkeypatch, dtype):
    monkeypatch.delattr(ml_dtypes, dtype, raising=False)
    monkeypatch.delitem(np.sctypeDict, dtype, raising=False)
    case = CORPUS.case(f"tensors/dtype-{dtype}")
    array = ptformat.load(case.path)["value"].numpy()
    assert (array.dtype.names, array.tobytes().hex()) == (("real", "imag"), case.expect["tensors"][0]["data"])


def test_a_dtype_that_ml_dtypes_lacks_has_bytes_and_a_clear_error_for_an_array(monkeypatch):
    monkeypatch.delattr(ml_dtypes, "float8_e5m3fnu", raising=False)
    monkeypatch.delitem(np.sctypeDict, "float8_e5m3fnu", raising=False)
    tensor = ptformat.load(frozen_corpus().case("torchscript/cpp-float8-e5m3fnu").path)["value"]
    assert tensor.tobytes() == bytes(range(0x70, 0x76))
    with pytest.raises(ptformat.FormatError, match="has no float8_e5m3fnu: upgrade it"):
        tensor.numpy()
