"""Fuzzing and replaying as pytest tests, which come after the frozen cases."""

import secrets
import shlex
from collections.abc import Callable, Generator
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path
from typing import Any

import pytest

from ptformat.errors import printable
from ptformat.wording import counted
from ptformat_conformance.drivers.temporary import CannotWrite
from ptformat_conformance.fuzzing.finds import Find, digest
from ptformat_conformance.fuzzing.replay import BadFind, read_finds
from ptformat_conformance.fuzzing.search import MOST_FINDS, AdapterFailed, Search
from ptformat_conformance.fuzzing.writer_search import WriterSearch
from ptformat_conformance.generator.files import features
from ptformat_conformance.judge.outcomes import judge
from ptformat_conformance.judge.results import FAILURES, OUTCOMES
from ptformat_conformance.model.corpus import Case
from ptformat_conformance.model.messages import plain
from ptformat_conformance.model.protocol import AdapterError
from ptformat_conformance.plugin.collection import SUITE, Failed, RunContext, SuiteItem, adapter_failure
from ptformat_conformance.plugin.known_causes import REFUSAL, KnownCauses
from ptformat_conformance.plugin.options import FINDS_FOLDER
from ptformat_inspector.atomic_write import write_atomically

# The options that bear on an outcome, and so belong in the command that replays it.
JUDGING_OPTIONS = (
    *("impl", "writer", "python", "level", "reach", "claim", "conversions"),
    *("writer_dtypes", "writer_container", "writer_torch"),
    *("refusal_status", "case_timeout", "start_timeout", "memory_limit"),
)
SHOWN_IN_FULL = 5


class Step(SuiteItem):
    def __init__(self, *, work: Callable[["Step"], None], **rest: Any) -> None:
        super().__init__(**rest)
        self.work = work

    def runtest(self) -> None:
        self.work(self)


class Fuzzing:
    def __init__(self, config: pytest.Config, run: RunContext) -> None:
        self.config, self.run, chosen = config, run, config.option
        self.out = out = chosen.fuzz_out or FINDS_FOLDER
        self.folder = config.invocation_params.dir / out
        self.summary: list[str] = []
        seed = secrets.randbelow(10**9) if chosen.fuzz_seed is None else chosen.fuzz_seed
        seed = getattr(config, "workerinput", {}).get("fuzz_seed", seed)
        claimed = self.run.loader.declaration.profiles
        profiles = [name for name in claimed if any(fnmatchcase(name, glob) for glob in chosen.profile or ["*"])]
        self.noun = "value" if run.writing else "file"
        self.search = (
            WriterSearch(run.loader, seed, profiles, run.writing.declaration.dtypes, run.judge)
            if run.writing
            else Search(run.loader, seed, profiles)
        )
        if chosen.fuzz and not self.search.containers:
            within = ", ".join(profiles) or "no profile"
            raise pytest.UsageError(f"no {self.noun} can be generated for this {run.corpus.subject} in: {within}")
        if chosen.fuzz and not next(path for path in (self.folder, *self.folder.parents) if path.exists()).is_dir():
            raise pytest.UsageError(plain(f"--fuzz-out={out} cannot be a folder: a file is in the way"))
        try:
            places = (config.invocation_params.dir / name for name in chosen.fuzz_replay)
            self.replays = [find for place in places for find in read_finds(place, self.run.corpus)]
        except BadFind as error:
            raise pytest.UsageError(plain(str(error))) from None

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput["fuzz_seed"] = self.search.seed

    def pytest_report_header(self) -> list[str]:
        drawn = f"{counted(self.config.option.fuzz or 0, self.noun)} in {', '.join(self.search.profiles)}"
        return [f"fuzzing: {drawn}; --fuzz-seed={self.search.seed}"] if self.config.option.fuzz else []

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, session: pytest.Session, items: list[pytest.Item]) -> None:
        """Add the replays and the search. This hook runs last, because -k picks among the frozen cases only."""
        steps: dict[str, Callable[[Step], None]] = {
            printable(case.id): partial(self._replay, case, twin) for case, twin in self.replays
        }
        steps |= {"fuzz": self._fuzz} if self.config.option.fuzz else {}
        place = self.config.rootpath / SUITE
        added = [
            Step.from_parent(session, name=name, nodeid=f"{SUITE}::{name}", path=place, work=work)
            for name, work in steps.items()
        ]
        items.extend(added)
        # So that pytest counts them among what it collected.
        self.config.hook.pytest_collectreport(report=pytest.CollectReport(SUITE, "passed", None, [*added]))

    def _replay(self, case: Case, twin: Case | None, step: Step) -> None:
        try:
            result = judge(case, self.run.loader, lambda _: twin) if twin else self.run.judge(case, keep=True)
        except AdapterError as error:
            raise Failed(adapter_failure(error, self.run.loader, case)) from None
        if result.outcome in FAILURES:
            raise Failed(plain(self.run.failure(case, result)))
        if result.outcome == "skipped":
            pytest.skip(plain(result.detail))

    def _fuzz(self, step: Step) -> None:
        reports, errors, chosen = {}, [], self.config.option
        excuse = KnownCauses(self.run).excuse if chosen.fuzz_skip_known else lambda _: None
        try:
            try:
                for find in self.search.run(chosen.fuzz, excuse):
                    reports[find.name] = self._keep(find)
            except AdapterFailed as failed:
                case = self.search.save(failed.file, self.folder, f"adapter-error-{digest(failed.file)}")
                errors.append(adapter_failure(failed, self.run.loader, case))
            except AdapterError as error:
                errors.append(plain(f"adapter error, on a case that the known failures list: {error}"))
        except CannotWrite:
            raise
        except OSError as error:
            errors.append(plain(f"cannot write {self.out}: {error.strerror}"))
        finds = [find for find in self.search.worst_first() if find.name in reports]
        step.user_properties.append(("fuzzing", self._summary(finds, stopped=bool(errors))))
        shown = finds if self.config.get_verbosity() > 0 else finds[:SHOWN_IN_FULL]
        if errors or finds:
            raise Failed("\n\n".join([*errors, *(reports[find.name] for find in shown)]))
        if not self.search.outcomes["pass"]:
            none = f"no generated {self.noun}"
            raise Failed(f"the {self.run.corpus.subject} passed {none}" if self.search.finds else f"{none} was judged")

    def _keep(self, find: Find) -> str:
        """Save a find at once, so that an interrupted run leaves it too. Returns its report."""
        case = self.search.save(find.file, self.folder, find.name)
        size = "" if self.run.writing else f" ({find.file.size:,} bytes)"
        if self.run.writing:
            self.run.judge(case, keep=True)
        replay = self._command(f"--fuzz-replay={Path(self.out) / find.name}.json")
        report = f"{self.run.failure(case, find.result)}{size}\n  replay {replay}"
        write_atomically(self.folder / f"{find.name}.txt", f"{report}\n  seed   {self.search.seed}\n")
        return report

    def _command(self, last: str) -> str:
        isolated = self.config.inipath is not None and self.config.inipath.name == "isolated.ini"
        words = ["ptformat-conformance"] if isolated else ["pytest", SUITE]
        given = {argument.partition("=")[0] for argument in self.config.invocation_params.args}
        for name in JUDGING_OPTIONS:
            flag, value = f"--{name.replace('_', '-')}", getattr(self.config.option, name)
            if value is not None and (name != "refusal_status" or flag in given):
                words.append(f"{flag}={(','.join(map(str, value)) or 'none') if isinstance(value, list) else value}")
        return plain(shlex.join([*words, last]))

    def _summary(self, finds: list[Find], stopped: bool) -> list[str]:
        lines = []
        for find in finds:
            lines.append(f"{find.name:20} {find.file.size:7,} bytes  {find.file.container}: {features(find.file)}")
        outcomes = self.search.outcomes
        counts = ", ".join(f"{outcomes[outcome]:,} {outcome}" for outcome in OUTCOMES if outcomes[outcome]) or "none"
        if finds:
            lines.append("")
        lines.append(f"{counted(outcomes.total(), self.noun)} with --fuzz-seed={self.search.seed}: {counts}")
        if finds:
            lines.append(plain(f"{counted(len(finds), 'distinct failure')}, shrunk and saved in {self.out}"))
        if self.search.unkept:
            lines.append(
                f"{counted(self.search.unkept, 'failure')} not kept: at most {MOST_FINDS} of one outcome are saved"
            )
        if self.config.option.fuzz_skip_known:
            lines += self._passed_over()
        return [*lines, "stopped early by an error"] if stopped else lines

    def _passed_over(self) -> list[str]:
        excused = [find for find in self.search.worst_first() if find.excuse]
        listed = [find for find in excused if find.excuse != REFUSAL]
        counts = f"{counted(len(excused) - len(listed), 'refusal')}, and {len(listed):,} with a known cause"
        shown = excused if self.config.get_verbosity() > 0 else listed
        return [
            f"{counted(len(excused), 'distinct failure')} ignored: {counts}",
            *(f"  {find.result.outcome:8} {features(find.file)}: {find.excuse}" for find in shown),
        ]

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        """Take the summary from the report, so that it also arrives from an xdist worker."""
        properties: dict[str, Any] = dict(report.user_properties)
        self.summary = properties.get("fuzzing", self.summary)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> Generator[None]:
        yield
        if self.summary:
            terminalreporter.section("fuzzing")
            terminalreporter.line("\n".join(self.summary))
