"""A score as the answers to three questions: does it read what people have, does it ever mislead, and is it safe?

There is no one figure for the whole corpus, most of which is what nobody downloads.
"""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property

from ptformat.wording import counted
from ptformat_conformance.judge.outcomes import RAN
from ptformat_conformance.judge.results import FAILURES, SILENT
from ptformat_conformance.model.corpus import EVERYDAY, USER_FILES, VALID, Json
from ptformat_conformance.reports.score_file import claimed, fraction, loader_name, percent, subject

RARE = f"the valid files outside the everyday profiles ({', '.join(EVERYDAY)})"


@dataclass
class Headline:
    score: Json

    @property
    def of_writer(self) -> bool:
        return subject(self.score) == "writer"

    @property
    def invalid(self) -> int:
        return int(self.score["total"]["outcomes"].get("invalid", 0))

    @cached_property
    def leading(self) -> dict[str, Json]:
        """The profiles to judge by first: the everyday ones, or failing those whichever were run."""
        profiles, first = claimed(self.score), ("flat",) if self.of_writer else EVERYDAY
        return {name: counts for name, counts in profiles.items() if name in first} or profiles

    @cached_property
    def misled(self) -> dict[str, Counter[str]]:
        """The silent failures on each kind of valid file that was put to the loader."""
        found: dict[str, Counter[str]] = {}
        for case in self._asked(valid=True):
            kind = "own" if case["profile"] == USER_FILES else "everyday" if case["profile"] in EVERYDAY else "rare"
            kind = "written" if self.of_writer else kind
            found.setdefault(kind, Counter()).update([case["outcome"]] if case["outcome"] in SILENT else [])
        return dict(sorted(found.items()))

    @cached_property
    def bad_files(self) -> Counter[str]:
        """What came of the damaged and hostile files. A published row may say no more of a failure than `failed`."""
        if "withheld" in self.score:
            return +Counter[str](self.score["withheld"])
        return Counter("ran" if case.get("detail") == RAN else case["outcome"] for case in self._asked(valid=False))

    @property
    def unsafe(self) -> int:
        return sum(self.bad_files[outcome] for outcome in ("ran", "failed", *FAILURES))

    @property
    def is_unsafe_by_design(self) -> bool:
        """Whether this is the published row of a mode whose makers say that it can run what a file names."""
        return bool(self.score.get("about", {}).get("runs_code"))

    @property
    def is_partial(self) -> bool:
        """Whether some profile was run only in part. A score file of corpus 1 does not say which."""
        return bool(self.score.get("partial_profiles", self.score["partial"]))

    @property
    def basis(self) -> str:
        if USER_FILES in self.score["profiles"]:
            return "your files, compared with ptformat's reference reader"
        corpus = f"corpus {self.score['corpus']}"
        if self.of_writer:
            corpus += " for writers"
        return f"{corpus} (partial: not every case of a profile was run)" if self.is_partial else corpus

    @property
    def title(self) -> str:
        return f"{loader_name(self.score)} on {self.basis}"

    def answers(self) -> list[tuple[str, str]]:
        if self.of_writer:
            warned = Counter(rule for case in self.score["cases"].values() for rule in case.get("warnings", ()))
            warnings = ", ".join(f"{rule} in {counted(count, 'file')}" for rule, count in sorted(warned.items()))
            figures = self._reads(), self._misleads(), counted(self.invalid, "file"), warnings or "none"
            return list(zip(("Writes", "Misleads", "Invalid", "Warnings"), figures, strict=True))
        answers = [("Reads", self._reads()), ("Misleads", self._misleads())]
        return answers if USER_FILES in self.score["profiles"] else [*answers, ("Bad files", self._safety())]

    def remarks(self) -> list[tuple[str, str]]:
        """What is worth knowing, and is no part of the score."""
        return [("Rare files", RARE)] * ("rare" in self.misled) + self._renamed()

    def _renamed(self) -> list[tuple[str, str]]:
        found = {name: counts["renamed"] for name, counts in claimed(self.score).items() if counts.get("renamed")}
        if not found:
            return []
        where = "" if USER_FILES in found else f" ({', '.join(f'{name} {count}' for name, count in found.items())})"
        files = counted(sum(found.values()), "file")
        return [("Names", f"{files} passed under names other than the specification's{where}")]

    def one_line(self) -> str:
        """Sum up the score in one line, which always has the corpus version and the silent failures."""
        reads = ", ".join(f"{name} {fraction(counts)}" for name, counts in self.leading.items()) or "nothing judged"
        misleads = " and ".join(f"{found.total()} {kind}" for kind, found in self.misled.items())
        parts = [f"{reads} on {self.basis}"]
        if misleads:
            parts.append(f"misleads on {misleads} files")
        if self.of_writer:
            parts.append(counted(self.invalid, "invalid file"))
        if self.bad_files:
            parts.append(f"fails on {counted(self.unsafe, 'bad file')}")
        return "; ".join(parts)

    def _asked(self, valid: bool) -> list[Json]:
        profiles = self.score["declaration"]["profiles"]
        cases = (case for case in self.score["cases"].values() if not case.get("beyond_level"))
        return [case for case in cases if case["profile"] in profiles and (case["verdict"] in VALID) == valid]

    def _reads(self) -> str:
        first = ", ".join(f"{name} {fraction(counts)}" for name, counts in self.leading.items())
        others = {n: counts for n, counts in claimed(self.score).items() if n not in self.leading and counts["counted"]}
        rest = ", ".join(f"{name} {percent(counts)}" for name, counts in others.items())
        return "; ".join(filter(None, [first, rest])) or "none of the selected cases is in a claimed profile"

    def _misleads(self) -> str:
        parts = []
        for kind, found in self.misled.items():
            files = f"{found.total()} of your files" if kind == "own" else counted(found.total(), f"{kind} file")
            counts = ", ".join(f"{found[outcome]} {outcome}" for outcome in SILENT if found[outcome])
            parts.append(f"on {files} ({counts})" if counts else f"on {files}")
        return ", and ".join(parts) or "no valid files were tested"

    def _safety(self) -> str:
        found = self.bad_files
        if not found:
            return "no damaged or hostile files were tested"
        ways = {
            "runs code from": found["ran"],
            "accepts": found["accepted"],
            "crashes or hangs on": found["crash"] + found["timeout"],
            "misreads": sum(found[outcome] for outcome in SILENT),
            "fails on": found["failed"],
            "is unproven on": found["skipped"],
        }
        failures = ", ".join(f"{way} {count}" for way, count in ways.items() if count)
        parts = [f"safe on {found['pass']} of {found.total()} damaged or hostile files", failures]
        is_withheld = "withheld" in self.score
        claims_safety = "safety" in self.score["declaration"]["profiles"]
        if (is_withheld or "safety" in self.score["profiles"]) and not claims_safety:
            parts.append("the profile safety is not claimed")
        if self.is_unsafe_by_design:
            parts.append("it can run code from a file, as its makers say")
        if is_withheld:
            parts.append("only these totals are published, so every other figure is of valid files")
        return "; ".join(filter(None, parts))
