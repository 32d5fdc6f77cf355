"""What holds for the whole specification and its data."""

import pytest
from jsonschema import Draft202012Validator

from ptformat_conformance.model.corpus import read_json
from ptformat_inspector.spec_data import FOLDER, facts
from specification.generated import regenerated
from specification.grammar import Grammar, State
from specification.rules import read_chapters
from tests.spec.chapter import Chapter


@pytest.mark.parametrize("name", sorted(path.stem for path in FOLDER.glob("*.json")))
def test_the_data_follows_its_schema(name):
    schema = read_json(FOLDER / "schemas" / f"{name}.json")
    Draft202012Validator.check_schema(schema)
    Draft202012Validator(schema).validate(facts(name))
    assert facts(name)["format"] == 1


@pytest.mark.parametrize(("name", "text"), read_chapters().items(), ids=read_chapters())
def test_generated_passages_are_current(name, text):
    assert regenerated(text) == text, "run `make derived ONLY=quick`"


def test_a_grammar_is_run():
    def byte(data, state):
        return [(State(state.at + 1, state.fields), value) for value in data[state.at : state.at + 1]]

    grammar = Grammar('file = "P" part* ("!" | "?")?\npart = n:u8 u8{n}', {"u8": byte})
    assert [grammar.matches("file", data) for data in (b"P", b"P\2ab\0!", b"P\3ab", b"Q")] == [True, True, False, False]


def test_a_sentence_gives_its_numbers():
    chapter = Chapter("From 65,557 bytes\nto −2⁶², the sixth `x` in 1.6.")
    assert chapter.says("From {} bytes to {}, the {} `<>` in {}.") == (65557, -(2**62), 6, "x", "1.6")
