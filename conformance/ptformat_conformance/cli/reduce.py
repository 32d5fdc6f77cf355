"""`ptformat reduce`: a file of a few KB that is fit for a bug report."""

import argparse
import json
import os
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from ptformat.errors import printable
from ptformat_conformance.cli.arguments import add_file, source
from ptformat_conformance.cli.collector import kept_to_the_end
from ptformat_conformance.cli.complaints import BAD_FILE, BAD_USAGE, complain
from ptformat_conformance.cli.paragraphs import joined, paragraph
from ptformat_conformance.cli.progress import progress
from ptformat_conformance.diagnosis.features import describe, features
from ptformat_conformance.diagnosis.reduction import Unreducible
from ptformat_conformance.diagnosis.reduction.reducer import Reduced, Reducer
from ptformat_conformance.diagnosis.reduction.search import Search
from ptformat_conformance.drivers import implementations
from ptformat_conformance.drivers.process import Caps
from ptformat_conformance.model.atomic_write import write_atomically
from ptformat_conformance.model.corpus import Json, frozen_corpus
from ptformat_conformance.model.messages import plural
from ptformat_conformance.model.protocol import AdapterError

FORMAT = 1


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_file(parser)
    parser.add_argument("-o", "--output", required=True, type=Path, metavar="SMALL", help="the file to write")
    parser.add_argument("--anonymous", action="store_true", help="replace names, text and your own classes too")
    parser.add_argument("--impl", metavar="X", help="shrink for as long as this loader fails in the same way")
    parser.add_argument("--python", metavar="PATH", help="run X with this interpreter, or in this environment")
    parser.add_argument(
        "--case-timeout", type=float, default=600, metavar="SECONDS", help="for each load by X (default 600)"
    )
    parser.add_argument("--json", action="store_true", help="print a JSON object")


def run(options: argparse.Namespace) -> int:
    if options.resource is not None:
        return complain("reduce takes a whole file, and no --resource", BAD_USAGE)
    if options.python is not None and options.impl is None:
        return complain("--python needs --impl", BAD_USAGE)
    if not options.case_timeout > 0:
        return complain("--case-timeout takes a number above 0", BAD_USAGE)
    if options.output.exists() and is_the_input(options):
        return complain(f"{options.output} is the input, which is never changed: give -o another name", BAD_USAGE)
    try:
        with progress(f"reducing {options.file}") as advance:
            with kept_to_the_end():
                reducer = Reducer(source(options.file), options.limits, options.anonymous)
            if options.impl is None:
                reduced, failure = reducer.reduced(reducer.usual_plan), None
            else:
                reduced, failure = keeping_the_failure(reducer, options, advance)
    except Unreducible as error:
        return complain(f"{options.file} cannot be reduced: {error}", BAD_FILE)
    except AdapterError as error:
        return complain(f"--impl={options.impl}: {error}", BAD_USAGE)
    write_atomically(options.output, reduced.data)
    report = account(reducer, reduced, options) | {"loader": failure}
    print(json.dumps(report, indent=1) if options.json else "\n".join(map(printable, lines(report))))
    return 0


def is_the_input(options: argparse.Namespace) -> bool:
    given = os.fstat(0) if options.file == "-" else os.stat(options.file)
    return os.path.samestat(given, options.output.stat())


def keeping_the_failure(
    reducer: Reducer, options: argparse.Namespace, advance: Callable[[int], None]
) -> tuple[Reduced, Json]:
    caps = replace(Caps.for_size(len(reducer.original.span or b"")), case_seconds=options.case_timeout)
    with closing(implementations.start(options.impl, frozen_corpus(), caps, {}, python=options.python)) as loader:
        search = Search(reducer, loader, Path(options.file).suffix or ".pt", advance)
        search.run()
    ends = {"original": search.first, "reduced": search.result}
    results = {which: {"outcome": result.outcome, "detail": result.detail} for which, result in ends.items()}
    return search.best, {
        "name": loader.declaration.name,
        "compared_with": "reference",
        "loads": search.trials,
    } | results


def account(reducer: Reducer, reduced: Reduced, options: argparse.Namespace) -> Json:
    before, after = features(reducer.original), features(reduced.survey)
    names = [member.name for archive in reduced.survey.archives for member in archive.members]
    return {
        "format": FORMAT,
        "input": {
            "file": options.file,
            "bytes": len(reducer.original.span or b""),
            "tensors": len(reducer.original.rows),
        },
        "output": {"file": str(options.output), "bytes": len(reduced.data), "tensors": len(reduced.survey.rows)},
        "remains": {
            "texts": reduced.texts,
            "globals": reduced.globals,
            "numbers": list(map(spelled, reduced.numbers)),
            "members": names,
            "nested_tables": reduced.keeps_tables,
        },
        "may_not_load": reduced.changed_objects,
        "features": {
            "kept": [name for name in before if name in after],
            "lost": [name for name in before if name not in after],
            "gained": [name for name in after if name not in before],
        },
    }


def spelled(number: float) -> str:
    """As text, since JSON has no infinity, and Python prints no long integer in decimal."""
    return hex(number) if isinstance(number, int) and number.bit_length() > 1000 else repr(number)


def lines(report: Json) -> Iterator[str]:
    new, old = (f"{report[k]['bytes']:,} bytes, {plural(report[k]['tensors'], 'tensor')}" for k in ("output", "input"))
    yield f"{report['output']['file']}: {new} (from {old})"
    if failure := report["loader"]:
        results = [f"{which} file: {': '.join(failure[which].values())}" for which in ("original", "reduced")]
        yield from paragraph("Loader", [f"{failure['name']}, compared with ptformat's reference reader", *results])
    for change in ("lost", "gained"):
        yield from paragraph(f"Features {change}", [joined(map(describe, report["features"][change]))])
    if changed := joined(report["may_not_load"], 6):
        risk = f"torch may not load it, since objects of these are changed, and their own code may object: {changed}"
        advice = (
            "" if report["loader"] else "--impl=X keeps only changes that leave the failure of the loader X as it is"
        )
        yield from paragraph("Beware", [risk, advice])
    remains = report["remains"]
    yield from ["", "The weights are replaced. Of the original, this remains:"]
    tables = ", and the sizes and offsets in nested tensors" * remains["nested_tables"]
    yield from paragraph("Structure", [f"dtypes, ranks, short axes, flags and counts below 10{tables}"])
    yield from paragraph("Text", [joined(map(repr, remains["texts"]), 200)])
    yield from paragraph("Numbers", [joined(remains["numbers"], 200)])
    yield from paragraph("Globals", [joined(remains["globals"], 200)])
    yield from paragraph("Members", [joined(remains["members"])])
