"""Before a run writes anything: no output may replace an input, a read-only file or another output."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

import pytest

from ptformat.errors import printable
from ptformat_conformance.drivers.implementations import named_files
from ptformat_conformance.drivers.scratch import input_files
from ptformat_conformance.model.corpus import Case, cases_folder
from ptformat_inspector.atomic_write import require_replaceable


def check_outputs(config: pytest.Config, cases: Sequence[Case]) -> None:
    """Raise UsageError if an output would replace a file that has to stay. `cases` are the user's own files."""
    chosen, folder = config.option, config.invocation_params.dir
    named = [("--score-json", chosen.score_json), ("--trace-adapter", chosen.trace_adapter)]
    named += [("--report", name) for name in dict.fromkeys(chosen.report)]
    named += [("--known-failures", chosen.known_failures)] if chosen.update_known_failures else []
    inputs = [*_inputs(config), *(file for case in cases for file in input_files(case))]
    taken: dict[str, str] = {}
    for flag, name in ((flag, name) for flag, name in named if name):
        path = folder / name
        try:
            require_replaceable(path, inputs)
        except OSError as error:
            raise pytest.UsageError(printable(f"cannot write {flag}={name}: {error.strerror}")) from None
        is_stream = os.path.exists(path) and not os.path.isfile(path)
        place = os.path.normcase(os.path.realpath(path))
        if place in taken and not is_stream:
            raise pytest.UsageError(printable(f"cannot write {flag}={name}: {taken[place]} names the same file"))
        taken[place] = flag


def _inputs(config: pytest.Config) -> Iterator[Path]:
    chosen, folder = config.option, config.invocation_params.dir
    yield cases_folder()
    yield from filter(None, [config.inipath])
    yield from (folder / name for name in named_files(chosen.impl or chosen.writer) if os.path.isfile(folder / name))
    if chosen.known_failures and not chosen.update_known_failures:
        yield folder / chosen.known_failures
    for place in (folder / name for name in chosen.fuzz_replay):
        # The files of a find begin with its name.
        finds = sorted(place.glob("*.json")) if os.path.isdir(place) else [place]
        names = tuple(find.stem for find in finds)
        beside = finds[0].parent.glob("*") if finds else ()
        yield from (path for path in beside if path.name.startswith(names))
