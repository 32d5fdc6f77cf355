"""`ptformat convert`. Safetensors is read back by its own library, and held to the cases' expectations."""

import io
import json
import os
import shutil
import sys
import tracemalloc
import zlib
from pathlib import Path

import numpy as np
import pytest
import safetensors

import ptformat
from ptformat_conformance.generator.containers.checkpoint import checkpoint
from ptformat_conformance.generator.model import Global, Meta, Storage, Tensor, tensor
from ptformat_conformance.model.corpus import frozen_corpus
from ptformat_conformance.model.dtypes import DTYPES
from ptformat_inspector.accounting.account import account_of
from ptformat_inspector.conversion import blocks
from ptformat_inspector.encoders.zip_builder import DEFLATED

from .values import dtensor, module, wrapper, zero3, zipped

CORPUS = frozen_corpus()
OUTPUTS = ("out.safetensors", "out.pt")
WITH_EVERY_DTYPE = "0.7"
NAMES = {dtype.safetensors: name for name, dtype in DTYPES.items()}


def written(path):
    """The dtype, shape and content of each tensor, by name."""
    if path.endswith(".pt"):
        return {name: (t.dtype, list(t.shape), t.tobytes().hex()) for name, t in ptformat.load(path).items()}
    found = dict(safetensors.deserialize(Path(path).read_bytes()))
    for entry in (entry for entry in found.values() if entry["dtype"] == "F4"):
        entry["shape"][-1] //= 2
    return {name: (NAMES[entry["dtype"]], entry["shape"], entry["data"].hex()) for name, entry in found.items()}


def names(run, path, *options, out="out.safetensors"):
    status, _, err = run("convert", path, "-o", out, *options)
    assert status == 0, err
    return sorted(written(out)), err


def sample():
    """A case of each dtype and each container, and a tenth of the others that are plain dicts of tensors."""
    seen = set()
    for case in CORPUS.cases():
        rows = case.expect.get("tensors") if case.verdict == "load" and case.profile != "ecosystem" else None
        if rows and all(
            row["reach"] == "root" and row["kind"] == "dense" and isinstance(row["data"], str) for row in rows
        ):
            traits = {case.data["container"], *(row["dtype"] for row in rows)}
            if traits - seen or zlib.crc32(case.id.encode()) % 10 == 0:
                seen |= traits
                yield case, {row["name"]: (row["dtype"], row["shape"], row["data"]) for row in rows}


@pytest.mark.parametrize("out", OUTPUTS)
def test_the_output_has_the_tensors_that_a_case_expects(run, file, out):
    pytest.importorskip("safetensors", WITH_EVERY_DTYPE)
    dtypes = set()
    for case, expected in sample():
        resource = ["--resource", case.resource, "--allow-shards"] if case.resource else []
        status, _, err = run("convert", case.entry, "-o", out, "--partial", "--allow-raw", *resource)
        held = {name: row for name, row in expected.items() if out == "out.pt" or DTYPES[row[0]].safetensors}
        assert (written(out) if status == 0 else {}) == held, case.id
        assert all(repr(name) in err for name in expected.keys() - held.keys()), case.id
        dtypes |= {dtype for dtype, _, _ in held.values()}
    wanted = {name for name, d in DTYPES.items() if d.safetensors or (out == "out.pt" and d.kind != "quantized")}
    assert dtypes >= wanted


@pytest.mark.parametrize("out", OUTPUTS)
@pytest.mark.parametrize(
    "case", ["core/transposed", "core/every-second", "zip/big-endian-float32", "tensors/conjugate"]
)
def test_small_blocks_give_the_same_content(run, file, monkeypatch, case, out):
    pytest.importorskip("safetensors", WITH_EVERY_DTYPE)
    monkeypatch.setattr(blocks, "BLOCK", 16)
    names(run, CORPUS.case(case).entry, out=out)
    expected = CORPUS.case(case).expect["tensors"]
    assert written(out) == {row["name"]: (row["dtype"], row["shape"], row["data"]) for row in expected}


@pytest.mark.parametrize("case", ["tensors/sparse-csr", "tensors/quantized-per-channel"])
def test_what_safetensors_cannot_hold_is_named_and_a_checkpoint_keeps_it(run, file, case):
    case = CORPUS.case(case)
    assert "'value'. Give -o a name that ends in .pt" in run("convert", case.entry, "-o", "out.safetensors")[2]
    assert names(run, case.entry, out="out.pt")[1] == ""
    assert ptformat.canonical(ptformat.load("out.pt")) == case.expect["value"]


def test_a_checkpoint_has_no_class_or_device_and_keeps_ties(run, file):
    weight = tensor((2, 3), parameter=True, requires_grad=True, subclass=Global("lib", "Tagged"))
    weight.storage.location = "cuda:1"
    path = file(zipped(module({"a": weight, "b": Tensor(weight.storage, (2, 3), (3, 1))})))
    for out in OUTPUTS:
        assert names(run, path, out=out) == (["a", "b"], "")
        assert written(out)["a"] == written(out)["b"] == ("float32", [2, 3], weight.storage.data.hex())
    assert run("check", "out.pt", "--strict")[0] == 0
    a, b = ptformat.load("out.pt").values()
    assert (a.storage is b.storage, a.device, a.parameter, a.requires_grad, a.subclass) == (
        True,
        "cpu",
        False,
        False,
        None,
    )


def test_a_part_loses_its_prefix_and_nothing_else_comes_along(run, file):
    flat = tensor((6,), "int64", first=0x5EC2E7)
    weights = {"model.fc": Tensor(flat.storage, (2,), (1,), 4), "model_ema.fc": tensor()}
    path = file(zipped({"state_dict": weights, "optimizer": [flat]}))
    assert "--part state_dict" in run("convert", path, "-o", "out.pt")[1]
    assert names(run, path, "--part", "state_dict")[0] == ["model.fc", "model_ema.fc"]
    kept, err = names(run, path, "--part", "state_dict.model", out="out.pt")
    assert (kept, "'state_dict.model_ema.fc', 'optimizer.0'" in err) == (["fc"], True)
    assert flat.storage.data[:8] not in Path("out.pt").read_bytes()
    status, _, err = run("convert", path, "--part", "state_dict.ema", "-o", "other.pt")
    assert (status, "'state_dict.model', 'state_dict.model_ema'" in err, os.path.exists("other.pt")) == (2, True, False)


def test_a_module_gives_its_state_dict_and_names_the_rest(run, file):
    head = module({"w": tensor()}, {"mean": tensor(), "mask": tensor()}, stride=tensor())
    head.state["_non_persistent_buffers_set"] = {"mask"}
    path = file(zipped({"ema": module(modules={"head": head}, cache=[Meta("int8", (1,))])}))
    kept, err = names(run, path, "--part", "ema")
    assert (kept, "'ema.head.mask', 'ema.head.stride', 'ema.cache.0'" in err) == (["head.mean", "head.w"], True)
    kept, err = names(run, path, "--part", "ema", "--all", "--partial")
    assert (kept, "meta device: 'ema.cache.0'" in err) == (["head.mask", "head.mean", "head.stride", "head.w"], True)
    assert names(run, path, "--part", "ema.head.stride")[0] == ["stride"]


def test_a_wrapper_of_one_tensor_gives_it_its_name(run, file):
    value = {
        "same": wrapper((2, 3), inner=tensor()),
        "packed": wrapper((2, 3), data=tensor((2, 3), "int8"), scale=tensor()),
        "copy": dtensor((2, 3), tensor(), "Replicate"),
    }
    kept, err = names(run, file(zipped(value)), "--allow-raw")
    assert kept == ["copy", "packed.data", "packed.scale", "same"]
    assert "code is needed to make sense of them: 'same', 'packed.data', 'packed.scale'" in err


def test_colliding_names_are_refused_or_numbered(run, file):
    tied = tensor()
    path = file(zipped({"a.b": tensor(first=1), "a": {"b": tensor(first=2)}, "t.t": tied, "t": {"t": tied}}))
    status, _, err = run("convert", path, "-o", "out.pt")
    assert (status, "name: 'a.b'. --allow-collisions" in err, os.listdir()) == (1, True, [path])
    assert names(run, path, "--allow-collisions")[0] == ["a.b", "a.b#2", "t.t"]
    assert written("out.safetensors")["a.b#2"][2] == tensor(first=2).storage.data.hex()


@pytest.mark.parametrize(
    ("name", "value", "kept"),
    [
        ("rank0.pt", {"w": dtensor((5, 4), tensor((2, 4)), "Shard", dim=0)}, ["w"]),
        ("model_states.pt", zero3(), ["module.fc.w", "module.norm.mean"]),
        ("optim_states.pt", {"state": {"fp32_flat_groups": [tensor()]}}, ["state.fp32_flat_groups.0"]),
        ("pytorch_model-00001-of-00002.bin", {"w": tensor()}, ["w"]),
        ("consolidated.01.pth", {"w": tensor()}, ["w"]),
    ],
)
def test_a_lone_shard_is_refused_unless_allowed(run, file, name, value, kept):
    assert names(run, file(zipped({"w": tensor()}), "consolidated.00.pth"), out="whole.pt")[1] == ""
    status, _, err = run("convert", file(zipped(value), name), "-o", "out.safetensors")
    assert (status, "only one shard" in err, os.path.exists("out.safetensors")) == (1, True, False)
    assert names(run, name, "--allow-shards")[0] == kept


def test_the_header_is_aligned_and_names_that_it_cannot_hold_are_left_out(run, file):
    value = {"odd": tensor((3,), "int8"), "wide": tensor((1,), "float64"), "__metadata__": tensor(), "\ud800": tensor()}
    kept, err = names(run, file(zipped(value)), "--partial")
    assert (kept, "2 tensors with a name" in err) == (["odd", "wide"], True)
    data = Path("out.safetensors").read_bytes()
    header = json.loads(data[8 : 8 + (length := int.from_bytes(data[:8], "little"))])
    assert (length % 8, header["wide"]["data_offsets"], header["__metadata__"]) == (0, [0, 8], {"format": "pt"})


@pytest.mark.parametrize("out", OUTPUTS)
@pytest.mark.parametrize("case", ["zip/deflate-cut", "safety/expanded-vector", "zip/truncated"])
def test_a_failure_leaves_the_old_output_and_no_other_file(run, file, case, out):
    status, _, err = run("convert", CORPUS.case(case).entry, "-o", file(b"old", out))
    assert (status, err.count("\n"), os.listdir(), Path(out).read_bytes()) == (1, 1, [out], b"old")


def test_nothing_is_written_if_there_is_no_tensor_or_the_format_is_another(run, file):
    assert run("convert", file(zipped({"epoch": 1})), "-o", "out.pt")[0] == 1
    assert run("convert", file(zipped({"w": tensor()})), "-o", "out.npz")[0] == 2
    assert os.listdir() == ["model.pt"]


def test_no_file_of_the_input_is_overwritten(run, file):
    shutil.copytree(CORPUS.case("bundles/shards-unlisted-entry").path, "hub")
    shard, index = "hub/pytorch_model-00002-of-00002.bin", "hub/pytorch_model.bin.index.json"
    os.link(file(zipped({"w": tensor()})), "link.pt")
    before = {path: path.read_bytes() for path in Path().rglob("*.*")}
    for given, out in (("model.pt", "model.pt"), ("model.pt", "link.pt"), (index, shard), ("hub", shard)):
        status, _, err = run("convert", given, "-o", out)
        assert (status, "never changed" in err) == (2, True)
    assert {path: path.read_bytes() for path in Path().rglob("*.*")} == before
    assert run("convert", "hub", "-o", "hub/model.safetensors", "--partial")[0] == 0


def test_standard_input(run, file, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(zipped({"w": tensor()}))))
    assert names(run, "-") == (["w"], "")


@pytest.mark.parametrize("out", OUTPUTS)
def test_memory_does_not_grow_with_a_compressed_file(run, file, out):
    archive = checkpoint([Tensor(Storage("int8", bytes(1 << 18)), (1 << 18,), (1,)) for _ in range(16)])
    for member in archive.members:
        member.method = DEFLATED
    run("convert", file(zipped(tensor((2,), "bool"))), "-o", out)  # What it imports is not counted.
    path = file(archive.tobytes())
    tracemalloc.start()
    status = run("convert", path, "-o", out)[0]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (status, peak < os.path.getsize(out) / 2) == (0, True)


def test_progress_is_told_of_every_byte(file):
    ptformat.save({"plain": np.ones((4, 4)), "flags": np.ones(3, bool)}, "model.pt")
    tensors, told = [row.tensor for row in account_of("model.pt", None, ptformat.Limits()).rows], []
    reader = blocks.Reader(tensors * 2, ptformat.Limits(), told.append)
    for each in tensors:
        assert b"".join(reader.blocks(each)) == reader.span(each).tobytes() == each.tobytes()
    assert told == [128, 128, 3, 3]
