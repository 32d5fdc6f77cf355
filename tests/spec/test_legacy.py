"""legacy.md against files that torch wrote, which Python's own pickle takes apart."""

import ast
import pickletools
import re
from functools import cache

from specification.grammar import Grammar, State
from tests.spec.chapter import codes
from tests.spec.container_files import case, content, is_refused, number, release_of, unpickled

PLAIN, MODULE = "legacy/one-tensor", "legacy/conv2d"
NAMES = ("magic", "version", "system-info", "object", "keys")


@cache
def parts(identifier):
    """Each pickle's value, persistent ids and end."""
    found = [unpickled(content(identifier))]
    while len(found) < len(NAMES):
        found.append(unpickled(content(identifier), found[-1][2]))
    return dict(zip(NAMES, found, strict=True))


def test_the_grammar(chapter):
    def a_pickle(name):
        def terminal(data, state):
            end = parts(state.fields["case"])[name][2]
            return [(State(end, state.fields), None)] if state.at < end == unpickled(data, state.at)[2] else []

        return terminal

    terminals = {name: a_pickle(name) for name in NAMES}
    terminals |= {"i64": number("<q"), "element": number("<f")}
    grammar = Grammar(chapter.block("legacy"), terminals)
    for identifier in (PLAIN, MODULE):
        data = content(identifier)
        assert grammar.matches("legacy", data, case=identifier)
        assert is_refused(data[:-4])
        assert not grammar.matches("legacy", data[:-4], case=identifier)
    assert grammar.matches("legacy", data[: parts(MODULE)["keys"][2]], case=MODULE)
    assert not re.search(r"[?|]|\*.", chapter.block("legacy")), "the reference lets no part be missing or repeated"


def test_the_pickles(chapter):
    rows, written = chapter.table("Part", "Is a pickle of"), parts(MODULE)
    assert [name for name, _, _ in rows] == list(written)
    for name, _, ids in rows:
        kinds = {identifier[0] for identifier in written[name][1]}
        assert kinds == set(re.findall("storage|module", ids))
        assert (ids == "none") == (not kinds)
    described = {name: text for name, text, _ in rows}
    assert re.findall(r"\b\d\w+", described["magic"]) == [f"0x{written['magic'][0]:X}", str(written["magic"][0])]
    assert described["version"] == f"The integer {written['version'][0]}"
    for name in ("system-info", "keys"):
        assert f" {type(written[name][0]).__name__} " in described[name]
    assert chapter.says("followed by a pickle of {}.") == chapter.says("pickle is not {}.") == written["version"][0]


def test_their_number_and_order(chapter):
    assert chapter.says("after the {} STOP") == chapter.says("as {} pickles in a row") == len(NAMES)
    assert chapter.says("refuse a {} pickle that is not a list") == NAMES.index("keys") + 1
    assert chapter.says("MUST ignore the {} pickle") == NAMES.index("system-info") + 1
    assert chapter.says("whose {} pickle is not the magic") == NAMES.index("magic") + 1
    assert chapter.says("`<>: False` describes") in parts(PLAIN)["system-info"][0]
    keys = parts("release/1-4-0-checkpoint")["keys"][0]
    assert keys == sorted(keys, key={"text": str}[chapter.says("The list is sorted as <>, which")])


def test_how_a_file_begins(chapter):
    protocol, start = chapter.says("At protocol {}, which is the default, a file begins `<>`")
    assert content(PLAIN)[: parts(PLAIN)["magic"][2]] == bytes.fromhex(start)
    assert next(pickletools.genops(content(PLAIN)))[1] == protocol
    assert chapter.says("by default before release {},") == release_of("release/1-6-0-checkpoint")
    assert [case(f"release/1-{minor}-0-checkpoint").data["container"] for minor in (4, 6)] == ["legacy", "checkpoint"]


def test_what_python_2_wrote(chapter):
    opcode = chapter.says("some of their integers with <>.")
    data, written = content("release/1-0-0-checkpoint"), parts("release/1-0-0-checkpoint")
    assert opcode in {op.name for op, _, _ in pickletools.genops(data[written["system-info"][2] :])}


def test_the_ids(chapter):
    def kind(value):
        if isinstance(value, type):
            return "class"
        if not isinstance(value, str):
            return "view" if value is None else "count"
        known = {"location": "cpu", "key": r"\d+", "source": r"(?s).*\n", "file": r".*\.py"}
        return next((name for name, pattern in known.items() if re.fullmatch(pattern, value)), repr(value))

    ids = parts("release/1-4-0-module")["object"][1]
    shapes = {f"({', '.join(map(kind, identifier))})" for identifier in ids}
    assert set(chapter.block("('").splitlines()) == shapes
    assert chapter.says("has {} kinds of id") == len(shapes)
    assert chapter.says("take the persistent id `<>` to stand") in shapes
    position, value = chapter.says("with a {} item: `<>`")
    assert [repr(identifier[position - 1 :]) for identifier in parts(PLAIN)["object"][1]] == [f"({value},)"]


def test_a_block(chapter):
    data, at = content(PLAIN), parts(PLAIN)["keys"][2]
    (tensor,) = case(PLAIN).expect["tensors"]
    assert chapter.says("as a {}-bit element count") == 8 * (data.index(bytes.fromhex(tensor["data"]), at) - at)
    count, text = map(ast.literal_eval, codes(chapter.says("In that table <> are two keys")))
    assert (type(count), str(count)) == (int, text)
