"""Scoring the loader with each bug in turn, through the runner's own worker and judge."""

import contextlib
import os
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from unittest import mock

from mutants import loader, switches
from ptformat_conformance.drivers import implementations
from ptformat_conformance.drivers.process import Caps
from ptformat_conformance.judge.outcomes import judge
from ptformat_conformance.judge.results import Result
from ptformat_conformance.model.corpus import Case, frozen_corpus
from ptformat_conformance.model.protocol import LEVELS, Loader

PLAIN_STATE_DICT = "core/state-dict"
CAPS = Caps(case_seconds=20, memory_mib=512)
ERRORS = ("refused", "crash", "timeout")

Run = tuple[str, str]
"""A case's id, and a level."""


@dataclass
class Effect:
    """What one bug does to the score."""

    changed: dict[Run, Result]
    """The failure of each run that passed without the bug."""
    unknown: set[Run]
    """The runs that the bug turned into skips, or that were left out after a crash."""
    reads_state_dict: bool

    @property
    def silent(self) -> bool:
        """The bug shows only as a wrong answer or a missed refusal, never as an error."""
        return bool(self.changed) and not any(result.outcome in ERRORS for result in self.changed.values())

    def cases(self, level: str | None = None) -> list[str]:
        return sorted({case for case, at in self.changed if level in (None, at)})


class Campaign:
    def __init__(self, worker: Loader, switch: Path, cases: Iterable[Case]) -> None:
        self.worker, self.switch = worker, switch
        runs = [(case.id, level) for case in cases for level in LEVELS]
        passed = [run for run, result in self.results("", runs) if result.outcome == "pass"]
        self.passed = {(case, level): _switches_met(frozen_corpus().case(case), level) for case, level in passed}
        """For each run that passes without a bug, the switches that the loader comes to on it."""

    def results(self, bug: str, runs: Iterable[Run]) -> Iterator[tuple[Run, Result]]:
        corpus = frozen_corpus()
        self.switch.write_text(bug)
        for case, level in runs:
            self.worker.declaration = replace(self.worker.declaration, level=level)
            yield (case, level), judge(corpus.case(case), self.worker, corpus.case)

    def examine(self, identifier: str) -> Effect:
        bug = switches.all_bugs()[identifier]
        changed: dict[Run, Result] = {}
        runs = [run for run, met in self.passed.items() if bug in met]
        unknown = set(runs)
        for run, result in self.results(bug, runs):
            # A refusal whose twin the bug broke is skipped. The twin is the case that caught it.
            if result.outcome != "skipped":
                unknown.remove(run)
                changed |= {run: result} if result.outcome != "pass" else {}
            if result.outcome in ("crash", "timeout"):
                break  # Each further one would cost a restart and as much memory.
        ((_, plain),) = self.results(bug, [(PLAIN_STATE_DICT, "tensors")])
        return Effect(changed, unknown, plain.outcome == "pass")


@contextlib.contextmanager
def started(cases: Iterable[Case]) -> Iterator[Campaign]:
    with tempfile.TemporaryDirectory() as folder:
        switch, tools = Path(folder, "bug"), str(Path(__file__).parents[1])
        switch.touch()
        with mock.patch.dict(os.environ, {switches.FILE_VARIABLE: str(switch)}):
            worker = implementations.start("mutants.loader:switched", frozen_corpus(), CAPS, {}, [tools])
            with contextlib.closing(worker):
                yield Campaign(worker, switch, cases)


def _switches_met(case: Case, level: str) -> frozenset[str]:
    switches.consulted.clear()
    with contextlib.suppress(Exception):
        asked = level if "value" in case.expect or not case.expect else "tensors"
        loader.ptformat_answer(loader.load(case.entry, case.resource), asked)
    return frozenset(switches.consulted)
