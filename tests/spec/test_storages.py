"""What `storages.md` says."""

import io
import pickle
import re
from ast import literal_eval
from dataclasses import replace

from ptformat.tensors.dtypes import DTYPES, STORAGE_CLASSES
from ptformat_conformance.generator.model import Global, Persistent, tensor
from ptformat_conformance.model.corpus import frozen_corpus
from specification.grammar import Grammar, State
from tests.spec.chapter import codes
from tests.spec.tensor_files import named, read, refusal, view

ITEMS = {"class": Global("torch", "FloatStorage"), "key": "0", "location": "cpu", "count": 6, "view": None}
FIRST = replace(tensor().storage, key="0")
"""Gives a file the bytes of the key 0."""
TYPES = {"A global": [ITEMS["class"]], "Text": ["0"], "A count": [6], "`None` or a tuple": [None, ("v", 0, 1)]}
TYPES["Text, or a count that stands for its decimal digits"] = ["0", 0]


def mention(**changed):
    *items, window = (ITEMS | changed).values()
    return Persistent(("storage", *items, *([window] if "view" in changed else [])))


def test_the_forms_of_an_id(chapter):
    for line in chapter.block("('storage'").splitlines():
        items, remark = re.fullmatch(r"\((.*)\) *(.*)", line).groups()
        tag, *names = items.split(", ")
        container = {"": "checkpoint", "in the legacy container": "legacy"}[remark]
        assert names == list(ITEMS)[: 6 if remark else 4]
        first, second = read([FIRST, Persistent((literal_eval(tag), *map(ITEMS.get, names)))], container)
        assert first is second


def test_the_items_of_an_id(chapter):
    rows = chapter.table("Item", "Type", "Meaning")
    assert [name for name, *_ in rows] == list(ITEMS)
    for name, kind, _ in rows:
        for value in [*TYPES[kind], 1.5]:
            found = refusal([FIRST, mention(**{name: value})], "legacy" if name == "view" else "checkpoint")
            assert bool(found) == (value == 1.5)
    assert refusal([FIRST, mention(location=0)])
    name, dtype = codes(rows[0][2])
    assert read([FIRST, mention(**{"class": named(name)})])[1].dtype == dtype
    formula = chapter.says("The storage is <> bytes long").replace("the dtype's size", "4").replace("*count*", "6")
    assert eval(formula.replace("×", "*")) == read(FIRST).nbytes
    assert chapter.says("The number of <>. The storage is") == ("elements" if read(FIRST).nbytes > 6 else "bytes")


def test_classes_and_locations(chapter):
    names = chapter.says("ignored, so `<>` is `<>`.")
    assert not refusal([FIRST, *(mention(**{"class": named(name)}) for name in names)])
    untyped, same, dtype = chapter.says("Storage`. `<>` is the same as `<>`: its dtype is `<>`,")
    assert STORAGE_CLASSES[untyped] is STORAGE_CLASSES[same] is DTYPES[dtype]
    one, other = chapter.says("no elements. `<>` and `<>` agree with each other")
    assert STORAGE_CLASSES[one] is STORAGE_CLASSES[other]
    assert chapter.says("The <> mention gives the location") == read([FIRST, mention(location="second")])[
        1
    ].device.replace("cpu", "first")


def test_the_number_of_items(chapter):
    place, allowed = chapter.says("a loader MAY refuse a {} item of `<>`,")
    whole = mention(view=literal_eval(allowed))
    assert (
        len(whole.id) == place == chapter.says("refuse any other {} item") == chapter.says("container, the {} item can")
    )
    assert place == chapter.says("with a {} item if it has") == chapter.says("an id of {} items") + 1
    assert refusal([FIRST, mention(view=("v", 0, 1))]) == "storage.id"
    assert literal_eval(chapter.says("takes its view to be `<>`")) is None


def test_views(chapter):
    order = chapter.says("item can be `(<>)`:").split(", ")
    assert len(order) == 1 + chapter.says("a key and {} counts")
    past = chapter.says("runs past its storage if <>. A tensor").replace("*", "").replace("≥", ">=")
    for offset, length in (1, 4), (2, 4), (2, 5):
        window = mention(view=tuple({"view key": "v", "offset": offset, "length": length}[item] for item in order))
        value = [FIRST, view(window, 0, (length,), (1,))]
        if eval(past, {"offset": offset, "length": length, "count": 6}):
            assert refusal(value, "legacy") == "storage.view"
        else:
            assert read(value, "legacy")[1].tobytes() == FIRST.data[4 * offset : 4 * (offset + length)]


def test_the_printed_form(chapter):
    def text_of(pattern):
        def ends(subject, state):
            longest = re.compile(pattern).match(subject, state.at).end()
            return [(State(at, state.fields), None) for at in range(state.at + 1, longest + 1)]

        return ends

    no_dot, *no_quote, quote = chapter.says("``` *<>* has no dot, and *<>* and *<>* have no `<>`.")
    patterns = {"module": r"[\w.]*", no_dot: r"\w*", "digits": r"\d*"} | dict.fromkeys(
        no_quote, f"[^{re.escape(quote)}]*"
    )
    assert len(quote) == 1
    grammar = Grammar(chapter.block("printed"), {name: text_of(pattern) for name, pattern in patterns.items()})
    usual = "('storage', <class 'torch.FloatStorage'>, '0', 'cuda:0', 6)"
    sixth = chapter.says("item if it has `<>`,")
    changes = [
        ("", ""),
        ("6)", f"6{sixth})"),
        ("6)", "6, None, None)"),
        ("6)", "6"),
        ("6", "x"),
        ("6", ""),
        ("torch.", ""),
    ]
    changes += [("'0'", "0"), (":", "'"), ("torch", "torch.cuda"), (" 'cuda:0',", "")]
    for text in (usual.replace(*change) for change in changes):
        assert grammar.matches("printed", text) == (not refusal([FIRST, Persistent(text)])), text
    assert not refusal([FIRST, Persistent(usual.replace("6)", f"6{sixth})"))])


def test_the_protocol_that_prints_ids(chapter):
    protocol = chapter.says("At protocol {} an id")
    assert chapter.says("own output at protocol {},") == protocol

    class Pickler(pickle.Pickler):
        def persistent_id(self, value):
            return "id" if value is None else None

    Pickler(file := io.BytesIO(), protocol).dump(None)
    assert file.getvalue() == b"Pid\n."


def test_common_locations(chapter):
    files = b"".join(path.read_bytes() for path in frozen_corpus().root.glob("*/location-*.pt"))
    for location in codes(chapter.says("Common locations are <>, and any backend")):
        assert len(location).to_bytes(4, "little") + location.rstrip("0").encode() in files
    assert getattr(read(replace(FIRST, location="a:b")), chapter.says("The location is the `<>` of")) == "a:b"
