"""Small files that ask for a great deal. Each is read in one child process, under caps on memory and CPU time."""

import gzip
import io
import json
import pickle
import struct
import subprocess
import sys
import zipfile

import numpy as np
import pytest

import ptformat
from ptformat.spans import Span

MANY = 20_000
CHILD = """
import json, os, resource, sys
os.environ["OPENBLAS_NUM_THREADS"] = "1"
import numpy, ptformat
resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))
resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
for path in sys.argv[1:]:
    try:
        value = ptformat.load(path)
        for row in ptformat.listing(value):
            row.tensor.tobytes()
        ptformat.canonical(value)
        print(json.dumps("read"), flush=True)
    except ptformat.FormatError as error:
        print(json.dumps(str(error)), flush=True)
"""
VECTOR = b"ctorch\nFloatTensor\n(]G" + struct.pack(">d", 1.5) + b"atR"
LONG_LIST = b"](" + b"N" * MANY + b"eq\1"


def saved(value):
    buffer = io.BytesIO()
    ptformat.save(value, buffer)
    return buffer.getvalue()


def deflated(records):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, data in records.items():
            archive.writestr(f"archive/{name}", data)
    return buffer.getvalue()


def doubling(start, pair):
    return start + pair * 60 + b"."


def again(prelude, step):
    return prelude + step * MANY + b"N."


def expanded(size):
    tensor = ptformat.load(saved(np.ones(1, "f4")))
    tensor.shape, tensor.strides = size, (0,) * len(size)
    return saved(tensor)


def complete_graph():
    nodes = [[] for _ in range(14)]
    for node in nodes:
        node += nodes
    nodes[0].append(np.ones(1))
    return saved(nodes)


HOSTILE = {
    "deep lists": (b"]" * 100_000 + b"a" * 99_999 + b".", "'nesting'"),
    "a deep key": (b"}N" + b"\x85" * 100_000 + b"Ns.", "'nesting'"),
    "a key that doubles": (b"}N" + b"2\x86" * 60 + b"Ns.", "'repeats'"),
    "tuples that double": (doubling(b"N", b"2\x86"), "'repeats'"),
    "lists that double": (doubling(b"]", b"q\0(h\0h\0l"), "read"),
    "a tensor under names that double": (doubling(VECTOR, b"q\0(h\0h\0l"), "'repeats'"),
    "every list in every other": (complete_graph(), "'repeats'"),
    "a storage among many arguments of many calls": (
        again(b"cm\nf\nq\0(ctorch\nFloatStorage\n)RK\0K\0\x85)\x89}" + b"N" * MANY + b"tq\1", b"h\0h\1R"),
        "'repeats'",
    ),
    "one list copied into many sets": (again(b"c__builtin__\nset\nq\0" + LONG_LIST, b"h\0h\1\x85R"), "'repeats'"),
    "one text encoded many times": (
        again(b"c_codecs\nencode\nq\0V" + b"a" * 200_000 + b"\nVlatin1\n\x86q\1", b"h\0h\1R"),
        "'repeats'",
    ),
    "one long name for many globals": (again(b"V" + b"a" * 200_000 + b"\nq\0", b"h\0h\0\x93"), "'repeats'"),
    "keys with one hash": (
        b"}(" + b"".join(b"L%d\nN" % (n * (2**61 - 1)) for n in range(1, MANY)) + b"u.",
        "'repeats'",
    ),
    "a long integer": (b"L" + b"9" * 100_000 + b"\n.", "'integer_bytes'"),
    "a stride of zero": (expanded((1 << 20, 1 << 20)), "'expanded_bytes'"),
    "very many axes": (expanded((1,) * 1000), "axes"),
    "a pickle that inflates": (deflated({"data.pkl": b"N" * 20_000_000 + b"."}), "'inflated_bytes'"),
    "a length that lies": (b"\x80\4\x8e" + struct.pack("<Q", 1 << 60) + b".", "pickle.truncated"),
    "a bytearray of a number": (b"c__builtin__\nbytearray\n(L1000000000000\ntR.", "read"),
}


@pytest.mark.skipif(sys.platform != "linux", reason="needs resource limits")
def test_hostile_files_end_quickly_and_name_the_limit(tmp_path):
    for name, (content, _) in HOSTILE.items():
        (tmp_path / name).write_bytes(content)
    done = subprocess.run([sys.executable, "-c", CHILD, *HOSTILE], cwd=tmp_path, capture_output=True, text=True)
    said = dict(zip(HOSTILE, map(json.loads, done.stdout.splitlines()), strict=False))
    assert done.returncode == 0, (list(HOSTILE)[len(said)], done.stderr[-500:])
    assert {name: text for name, text in said.items() if HOSTILE[name][1] not in text} == {}


ZEROS = saved({"zeros": np.zeros(1 << 20, "u1")})
with zipfile.ZipFile(io.BytesIO(ZEROS)) as _archive:
    DEFLATED_ZEROS = deflated({name.partition("/")[2]: _archive.read(name) for name in _archive.namelist()})


@pytest.mark.parametrize(
    ("name", "low", "content"),
    [
        ("nesting", 2, pickle.dumps([[[[1]]]])),
        ("pickle_bytes", 20, pickle.dumps(list(range(50)))),
        ("pickle_bytes", 20, ZEROS),
        ("integer_bytes", 8, pickle.dumps(2**100)),
        ("members", 3, ZEROS),
        ("inflated_bytes", 1000, DEFLATED_ZEROS),
        ("inflated_bytes", 1000, gzip.compress(ZEROS)),
        ("expanded_bytes", 100, expanded((100,))),
        ("repeats", 10, pickle.dumps([tuple(range(20))] * 2)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_caller_can_move_each_limit(name, low, content):
    def read(limits):
        return ptformat.canonical(ptformat.load(content, limits=limits), limits)

    assert read(ptformat.Limits()) is not None
    with pytest.raises(ptformat.FormatError, match=f"the limit '{name}', which is {low}"):
        read(ptformat.Limits(**{name: low}))


def test_an_integer_of_any_size_is_read_once_the_limit_is_raised():
    limits = ptformat.Limits(integer_bytes=1 << 20)
    assert ptformat.load(b"L-1" + b"0" * 70_000 + b"L\n.", limits=limits) == -(10**70_000)


def call(name, *args):
    return ptformat.Record(ptformat.Global("torch._utils", name), args)


def chain_of_device_tensors():
    first = b"ctorch._utils\n_rebuild_device_tensor_from_cpu_tensor\nq\0" + b"ctorch\nfloat32\nq\1" + VECTOR
    return first + b"q\2h\0(h\2h\1Vxla\nI00\ntR" * 2000 + b"."


def changed_after_use():
    """A sparse tensor's values are given another shape once it has been checked."""
    indices = b"ctorch\nLongTensor\n(](](K\0eetR"
    layout = b"ctorch.serialization\n_get_layout\n(Vtorch.sparse_coo\ntR"
    sparse = b"ctorch._utils\n_rebuild_sparse_tensor\n(" + layout + b"(" + indices + VECTOR + b"q\1K\2\x85ttR"
    return sparse + b"h\1(ctorch\nFloatStorage\n(]tRK\0(K\0K\7t(K\1K\1ttb0."


QUANTIZED = ptformat.Storage.of("qint8", Span.of(b"\1"))
PER_TENSOR = ptformat.Global("torch", "per_tensor_affine")


@pytest.mark.parametrize(
    ("content", "rule"),
    [
        (expanded((1,) * 100), "limits.refuse"),
        (expanded((0, 1 << 62, 1 << 62)), "limits.refuse"),
        (chain_of_device_tensors(), "limits.refuse"),
        (changed_after_use(), None),
        (
            saved(call("_rebuild_qtensor", QUANTIZED, 0, (1,), (1,), (PER_TENSOR, 0.5, 1 << 2000), False, None)),
            "quantized.parameters",
        ),
        (b"ccollections\nOrderedDict\n)R}Vkeys\nNsb.", "pickle.build"),
    ],
    ids=range(6),
)
def test_oddities_raise_format_error_or_nothing(content, rule):
    try:
        value = ptformat.load(content)
        for row in ptformat.listing(value):
            row.tensor.numpy()
        ptformat.canonical(value)
    except ptformat.FormatError as error:
        assert error.rule == rule
    else:
        assert rule is None


def test_every_file_of_a_folder_pays_for_its_own_instructions(tmp_path):
    ptformat.save({"w": np.ones(1), "steps": list(range(500))}, tmp_path / "shard.bin")
    (tmp_path / "pytorch_model.bin.index.json").write_text('{"weight_map": {"w": "shard.bin"}}')
    with zipfile.ZipFile(tmp_path / "shard.bin") as archive:
        archive.extractall(tmp_path / "unzipped")
    for folder in (tmp_path, tmp_path / "unzipped"):
        assert "w" in ptformat.load(folder, limits=ptformat.Limits(inflated_bytes=0))
