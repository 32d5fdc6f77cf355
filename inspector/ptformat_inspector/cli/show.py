"""`ptformat show`: a file's whole value, as a short tree."""

import argparse
import sys

from ptformat.errors import printable
from ptformat_inspector.accounting.account import NothingUnlisted, account_of
from ptformat_inspector.accounting.safetensors_file import account_of_safetensors
from ptformat_inspector.cli.arguments import add_content_options, add_file, source
from ptformat_inspector.cli.collector import kept_to_the_end
from ptformat_inspector.cli.complaints import BAD_USAGE, complain, warn
from ptformat_inspector.cli.ls import warnings
from ptformat_inspector.outline.entries import NoSuchName, named
from ptformat_inspector.outline.tree import lines, lines_of_part


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_file(parser)
    add_content_options(parser)
    parser.add_argument("--part", metavar="NAME", help="show only what is under NAME, such as args or state_dict.head")


@kept_to_the_end()
def run(options: argparse.Namespace) -> int:
    try:
        account = account_of_safetensors(options.file, options.limits) or account_of(
            source(options.file), options.resource, options.limits, options.unlisted, options.ignore_crc
        )
        value = account.ledger.value
        shown = lines(value) if options.part is None else lines_of_part(named(value, options.part, account.rows))
    except (NoSuchName, NothingUnlisted) as error:
        return complain(f"{options.file}: {error}", BAD_USAGE)
    usual = (each for each in account.unlisted(options.unlisted) if each.omission.usual)
    print(*shown, *(printable(f"Not listed: {each.message}") for each in usual), sep="\n")
    sys.stdout.flush()  # Warnings come last, where they are seen.
    for line in warnings(account, options.unlisted):
        warn(f"{options.file}: {line}")
    return 0
