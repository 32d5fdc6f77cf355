"""The command-line options of a run. docs/scoring.md describes them."""

import argparse
import math
from pathlib import PurePath

import pytest

from ptformat_conformance.drivers.code_trial import TRUST_HELP
from ptformat_conformance.drivers.commands import REFUSAL_STATUSES
from ptformat_conformance.drivers.process import Caps
from ptformat_conformance.model.corpus import Json
from ptformat_conformance.model.expectations import REACHES
from ptformat_conformance.model.protocol import LEVELS
from ptformat_conformance.model.selection import Selection, names
from ptformat_conformance.model.writing import CONTAINERS
from ptformat_conformance.reports.formats import FORMATS, SPEC_URL_HELP, web_address

# An eager loader rightly needs minutes and gigabytes for the files of the scale profile.
SCALE_CAPS = Caps(case_seconds=300, memory_mib=12288)
FINDS_FOLDER, WRITTEN_FOLDER = "ptformat-finds", "ptformat-written"
ONLY_FOR = {
    "impl": ("level", "reach", "file_name", "files", "trust_files"),
    "writer": ("writer_dtypes", "writer_container", "writer_out", "writer_torch"),
}


def positive(text: str) -> float:
    try:
        if 0 < float(text) < math.inf:
            return float(text)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{text!r} is not a positive number")


def statuses(text: str) -> list[int]:
    if not all(name.isdecimal() and 0 < int(name) < 256 for name in names(text)):
        raise argparse.ArgumentTypeError(f"{text!r} is not a list of exit statuses from 1 to 255")
    return [int(name) for name in names(text)]


def whole_number(text: str) -> int:
    if not (text.isascii() and text.isdecimal()):
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number")
    return int(text)


def report_file(text: str) -> str:
    if PurePath(text).suffix.lower() not in FORMATS.values():
        raise argparse.ArgumentTypeError(f"{text!r} has to end in one of {', '.join(FORMATS.values())}")
    return text


def add_options(parser: pytest.Parser) -> None:
    add = parser.getgroup("ptformat", "scoring a PyTorch file loader or writer").addoption
    add(
        "--impl",
        metavar="X",
        help="the loader: reference, MODULE, MODULE:FUNCTION, FILE.py, bundled:NAME, 'cmd:COMMAND', "
        "'once:COMMAND {input}' or 'convert:COMMAND {input} {output}'",
    )
    add(
        "--writer",
        metavar="X",
        help="score a writer instead of a loader: reference, MODULE, MODULE:FUNCTION, FILE.py, bundled:NAME "
        "or 'cmd:COMMAND'",
    )
    add("--writer-dtypes", metavar="NAME,...", type=names, help="override the dtypes that the writer declares")
    add("--writer-container", choices=CONTAINERS, help="override the container that the writer declares")
    add("--writer-out", metavar="DIR", help=f"where a writer's failing files are kept (default: {WRITTEN_FOLDER})")
    torch = "have real torch read each written file too: 'bundled', or an interpreter or environment that has it"
    add("--writer-torch", metavar="PATH", help=torch)
    add("--python", metavar="PATH", help="run a Python loader or writer with this interpreter, or in this environment")
    for field in ("name", "version", "language"):
        add(f"--impl-{field}", metavar="TEXT", help=f"the loader's {field}, for the score file")
    add("--level", choices=LEVELS, help="what the loader returns: only tensors, or every value")
    reach = "where the loader looks for tensors: in one dict (root), in nested dicts, or everywhere"
    add("--reach", choices=REACHES, help=reach)
    add("--claim", metavar="PROFILE,...", type=names, help="the profiles (groups of cases) that the loader supports")
    conversions = "how an answer may differ from the file, such as tuples-as-lists; 'none' allows no difference"
    add("--conversions", metavar="NAME,...", type=names, help=conversions)
    add("--file-name", metavar="NAME", help="give each input file this name, such as pytorch_model.bin")
    add(
        "--refusal-status",
        metavar="N,...",
        type=statuses,
        default=REFUSAL_STATUSES,
        help="the exit statuses that mean a once: or convert: command refused the file (default: 1)",
    )
    for kind in ("profile", "tag", "rule"):
        described = f"run only the cases of these {kind}s; globs are allowed"
        add(f"--{kind}", metavar="NAME,...", type=names, action="extend", default=[], help=described)
    own = "test on copies of your own files instead of the corpus, comparing with ptformat's reader; may be repeated"
    add("--files", metavar="GLOB", action="append", default=[], help=own)
    add("--trust-files", action="store_true", help=f"with --files: {TRUST_HELP}")
    for flag, unit, described in (
        ("--case-timeout", "SECONDS", f"the time limit for one file (default: {Caps.case_seconds})"),
        ("--start-timeout", "SECONDS", f"the time limit for an adapter to start (default: {Caps.start_seconds})"),
        ("--memory-limit", "MIB", f"the limit on the loader's resident memory (default: {Caps.memory_mib})"),
    ):
        add(flag, metavar=unit, type=positive, help=described)
    add("--known-failures", metavar="FILE", help="pass only if the failures are exactly those listed in FILE")
    add("--update-known-failures", action="store_true", help="write the current failures to that file")
    add("--score-json", metavar="FILE", help="write every case's outcome to FILE, as JSON")
    add(
        "--report",
        metavar="FILE",
        type=report_file,
        action="append",
        default=[],
        help="write a report: .html, .md, .xml (JUnit) or .svg (a badge); may be repeated",
    )
    add("--spec-url", metavar="URL", type=web_address, help=SPEC_URL_HELP)
    add("--trace-adapter", metavar="FILE", help="log the adapter's requests, replies and stderr to FILE")
    add("--fuzz", metavar="N", type=whole_number, help="also test N generated files, and shrink those that fail")
    add("--fuzz-out", metavar="DIR", help=f"where failing inputs are saved (default: {FINDS_FOLDER})")
    add("--fuzz-seed", metavar="N", type=whole_number, help="generate the same files again (default: a new seed)")
    add("--fuzz-only", action="store_true", help="test only generated files, and not the corpus")
    known = "ignore generated files that are refused, or that fail like a case in --known-failures"
    add("--fuzz-skip-known", action="store_true", help=known)
    replay = "test a saved failing input, or a folder of them, instead of the corpus; may be repeated"
    add("--fuzz-replay", metavar="PATH", action="append", default=[], help=replay)


def subject_option(options: argparse.Namespace) -> str:
    """Which of --impl and --writer names what is scored."""
    if options.impl and options.writer:
        raise pytest.UsageError("a run scores a loader or a writer: give --impl or --writer, and not both")
    if not options.impl and not options.writer:
        raise pytest.UsageError("name the loader to score, as in --impl=mylib or --impl=reference; or give --writer")
    given, other = ("writer", "impl") if options.writer else ("impl", "writer")
    for name in (name for name in ONLY_FOR[other] if getattr(options, name)):
        raise pytest.UsageError(f"--{name.replace('_', '-')} goes with --{other}, and not with --{given}")
    return given


def caps(options: argparse.Namespace, defaults: Caps) -> Caps:
    return Caps(
        options.case_timeout or defaults.case_seconds,
        options.start_timeout or defaults.start_seconds,
        math.ceil(options.memory_limit or defaults.memory_mib),
    )


def selection(options: argparse.Namespace, ids: list[str]) -> Selection:
    return Selection(ids, options.profile, options.tag, options.rule, options.claim or ())


def overrides(options: argparse.Namespace) -> Json:
    given = {
        "name": options.impl_name,
        "version": options.impl_version,
        "language": options.impl_language,
        "level": options.level,
        "reach": options.reach,
        "profiles": options.claim,
        "conversions": options.conversions,
        "file_name": options.file_name,
        "dtypes": options.writer_dtypes,
        "container": options.writer_container,
    }
    if options.reach not in (None, "everything") and options.level is None:
        given["level"] = "tensors"
    return {name: value for name, value in given.items() if value is not None}
