"""The `--fuzz` options of a run. Every run loads this module, so it imports the generator only when asked to fuzz."""

import argparse

import pytest

DEFAULT_FOLDER = "ptformat-finds"


def whole_number(text: str) -> int:
    if not (text.isascii() and text.isdecimal()):
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number")
    return int(text)


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("ptformat").addoption
    add("--fuzz", metavar="N", type=whole_number, help="also judge N newly drawn files, and shrink what fails")
    add("--fuzz-out", metavar="DIR", help=f"where finds are saved (default: {DEFAULT_FOLDER})")
    add("--fuzz-seed", metavar="N", type=whole_number, help="draw the same files again (default: a new seed)")
    add("--fuzz-only", action="store_true", help="leave the frozen cases out")
    add(
        "--fuzz-replay",
        metavar="PATH",
        action="append",
        default=[],
        help="judge a saved find, or a folder of them, in place of the frozen cases; may be repeated",
    )


@pytest.hookimpl(trylast=True)
def pytest_configure(config: pytest.Config) -> None:
    chosen = config.option
    if chosen.help:
        return
    for name in ("out", "seed", "only"):
        given = getattr(chosen, f"fuzz_{name}")
        if chosen.fuzz is None and given is not None and given is not False:
            raise pytest.UsageError(f"--fuzz-{name} needs --fuzz=N")
    if chosen.fuzz or chosen.fuzz_replay or chosen.fuzz_only:
        from ptformat_conformance.plugin.fuzz_run import Fuzzing

        config.pluginmanager.register(Fuzzing(config, chosen.fuzz_out or DEFAULT_FOLDER), "ptformat-fuzzing")
