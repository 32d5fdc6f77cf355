"""The known-failures file, format 1: which cases a loader is known to fail, and how. See docs/ci.md."""

import codecs
import re
from dataclasses import dataclass
from fnmatch import filter as matching
from pathlib import Path

from ptformat.errors import printable
from ptformat_conformance.judge.results import FAILURES
from ptformat_conformance.model.corpus import USER_FILES, Corpus, Json
from ptformat_conformance.model.selection import suggestion
from ptformat_conformance.reports.causes import causes

FORMAT = 1
PREAMBLE = (
    "# Cases that the loader is known to fail, for ptformat's --known-failures: a case id or glob, and its outcome."
)
_SETTING = re.compile(r"(format|corpus)\s*[:=]?\s*(\d{1,9})", re.IGNORECASE)
_INVISIBLE = dict.fromkeys(map(ord, "\ufeff\u200b\x1a"))


class BadKnownFailures(Exception):
    pass


@dataclass(frozen=True)
class Entry:
    number: int
    pattern: str
    outcomes: tuple[str, ...]

    @property
    def is_glob(self) -> bool:
        return any(character in self.pattern for character in "*?[")


@dataclass(frozen=True)
class Status:
    """How one outcome compares with the file. `kind` is known, newer or unexpected."""

    kind: str
    message: str


class KnownFailures:
    def __init__(self, name: str, content: bytes, corpus: Corpus) -> None:
        self.name, self.corpus = name, corpus
        text = _decode(content)
        self.newline = "\r\n" if "\r\n" in text else "\n"
        self.lines = re.split(r"\r\n|\r|\n", text.rstrip()) if text.strip() else []
        self.entries: list[Entry] = []
        self.settings: dict[str, tuple[int, int]] = {}
        """The line and the value of `format` and `corpus`."""
        for number, line in enumerate(self.lines, 1):
            if words := line.translate(_INVISIBLE).partition("#")[0].strip():
                self._read_line(number, words)
        self.version = self.settings["corpus"][1] if "corpus" in self.settings else corpus.version
        # An id overrides a glob, and a later glob an earlier one.
        ranked = sorted(self.entries, key=lambda entry: not entry.is_glob)
        self.listed = {identifier: entry for entry in ranked for identifier in self._cases(entry)}

    @staticmethod
    def read(path: Path, name: str, corpus: Corpus, may_be_absent: bool = False) -> "KnownFailures":
        try:
            return KnownFailures(name, b"" if may_be_absent and not path.exists() else path.read_bytes(), corpus)
        except OSError as error:
            advice = "; --update-known-failures writes it" if isinstance(error, FileNotFoundError) else ""
            raise BadKnownFailures(f"cannot read {name}: {error.strerror}{advice}") from None

    def _error(self, number: int, problem: str) -> BadKnownFailures:
        return BadKnownFailures(printable(f"{self.name}:{number}: {problem}"))

    def _read_line(self, number: int, words: str) -> None:
        if setting := _SETTING.fullmatch(words):
            name, value = setting[1].lower(), int(setting[2])
            if self.settings.setdefault(name, (number, value))[1] != value:
                raise self._error(number, f"line {self.settings[name][0]} gives another '{name}'")
            if name == "format" and value != FORMAT:
                raise self._error(number, f"the format is {value}, and this release of ptformat reads {FORMAT}")
            return
        pattern, *rest = words.split()
        outcomes = tuple(part.strip() for part in " ".join(rest).lower().split("|"))
        if not set(outcomes) <= set(FAILURES):
            raise self._error(
                number, f"expected a case id or glob and then one of {', '.join(FAILURES)}; found {words[:100]!r}"
            )
        entry = Entry(number, pattern.removeprefix("conformance::"), outcomes)
        for other in self.entries:
            if other.pattern == entry.pattern and set(other.outcomes) != set(outcomes):
                raise self._error(number, f"line {other.number} gives {entry.pattern} another outcome")
        self.entries.append(entry)

    def _cases(self, entry: Entry) -> list[str]:
        if entry.is_glob:
            return matching(self.corpus.ids, entry.pattern)
        return [entry.pattern] if entry.pattern in self.corpus.ids else []

    def _unchecked(self, entry: Entry) -> bool:
        """Whether a line is about cases that this run lacks: the user's files, or a profile that is off by default."""
        group = entry.pattern.partition("/")[0]
        absent = not any(identifier.startswith(f"{group}/") for identifier in self.corpus.ids)
        is_optional = group in self.corpus.profiles and group not in self.corpus.default_profiles
        return group == USER_FILES or (absent and is_optional)

    def lists(self, identifier: str, outcome: str) -> bool:
        return identifier in self.listed and outcome in self.listed[identifier].outcomes

    def status(self, identifier: str, outcome: str) -> Status | None:
        """Compare an outcome with the file. Return None if the case is not listed and did not fail."""
        entry = self.listed.get(identifier)
        if entry and outcome in entry.outcomes:
            return Status("known", f"{outcome}, as {self.name}:{entry.number} says")
        if not entry and outcome not in FAILURES:
            return None
        if self.corpus.case(identifier).data["since"] > self.version:
            return Status("newer", f"{outcome}; the case is newer than corpus {self.version} of {self.name}")
        if not entry:
            return Status("unexpected", f"{self.name} does not list this case")
        wanted = "|".join(entry.outcomes)
        return Status("unexpected", f"{self.name}:{entry.number} says '{wanted}', but the outcome is '{outcome}'")

    def stale_lines(self) -> tuple[list[str], list[str]]:
        """Errors and warnings for the lines that name no case."""
        errors, warnings = [], []
        for entry in (entry for entry in self.entries if not self._cases(entry) and not self._unchecked(entry)):
            place = printable(f"{self.name}:{entry.number}: {entry.pattern}")
            if matching(self.corpus.withdrawn, entry.pattern):
                warnings.append(f"{place} has been withdrawn")
            elif self.version > self.corpus.version:
                warnings.append(f"{place} names no case of corpus {self.corpus.version}; the file is for a newer one")
            else:
                errors.append(f"{place} names no case{suggestion(entry.pattern, self.corpus.ids)}")
        return errors, warnings

    def updated(self, score: Json) -> bytes:
        """The file as it has to be for this run to pass. Comments stay, and so do lines that still hold."""
        results = score["cases"]
        # After a partial run, newer cases that were not run would stop being excused.
        version = self.version if score["partial"] else max(self.version, self.corpus.version)
        replaced = {entry.number: self._mend(entry, results) for entry in self.entries}
        if "corpus" in self.settings and version != self.version:
            replaced[self.settings["corpus"][0]] = [f"corpus {version}"]
        lines = [] if self.lines else [PREAMBLE]
        lines += [f"{k} {v}" for k, v in (("format", FORMAT), ("corpus", version)) if k not in self.settings]
        for number, line in enumerate(self.lines, 1):
            new, comment = replaced.get(number), "".join(line.partition("#")[1:])
            if new is None:
                lines.append(line)
            elif len(new) == 1:
                lines.append(f"{new[0]}  {comment}".rstrip())
            else:
                lines += filter(None, [comment, *new])
        # Whatever the mended lines leave open is added under its likely cause.
        mended = KnownFailures(self.name, self._encode(lines), self.corpus)
        listed = {case for case, result in results.items() if mended.lists(case, result["outcome"])}
        for cause in causes(results, self.corpus, listed):
            lines += ["", f"# {printable(cause.label)}", *(f"{case} {cause.outcome}" for case in cause.cases)]
        return self._encode(lines)

    def _mend(self, entry: Entry, results: dict[str, Json]) -> list[str] | None:
        """Return the lines that replace an entry, or None if it can stay. A glob that covers a pass becomes ids."""
        cases = self._cases(entry)
        if not cases:
            return None if self.version > self.corpus.version or self._unchecked(entry) else []
        outcomes = {case: results[case]["outcome"] for case in cases if case in results}
        own = [case for case in cases if self.listed[case].pattern == entry.pattern]
        if all(o in entry.outcomes if case in own else o in FAILURES for case, o in outcomes.items()):
            return None
        listed = "|".join(entry.outcomes)
        now = {
            case: listed if case not in outcomes or outcomes[case] in entry.outcomes else outcomes[case] for case in own
        }
        return [f"{case} {outcome}" for case, outcome in now.items() if outcome not in ("pass", "skipped")]

    def _encode(self, lines: list[str]) -> bytes:
        return "".join(line + self.newline for line in lines).encode("utf-8", "surrogateescape")


def _decode(content: bytes) -> str:
    """Decode UTF-8, or the UTF-16 that PowerShell's `>` writes. A comment in another encoding keeps its bytes."""
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return content.decode("utf-16", "replace")
    return content.decode("utf-8-sig", "surrogateescape")
