"""flat.md against the reference, and the corpus's files, which a recipe laid out by itself."""

import ptformat
from ptformat.containers.flat import BLOCK, RECORD_TAG
from ptformat_inspector.layouts import pack, placed_by_name
from specification.grammar import Grammar
from tests.spec.container_files import assert_grammar_is_exact, content, item, outcome

PLAIN = "historic/flat-last-record"
RECORD = ["record-header", "payload", "padding"]


def test_the_grammar(chapter):
    grammar = Grammar(chapter.block("flat"), {name: item(name) for name in ["header", *RECORD, "footer"]})
    for identifier in (PLAIN, "historic/flat-no-records"):
        assert_grammar_is_exact(
            grammar, "flat", ["header", *RECORD * len(ptformat.resources(content(identifier))), "footer"]
        )


def test_the_grid(chapter):
    assert chapter.says("a multiple of {} is followed by {} bytes") == (BLOCK, BLOCK)
    assert chapter.says("which is a multiple of {}.") == chapter.says("on a multiple of {} bytes") == BLOCK
    assert chapter.says("only at a multiple of {}, where the tag is {}.") == (BLOCK, RECORD_TAG)


def test_the_padding(chapter):
    files = map(content, (PLAIN, "historic/flat-early-padding"))
    found = tuple(data[placed_by_name("flat-header", data, 0)["padding"].start] for data in files)
    assert tuple(int(byte, 16) for byte in chapter.says("are `<>` in later revisions and `<>` in earlier")) == found


def test_the_value(chapter):
    assert repr(ptformat.load(content("historic/flat-no-records"))) == chapter.says("or `<>` if there are no records")
    highest = chapter.says("whose version is above {}.")
    at, above = (outcome(pack("flat-header", {"version": n}) + content(PLAIN)[BLOCK:]) for n in (highest, highest + 1))
    assert (at, above) == (outcome(content(PLAIN)), "flat.header")
