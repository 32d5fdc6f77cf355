import json

from ptformat.files.model_folders import PREFERRED_SAFETENSORS, TRAINING_STATE
from tests.spec.chapter import codes
from tests.spec.json_grammar import JsonGrammar
from tests.spec.members import case, members, read, saved

USUAL, VARIANT = "ecosystem/transformers-sharded", "ecosystem/transformers-sharded-variant"
INDEX = case(USUAL).entry.name
SHARDS = {"a": saved({"a": 1}), "b": saved({"b": 2})}


def index(**weight_map):
    return json.dumps({"weight_map": weight_map}).encode()


def test_the_grammar(chapter):
    document = json.loads(members(USUAL)[chapter.says("beside them, usually `<>`.")])
    terminals = {"file name": members(USUAL).__contains__}
    JsonGrammar(chapter.block("index"), terminals).describes("index", [document])
    for words in "each name of `<>`,", "each tensor of `<>` from", "JSON with a `<>` from":
        assert list(document[chapter.says(words)]) == list(read(case(USUAL).entry))
    del document[chapter.says("The field `<>` is not needed")]
    assert isinstance(read(members(USUAL) | {INDEX: json.dumps(document).encode()}), dict)


def test_the_names_of_a_variant(chapter):
    variant, *names = chapter.says("such as `<>`, has an index and shards of its own: `<>` and `<>`.")
    assert all(name in members(VARIANT) and variant in name for name in names)


def test_which_index_is_read(chapter):
    usual = chapter.says("MUST read `<>`, or else")
    assert read(SHARDS | {usual: index(a="a"), "other.bin.index.json": index(b="b")}) == {"a": 1}
    endings, end, *places = chapter.says(
        "index ends in <>, then `<>`, with perhaps a variant before `<>` or before `<>`."
    )
    for ending in {".bin", ".pt", ".pth", ".ckpt", *codes(endings)}:
        assert (read(SHARDS | {f"x{ending}{end}": index(a="a")}) == {"a": 1}) == (ending in codes(endings))
    for place in places:
        assert place in end.split(".")
        assert read(SHARDS | {f"x.bin{end.replace(place, f'fp16.{place}')}": index(a="a")}) == {"a": 1}


def test_a_models_folder(chapter):
    whole = chapter.says("a folder that has `<>`, and")
    assert read(SHARDS | {INDEX: index(a="a"), whole: SHARDS["b"]}) == {"b": 2}
    state = codes(chapter.says("of training, such as <>. ```"))
    assert all(TRAINING_STATE.fullmatch(name) and name.endswith((".bin", ".pt")) for name in state)
    for name in codes(chapter.says("does the same for <>, if the")):
        assert read({name: SHARDS["b"], **dict.fromkeys(state, SHARDS["a"])}) == {"b": 2}
    assert PREFERRED_SAFETENSORS.fullmatch(chapter.says("transformers prefers `<>` to"))


def test_numbered_shards(chapter):
    dash, of, endings, usual, other = chapter.says(
        "a stem, `<>`, a number, `<>`, their count, and <>. The numbers begin at {}, or at {} if"
    )

    def numbered(first, stem="x", ending=".bin"):
        return {f"{stem}{dash}{number}{of}2{ending}": data for number, data in enumerate(SHARDS.values(), first)}

    for ending in {".bin", ".pt", ".pth", ".ckpt", *codes(endings)}:
        assert (read(numbered(usual, ending=ending)) == {"a": 1, "b": 2}) == (ending in codes(endings))
    assert other < usual and read(numbered(other)) == {"a": 1, "b": 2}
    assert read(numbered(usual + 1)) == chapter.says("have to be there ({rule}`<>`)")
    preferred = numbered(usual, chapter.says("several sets, that of `<>` is"))
    assert read(preferred | dict.fromkeys(numbered(usual), saved({}))) == {"a": 1, "b": 2}


def test_the_names_of_other_files(chapter):
    separator, parent = chapter.says("with `<>` between its parts"), chapter.says("has a part `<>`,")
    assert read({INDEX: index(a=f"below{separator}a"), "below/a": SHARDS["a"]}) == {"a": 1}
    assert read(SHARDS | {INDEX: index(a=f"below/{parent}/a")}) == "bundle.path"


def test_the_order_of_the_value(chapter):
    orders = {"in that order": ["b", "a"], "sorted": ["a", "b"]}
    assert list(read(SHARDS | {INDEX: index(b="b", a="a")})) == orders[chapter.says("name of `weight_map`, <>.")]
