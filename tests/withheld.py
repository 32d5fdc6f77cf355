"""A search of anything that is published for what a loader did with a damaged or hostile file (SECURITY.md).

It reads the files as text, and shares no code with what withholds them.
"""

import json
import re
import tomllib
from functools import cache

from ptformat_conformance.judge.outcomes import RAN
from ptformat_conformance.model.corpus import frozen_corpus
from tests import PROJECT

RESULTS = PROJECT / "docs" / "results"
CASE_ID = re.compile(r"(?<![\w-])(?=([a-z-]+/[a-z0-9-]+))")
ITS_OWN = re.compile(r"(?:^|/)(?:results|loaders|adapters)/([^/]+?)(?:\.json|\.md|\.html|/.*)$")
PASSAGE_END = re.compile(r"\n\s*\n|\n(?=\| |- )|</(?:tr|li|p)>|[\"\]]\],\[\"")
"""Of a paragraph, a row, an item of a list, or an entry of the site's search."""
LINK = re.compile(r"loaders/([\w@.-]+)\.html")
# How a fault in the handling of memory would be told. The halves keep this file from matching.
TELLTALES = ("uninitialised " + "memory", "uninitialized " + "memory", "segmentation " + "fault")
UNSEARCHED = re.compile(r"(^|/)(cases|files)/.*(?<!\.json)(?<!\.html)$|\.dist-info/RECORD$")
"""The cases' own bytes, and a wheel's list of its files."""


@cache
def bad_cases():
    return frozenset(case.id for case in frozen_corpus().cases() if case.verdict in ("reject", "contain"))


@cache
def unreported():
    """The names of the rows, and of adapters that have none yet."""
    marks = tomllib.loads((RESULTS / "reported.toml").read_text("utf-8"))
    rows = {path.stem: json.loads(path.read_bytes()) for path in RESULTS.glob("*.json")}
    names = {path.parent.name for path in PROJECT.glob("conformance/adapters/*/loader.toml")} | rows.keys()
    ours = {name for name, row in rows.items() if row["about"]["ours"]}
    return frozenset(names - ours - {name for name in marks if "withheld" not in rows.get(name, ())})


def leaks(files):
    """`files` yields a path, with slashes, and its bytes. Return what each gives away."""
    return [
        f"{path}: {leak}"
        for path, data in files
        if not UNSEARCHED.search(path)
        for leak in _leaks(path, data.decode("utf-8", "replace"))
    ]


def _leaks(path, text):
    if path.endswith(".html"):  # The rest of a page of the site is its navigation.
        text = text.partition("<article")[2] or text
    yield from (f"it says {words!r}" for words in TELLTALES if words in text)
    owner = (own := ITS_OWN.search(path)) and "/writers/" not in path and own[1]
    if path.endswith(".json") and '"impl"' in text and "cases" in (score := json.loads(text)):
        owner = owner or score["impl"]["name"]
        if owner in unreported() and score.get("subject") != "writer":
            yield from _subtraction(score)
    if owner in unreported():
        yield from (f"it is about {owner}, and names {case}" for case in _bad_cases_in(text)[:3])
        yield from [f"it says that {owner} ran code"] if RAN in text else []
    elif (page := re.fullmatch(r"cases/(.*)\.html", path)) and page[1] in bad_cases():
        yield from (f"it has a row for {name}" for name in sorted(unreported().intersection(LINK.findall(text))))
    elif not page and _loaders_in(text):
        for passage in PASSAGE_END.split(text):
            if (names := _loaders_in(passage)) and (cases := _bad_cases_in(passage)):
                yield f"it names {names[0]} beside {cases[0]}"


def _subtraction(score):
    tallies = {"total": score["total"], **score["profiles"]}
    for name, tally in tallies.items():
        if sum(tally["outcomes"].values()) != sum(name in ("total", c["profile"]) for c in score["cases"].values()):
            yield f"its tally {name} counts cases that it does not list"
    if more := score.get("withheld", {}).keys() - {"pass", "skipped", "failed"}:
        yield f"its totals tell {sorted(more)} apart"


def _bad_cases_in(text):
    return sorted(bad_cases().intersection(CASE_ID.findall(text)))


def _loaders_in(text):
    """The bare word `torch` is all over the specification and its evidence, so only a link to its row counts."""
    named = (name for name in unreported() if (f"loaders/{name}.html" if name.startswith("torch") else name) in text)
    return sorted(named)
