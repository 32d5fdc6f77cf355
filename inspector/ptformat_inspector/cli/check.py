"""`ptformat check`: every rule that a file breaks."""

import argparse
import json
from collections import Counter

from ptformat.errors import printable
from ptformat.wording import counted, first_lines
from ptformat_inspector import by_release
from ptformat_inspector.checking import bytes_to_sum, check
from ptformat_inspector.cli.arguments import add_reading_options, add_torch_option, source
from ptformat_inspector.cli.complaints import BAD_FILE, complain_of_system
from ptformat_inspector.cli.progress import progress
from ptformat_inspector.findings import ERROR, WARNING, Finding
from ptformat_inspector.json_text import Json
from ptformat_inspector.tolerant_reading import read_tolerantly
from ptformat_inspector.torch_releases import NEWEST

FORMAT = 1
SHOWN_OF_A_RULE = 5
UNKNOWN = "unknown"
NOUNS = {ERROR: ERROR, UNKNOWN: "unknown name", WARNING: WARNING}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", metavar="FILE", nargs="+", help="a file or a folder; - for standard input")
    add_reading_options(parser)
    add_torch_option(parser)
    parser.add_argument("--json", action="store_true", help="print a JSON object")
    parser.add_argument("--strict", action="store_true", help="exit with 1 on a warning too")
    parser.add_argument("--all", action="store_true", help=f"show all findings, not {SHOWN_OF_A_RULE} per rule")


def run(options: argparse.Namespace) -> int:
    status, reports = 0, []
    for file in options.files:
        try:
            with progress(f"reading {file}"):
                found = read_tolerantly(source(file), options.resource, options.limits)
        except OSError as error:
            status = complain_of_system(error, file)
            continue
        with progress(f"checking {file}", bytes_to_sum(found)) as advance:
            findings = check(found, advance, options.torch)
        answers = by_release.by_release(found, findings)
        if any(options.strict or finding.severity == ERROR for finding in findings):
            status = max(status, BAD_FILE)
        if options.json:
            reports.append(as_json(file, found.kind, findings) | {"by_release": answers})
        else:
            print(*map(printable, [*lines(file, findings, options.all), *release_lines(answers)]), sep="\n")
    if options.json:
        releases = {"release": options.torch.release, "newest_release": NEWEST.release}
        print(json.dumps({"format": FORMAT, **releases, "files": reports}, indent=1))
    return status


def as_json(file: str, container: str, findings: list[Finding]) -> Json:
    groups = {f"{kind}s": [f.as_json() for f in findings if f.severity == kind] for kind in (ERROR, WARNING)}
    return {"file": file, "container": container, **groups}


def release_lines(answers: list[Json]) -> list[str]:
    """Nothing, unless some releases load the file and others do not."""
    if len({answer["loads"] for answer in answers}) < 2:
        return []
    errors = [f"  in {by_release.named(each['releases'])}: {each['error']}" for each in answers if each["error"]]
    return [f"  {by_release.summary(answers)}. ptformat knows torch up to {NEWEST.release}", *errors]


def label(finding: Finding) -> str:
    return UNKNOWN if finding.unknown else finding.severity


def summary(findings: list[Finding]) -> str:
    counts = Counter(map(label, findings))
    return ", ".join(counted(counts[kind], noun) for kind, noun in NOUNS.items() if counts[kind]) or "fine"


def by_rule(findings: list[Finding]) -> dict[tuple[str, str], list[str]]:
    """The messages, by their label and their rule."""
    groups: dict[tuple[str, str], list[str]] = {}
    for finding in findings:
        groups.setdefault((label(finding), finding.rule), []).append(finding.placed_message())
    return groups


def lines(file: str, findings: list[Finding], everything: bool) -> list[str]:
    shown = [f"{file}: {summary(findings)}"]
    for (severity, rule), group in by_rule(findings).items():
        most = len(group) if everything or len(group) == SHOWN_OF_A_RULE + 1 else SHOWN_OF_A_RULE
        shown += [f"  {severity:7}  {rule}: {line}" for line in first_lines(group, most, " (--all shows them)")]
    return shown
