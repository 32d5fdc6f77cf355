"""`ptformat report`: a score file as HTML, Markdown, JUnit XML or a badge."""

import argparse
from pathlib import Path

from ptformat_conformance.cli.documents import print_document
from ptformat_conformance.generator.on_demand import corpus_with
from ptformat_conformance.reports.formats import FORMATS, RENDERERS, SPEC_URL_HELP, format_of, web_address
from ptformat_conformance.reports.report import Report
from ptformat_conformance.reports.score_file import BadScore, read_score, subject
from ptformat_inspector.atomic_write import require_replaceable, write_atomically
from ptformat_inspector.cli.complaints import BAD_FILE, BAD_USAGE, complain


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("score", metavar="SCORE", type=Path, help="a file that --score-json wrote")
    parser.add_argument("-o", "--output", metavar="FILE", type=Path, help="write here, not to stdout")
    parser.add_argument("--format", choices=FORMATS, help="default: by the extension of FILE, or markdown on stdout")
    parser.add_argument("--spec-url", metavar="URL", type=web_address, help=SPEC_URL_HELP)


def run(options: argparse.Namespace) -> int:
    name = options.format or (format_of(options.output.suffix) if options.output else "markdown")
    if name is None:
        return complain(f"give --format, or a file that ends in one of {', '.join(FORMATS.values())}", BAD_USAGE)
    try:
        score = read_score(options.score)
    except BadScore as error:
        return complain(str(error), BAD_FILE)
    text = RENDERERS[name](Report(score, corpus_with(score["profiles"], subject(score)), options.spec_url))
    if options.output:
        require_replaceable(options.output, [options.score])
        write_atomically(options.output, text)
    else:
        print_document(text)
    return 0
