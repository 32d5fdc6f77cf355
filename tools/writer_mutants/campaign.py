"""Scoring one writer on every case, outside pytest."""

from contextlib import closing
from pathlib import Path

from ptformat_conformance.drivers import implementations
from ptformat_conformance.drivers.driver import Driver
from ptformat_conformance.drivers.process import Caps
from ptformat_conformance.generator.writer_cases import writer_corpus
from ptformat_conformance.judge.results import Result
from ptformat_conformance.plugin.writer_judge import WriterJudge

LARGE = Caps(case_seconds=600, memory_mib=16384)
TOOLS = str(Path(__file__).parents[1])


def scored(writer: str, torch: Driver | None = None, at_scale: bool = False) -> dict[str, Result]:
    """On the default cases, or on those of `scale`."""
    cases = [case for case in writer_corpus(["scale"]).cases() if (case.profile == "scale") == at_scale]
    with closing(implementations.start(writer, writer_corpus(), LARGE if at_scale else Caps(), {}, [TOOLS])) as started:
        judge = WriterJudge(started, Path(), torch)
        return {case.id: judge(case) for case in cases}


def said(result: Result) -> set[str]:
    """The outcome, unless all is well, and each rule that the judge names."""
    named = {line.partition(": ")[0] for line in (*result.detail.splitlines(), *result.warnings)}
    return named & writer_corpus().rules.keys() | {result.outcome} - {"pass", "skipped"}
