"""What `ls`, `check`, `explain` and `convert` say of all that a listing does not show."""

import json
import pickle
import re
import subprocess
import sys

import ml_dtypes
import numpy as np
import pytest

from ptformat import Limits
from ptformat_conformance.generator.containers.checkpoint import checkpoint
from ptformat_conformance.generator.model import Call, Global, Storage, Tensor, tensor
from ptformat_conformance.model.corpus import frozen_corpus
from ptformat_inspector.accounting.account import account_of
from ptformat_inspector.encoders.zip_builder import Member

from .values import dtensor, instance, legacy, sharded_tensor, wrapper, zero3, zipped

CORPUS = frozen_corpus()
FIRST, SECOND = {"w": tensor((2,))}, {"hidden": tensor((7,), "uint8")}


def holding(value):
    return zipped(FIRST | {"extra": value})


def with_record():
    archive = checkpoint(FIRST)
    archive.members.append(Member("archive/data/9", bytes(range(7))))
    return archive.tobytes()


def listed(run, *arguments):
    status, out, _ = run("ls", *arguments, "--json")
    assert status == 0
    return json.loads(out)


UNLISTED = {
    "legacy, legacy": (lambda: legacy(FIRST) + legacy(SECOND), "another save"),
    "legacy, zip": (lambda: legacy(FIRST) + zipped(SECOND), "another save"),
    "zip, legacy": (lambda: zipped(FIRST) + legacy(SECOND), "another save"),
    "pickle, pickle": (lambda: pickle.dumps({"w": np.ones(2)}) + pickle.dumps(np.ones(7, "u1")), "another save"),
    "bytes after a legacy file": (lambda: legacy(FIRST) + b"surplus", "followed by 7 bytes"),
    "bytes after a zip": (lambda: zipped(FIRST) + b"surplus", "followed by 7 bytes"),
    "zip in bytes": (lambda: holding(zipped(SECOND)), "bytes value 'extra' holds a checkpoint"),
    "legacy in a bytearray": (lambda: holding(bytearray(legacy(SECOND))), "bytes value 'extra' holds a checkpoint"),
    "BytesIO": (lambda: holding(Call(Global("_io", "BytesIO"), state=(zipped(SECOND), 0, None))), "'extra.0' holds"),
    "pickle in bytes": (lambda: holding(pickle.dumps(np.ones(7, "u1"))), "holds a pickle"),
    "other format in bytes": (lambda: holding(b"GGUF123"), "holds a GGUF file"),
    "record": (with_record, "no pickle mentions: 'data/9'"),
    "set": (lambda: holding({SECOND["hidden"]}), "only in a set, under 'extra'"),
    "key": (lambda: holding({SECOND["hidden"]: 1}), "only in a dict's key, under 'extra'"),
    "callable": (lambda: holding(Call(Call(Global("a", "b"), (SECOND["hidden"],)))), "an object that is called"),
}


@pytest.mark.parametrize("kind", UNLISTED)
def test_what_is_not_listed_is_named_and_can_be_had(run, file, kind):
    make, words = UNLISTED[kind]
    path = file(make())
    status, out, err = run("ls", path)
    assert (status, "1 tensor, 2 elements" in out, err.count("\n"), words in err) == (0, True, 1, True)
    option = re.search(r"--unlisted \d+", err)[0].split()
    assert [(row["dtype"], row["shape"]) for row in listed(run, path, *option)] == [("uint8", [7])]
    status, out, _ = run("check", path, "--json")
    assert (status, [words in each["message"] for each in json.loads(out)["files"][0]["warnings"]].count(True)) == (
        0,
        1,
    )
    assert words in run("convert", path, "-o", "out.safetensors")[2]
    assert run("convert", path, *option, "-o", "out.safetensors")[1] == "out.safetensors: 1 tensor, 7 elements\n"


@pytest.mark.parametrize(
    ("case", "words"),
    [
        ("zip/member-not-in-directory", "belong to no member"),
        ("zip/record-too-long", "beyond the storage in 'data/0'"),
        ("pickle/tensor-replaced", "1 storage of 12 bytes"),
        ("pickle/tensors-after-stop-bytes", "followed by 14 bytes"),
        ("bundles/shards-unlisted-entry", "'spare'"),
    ],
)
def test_explain_names_what_a_case_leaves_unlisted(run, case, words):
    path = CORPUS.case(case).entry
    (unlisted,) = json.loads(run("explain", path, "--json")[1])["unlisted"]
    assert words in unlisted["message"]
    assert len(listed(run, path, "--unlisted", unlisted["number"])) == 1


def test_ordinary_files_have_nothing_unsaid():
    cases = [case for case in CORPUS.cases() if case.profile in ("core", "release") and case.verdict == "load"]
    accounts = {case.id: account_of(str(case.entry), case.resource, Limits()) for case in cases}
    assert len(accounts) > 80
    assert [
        case for case, found in accounts.items() if found.cautions or not all(o.usual for o in found.omissions)
    ] == []


def test_example_inputs_are_mentioned_without_a_warning(run):
    _, out, err = run("ls", CORPUS.case("bundles/export").entry)
    assert (err, "--resource data/sample_inputs/model.pt" in out) == ("", True)


def test_a_tensor_that_is_listed_is_not_missed_in_a_key(run, file):
    assert run("ls", file(holding({FIRST["w"]: "as an optimizer keeps its state"})))[2] == ""


def test_joined_zips_are_refused_and_each_can_be_read(run, file):
    path = file(zipped(FIRST) + zipped(SECOND) + legacy({"third": tensor()}))
    for command in ("ls", "check", "explain"):
        status, out, err = run(command, path)
        assert (status, "3 saves joined" in out + err) == (1, True)
    assert [listed(run, path, "--unlisted", n)[0]["name"] for n in (1, 2, 3)] == ["w", "hidden", "third"]
    assert [run("ls", path, "--unlisted", n)[0] for n in (0, 4)] == [2, 2]


def test_the_option_leads_through_any_depth(run, file):
    path = file(legacy(FIRST) + legacy(FIRST) + holding(zipped(SECOND)))
    assert "--unlisted 2 --unlisted 1" in run("ls", path, "--unlisted", 2)[2]
    assert listed(run, path, "--unlisted", 2, "--unlisted", 1)[0]["name"] == "hidden"


def test_very_many_saves_give_a_few_lines(run, file):
    status, _, err = run("ls", file(pickle.dumps(1) * 10_000))
    assert (status, err.count("\n"), "80 more" in err) == (0, 21, True)


def test_a_storage_that_an_unknown_function_is_given_is_not_taken_for_a_tensor(run, file):
    path = file(holding(Call(Global("vendor", "rebuild"), (Storage("float32", bytes(24)), "2x3"))))
    assert "'vendor.rebuild', which is unknown" in run("ls", path)[2]
    _, out, err = run("convert", path, "-o", "out.pt", "--partial")
    assert ("1 tensor, 2 elements" in out, "'extra.0'" in err) == (True, True)


def test_ls_says_what_a_row_is_part_of(run, file):
    value = {
        "plain": tensor((2,), subclass=Global("lib", "Tagged")),
        "packed": wrapper((4, 8), data=tensor((4, 4), "int8")),
        "rows": dtensor((5, 4), tensor((2, 4)), "Shard", dim=0),
        "copy": dtensor((2,), tensor((2,)), "Replicate"),
        "term": dtensor((2,), tensor((2,)), "Partial"),
        "old": sharded_tensor((6, 4), {(3, 0): tensor((3, 4))}, 2),
    }
    path = file(zipped(value | {"tied": value["packed"], "elsewhere": sharded_tensor((6, 4), {}, 2)}))
    _, out, err = run("ls", path)
    assert {
        line.split()[0]: re.split(r"  +", line)[-1] for line in out.splitlines()[1:-1] if "._spec." not in line
    } == {
        "plain": "Tagged",
        "packed.data": "part of Wrapper float32 [4, 8]",
        "rows._local_tensor": "one shard of DTensor float32 [5, 4]: Shard(0), at [1] in the mesh",
        "copy._local_tensor": "part of DTensor float32 [2]",
        "term._local_tensor": "one shard of DTensor float32 [2]: Partial(), at [1] in the mesh",
        "old.0.0.tensor": "one shard of ShardedTensor float32 [6, 4]: 1 of 2, at [3, 0]",
        "tied.data": "part of Wrapper float32 [4, 8]",
    }
    assert "no tensor inside: 'elsewhere'" in err
    rows = listed(run, path)
    assert (rows[0]["subclass"], rows[0]["part_of"]) == ("lib.Tagged", None)
    whole = {"name": "tied", "subclass": "lib.Wrapper", "dtype": "float32", "shape": [4, 8], "shard": None}
    assert rows[-1]["part_of"] == whole


def without_crc(storage):
    archive = checkpoint({"w": Tensor(storage, (2,), (1,))})
    archive["data/0"].crc = 0
    return archive.tobytes()


@pytest.mark.parametrize(
    ("make", "cautions"),
    [
        (lambda: zipped(zero3()), ["zero3-placeholders"]),
        (lambda: zipped({"a.weight": tensor((0,)), "a.bias": tensor((0,))}), ["zero3-placeholders"]),
        (lambda: zipped({"a.weight": tensor((2,)), "observer.min_val": tensor((0,))}), []),
        (lambda: without_crc(Storage("float32", bytes(8))), ["skip-data"]),
        (lambda: without_crc(tensor((2,)).storage), []),
        (lambda: zipped(Tensor(Storage("float32", bytes(8)), (2,), (1,))), []),
        (lambda: zipped(dtensor((5, 4), tensor((2, 4)), "Shard", dim=0)), ["lone-shard"]),
    ],
)
def test_explain_knows_tensors_that_are_not_the_weights(run, file, make, cautions):
    assert [each["id"] for each in json.loads(run("explain", file(make()), "--json")[1])["cautions"]] == cautions


def test_text_from_a_file_stays_text_in_a_warning(run, file):
    name = "\x1b[2J$(id)"
    archive = checkpoint({name: zipped(SECOND), "set": {name: {tensor()}}, "w": instance(f"a.{name}", x=tensor())})
    archive.members.append(Member(f"archive/{name}", b"x"))
    for command in (["ls"], ["convert", "-o", "out.pt"]):
        err = run(*command, file(archive.tobytes()))[2]
        assert (err.count("\\x1b[2J"), err.replace("\n", "").isprintable()) == (3, True)


def test_ls_and_convert_import_nothing_slow_for_an_ordinary_file(tmp_path):
    path, out = str(CORPUS.case("core/state-dict").path), str(tmp_path / "out.safetensors")
    script = (
        "import sys; from ptformat_conformance.cli.main import main; "
        f"main(['ls', {path!r}]); main(['convert', {path!r}, '-o', {out!r}]); print(*sys.modules)"
    )
    printed = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert {"numpy", "rich", "jsonschema", "pytest", "safetensors"}.isdisjoint(printed.split())


class WithUnit(np.ndarray):
    def __reduce__(self):
        function, args, state = super().__reduce__()
        return function, args, (state, {"unit": "m"})


UNKNOWN_FORM = "1 NumPy array of an unknown dtype or form: 'm'"


@pytest.mark.parametrize("protocol", [2, 5])
@pytest.mark.parametrize(
    ("array", "what", "harmless"),
    [
        (np.ma.array([1.0, 2], mask=[0, 1]), "the data and the mask of 1 masked array: 'm'", False),
        (np.ma.array(["a"]), UNKNOWN_FORM, False),
        (np.zeros(2, "f4,i4").view(np.recarray), UNKNOWN_FORM, False),
        (np.zeros(2, ml_dtypes.bfloat16), UNKNOWN_FORM, False),
        (np.ndarray((2,)).view(WithUnit), UNKNOWN_FORM, False),
        (np.array(["cat", "dog"]), "1 NumPy array of text: 'm'", True),
        (np.array([1.5, None]), "1 NumPy array of objects: 'm'", True),
        (np.array(["2026"], "M8[D]"), "1 NumPy array of dates: 'm'", True),
    ],
)
def test_no_numpy_array_is_passed_over_in_silence(array, what, harmless, protocol):
    account = account_of(pickle.dumps({"m": array, "label": np.str_("a"), "w": np.ones(2)}, protocol), None, Limits())
    assert [row.name for row in account.rows] == ["w"]
    assert [(omission.what, omission.harmless) for omission in account.omissions] == [(what, harmless)]


def test_a_masked_arrays_data_and_mask_can_be_read():
    masked = np.ma.array([[1, 2], [3, 4]], mask=[[0, 1], [0, 0]]).T
    rows = account_of(pickle.dumps({"m": masked}), None, Limits(), [1]).rows
    found = {row.name: row.tensor.numpy().tolist() for row in rows}
    assert found == {"m.data": [[1, 3], [2, 4]], "m.mask": [[False, False], [True, False]]}
