"""`ptformat reduce`, with `--impl`: shrink a file for as long as a loader fails on it in the same way."""

import argparse
import os
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path

from ptformat_conformance.diagnosis.shrinking import MISREADINGS, TOO_LARGE, Search
from ptformat_conformance.drivers import implementations
from ptformat_conformance.drivers.code_trial import TRUST_ADVICE, TRUST_HELP, doubt_about_loader
from ptformat_conformance.drivers.driver import Driver
from ptformat_conformance.drivers.process import Caps
from ptformat_conformance.model.corpus import Json, frozen_corpus
from ptformat_conformance.model.protocol import AdapterError
from ptformat_inspector.atomic_write import require_replaceable
from ptformat_inspector.cli import reduce
from ptformat_inspector.cli.complaints import BAD_USAGE, complain
from ptformat_inspector.plain_data import doubt_about_file
from ptformat_inspector.reduction import Unreducible
from ptformat_inspector.reduction.reducer import Reduced, Reducer


def add_arguments(parser: argparse.ArgumentParser) -> None:
    reduce.add_arguments(parser)
    parser.add_argument("--impl", metavar="X", help="shrink the file for as long as loader X fails in the same way")
    parser.add_argument("--trust-files", action="store_true", help=f"with --impl: {TRUST_HELP}")
    parser.add_argument("--python", metavar="PATH", help="run X with this interpreter, or in this environment")
    parser.add_argument(
        "--case-timeout", type=float, default=600, metavar="SECONDS", help="time limit for each load by X (default 600)"
    )


def run(options: argparse.Namespace) -> int:
    if options.python is not None and options.impl is None:
        return complain("--python needs --impl", BAD_USAGE)
    if options.trust_files and options.impl is None:
        return complain("--trust-files needs --impl", BAD_USAGE)
    if not options.case_timeout > 0:
        return complain("--case-timeout takes a number above 0", BAD_USAGE)
    if options.impl is None:
        return reduce.run(options)
    try:
        require_replaceable(
            options.output, map(Path, filter(os.path.isfile, implementations.named_files(options.impl)))
        )
        return reduce.run(options, partial(keeping_the_failure, options))
    except AdapterError as error:
        return complain(f"--impl={options.impl}: {error}", BAD_USAGE)


def require_safe_to_hand_over(reducer: Reducer, loader: Driver, suffix: str) -> None:
    """The search may call the file by its own suffix, or by the usual one."""
    doubt = doubt_about_file(reducer.original)
    if doubt and (reason := doubt_about_loader(loader, ["file.pt", f"file{suffix}"])):
        raise Unreducible(f"it is not known to be plain data, and {reason}; {TRUST_ADVICE}", doubt)


def keeping_the_failure(
    options: argparse.Namespace, reducer: Reducer, advance: Callable[[int], None]
) -> tuple[Reduced, Json]:
    caps = replace(Caps.for_size(len(reducer.original.span or b"")), case_seconds=options.case_timeout)
    with closing(implementations.start(options.impl, frozen_corpus(), caps, {}, python=options.python)) as loader:
        if not options.trust_files:
            require_safe_to_hand_over(reducer, loader, Path(options.file).suffix)
        search = Search(reducer, loader, Path(options.file).suffix, advance)
        search.run()
    ends = {"original": search.first, "reduced": search.result}
    results = {which: {"outcome": result.outcome, "detail": result.detail} for which, result in ends.items()}
    if options.anonymous:  # A loader's own words can hold anything. Ours about the small file do not.
        results["original"]["detail"] = search.first.detail if search.first == TOO_LARGE else ""
        results["reduced"]["detail"] = search.result.detail if search.result.outcome in MISREADINGS else ""
    return search.best, {
        "name": loader.declaration.name,
        "compared_with": "reference",
        "loads": search.trials,
    } | results
