"""The failures at the end of a run, in pytest's own layout, but the most harmful first, and of many only a few."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any

import pytest

from ptformat_conformance.plugin.collection import case_of
from ptformat_conformance.reports.cause_lines import cut_to
from ptformat_conformance.reports.causes import Cause

# Up to FEW failures are all printed in full. Of more, only EXAMPLES are, each of another cause.
FEW, EXAMPLES = 10, 5


class FailureSections:
    """Prints the sections on failures, and tells pytest, as by `-rN` and `--tb=no`, to leave out its own."""

    def __init__(self, config: pytest.Config) -> None:
        self.options = config.option
        self.may_abridge = config.get_verbosity() <= 0 and self.options.reportchars == "fE"
        if self.may_abridge:
            self.options.reportchars = "N"

    @contextmanager
    def printed(self, reporter: pytest.TerminalReporter, causes: list[Cause], errors: Collection[str]) -> Iterator[int]:
        """Print the failures around pytest's other sections. Yield the number that are not shown."""
        ordered = (case for cause in causes for case in cause.cases)
        places: dict[str | None, int] = {case: place for place, case in enumerate(ordered)}
        broken = reporter.getreports("error")
        failed = sorted(reporter.getreports("failed"), key=lambda report: places.get(case_of(report), len(places)))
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
