"""`ptformat reduce`: a file of a few KB that is fit for a bug report."""

import argparse
import json
import os
from collections.abc import Callable, Iterator
from pathlib import Path

from ptformat.errors import FormatError, printable
from ptformat.wording import counted
from ptformat_inspector.atomic_write import require_replaceable, write_atomically
from ptformat_inspector.cli.arguments import add_file, source
from ptformat_inspector.cli.collector import kept_to_the_end
from ptformat_inspector.cli.complaints import BAD_FILE, BAD_USAGE, complain
from ptformat_inspector.cli.paragraphs import joined, paragraph
from ptformat_inspector.cli.progress import progress
from ptformat_inspector.features import describe, features
from ptformat_inspector.json_text import Json
from ptformat_inspector.reduction import Unreducible, broken, public
from ptformat_inspector.reduction.reducer import Reduced, Reducer

FORMAT = 1

# Makes the small file, and tells of its progress. It also says how a loader fails on it, if one was tried.
Shrink = Callable[[Reducer, Callable[[int], None]], tuple[Reduced, Json | None]]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_file(parser)
    parser.add_argument("-o", "--output", required=True, type=Path, metavar="SMALL", help="the file to write")
    parser.add_argument(
        "--anonymous",
        action=argparse.BooleanOptionalAction,
        default=True,
        help="replace your names, text, numbers and classes (the default); --no-anonymous keeps and lists them",
    )
    parser.add_argument("--json", action="store_true", help="print a JSON object")


def as_usual(reducer: Reducer, advance: Callable[[int], None]) -> tuple[Reduced, None]:
    return reducer.reduced(reducer.usual_plan), None


def run(options: argparse.Namespace, shrink: Shrink = as_usual) -> int:
    if options.resource is not None:
        return complain("reduce works on a whole file: leave out --resource", BAD_USAGE)
    if options.file == "-" and options.output.exists() and os.path.samestat(os.fstat(0), options.output.stat()):
        return complain(f"{options.output} is an input of this command, so give another name", BAD_USAGE)
    try:
        require_replaceable(options.output, [Path(options.file)])
        with progress("reducing") as advance:
            with kept_to_the_end():
                reducer = Reducer(source(options.file), options.limits, options.anonymous)
            reduced, failure = shrink(reducer, advance)
    except Unreducible as error:
        return refuse(error, options)
    except FormatError as error:
        return refuse(broken(error), options)
    write_atomically(options.output, reduced.data)
    report = account(reducer, reduced, options) | {"loader": failure}
    print(json.dumps(report, indent=1) if options.json else "\n".join(map(printable, lines(report))))
    return 0


def refuse(error: Unreducible, options: argparse.Namespace) -> int:
    """Say why the file cannot be reduced. That too may be pasted into a report, so it can be anonymous."""
    if options.anonymous:
        return complain(f"the file cannot be reduced: {error}", BAD_FILE)
    particulars = f": {error.particulars}" if error.particulars else ""
    return complain(f"{options.file} cannot be reduced: {error}{particulars}", BAD_FILE)


def account(reducer: Reducer, reduced: Reduced, options: argparse.Namespace) -> Json:
    before, after = list(features(reducer.original)), features(reduced.reading)
    size, count = len(reducer.original.span or b""), len(reducer.original.rows)
    original = {"file": options.file, "bytes": size, "tensors": count}
    if options.anonymous:
        original = dict.fromkeys(original)
        before = [name for name in before if is_public(name)]
    return {
        "format": FORMAT,
        "anonymous": options.anonymous,
        "input": original,
        "output": {
            "file": None if options.anonymous else str(options.output),
            "bytes": len(reduced.data),
            "tensors": len(reduced.reading.rows),
        },
        "remains": {
            "texts": reduced.remains.texts,
            "globals": reduced.remains.globals,
            "numbers": list(map(spelled, reduced.remains.numbers)),
            "members": [member.name for archive in reduced.reading.archives for member in archive.members],
        },
        "may_not_load": reduced.changed_objects,
        "features": {
            "kept": [name for name in before if name in after],
            "lost": [name for name in before if name not in after],
            "gained": [name for name in after if name not in before],
        },
    }


def is_public(feature: str) -> bool:
    kind, _, name = feature.partition(":")
    return kind != "global" or name in public.GLOBALS


def spelled(number: float) -> str:
    """The number as text, since JSON has no infinity, and Python prints no long integer in decimal."""
    return hex(number) if isinstance(number, int) and number.bit_length() > 1000 else repr(number)


def lines(report: Json) -> Iterator[str]:
    if report["anonymous"]:
        yield f"The small file: {measured(report['output'])}"
    else:
        yield f"{report['output']['file']}: {measured(report['output'])} (from {measured(report['input'])})"
    if failure := report["loader"]:
        ends = {which: ": ".join(filter(None, failure[which].values())) for which in ("original", "reduced")}
        results = [f"{which} file: {result}" for which, result in ends.items()]
        if not failure["reduced"]["detail"]:
            results.append("For the loader's own message, run it on the small file.")
        yield from paragraph("Loader", [f"{failure['name']}, compared with ptformat's reference reader", *results])
    for change in ("lost", "gained"):
        yield from paragraph(f"Features {change}", [joined(map(describe, report["features"][change]))])
    if changed := joined(report["may_not_load"], 6):
        risk = f"torch may treat the small file differently, because objects of these classes were changed: {changed}"
        yield from paragraph("Beware", [risk])
        if not report["loader"]:
            tip = "to report a bug in a loader, add --impl=NAME, which checks that the small file still shows the bug"
            yield from paragraph("Tip", [tip])
    yield from what_remains(report["remains"], report["anonymous"])


def measured(file: Json) -> str:
    return f"{file['bytes']:,} bytes, {counted(file['tensors'], 'tensor')}"


def what_remains(remains: Json, anonymous: bool) -> Iterator[str]:
    replaced = "Your weights, names, text and numbers were" if anonymous else "The weights were"
    yield from ["", f"{replaced} replaced. This remains from the original:"]
    yield from paragraph(
        "Structure", ["nesting, booleans, and each tensor's dtype, flags, rank and dimensions of 3 or less"]
    )
    yield from paragraph("Text", [", ".join(map(repr, remains["texts"]))])
    for part in ("numbers", "globals") if anonymous else ("numbers", "globals", "members"):
        yield from paragraph("Classes" if part == "globals" else part.capitalize(), [", ".join(remains[part])])
