"""Which cases a run, or an export, takes."""

import difflib
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from ptformat_conformance.model.corpus import Case, Corpus


class BadSelection(Exception):
    pass


@dataclass(frozen=True)
class Selection:
    """A case is taken if it fits one name, or glob, of each kind that is given."""

    ids: Sequence[str] = ()
    profiles: Sequence[str] = ()
    tags: Sequence[str] = ()
    rules: Sequence[str] = ()
    claimed: Sequence[str] = ()

    def opted_in(self, corpus: Corpus) -> list[str]:
        """The profiles that are off by default, and asked for by their exact name."""
        named = {*self.profiles, *self.claimed, *(identifier.partition("/")[0] for identifier in self.ids)}
        return [name for name in corpus.profiles if name in named and name not in corpus.default_profiles]

    def cases(self, corpus: Corpus) -> list[Case]:
        ids = _expand("case", self.ids, [*corpus.ids, *corpus.withdrawn])
        profiles = _expand("profile", self.profiles, corpus.profiles)
        known_tags = {tag for case in corpus.cases() for tag in case.data["tags"]} if self.tags else ()
        tags = _expand("tag", self.tags, known_tags)
        rules = _expand("rule", self.rules, corpus.rules if self.rules else ())
        available = {*corpus.default_profiles, *self.opted_in(corpus)}
        chosen = [
            case
            for case in corpus.cases(among=ids or None)
            if case.profile in available
            and (not profiles or case.profile in profiles)
            and (not tags or not tags.isdisjoint(case.data["tags"]))
            and (not rules or not rules.isdisjoint(case.data["rules"]))
        ]
        if not chosen:
            withdrawn = [f"{case} was withdrawn: {why}" for case, why in corpus.withdrawn.items() if case in ids]
            raise BadSelection("; ".join(withdrawn) or "no case fits all that is asked for")
        return chosen


def _expand(kind: str, patterns: Sequence[str], known: Collection[str]) -> set[str]:
    found = set()
    for pattern in patterns:
        matches = {name for name in known if fnmatchcase(name, pattern)}
        if not matches:
            raise BadSelection(f"there is no {kind} {pattern!r}{suggestion(pattern, known)}")
        found |= matches
    return found


def suggestion(name: str, known: Collection[str]) -> str:
    if close := difflib.get_close_matches(name, sorted(known), 1, 0.75):
        return f"; did you mean {close[0]}?"
    return f"; there are {', '.join(known)}" if len(known) < 20 else ""


def names(text: str) -> list[str]:
    """A list as it is given on the command line."""
    return [name.strip() for name in text.split(",") if name.strip() not in ("", "none")]
