"""The rules as data, read from the chapters. `make derived` writes them beside the cases, so that they ship."""

import re
from functools import cache
from pathlib import Path
from typing import Any

from specification.sources import sources_in

Json = dict[str, Any]

PROJECT = Path(__file__).parents[2]
SPEC = PROJECT / "spec"
BASIC_CHAPTERS = (
    *("state-dict", "conventions", "containers", "zip", "checkpoint", "torch-save", "legacy", "pickle-machine"),
    *("values", "storages", "dtypes", "tensors", "naming", "canonical-form", "limits", "writers"),
)
"""Those on which every profile builds, in the order of reading."""
RULE = re.compile(r"^(`{3,})\{rule\} (\S+)\n((?::\w+: .*\n)*)\n((?:.+\n)+?)(?:\n|\1$)", re.MULTILINE)
WHOLE_RULE = re.compile(r"^(`{3,})\{rule\} (\S+)\n(?::[^\n]*\n)*\n(.*?)^\1$", re.MULTILINE | re.DOTALL)
OPENING = re.compile(r"^`{3,}\{rule\} (\S+)$", re.MULTILINE)


def read_chapters(folder: Path = SPEC) -> dict[str, str]:
    return {path.stem: path.read_text(encoding="utf-8") for path in sorted(folder.glob("*.md"))}


def read_rules(chapters: dict[str, str]) -> dict[str, Json]:
    """A rule's first paragraph is its summary, and the rest its details."""
    rules: dict[str, Json] = {}
    texts = rule_texts(chapters)
    for chapter, text in chapters.items():
        for _, identifier, options, summary in RULE.findall(text):
            if identifier in rules:
                raise ValueError(f"the rule {identifier} is defined twice")
            details = _for_a_terminal(texts[identifier].removeprefix(summary))
            rule: Json = {"summary": " ".join(summary.split()), "details": details, "chapter": chapter}
            rules[identifier] = rule | dict(re.findall(r":(\w+): (.*)", options))
            if sources := sources_in(rules[identifier].get("source", "")):
                rules[identifier]["source_links"] = [source.url for source in sources]
        if malformed := [identifier for identifier in OPENING.findall(text) if identifier not in rules]:
            raise ValueError(f"the rule {malformed[0]} needs options on a line each, a blank line, and a sentence")
    return rules


def _for_a_terminal(markdown: str) -> str:
    """Without the targets of links, the names of roles, fences and comments."""
    text = re.sub(r"\[([^][]+)\]\([^\s()]*(?:\.md|#|://)[^\s()]*\)", r"\1", markdown)
    return re.sub(r"(?m)\{rule\}|^(?:```|<!--).*\n", "", text).strip()


@cache
def current_rules() -> dict[str, Json]:
    return read_rules(read_chapters())


def rule_link(identifier: str) -> str:
    """As Markdown, from a chapter."""
    return f"[`{identifier}`]({current_rules()[identifier]['chapter']}.md#rule-{identifier})"


def rule_texts(chapters: dict[str, str]) -> dict[str, str]:
    """The whole of each rule, without its options."""
    return {identifier: body for text in chapters.values() for _, identifier, body in WHOLE_RULE.findall(text)}
