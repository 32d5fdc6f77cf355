"""`ptformat check` and `explain` as commands: the rules for writers, several faults at once, wrappers, output."""

import gzip
import json
import shutil
import zipfile
from collections import OrderedDict

import numpy as np
import pytest

import ptformat
from ptformat.containers.zip import ZipArchive
from ptformat_conformance.cli.main import main as main_with_forecast
from ptformat_conformance.generator.containers.checkpoint import checkpoint
from ptformat_conformance.generator.containers.legacy import legacy
from ptformat_conformance.generator.model import Call, Global, Jagged, Sparse, Storage, Tensor, tensor
from ptformat_conformance.generator.reductions import rebuild
from ptformat_conformance.model.corpus import frozen_corpus
from ptformat_inspector import checking
from ptformat_inspector.cli.main import main
from ptformat_inspector.encoders.zip_builder import DEFLATED, Member
from ptformat_inspector.tolerant_reading import read_tolerantly

ESCAPE = "\x1b]0;title\x07"


@pytest.fixture
def command(capsys, tmp_path):
    """Runs a command on a path or on bytes, and gives its status and output."""

    def run(name, file, *options, main=main):
        if isinstance(file, bytes):
            (tmp_path / "file.pt").write_bytes(file)
            file = tmp_path / "file.pt"
        status, output = main([name, str(file), *map(str, options)]), capsys.readouterr().out
        return status, json.loads(output) if "--json" in options else output

    return run


def findings(command, file, kind):
    return command("check", file, "--json")[1]["files"][0][kind]


def case(identifier):
    return frozen_corpus().case(identifier).entry


def edited(record, **fields):
    archive = checkpoint({"w": tensor((2, 3), "float32")})
    for name, value in fields.items():
        setattr(archive[record], name, value)
    return archive.tobytes()


def with_member(name, data):
    archive = checkpoint({"w": tensor((2, 3), "float32")})
    archive.members = [member for member in archive.members if member.name != name] + [Member(name, data)]
    return archive.tobytes()


def holding(value):
    return checkpoint({"value": value}).tobytes()


def vector(dtype, location="cpu", **flags):
    return Tensor(Storage(dtype, bytes(8), location), (2,), (1,), **flags)


def converted(data, device="cpu"):
    return rebuild("device_tensor_from_cpu_tensor", data, FLOAT32, device, False)


def by_channel(*parameters):
    scheme = Global("torch", "per_channel_affine"), *parameters
    return rebuild("qtensor", *QUANTIZED_VIEW[:4], scheme, False, OrderedDict())


def with_backslash_in_the_directory():
    return edited("data.pkl", local_name="archive/data.pkl", name="archive\\data.pkl")


FLOAT32, QINT8 = Global("torch", "float32"), Global("torch", "qint8")
QUANTIZED_VIEW = Storage("qint8", bytes(2)), 0, (2,), (1,), (Global("torch", "per_tensor_affine"), 0.5, 1)
BREAKING = [
    ("writer.container", lambda: case("legacy/one-tensor"), False),
    ("writer.prefix", with_backslash_in_the_directory, False),
    ("writer.prefix", lambda: with_member("__MACOSX/._archive", b"x"), False),
    ("writer.version", lambda: edited("version", data=b"11\n"), False),
    ("writer.version", lambda: edited("version", data=b"2\n"), True),
    ("writer.stored", lambda: edited("data/0", method=DEFLATED), True),
    ("writer.alignment", lambda: edited("data/0", alignment=63), True),
    ("writer.extra-fields", lambda: edited("data/0", central_extra=b"FB\5\0ZZZZ"), True),
    ("writer.crc", lambda: edited("data/0", crc=0), True),
    ("writer.byteorder", lambda: edited("byteorder", data=b"little\n"), False),
    ("writer.byteorder", lambda: edited("byteorder", data=b"big"), True),
    ("writer.records", lambda: with_member("archive/.storage_alignment", b"wide"), False),
    ("writer.records", lambda: edited("version", alignment=None), True),
    ("writer.storage-size", lambda: edited("data/0", data=bytes(28)), False),
    ("writer.storage-id", lambda: case("legacy/untyped-storage"), False),
    ("writer.location", lambda: holding(vector("float32", "cuda:1")), True),
    ("writer.protocol", lambda: holding(1 << 4000), False),
    ("writer.globals", lambda: holding(Call(Global("mine", "Thing"), ())), False),
    ("writer.calls", lambda: holding(Call(Global("torch", "device"), ("abacus",))), True),
    ("writer.calls", lambda: holding(rebuild("tensor", Storage("float32", b""), 0, (), ())), True),
    ("writer.calls", lambda: holding(rebuild("meta_tensor_no_storage", FLOAT32, (2,), (), False)), True),
    ("writer.calls", lambda: holding(rebuild("meta_tensor_no_storage", QINT8, (2,), (1,), False)), True),
    ("writer.calls", lambda: holding(converted(tensor(), "a")), True),
    ("writer.tensor", lambda: legacy(converted(tensor(), "cuda:0")).tobytes(), False),
    ("writer.calls", lambda: holding(by_channel([0.5, 0.5], [1, 1], False)), True),
    ("writer.calls", lambda: holding(by_channel(tensor((2,)), [1, 1], 0)), True),
    ("writer.calls", lambda: holding(Jagged(tensor((3, 2)), (0, 1, 2))), True),
    ("writer.calls", lambda: holding(tensor(state={"__torch_function__": 5})), True),
    ("writer.tensor", lambda: holding(rebuild("qtensor", *QUANTIZED_VIEW, True, OrderedDict())), False),
    ("writer.tensor", lambda: legacy(converted(tensor(dtype="float64"))).tobytes(), True),
    (
        "writer.tensor",
        lambda: legacy(Sparse("sparse_coo", (9,), (tensor((1, 2), "int32"), tensor((2,))))).tobytes(),
        True,
    ),
    ("writer.entries", lambda: with_member("archive/a\udcff", b""), False),
    ("writer.tensor", lambda: holding(vector("int32", requires_grad=True)), False),
    ("writer.tensor", lambda: holding(vector("float32", conj=True)), False),
]


@pytest.mark.parametrize(("rule", "make", "torch_loads"), BREAKING)
def test_a_rule_for_writers_is_a_warning(command, rule, make, torch_loads):
    release = "--torch=2.16" if rule == "writer.container" else "--torch=2.14"
    (report,) = command("check", make(), "--json", release)[1]["files"]
    assert {finding["rule"] for finding in report["warnings"]} == {rule}
    assert [command("check", make(), release, *strict)[0] for strict in ([], ["--strict"])] == [0, 1]
    assert command("explain", make(), "--json", release)[1]["weights_only"]["loads"] == torch_loads


def test_each_rule_for_writers_is_tested():
    assert {rule for rule, _, _ in BREAKING} == {rule for rule in frozen_corpus().rules if rule.startswith("writer.")}


def test_what_torch_and_our_writer_write_is_fine(command, tmp_path):
    ptformat.save({"w": np.arange(6.0)}, tmp_path / "ours.pt")
    for path in (tmp_path / "ours.pt", case("core/adam-checkpoint")):
        assert command("check", path, "--strict") == (0, f"{path}: fine\n")


def test_each_fault_is_reported_once_with_its_place(command):
    past = Tensor(Storage("float32", bytes(8)), (3,), (1,), parameter=True)
    backwards = Tensor(Storage("float32", bytes(8)), (2,), (-1,))
    archive = checkpoint([past, backwards, tensor((2,), "int8"), tensor((2,), "int16")])
    archive.remove("data/2")
    archive["data/3"].crc = 1
    errors = findings(command, archive.tobytes(), "errors")
    assert [(error["rule"], error["record"]) for error in errors] == [
        ("tensor.bounds", "data.pkl"),
        ("tensor.negative", "data.pkl"),
        ("checkpoint.storage-record", None),
        ("zip.crc", "data/3"),
    ]
    assert [archive["data.pkl"].data[error["offset"]] for error in errors[:2]] == [ord("R")] * 2


def test_each_missing_shard_is_reported(command, tmp_path):
    (tmp_path / "index.json").write_text(json.dumps({"weight_map": {"a": "one.bin", "b": "two.bin"}}))
    assert [error["rule"] for error in findings(command, tmp_path / "index.json", "errors")] == ["bundle.missing"] * 2


def test_the_worst_file_gives_the_status(command, tmp_path):
    good, bad = case("core/one-tensor"), case("zip/truncated")
    assert command("check", bad, good)[0] == 1
    status, output = command("check", tmp_path / "absent", bad, good)
    assert (status, f"{good}: fine" in output) == (2, True)


def test_many_findings_of_a_rule_are_cut_short(command):
    archive = checkpoint([tensor((2,), "int8") for _ in range(20)])
    for member in archive.members:
        member.method = DEFLATED
    assert "and 15 more" in command("check", archive.tobytes())[1]
    assert command("check", archive.tobytes(), "--all")[1].count("writer.stored") == 20


def rezipped(tmp_path, rename):
    with zipfile.ZipFile(case("core/one-tensor")) as old, zipfile.ZipFile(tmp_path / "new.zip", "w") as new:
        for name in old.namelist():
            member = zipfile.ZipInfo()
            member.filename = rename(name)  # On Windows its constructor turns backslashes into slashes.
            new.writestr(member, old.read(name))
    return tmp_path / "new.zip"


def unzipped(tmp_path):
    shutil.unpack_archive(case("core/one-tensor"), tmp_path / "folder", "zip")
    return tmp_path / "folder"


def zipped(tmp_path):
    with zipfile.ZipFile(tmp_path / "outer.zip", "w") as outer:
        outer.write(case("core/one-tensor"), "model.pt")
    return tmp_path / "outer.zip"


@pytest.mark.parametrize(
    ("wrap", "rule"),
    [
        (lambda _: gzip.compress(case("core/one-tensor").read_bytes()), "container.content"),
        (unzipped, "container.content"),
        (zipped, "container.content"),
        (lambda folder: rezipped(folder, lambda name: name.partition("/")[2]), "writer.prefix"),
        (lambda folder: rezipped(folder, lambda name: f"above/{name}"), "writer.prefix"),
        (lambda folder: rezipped(folder, lambda name: name.replace("/", "\\")), "writer.prefix"),
    ],
)
def test_a_wrapper_that_torch_refuses_is_reported(command, tmp_path, wrap, rule):
    file = wrap(tmp_path)
    assert findings(command, file, "errors") == []
    assert rule in {finding["rule"] for finding in findings(command, file, "warnings")}
    status, report = command("explain", file, "--json")
    assert (status, report["tensors"], report["weights_only"]["loads"]) == (0, 1, False)


@pytest.mark.parametrize(
    "options", [["check"], ["explain", "--bytes", "--pickle"], ["reduce", "-o", "small.pt", "--no-anonymous"]]
)
def test_control_characters_are_spelled_out(command, options, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    strided = Tensor(Storage("float32", bytes(16), ESCAPE), (2,), (2,), neg=True)
    archive = checkpoint({ESCAPE: strided, "call": Call(Global(ESCAPE, ESCAPE), ())})
    archive.members.append(Member(f"{ESCAPE}/{ESCAPE}", b"x"))
    _, output = command(options[0], archive.tobytes(), *options[1:])
    assert "\\x1b]0;title" in output
    assert output.replace("\n", "").isprintable()


def test_explain_puts_the_unusual_first_and_names_its_tensor(command):
    _, report = command("explain", holding(vector("complex32", conj=True)), "--json", main=main_with_forecast)
    unusual = [feature["unusual"] for feature in report["features"]]
    assert unusual == sorted(unusual, reverse=True)
    assert {"id": "conj", "description": "the conjugate flag", "tensor": "value", "unusual": True} in report["features"]
    assert {"name": "torch.complex32", "allowed": True} in report["globals"]


def test_explain_reads_no_storage_of_a_large_file(command, monkeypatch):
    opened, original = [], ZipArchive.open
    monkeypatch.setattr(checking, "QUICKLY_READ", 10)
    monkeypatch.setattr(ZipArchive, "open", lambda self, member: opened.append(member.name) or original(self, member))
    assert command("explain", case("core/adam-checkpoint"))[0] == 0
    assert opened
    assert not [name for name in opened if "/data/" in name]


def test_explain_shows_the_bytes_of_a_broken_file(command):
    status, output = command("explain", case("zip/truncated"), "--bytes", "-v")
    assert (status, "zip.end-record" in output, "local header" in output) == (1, True, True)


def test_a_call_with_an_error_is_not_also_called_unusual():
    findings = checking.check(read_tolerantly(frozen_corpus().case("zip/record-too-short").entry))
    assert {"checkpoint.storage-size", "writer.calls"} & {f.rule for f in findings} == {"checkpoint.storage-size"}


@pytest.mark.parametrize(("second", "is_refused"), [(b"3\n", False), (b"no number", True)])
def test_two_version_records_stop_torch_only_if_they_differ(tmp_path, second, is_refused):
    ptformat.save({"w": np.ones(1)}, path := tmp_path / "model.pt")
    with zipfile.ZipFile(path, "a") as archive, pytest.warns(UserWarning, match="Duplicate name"):
        archive.writestr("archive/version", second)
    assert any(finding.stops_torch for finding in checking.check(read_tolerantly(path))) == is_refused
