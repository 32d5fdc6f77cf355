"""docs/strategies.md. Which file a seed gives may change, so these tests hold for whatever is drawn."""

import collections
import functools
import io
import pickle
import random
import tempfile
import zipfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, Phase, find, given, settings
from hypothesis.strategies import data

import ptformat
from ptformat_conformance import strategies

from .user import assert_has

CONTAINERS = [
    *("checkpoint", "legacy", "pickle", "tar", "flat", "model-json"),
    *("torchscript", "package", "shards", "nemo", "export", "distributed"),
]

OPTIONS = {
    "protocol": "2 3 4 5 1 0",
    "integers": "BININT2 BININT LONG1 LONG4 INT LONG padded mixed",
    "booleans": "INT NEWTRUE mixed",
    "floats": "FLOAT BINFLOAT mixed",
    "text": "SHORT_BINUNICODE BINUNICODE BINUNICODE8 UNICODE SHORT_BINSTRING BINSTRING STRING mixed",
    "bytes": "SHORT_BINBYTES BINBYTES BINBYTES8 call python2 mixed",
    "buffers": "READONLY_BUFFER",
    "bytearrays": "BYTEARRAY8 call python2 mixed",
    "tuples": "TUPLE TUPLE1 mixed",
    "lists": "APPEND LIST mixed",
    "dicts": "SETITEM DICT overwritten mixed",
    "sets": "ADDITEMS call mixed",
    "ordered_dicts": "python2 mixed",
    "batches": "1 2 3 unbounded empty",
    "globals": "STACK_GLOBAL GLOBAL mixed",
    "names": "python3",
    "calls": "OBJ INST mixed",
    "instances": "NEWOBJ NEWOBJ_EX copyreg mixed",
    "plain_instances": "_reconstructor",
    "memo_opcodes": "LONG_BINPUT BINPUT PUT MEMOIZE mixed",
    "memo": "needed from-1 from-250 from-65530 sparse descending reused large",
    "frames": "none whole each some empty",
    "stack": "POP DUP POP_MARK memo mixed",
    "after_stop": "bytes pickle",
    "tensors": "v3 no-hooks metadata lists mixed",
    "early_tensors": "v1 BUILD mixed",
    "early_parameters": "call BUILD BUILD5 mixed",
    "dialect": "1.4",
    "numpy": "numpy1 fortran big-endian buffer mixed",
    "keys": "addresses descending words paths zeros integers",
    "byteorder": "big absent",
    "records": "fewest hidden-version",
    "slack": "bytes",
    "prefix": "model dotted data spaces unicode long empty",
    "order": "reversed sorted shuffled directory",
    "case": "upper",
    "strays": "record folders look-alikes signatures",
    "compression": "deflated blocks mixed",
    "descriptors": "none unsigned wide mixed",
    "zip64": "sizes offset all mixed",
    "end": "classic saturated",
    "extras": "local central both mixed",
    "alignment": "none 8 4096 gaps",
    "comments": "archive members longest",
    "crc": "zero wrong",
    "irregular": "trailing local-name",
    "legacy_keys": "reversed mentioned words",
    "system_info": "big-endian sizes none",
    "legacy_tail": "bytes",
    "tar_format": "ustar gnu",
    "tar_order": "reversed no-sys-info",
    "tar_ids": "integers",
    "tar_padding": "nonzero",
    "flat_padding": "40 00",
    "flat_record": "first middle",
    "model_buffers": "1.0",
    "model_table": "shuffled",
    "model_integers": "numbers mixed",
    "model_defaults": "omitted mixed",
    "model_text": "indented unescaped sorted",
    "script_ids": "six-items",
    "script_tags": "restore_type_tag",
    "script_constants": "same-keys",
    "resource": "deep among-others",
    "shard_count": "1 3",
    "shard_names": "words reversed",
    "shard_index": "no-metadata compact unescaped",
    "nemo_wrapping": "gzip",
    "nemo_names": "bare",
    "export_release": "2.8 2.7",
    "export_entries": "pickled mixed",
    "export_constants": "last",
    "export_records": "descending",
    "export_text": "indented unescaped sorted",
    "chunks": "rows columns grid mixed",
    "chunk_places": "shuffled gaps",
    "ranks": "2 3",
}

# The container of a choice, by the first word of its name. The others apply to a checkpoint.
CONTAINER_OF = {
    "legacy": "legacy",
    "system": "legacy",
    "tar": "tar",
    "flat": "flat",
    "model": "model-json",
    "script": "torchscript",
    "resource": "package",
    "shard": "shards",
    "nemo": "nemo",
    "export": "export",
    "chunks": "distributed",
    "chunk": "distributed",
    "ranks": "distributed",
}

PLAIN = [1, 300, 70_000, -5, True, False, 0.5, "text", b"by", bytearray(b"x"), (1, 2), {4, 5}, {"x": 1, "y": [2, 3]}]
PLAIN += [collections.OrderedDict(a=1)]

SEEDED = settings(
    database=None, deadline=None, derandomize=True, phases=[Phase.generate], suppress_health_check=list(HealthCheck)
)
FEW = settings(SEEDED, max_examples=8)


def drawn(strategy, condition):
    return find(strategy, condition, settings=settings(SEEDED, max_examples=5000), random=random.Random(1))


def load(path, resource=None):
    return ptformat.load(path, resource=resource)


def read(file):
    with tempfile.TemporaryDirectory() as folder:
        value = ptformat.load(file.write(folder), resource=file.resource, ignore_crc=file.verdict == "either")
        rows = ptformat.listing(value)
        return value, [(row.name, row.tensor.tobytes().hex() if row.tensor.has_content else None) for row in rows]


def assert_reads_as_expected(file):
    value, rows = read(file)
    for tensor in file.expect["tensors"]:
        assert tensor.get("optional") or (tensor["name"], tensor["data"]) in rows
    if file.container == "flat":
        assert ptformat.canonical(value) == file.expect["value"]


@functools.cache
def with_two_tensors(container):
    def is_rich(value):
        tensors = strategies.encode(value, strategies.Encoding(container)).expect["tensors"]
        return container == "flat" or len({tensor["data"] for tensor in tensors if tensor.get("data")}) >= 2

    if container == "checkpoint":
        return [PLAIN, drawn(strategies.values(profiles="core"), is_rich)]
    return drawn(strategies.values(container), is_rich)


@pytest.mark.slow
@pytest.mark.parametrize("choice", OPTIONS)
def test_each_option_of_an_encoding(choice):
    container = CONTAINER_OF.get(choice.split("_")[0], "checkpoint")
    needed = {"protocol": "5"} if choice == "buffers" else {}

    def encoded(value, option):
        return strategies.encode(value, strategies.Encoding(container, **needed, **{choice: option}))

    def leaves_a_trace(value):
        return any(f"{choice}:{option}" in encoded(value, option).tags for option in OPTIONS[choice].split())

    value = with_two_tensors(container)
    if not leaves_a_trace(value):
        profiles = {"profiles": ["core", "objects"]} if container == "checkpoint" else {}
        value = drawn(strategies.values(container, **profiles), leaves_a_trace)
    usual = encoded(value, "usual")
    assert usual.content == strategies.encode(value, strategies.Encoding(container, **needed)).content
    files = [encoded(value, option) for option in OPTIONS[choice].split()]
    assert any((file.content, file.resource) != (usual.content, usual.resource) for file in files)
    for file in files:
        assert_reads_as_expected(file)


def test_options_do_what_they_say():
    encoding = strategies.Encoding(container="checkpoint", compression="deflated", prefix="model", protocol="4")
    file = strategies.encode(value=PLAIN, encoding=encoding)
    archive = zipfile.ZipFile(io.BytesIO(file.content))
    assert archive.getinfo("model/data.pkl").compress_type == zipfile.ZIP_DEFLATED
    assert archive.read("model/data.pkl").startswith(b"\x80\x04")
    assert pickle.loads(archive.read("model/data.pkl")) == PLAIN
    assert {"zip", "pickle"} <= set(file.profiles)


def test_the_salt_decides_what_is_mixed():
    def content(salt):
        return strategies.encode(list(range(50)), strategies.Encoding("pickle", salt=salt, integers="mixed")).content

    assert content(1) == content(1) != content(2)
    assert pickle.loads(content(2)) == list(range(50))


def test_encode_refuses_what_the_container_cannot_hold():
    with pytest.raises(ValueError):
        strategies.encode({"epoch": 3}, strategies.Encoding("flat"))


def test_the_members_of_a_file(tmp_path):
    file = strategies.encode({"epoch": 3})
    assert isinstance(file, strategies.File)
    assert (file.container, file.resource, file.verdict, file.twin) == ("checkpoint", None, "load", None)
    assert (list(file.profiles), file.profile, file.size) == (["core"], "core", len(file.content))
    assert_has(file.expect, {"tensors": [], "value": {"type": "dict", "entries": [["epoch", 3]]}})
    assert file.rules
    assert not file.reason
    assert Path(file.write(tmp_path)).stem == "model"
    path = Path(file.write(folder=tmp_path, name="mine"))
    assert (path.parent, path.stem, path.read_bytes()) == (tmp_path, "mine", file.content)

    odd = strategies.encode({"epoch": 3}, strategies.Encoding("checkpoint", crc="wrong"))
    assert odd.verdict == "either"
    assert odd.reason


@pytest.mark.parametrize("container", ["shards", "distributed"])
def test_a_file_that_is_a_folder(container):
    file = strategies.encode(with_two_tensors(container), strategies.Encoding(container))
    path = Path(file.write(Path.cwd()))
    folder = path if path.is_dir() else path.parent
    assert {each.name: each.read_bytes() for each in folder.iterdir()} == file.content
    assert file.size == sum(map(len, file.content.values()))


@pytest.mark.parametrize("container", CONTAINERS)
@settings(FEW, max_examples=3)
@given(data=data())
def test_each_container(container, data):
    encoding = data.draw(strategies.encodings(container=container))
    assert isinstance(encoding, strategies.Encoding)
    for file in (
        data.draw(strategies.files(containers=container)),
        strategies.encode(data.draw(strategies.values(container=container)), encoding),
    ):
        assert (file.container, file.verdict in ("load", "either")) == (container, True)
        assert_reads_as_expected(file)


@FEW
@given(strategies.files(profiles=["core", "legacy"], containers=["checkpoint", "legacy"]))
def test_files_of_some_profiles(file):
    assert set(file.profiles) <= {"core", "legacy"}
    assert file.profile == file.profiles[0]
    # A file without tensors has nothing to judge at the default level.
    assert strategies.check(file, load) == "pass" or not file.expect["tensors"]


@FEW
@given(strategies.values(profiles="core"), strategies.encodings(profiles="zip"))
def test_values_and_encodings_of_one_profile(value, encoding):
    assert set(strategies.encode(value, encoding).profiles) <= {"core", "zip"}


@FEW
@given(strategies.faults(profiles=["zip", "pickle"], containers="checkpoint"))
def test_faults(file):
    assert (file.verdict, file.expect, len(file.rules)) == ("reject", None, 1)
    assert any(tag.startswith("fault:") for tag in file.tags)
    assert_reads_as_expected(file.twin)
    assert strategies.check(file, load) in ("pass", "skipped")
    with pytest.raises(AssertionError):
        strategies.check(file, lambda path: {})


def test_the_defaults_draw_from_everything():
    assert drawn(strategies.files(), lambda file: file.container != "checkpoint").verdict in ("load", "either")
    assert drawn(strategies.faults(), lambda file: True).verdict == "reject"
    encoding = drawn(strategies.encodings(), lambda encoding: True)
    assert strategies.encode(drawn(strategies.values(), lambda value: True), encoding).container == "checkpoint"


@functools.cache
def one_float32_tensor():
    def is_it(value):
        tensors = strategies.encode(value).expect["tensors"]
        return [(each["dtype"], each["reach"], bool(each["data"])) for each in tensors] == [("float32", "root", True)]

    return drawn(strategies.values(profiles="core"), is_it)


def test_check_reports_the_loaders_own_exception():
    def refuse(path):
        raise KeyError("mine")

    with pytest.raises(AssertionError) as caught:
        strategies.check(file=strategies.encode(one_float32_tensor()), load=refuse)
    assert isinstance(caught.value.__cause__, KeyError)
    may_be_refused = strategies.encode(one_float32_tensor(), strategies.Encoding("checkpoint", crc="wrong"))
    assert strategies.check(may_be_refused, refuse) == "skipped"


def test_check_at_the_values_level_with_conversions():
    file = strategies.encode((1, 2))
    assert strategies.check(file, lambda path: (1, 2), level="values") == "pass"
    assert strategies.check(file, lambda path: [1, 2], level="values", conversions=["tuples-as-lists"]) == "pass"
    with pytest.raises(AssertionError):
        strategies.check(file, lambda path: [1, 2], level="values")


def test_check_allows_exact_widening_by_default():
    def widen(path):
        return {row.name: row.tensor.numpy().astype(np.float64) for row in ptformat.listing(load(path))}

    file = strategies.encode(one_float32_tensor())
    assert strategies.check(file, widen) == "pass"
    with pytest.raises(AssertionError):
        strategies.check(file, widen, conversions=[])


def test_check_with_a_reach_a_root_key_and_a_resource():
    in_a_list = strategies.encode([one_float32_tensor()])
    assert strategies.check(in_a_list, lambda path: {}, reach="dicts") == "skipped"
    with pytest.raises(AssertionError):
        strategies.check(in_a_list, lambda path: {})

    nested = strategies.encode({"state_dict": one_float32_tensor()})
    assert strategies.check(nested, lambda path, root_key=None: load(path)[root_key], reach="root") == "pass"

    package = strategies.encode(one_float32_tensor(), strategies.Encoding("package", resource="among-others"))
    assert package.resource in ptformat.resources(package.content)
    assert strategies.check(package, load) == "pass"
