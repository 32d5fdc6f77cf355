"""`ptformat dump`: the whole value in the canonical form."""

import argparse
import json
import sys
from collections.abc import Iterator
from typing import Any

from ptformat_conformance.cli.arguments import add_file, add_unlisted, source
from ptformat_conformance.cli.complaints import BAD_FILE, BAD_USAGE, complain, warn
from ptformat_conformance.diagnosis.accounting.account import NothingUnlisted, picked_ledger
from ptformat_conformance.diagnosis.accounting.whole_value import appended, canonical_form
from ptformat_conformance.model.json_text import WIDTH, _room_left

MOST_NAMED = 20


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_file(parser)
    add_unlisted(parser)
    parser.add_argument("--partial", action="store_true", help="print the first save, though more follows it")


def run(options: argparse.Namespace) -> int:
    try:
        ledger = picked_ledger(source(options.file), options.resource, options.limits, options.unlisted)
    except NothingUnlisted as error:
        return complain(f"{options.file}: {error}", BAD_USAGE)
    later = appended(ledger, options.unlisted)
    if len(later) > MOST_NAMED:
        later[MOST_NAMED:] = [f"and {len(later) - MOST_NAMED:,} more, which ptformat check --all shows"]
    if later and not options.partial:
        for line in later:
            complain(f"{options.file}: {line}", BAD_FILE)
        return complain(f"{options.file}: nothing is printed. --partial prints the first save alone", BAD_FILE)
    sys.stdout.writelines(pieces(canonical_form(ledger)))
    print(flush=True)  # Warnings come last, where they are seen.
    for line in [*ledger.warnings, *(f"left out: {line}" for line in later)]:
        warn(f"{options.file}: {line}")
    return 0


def pieces(value: Any, indent: str = "") -> Iterator[str]:
    """The text of `readable_json`, which is never whole in memory: tied weights spell one content many times."""
    if not isinstance(value, dict | list) or not value or _room_left(value, WIDTH - len(indent)) >= 0:
        yield json.dumps(value)
        return
    before, closing = "{}" if isinstance(value, dict) else "[]"
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        yield f"{before}\n{indent} {json.dumps(key)}: " if isinstance(value, dict) else f"{before}\n{indent} "
        yield from pieces(item, indent + " ")
        before = ","
    yield f"\n{indent}{closing}"
