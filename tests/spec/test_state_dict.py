"""The opening page. A loader that does only what it says has to pass `core`."""

import io
import pickle
import pickletools
import re
import zipfile
from collections import OrderedDict
from functools import cache
from types import SimpleNamespace

import numpy as np

import ptformat
from ptformat_conformance.model.corpus import frozen_corpus
from ptformat_conformance.model.dtypes import DTYPES
from ptformat_inspector.spec_data import FOLDER, facts
from specification import figures
from tests.spec.chapter import codes

CORPUS = frozen_corpus()
ITEM_SIZES = {f"{dtype.storage_class}Storage": dtype.size for dtype in DTYPES.values()}


@cache
def core():
    """Each case, with its members and their bytes."""
    archives = ((case, zipfile.ZipFile(io.BytesIO(case.path.read_bytes()))) for case in CORPUS.cases() if is_core(case))
    return [(case, {member: archive.read(member) for member in archive.infolist()}) for case, archive in archives]


def is_core(case):
    return case.profile == "core"


def records_of(members):
    folder = next(iter(members)).filename.partition("/")[0] + "/"
    return {member.filename.removeprefix(folder): data for member, data in members.items()}


@cache
def instructions():
    return {(op, operand) for _, own in core() for op, operand, _ in pickletools.genops(records_of(own)["data.pkl"])}


class Inert:
    def __init__(self, *arguments):
        pass

    def __setstate__(self, state):
        pass


def loader(chapter):
    """Return a function from records to a value, made from the page's tables and its formula."""
    (pickled,), (storages,), _ = (codes(row[0]) for row in chapter.table("Record"))
    calls = ((codes(name)[0], arguments.split(", ")) for name, arguments, _ in chapter.table("Call")[:-1])
    (tensor_call, tensor_arguments), (parameter_call, parameter_arguments), (dict_call, _) = calls
    tag, *id_items = chapter.says("is the tuple `(<>)`.").split(", ")
    indexes, formula = re.fullmatch(r"tensor\[(.*), …\] = storage\[(.*) \+ …\]\n", chapter.block("tensor")).groups()
    place = compile(formula.replace("×", "*"), "formula", "eval")

    def tensor(*values):
        given = dict(zip(tensor_arguments, values, strict=True))
        assert isinstance(given["requires_grad"], bool) and given["hooks"] == {}
        (i, j), (data, width) = indexes.split(", "), given["storage"]
        stride, content = (*given["stride"], 0, 0), b""
        for index in np.ndindex(given["size"]):
            first, second, *others = (*index, 0, 0)
            at = eval(place, given | {i: first, j: second, "stride": stride}) + sum(
                map(int.__mul__, others, stride[2:])
            )
            content += data[at * width : (at + 1) * width]
        return SimpleNamespace(shape=list(given["size"]), data=content.hex())

    def parameter(*values):
        given = dict(zip(parameter_arguments, values, strict=True))
        assert isinstance(given["requires_grad"], bool) and given["hooks"] == {}
        return given["tensor"]

    known = {tensor_call: tensor, parameter_call: parameter, dict_call: OrderedDict}

    def load(records):
        class Reader(pickle.Unpickler):
            def find_class(self, module, name):
                return known.get(f"{module}.{name}") or type(name, (Inert,), {})

            def persistent_load(self, identifier):
                given = dict(zip(id_items, identifier[1:], strict=True))
                data, width = records[storages.replace("<key>", given["key"])], ITEM_SIZES[given["class"].__name__]
                assert repr(identifier[0]) == tag and len(data) == given["count"] * width
                assert re.fullmatch(r"cpu|mps|cuda:\d+", given["location"])
                return data, width

        return Reader(io.BytesIO(records[pickled])).load()

    return load


def named(value, separator, path=()):
    if isinstance(value, SimpleNamespace):
        yield separator.join(path), value.shape, value.data
    elif isinstance(value, dict | list | tuple):
        for step, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from named(item, separator, (*path, str(step)))


def test_a_loader_made_from_the_page_passes_core(chapter):
    load, separator = loader(chapter), chapter.says("on the way with `<>`.")
    for case, members in core():
        wanted = [(row["name"], row["shape"], row["data"]) for row in case.expect["tensors"] if not row.get("optional")]
        assert sorted(named(load(records_of(members)), separator)) == sorted(wanted), case.id


def test_the_archives_are_as_it_says(chapter):
    (record,), (little, big, default) = map(codes, chapter.table("Record")[2])
    orders = {records_of(members).get(record, default.encode()).decode() for _, members in core()}
    assert orders == {little} == {default}
    others = (zipfile.ZipFile(case.path) for case in CORPUS.cases() if case.id == "zip/big-endian-float32")
    assert [archive.read(name) for archive in others for name in archive.namelist() if record in name] == [big.encode()]
    for case, members in core():
        data = case.path.read_bytes()
        for member in members:
            assert member.compress_type == zipfile.ZIP_STORED
            assert data[member.header_offset + 18 : member.header_offset + 26] == bytes(8)
    writers = {case.data["provenance"].get("writer", "") for case, _ in core()} - {""}
    earliest = min([*map(int, re.findall(r"\d+", writer))] for writer in writers)
    assert chapter.says("by default since release {},") == "{}.{}".format(*earliest)


def test_the_pickles_are_as_it_says(chapter):
    assert {operand for op, operand in instructions() if op.name == "PROTO"} == {chapter.says("in protocol {}.")}
    name, bits = chapter.says("later. - `<>` holds an integer of more than {} bits")
    for integer, is_long in (2 ** (bits - 1) - 1, False), (2 ** (bits - 1), True):
        assert (name in [op.name for op, _, _ in pickletools.genops(pickle.dumps(integer, 2))]) == is_long
    opcodes = {op.name: op for op, _ in instructions()}
    for name, pops, then in chapter.table("Opcode"):
        op, popped = opcodes[codes(name)[0]], len(re.findall(r"\ban? ", pops))
        assert popped - then.startswith("Push") == len(op.stack_before) - len(op.stack_after)
    state_dict = loader(chapter)(records_of(next(own for case, own in core() if case.id == "core/state-dict")))
    assert list(vars(state_dict)) == [chapter.says("a state with the key `<>`.")]


def test_what_is_to_be_refused_and_what_is_not(chapter):
    sign, flagged = chapter.says("any other name that has `<>` in it."), chapter.says("further argument of `<>` can")
    rows = {row["name"]: row for row in facts("reconstructors")["reconstructors"]}
    called = {operand.replace(" ", ".") for op, operand in instructions() if op.name == "GLOBAL"}
    assert {name for name in called if sign in name} == called & rows.keys()
    assert all(sign in name for name in rows if name.startswith("torch._utils."))
    name, arguments, _ = chapter.table("Call")[0]
    assert codes(name) == [f"torch._utils.{flagged}"]
    assert rows[codes(name)[0]]["arguments"][len(arguments.split(", "))]["type"] == "flags"


def test_the_odd_shapes_are_in_core(chapter):
    stride, single, empty = chapter.says(
        "A stride can be {}. A tensor of size `<>` has one element, at the offset. One with a {} in its size has none."
    )
    assert min(ptformat.load(CORPUS.case("core/expanded").path)["view"].strides) == stride
    assert ptformat.load(CORPUS.case("core/scalar").path)["view"].numpy().shape == eval(single)
    assert np.zeros((3, empty)).size == 0


def test_the_pages_and_files_that_it_names(chapter):
    count, listed = chapter.says("and {} more pages:"), re.findall(r"(?m)^- \[.*\]\(.*\.md\),", chapter.text)
    assert count == len(listed)
    assert all((FOLDER / name).exists() for name in codes(chapter.says("can use <>.json`.") + ".json`"))
    assert chapter.says("The folder `<>` has") == FOLDER.relative_to(FOLDER.parents[1]).as_posix()
    assert chapter.says("Its bytes are the record `<>`,") == codes(chapter.table("Record")[1][0])[0]


def test_the_names_are_those_of_the_reference(chapter):
    tensor = ptformat.load(CORPUS.case("core/root-tensor").path)
    for value, names in chapter.table("Value", "Names"):
        listing = ptformat.listing(eval(codes(value)[0], {"T": tensor}))
        assert [row.name for row in listing] == (codes(names) or [""])


def test_the_example_saves_the_value_of_its_case(chapter):
    assert chapter.says("show the case `<>`,") == figures.CASE
    saved = {}
    torch = SimpleNamespace(tensor=lambda rows: np.array(rows, "<f4"), save=lambda value, file: saved.update(value))
    exec(re.search(r"(?s)```python\n(.*?)```", chapter.text)[1], {"torch": torch, "file": None})
    wanted = [(row["name"], row["shape"], row["data"]) for row in CORPUS.case(figures.CASE).expect["tensors"]]
    assert [(name, list(array.shape), array.tobytes().hex()) for name, array in saved.items()] == wanted


def test_the_figure_has_the_labels_of_the_page(chapter):
    assert tuple(chapter.says("is the tuple `(<>)`.").split(", "))[1:] == figures.ID_ITEMS[1:]


def test_what_core_is_said_to_lack():
    cases = [case for case in frozen_corpus().cases() if case.profile == "core"]
    assert {type(step) for case in cases for row in case.expect["tensors"] for step in row["path"]} == {str, int}
    for case in cases:
        with zipfile.ZipFile(case.path) as archive:
            assert not archive.comment and not any(member.extra for member in archive.infolist())
