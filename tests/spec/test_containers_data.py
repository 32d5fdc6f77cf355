"""`containers.json`, run as a program, tells the same containers apart as the reference does."""

import bz2
import gzip
import lzma
import pickle
import re
from itertools import combinations, groupby

import pytest

from ptformat.containers import detection, distributed, legacy, nemo, shards
from ptformat.containers.base import Context
from ptformat.containers.compression import METHODS
from ptformat.containers.folders import Folder
from ptformat.files.holders import CHECKPOINT_SUFFIXES
from ptformat.files.model_folders import weights_file
from ptformat.limits import DEFAULT_LIMITS
from ptformat.spans import Span
from ptformat_inspector.spec_data import facts
from specification import signs
from tests.spec.chapter import codes
from tests.spec.container_files import case, content, replaced, zipped

DATA = facts("containers")
# What the reference calls the containers that the data tells further apart.
SAME = {
    "damaged-tar": "tar",
    "distributed-metadata": "distributed",
    "distributed-safetensors": "hugging face",
    "sharded-weights": "nemo",
    None: "unknown",
}
FILES = [
    *["common.pt", "metadata.json", ".metadata", "__0.metadata", "__x.metadata", "config.json"],
    *["pytorch_model.bin.index.json", "model.pt.fp16.index.json", "model.safetensors.index.json"],
    *["pytorch_model-00001-of-00002.bin", "shard-1-model-1-of-2.safetensors", "model-1-of-2.safetensors"],
    *["weights/.metadata", "model_weights/.metadata", "other/.metadata", "weights/common.pt", "weights/metadata.json"],
    *["model_weights/common.pt", "model_weights/metadata.json", "model_config.yaml", "model_weights.ckpt"],
    *["mp_rank_00/model_weights.ckpt", "pytorch_model.bin", "adapter_model.bin", "diffusion_pytorch_model.fp16.bin"],
]
FOLDERS = [names for size in (1, 2) for names in combinations(FILES, size)]


def references_row(data):
    return detection.first_row(Span.of(data)).name


def datas_row(data):
    name = signs.by_first_bytes(data)
    return signs.compression(data) if name == "compressed" else SAME.get(name, name)


def beginnings():
    """Real ones, and each with one of the bytes that make it so a little off."""
    compressed = [
        gzip.compress(b""),
        lzma.compress(b""),
        bz2.compress(b"a", 1),
        bz2.compress(b"a"),
        b"\x28\xb5\x2f\xfd",
    ]
    real = ["core/one-tensor", "historic/flat-last-record", "torchscript/flatbuffer-cut"]
    for data in [*compressed, *(content(identifier)[:12] for identifier in real)]:
        yield data
        yield from (
            replaced(data, at, bytes([(data[at] + step) % 256])) for at in range(len(data[:10])) for step in (-1, 1)
        )
    tar = content("historic/tar-float32")[:512]
    yield from (tar, replaced(tar, 0, b"\x80"), replaced(tar, 0, b"\x81"), replaced(tar, 0, b"\x1f\x8b\x08"))
    yield from (replaced(tar, at, new) for at in range(256, 264) for new in (b" ", b"!", b"\1"))
    for length in (64, 65):
        yield replaced(tar, 0, b"U%c%b." % (length - 3, b"a" * (length - 3)))
        yield b"\x8a%c%b." % (length - 3, legacy.MAGIC.to_bytes(length - 3, "little"))
    yield from (b"\x80%c..PTMF" % protocol for protocol in range(8))
    yield from (pickle.dumps(legacy.MAGIC + step, protocol) for protocol in range(6) for step in (0, 1))
    yield from (b'{"a": 1}', b'\xef\xbb\xbf \n{"a": 1}', b"", b"\xff")
    metadata = (case("bundles/distributed").path / ".metadata").read_bytes()[:200]
    yield from (metadata, metadata.replace(b"Metadata", b"Metadate"), metadata.replace(b".metadata", b".metadate"))


def test_by_first_bytes():
    seen = set()
    for data in beginnings():
        assert datas_row(data) == references_row(data), data
        seen.add(signs.by_first_bytes(data))
    order = [row["container"] for row in DATA["by_first_bytes"]]
    assert seen == {*order, None}
    theirs = ["compressed" if row.name in METHODS else row.name for row in detection.BY_FIRST_BYTES]
    assert [SAME.get(name, name) for name in [*order, None]] == [name for name, _ in groupby(theirs)]


def test_the_reference_knows_every_sign_of_a_compression():
    assert [row["method"] for row in DATA["compression"]] == list(METHODS)
    for row in DATA["compression"]:
        assert {references_row(bytes.fromhex(sign)) for sign in row["any_of"]} == {row["method"]}


def test_by_records():
    rows = [(name, row["container"]) for row in DATA["by_records"] for name in row["any_of"]]
    assert rows == [(name, container.name) for name, container in detection.BY_RECORDS.items()]
    marks, context = list(detection.BY_RECORDS), Context(DEFAULT_LIMITS)
    archives = [[mark.upper()] for mark in marks] + [
        [marks[0], *more] for more in combinations([*marks[1:], "version"], 2)
    ]
    for names in archives:
        archive = context.open_zip(Span.of(zipped(dict.fromkeys(names, b""))))
        theirs = next(
            (kind.name for mark, kind in detection.BY_RECORDS.items() if detection.is_marked(archive, mark)), None
        )
        assert signs.by_records(names) == theirs, names


def test_by_tar_members():
    for names in FOLDERS:
        assert (signs.by_names("by_tar_members", names) == "nemo") == nemo.is_nemo_tar(Folder.in_archive(names, None))


def test_by_files(monkeypatch):
    """Each container gives way to its name, so that the files need no content."""
    for module, kind, name in [
        (nemo, "Nemo", "nemo"),
        (distributed, "Distributed", "distributed"),
        (distributed, "HuggingFaceDistributed", "hugging face"),
        (shards, "Shards", "shards"),
        (shards, "NumberedShards", "shards"),
    ]:
        monkeypatch.setattr(module, kind, lambda *_, name=name: name)
    files = {".metadata": Span.of((case("bundles/distributed").path / ".metadata").read_bytes())}
    for names in FOLDERS:
        folder = Folder.in_archive(names, lambda name: files.get(name, Span.of(b"{}")))
        theirs = detection.Detector(Context(DEFAULT_LIMITS), folder).open_folder()
        theirs = theirs or ("model-folder" if weights_file(names) else "unknown")
        ours = signs.by_names("by_files", names)
        is_a_choice = all(signs.by_names("by_files", [name]) == ours for name in names) and len(names) > 1
        if not (is_a_choice and any("narrowed_by" in row for row in DATA["by_files"] if row["container"] == ours)):
            assert SAME.get(ours, ours) == theirs, names


@pytest.mark.parametrize("table", ["by_files", "by_tar_members"])
def test_each_pattern_is_tried_and_fits_the_description(table):
    for row in DATA[table]:
        patterns = [pattern for files in row["any_of"] for pattern in files]
        assert all(any(re.fullmatch(pattern, name) for name in FILES) for pattern in patterns)
        for name in codes(re.sub(r"<\w+>", "1", row["description"])):
            assert any(re.fullmatch(pattern, spelled) for pattern in patterns for spelled in (name, f"rank/{name}"))


def test_the_suffixes_of_checkpoints():
    assert sorted(DATA["checkpoint_suffixes"]) == sorted(CHECKPOINT_SUFFIXES)
