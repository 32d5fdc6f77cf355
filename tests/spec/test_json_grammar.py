import pytest

from tests.spec.json_grammar import JsonGrammar

DOCUMENTS = [{"a": [1, 2], "b": {"x": ["y", True]}}, {"a": None, "b": {}}]
GRAMMAR = 'top = { "a": [integer, …] or null, "b": { name: pair, … } }\npair = [text, bool]'


def test_a_grammar_describes_its_documents():
    JsonGrammar(GRAMMAR).describes("top", DOCUMENTS)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('"a"', '"c"'),
        ('"a":', '"c": text, "a":'),
        (', "b": { name: pair, … }', ""),
        ("integer", "bool"),
        (" or null", ""),
        (" or null", " or null or text"),
        ("text, bool", "bool, text"),
        ("text, bool", "text"),
    ],
)
def test_another_grammar_does_not(old, new):
    with pytest.raises(AssertionError):
        JsonGrammar(GRAMMAR.replace(old, new)).describes("top", DOCUMENTS)
