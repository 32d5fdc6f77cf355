"""Weights among other files, and files that only look like checkpoints: all of the tensors, or a word on the rest."""

import bz2
import gzip
import io
import json
import lzma
import pickle
import random
import sys
import zlib
from contextlib import suppress
from importlib import import_module

import numpy as np
import pytest
from safetensors.numpy import save as safetensors_bytes

import ptformat
from ptformat.containers.base import Context
from ptformat.containers.compression import ZSTD_MODULE
from ptformat.containers.folders import Folder
from ptformat.containers.slices import Place, Slices
from ptformat.errors import filled
from ptformat.files.opening import opened
from ptformat.spans import Span
from ptformat_inspector.checking import check
from ptformat_inspector.tolerant_reading import read_tolerantly
from recipes.edits import rezip, tar, unzip
from tests.reference.test_recovery import CORPUS, DATA, expected, listed, refusal, under, zipped

COMPRESSORS = {
    "gzip": gzip.compress,
    "xz": lambda data: lzma.compress(data, preset=0),
    "bzip2": bz2.compress,
    "zstd": import_module(ZSTD_MODULE).compress,
}
SAFETENSORS = safetensors_bytes({"a": np.ones(2)})
COMPILED_TABLE = "data/aotinductor/model/weights_config.json"


def saved(value):
    ptformat.save(value, buffer := io.BytesIO())
    return buffer.getvalue()


def files_of(identifier):
    folder = CORPUS.case(identifier).path
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def written(folder, files):
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
    return folder


def warnings(source, resource=None):
    said, context = [], Context(ptformat.Limits())
    context.warn = lambda code, *words: said.append(filled(*words))
    with opened(source, context, resource) as container:
        container.load() if resource is None else container.load_resource(resource)
    return "\n".join(said)


@pytest.mark.parametrize("method", COMPRESSORS)
def test_each_compression_is_read_bounded_and_named(method):
    compress = COMPRESSORS[method]
    assert listed(compress(DATA)) == listed(compress(DATA[:99]) + compress(DATA[99:])) == expected()
    assert f"the {method} stream is damaged" in (message := refusal(compress(DATA)[:-30])) and "truncated" in message
    assert "inflated_bytes" in refusal(compress(bytes(1 << 18)), limits=ptformat.Limits(inflated_bytes=1 << 16))
    assert "unpack it" in refusal(compress(compress(DATA)))
    assert any(method in finding.message and finding.stops_torch for finding in check(read_tolerantly(compress(DATA))))


def test_zstd_without_its_library_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, ZSTD_MODULE, None)
    assert "pip install backports.zstd" in refusal(CORPUS.case("bundles/distributed-zstd").path)


def test_the_limit_on_inflation_holds_for_all_the_slices_of_a_distributed_checkpoint_together():
    frame, context = COMPRESSORS["zstd"](bytes(1 << 16)), Context(ptformat.Limits(inflated_bytes=3 << 16))
    folder = Folder.in_archive(["chunks"], lambda name: Span.of(frame * 4))
    places = [Place("chunks", n * len(frame), len(frame), ("stream.zstd/1",)) for n in range(4)]
    assert [len(span) for span in Slices(places[:3], folder, context).spans.values()] == [1 << 16] * 3
    with pytest.raises(ptformat.FormatError, match="inflated_bytes"):
        Slices(places, folder, context)


OPTIONAL = [c for c in CORPUS.cases() if c.profile in ("bundles", "package") and c.verdict == "either"]


@pytest.mark.parametrize("case", OPTIONAL, ids=lambda case: case.id)
def test_the_reference_reads_what_a_loader_may_refuse(case):
    names = {row.name for row in ptformat.listing(ptformat.load(case.entry, resource=case.resource))}
    assert names >= {row["name"] for row in case.expect["tensors"] if not row.get("optional")}


@pytest.mark.parametrize("pack", [zipped, tar])
@pytest.mark.parametrize(
    "name",
    ["shards", "shards-variant", "distributed-per-rank", "distributed-hugging-face", "nemo-2-folder"],
)
def test_a_packed_folder_lists_what_the_folder_does(name, pack):
    content = pack(under("run/step 5/", files_of(f"bundles/{name}")) | {"__MACOSX/._run": b""})
    assert sorted(listed(content)) == sorted(expected(CORPUS.case(f"bundles/{name}")))
    assert warnings(content) == ""


def test_a_shard_of_a_packed_folder_can_be_picked_by_its_full_name():
    content = zipped(under("m/", files_of("bundles/shards")))
    assert [name for name, _ in listed(content, resource="m/pytorch_model-00002-of-00002.bin")] == ["block.bias"]


def test_an_index_in_an_archive_is_not_opened_as_another_archive():
    assert "not a PyTorch file" in refusal(zipped({".metadata": zipped(files_of("bundles/distributed"))}))


@pytest.mark.parametrize(
    ("name", "file"), [("distributed-per-rank", "__1.metadata"), ("nemo-2-folder", "weights/.metadata")]
)
def test_a_file_of_metadata_stands_for_its_folder(name, file):
    case = CORPUS.case(f"bundles/{name}")
    assert sorted(listed(case.path / file)) == sorted(expected(case))


def test_an_unpacked_nemo_archive_of_ranks(tmp_path):
    ranks = {f"mp_rank_0{n}/model_weights.ckpt": saved({"w": np.full(1, n, "u1")}) for n in (0, 1)}
    folder = written(tmp_path, ranks | {"model_config.yaml": b""})
    assert listed(folder) == [("mp_rank_00.w", "00"), ("mp_rank_01.w", "01")]


def test_several_checkpoints_are_listed_whole(tmp_path):
    files = {"a.pt": saved({"w": np.ones(1, "u1")}), "b.pth": saved([np.zeros(1, "u1")]), "notes.txt": b""}
    for source in zipped(files), tar(files), written(tmp_path, files):
        assert listed(source) == [("a.pt.w", "01"), ("b.pth.0", "00")]


@pytest.mark.parametrize("index", ["unet.bin.index.fp16.json", "unet.bin.fp16.index.json", "model.pth.index.json"])
def test_the_only_index_of_a_folder(tmp_path, index):
    files = files_of("bundles/shards")
    files[index] = files.pop("pytorch_model.bin.index.json")
    assert listed(written(tmp_path, files)) == expected(CORPUS.case("bundles/shards"))


def test_a_variant_beside_the_usual_index_is_named_and_can_be_picked():
    folder = CORPUS.case("bundles/shards-variant-and-usual").path
    assert "'pytorch_model.fp16-00001-of-00002.bin'" in warnings(folder)
    picked = listed(folder, resource="pytorch_model.bin.index.fp16.json")
    assert picked == expected(CORPUS.case("bundles/shards-variant"))


@pytest.mark.parametrize("state", [[], ["training_args.bin"], ["training_args.bin", "optimizer.pt", "rng_state_0.pth"]])
def test_the_state_of_training_does_not_stand_for_weights_in_safetensors(tmp_path, state):
    files = {"model.safetensors": SAFETENSORS} | dict.fromkeys(state, DATA)
    for source in written(tmp_path, files), zipped(files):
        assert "in safetensors ('model.safetensors')" in refusal(source)
        assert all(listed(source, resource=name) == expected() for name in state)


def test_files_that_were_not_read_are_named(tmp_path):
    others = {"model.safetensors": SAFETENSORS, "step-5/ema.pt": DATA}
    folder = written(tmp_path / "one", {"pytorch_model.bin": DATA, "config.json": b"{}"} | others)
    assert listed(folder) == expected()
    assert "would load 'model.safetensors'" in warnings(folder)
    assert "'step-5/ema.pt'; to read one, give its own path" in warnings(folder)
    assert warnings(folder, "pytorch_model.bin") == warnings(folder / "pytorch_model.bin") == ""
    assert "'model.pt'" in warnings(written(tmp_path / "two", under("archive/") | {"model.pt": DATA}))
    assert "'encoder_model_weights.ckpt'" in warnings(CORPUS.case("bundles/nemo-other-checkpoint").path)
    assert "'unet/model.bin'" in refusal(written(tmp_path / "three", {"unet/model.bin": DATA}))


@pytest.mark.parametrize(
    ("identifier", "words"),
    [
        ("bundles/export-fake-constant", "fake or meta"),
        ("bundles/distributed-wrapper-chunks", "WrapperSubclass' is read as the one tensor"),
        ("bundles/distributed-wrapper-of-two-in-chunks", "listed under its offsets"),
        ("package/first-of-two-cases", "only in case"),
    ],
)
def test_a_value_that_is_not_what_it_seems_has_a_warning(identifier, words):
    assert words in warnings(CORPUS.case(identifier).path)


def test_whole_checkpoints_have_no_warning():
    names = ("shards", "export", "export-aotinductor", "distributed-per-rank", "distributed-hugging-face", "nemo-2")
    assert [name for name in names if warnings(CORPUS.case(f"bundles/{name}").path)] == []


def test_weights_inside_compiled_code_are_named_and_the_package_is_sound():
    package = CORPUS.case("bundles/export-aotinductor").path.read_bytes()
    in_code = rezip(package, {COMPILED_TABLE: None})
    assert "inside the code that AOTInductor" in refusal(in_code)
    assert {finding.severity for finding in check(read_tolerantly(in_code))} == {"warning"}
    program = CORPUS.case("bundles/export").path.read_bytes()
    assert "weights of 'edge'" in warnings(rezip(program, {"data/executorch/edge.pte": b""}))
    assert COMPILED_TABLE in warnings(rezip(program, {COMPILED_TABLE: unzip(package)[COMPILED_TABLE]}))


def test_a_fake_tensor_with_a_symbolic_size_has_the_size_of_its_hint():
    meta = {"dtype": 7, "sizes": [{"as_expr": {"expr_str": "s0", "hint": {"as_int": 5}}}], "strides": [{"as_int": 1}]}
    maker = ptformat.Global("torch._export.serde.serialize", "_reconstruct_fake_tensor")
    inputs = saved(ptformat.Record(maker, (json.dumps(meta).encode(), False)))
    content = rezip(CORPUS.case("bundles/export").path.read_bytes(), {"data/sample_inputs/model.pt": inputs})
    tensor = ptformat.load(content, resource="data/sample_inputs/model.pt")
    assert (tensor.kind, tensor.shape) == ("meta", (5,))


def test_case_does_not_count_in_the_storages_of_a_package():
    content = CORPUS.case("package/beside-two-cases").path.read_bytes()
    value = ptformat.load(content)
    assert (value["model/README"], value["model/readme"]) == (b"upper", b"lower")
    assert "zip.duplicate" in refusal(rezip(content, {".data/0.STORAGE": bytes(24)}))


# The pickle of an array of objects follows its wrapper, and would end the file's own.
JOBLIB = b"\x80\x02]cjoblib.numpy_pickle\nNumpyArrayWrapper\n)\x81}b" + pickle.dumps([1], 2) + b"a."


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"\4\0\0\0\1\0\0\0\3\0\0\0V 1\x0d\0\0\0nn.Sequential", "Torch7"),
        (b"\3\0\0\0\1\0\0\0\1\0\0\0\2\0\0\0\1\0\0\0w", "Torch7"),
        (b"4\n1\n3\nV 1\n17\ntorch.FloatTensor\n", "Torch7"),
        (b"\x28\0\0\0ET12eh00" + bytes(16), "ExecuTorch"),
        (gzip.compress(b"X\n\0\0\0\3\0\4\3\1\0\3\5\0"), "RDS"),
        (COMPRESSORS["xz"](b"RDX3\nX\n\0\0\0\3\0\4\3\1\0\3\5\0"), "RData"),
        (b"A\n3\n262913\n197888\n", "RDS"),
        (JOBLIB, "joblib.load"),
        (bz2.compress(JOBLIB), "joblib.load"),
        (zlib.compress(JOBLIB), "joblib.load"),
        (b"MYAPP1" + DATA, "6 other bytes in front of it, b'MYAPP1': `tail -c +7`"),
        (b'{"version": 1}\n' + DATA, "15 other bytes in front"),
        (b"\xff" * 9 + zipped(under("archive/")), "9 other bytes in front"),
        (DATA + DATA, f"joined, and the last begins at byte {len(DATA)}"),
        (b"XX" + DATA[2:], "zip archive that is damaged at its start"),
        (bytes(100) + DATA[100:], "zip archive that is damaged at its start"),
        (DATA[7:], "lost its first 7 bytes"),
    ],
    ids=lambda value: value[:24] if isinstance(value, str) else "",
)
def test_another_kind_of_file_is_named(content, words):
    assert words in refusal(content)


def test_a_broken_pickle_with_a_checkpoint_in_it_is_not_taken_for_a_zip():
    assert "zip" not in refusal(pickle.dumps({"net": DATA})[:-1])


@pytest.mark.parametrize("name", ["per-rank", "zstd", "hugging-face", "safetensors", "wrapper-chunks"])
def test_a_damaged_distributed_checkpoint_gives_nothing_but_a_format_error(name):
    files, dice, refused = files_of(f"bundles/distributed-{name}"), random.Random(1), 0
    for _ in range(25):
        data = bytearray(files[file := dice.choice(sorted(files))])
        data[dice.randrange(len(data))] = dice.choice(b'\0\1\xff9-"[N')
        refused += 1
        with suppress(ptformat.FormatError):
            listed(zipped(files | {file: bytes(data)}))
            refused -= 1
    assert refused
