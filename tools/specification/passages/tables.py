"""The tables that come from the corpus and the reference, in short plain Markdown. The site has fuller ones."""

from collections import Counter
from collections.abc import Callable

from ptformat_conformance.model.corpus import Case, frozen_corpus
from specification import surveys
from specification.markdown import code, table
from specification.rules import current_rules, rule_link

MOST_NAMED = 3


def rule_index() -> str:
    rows = (
        [rule_link(name), rule["summary"], rule["kind"], rule["basis"], ", ".join(surveys.profiles_of(name, rule))]
        for name, rule in current_rules().items()
    )
    return table(["Rule", "Requirement", "Kind", "Basis", "Profiles"], rows)


def profiles() -> str:
    corpus, rows = frozen_corpus(), []
    counts = Counter(case.profile for case in corpus.cases())
    for name, profile in corpus.profiles.items():
        chapters = surveys.further_chapters(corpus.cases(), current_rules(), name)
        links = ", ".join(f"[{chapter}]({chapter}.md)" for chapter in chapters)
        rows.append([code(name), counts[name] or "made on demand", profile["description"], links])
    return table(["Profile", "Cases", "Covers", "Further chapters"], rows)


def limits() -> str:
    rows = ([code(name), f"{default:,}", " ".join(meaning.split())] for name, default, meaning in surveys.limits())
    return table(["Limit", "Default", "Bounds"], rows)


def edge_cells(subject: str) -> str:
    rows = []
    for heading, own in surveys.edge_rows(subject, by_rule=False).items():
        read, refused = ([surveys.edge_label(row) for row in own if row.refused == flag] for flag in (False, True))
        rows.append([_literal(cell) for cell in (heading, "; ".join(read) or "none", "; ".join(refused) or "none")])
    return table(["", "Read", "Refused"], rows)


def _literal(text: str) -> str:
    """Markdown would take the stars of two powers for bold type."""
    return text.replace("**", "^")


def edge_rules(subject: str) -> str:
    groups = surveys.edge_rows(subject, by_rule=True).items()
    rows = ([rule_link(rule), len(own), _literal(own[0].description)] for rule, own in groups)
    return table(["Rule", "Files", "Such as"], rows)


def _some_of(cases: list[Case]) -> str:
    rest = f", and {len(cases) - MOST_NAMED} more" if len(cases) > MOST_NAMED else ""
    return ", ".join(code(case.id) for case in cases[:MOST_NAMED]) + rest


def releases() -> str:
    rows = []
    for writer, cases in surveys.releases(frozen_corpus().cases()).items():
        counts = sorted(Counter(case.data["container"] for case in cases).items())
        rows.append([writer, ", ".join(f"{name} {count}" for name, count in counts), _some_of(surveys.unread(cases))])
    return table(["Writer", "Cases, by container", f"Not read by torch {surveys.BASE}"], rows)


def modes() -> str:
    patterns = surveys.disagreements(frozen_corpus().cases()).items()
    return table([*surveys.MODES, "Cases"], ([*pattern, _some_of(cases)] for pattern, cases in patterns))


def unread() -> str:
    groups: dict[str, list[Case]] = {}
    for case in surveys.unread(frozen_corpus().cases()):
        groups.setdefault(surveys.grounds(case), []).append(case)
    return table(["Cases", "Rests on"], ([_some_of(cases), grounds] for grounds, cases in groups.items()))


TABLES: dict[str, Callable[..., str]] = {
    "rules": rule_index,
    "profiles": profiles,
    "limits": limits,
    "edge-cells": edge_cells,
    "edge-rules": edge_rules,
    "releases": releases,
    "modes": modes,
    "unread": unread,
}


def generated(name: str, *subject: str) -> str:
    return TABLES[name](*subject)


PASSAGES = {"generated": generated}
