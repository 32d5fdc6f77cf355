"""Scoring one writer on every case, outside pytest."""

from collections.abc import Iterable
from contextlib import closing
from pathlib import Path

from ptformat_conformance.drivers import implementations
from ptformat_conformance.drivers.driver import Driver
from ptformat_conformance.drivers.process import Caps
from ptformat_conformance.generator.writer_cases import writer_corpus
from ptformat_conformance.judge.results import Result
from ptformat_conformance.model.corpus import Case
from ptformat_conformance.plugin.writer_judge import WriterJudge

TOOLS = str(Path(__file__).parents[1])


def scored(writer: str, torch: Driver | None = None, cases: Iterable[Case] = ()) -> dict[str, Result]:
    with closing(implementations.start(writer, writer_corpus(), Caps(), {}, [TOOLS])) as started:
        judge = WriterJudge(started, Path(), torch)
        return {case.id: judge(case) for case in cases or writer_corpus().cases()}


def said(result: Result) -> set[str]:
    """The outcome, unless all is well, and each rule that the judge names."""
    named = {line.partition(": ")[0] for line in (*result.detail.splitlines(), *result.warnings)}
    return named & writer_corpus().rules.keys() | {result.outcome} - {"pass", "skipped"}
