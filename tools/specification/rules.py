"""The rules as data, read from the chapters. `make derived` writes them beside the cases, so that they ship."""

import re
from functools import cache
from pathlib import Path
from typing import Any

Json = dict[str, Any]

PROJECT = Path(__file__).parents[2]
SPEC = PROJECT / "spec"
RULE = re.compile(r"^(`{3,})\{rule\} (\S+)\n((?::\w+: .*\n)*)\n((?:.+\n)+?)(?:\n|\1$)", re.MULTILINE)
WHOLE_RULE = re.compile(r"^(`{3,})\{rule\} (\S+)\n.*?\n\n(.*?)^\1$", re.MULTILINE | re.DOTALL)
OPENING = re.compile(r"^`{3,}\{rule\} (\S+)$", re.MULTILINE)


def read_chapters(folder: Path = SPEC) -> dict[str, str]:
    return {path.stem: path.read_text(encoding="utf-8") for path in sorted(folder.glob("*.md"))}


def read_rules(chapters: dict[str, str]) -> dict[str, Json]:
    """A rule's first paragraph is its summary."""
    rules: dict[str, Json] = {}
    for chapter, text in chapters.items():
        for _, identifier, options, summary in RULE.findall(text):
            if identifier in rules:
                raise ValueError(f"the rule {identifier} is defined twice")
            rules[identifier] = {"summary": " ".join(summary.split()), "chapter": chapter}
            rules[identifier] |= dict(re.findall(r":(\w+): (.*)", options))
        if malformed := [identifier for identifier in OPENING.findall(text) if identifier not in rules]:
            raise ValueError(f"the rule {malformed[0]} needs options on a line each, a blank line, and a sentence")
    return rules


@cache
def current_rules() -> dict[str, Json]:
    return read_rules(read_chapters())


def rule_link(identifier: str) -> str:
    """As Markdown, from a chapter."""
    return f"[`{identifier}`]({current_rules()[identifier]['chapter']}.md#rule-{identifier})"


def rule_texts(chapters: dict[str, str]) -> dict[str, str]:
    """The whole of each rule, without its options."""
    return {identifier: body for text in chapters.values() for _, identifier, body in WHOLE_RULE.findall(text)}
