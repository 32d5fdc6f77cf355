"""tar.md against Python's tarfile, the reference, and files of the corpus that torch reads."""

import re
import struct
import tarfile

import ptformat
from ptformat.containers.tar import is_header
from ptformat_inspector.layouts import placed_by_name
from specification.grammar import Grammar, State
from tests.spec.chapter import codes
from tests.spec.container_files import content, number, outcome, replaced, tar_members, tarred, torch_did, unpickled

PLAIN, VIEW = "historic/tar-float32", "historic/tar-float32-storage-view"


def test_the_checksum(chapter):
    header = replaced(content(PLAIN)[:512], 0, b"\xff")
    assert chapter.says("up to a multiple of {} bytes") == tarfile.BLOCKSIZE
    size, width, filler = chapter.says("header's {} bytes, all unsigned or all signed, with its own {} counted as <>.")
    field, at, end, _ = placed_by_name("tar-header", header, 0)["checksum"]
    assert (chapter.says("An `<>` field"), width) == (field["type"], end - at)
    blank = replaced(header, at, {"spaces": b" "}[filler] * width)
    for form in "Bb":
        assert is_header(replaced(header, at, b"%06o\0 " % sum(struct.unpack(f"{size}{form}", blank))))


def test_the_members(chapter):
    members, rows = tar_members(PLAIN), chapter.table("Member", "Content")
    described = {codes(name)[0]: text for name, text in rows}
    assert described.keys() == members.keys()
    needed = [
        name for name in described if outcome(tarred((n, d) for n, d in members.items() if n != name)) == "tar.members"
    ]
    assert needed == [name for name, text in described.items() if "ignores" not in text]
    assert codes(chapter.says("that lacks <>.")) == needed
    assert all(name[:-1] in described[name] for name in ("storages", "tensors"))
    order = codes(chapter.says("MUST read the members <> in that order"))
    for at, rule in enumerate(["tar.storages", "tar.tensors", "tar.keys"]):
        assert outcome(tarred((members | dict.fromkeys(order[at:], b"NQ." if at == 2 else b"N.")).items())) == rule
    for name, words in re.findall(r"refuse a `(\w+)` member that does not hold the (\w+)", chapter.text):
        assert (words, outcome(tarred((members | {name: b"N."}).items()))) == (name, f"tar.{name}")
    prefix = chapter.says("both with and without `<>`")
    assert outcome(tarred([*members.items(), (prefix + "pickle", b"N.")])) == "tar.names"


def test_the_mode_that_reads_it(chapter):
    mode = {"weights_only=False": "plain", "weights_only=True": "weights_only"}[
        chapter.says("still reads it with `<>`")
    ]
    assert torch_did(PLAIN)[mode] == "pass"


def test_the_grammar(chapter):
    members = tar_members(VIEW)
    roots = {
        unpickled(members["storages"], found.start())[0][0] for found in re.finditer(b"\x80\2J", members["storages"])
    }
    (window,) = unpickled(members["storages"], members["storages"].rindex(b"\x80\2]"))[0]
    (view,) = (number for number in window if number > min(roots) and number not in roots)
    lengths = {row.tensor.storage.nbytes // 4 for row in ptformat.listing(ptformat.load(content(VIEW)))}
    fits = {
        "key": lambda value: type(value) is int and value >= min(roots) and value != view,
        "root key": lambda value: value in roots,
        "view key": lambda value: value == view,
        "storage key": lambda value: value in (*roots, view),
        "location": lambda value: value == "cpu",
        "storage class": lambda value: getattr(value, "__name__", "").endswith("Storage"),
        "tensor class": lambda value: getattr(value, "__name__", "").endswith("Tensor"),
        "offset": lambda value: value < min(roots) and value not in lengths,
        "length": lambda value: value in lengths,
    }

    def is_a(words, value):
        if words.startswith("["):
            return type(value) is list and all(is_a(words[1:].removesuffix(", …]"), inner) for inner in value)
        names = words[1:-1].split(", ")
        return type(value) is tuple and all(fits[name](inner) for name, inner in zip(names, value, strict=True))

    def pickled(words):
        def terminal(data, state):
            if state.at == len(data):
                return []
            value, _, end = unpickled(data, state.at)
            return [(State(end, {**state.fields, words: value}), value)] if words == "n" or is_a(words, value) else []

        return terminal

    def geometry(data, state):
        return [(State(placed_by_name("tar-geometry", data, state.at)["offset"].end, state.fields), None)]

    text = chapter.block("storages")
    terminals = {f"⟨{words}⟩": pickled(words) for words in re.findall("⟨(.*?)⟩", text)}
    grammar = Grammar(text, terminals | {"i64": number("<q"), "element": number("<f"), "geometry": geometry})
    assert torch_did(VIEW)["plain"] == "pass"
    for name in ("storages", "tensors"):
        assert grammar.matches(name, members[name])
        assert not grammar.matches(name, b"K\0." + members[name][unpickled(members[name])[2] :])
    assert not re.search(r"[?|*]", text), "torch lets no part be missing or repeated"


def test_the_variants(chapter):
    function = chapter.says("A tensor is [`<>`]")
    assert f"\n{function}\n".encode() in content("historic/early-rebuild-tensor")
    storages = tar_members("historic/tar-no-location")["storages"]
    items, location = chapter.says("have ⟨(<>)⟩ with no location, which is then `<>`")
    first = unpickled(storages, unpickled(storages)[2])[0]
    assert items.split(", ") == ["storage class" if isinstance(value, type) else "key" for value in first]
    assert outcome(content("historic/tar-no-location"))["entries"][0][1]["device"] == location
    member, items = chapter.says("In `<>`, a persistent id is a key, or a tuple `(<>)`")
    (identifier,) = (
        found for found in unpickled(tar_members("historic/tar-module-class")[member])[1] if type(found) is tuple
    )
    assert [word == "class" for word in items.split(", ")] == [isinstance(value, type) for value in identifier]
    tensors = tar_members("historic/tar-no-storage")["tensors"]
    assert repr(unpickled(tensors, unpickled(tensors)[2])[0][1]) == chapter.says("storage key is `<>`")
