"""`ptformat explain`: what torch.load does with a file, why, and what to do about it."""

import argparse
import json
from collections.abc import Callable, Iterable, Iterator

from ptformat.errors import printable
from ptformat_inspector.annotation import Piece, Section, annotate
from ptformat_inspector.cli.arguments import add_file, add_torch_option, source
from ptformat_inspector.cli.collector import kept_to_the_end
from ptformat_inspector.cli.complaints import BAD_FILE, BAD_USAGE, complain
from ptformat_inspector.cli.explanation_text import explanation_lines
from ptformat_inspector.cli.progress import progress
from ptformat_inspector.explanation import examine, explain
from ptformat_inspector.features import Features
from ptformat_inspector.findings import Finding
from ptformat_inspector.json_text import Json
from ptformat_inspector.tolerant_reading import TolerantReading, read_tolerantly

HEX_BYTES = 8


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_file(parser)
    add_torch_option(parser)
    parser.add_argument(
        "-v", "--verbose", action="store_true", help="also show the file's features, and a forecast for each loader"
    )
    parser.add_argument("--json", action="store_true", help="print a JSON object")
    parser.add_argument("--bytes", action="store_true", help="show the container's bytes, field by field")
    parser.add_argument("--pickle", action="store_true", help="show each pickle, opcode by opcode")
    parser.add_argument(
        "--most",
        type=int,
        default=2000,
        metavar="N",
        help="the most lines for --bytes and --pickle to print (default 2000)",
    )


@kept_to_the_end()
def run(
    options: argparse.Namespace,
    more_fields: Callable[[TolerantReading, list[Finding], Features], Json] = lambda *_: {},
    more_lines: Callable[[Json, bool], Iterable[str]] = lambda *_: (),
) -> int:
    """The suite adds its forecast through `more_fields` and `more_lines`."""
    wanted = [kind for kind, asked in (("layout", options.bytes), ("pickle", options.pickle)) if asked]
    if options.most < 1:
        return complain("--most takes a number above 0", BAD_USAGE)
    with progress(f"reading {options.file}"):
        found = read_tolerantly(source(options.file), options.resource, options.limits)
        if wanted and found.span is None:
            return complain(f"{options.file}: --bytes and --pickle need a file, not a folder", BAD_USAGE)
        findings, features = examine(found, options.torch)
        report = explain(found, findings, features, options.torch) | more_fields(found, findings, features)
        sections = annotate(found.span.data, options.most) if wanted and found.span is not None else []
    # A bare pickle has no layout but its opcodes, and some containers show no pickle.
    sections = [section for section in sections if section.kind in wanted] or sections
    if options.json:
        listings = {"sections": [section_json(section) for section in sections]} if wanted else {}
        print(json.dumps({"file": options.file} | report | listings, indent=1))
    else:
        lines = [*explanation_lines(options.file, report, options.verbose), *more_lines(report, options.verbose)]
        print("\n".join(map(printable, lines)).rstrip())
        for section in sections:
            print("", *map(printable, section_lines(section)), sep="\n")
    return BAD_FILE if report["errors"] else 0


def first_bytes(piece: Piece) -> str:
    return piece.head[:HEX_BYTES].hex(" ") + (" .." if piece.length > HEX_BYTES else "")


def section_lines(section: Section) -> Iterator[str]:
    yield section.title if section.kind == "layout" else f"pickle: {section.title}"
    for piece in section.pieces:
        label = "  " * min(piece.depth, 20) + piece.label
        yield f"{piece.offset:10}  {first_bytes(piece):{3 * HEX_BYTES + 3}} {label:24} {piece.value}".rstrip()
    if not section.complete:
        yield "and more (--most shows them)"


def section_json(section: Section) -> Json:
    return section._asdict() | {"pieces": [piece._asdict() | {"head": piece.head.hex()} for piece in section.pieces]}
