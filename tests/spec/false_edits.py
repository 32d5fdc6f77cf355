"""`python -m tests.spec.false_edits CHAPTER...` makes small false edits, and prints those that no test notices.

It changes each number and each piece of code, and drops a word from each cell and each line of a block. Generated
passages are left out, since `make derived` would put them back. Only tests that take `chapter` alone are run.
"""

import inspect
import re
import sys
from importlib import import_module
from importlib.util import find_spec

from specification.rules import read_chapters
from tests.spec.chapter import ORDINALS, WORDS, Chapter

NO_FACT = re.compile(r"(?m)^:\w+: .*|^`{3,}.*|\]\(.*?\)|\{rule\}`.*?`|^ *\d\. |^\|.*\n\|---.*|^#.*")
BLOCK_OR_TABLE = re.compile(r"(?ms)^```text\n.*?^```$|^\|[^\n]*")
NEXT = dict(zip("0123456789⁰¹²³⁴⁵⁶⁷⁸⁹", "1234567898¹²³⁴⁵⁶⁷⁸⁹⁸", strict=True))


def edits(text):
    """Each as its start, its end and the new text."""
    facts = NO_FACT.sub(lambda found: " " * len(found[0]), text)
    for found in re.finditer(r"[0-9⁰¹²³⁴⁵⁶⁷⁸⁹]+", facts):
        yield found.end() - 1, found.end(), NEXT[found[0][-1]]
    for words in WORDS[2:], ORDINALS[3:]:
        for found in re.finditer(rf"\b({'|'.join(words)})\b", facts):
            yield *found.span(), words[words.index(found[0]) - 1]
    for found in re.finditer(r"`[^`\n]+`", facts):
        yield found.end() - 1, found.end() - 1, "x"
    for part in BLOCK_OR_TABLE.finditer(text):
        for cell in re.compile(r"[^|\n]+").finditer(facts, *part.span()):
            if words := list(re.compile(r"\w+").finditer(facts, *cell.span())):
                yield *words[-1].span(), ""


def passes(tests, text):
    try:
        for test in tests:
            test(Chapter(text))
    except Exception:
        return False
    return True


def report(name):
    module, text = f"tests.spec.test_{name.replace('-', '_')}", Chapter(read_chapters()[name]).text
    members = vars(import_module(module)).items() if find_spec(module) else ()
    tests = [f for n, f in members if n.startswith("test_") and list(inspect.signature(f).parameters) == ["chapter"]]
    assert passes(tests, text), f"the tests of {name} fail as it is"
    every = list(edits(text))
    unnoticed = [(start, end, new) for start, end, new in every if passes(tests, text[:start] + new + text[end:])]
    for start, end, new in sorted(unnoticed):
        context = f"{text[max(0, start - 50) : start]}«{text[start:end]} → {new}»{text[end : end + 20]}"
        print(f"{name}:", *context.split())
    print(f"{name}: {len(every) - len(unnoticed)} of {len(every)} noticed")


if __name__ == "__main__":
    for chapter in sys.argv[1:] or read_chapters():
        report(chapter)
