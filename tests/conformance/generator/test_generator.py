import io
import os
import pickle
import pickletools
import struct
import subprocess
import sys
import zipfile
from collections import OrderedDict
from dataclasses import replace

import pytest

import ptformat
from ptformat_conformance import fixtures
from ptformat_conformance.drivers.python_worker.describe import describe
from ptformat_conformance.drivers.python_worker.harvest import listed
from ptformat_conformance.generator import model
from ptformat_conformance.generator.canonical import canonical
from ptformat_conformance.generator.containers.checkpoint import checkpoint
from ptformat_conformance.generator.contents import dense_content, sparse_content
from ptformat_conformance.generator.drawing.files import PROFILES, draw_file
from ptformat_conformance.generator.drawing.sources import Randomness, Recorder
from ptformat_conformance.generator.encoding import CHOICES, Encoding, Style
from ptformat_conformance.generator.files import encode
from ptformat_conformance.generator.model import Call, Global, Storage, Tensor, pack, tensor, tensor_of
from ptformat_conformance.generator.pickler import pickle_bytes
from ptformat_conformance.generator.traits import TRAITS
from ptformat_conformance.judge.tensors import match_tensors, within_reach
from ptformat_conformance.judge.values import match_values
from ptformat_conformance.model.containers import CONTAINERS
from ptformat_conformance.model.corpus import frozen_corpus


def drawn(seed, profiles=PROFILES):
    return draw_file(Recorder(Randomness(str(seed))), profiles)


def mismatch(file, folder):
    """What the reference makes of a valid file, against its expectation."""
    value = ptformat.load(file.write(folder), resource=file.resource, ignore_crc=file.verdict == "either")
    if "value" in file.expect:
        return match_values(file.expect["value"], ptformat.canonical(value), ())
    return match_tensors(within_reach(file.expect["tensors"], "everything", None), list(listed(value)), ())


def plain_python():
    cycle = [1, 2]
    cycle.append(([cycle],))
    numbers = [0, 255, 256, 65535, 65536, -1, 2**31, -(2**31), -(2**63), 2**2040, -1.5, float("inf"), True, False, None]
    texts = ["", "é\n\\u0041", "x" * 256, b"", b"\xff\0", bytearray(b"ab"), 1 + 2j]
    return {"n": numbers, "t": texts, 7: cycle, "s": ({1, 2}, frozenset([3]), (), OrderedDict(a=1, b=2))}


def with_objects():
    recorder = Call(Global(fixtures.__name__, "Recorder"), (1,), {"k": 2}, state=3, items=[4], new=True)
    plain = Call(Global(fixtures.__name__, "Plain"), state={"a": 1}, new=True, base="object")
    return plain_python() | {"recorder": recorder, "plain": plain}


def value_for(container):
    weights = {"é": tensor(), "b": tensor((2,), "int64"), "c": tensor((3,), "int16"), "d": tensor((1,), "uint8")}
    if container == "flat":
        return [b"a", b"b" * 64, b""]
    if container == "model-json":
        return Call(Global("__torch__", "M"), state=weights | {"p": tensor(requires_grad=True), "n": 2**40}, new=True)
    if container == "torchscript":
        return Call(Global("__torch__", "M"), state={"w": tensor(), "sizes": [1, 2]}, new=True)
    others = {"p": tensor(parameter=True, requires_grad=True), "array": model.Array("int16", (2, 2), b"abcdefgh")}
    return weights | (with_objects() | others if container == "checkpoint" else {})


@pytest.mark.parametrize("name", CHOICES)
def test_each_option_changes_the_file_but_not_the_value(name, tmp_path):
    container = CHOICES[name].containers[0]
    value = value_for("shards" if name == "dialect" else container)
    for option in CHOICES[name].options:
        # An option leaves no trace under a protocol where it is the usual thing.
        for base in ({}, {"protocol": 5}, {"protocol": 0}) if CHOICES[name].profile == "pickle" else ({},):
            if name == "protocol" and option == "2":  # Usual in all but a package.
                container, base = "package", {}
            file = encode(value, Encoding(container, 1, **base | {name: option}))
            if any(tag.startswith(f"{name}:") for tag in file.tags):
                break
        else:
            pytest.fail(f"{name}={option} is never followed")
        usual = encode(value, Encoding(container, 1, **base))
        assert (file.content, file.resource) != (usual.content, usual.resource), option
        assert mismatch(file, tmp_path) is None, option
        assert CHOICES[name].profile in file.profiles
        container = CHOICES[name].containers[0]


@pytest.mark.parametrize("protocol", range(6))
def test_the_usual_spelling_is_cpythons(protocol):
    ours, theirs = pickle_bytes(plain_python(), Encoding("pickle", protocol=protocol)), plain_python()

    def spelled(data):
        unshared = ("PUT", "GET", "MEMOIZE", "FRAME")  # Which equal strings are one object is an accident.
        return [(op.name, arg) for op, arg, _ in pickletools.genops(data) if not op.name.endswith(unshared)]

    assert spelled(ours) == spelled(pickle.dumps(theirs, protocol))


def test_cpython_reads_every_spelling_and_together_they_use_every_opcode():
    used = set()
    for name, choice in CHOICES.items():
        for option in choice.options if "pickle" in choice.containers else ():
            for protocol in (0, 2, 4):
                file = encode(with_objects(), Encoding("pickle", **{"protocol": protocol, name: option}))
                if file.verdict == "load":
                    assert match_values(file.expect["value"], describe(pickle.loads(file.content)), ()) is None
                    used |= {op.name for op, _, _ in pickletools.genops(file.content)}
    # No bare pickle can give these a value.
    unusable = {"EXT1", "EXT2", "EXT4", "NEXT_BUFFER", "PERSID", "BINPERSID"}
    assert {op.name for op in pickletools.opcodes} - used == unusable


@pytest.mark.parametrize("choices", [{}, {"compression": "deflated", "zip64": "all", "end": "saturated"}])
def test_zipfile_reads_the_builders_archives(choices):
    data = checkpoint({"w": tensor((2,))}, Style(Encoding(**choices))).tobytes()
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        assert archive.testzip() is None
        assert archive.read("archive/data/0") == struct.pack("<2f", 1, 2)
    assert data.index(b"FB") < 64


def test_a_package_lists_a_module_that_only_inst_names():
    file = encode(Call(Global(fixtures.__name__, "record"), (1,)), Encoding("package", calls="INST"))
    with zipfile.ZipFile(io.BytesIO(file.content)) as archive:
        assert fixtures.__name__ in archive.read("archive/.data/extern_modules").decode().split()


def test_contents_against_values_worked_out_here():
    storage = Storage("int8", bytes(range(10)))
    assert dense_content(Tensor(storage, (2, 3), (1, 3), offset=2)) == bytes([2, 5, 8, 3, 6, 9])
    assert dense_content(Tensor(storage, (2,), (1,), neg=True)) == bytes([0, 255])
    assert dense_content(replace(tensor_of([1 + 2j], "complex64"), conj=True)) == struct.pack("<2f", 1, -2)
    assert dense_content(Tensor(Storage("quint4x2", b"\x21\x03"), (3,), (1,))) == bytes([1, 2, 3])
    twice = model.Sparse("sparse_coo", (3,), (tensor_of([[2, 0, 2]], "int64"), tensor((3,), "int32")))
    assert sparse_content(twice) == pack("int32", [2, 0, 4])
    columns = tensor_of([0, 0, 1], "int64"), tensor_of([0], "int64"), tensor((1,), "int32", first=5)
    assert sparse_content(model.Sparse("sparse_csc", (2, 2), columns)) == pack("int32", [0, 5, 0, 0])
    rows = tensor_of([[0, 1], [0, 1]], "int64"), tensor_of([[1], [0]], "int64"), tensor((2, 1), "int32")
    assert sparse_content(model.Sparse("sparse_csr", (2, 1, 2), rows)) == pack("int32", [0, 1, 2, 0])
    with pytest.raises(ValueError, match="outside its storage"):
        canonical(Tensor(storage, (11,), (1,)))


@pytest.mark.parametrize(
    ("value", "encoding", "profiles", "verdict"),
    [
        ({"w": tensor(), "epoch": 3}, Encoding(), ("core",), "load"),
        ({"w": tensor()}, Encoding(floats="FLOAT"), ("core",), "load"),  # There is no float to spell.
        ({"w": tensor()}, Encoding(protocol=4, compression="deflated"), ("zip", "pickle"), "load"),
        ({"w": tensor(neg=True), "s": {1}}, Encoding("legacy"), ("legacy", "tensors", "objects"), "load"),
        ({"w": tensor()}, Encoding(protocol=0), ("pickle",), "either"),
        ({"w": tensor(dtype="uint16")}, Encoding("legacy"), ("legacy", "tensors"), "either"),
        ({"w": tensor()}, Encoding("pickle"), ("bundles",), "load"),
        ({"s": {1}}, Encoding("pickle", protocol=0), ("bare-pickle",), "load"),
        ({"w": tensor(requires_grad=True)}, Encoding(tensors="v3"), ("core",), "load"),  # torch could not load it.
        ({"w": tensor()}, Encoding(dialect="1.4"), ("historic",), "load"),
        ({"w": tensor()}, Encoding(dialect="1.4", crc="zero"), ("zip", "historic"), "either"),
        ({"w": tensor()}, Encoding(dialect="1.4", protocol=4), ("pickle",), "load"),
        ({"w": tensor(dtype="bfloat16")}, Encoding(dialect="1.4"), ("core",), "load"),
    ],
)
def test_profiles_and_verdicts(value, encoding, profiles, verdict):
    file = encode(value, encoding)
    assert (file.profiles, file.verdict, bool(file.reason)) == (profiles, verdict, verdict == "either")


@pytest.mark.parametrize("through", ["cpu_tensor", "numpy"])
def test_a_tensor_that_is_saved_by_way_of_the_cpu_keeps_its_device(through, tmp_path):
    file = encode(Tensor(Storage("int8", b"abcdef", "xla:3"), (2, 3), (3, 1), through=through))
    assert f"_rebuild_device_tensor_from_{through}".encode() in file.content
    assert (file.expect["value"]["device"], mismatch(file, tmp_path)) == ("xla:3", None)


@pytest.mark.slow
def test_the_reference_reads_a_seeded_sample(tmp_path):
    files = [drawn(seed) for seed in range(1000)]
    assert [(seed, found) for seed, file in enumerate(files) if (found := mismatch(file, tmp_path))] == []
    assert {file.container for file in files} == set(CONTAINERS)
    assert {profile for file in files for profile in file.profiles} == set(PROFILES)
    kinds = {"quantized", "sparse", "nested", "jagged", "meta", "wrapper", "module", "cycle", "kwargs", "storage-view"}
    kinds |= {"dialect:1.4"}
    assert kinds <= {tag for file in files for tag in file.tags}


def test_core_draws_keep_to_the_opcodes_that_torch_writes():
    written = (
        "PROTO STOP MARK GLOBAL REDUCE BUILD BINPERSID NONE NEWTRUE NEWFALSE BININT BININT1 BININT2 LONG1 BINFLOAT "
        "BINUNICODE EMPTY_TUPLE TUPLE TUPLE1 TUPLE2 TUPLE3 EMPTY_LIST APPEND APPENDS EMPTY_DICT SETITEM SETITEMS "
        "BINGET LONG_BINGET BINPUT LONG_BINPUT"
    )
    for file in (drawn(seed, ["core"]) for seed in range(150)):
        assert (file.profiles, file.verdict) == (("core",), "load")
        with zipfile.ZipFile(io.BytesIO(file.content)) as archive:
            assert {op.name for op, _, _ in pickletools.genops(archive.read("archive/data.pkl"))} <= {*written.split()}


def test_every_rule_and_profile_that_is_named_exists():
    named = [(one.profile, one.rule) for one in CHOICES.values()] + list(TRAITS.values())
    assert {rule for _, rule in named} <= frozen_corpus().rules.keys()
    assert {profile for profile, _ in named} <= set(PROFILES) <= frozen_corpus().profiles.keys()


def test_recorded_decisions_replay_to_the_same_file():
    for seed in range(40):
        source = Recorder(Randomness(str(seed)))
        assert draw_file(source, PROFILES) == draw_file(Recorder(given=source.decisions), PROFILES)


def test_another_process_draws_the_same_bytes_without_the_reference_or_hypothesis():
    script = (
        "import pickle, sys\n"
        "from ptformat_conformance.generator.drawing import files, sources\n"
        "drawn = [files.draw_file(sources.Recorder(sources.Randomness(str(n))), files.PROFILES) for n in range(60)]\n"
        "assert not {'ptformat', 'hypothesis'} & sys.modules.keys()\n"
        "sys.stdout.buffer.write(pickle.dumps([file.content for file in drawn]))"
    )
    output = subprocess.check_output([sys.executable, "-c", script], env=os.environ | {"PYTHONHASHSEED": "12345"})
    assert pickle.loads(output) == [drawn(seed).content for seed in range(60)]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Encoding("rar"), "not among the containers"),
        (lambda: Encoding("legacy", compression="deflated"), "has no choice 'compression'"),
        (lambda: Encoding(protocol=6), "not among the options of protocol"),
        (lambda: encode({"w": tensor(dtype="bfloat16")}, Encoding("tar")), "eight early dtypes"),
        (lambda: encode([tensor()], Encoding("shards")), "plain dict"),
        (lambda: encode({"w": tensor()}, Encoding("torchscript")), "__torch__"),
        (lambda: encode({"w": tensor()}, Encoding("model-json")), "__torch__"),
        (lambda: encode({"w": tensor(dtype="bits8")}, Encoding("export")), "no code for bits8"),
        (lambda: encode({"w": model.Meta("int8", (2,))}, Encoding("distributed")), "but dense ones"),
        (lambda: encode({"w": object()}), "cannot be written"),
        (lambda: encode({}, Encoding("flat")), "list of one or more records"),
    ],
)
def test_what_cannot_be_written_says_why(make, message):
    with pytest.raises(ValueError, match=message):
        make()
