"""The end of a run: gathering the results, writing the files, and the summary in the terminal."""

from collections import defaultdict
from collections.abc import Generator
from pathlib import PurePath

import pytest

from ptformat.errors import printable
from ptformat.wording import counted, some
from ptformat_conformance.drivers.code_trial import TRUST_ADVICE
from ptformat_conformance.judge.outcomes import UNDESCRIBED
from ptformat_conformance.judge.results import FAILURES, Result
from ptformat_conformance.model.corpus import Json
from ptformat_conformance.model.messages import plain
from ptformat_conformance.plugin.collection import RunContext, case_of
from ptformat_conformance.plugin.failure_sections import FailureSections
from ptformat_conformance.plugin.known_failures import KnownFailures
from ptformat_conformance.reports import score_file, terminal
from ptformat_conformance.reports.cause_lines import cause_lines
from ptformat_conformance.reports.causes import causes
from ptformat_conformance.reports.formats import RENDERERS, format_of
from ptformat_conformance.reports.report import Report
from ptformat_inspector.atomic_write import write_atomically
from ptformat_inspector.json_text import readable_json

LETTERS = {"wrong": "W", "dropped": "D", "accepted": "A", "invalid": "I", "crash": "C", "timeout": "T", "refused": "R"}


class Summary:
    def __init__(self, config: pytest.Config, context: RunContext) -> None:
        self.config, self.context = config, context
        self.results: dict[str, Result] = {}
        self.adapter_errors: dict[str, str] = {}
        self.failures = FailureSections(config)
        self.others_judged = False
        self.score: Json | None = None
        self.excused: dict[str, str] = {}
        self.notes: list[str] = []
        self.warnings: list[str] = []
        self.problems: list[str] = []

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        properties: Json = dict(report.user_properties)
        identifier = case_of(report)
        if identifier is None or identifier not in self.context.corpus.ids:
            self.others_judged |= report.when == "call" and not report.skipped
        elif "outcome" in properties:
            self.results[identifier] = Result(
                properties["outcome"],
                properties["detail"],
                properties.get("symptom", ""),
                tuple(properties.get("rules", ())),
                tuple(properties.get("warnings", ())),
                properties.get("renamed", False),
            )
        else:
            self.adapter_errors[identifier] = properties["adapter_error"]

    @pytest.hookimpl(tryfirst=True)
    def pytest_report_teststatus(self, report: pytest.TestReport) -> tuple[str, str, str] | None:
        if not isinstance(report, pytest.TestReport) or report.when != "call" or not report.failed:
            return None
        properties: Json = dict(report.user_properties)
        if "adapter_error" in properties:
            return "error", "E", "ERROR"
        outcome = properties.get("outcome", "")
        return ("failed", LETTERS[outcome], "FAILED") if outcome in LETTERS else None

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if hasattr(self.config, "workerinput") or self.config.option.collectonly:
            return
        score = self.score = score_file.score(self.context.corpus, self.context.loader.declaration, self.results)
        withheld = sorted(case for case in self.results if "withheld" in self.context.corpus.case(case).data)
        if withheld:
            reason = self.context.corpus.case(withheld[0]).data["withheld"]
            self.problems.append(f"{counted(len(withheld), 'file')} withheld, since {reason}; {TRUST_ADVICE}")
        if self.adapter_errors:
            identifier = min(self.adapter_errors)
            self.problems.append(
                f"the adapter failed on {counted(len(self.adapter_errors), 'case')}; "
                f"on {identifier}: {self.adapter_errors[identifier]}"
            )
        elif not self.others_judged and all(result.outcome == "skipped" for result in self.results.values()):
            self.problems.append("no case was judged")
        if undescribed := [case for case, result in self.results.items() if result.detail.startswith(UNDESCRIBED)]:
            first = self.results[min(undescribed)].detail.partition("\n")[0]
            self.warnings.append(
                f"{counted(len(undescribed), 'case')} skipped ({some(sorted(undescribed), show=str)}): {first}"
            )
        self._gather_warnings()
        if self.context.known:
            self._settle(self.context.known, score)
        if self.config.option.score_json:
            self._write(self.config.option.score_json, readable_json(score) + "\n")
        report = Report(score, self.context.corpus, self.config.option.spec_url, self.excused)
        for target in self.config.option.report:
            self._write(target, RENDERERS[str(format_of(PurePath(target).suffix))](report))
        if self.problems and session.exitstatus == pytest.ExitCode.OK:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def _gather_warnings(self) -> None:
        by_rule = defaultdict(list)
        for identifier, result in sorted(self.results.items()):
            for rule, _, message in (warning.partition(": ") for warning in result.warnings):
                by_rule[rule].append((identifier, message))
        for rule, found in sorted(by_rule.items()):
            self.warnings.append(f"{rule}, in {counted(len(found), 'file')}; in {': '.join(found[0])}")

    def _write(self, target: str, content: str | bytes) -> None:
        try:
            write_atomically(self.config.invocation_params.dir / target, content)
            self.notes.append(f"wrote {target}")
        except OSError as error:
            self.problems.append(f"cannot write {target}: {error.strerror}")

    def _settle(self, known: KnownFailures, score: Json) -> None:
        if self.context.updating:
            if self.problems:
                self.problems.append(f"{known.name} is left as it was")
                return
            content = known.updated(score)
            self._write(known.name, content)
            known = KnownFailures(known.name, content, self.context.corpus)
        kinds = defaultdict(list)
        for identifier, result in score["cases"].items():
            if status := known.status(identifier, result["outcome"]):
                kinds[status.kind if result["outcome"] in FAILURES else f"{status.kind} pass"].append(identifier)
                if status.kind != "unexpected" and result["outcome"] in FAILURES:
                    self.excused[identifier] = status.message
        errors, warnings = known.stale_lines()
        self.problems += errors
        self.warnings += warnings
        advice = "--update-known-failures brings the file up to date"
        self.notes.append(
            f"{counted(len(kinds['known']), 'known failure')} from {known.name}; known failures lower the score"
        )
        if newer := kinds["newer"] + kinds["newer pass"]:
            since = f"added since corpus {known.version}, and not as {known.name} says"
            self.warnings.append(f"{counted(len(newer), 'case')} {since} ({some(newer, show=str)}); {advice}")
        if mended := kinds["unexpected pass"]:
            self.problems.append(
                f"{counted(len(mended), 'listed case')} no longer failing ({some(mended, show=str)}); {advice}"
            )
        if broken := kinds["unexpected"]:
            self.problems.append(
                f"{counted(len(broken), 'new or changed failure')} against {known.name} ({some(broken, show=str)})"
            )

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> Generator[None]:
        cases = self.score["cases"] if self.score else {}
        found = causes(cases, self.context.corpus, self.excused)
        everything = self.config.get_verbosity() > 0
        with self.failures.printed(terminalreporter, found, self.adapter_errors) as left_out:
            yield
        if sum(len(cause.cases) for cause in found) > 1:
            terminalreporter.section("failures by likely cause")
            width = max(self.config.get_terminal_writer().fullwidth, 80)
            terminalreporter.line("\n".join(cause_lines(found, self.context.corpus, width, everything)))
        if left_out:
            terminalreporter.line(
                f"\n{counted(left_out, 'failure')} not shown in full: see -k CASE, -v or --report=report.html"
            )
        if self.score and self.results:
            terminalreporter.section("score")
            terminalreporter.line(terminal.summary(self.score, terminalreporter.hasmarkup))
        for note in self.notes:
            terminalreporter.line(printable(note))
        for warning in self.warnings:
            terminalreporter.line(plain(f"warning: {warning}"), yellow=True)
        for problem in self.problems:
            terminalreporter.line(plain(f"error: {problem}"), red=True)
