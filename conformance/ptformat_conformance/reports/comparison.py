"""What changed between two score files: two releases of a loader, or two loaders."""

from collections.abc import Callable
from dataclasses import dataclass

from ptformat.errors import printable
from ptformat.wording import counted, first_lines
from ptformat_conformance.judge.results import FAILURES, OUTCOMES
from ptformat_conformance.model.corpus import Json
from ptformat_conformance.reports.headline import Headline
from ptformat_conformance.reports.markdown import code
from ptformat_conformance.reports.score_file import loader_name

MOST_LISTED = 10


@dataclass(frozen=True)
class Comparison:
    old: Json
    new: Json

    def changes(self) -> dict[str, dict[tuple[str, str], list[str]]]:
        """The cases that both ran, by direction (worse, better or neither) and then by old and new outcome."""
        found: dict[str, dict[tuple[str, str], list[str]]] = {"worse": {}, "better": {}, "neither": {}}
        common = [(case, result) for case, result in self.new["cases"].items() if case in self.old["cases"]]
        for case, result in sorted(common, key=lambda pair: OUTCOMES.index(pair[1]["outcome"])):
            change = self.old["cases"][case]["outcome"], result["outcome"]
            if change[0] != change[1]:
                found[_direction(*change, result["verdict"])].setdefault(change, []).append(case)
        return found

    @property
    def is_less_safe(self) -> bool:
        """Whether the totals on bad files are worse, where a published row has only those and both were asked alike."""
        old, new = Headline(self.old), Headline(self.new)
        is_alike = all(self.old[key] == self.new[key] for key in ("corpus", "declaration"))
        if not (is_alike and "withheld" in self.old | self.new and old.bad_files.total() == new.bad_files.total()):
            return False
        return new.unsafe > old.unsafe or new.bad_files["pass"] < old.bad_files["pass"]

    def as_json(self) -> Json:
        changes = {
            direction: {case: {"old": old, "new": new} for (old, new), cases in groups.items() for case in cases}
            for direction, groups in self.changes().items()
        }
        return {"format": 1, **changes, "only_old": _only(self.old, self.new), "only_new": _only(self.new, self.old)}

    def render(self, markdown: bool, everything: bool = False) -> str:
        quote: Callable[[str], str] = code if markdown else printable
        heading, item, inner = ("### ", "- ", "  - ") if markdown else ("", "  ", "    ")
        sides = (("old", self.old, self.new), ("new", self.new, self.old))
        lines = [
            f"{item.lstrip()}{side}: {quote(loader_name(own))}: {Headline(own).one_line()}" for side, own, _ in sides
        ]
        changes = self.changes()
        for direction, groups in changes.items():
            if groups:
                title = "Neither better nor worse" if direction == "neither" else direction.capitalize()
                lines += ["", f"{heading}{title}: {counted(sum(map(len, groups.values())), 'case')}"]
            for (old, new), cases in groups.items():
                lines.append(f"{item}{old} -> {new}: {len(cases)}")
                listed = []
                for case in cases:
                    detail = self.new["cases"][case].get("detail", "").partition("\n")[0][:120]
                    listed.append(f"{quote(case)}: {quote(detail)}" if detail and new in FAILURES else quote(case))
                lines += [inner + line for line in (listed if everything else first_lines(listed, MOST_LISTED))]
        if not any(changes.values()):
            lines += ["", "Every case that is in both scores has the same outcome."]
        if self.is_less_safe:
            was, now = (
                f"{own.bad_files['pass']} and fails on {own.unsafe}" for own in map(Headline, (self.old, self.new))
            )
            lines += ["", f"Worse on bad files: the old is safe on {was}, and the new is safe on {now}."]
        for side, own, other in sides:
            if only := _only(own, other):
                lines += ["", f"Only in the {side} file, and not compared: {counted(len(only), 'case')}."]
        if self.old["corpus"] != self.new["corpus"]:
            lines += ["", "The versions of the corpus differ, so a case may have changed because the suite changed."]
        if self.old["declaration"] != self.new["declaration"]:
            lines += ["", "The declarations differ, so the two runs did not test exactly the same things."]
        return "\n".join(lines) + "\n"


def _direction(old: str, new: str, verdict: str) -> str:
    if verdict == "either" and {old, new} == {"pass", "skipped"}:
        return "neither"
    if new == "skipped" and old in FAILURES and verdict != "either":
        return "neither"  # To stop claiming a case mends nothing.
    return "worse" if OUTCOMES.index(new) < OUTCOMES.index(old) else "better"


def _only(own: Json, other: Json) -> list[str]:
    return [case for case in own["cases"] if case not in other["cases"]]
