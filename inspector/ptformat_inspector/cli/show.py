"""`ptformat show`: a file's whole value, as a short tree."""

import argparse

from ptformat_inspector.cli.arguments import add_content_options, add_file
from ptformat_inspector.cli.collector import kept_to_the_end
from ptformat_inspector.cli.ls import print_warnings, read_account, usual_omissions
from ptformat_inspector.outline.entries import named
from ptformat_inspector.outline.tree import lines, lines_of_part


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_file(parser)
    add_content_options(parser)
    parser.add_argument("--part", metavar="NAME", help="show only what is under NAME, such as args or state_dict.head")


@kept_to_the_end()
def run(options: argparse.Namespace) -> int:
    account = read_account(options)
    value = account.reading.value
    shown = lines(value) if options.part is None else lines_of_part(named(value, options.part, account.rows))
    print(*shown, *usual_omissions(account, options), sep="\n")
    print_warnings(account, options)
    return 0
