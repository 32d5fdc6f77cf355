"""`ptformat dump`: the whole value in the canonical form."""

import argparse

import ptformat
from ptformat_conformance.cli.arguments import add_file, source
from ptformat_conformance.model.json_text import readable_json


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_file(parser)


def run(options: argparse.Namespace) -> int:
    value = ptformat.load(source(options.file), resource=options.resource, limits=options.limits)
    print(readable_json(ptformat.canonical(value, options.limits)))
    return 0
