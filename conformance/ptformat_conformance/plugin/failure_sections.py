"""The failures at the end of a run, in pytest's own layout, but the most harmful first, and of many only a few."""

import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any

import pytest

from ptformat_conformance.model.corpus import frozen_corpus
from ptformat_conformance.plugin.collection import case_of
from ptformat_conformance.reports.cause_lines import cut_to
from ptformat_conformance.reports.causes import Cause
from ptformat_conformance.reports.terminal import field_lines

# Up to FEW failures are all printed in full. Of more, only EXAMPLES are, each of another cause.
FEW, EXAMPLES = 10, 5
_CASE_FIELD = re.compile(r"^  case   .*\n( {9}.*\n)*", re.MULTILINE)


class FailureSections:
    """pytest is told, as by `-rN` and `--tb=no`, to leave out the sections that are printed here."""

    def __init__(self, config: pytest.Config) -> None:
        self.options = config.option
        self.may_abridge = config.get_verbosity() <= 0 and self.options.reportchars == "fE"
        if self.may_abridge:
            self.options.reportchars = "N"

    @contextmanager
    def printed(self, reporter: pytest.TerminalReporter, causes: list[Cause], errors: Collection[str]) -> Iterator[int]:
        """Around pytest's other sections. Gives the number of failures that are not shown."""
        rules = {case: rule for cause in causes for case, rule in cause.rules.items()}
        places: dict[str | None, int] = {case: place for place, case in enumerate(rules)}
        broken = reporter.getreports("error")
        failed = sorted(reporter.getreports("failed"), key=lambda report: places.get(case_of(report), len(places)))
        for report in failed:
            if (rule := rules.get(case_of(report) or "")) and isinstance(report.longrepr, str):
                report.longrepr = _with_rule_first(report.longrepr, rule)
        cases = [case for report in failed + broken if (case := case_of(report))]
        abridged, style = self.may_abridge and len(cases) > FEW, self.options.tbstyle
        shown = (_examples(causes, errors) or set(cases[:EXAMPLES])) if abridged else set(cases)
        if style not in ("no", "line") and not self.options.no_summary:
            for title, reports in (("ERRORS", broken), ("FAILURES", failed)):
                _section(reporter, title, [report for report in reports if case_of(report) in {None, *shown}])
            self.options.tbstyle = "no"
        try:
            yield sum(case not in shown or style == "no" for case in cases) if abridged else 0
        finally:
            self.options.tbstyle = style
        if self.may_abridge and not abridged and not self.options.no_summary and failed + broken:
            reporter.section("short test summary info", cyan=True, bold=True)
            for word, report in [("FAILED", report) for report in failed] + [("ERROR", report) for report in broken]:
                message = getattr(getattr(report.longrepr, "reprcrash", None), "message", report.longreprtext)
                line = f"{word} {report.nodeid} - {message}".partition("\n")[0]
                reporter.line(cut_to(line, reporter.config.get_terminal_writer().fullwidth))


def _examples(causes: list[Cause], errors: Collection[str]) -> set[str]:
    return {cause.cases[0] for cause in causes[:EXAMPLES]} | set(sorted(errors)[:2])


def _with_rule_first(failure: str, rule: str) -> str:
    """A failure's text is made when its case runs, and which rule it breaks is known only at the end of the run."""
    own = "".join(f"{line}\n" for line in field_lines("rule", f"{rule}: {frozen_corpus().rules[rule]['summary']}"))
    return _CASE_FIELD.sub(lambda field: field[0] + own, failure.replace(own, ""), count=1)


def _section(reporter: pytest.TerminalReporter, title: str, reports: list[Any]) -> None:
    if reports:
        reporter.section(title)
    for report in reports:
        stage = f"ERROR at {report.when} of " if title == "ERRORS" else ""
        reporter.section(f"{stage}{report.head_line}", "_", red=True, bold=True)
        report.toterminal(reporter.config.get_terminal_writer())
        for name, captured in report.sections:
            reporter.section(name, "-")
            reporter.line(captured.removesuffix("\n"))
