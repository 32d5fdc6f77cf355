"""Files as people really have them: the same tensors, or a message that names the cause."""

import gzip
import io
import json
import os
import shutil
import struct
import threading
import zipfile

import numpy as np
import pytest
from safetensors.numpy import save as safetensors_bytes

import ptformat
from ptformat_conformance.model.corpus import frozen_corpus
from recipes.edits import tar, unzip
from tests.systems import needs_symlinks

CORPUS = frozen_corpus()
CLEAN = CORPUS.case("core/adam-checkpoint")
DATA = CLEAN.path.read_bytes()
SHARDS = CORPUS.case("bundles/shards")


def listed(source, **options):
    return [(row.name, row.tensor.tobytes().hex()) for row in ptformat.listing(ptformat.load(source, **options))]


def expected(case=CLEAN):
    return [(row["name"], row["data"]) for row in case.expect["tensors"]]


def zipped(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return buffer.getvalue()


def under(folder, records=None):
    return {folder + name: data for name, data in sorted((records or unzip(DATA)).items())}


def refusal(source, **options):
    with pytest.raises(ptformat.FormatError) as caught:
        listed(source, **options)
    return str(caught.value)


@pytest.mark.parametrize("name", ["model", "my model (1).PT", "重み.safetensors", "модель.pth.tar", "a.json", "-x.zip"])
def test_the_name_means_nothing(tmp_path, name):
    (tmp_path / name).write_bytes(DATA)
    assert listed(tmp_path / name) == listed(str(tmp_path / name)) == expected()


FINDER = {"archive/": b"", "__MACOSX/": b"", "__MACOSX/._archive": b"\0\5\x16\7", "archive/.DS_Store": b"\0\0\0\1Bud1"}


@pytest.mark.parametrize(
    "content",
    [
        pytest.param(gzip.compress(DATA), id="gzipped"),
        pytest.param(zipped({"archive/": b"", "archive/data/": b""} | under("archive/")), id="explorer"),
        pytest.param(zipped(under("")), id="explorer, the folder's contents"),
        pytest.param(zipped(under("model/archive/")), id="explorer, the folder above"),
        pytest.param(zipped({n.replace("/", "\\"): d for n, d in under("archive/").items()}), id="powershell"),
        pytest.param(zipped(FINDER | under("archive/") | {"__MACOSX/archive/._data.pkl": b"x"}), id="finder"),
        pytest.param(zipped({"__MACOSX/archive/._data.pkl": b"x"} | under("archive/")), id="finder, litter first"),
        pytest.param(zipped({"README.txt": b"", "run/model.pt": DATA, "__MACOSX/run/._model.pt": b"x"}), id="held"),
        pytest.param(gzip.compress(tar({"config.json": b"{}", "model.pth": DATA})), id="held in a tar.gz"),
    ],
)
def test_a_wrapped_checkpoint_lists_the_same_tensors(content):
    assert listed(content) == expected()


@pytest.mark.parametrize("identifier", ["legacy/adam-checkpoint", "historic/tar-two-tensors"])
def test_other_containers_can_be_gzipped_too(identifier):
    case = CORPUS.case(identifier)
    assert listed(gzip.compress(case.path.read_bytes())) == expected(case)


@pytest.mark.parametrize("identifier", [CLEAN.id, "torchscript/submodules", "bundles/export", "release/1-1-0-script"])
@pytest.mark.parametrize("entry", [".", "*"])
def test_an_unzipped_folder_lists_the_same_tensors(tmp_path, identifier, entry):
    case = CORPUS.case(identifier)
    zipfile.ZipFile(case.path).extractall(tmp_path)
    assert sorted(listed(tmp_path if entry == "." else next(tmp_path.iterdir()))) == sorted(expected(case))


def test_the_pickle_of_an_unzipped_folder_finds_its_storages(tmp_path):
    zipfile.ZipFile(CLEAN.path).extractall(tmp_path)
    assert listed(tmp_path / "archive" / "data.pkl") == expected()


@pytest.mark.parametrize(
    "rewrite",
    [
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: b"\n " + json.dumps({"weight_map": json.loads(text)["weight_map"]}).encode(),
    ],
)
def test_a_shard_index_as_editors_save_it(tmp_path, rewrite):
    folder = shutil.copytree(SHARDS.path, tmp_path / "model")
    (folder / SHARDS.entry.name).write_bytes(rewrite(SHARDS.entry.read_text()))
    assert listed(folder / SHARDS.entry.name) == listed(folder) == expected(SHARDS)


@needs_symlinks
def test_shards_may_be_links_as_in_the_hugging_face_cache(tmp_path):
    for file in SHARDS.path.iterdir():
        (tmp_path / file.name).symlink_to(file)
    assert listed(tmp_path) == expected(SHARDS)


def test_file_objects_and_pipes():
    with CLEAN.path.open("rb") as file:
        assert listed(file) == expected()
    positioned = io.BytesIO(b"header" + DATA)
    positioned.seek(6)
    assert listed(positioned) == expected()
    reading, writing = os.pipe()
    threading.Thread(target=lambda: (os.write(writing, DATA), os.close(writing))).start()
    with open(reading, "rb") as pipe:
        assert listed(pipe) == expected()
    with CLEAN.path.open() as text, pytest.raises(TypeError, match="binary mode"):
        ptformat.load(text)


def test_a_zip_with_a_broken_checkpoint_names_them_all_and_reads_the_one_picked():
    content = zipped({"best.pt": DATA, "last.pt": b""})
    assert "'best.pt', 'last.pt'" in refusal(content)
    assert listed(content, resource="best.pt") == expected()


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 12345\n", "git lfs pull"),
        (b"\n<!doctype html>\r\n<html>\r\n<body>\r\nSign in</body></html>", "HTML"),
        (b'{"error": "Invalid username or password."}', "Invalid username"),
        (b"", "empty"),
        (b"hello world", "no PyTorch file"),
        (bytes(5000), "zeros"),
        (DATA[: len(DATA) // 2], "truncated: download"),
        (CORPUS.case("legacy/state-dict").path.read_bytes()[:-9], "truncated: download"),
        (gzip.compress(DATA)[:-100], "truncated: download"),
        (safetensors_bytes({"a": np.ones(2)}), "safetensors"),
        *((struct.pack("<Q", n) + b'{"a":' + b" " * n, "safetensors") for n in (0x80, 0x280, 0x7B, 0x227B)),
        (b"GGUF\3\0\0\0" + bytes(16), "GGUF"),
        (b"\x08\x08\x12\x07pytorch\x1a\x052.1.0", "ONNX"),
        (b"\x89HDF\r\n\x1a\n" + bytes(16), "HDF5"),
        (b"\x1c\0\0\0PTMF" + bytes(16), "mobile flatbuffer"),
        (zipped({"notes.txt": b""}), "no record 'data.pkl'"),
        (CORPUS.case("legacy/state-dict").path.read_bytes().decode("utf-8", "replace").encode(), "decoded as text"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_another_kind_of_file_is_named(content, words):
    assert words in refusal(content)


@pytest.mark.parametrize(
    "identifier", [CLEAN.id, "legacy/state-dict", "legacy/protocol-1", "bundles/pickled-tensors-protocol-0"]
)
def test_a_file_whose_line_feeds_were_converted(identifier):
    assert "line-end conversion" in refusal(CORPUS.case(identifier).path.read_bytes().replace(b"\n", b"\r\n"))


@pytest.mark.parametrize("container", ["checkpoint", "legacy"])
def test_a_file_whose_carriage_returns_were_dropped(container):
    buffer = io.BytesIO()
    ptformat.save({"w": np.random.default_rng(0).integers(0, 256, 1 << 20, "u1")}, buffer, container=container)
    assert "line-end conversion" in refusal(buffer.getvalue().replace(b"\r\n", b"\n"))


def test_a_missing_or_unfetched_shard_is_named(tmp_path):
    folder = shutil.copytree(SHARDS.path, tmp_path / "model")
    shard = folder / "pytorch_model-00002-of-00002.bin"
    shard.write_text("version https://git-lfs.github.com/spec/v1\n")
    assert shard.name in refusal(folder) and "git lfs pull" in refusal(folder)
    shard.unlink()
    assert shard.name in refusal(folder) and "download it too" in refusal(folder)


def test_a_distributed_checkpoint_of_safetensors_is_named(tmp_path):
    folder = shutil.copytree(CORPUS.case("bundles/distributed").path, tmp_path / "checkpoint")
    (folder / "__0_0.distcp").write_bytes(safetensors_bytes({"a": np.ones(2000)}))
    assert "safetensors" in refusal(folder)
