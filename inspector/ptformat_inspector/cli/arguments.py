"""The arguments of every subcommand that reads a PyTorch file."""

import argparse
import sys
from dataclasses import fields, replace
from typing import Any

import ptformat
from ptformat_inspector.cli.streams import standard_input
from ptformat_inspector.errors import BadRequest
from ptformat_inspector.torch_releases import NEWEST, RELEASES, Torch, in_words, torch_release

LIMIT_NAMES = [field.name for field in fields(ptformat.Limits)]
DEFAULTS = ", ".join(f"{field.name}={field.default}" for field in fields(ptformat.Limits))


class ChangeLimit(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, options: argparse.Namespace, text: Any, _: Any = None) -> None:
        name, _, value = text.partition("=")
        if name not in LIMIT_NAMES or not (value.isascii() and value.isdecimal()):
            parser.error(f"--limit takes NAME=NUMBER, with NAME one of {', '.join(LIMIT_NAMES)}")
        options.limits = replace(options.limits, **{name: int(value)})
        sys.setrecursionlimit(max(sys.getrecursionlimit(), min(10 * options.limits.nesting, 1 << 30)))


def add_file(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="a file or a folder; - for standard input")
    add_reading_options(parser)


def add_reading_options(parser: argparse.ArgumentParser) -> None:
    """Add `options.resource` and `options.limits`."""
    parser.add_argument("--resource", metavar="NAME", help="read only this part; ls --resources lists them")
    parser.add_argument(
        "--limit",
        dest="limits",
        action=ChangeLimit,
        default=ptformat.Limits(),
        metavar="NAME=N",
        help=f"change a limit; the defaults are {DEFAULTS}",
    )


def add_content_options(parser: argparse.ArgumentParser) -> None:
    """Add the options of the commands that give out what a file holds."""
    parser.add_argument("--ignore-crc", action="store_true", help="read the data even if its CRC is wrong")
    parser.add_argument(
        "--unlisted",
        type=int,
        action="append",
        default=[],
        metavar="N",
        help="read extra data instead, such as a second save; a warning gives you N",
    )


def add_torch_option(parser: argparse.ArgumentParser) -> None:
    def release(version: str) -> Torch:
        try:
            return torch_release(version)
        except BadRequest as error:
            raise argparse.ArgumentTypeError(str(error)) from None

    text = f"answer for this release of torch: {in_words(RELEASES)} (default {NEWEST.release}, the newest known)"
    parser.add_argument("--torch", type=release, default=NEWEST, metavar="VERSION", help=text)


def source(name: str) -> Any:
    return standard_input() if name == "-" else name
