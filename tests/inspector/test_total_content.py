"""The limit on all the content that `canonical`, `dump` and `ls --sha256` make from one file."""

import hashlib
import json
import re
from dataclasses import replace

import numpy as np
import pytest

import ptformat
from ptformat.tensors.kinds import DenseTensor, Quantization, SparseTensor
from ptformat_conformance.generator.containers.checkpoint import checkpoint
from ptformat_conformance.generator.model import Call, Global, Storage, Tensor
from ptformat_conformance.model.corpus import frozen_corpus
from ptformat_inspector.encoders.zip_builder import DEFLATED
from ptformat_inspector.json_text import readable_json

from .values import zipped

MIB = 1 << 20
ONE, LARGE = Storage("float32", bytes(4)), Storage("uint8", bytes(MIB))


def expanded(count):
    return Tensor(ONE, (count,), (0,))


def tied(count):
    return [Tensor(LARGE, (MIB,), (1,)) for _ in range(count)]


def loaded(identifier):
    return ptformat.listing(ptformat.load(frozen_corpus().case(identifier).path))[0].tensor


def saved(value):
    ptformat.save(value, "made.pt")
    with open("made.pt", "rb") as file:
        return file.read()


def sparse(count):
    first = loaded("tensors/sparse-coo")
    return [replace(first, shape=(*first.shape[:-1], (1 << 22) - number)) for number in range(count)]


def moved(count):
    """Each has a storage of its own, for which the file holds nothing."""
    function = Global("torch._utils", "_rebuild_device_tensor_from_cpu_tensor")
    return [Call(function, (expanded(MIB), Global("torch", "float32"), "xla", False)) for _ in range(count)]


def deflated(value):
    archive = checkpoint(value)
    archive["data/0"].method = DEFLATED
    return archive.tobytes()


def views(count):
    return [Tensor(LARGE, (MIB - number,), (1,)) for number in range(count)]


@pytest.fixture
def no_content(monkeypatch):
    for kind in (DenseTensor, SparseTensor):
        for method in ("tobytes", "numpy"):
            monkeypatch.setattr(kind, method, lambda *_: pytest.fail("content was made before the refusal"))


TOO_MUCH_TO_HASH = {
    "expanded": lambda: zipped([expanded((1 << 26) - number) for number in range(5)]),
    "views": lambda: zipped(views(1100)),
    "sparse": lambda: saved(sparse(100)),
    "moved": lambda: zipped(moved(300)),
}
TOO_MUCH_TO_HOLD = TOO_MUCH_TO_HASH | {
    "one expanded": lambda: zipped(expanded((1 << 28) - 64)),
    "ties": lambda: zipped(tied(1100)),
    "ties in a set": lambda: saved(set(ptformat.load(zipped(tied(200))))),
    "one storage": lambda: zipped([LARGE] * 1100),
    "deflated views": lambda: deflated(views(140)),
}


@pytest.mark.parametrize(
    ("command", "kind"),
    [*((["ls", "--sha256"], kind) for kind in TOO_MUCH_TO_HASH), *((["dump"], kind) for kind in TOO_MUCH_TO_HOLD)],
    ids=str,
)
def test_a_command_refuses_before_it_makes_any_content(run, file, request, command, kind):
    path = file(TOO_MUCH_TO_HOLD[kind]())
    request.getfixturevalue("no_content")
    status, out, err = run(*command, path)
    assert (status, out, err.count("\n"), "'expanded_bytes'" in err) == (1, "", 1, True)


@pytest.mark.parametrize("kind", sorted(TOO_MUCH_TO_HOLD.keys() - {"moved", "deflated views"}))
def test_so_does_the_library(file, request, kind):
    value = ptformat.load(TOO_MUCH_TO_HOLD[kind]())
    request.getfixturevalue("no_content")
    with pytest.raises(ptformat.FormatError, match="'expanded_bytes'"):
        ptformat.canonical(value)


def test_the_scales_of_a_quantized_tensor_count(request):
    weight, scale = loaded("tensors/quantized-per-channel"), ptformat.load(zipped(expanded(4 * MIB)))
    weight = replace(weight, shape=(4 * MIB,), strides=(0,), quantization=Quantization(scale, scale, 0))
    request.getfixturevalue("no_content")
    with pytest.raises(ptformat.FormatError, match="'expanded_bytes'"):
        ptformat.canonical(weight)


@pytest.mark.parametrize("command", [["ls", "--sha256"], ["dump"]], ids=str)
def test_the_message_gives_the_least_limit_that_is_enough(run, file, command):
    path = file(zipped([expanded(10_000), expanded(10_001)]))
    needed = int(re.search(r"raise it to (\d+)", run(*command, path, "--limit", "expanded_bytes=0")[2])[1])
    assert [run(*command, path, "--limit", f"expanded_bytes={n}")[0] for n in (needed - 1, needed)] == [1, 0]


def test_a_model_of_any_size_fits_with_its_ties_and_views(run, file):
    """With no allowance at all, so that size plays no part."""
    flat = Storage("float32", np.arange(4096, dtype="<f4").tobytes())
    value = [Tensor(flat, (64, 64), strides) for strides in [(64, 1)] * 8 + [(1, 64)]]
    path = file(zipped(value + [Tensor(flat, (64,), (1,), 64 * row) for row in range(64)]))
    # The library does not know the file's size, so there the views count beyond the storage, and the ties do not.
    assert ptformat.canonical(ptformat.load(path), ptformat.Limits(expanded_bytes=2 * 4 * 4096))
    for command in (["ls", "--sha256"], ["dump"]):
        assert run(*command, path, "--limit", "expanded_bytes=0")[0] == 0


def test_tied_weights_are_made_once(run, file):
    first, *others = ptformat.canonical(ptformat.load(zipped(tied(500))))["items"]
    assert all(other["data"] is first["data"] for other in others)
    rows = json.loads(run("ls", file(zipped(tied(2000))), "--sha256", "--json")[1])
    assert [row["sha256"] for row in rows] == [hashlib.sha256(bytes(MIB)).hexdigest()] * 2000


def test_huge_sparse_tensors_are_told_apart_by_their_parts(run, file):
    first = loaded("tensors/sparse-coo-adjacency")
    other = replace(first, parts=first.parts | {"values": replace(first.parts["values"], neg=True)})
    rows = json.loads(run("ls", file(saved([first, replace(first), other])), "--sha256", "--json")[1])
    assert rows[0]["sha256"] == rows[1]["sha256"] != rows[2]["sha256"]


def test_dump_has_the_layout_of_the_corpus(run):
    path = frozen_corpus().case("core/adam-checkpoint").path
    assert run("dump", path)[1] == readable_json(ptformat.canonical(ptformat.load(path))) + "\n"
