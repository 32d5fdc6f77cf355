"""A case as a pytest test. What it finds travels in its report, so that it also arrives from an xdist worker."""

from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from ptformat.errors import printable
from ptformat_conformance.drivers.driver import Driver
from ptformat_conformance.drivers.transcript import Transcript
from ptformat_conformance.judge.outcomes import judge, requests
from ptformat_conformance.judge.results import FAILURES, Result
from ptformat_conformance.model.corpus import USER_FILES, Case, Corpus
from ptformat_conformance.model.messages import plain
from ptformat_conformance.model.protocol import AdapterError
from ptformat_conformance.plugin.known_failures import KnownFailures
from ptformat_conformance.reports import terminal

if TYPE_CHECKING:  # It imports the whole reference.
    from ptformat_conformance.plugin.writer_judge import WriterJudge

SUITE = "conformance"
# The parts of the exchange that help to explain an outcome.
LOGGED = {"crash": ("stderr",), "timeout": ("ended", "got", "stderr"), "dropped": ("wrote",)}
# Profiles whose files may exhaust the machine, and so are read only under the caps.
NEVER_EARLY = ("safety", "scale", USER_FILES)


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
        """With `keep`, a writer's failing file stays, and `failure` names it."""
        return self.writing(case, keep) if self.writing else judge(case, self.loader, self.corpus.case)

    def failure(self, case: Case, result: Result, log: Sequence[str] = ()) -> str:
        kept = self.writing.kept(case) if self.writing else None
        return terminal.failure(case, result, self.corpus, log, kept if kept and kept.exists() else None)


class Failed(Exception):
    """Its message is the whole report."""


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
        self.following: Case | None = None
        """The case that runs next. The loader reads it while pytest reports on this one."""
        self.judged_elsewhere: Future[tuple[Result, Transcript]] | None = None
        self.extra_keyword_matches |= {case.profile, *case.data["tags"], *case.data["rules"]}

    def _judge(self) -> tuple[Result, Transcript]:
        elsewhere, loader = self.judged_elsewhere, self.context.loader
        # An error of the adapter is met again here, where it can be reported.
        if elsewhere and not elsewhere.cancel() and not isinstance(elsewhere.exception(), AdapterError):
            return elsewhere.result()
        return self.context.judge(self.case, keep=True), loader.transcript

    def runtest(self) -> None:
        loader, corpus, known = self.context.loader, self.context.corpus, self.context.known
        try:
            result, transcript = self._judge()
        except AdapterError as error:
            self.user_properties.append(("adapter_error", plain(str(error))))
            raise Failed(adapter_failure(error, loader, self.case)) from None
        self.user_properties += [("outcome", result.outcome), ("detail", plain(result.detail)), ("since", result.since)]
        self.user_properties += [("warnings", [*map(plain, result.warnings)])] if result.warnings else []
        status = (
            known.status(self.case.id, result.outcome, result.since) if known and not self.context.updating else None
        )
        unexpected = status is not None and status.kind == "unexpected"
        if result.outcome in FAILURES and not unexpected and known:
            pytest.xfail(printable(status.message) if status else result.outcome)
        if result.outcome in FAILURES or unexpected:
            log = transcript.show(*LOGGED[result.outcome]) if result.outcome in LOGGED else []
            shown = Result("pass", "but it is listed as a failure") if result.outcome == "pass" else result
            report = self.context.failure(self.case, shown, log)
            raise Failed(f"{report}\n  known  {printable(status.message)}" if status else report)
        # Not after a failure: pytest may then open the debugger, and nothing watches the loader between two tests.
        if self.following and self.following.profile not in NEVER_EARLY and not self.context.writing:
            planned = requests(self.following, loader.declaration, corpus.case)
            if not isinstance(planned, str):
                loader.start_on(planned[0])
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
