"""A second copy of a bundled loader, which reads the hostile files while the first reads the rest.

Most of a run is spent on a few of them: a hang costs the whole time limit, and a crash a new start. The second copy
works from the last case backwards, and pytest keeps each case that it reaches first. A user's own loader is never
started twice unasked, since it may hold a port or a lock.
"""

import copy
from collections.abc import Generator
from concurrent.futures import ThreadPoolExecutor, wait

import pytest

from ptformat_conformance.drivers.process import POLL_SECONDS
from ptformat_conformance.drivers.transcript import Transcript
from ptformat_conformance.drivers.workers import BundledWorker
from ptformat_conformance.judge.outcomes import judge
from ptformat_conformance.judge.results import Result
from ptformat_conformance.model.corpus import Case, Corpus
from ptformat_conformance.plugin.collection import CaseItem

FEWEST_CASES = 10
"""Fewer are not worth another start."""


class SecondLane:
    def __init__(self, first: BundledWorker, corpus: Corpus) -> None:
        self.first, self.corpus = first, corpus
        self.second: BundledWorker | None = None

    def _judge(self, case: Case) -> tuple[Result, Transcript]:
        if self.second is None:
            self.second = BundledWorker(self.first.command, self.corpus, self.first.caps, {})
            self.second.declaration = self.first.declaration
        return judge(case, self.second, self.corpus.case), copy.copy(self.second.transcript)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Generator[None, object, object]:
        hostile = [item for item in session.items if isinstance(item, CaseItem) and item.case.profile == "safety"]
        if len(hostile) < FEWEST_CASES or "safety" not in self.first.declaration.profiles:
            return (yield)
        thread = ThreadPoolExecutor(1)
        futures = [thread.submit(self._judge, item.case) for item in reversed(hostile)]
        try:
            for item, future in zip(reversed(hostile), futures, strict=True):
                item.judged_elsewhere = future
            return (yield)
        finally:
            # A run that is cut short does not wait for a hang, even one that has yet to begin.
            while running := [future for future in futures if not future.cancel() and not future.done()]:
                if process := self.second and self.second.process:
                    process.allow(0)
                wait(running, 2 * POLL_SECONDS)
            thread.shutdown()
            if self.second:
                self.second.close()
