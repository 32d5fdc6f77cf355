"""`convert` on a model in several files: in a folder, a zip and a tar alike."""

import io
import json
import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

import ptformat
from ptformat import Global, Record

A, B = np.arange(3, dtype="f4"), np.arange(4, dtype="f4")
FIRST, SECOND = "pytorch_model-00001-of-00002.bin", "pytorch_model-00002-of-00002.bin"


def saved(value, **options):
    ptformat.save(value, file := io.BytesIO(), **options)
    return file.getvalue()


def write(files):
    for name, data in files.items():
        Path("model", name).parent.mkdir(parents=True, exist_ok=True)
        Path("model", name).write_bytes(data)


@pytest.fixture(params=["folder", "zip", "tar"])
def packed(request, tmp_path, monkeypatch):
    def pack(files):
        write(files)
        return "model" if request.param == "folder" else shutil.make_archive("model", request.param, base_dir="model")

    monkeypatch.chdir(tmp_path)
    return pack


def converted(run, *arguments):
    status, _, err = run("convert", *arguments, "-o", "out.pt")
    assert os.path.exists("out.pt") == (status == 0)
    return {name: t.numpy().tolist() for name, t in ptformat.load("out.pt").items()} if status == 0 else err


WHOLE, OLD = saved({"a": A, "b": B}), saved({"a": -A, "b": -B})
STATE = {"training_args.bin": saved({"lr": 0.1}), "optimizer.pt": saved({"m": A}), "config.json": b"{}"}
INDEX = {"pytorch_model.bin.index.json": json.dumps({"weight_map": {"a": FIRST, "b": SECOND}}).encode()}
SHARDS = {FIRST: saved({"a": A}), SECOND: saved({"b": B})}
MODELS = {
    "Trainer": {"pytorch_model.bin": WHOLE, "checkpoint-500/pytorch_model.bin": OLD},
    "stale index": {"pytorch_model.bin": WHOLE, **INDEX},
    "stale shards": {"pytorch_model.bin": WHOLE, **INDEX, FIRST: OLD, SECOND: OLD},
    "variant beside": {"diffusion_pytorch_model.bin": WHOLE, "diffusion_pytorch_model.fp16.bin": OLD},
    "adapter": {"adapter_model.bin": WHOLE},
    "index": INDEX | SHARDS,
    "no index": SHARDS,
    "no index, from zero": {"w-0-of-2.pt": SHARDS[FIRST], "w-1-of-2.pt": SHARDS[SECOND]},
}


@pytest.mark.parametrize("layout", MODELS)
def test_a_models_folder_is_one_model(run, packed, layout):
    assert converted(run, packed(MODELS[layout] | STATE)) == {"a": A.tolist(), "b": B.tolist()}


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({FIRST: SHARDS[FIRST]}, SECOND),
        ({SECOND: SHARDS[SECOND]}, FIRST),
        ({FIRST: WHOLE, SECOND: OLD}, "may be ranks"),
        ({"pytorch_model.bin": WHOLE, "2_Dense/pytorch_model.bin": OLD}, "2_Dense"),
        ({"pytorch_model.bin": WHOLE, "model.safetensors": b""}, "would load 'model.safetensors'"),
    ],
    ids=["last missing", "first missing", "same names", "another part", "safetensors too"],
)
def test_a_folder_that_is_not_one_whole_model_is_refused(run, packed, files, words):
    assert words in converted(run, packed(files))


RANKS = {
    "Llama": "consolidated.0{}.pth",
    "Megatron": "mp_rank_0{}/model_optim_rng.pt",
    "Megatron's pipeline": "mp_rank_00_00{}/model_optim_rng.pt",
    "DeepSpeed": "mp_rank_0{}_model_states.pt",
    "GPT-NeoX": "layer_02-model_0{}-model_states.pt",
    "metaseq": "reshard-model_part-{}.pt",
    "NeMo": "tp_rank_0{}_pp_rank_000/model_weights.ckpt",
    "any": "weights_rank{}.pt",
}


@pytest.mark.parametrize("framework", RANKS)
def test_ranks_are_refused_together_and_alone(run, packed, framework):
    names = [RANKS[framework].format(rank) for rank in (0, 1)]
    whole = packed(
        dict.fromkeys(names, WHOLE) | {"model_config.yaml": b""} if framework == "NeMo" else dict.fromkeys(names, WHOLE)
    )
    alone = [f"model/{name}" for name in names]
    for given in (whole, *alone, *map(os.path.dirname, alone)):
        said = converted(run, given)
        assert "only the model's own code can join" in said
        assert "own path" not in said and "out of the archive" not in said
    assert "a" in converted(run, alone[0], "--allow-shards")


@pytest.mark.parametrize(
    ("name", "value", "is_rank"),
    [
        ("consolidated.00.pth", {}, False),
        ("consolidated.01.pth", {}, True),
        ("mp_rank_00/model_optim_rng.pt", {"args": {"tensor_model_parallel_size": 1}}, False),
        ("renamed.pt", {"args": Record(Global("argparse", "Namespace"), state={"model_parallel_size": 2})}, True),
        ("mp_rank_00_model_states.pt", {"mp_world_size": 4}, True),
        ("lora_rank_8.pt", {}, False),
    ],
)
def test_a_file_with_no_other_rank_beside_it(run, tmp_path, monkeypatch, name, value, is_rank):
    monkeypatch.chdir(tmp_path)
    write({name: saved({"model": {"a": A}} | value), "lora_rank_16.pt": WHOLE})
    result = converted(run, f"model/{name}", "--part", "model")
    assert "only one shard" in result if is_rank else result == {"a": A.tolist()}


@pytest.mark.parametrize("container", ["checkpoint", "legacy"])
@pytest.mark.parametrize(
    "names", ["m.pt.part_00 m.pt.part_01", "m.pt.9 m.pt.10", "m.pt.aa m.pt.ab", "m.part1.pt m.part2.pt"]
)
def test_numbered_parts_are_to_be_joined_by_a_command_that_works(run, packed, container, names):
    data, (first, second) = saved({"a": np.arange(999.0)}, container=container), names.split()
    whole = packed({first: data[:4000], second: data[4000:]})
    for given in (whole, f"model/{first}", f"model/{second}"):
        said = converted(run, given)
        assert f"`cat {first} {second} > m.pt`" in said and "download" not in said
    if shutil.which("cat"):
        subprocess.run(said.split("`")[1], shell=True, cwd="model", check=True)
        assert converted(run, "model/m.pt")["a"][-1] == 998


def test_a_download_that_was_cut_short_is_no_part_of_its_repeat(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write({"m.pt.1": WHOLE[:300], "m.pt.2": WHOLE})
    assert "download or copy it again" in converted(run, "model/m.pt.1")


def reference(number):
    return Record(Global("torch_xla.utils.serialization", "TensorReference"), state={"tid": number}, new=True)


def test_tensors_that_torch_xla_saved_apart_are_found_or_refused(run, packed):
    files = {"m.pt": saved({"a": reference(0), "b": [reference(1)]})}
    whole = packed(files | {"m.pt.tensors/tensor_0.pt": saved(A), "m.pt.tensors/tensor_1.pt": saved(B)})
    assert ".tensors" in converted(run, whole)
    assert "b.0" in run("ls", "model/m.pt")[1]
    assert converted(run, "model/m.pt") == {"a": A.tolist(), "b.0": B.tolist()}
    explained = json.loads(run("explain", "model/m.pt", "--json")[1])
    assert explained["torch_load"]["remedy"][0]["line"].startswith("ptformat convert")
    assert (explained["tensors"], explained["unlisted"]) == (2, [])
    os.remove("out.pt")
    os.remove("model/m.pt.tensors/tensor_1.pt")
    assert "'m.pt.tensors': 'b.0'" in converted(run, "model/m.pt")
    assert "'m.pt.tensors': 'b.0'" in run("ls", "model/m.pt")[2]


def test_ls_gives_a_conversion_the_hashes_of_its_source(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pairs = ptformat.load(saved(np.arange(6, dtype="u1").reshape(2, 3)))
    pairs.dtype = "float4_e2m1fn_x2"
    ptformat.save({"a": A, "t": B.reshape(2, 2).T, "mask": A > 0, "pairs": pairs}, "model.pt")
    assert run("convert", "model.pt", "-o", "out.safetensors")[0] == 0
    before, after = (json.loads(run("ls", name, "--sha256", "--json")[1]) for name in ("model.pt", "out.safetensors"))
    assert sorted(after, key=str) == sorted(before, key=str)
    Path("cut.safetensors").write_bytes(Path("out.safetensors").read_bytes()[:-1])
    assert run("ls", "cut.safetensors")[0] == 1
