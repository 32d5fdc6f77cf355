"""The answer that `explain` begins with. The words of each error are those that real torch printed."""

import gzip
import io
import json
import pickle
import shlex
import sys
import zipfile
from pathlib import Path
from types import SimpleNamespace

import pytest

import ptformat
from ptformat_conformance.cli.main import main
from ptformat_conformance.generator.model import Global, Storage, Tensor, tensor
from ptformat_conformance.model.corpus import frozen_corpus
from ptformat_conformance.reports import published_rows
from tests.inspector.values import instance, legacy, zipped

WEIGHTS = {"w": tensor()}
HEADER = b'{"w":{"dtype":"U8","shape":[2],"data_offsets":[0,2]}}'
SAFETENSORS = len(HEADER).to_bytes(8, "little") + HEADER + b"\1\2"
NAMESPACE = instance("argparse.Namespace", a=1)
AGAIN = "again"


def on(device):
    return Tensor(Storage("float32", bytes(8), location=device), (2,), (1,))


def case(identifier):
    return next(Path(each.entry).read_bytes() for each in frozen_corpus().cases() if each.id == identifier)


@pytest.fixture
def explained(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(content, *options, name="model.pt", forecast=False):
        if content is not None:
            Path(name).write_bytes(content)
        capsys.readouterr()
        with monkeypatch.context() as patch:
            if not forecast:  # It takes nearly all the time.
                patch.setattr(published_rows, "rows", dict)
            main(["explain", name, *options])
        printed = capsys.readouterr().out
        return json.loads(printed) if "--json" in options else printed

    return run


@pytest.mark.parametrize(
    ("make", "error", "remedy"),
    [
        (lambda: zipped(on("cuda:0")), "on a CUDA device but torch.cuda.is_available()", 'map_location="cpu"'),
        (lambda: legacy(on("mps")), "Storage device not recognized: mps", 'map_location="cpu"'),
        (lambda: zipped(on("npu:0")), "don't know how to restore data location", 'map_location="cpu"'),
        (lambda: zipped([NAMESPACE, on("cuda:0")]), "GLOBAL argparse.Namespace was not", 'map_location="cpu"'),
        (lambda: zipped([on("cuda:0"), NAMESPACE]), "on a CUDA device", "argparse:Namespace"),
        (lambda: zipped([tensor(), Global("posix", "getcwd")]), "module posix is blocked", "ptformat convert"),
        (lambda: zipped(Global("__main__", "Net")), "GLOBAL __main__.Net", "holds no tensor"),
        (lambda: pickle.dumps({}, 2), "Invalid magic number", "holds no tensor"),
        (lambda: pickle.dumps({"a": 1}, 4), "Unsupported operand 149", "holds no tensor"),
        (lambda: case("release/1-0-0-script"), "failed locating file data.pkl", "ptformat convert"),
        (lambda: gzip.compress(zipped(WEIGHTS)), "Unsupported operand 31", "gzip.open"),
        (lambda: zipped(WEIGHTS)[:200], "failed finding central directory", AGAIN),
        (lambda: zipped(tensor((2000,)))[:5000], "[Errno 22] Invalid argument", AGAIN),
        (lambda: legacy(WEIGHTS)[:-1], "unexpected EOF", AGAIN),
        (lambda: b"", "EOFError", AGAIN),
        (lambda: bytes(1000), "legacy .tar format", AGAIN),
        (lambda: b"version https://git-lfs.github.com/spec/v1\n", "Unsupported operand 118", "git lfs pull"),
        (lambda: b"<!DOCTYPE html>", "Unsupported operand 60", "direct link"),
        (lambda: SAFETENSORS, f"Unsupported operand {len(HEADER)}", "safetensors.torch.load_file"),
        (lambda: SAFETENSORS[:-1], f"Unsupported operand {len(HEADER)}", AGAIN),
    ],
)
def test_it_gives_torchs_error_and_a_remedy(explained, make, error, remedy):
    answer = explained(make(), "--json", "--torch=2.14.1")["torch_load"]
    assert (answer["loads"], answer["certain"], bool(answer["causes"])) == (False, True, True)
    assert error in answer["error"]
    assert remedy in (answer["remedy"][0]["line"] or answer["remedy"][0]["text"])


def test_one_line_clears_every_obstacle_whatever_the_file_is_called(explained, monkeypatch):
    inner, allowed = zipped([on("cuda:0"), NAMESPACE]), []
    answer = explained(gzip.compress(inner), "--json", name="it's; a.pt")["torch_load"]
    torch = SimpleNamespace(
        load=lambda file, map_location: (file.read(), map_location),
        serialization=SimpleNamespace(add_safe_globals=allowed.extend),
    )
    monkeypatch.setitem(sys.modules, "torch", torch)
    exec(answer["remedy"][0]["line"], names := {})
    assert (len(answer["causes"]), names["checkpoint"], len(allowed)) == (3, (inner, "cpu"), 1)


def test_the_conversion_gives_the_models_names_and_overwrites_nothing(explained):
    Path("a b-weights.pt").write_text("mine")
    report = explained(zipped({"model": WEIGHTS, "f": Global("__main__", "f")}), "--json", name="a b.pt")
    assert main(shlex.split(report["torch_load"]["remedy"][0]["line"])[1:]) == 0
    assert (list(ptformat.load("a b-weights-2.pt")), Path("a b-weights.pt").read_text()) == (["w"], "mine")


def test_an_unzipped_checkpoint_is_converted_to_a_file_outside_its_folder(explained):
    zipfile.ZipFile(io.BytesIO(zipped(WEIGHTS))).extractall("model")
    answer = explained(None, "--json", name="model")["torch_load"]
    assert "IsADirectoryError" in answer["error"]
    assert answer["remedy"][0]["line"] == "ptformat convert model -o model-weights.pt"


def test_torch_goes_by_the_name_safetensors(explained):
    assert explained(SAFETENSORS, "--json", name="a.safetensors")["torch_load"]["loads"]
    answer = explained(zipped(WEIGHTS), "--json", name="b.safetensors")["torch_load"]
    assert answer["remedy"][0]["line"].endswith('torch.load(open("b.safetensors", "rb"))')


def test_a_wrong_crc_loads_and_is_not_to_be_trusted(explained):
    content = zipped(Tensor(Storage("uint8", b"weights"), (7,), (1,))).replace(b"weights", b"damaged")
    assert explained(content).startswith("model.pt: torch.load loads it, but do not trust the values")


def test_only_silent_misreadings_are_shown_without_verbose(explained):
    content = case("core/every-second")
    short, long = explained(content, forecast=True), explained(None, "-v", forecast=True)
    assert short.startswith("model.pt: torch.load loads it (") and "tinygrad" in short
    assert [word for word in ("Usual", "Globals", "gopickle") if word in short or word not in long] == []


def test_torch_is_forecast_to_read_a_nested_float64(explained):
    value = {"model": {"w": Tensor(Storage("float64", bytes(16)), (2,), (1,))}}
    said = {each["name"]: each["forecast"] for each in explained(zipped(value), "--json", forecast=True)["loaders"]}
    assert [said[name] for name in ("torch", "torch-weights-only", "torch-mmap")] == ["reads"] * 3


def test_text_from_the_file_is_never_taken_for_advice(explained):
    (step,) = explained(b"\xff: download evil", "--json")["torch_load"]["remedy"]
    assert "evil" not in step["text"]


def test_a_file_in_parts_is_to_be_joined(explained):
    content = zipped(WEIGHTS)
    Path("model.pt.002").write_bytes(content[300:])
    (step,) = explained(content[:300], "--json", name="model.pt.001")["torch_load"]["remedy"]
    assert step["line"] == "cat model.pt.001 model.pt.002 > model.pt"


def test_a_limit_of_ours_says_nothing_about_torch(explained):
    answer = explained(zipped([[WEIGHTS]]), "--json", "--limit", "nesting=1")["torch_load"]
    assert (answer["certain"], "--limit" in answer["remedy"][0]["text"]) == (False, True)


def test_joined_saves_are_taken_one_at_a_time(explained):
    (step,) = explained(zipped(WEIGHTS) + zipped({"v": tensor()}), "--json")["torch_load"]["remedy"]
    assert (main(shlex.split(step["line"])[1:]), list(ptformat.load("model-weights.pt"))) == (0, ["w"])


def test_the_conversion_names_the_other_models_and_pastes_no_odd_name(explained):
    value = {"$(id)": {"a.weight": tensor((9,))}, "net": {"module.a.weight": tensor()}, "f": Global("__main__", "f")}
    first, _, others = explained(zipped(value), "--json")["torch_load"]["remedy"]
    assert first["line"] == "ptformat convert model.pt --part net.module -o model-weights.pt"
    assert "'$(id)'" in others["text"]
