"""`ptformat dump`: the whole value in the canonical form."""

import argparse
import sys

from ptformat_inspector.accounting.account import NothingUnlisted, picked_ledger
from ptformat_inspector.accounting.whole_value import appended, canonical_form
from ptformat_inspector.cli.arguments import add_content_options, add_file, source
from ptformat_inspector.cli.complaints import BAD_FILE, BAD_USAGE, complain, warn
from ptformat_inspector.json_text import json_pieces

MOST_NAMED = 20


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_file(parser)
    add_content_options(parser)
    parser.add_argument("--partial", action="store_true", help="print the first save, though more follows it")


def run(options: argparse.Namespace) -> int:
    try:
        ledger = picked_ledger(
            source(options.file), options.resource, options.limits, options.unlisted, options.ignore_crc
        )
    except NothingUnlisted as error:
        return complain(f"{options.file}: {error}", BAD_USAGE)
    later = appended(ledger, options.unlisted)
    if len(later) > MOST_NAMED:
        later[MOST_NAMED:] = [f"and {len(later) - MOST_NAMED:,} more, which ptformat check --all shows"]
    if later and not options.partial:
        for line in later:
            complain(f"{options.file}: {line}", BAD_FILE)
        return complain(f"{options.file}: nothing is printed. --partial prints the first save alone", BAD_FILE)
    sys.stdout.writelines(json_pieces(canonical_form(ledger)))
    print(flush=True)  # Warnings come last, where they are seen.
    for line in [*ledger.warnings, *(f"left out: {line}" for line in later)]:
        warn(f"{options.file}: {line}")
    return 0
