"""`convert` and `dump` give a whole result, or nothing and a way to one."""

import json
import os
import pickle
import re
import shutil
from pathlib import Path

import numpy as np
import pytest

import ptformat
from ptformat_conformance.generator.containers.checkpoint import checkpoint
from ptformat_conformance.generator.model import Call, Global, Meta, Storage, Tensor, tensor
from ptformat_conformance.model.corpus import frozen_corpus
from ptformat_inspector.encoders.zip_builder import Member

from .test_convert import names, written
from .values import dtensor, legacy, module, sharded_tensor, wrapper, zipped

CORPUS = frozen_corpus()
FIRST, SECOND = {"w": tensor((2,))}, {"later": tensor((7,))}
AS_PT, RAW, NEXT = ["-o", "out.pt"], ["--allow-raw"], ["--unlisted", "1"]


def beside(value):
    return zipped(FIRST | {"x": value})


def case(identifier):
    return CORPUS.case(identifier).path.read_bytes()


def with_record(name):
    archive = checkpoint(FIRST)
    archive.members.append(Member(f"archive/{name}", b"seven.."))
    return archive.tobytes()


def skipped(name):
    archive = checkpoint({name: Tensor(Storage("float32", bytes(8)), (2,), (1,))})
    archive["data/0"].crc = 0
    return archive.tobytes()


# The file, what the refusal says of it, the option that it offers, and a name that this gives.
LOSSES = {
    "sparse": (lambda: case("tensors/sparse-coo"), "'value'", AS_PT, "value"),
    "quantized": (lambda: case("tensors/quantized-per-channel"), "'value'", AS_PT, "value"),
    "complex128": (lambda: beside(tensor((1,), "complex128")), "complex128", AS_PT, "x"),
    "reserved name": (lambda: zipped(FIRST | {"__metadata__": tensor()}), "with a name", AS_PT, "__metadata__"),
    "meta": (lambda: beside(Meta("float32", (2,))), "meta device: 'x'", None, None),
    "split wrapper": (lambda: beside(wrapper((2, 3), q=tensor(), s=tensor())), "'x.q', 'x.s'", RAW, "x.q"),
    "wrapper with a scale": (lambda: beside(wrapper((2, 3), q=tensor(), scale=0.5)), "'x.q'", RAW, "x"),
    "wrapper in a DTensor": (
        lambda: beside(dtensor((2, 3), wrapper((2, 3), q=tensor(), scale=0.5), "Replicate")),
        "'x._local_tensor.q'",
        RAW,
        "x",
    ),
    "hollow wrapper": (lambda: beside(wrapper((2, 3))), "no tensor inside: 'x'", None, None),
    "nested": (lambda: case("tensors/nested"), "split from a nested tensor", RAW, "value.0"),
    "presumed": (lambda: case("tensors/vendor-reconstructor"), "which is unknown", RAW, "value"),
    "flat": (lambda: beside(Call(Global("a", "b"), (Storage("int8", bytes(4)), "2x2"))), "'x.0'", ["--all"], "x.0"),
    "second save": (lambda: legacy(FIRST) + legacy(SECOND), "another save", NEXT, "later"),
    "second save, cut short": (lambda: legacy(FIRST) + legacy(SECOND)[:-4], "unknown kind", NEXT, ""),
    "save in bytes": (lambda: beside(zipped(SECOND)), "holds a checkpoint", NEXT, "later"),
    "set": (lambda: beside({tensor()}), "only in a set", NEXT, "0"),
    "stray storage": (lambda: with_record("data/9"), "no pickle mentions", NEXT, "data/9"),
}


@pytest.mark.parametrize("kind", LOSSES)
def test_a_loss_is_refused_and_each_way_works(run, file, kind):
    make, words, way, gained = LOSSES[kind]
    path, out = file(make()), file(b"old", "out.safetensors")
    status, printed, err = run("convert", path, "-o", out)
    assert (status, printed, words in err, "--partial" in err) == (1, "", True, True)
    assert (Path(out).read_bytes(), sorted(os.listdir())) == (b"old", [path, out])
    rest, said = names(run, path, "--partial")
    assert (len(rest), "left out" in said, words in said) == (1, True, True)
    if way:
        assert way[0] in err and gained not in rest
        assert run("convert", path, "-o", out, *way)[0] == 0
        assert gained in (ptformat.load("out.pt") if way == AS_PT else written(out))


@pytest.mark.parametrize(
    "value",
    [Meta("float32", (2,)), tensor((1,), "complex128"), wrapper((2, 3)), {tensor()}, zipped(SECOND)],
    ids=["meta", "complex128", "hollow wrapper", "set", "save in bytes"],
)
def test_only_the_chosen_part_has_to_be_whole(run, file, value):
    other = {"v": tensor(), "x": value}
    path = file(zipped({"state_dict": FIRST, "first": other, "again": other}))
    assert "With --part state_dict, nothing is missing" in run("convert", path, "-o", "out.safetensors")[2]
    assert names(run, path, "--part", "state_dict")[0] == ["w"]
    assert [run("convert", path, "--part", part, "-o", "out.safetensors")[0] for part in ("first", "again")] == [1, 1]


def test_a_later_save_may_hold_any_part(run, file):
    path = file(legacy({"model": FIRST}) + legacy({"model": SECOND}))
    assert run("convert", path, "--part", "model", "-o", "out.pt")[0] == 1
    assert names(run, path, "--part", "model", *NEXT)[0] == ["later"]


def test_the_zeros_of_skip_data_are_never_taken_for_weights(run, file):
    for options in ([], ["--partial"]):
        status, _, err = run("convert", file(skipped("w"), "a.bin"), "-o", "out.safetensors", *options)
        assert (status, "skip_data" in err, "--partial" in err, os.listdir()) == (1, True, False, ["a.bin"])
    assert names(run, "a.bin", *RAW)[0] == ["w"]
    file(zipped(SECOND), "b.bin")
    index = file(json.dumps({"weight_map": {"w": "a.bin", "later": "b.bin"}}).encode(), "model.bin.index.json")
    assert run("convert", index, "-o", "out.pt")[0] == 1
    assert names(run, index, "--partial")[0] == ["later"]


@pytest.mark.parametrize("identifier", ["distributed-wrapper-of-two-in-chunks", "distributed-wrapper-chunks"])
def test_chunks_that_a_class_wraps_are_refused(run, file, identifier):
    folder = CORPUS.case(f"bundles/{identifier}").entry
    status, _, err = run("convert", folder, "-o", "out.pt")
    assert (status, "--allow-raw" in err, os.listdir()) == (1, True, [])
    assert "chunks" in names(run, folder, *RAW)[1]


def test_other_weights_in_a_folder_are_refused_until_one_model_is_named(run, file):
    shutil.copytree(CORPUS.case("bundles/shards-variant-and-usual").path, "hub")
    shutil.copy("hub/pytorch_model-00001-of-00002.bin", "hub/projector.bin")
    status, _, err = run("convert", "hub", "-o", "out.pt")
    assert (status, "path of its .index.json" in err) == (1, True)
    assert names(run, "hub/pytorch_model.bin.index.json") == (names(run, "hub", "--partial")[0], "")
    assert names(run, "hub", "--resource", "pytorch_model.bin.index.json")[0]


@pytest.mark.parametrize(
    "make",
    [
        lambda: with_record("README.md"),
        lambda: legacy(FIRST) + bytes(512),
        lambda: zipped(module(FIRST, cache=Meta("float32", (2,)))),
        lambda: zipped({"w": dtensor((2, 3), tensor(), "Replicate")}),
        lambda: zipped({"w": sharded_tensor((2, 3), {(0, 0): tensor()}, 1)}),
    ],
    ids=["a note", "padding", "outside a state dict", "replicated", "the only shard"],
)
def test_what_costs_no_weight_is_no_loss(run, file, make):
    assert names(run, file(make()))[0] == ["w"]
    assert run("dump", "model.pt")[0] == 0


@pytest.mark.parametrize(
    "make",
    [
        lambda: legacy(FIRST) + legacy(SECOND),
        lambda: legacy(FIRST) + zipped(SECOND),
        lambda: zipped(FIRST) + legacy(SECOND),
        lambda: pickle.dumps({"w": np.ones(2)}) + pickle.dumps({"later": 1}),
    ],
    ids=["legacy, legacy", "legacy, zip", "zip, legacy", "pickle, pickle"],
)
def test_dump_does_not_pass_over_a_later_save(run, file, make):
    status, out, err = run("dump", path := file(make()))
    assert (status, out, "another save" in err, "--partial" in err) == (1, "", True, True)
    status, out, said = run("dump", path, "--partial")
    assert (status, json.loads(out)["entries"][0][0], "left out: another save" in said) == (0, "w", True)
    status, out, said = run("dump", path, *re.search(r"--unlisted \d+", err)[0].split())
    assert (status, json.loads(out)["entries"][0][0], said) == (0, "later", "")


def test_dump_reads_each_of_joined_zips_and_refuses_a_damaged_save(run, file):
    path = file(zipped(FIRST) + zipped(SECOND))
    assert "2 saves joined" in run("dump", path)[2]
    assert [json.loads(run("dump", path, "--unlisted", n)[1])["entries"][0][0] for n in (1, 2)] == ["w", "later"]
    assert run("dump", file(legacy(FIRST) + legacy(SECOND)[:-4]))[:2] == (1, "")


def test_dump_needs_no_listing_of_either_save(run, file):
    save = pickle.dumps(None, 2)[:2] + b"ctorch._utils\n_rebuild_something_new\n)R."
    path = file(save * 2)
    assert run("ls", path)[0] == 1
    assert "another save" in run("dump", path)[2]
    assert "_rebuild_something_new" in run("dump", path, *NEXT)[1]
