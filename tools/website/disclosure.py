"""The check that the built site tells nothing of a finding that is withheld."""

import html
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from website.findings import Finding, Findings

# How such a fault would be told in other words, as in a chapter, a comment or a case's description.
TELLTALES = ("uninitialised memory", "was in memory", "lies in memory.", "segmentation fault")
# The manual may use those words of loaders in general.
CHECKED_FOR_TELLTALES = ("spec", "cases", "source", "files", "loaders", "writers", "frameworks")
TEXT_FILES = (".html", ".js", ".json", ".md", ".txt")


def leaks(site: Path, findings: Iterable[Findings]) -> Iterator[str]:
    """Words that a published finding uses too are no secret."""
    every = [finding for own in findings for finding in own.every]
    public = " ".join(_plain(f"{finding.title} {finding.body}") for finding in every if not finding.is_withheld)
    secrets = {words for finding in every if finding.is_withheld for words in _passages(finding) if words not in public}
    for file in sorted(file for file in site.rglob("*") if file.suffix in TEXT_FILES and file.is_file()):
        path, text = file.relative_to(site), file.read_text(encoding="utf-8", errors="replace")
        text = _plain(html.unescape(re.sub(r"<[^<>]*>", "", text)) if file.suffix == ".html" else text)
        told = [words for words in sorted(secrets) if words in text]
        if path.parts[0] in CHECKED_FOR_TELLTALES:
            told += [words for words in TELLTALES if words in text and words not in public]
        yield from (f"{path.as_posix()} tells of a withheld finding: {words!r}" for words in told)


def _passages(finding: Finding) -> list[str]:
    """Its title, and each sentence before its table."""
    return [_plain(finding.title), *re.split(r"(?<=\.) ", _plain(finding.body.partition("| Case |")[0]))]


def _plain(text: str) -> str:
    return " ".join(text.replace("`", "").split())
