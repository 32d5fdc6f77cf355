"""`ptformat explain`: what a file is, what is unusual about it, and who can read it."""

import argparse
import json
from collections.abc import Iterator

from ptformat.errors import printable
from ptformat_conformance.cli.arguments import add_file, source
from ptformat_conformance.cli.collector import kept_to_the_end
from ptformat_conformance.cli.complaints import BAD_FILE, BAD_USAGE, complain
from ptformat_conformance.cli.paragraphs import joined, paragraph, wrapped
from ptformat_conformance.cli.progress import progress
from ptformat_conformance.diagnosis.annotation import Section, annotate
from ptformat_conformance.diagnosis.explanation import explain
from ptformat_conformance.diagnosis.features import describe
from ptformat_conformance.diagnosis.findings import ERROR, Finding
from ptformat_conformance.diagnosis.forecast import MISREADS, READS, REFUSES, UNKNOWN
from ptformat_conformance.diagnosis.survey import survey
from ptformat_conformance.model.corpus import Json
from ptformat_conformance.model.messages import plural

HEX_BYTES = 8
SHOWN_ELSEWHERE = ("container", "wrapper", "global")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_file(parser)
    parser.add_argument("--json", action="store_true", help="print a JSON object")
    parser.add_argument("--bytes", action="store_true", help="show the container's bytes, field by field")
    parser.add_argument("--pickle", action="store_true", help="show each pickle, opcode by opcode")
    parser.add_argument("--most", type=int, default=2000, metavar="N", help="lines of each listing (default 2000)")


@kept_to_the_end()
def run(options: argparse.Namespace) -> int:
    wanted = ["layout"] * options.bytes + ["pickle"] * options.pickle
    if options.most < 1:
        return complain("--most takes a number above 0", BAD_USAGE)
    with progress(f"reading {options.file}"):
        found = survey(source(options.file), options.resource, options.limits)
        if wanted and found.span is None:
            return complain(f"{options.file}: --bytes and --pickle need a file, not a folder", BAD_USAGE)
        report = explain(found)
        sections = annotate(found.span.data, options.most) if wanted and found.span is not None else []
    # A bare pickle has no layout but its opcodes, and some containers show no pickle.
    sections = [section for section in sections if section.kind in wanted] or sections
    if options.json:
        listings = {"sections": [section_json(section) for section in sections]} if wanted else {}
        print(json.dumps({"file": options.file} | report | listings, indent=1))
    else:
        print(*map(printable, summary(options.file, report)), sep="\n")
        for section in sections:
            print("", *map(printable, section_lines(section)), sep="\n")
    return BAD_FILE if report["errors"] else 0


def summary(file: str, report: Json) -> Iterator[str]:
    errors = [str(Finding(ERROR, **error)) for error in report["errors"]]
    if report["container"] == "unknown":
        yield from [f"{file}: cannot be read", *paragraph("Errors", errors)]
        return
    wrapper = f" in a {report['wrapper']} wrapper" if report["wrapper"] else ""
    contents = f"{plural(report['tensors'], 'tensor')}, {plural(report['elements'], 'element')}"
    yield f"{file}: {report['container']}{wrapper}, {'broken' if errors else contents}"
    yield from paragraph("Errors", errors)
    if report["data_unread"]:
        yield from paragraph(
            "Not checked", ["the weights were not read, so damage to them is not seen: run ptformat check"]
        )
    yield from paragraph("Beware", [caution["message"] for caution in report["cautions"]])
    yield from paragraph("Not listed", [unlisted["message"] for unlisted in report["unlisted"]])
    yield from paragraph("Written by", [releases(report["releases"])])
    answer = report["weights_only"]
    loads = "loads it all the same, so do not trust the values" if errors else "loads it"
    loads, refuses = (
        (loads, "refuses it:") if answer["certain"] else ("may load it: see the warnings", "may refuse it:")
    )
    yield from paragraph("weights_only", [loads] if answer["loads"] else [refuses, *answer["obstacles"]])
    yield from remedy_lines(answer)
    yield from feature_lines(report["features"])
    for title, allowed in (("Not allowed", False), ("Globals", True)):
        yield from paragraph(title, [joined(item["name"] for item in report["globals"] if item["allowed"] == allowed)])
    if report["loaders"]:
        yield from ["", "Forecast, from each loader's published results:", *loader_lines(report["loaders"])]


def remedy_lines(answer: Json) -> Iterator[str]:
    if answer["line"]:
        yield from paragraph(
            "To load it", [*answer["provisos"], "It names only plain data. Run this before torch.load:"]
        )
        yield from ["", answer["line"], ""]  # Whole and not indented, so that it can be pasted.
    elif answer["no_line"]:
        advice = "ptformat convert gets the weights out without running anything"
        yield from paragraph("To load it", [f"no add_safe_globals line is offered: {answer['no_line']}; {advice}"])


def releases(bounds: Json) -> str:
    match bounds["earliest"], bounds["latest"]:
        case None, None:
            words = "an unknown release"
        case earliest, None:
            words = f"torch {earliest} or later"
        case None, latest:
            words = f"torch {latest} or earlier"
        case earliest, latest:
            words = f"torch {earliest}" + f" to {latest}" * (latest != earliest)
    return f"{words} ({bounds['reason']})"


def feature_lines(features: list[Json]) -> Iterator[str]:
    shown = [feature for feature in features if feature["id"].partition(":")[0] not in SHOWN_ELSEWHERE]
    opcodes = [feature for feature in shown if feature["id"].startswith("opcode:")]
    others = [feature for feature in shown if feature not in opcodes]
    unusual = [f["description"] + f" ({f['tensor']!r:.80})" * bool(f["tensor"]) for f in others if f["unusual"]]
    rare = joined(feature["id"].removeprefix("opcode:") for feature in opcodes if feature["unusual"])
    yield from paragraph("Unusual", unusual + [f"opcodes: {rare}"] * bool(rare) or ["nothing"], most=100)
    yield from paragraph("Usual", ["; ".join(feature["description"] for feature in others if not feature["unusual"])])


def loader_lines(loaders: list[Json]) -> Iterator[str]:
    width = max(len(loader["name"]) for loader in loaders)
    for verdict in (MISREADS, REFUSES, READS, UNKNOWN):
        for loader in (loader for loader in loaders if loader["forecast"] == verdict):
            reasons = list(map(cause_words, loader["causes"]))
            if verdict == UNKNOWN and reasons:
                reasons = [f"mixed results on {reasons[0]}"]
            elif verdict == UNKNOWN:
                reasons = [f"no result for {joined(map(describe, loader['untested']), 3) or 'files like it'}"]
            if verdict == READS and loader["beyond_reach"]:
                reasons = [f"but does not look for {' or '.join(map(describe, loader['beyond_reach']))} unasked"]
            yield from wrapped(f"  {loader['name']:{width}}  {verdict:10}", "; ".join(reasons[:3]))


def cause_words(cause: Json) -> str:
    features = " with ".join(map(describe, cause["features"])) or "files like it"
    return f"{features} ({', '.join(filter(None, [cause['rule'], 'as in ' + cause['case']]))})"


def section_lines(section: Section) -> Iterator[str]:
    yield section.title if section.kind == "layout" else f"pickle: {section.title}"
    for piece in section.pieces:
        digits = piece.head[:HEX_BYTES].hex(" ") + " .." * (piece.length > HEX_BYTES)
        label = "  " * min(piece.depth, 20) + piece.label
        yield f"{piece.offset:10}  {digits:{3 * HEX_BYTES + 3}} {label:24} {piece.value}".rstrip()
    if not section.complete:
        yield "and more (--most shows them)"


def section_json(section: Section) -> Json:
    return section._asdict() | {"pieces": [piece._asdict() | {"head": piece.head.hex()} for piece in section.pieces]}
