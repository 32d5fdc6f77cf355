"""A case as a pytest test. What it finds travels in its report, so that it also arrives from an xdist worker."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from ptformat.errors import printable
from ptformat_conformance.drivers.driver import Driver
from ptformat_conformance.judge.outcomes import judge
from ptformat_conformance.judge.results import ERRORS, FAILURES, Result
from ptformat_conformance.model.corpus import Case, Corpus
from ptformat_conformance.model.messages import plain
from ptformat_conformance.model.protocol import AdapterError
from ptformat_conformance.plugin.known_failures import KnownFailures
from ptformat_conformance.reports import terminal

if TYPE_CHECKING:  # It imports the whole reference.
    from ptformat_conformance.plugin.writer_judge import WriterJudge

SUITE = "conformance"
# The parts of the exchange that help to explain an outcome.
LOGGED = {"crash": ("stderr",), "timeout": ("ended", "got", "stderr"), "dropped": ("wrote",)}


@dataclass(frozen=True)
class RunContext:
    """What a test needs of the run."""

    loader: Driver
    """Or the writer."""
    corpus: Corpus
    known: KnownFailures | None
    updating: bool
    writing: "WriterJudge | None" = None

    def judge(self, case: Case, keep: bool = False) -> Result:
        """Judge one case. With `keep`, a writer's failing file stays, and `failure` names it."""
        return self.writing(case, keep) if self.writing else judge(case, self.loader, self.corpus.case)

    def failure(self, case: Case, result: Result, log: Sequence[str] = ()) -> str:
        kept = self.writing.kept(case) if self.writing else None
        return terminal.failure(case, result, self.corpus, log, kept if kept and kept.exists() else None)


class Failed(Exception):
    """A failed test. The message is its whole report."""


def adapter_failure(error: Exception, loader: Driver, case: Case) -> str:
    place = f"case   {case.id}" if case.data.get("subject") == "writer" else f"file   {case.entry}"
    return plain("\n".join([f"adapter error: {error}", *loader.transcript.show(), f"  {printable(place)}"]))


class SuiteItem(pytest.Item):
    def repr_failure(self, excinfo: pytest.ExceptionInfo[BaseException], style: Any = None) -> Any:
        if isinstance(excinfo.value, Failed | pytest.xfail.Exception):
            return str(excinfo.value)
        return super().repr_failure(excinfo, style)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.name


class CaseItem(SuiteItem):
    def __init__(self, *, case: Case, context: RunContext, **rest: Any) -> None:
        super().__init__(**rest)
        self.case, self.context = case, context
        self.extra_keyword_matches |= {case.profile, *case.data["tags"], *case.data["rules"]}

    def runtest(self) -> None:
        loader, known = self.context.loader, self.context.known
        try:
            result = self.context.judge(self.case, keep=True)
            # A busy machine must neither put a line in the known failures, nor break a run that holds to them.
            if result.outcome == "timeout" and known and not known.lists(self.case.id, "timeout"):
                result = self.context.judge(self.case, keep=True)
        except AdapterError as error:
            self.user_properties.append(("adapter_error", plain(str(error))))
            raise Failed(adapter_failure(error, loader, self.case)) from None
        self.user_properties += [("outcome", result.outcome), ("detail", plain(result.detail))]
        if result.symptom:
            self.user_properties += [("symptom", plain(result.symptom)), ("rules", list(result.rules))]
        if result.warnings:
            self.user_properties.append(("warnings", [*map(plain, result.warnings)]))
        if result.renamed:
            self.user_properties.append(("renamed", True))
        status = known.status(self.case.id, result.outcome) if known and not self.context.updating else None
        unexpected = status is not None and status.kind == "unexpected"
        if result.outcome in FAILURES and not unexpected and known:
            pytest.xfail(printable(status.message) if status else result.outcome)
        if result.outcome in FAILURES or unexpected:
            log = loader.transcript.show(*LOGGED[result.outcome]) if result.outcome in LOGGED else []
            if result.outcome in ERRORS and self.config.get_verbosity() > 0:
                log += loader.transcript.show_traceback()
            shown = (
                Result("pass", "it passes now, so remove it from the known failures")
                if result.outcome == "pass"
                else result
            )
            report = self.context.failure(self.case, shown, log)
            raise Failed(f"{report}\n  known  {printable(status.message)}" if status else report)
        if result.outcome == "skipped":
            pytest.skip(plain(result.detail))


class Suite(pytest.Collector):
    def __init__(self, *, cases: list[Case], context: RunContext, **rest: Any) -> None:
        super().__init__(**rest)
        self.cases, self.context = cases, context

    def collect(self) -> Iterator[CaseItem]:
        for case in self.cases:
            yield CaseItem.from_parent(self, name=case.id, case=case, context=self.context)


def case_of(report: object) -> str | None:
    """The id of the case that a report is about."""
    suite, _, identifier = str(getattr(report, "nodeid", "")).partition("::")
    names = dict(getattr(report, "user_properties", ()))
    return identifier if suite == SUITE and ("outcome" in names or "adapter_error" in names) else None
