"""`ptformat reduce`: small, with the same features, with nothing of the weights, and failing in the same way."""

import io
import json
import os
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ptformat
from ptformat.spans import Span
from ptformat.tensors.kinds import DenseTensor, SparseTensor
from ptformat_conformance.cli.main import main
from ptformat_conformance.model.corpus import frozen_corpus
from ptformat_inspector.cli.reduce import is_public
from ptformat_inspector.features import features, of_tensor
from ptformat_inspector.reduction.reducer import REWRITTEN, Reducer
from ptformat_inspector.tolerant_reading import read_tolerantly
from tests import PROJECT

SECRET = np.float32(123456.789)


def reduced(source, anonymous=False):
    reducer = Reducer(source, ptformat.Limits(), anonymous)
    return reducer.reduced(reducer.usual_plan)


def weights(*shape):
    return np.full(shape, SECRET)


def view(whole, array):
    """`array` as a view of the storage of `whole`, which the writer would otherwise copy it out of."""
    storage = ptformat.Storage.of("float32", Span.of(whole.tobytes()))
    offset = (array.ctypes.data - whole.ctypes.data) // 4
    return DenseTensor("float32", array.shape, tuple(s // 4 for s in array.strides), storage=storage, offset=offset)


def model():
    whole, tied = weights(64, 48), weights(50, 40)
    layers = {f"layers.{number}.weight": weights(40, 30) for number in range(150)}
    odd = {"slice": view(whole, whole[8:, :16]), "embed": tied, "head": tied, "half": np.ones(900, np.float16)}
    call = ptformat.Record(ptformat.Global("acme.secret_project", "Config"), state={"customer": "Zürich"}, new=True)
    return layers | odd | {"config": call, "notes": "confidential " * 100, "losses": [0.5] * 5000}


@pytest.fixture
def reduce(tmp_path, capsys):
    def run(value, *options, container="checkpoint"):
        large, small = tmp_path / "large.pt", tmp_path / "small.pt"
        ptformat.save(value, large, container=container)
        before = large.read_bytes()
        status = main(["reduce", str(large), "-o", str(small), "--json", *options])
        assert large.read_bytes() == before
        output = capsys.readouterr()
        return (json.loads(output.out), small.read_bytes()) if status == 0 else (status, output.err)

    return run


@pytest.mark.parametrize("container", ["checkpoint", "legacy"])
def test_a_model_keeps_its_features_and_none_of_its_weights(reduce, container):
    report, small = reduce(model(), "--no-anonymous", container=container)
    assert report["input"]["bytes"] > 700_000
    assert len(small) < 3000
    assert SECRET.tobytes() not in small
    assert report["features"]["lost"] == report["features"]["gained"] == []
    assert {"gaps", "offset", "tied", "dtype:float16", "opcode:LONG_BINPUT"} <= set(features(read_tolerantly(small)))
    assert {"slice", "Zürich"} <= set(report["remains"]["texts"])
    assert "acme.secret_project.Config" in report["remains"]["globals"]


def test_long_text_is_cut_and_long_bytes_are_replaced(reduce):
    report, small = reduce({"text": "abcd" * 500, "blob": b"secret" * 500}, "--no-anonymous")
    assert b"secret" not in small
    assert ptformat.load(small)["text"] == "abcd" * 10
    assert "abcd" * 10 in report["remains"]["texts"]


@pytest.mark.parametrize("options", [[], ["--anonymous"]])
def test_names_and_text_are_replaced(reduce, options):
    report, small = reduce(model(), *options)
    for word in ("layers", "slice", "acme", "secret", "Config", "customer", "rich", "confidential"):
        assert word.encode() not in small
        assert word not in str(report)
    assert report["features"]["lost"] == []


@pytest.mark.parametrize("protocol", range(6))
def test_a_numpy_array_is_replaced(protocol):
    value = {"c": weights(100, 30), "f": np.asfortranarray(weights(20, 50)), "one": SECRET}
    small = reduced(pickle.dumps(value, protocol)).data
    loaded = pickle.loads(small)
    assert len(small) < 1500
    assert loaded.keys() == value.keys()
    assert not any((array == SECRET).any() for array in loaded.values())
    assert loaded["f"].flags.f_contiguous


def test_a_large_sparse_tensor_gets_new_indices(reduce):
    def dense(array):
        storage = ptformat.Storage.of(array.dtype.name, Span.of(array.tobytes()))
        return DenseTensor(array.dtype.name, array.shape, (1,), storage=storage)

    parts = {"crow_indices": np.arange(2001), "col_indices": np.arange(2000) % 700, "values": weights(2000)}
    matrix = SparseTensor("float32", (2000, 700), layout="sparse_csr", parts={k: dense(v) for k, v in parts.items()})
    _, small = reduce({"matrix": matrix})
    loaded = ptformat.load(small)["n1"]
    assert len(small) < 2000
    assert (loaded.kind, np.count_nonzero(loaded.numpy())) == ("sparse_csr", loaded.parts["values"].shape[0])


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 3), st.integers(4, 12), st.integers(1, 3)), max_size=3), st.data())
def test_a_view_stays_of_its_kind(slices, data):
    whole = weights(*[12] * len(slices), 50)
    array = whole[(*(slice(*bounds) for bounds in slices), ...)]
    array = array.transpose(data.draw(st.permutations(range(array.ndim))))
    array = np.broadcast_to(array, (7, *array.shape)) if data.draw(st.booleans()) else array
    file = io.BytesIO()
    ptformat.save(view(whole, array), file)
    small = ptformat.load(reduced(file.getvalue()).data)
    assert set(of_tensor(small)) == set(of_tensor(view(whole, array)))
    assert max(small.shape) <= 3


@pytest.mark.slow
def test_what_torch_writes_keeps_its_features():
    changed, count = {}, 0
    for case in frozen_corpus().cases():
        provenance = case.data["provenance"]
        by_torch = provenance.get("writer", "").startswith("torch") and "synthesised" not in provenance
        if by_torch and case.verdict == "load" and case.data["container"] in REWRITTEN:
            count += 1
            after = features(reduced(case.entry, anonymous=count % 2).reading)
            # With fewer entries, nothing may be left to fetch from the memo.
            lost = features(read_tolerantly(case.entry)).keys() - after.keys() - {"opcode:BINGET", "opcode:LONG_BINGET"}
            if lost := [feature for feature in lost if is_public(feature) or not count % 2]:
                changed[case.id] = lost
    assert changed == {}
    assert count > 200


@pytest.fixture
def buggy_loaders(monkeypatch):
    monkeypatch.chdir(PROJECT / "tests")


@pytest.mark.usefixtures("buggy_loaders")
def test_a_misreading_is_kept_and_all_else_goes(reduce):
    value = model()
    del value["config"]
    whole = np.arange(3000, dtype=np.float32).reshape(60, 50)
    value["slice"] = view(whole, whole[:, :16])
    report, small = reduce(value, "--impl=buggy_loaders:ignores_strides")
    assert ["gaps" in of_tensor(tensor) for tensor in ptformat.load(small).values()] == [True]
    assert report["loader"]["original"]["outcome"] == report["loader"]["reduced"]["outcome"] == "wrong"


@pytest.mark.usefixtures("buggy_loaders")
def test_a_misreading_is_found_in_a_file_that_is_too_large_for_one_answer(reduce, monkeypatch):
    monkeypatch.setattr("ptformat_conformance.drivers.process.LONGEST_OUTPUT", 1 << 16)
    monkeypatch.setattr("ptformat_conformance.diagnosis.shrinking.LARGEST_ANSWER", 1 << 14)
    whole = weights(300, 200)
    value = {"plain": weights(300, 200), "slice": view(whole, whole[:, :16])}
    report, small = reduce(value, "--impl=buggy_loaders:ignores_strides", "--no-anonymous")
    assert list(ptformat.load(small)) == ["slice"]
    assert [report["loader"][file]["outcome"] for file in ("original", "reduced")] == ["loaded", "wrong"]


def test_a_failure_that_needs_a_name_is_kept_only_on_request(reduce, tmp_path):
    (tmp_path / "picky.py").write_text(
        "import ptformat\n"
        "def load(path):\n"
        "    value = {name: tensor.numpy() for name, tensor in ptformat.load(path).items()}\n"
        "    if 'b7' in value and len(value['b7']) > 10:\n"
        "        raise ValueError(f'b7 has {len(value[\"b7\"])} rows')\n"
        "    if len(value) == 1 and 'b7' not in value:\n"
        "        raise ValueError('another failure')\n"
        "    return value\n"
    )
    value, impl = {f"b{n}": weights(1000) for n in range(20)}, f"--impl={tmp_path / 'picky.py'}"
    status, message = reduce(value, impl)
    assert (status, "--no-anonymous" in message, (tmp_path / "small.pt").exists()) == (1, True, False)
    assert "b7" not in message
    report, small = reduce(value, impl, "--no-anonymous")
    assert {name: tensor.shape for name, tensor in ptformat.load(small).items()} == {"b7": (17,)}
    assert "b7 has 17 rows" in report["loader"]["reduced"]["detail"]


def test_a_failure_on_a_class_and_a_size_is_kept_without_either(reduce, tmp_path):
    (tmp_path / "picky.py").write_text(
        "import ptformat\n"
        "def load(path):\n"
        "    values = list(ptformat.load(path).values())\n"
        "    names = [value.name for value in values if isinstance(value, ptformat.Record)]\n"
        "    if names and any(max(getattr(value, 'shape', [0])) > 100 for value in values):\n"
        "        raise ValueError(f'no class {names[0]} under /home/alice')\n"
        "    return {}\n"
    )
    value = {"config": model()["config"], "weight": weights(777, 123)}
    report, small = reduce(value, f"--impl={tmp_path / 'picky.py'}")
    assert [row.tensor.shape for row in ptformat.listing(ptformat.load(small))] == [(300, 16)]
    assert report["loader"]["reduced"]["outcome"] == "refused"
    assert [word for word in ("acme", "alice", "777", "123", "large") if word in str(report)] == []


def test_a_loader_that_reads_the_file_gives_nothing_to_reduce(reduce, tmp_path):
    status, message = reduce({"w": weights(9)}, "--impl=reference")
    assert (status, "no failure to keep" in message, (tmp_path / "small.pt").exists()) == (1, True, False)


@pytest.mark.parametrize(
    ("identifier", "words"), [("bundles/shards", "one of its shards"), ("zip/truncated", "ptformat check")]
)
def test_what_cannot_be_rewritten_is_refused(identifier, words, tmp_path, capsys):
    assert main(["reduce", str(frozen_corpus().case(identifier).entry), "-o", str(tmp_path / "small.pt")]) == 1
    assert words in capsys.readouterr().err
    assert not (tmp_path / "small.pt").exists()


def test_a_read_only_file_is_not_replaced(reduce, tmp_path):
    (tmp_path / "small.pt").write_text("precious")
    (tmp_path / "small.pt").chmod(0o444)
    status, message = reduce({"w": weights(9)})
    assert (status, "read-only" in message, (tmp_path / "small.pt").read_text()) == (2, True, "precious")


def test_the_loader_is_never_the_output(reduce, tmp_path):
    (tmp_path / "small.pt").write_text("def load(path): ...")
    assert reduce({"w": weights(9)}, f"--impl={tmp_path / 'small.pt'}:load")[0] == 2
    assert (tmp_path / "small.pt").read_text() == "def load(path): ..."


def test_what_remains_is_listed_uncut(tmp_path, capsys):
    texts = [f"{number:03}" + "é\n" * 90 for number in range(250)]
    value = [tuple(zip(texts[at : at + 10], range(at, at + 10), strict=True)) for at in range(0, 250, 10)]
    (tmp_path / "large.pt").write_bytes(pickle.dumps((tuple(value[:15]), tuple(value[15:])), 2))
    assert main(["reduce", str(tmp_path / "large.pt"), "-o", str(tmp_path / "small.pt"), "--no-anonymous"]) == 0
    listed = set(capsys.readouterr().out.replace(",", " ").split())
    assert listed >= {*map(repr, texts), *map(str, range(250))}


def test_the_input_is_never_the_output(tmp_path):
    ptformat.save({"w": weights(99)}, tmp_path / "model.pt")
    before = (tmp_path / "model.pt").read_bytes()
    os.link(tmp_path / "model.pt", tmp_path / "link.pt")
    assert main(["reduce", str(tmp_path / "model.pt"), "-o", str(tmp_path / "link.pt")]) == 2
    assert (tmp_path / "link.pt").read_bytes() == before
