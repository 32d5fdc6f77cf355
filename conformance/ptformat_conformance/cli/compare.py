"""`ptformat compare`: what changed between two score files."""

import argparse
from pathlib import Path

from ptformat_conformance.cli.documents import print_document
from ptformat_conformance.reports.comparison import Comparison
from ptformat_conformance.reports.score_file import BadScore, read_score, subject
from ptformat_inspector.cli.complaints import BAD_FILE, complain
from ptformat_inspector.json_text import readable_json


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("old", metavar="OLD", type=Path, help="a file that --score-json wrote")
    parser.add_argument("new", metavar="NEW", type=Path, help="another")
    parser.add_argument("--format", choices=("text", "markdown", "json"), default="text")
    parser.add_argument("--all", action="store_true", help="list every changed case, not ten of each kind")
    parser.add_argument("--fail-if-worse", action="store_true", help="exit with status 1 if any case got worse")


def run(options: argparse.Namespace) -> int:
    try:
        comparison = Comparison(read_score(options.old), read_score(options.new))
    except BadScore as error:
        return complain(str(error), BAD_FILE)
    if subject(comparison.old) != subject(comparison.new):
        return complain("one score is a loader's and the other a writer's, so they have no case in common", BAD_FILE)
    if options.format == "json":
        print(readable_json(comparison.as_json()))
    elif options.format == "markdown":
        print_document(comparison.render(True, options.all))
    else:
        print(comparison.render(False, options.all), end="")
    return int(options.fail_if_worse and (bool(comparison.changes()["worse"]) or comparison.is_less_safe))
