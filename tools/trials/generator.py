"""`python -m trials.generator reference|torch [COUNT] [OPTIONS]`: the generator against a reader.

The reference has to pass every file. Real torch has to pass every `load` file; faulty ones are left to the corpus and
the differential search. Every other failure is shrunk, printed and saved, and makes the exit status 1.
"""

import argparse
import contextlib
import os
import shlex
import sys
import time
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from ptformat_conformance.drivers import implementations
from ptformat_conformance.drivers.in_process import InProcess
from ptformat_conformance.drivers.process import Caps
from ptformat_conformance.drivers.python_worker import reference
from ptformat_conformance.fuzzing.search import Search
from ptformat_conformance.generator.drawing.files import PROFILES
from ptformat_conformance.generator.drawing.sources import Decisions
from ptformat_conformance.generator.files import File, save
from ptformat_conformance.judge.results import FAILURES, Result
from ptformat_conformance.model.containers import CONTAINERS
from ptformat_conformance.model.corpus import frozen_corpus
from ptformat_conformance.model.dtypes import DTYPES
from ptformat_conformance.model.protocol import Declaration, Loader, Reply, Request
from recipes import crosscheck, releases

COUNTS = {"reference": 10_000, "torch": 4_000}
# torch has no entry point for the others.
TORCH_MODES = {
    **dict.fromkeys(("checkpoint", "legacy", "tar"), "plain"),
    "pickle": "cpython",
    "torchscript": "jit",
    **{name: name for name in ("package", "export", "distributed")},
    "model-json": "1.2.0 jit",
}
EARLY_DIALECT, EARLY_MODE = "dialect:1.4", "1.4.0 plain"
# It does not swap an untyped storage, so it misreads these `either` files.
TORCH_MISREADS = {"byteorder:big", "untyped-dtype"}


def in_this_process(level: str) -> Loader:
    """The reference, with no worker, to save time."""
    declared = reference.PTFORMAT_DECLARATION | {"level": level, "resources": True}
    return InProcess(reference.load, Declaration.parse(declared, frozen_corpus()), reference)


class AnyEntryPoint:
    """Real torch, through the entry point that fits each file."""

    def __init__(self, level: str) -> None:
        os.environ.update(releases.environment())
        self.modes = {mode: self._start(*mode.split()) for mode in {*TORCH_MODES.values(), EARLY_MODE}}
        self.declaration = replace(self.modes["plain"].declaration, profiles=PROFILES, resources=True, level=level)

    @staticmethod
    def _start(mode: str, early_call: str | None = None) -> Loader:
        if not early_call:
            return crosscheck.Torch(mode)
        words = [releases.python_with(mode), Path(__file__).with_name("old_torch_adapter.py"), early_call]
        return implementations.start(f"cmd:{shlex.join(map(str, words))}", frozen_corpus(), Caps(case_seconds=20), {})

    def ask(self, request: Request) -> Reply:
        case = request.case.data
        return self.modes[EARLY_MODE if EARLY_DIALECT in case["tags"] else TORCH_MODES[case["container"]]].ask(request)

    def close(self) -> None:
        for torch in self.modes.values():
            torch.close()


class Trial(Search):
    """Counts what was drawn. A refusal of an `either` file is a failure too, unless the reader is torch."""

    def __init__(self, reader: str, loader: Loader, seed: int, containers: Iterable[str]) -> None:
        super().__init__(
            loader, seed, PROFILES, [name for name in containers if reader != "torch" or name in TORCH_MODES]
        )
        if reader == "torch":  # Only another of its entry points, or an earlier release, reads some rows.
            self.rows = []
        self.reader = reader
        self.kinds: Counter[tuple[str, str]] = Counter()
        self.misread = 0

    def fresh(self, number: int) -> tuple[File, Decisions]:
        if number and number % 5000 == 0:
            print(f"so far: {dict(self.outcomes)}", file=sys.stderr, flush=True)
        file, decisions = super().fresh(number)
        self.kinds[EARLY_DIALECT if EARLY_DIALECT in file.tags else file.container, file.verdict] += 1
        return file, decisions

    def judge(self, file: File) -> Result:
        if self.reader == "torch" and EARLY_DIALECT in file.tags and file.expect:  # Its adapter gives only tensors.
            file = replace(file, expect={"tensors": file.expect["tensors"]})
        if self.reader == "torch" and any(dtype.since and name in str(file.expect) for name, dtype in DTYPES.items()):
            return Result("skipped")  # The base release lacks the dtype.
        result = super().judge(file)
        # Only a loader at the tensors level can be left with nothing to find.
        excused = (self.reader == "torch" and file.verdict == "either") or "within the loader's reach" in result.detail
        if result.outcome == "skipped" and not excused:
            return Result("refused", result.detail)
        if self.reader == "torch" and result.outcome == "wrong" and set(file.tags) >= TORCH_MISREADS:
            self.misread += 1
            return Result("skipped")
        return result


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("reader", choices=COUNTS)
    parser.add_argument("count", nargs="?", type=int)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--level", choices=("values", "tensors"), default="values")
    parser.add_argument("--container", action="append", choices=CONTAINERS, help="draw only these")
    parser.add_argument("--out", type=Path, default=Path("build/finds"))
    options = parser.parse_args()
    began = time.monotonic()
    with contextlib.closing((AnyEntryPoint if options.reader == "torch" else in_this_process)(options.level)) as loader:
        trial = Trial(options.reader, loader, options.seed, options.container or CONTAINERS)
        for find in trial.run(options.count or COUNTS[options.reader]):
            save(find.file, options.out, find.name)
            print(
                f"{find.name} {find.file.container} {' '.join(find.file.tags)}: {find.result.detail!r:.300}", flush=True
            )
    for (container, verdict), count in sorted(trial.kinds.items()):
        print(f"{count:8,} {container} {verdict}")
    if trial.misread:
        print(f"{trial.misread:8,} loaded in spite of an untyped storage in big-endian order")
    counts = ", ".join(f"{count:,} {outcome}" for outcome, count in trial.outcomes.most_common())
    print(f"{trial.outcomes.total():,} files with seed {options.seed} in {time.monotonic() - began:.0f} s: {counts}")
    return any(trial.outcomes[outcome] for outcome in FAILURES)


if __name__ == "__main__":
    sys.exit(main())
