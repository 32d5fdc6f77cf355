"""By default nothing of the user's is in what `reduce` writes or prints, wherever the input had it."""

import gzip
import io
import json
import pickle
import pickletools
import random
import struct
import zipfile
from collections import Counter

import numpy as np
import pytest

import ptformat
import ptformat.records
from ptformat import Device, Global, Record
from ptformat_conformance.model.corpus import frozen_corpus
from ptformat_inspector.cli.main import main
from ptformat_inspector.encoders.assembler import assemble
from ptformat_inspector.reduction.reducer import Reducer

TIME = (2021, 7, 19, 13, 37, 42)


class Secrets:
    """Two seeds give values of the same kinds and widths, which are otherwise unrelated."""

    def __init__(self, seed):
        self.random, self.spellings = random.Random(seed), []
        self.digits = self.random.sample(range(2, 10), 8)
        self.octets = self.random.sample(range(10, 256), 40)

    def text(self):
        value = "".join(self.random.choices("GHJQWXYZ", k=self.random.randint(9, 14)))
        self.spellings += [value.encode(), value.lower().encode(), value.encode("utf-32-le")]
        return value

    def integer(self, low=10**8, high=10**9):
        value = self.random.randrange(low, high)
        self.spellings += [str(value).encode(), value.to_bytes(32, "little").rstrip(b"\0")] if low > 10**6 else []
        return value

    def real(self):
        value = self.random.random()
        self.spellings += [repr(value).encode(), struct.pack(">d", value), struct.pack("<d", value)]
        return value

    def weights(self):
        """Whether an axis becomes 2 or 3 long depends on its number of bits."""
        return np.full((self.integer(40, 64), self.integer(17, 32)), self.real())


LEAVES = [
    lambda s: s.text(),
    lambda s: f"/home/{s.text()}/{s.text()}.csv",
    lambda s: ".".join(str(s.octets.pop()) for _ in range(4)),
    lambda s: s.text() * 30,
    lambda s: s.text().encode(),
    lambda s: bytearray(s.text().encode()),
    lambda s: s.digits.pop() if s.digits else None,
    lambda s: s.integer(),
    lambda s: -s.integer(),
    lambda s: s.integer(1 << 70, 1 << 71),
    lambda s: s.real(),
    lambda s: complex(s.real(), s.real()),
    lambda s: Device(s.text()),
    lambda s: Device("cuda", s.integer(1000, 2000)),
    lambda s: Global(s.text(), s.text()),
    lambda s: Global("torch", s.text()),
    lambda s: Global(f"code.{s.text()}", s.text()),
    lambda s: Record(Global("torch.hub", s.text()), (s.text(), s.integer())),
    lambda s: Record(Global("numpy", "dtype"), (s.text(),), state=(3, "<", None, None, None, -1, -1, 0, {s.text(): 1})),
    lambda s: Record(Global("builtins", "getattr"), (Global(s.text(), s.text()), s.text())),
    lambda s: s.weights(),
    lambda s: ptformat.load(pickle.dumps(np.zeros(2, np.dtype("f4", metadata={s.text(): s.integer()})), 2)),
    lambda s: ptformat.load(pickle.dumps(np.array([(s.real(), s.integer())], [(s.text(), "f8"), (s.text(), "i8")]), 2)),
    lambda s: ptformat.Tensor("float32", (s.integer(1 << 27, 1 << 28),), (1,)),
]


def planted(choices, secrets, depth=2):
    """`choices` decides the structure, and `secrets` the values."""
    if not depth:
        return choices.choice(LEAVES)(secrets)
    items = [planted(choices, secrets, depth - 1) for _ in range(3)]
    match choices.randrange(4):
        case 0:
            return tuple(items)
        case 1:
            return {secrets.integer(): item for item in items}
        case 2:
            return {secrets.text(): item for item in items}
    return Record(Global(secrets.text(), secrets.text()), state={secrets.text(): item for item in items}, new=True)


def saved(value, container="checkpoint"):
    ptformat.save(value, file := io.BytesIO(), container=container)
    return file.getvalue()


def rezipped(data, secrets):
    folder, file = secrets.text(), io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(data)) as old, zipfile.ZipFile(file, "w") as new:
        records = {name.partition("/")[2]: old.read(name) for name in old.namelist()}
        records[".data/serialization_id"] = str(secrets.integer(10**39, 10**40))
        records[".format_version"] = str(secrets.integer(1100, 2000))
        records[f"code/{secrets.text()}.py"] = secrets.text()
        records[f"code/{secrets.text()}.py.debug_pkl"] = secrets.text()
        for name, content in records.items():
            member = zipfile.ZipInfo(f"{folder}/{name}", (secrets.integer(1990, 2030), *TIME[1:]))
            extra = secrets.text().encode()
            # Its data starts at an odd offset, since alignment is kept even where it is chance.
            extra += bytes(1 - (file.tell() + len(member.filename) + len(extra)) % 2)
            member.comment, member.extra = secrets.text().encode(), struct.pack("<2sH", b"ZZ", len(extra)) + extra
            new.writestr(member, content)
        new.comment = secrets.text().encode()
    return file.getvalue()


def gzipped(data, secrets):
    with gzip.GzipFile(secrets.text(), "wb", fileobj=(file := io.BytesIO()), mtime=secrets.integer()) as packed:
        packed.write(data)
    return file.getvalue()


def with_a_header(data, secrets):
    stream = io.BytesIO(data)
    magic, version, system = (pickle.load(stream) for _ in range(3))
    system[secrets.text()] = secrets.integer()
    discarded = assemble(("PROTO", 2), ("BINUNICODE", secrets.text()), "POP", ("BININT2", version), "STOP")
    return pickle.dumps(magic, 2) + discarded + pickle.dumps(system, 2) + stream.read()


@pytest.fixture
def outputs(tmp_path, capsys):
    def run(data, secrets, *options):
        """The status, all that is printed, and the small file."""
        large, small = (tmp_path / f"{secrets.text()}.{secrets.text()}" for _ in range(2))
        large.write_bytes(data)
        status = main(["reduce", str(large), "-o", str(small), *options])
        printed, written = "".join(capsys.readouterr()), small.read_bytes() if small.exists() else b""
        everything = printed.encode() + written + (gzip.decompress(written) if written[:2] == b"\x1f\x8b" else b"")
        assert [spelling for spelling in secrets.spellings if spelling in everything] == []
        assert tmp_path.name not in printed
        return status, printed, written

    return run


@pytest.mark.parametrize("seed", range(30))
def test_files_that_differ_only_in_private_values_give_the_same_result(seed, outputs):
    results = []
    for secrets in (Secrets(2 * seed), Secrets(2 * seed + 1)):
        choices = random.Random(seed)
        value = [LEAVES[seed % len(LEAVES)](secrets), planted(choices, secrets)]
        data = rezipped(saved(value), secrets) if seed % 3 else with_a_header(saved(value, "legacy"), secrets)
        data = data if seed % 5 else gzipped(data, secrets)
        results.append(outputs(data, secrets, *["--json"][: seed % 2]))
    assert results[0][0] == 0
    assert results[0] == results[1]


def storage_id(secrets, key, count):
    kind = ("GLOBAL", (secrets.text(), "FloatStorage"))
    texts = ("BINUNICODE", key), ("BINUNICODE", secrets.text())
    return assemble("MARK", ("BINUNICODE", "storage"), kind, *texts, ("BININT", count), "TUPLE BINPERSID")


def printed_id(secrets, key, count):
    return f"('storage', <class '{secrets.text()}.FloatStorage'>, '{key}', '{secrets.text()}', {count})"


IDS = {
    "tuple": storage_id,
    "printed": lambda *args: assemble(("PERSID", printed_id(*args))),
    "printed, as a value": lambda *args: assemble(("BINUNICODE", printed_id(*args)), "BINPERSID"),
}


@pytest.mark.parametrize("form", IDS)
@pytest.mark.parametrize("container", ["checkpoint", "legacy"])
def test_a_storages_key_class_and_device_and_a_views_numbers_are_replaced(form, container, outputs):
    secrets = Secrets(0)
    key = str(secrets.integer())
    geometry = ("BININT", 41), ("BININT", 1), "TUPLE1", ("BININT", secrets.integer()), "TUPLE1 NEWFALSE NONE"
    rebuild = ("GLOBAL", ("torch._utils", "_rebuild_tensor_v2"))
    pickled = assemble(rebuild, "MARK", IDS[form](secrets, key, 59), *geometry, "TUPLE REDUCE STOP")
    if container == "legacy":
        header = b"".join(pickle.dumps(part, 2) for part in (0x1950A86A20F9469CFC6C, 1001, {}))
        data = header + pickled + pickle.dumps([key], 2) + struct.pack("<q", 59) + bytes(4 * 59)
    else:
        with ptformat.records.write_zip(file := io.BytesIO()) as archive:
            for name, content in {"data.pkl": pickled, f"data/{key}": bytes(4 * 59), "version": b"3\n"}.items():
                archive.write(name, content)
        data = file.getvalue()
    tensor = ptformat.load(outputs(data, secrets)[2])
    assert (tensor.offset, tensor.storage.nbytes) == (2, 16)
    reducer = Reducer(data, ptformat.Limits(), anonymous=False)
    small = reducer.reduced(reducer.usual_plan)
    listed = str(small.remains) + str([member.name for archive in small.reading.archives for member in archive.members])
    left = [word.decode() for word in secrets.spellings if word.isalnum() and word in small.data]
    assert len(left) >= 3
    assert [word for word in left if word not in listed] == []


def test_each_spelling_of_a_value_is_replaced(outputs):
    secrets = Secrets(0)
    texts = [opcode.name for opcode in pickletools.opcodes if "STRING" in opcode.name or "UNICODE" in opcode.name]
    binary = ("SHORT_BINBYTES", "BINBYTES", "BINBYTES8", "BYTEARRAY8", "BINSTRING")
    values = [
        *([(name, secrets.text())] for name in texts),
        *([(name, b"\xfe" + secrets.text().encode())] for name in binary),
        *([(name, secrets.integer())] for name in ("INT", "LONG", "BININT", "LONG1", "LONG4")),
        *([(name, secrets.real())] for name in ("FLOAT", "BINFLOAT")),
        ["MARK", ("INST", (secrets.text(), secrets.text()))],
        [("BINUNICODE", "torch"), ("BINUNICODE", secrets.text()), "STACK_GLOBAL"],
    ]
    data = assemble(("PROTO", 5), "NONE", *(part for value in values for part in (*value, "TUPLE2")), "STOP")
    small = outputs(data, secrets)[2]
    assert Counter(op.name for op, _, _ in pickletools.genops(small)) == Counter(
        op.name for op, _, _ in pickletools.genops(data)
    )


def test_the_device_of_a_storage_in_a_bare_pickle_is_replaced(outputs):
    secrets = Secrets(0)
    storage = ptformat.load(saved(secrets.weights())).storage
    storage.device = secrets.text()
    inner = saved(storage, "legacy")
    assert storage.device.encode() in inner
    data = assemble(("PROTO", 3), ("GLOBAL", ("torch.storage", "_load_from_bytes")), ("BINBYTES", inner))
    assert outputs(data + assemble("TUPLE1 REDUCE STOP"), secrets)[0] == 0


@pytest.mark.parametrize("options", [[], ["--json"]])
def test_a_refusal_quotes_nothing(outputs, options):
    secrets = Secrets(0)
    data = rezipped(saved(secrets.weights()), secrets).replace(b"data/0", b"data/7")
    status, printed, written = outputs(data, secrets, *options)
    assert (status, "ptformat check" in printed, written) == (1, True, b"")


def test_storages_that_keep_their_sizes_are_refused(outputs):
    status, printed, written = outputs(frozen_corpus().case("legacy/storage-view").entry.read_bytes(), Secrets(0))
    assert (status, "--no-anonymous" in printed, written) == (1, True, b"")


def test_the_report_does_not_show_where_an_alias_happens_to_be_right(outputs):
    reports = [outputs(saved(value), Secrets(0), "--json")[1] for value in (("n1", 2, 0.5), ("other", 7, 0.25))]
    assert reports[0] == reports[1]
    assert json.loads(reports[0])["input"] == {"file": None, "bytes": None, "tensors": None}


@pytest.mark.parametrize("layout", ["nested", "jagged"])
def test_a_nested_tensor_gets_new_tables(layout, outputs):
    def dense(numbers):
        return ptformat.load(saved(np.array(numbers)))

    results = []
    for first, second in ((41, 57), (50, 33)):
        parts = {"values": dense([0.5] * (first + second))}
        if layout == "nested":
            parts |= {"sizes": dense([[first], [second]]), "strides": dense([[1], [1]]), "offsets": dense([0, first])}
            call = Record(Global("torch._utils", "_rebuild_nested_tensor"), tuple(parts.values()))
        else:
            parts |= {"offsets": dense([0, first, first + second]), "lengths": None, "_ragged_idx": 1}
            call = Record(Global("torch.nested._internal.nested_tensor", "_rebuild_njt"), (parts,))
        results.append(outputs(saved(call), Secrets(0))[2])
    assert results[0] == results[1]
    assert ptformat.load(results[0]).kind == layout
