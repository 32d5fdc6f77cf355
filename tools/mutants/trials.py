"""Putting cases, or drawn files, to one mutant until it fails one. Each mutant gets a process of its own."""

import gc
import multiprocessing
import os
import resource
import signal
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from multiprocessing.connection import Connection, wait
from pathlib import Path
from random import Random
from types import FrameType
from typing import Any, NamedTuple, TypeVar

from mutants.operators import Mutant
from mutants.subjects import REFERENCE, Stillborn, started, warm_up
from ptformat_conformance.fuzzing.search import Search
from ptformat_conformance.judge.outcomes import judge
from ptformat_conformance.judge.results import FAILURES
from ptformat_conformance.model.corpus import Case
from ptformat_conformance.model.protocol import AdapterError, Loader

T = TypeVar("T")

STILLBORN, DIED = "stillborn", "its process died or hung"
SECONDS_FOR_A_CASE, MOST_MEMORY = 20, 4 << 30


class Run(NamedTuple):
    """A case that the loader passes without an edit."""

    case: str
    level: str
    seconds: float
    lines: frozenset[tuple[str, int]]
    """The lines of the reference that it runs."""


class Trials:
    def __init__(self, subject: str, cases: Mapping[str, Case]) -> None:
        self.subject, self.cases = subject, cases
        halves = in_processes(self._passed, (list(cases)[half::2] for half in (0, 1)))
        self.runs = [Run(*run) for half in halves for run in half]
        random = Random(0)
        self.runs.sort(key=lambda run: run.seconds * random.random())  # Quick ones early, and of every kind.
        self.runs_by_line: dict[tuple[str, int], list[Run]] = {}
        for run in self.runs:
            for line in run.lines:
                self.runs_by_line.setdefault(line, []).append(run)
        warm_up()

    def _outcome(self, loader: Loader, case: str, level: str) -> str:
        loader.declaration = replace(loader.declaration, level=level)
        signal.alarm(SECONDS_FOR_A_CASE)
        return judge(self.cases[case], loader, self.cases.__getitem__).outcome

    def _passed(self, cases: list[str]) -> list[Run]:
        runs, lines, folder = [], set(), str(REFERENCE)

        def trace(frame: FrameType, event: str, _: Any) -> Any:
            if frame.f_code.co_filename.startswith(folder):
                lines.add((frame.f_code.co_filename, frame.f_lineno))
                return trace
            return None

        with started(self.subject, None) as loader:
            for level in dict.fromkeys((loader.declaration.level, "tensors")):
                for case in cases:
                    sys.settrace(trace if self.subject == "reference" else None)
                    start, outcome = time.perf_counter(), self._outcome(loader, case, level)
                    sys.settrace(None)
                    if outcome == "pass":
                        runs.append(Run(case, level, time.perf_counter() - start, frozenset(lines)))
                    lines.clear()
        return runs

    def _reaching(self, mutant: Mutant) -> list[Run]:
        """One run of each case that comes to the edit's line; or of every case, if the line is run on import."""
        line, runs = (str(mutant.path), mutant.line), dict[str, Run]()
        for run in self.runs_by_line.get(line, self.runs):
            if run.level == "values" or run.case not in runs:
                runs[run.case] = run
        return list(runs.values())

    def killer(self, mutant: Mutant, wanted: Callable[[Case], bool] = lambda case: True) -> str | None:
        """The first case that the mutant fails."""
        with started(self.subject, mutant) as loader:
            runs = (run for run in self._reaching(mutant) if wanted(self.cases[run.case]))
            return next((run.case for run in runs if self._outcome(loader, run.case, run.level) in FAILURES), None)


def fuzzed(subject: str, mutant: Mutant, files: int) -> str | None:
    """The first failure of `--fuzz-only` with the loader's own declaration. Each mutant has a seed of its own."""
    with started(subject, mutant) as loader:
        if mutant.path.name in ("naming.py", "walk.py"):  # No answer at the values level passes through them.
            loader.declaration = replace(loader.declaration, level="tensors")
        search = Search(loader, mutant.rank(0), loader.declaration.profiles)
        for number in range(files):
            signal.alarm(SECONDS_FOR_A_CASE)
            if search.judge(search.fresh(number)[0]).outcome in FAILURES:
                return f"file {number + 1}"
    return None


def in_processes(work: Callable[[Any], T], items: Iterable[Any]) -> Iterator[T | str]:
    """`work` of each item, in order, each in a forked process."""

    def child(item: Any, results: Connection) -> None:
        gc.freeze()  # Or each search for garbage would copy the parent's memory.
        if isinstance(item, Mutant) and Path(item.path).suffix == ".py":
            resource.setrlimit(resource.RLIMIT_AS, (MOST_MEMORY, MOST_MEMORY))
        try:
            results.send(work(item))
        except Stillborn:
            results.send(STILLBORN)
        except AdapterError:
            results.send(DIED)
        except Exception as error:  # A fault of this tool must not count as a kill.
            results.send(error)

    context, pending = multiprocessing.get_context("fork"), enumerate(items)
    running: dict[Any, tuple[int, Any]] = {}
    done: dict[int, Any] = {}
    given = 0
    while True:
        while len(running) < (os.cpu_count() or 1) and (job := next(pending, None)):
            receiver, sender = context.Pipe(duplex=False)
            (process := context.Process(target=child, args=(job[1], sender), daemon=True)).start()
            sender.close()
            running[receiver] = job[0], process
        if not running:
            return
        for ready in wait(running):
            assert isinstance(ready, Connection)
            number, process = running.pop(ready)
            try:
                done[number] = ready.recv()
            except EOFError:
                done[number] = DIED
            process.join()
        while given in done:
            if isinstance(done[given], Exception):
                raise done[given]
            yield done.pop(given)
            given += 1
