"""`ptformat rule`: one rule of the specification in full, with its sources and its cases."""

import argparse
import difflib
import textwrap
from collections.abc import Collection, Iterator

from ptformat_conformance.generator.writer_cases import writer_corpus
from ptformat_conformance.model.corpus import Case, Json, frozen_corpus
from ptformat_inspector.cli.complaints import BAD_USAGE, complain

WIDTH, MOST_SUGGESTIONS = 100, 5


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("id", metavar="ID", help="the rule's id, such as tensor.strides")


def run(options: argparse.Namespace) -> int:
    rules = frozen_corpus().rules
    if options.id not in rules:
        near = _near_matches(options.id, rules)
        advice = f"did you mean {', '.join(near)}?" if near else "an id is such as tensor.strides"
        return complain(f"there is no rule {options.id!r}; {advice}", BAD_USAGE)
    rule = rules[options.id]
    print(*_sections(options.id, rule, _cases(options.id, rule)), sep="\n\n")
    return 0


def _near_matches(name: str, known: Collection[str]) -> list[str]:
    """The ids that contain `name`, and then those that are spelled like it."""
    containing = [identifier for identifier in known if name.lower() in identifier]
    alike = difflib.get_close_matches(name.lower(), known, MOST_SUGGESTIONS, 0.7)
    return list(dict.fromkeys(containing + alike))[:MOST_SUGGESTIONS]


def _cases(identifier: str, rule: Json) -> list[Case]:
    corpus = writer_corpus() if rule["kind"] == "write" else frozen_corpus()
    return [case for case in corpus.cases() if identifier in case.data["rules"]]


def _sections(identifier: str, rule: Json, cases: list[Case]) -> Iterator[str]:
    yield f"{identifier} (kind: {rule['kind']}, basis: {rule['basis']}), in spec/{rule['chapter']}.md"
    yield textwrap.fill(rule["summary"], WIDTH)
    if rule["details"]:
        yield rule["details"]
    if "source" in rule:
        sources = zip(rule["source"].split(";"), rule["source_links"], strict=True)
        yield "\n".join(["Sources:", *(f"  {source.strip()}\n    {link}" for source, link in sources)])
    if "untested" in rule:
        yield textwrap.fill(f"Not tested: {rule['untested']}", WIDTH)
    if cases:
        yield textwrap.fill("Profiles: " + ", ".join(dict.fromkeys(case.profile for case in cases)), WIDTH)
        heading = "Cases for writers" if rule["kind"] == "write" else "Cases"
        lines = (f"  {case.id} ({case.verdict}): {case.data['description']}" for case in cases)
        yield "\n".join([f"{heading}, which --rule={identifier} selects:", *lines])
