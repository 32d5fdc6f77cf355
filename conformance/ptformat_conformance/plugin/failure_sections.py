"""The failures at the end of a run, in pytest's own layout, but with the worst first, and of many only a few."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any

import pytest

from ptformat_conformance.judge.results import OUTCOMES
from ptformat_conformance.plugin.collection import case_of
from ptformat_conformance.reports.cause_lines import cut_to
from ptformat_conformance.reports.causes import Cause

# Up to FEW failures are all printed in full. Of more, only EXAMPLES are, each of another cause.
FEW, EXAMPLES = 10, 5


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
        broken, failed = reporter.getreports("error"), sorted(reporter.getreports("failed"), key=_severity)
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
    """The largest cause of each outcome comes before the second largest of any."""
    ranked = sorted(causes, key=lambda cause: [c for c in causes if c.outcome == cause.outcome].index(cause))
    return {cause.cases[0] for cause in ranked[:EXAMPLES]} | set(sorted(errors)[:2])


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


def _severity(report: pytest.TestReport) -> int:
    outcome = dict(getattr(report, "user_properties", ())).get("outcome")
    return OUTCOMES.index(outcome) if outcome in OUTCOMES else len(OUTCOMES)
