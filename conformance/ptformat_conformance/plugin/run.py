"""The pytest plugin: one test for each case. `entry` loads it only when the suite is asked for."""

import gc
import io
import sys
from collections.abc import Generator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import pytest

from ptformat.errors import printable
from ptformat_conformance.drivers import implementations
from ptformat_conformance.drivers.driver import Driver
from ptformat_conformance.drivers.process import Caps
from ptformat_conformance.drivers.self_test import ReadsNothing, self_test
from ptformat_conformance.drivers.temporary import CannotWrite
from ptformat_conformance.drivers.transcript import Transcript
from ptformat_conformance.generator.on_demand import corpus_with
from ptformat_conformance.model.corpus import USER_FILES, Case
from ptformat_conformance.model.messages import plain
from ptformat_conformance.model.protocol import AdapterError
from ptformat_conformance.model.selection import BadSelection
from ptformat_conformance.plugin import options
from ptformat_conformance.plugin.collection import SUITE, RunContext, Suite
from ptformat_conformance.plugin.entry import names_suite
from ptformat_conformance.plugin.halting import Halting, clean_up_when_terminated, no_score
from ptformat_conformance.plugin.known_failures import BadKnownFailures, KnownFailures
from ptformat_conformance.plugin.outputs import check_outputs
from ptformat_conformance.plugin.summary import Summary
from ptformat_conformance.reports import terminal

if TYPE_CHECKING:  # It imports the whole reference.
    from ptformat_conformance.plugin.writer_judge import WriterJudge


def pytest_addoption(parser: pytest.Parser) -> None:
    options.add_options(parser)


def pytest_configure(config: pytest.Config) -> None:
    if config.option.help:
        return
    flag = options.subject_option(config.option)
    for name in ("out", "seed", "only", "skip-known"):
        given = config.getoption(f"--fuzz-{name}")
        if config.option.fuzz is None and given is not None and given is not False:
            raise pytest.UsageError(f"--fuzz-{name} needs --fuzz=N")
    if config.option.trust_files and not config.option.files:
        raise pytest.UsageError("--trust-files needs --files=GLOB")
    config.option.force_short_summary = True  # On CI, pytest would print each failure in full a second time.
    if isinstance(sys.stdout, io.TextIOWrapper):
        terminal.spell_out_unencodable(sys.stdout)
    try:
        run = Run(config)
    except (BadSelection, BadKnownFailures) as error:
        raise pytest.UsageError(plain(str(error))) from None
    except AdapterError as error:
        raise pytest.UsageError(plain(f"cannot score --{flag}={config.getoption(flag)}: {error}")) from None
    except CannotWrite as error:
        raise no_score(error) from None
    config.pluginmanager.register(run, "ptformat-run")
    config.pluginmanager.register(summary := Summary(config, run.context), "ptformat-summary")
    config.pluginmanager.register(Halting(config, summary), "ptformat-halting")
    if config.option.fuzz or config.option.fuzz_replay or config.option.fuzz_only:
        from ptformat_conformance.plugin.fuzz_run import Fuzzing  # It imports the whole generator.

        config.pluginmanager.register(Fuzzing(config, run.context), "ptformat-fuzzing")
        run.cases = [] if config.option.fuzz_only or config.option.fuzz_replay else run.cases


class Run:
    """One scoring run: its cases, and the loader or writer."""

    def __init__(self, config: pytest.Config) -> None:
        self.config = config
        self.xdist_worker: str | None = getattr(config, "workerinput", {}).get("workerid")
        selection = options.selection(config.option, self._take_arguments())
        subject = "writer" if config.option.writer else "loader"
        opted_in = selection.opted_in(corpus_with((), subject))
        self.corpus = corpus_with(opted_in, subject)
        self.caps = options.SCALE_CAPS if "scale" in opted_in else Caps()
        own = self._add_user_files() if config.option.files else []
        if own:
            selection, opted_in = replace(selection, profiles=[USER_FILES]), [USER_FILES]
        if not self.xdist_worker:
            check_outputs(config, own)
        self.cases = selection.cases(self.corpus)
        gc.freeze()  # Expectations are very many small objects that never become garbage.
        known = self._known_failures()
        clean_up_when_terminated(config)
        self.loader = self._start(opted_in)
        writing = self._writer_judge() if config.option.writer else None
        self.context = RunContext(self.loader, self.corpus, known, config.option.update_known_failures, writing)
        self.notes = [] if self.xdist_worker or config.option.collectonly else self._self_test(bool(selection.ids))
        if own and not config.option.trust_files and not config.option.collectonly:
            from ptformat_conformance.plugin.user_files import withhold_from_unsafe_loader

            withhold_from_unsafe_loader(self.cases, self.loader)

    def _take_arguments(self) -> list[str]:
        """Take the suite's name out of pytest's arguments, and return the ids given as `conformance::ID`."""
        given = self.config.args if self.config.args_source == pytest.Config.ArgsSource.ARGS else []
        self.config.args = [argument for argument in given if not names_suite(argument)]
        for argument in (argument for argument in self.config.args if not argument.isprintable()):
            # pytest would print it as it is. A shell leaves it here after `--files *.pt`.
            raise BadSelection(printable(f"{argument} is no test: write --files=GLOB, with the glob in quotes"))
        picked = [argument.partition("::")[2] for argument in given if names_suite(argument)]
        return [] if "" in picked else picked

    def _add_user_files(self) -> Sequence[Case]:
        from ptformat_conformance.plugin.user_files import user_files  # It imports the whole reference.

        chosen = self.config.option
        for flag in ("profile", "tag", "rule", "fuzz", "fuzz_replay"):
            if getattr(chosen, flag):
                raise BadSelection(f"--files takes the place of the corpus, so --{flag.replace('_', '-')} cannot apply")
        cases = user_files(chosen.files, self.config.invocation_params.dir)
        self.corpus, self.caps = self.corpus.with_cases(cases), Caps.for_size(max(case.size for case in cases))
        return cases

    def _known_failures(self) -> KnownFailures | None:
        name, updating = self.config.option.known_failures, self.config.option.update_known_failures
        if name is not None:
            return KnownFailures.read(self.config.invocation_params.dir / name, name, self.corpus, updating)
        if updating:
            raise pytest.UsageError("--update-known-failures needs --known-failures=FILE")
        return None

    def _start(self, opted_in: list[str]) -> Driver:
        chosen = self.config.option
        loader = implementations.start(
            chosen.impl or chosen.writer,
            self.corpus,
            options.caps(chosen, self.caps),
            options.overrides(chosen),
            [str(path) for path in self.config.getini("pythonpath")],
            transcript=self._transcript(),
            refusals=chosen.refusal_status,
            python=chosen.python,
        )
        self.config.add_cleanup(loader.close)
        claimed = dict.fromkeys([*loader.declaration.profiles, *opted_in])
        loader.declaration = replace(loader.declaration, profiles=tuple(claimed))
        return loader

    def _writer_judge(self) -> "WriterJudge":
        from ptformat_conformance.plugin.writer_judge import WriterJudge, start_torch

        chosen = self.config.option
        out = self.config.invocation_params.dir / (chosen.writer_out or options.WRITTEN_FOLDER)
        judge = WriterJudge(self.loader, out)
        if chosen.writer_torch:
            judge.torch = start_torch(chosen.writer_torch, replace(self.caps, case_seconds=600))
            self.config.add_cleanup(judge.torch.close)
        return judge

    def _transcript(self) -> Transcript:
        name = self.config.option.trace_adapter
        if name is None:
            return Transcript()
        try:
            # Unbuffered and appending, so that it is whole after a hang, and xdist workers can share it.
            trace = (self.config.invocation_params.dir / name).open("ab", buffering=0)
            self.config.add_cleanup(trace.close)
            if not self.xdist_worker and trace.seekable() and trace.tell():
                trace.truncate(0)
        except OSError as error:
            raise pytest.UsageError(printable(f"cannot write {name}: {error.strerror}")) from None
        return Transcript(trace, f"{self.xdist_worker} " if self.xdist_worker else "")

    def _self_test(self, has_ids: bool) -> list[str]:
        chosen = self.config.option
        # Whoever picks cases, or lists failures, expects some. A writer's faults differ from case to case.
        goes_on = (
            has_ids or chosen.keyword or self.context.known or chosen.fuzz_only or chosen.fuzz_replay or chosen.writer
        )
        try:
            return self_test(self.loader, self.corpus, self.context.judge, () if goes_on else self.cases)
        except ReadsNothing as error:
            advice = "To run cases anyway, pick them with -k, or give --known-failures."
            raise AdapterError(f"it read none of the simple files that it was given\n{error}\n{advice}") from None
        except AdapterError as error:
            lines = [f"the adapter failed its self-test: {error}", *self.loader.transcript.show()]
            raise AdapterError("\n".join(lines)) from None

    @pytest.hookimpl(wrapper=True, specname="pytest_report_header")
    def pytest_report_header_as_text(self) -> Generator[None, list[str | list[str]], list[list[str]]]:
        """Escape control characters in the header. pytest's own lines name the folder, which may have some."""
        parts = yield
        return [[*map(plain, [part] if isinstance(part, str) else part)] for part in parts]

    def pytest_report_header(self) -> list[str]:
        torch = self.context.writing and self.context.writing.torch
        read_by = [plain(f"each file is read by real torch {torch.declaration.version} too")] if torch else []
        return terminal.header(self.loader.declaration, self.corpus) + read_by + self.notes

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(
        self, collector: pytest.Collector
    ) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
        report = yield
        if isinstance(collector, pytest.Session):
            place = {"name": SUITE, "nodeid": SUITE, "path": self.config.rootpath / SUITE}
            report.result.append(Suite.from_parent(collector, cases=self.cases, context=self.context, **place))
        return report
