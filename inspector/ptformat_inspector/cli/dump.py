"""`ptformat dump`: the whole value in the canonical form."""

import argparse
import sys

from ptformat.files.content_size import within_limits
from ptformat.wording import first_lines
from ptformat_inspector.accounting import in_containers
from ptformat_inspector.accounting.account import numbered, picked_reading
from ptformat_inspector.cli.arguments import add_content_options, add_file, source
from ptformat_inspector.cli.complaints import BAD_FILE, MOST_WARNINGS, SEE_CHECK, complain, warn
from ptformat_inspector.json_text import json_pieces


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_file(parser)
    add_content_options(parser)
    parser.add_argument("--partial", action="store_true", help="if the file has several saves, print the first")


def run(options: argparse.Namespace) -> int:
    reading = picked_reading(
        source(options.file), options.resource, options.limits, options.unlisted, options.ignore_crc
    )
    # No listing is taken, since not every value has one.
    unlisted = numbered(in_containers.omissions(reading), options.unlisted)
    later = [message for omission, _, message in unlisted if omission.appended and not omission.harmless]
    later = first_lines(later, MOST_WARNINGS, SEE_CHECK)
    if later and not options.partial:
        for line in later:
            complain(f"{options.file}: {line}", BAD_FILE)
        return complain(f"{options.file}: nothing was printed. --partial prints only the first save", BAD_FILE)
    sys.stdout.writelines(json_pieces(within_limits(reading.value, reading.limits, reading.input_size())))
    print(flush=True)  # Warnings come last, where they are seen.
    for line in [*reading.warnings, *(f"left out: {line}" for line in later)]:
        warn(f"{options.file}: {line}")
    return 0
