"""`python -m ptformat_conformance.results [NAME...]`: score loaders, and write or check their published rows."""

import argparse
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from ptformat.wording import first_lines
from ptformat_conformance.drivers import bundled
from ptformat_conformance.drivers.environments import MissingToolchain
from ptformat_conformance.model.corpus import Json, read_json
from ptformat_conformance.model.messages import plain
from ptformat_conformance.model.protocol import AdapterError
from ptformat_conformance.reports import published_rows, withholding
from ptformat_conformance.reports.headline import Headline
from ptformat_conformance.reports.score_file import BadScore
from ptformat_inspector.atomic_write import write_atomically

REFERENCE = "reference"
RUNNER = "import sys; from ptformat_conformance.plugin.entry import main; sys.exit(main())"
DIFFERENCES_SHOWN = 10
ABOUT = ("ours", "home", "call", "runs_code")
"""What a row takes from its adapter's description."""


def parse(arguments: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m ptformat_conformance.results",
        description="Score loaders, and write each one's row of the published results.",
        epilog="What follows `--` goes to the runner, as in `-- --reach=root`.",
    )
    add = parser.add_argument
    add("names", nargs="*", metavar="NAME", help="default: the reference and every bundled loader")
    add("--check", action="store_true", help="write nothing; fail if a row differs from the published one")
    add("--impl", metavar="X", help="score this loader, which is not bundled, as the row NAME")
    add("--home", metavar="URL", help="with --impl: where that loader can be found")
    add("--writers", action="store_true", help="score writers, in place of loaders")
    add("--folder", type=Path, help="where the rows are (default: docs/results, or its folder writers)")
    add(
        "--unreported",
        type=Path,
        default=Path("build", "unreported"),
        metavar="FOLDER",
        help="where to leave the whole score of a loader whose row has only totals on bad files (default: %(default)s)",
    )
    add("--jobs", type=int, default=min(4, os.cpu_count() or 1), metavar="N", help="loaders to score at once")
    split = arguments.index("--") if "--" in arguments else len(arguments)
    options = parser.parse_args(arguments[:split])
    options.runner = list(arguments[split + 1 :])
    options.subject = "writer" if options.writers else "loader"
    options.folder = options.folder or published_rows.results_folder(options.subject)
    known = [REFERENCE, *bundled.names(options.subject)]
    if options.jobs < 1:
        parser.error("--jobs has to be at least 1")
    if options.impl is not None:
        if len(options.names) != 1 or not re.fullmatch(r"[a-z0-9][a-z0-9-]*", options.names[0]):
            parser.error("--impl needs one NAME for its row, made of small letters, digits and hyphens")
        if options.names[0] in known:
            parser.error(f"the row {options.names[0]} belongs to a bundled loader; choose another name")
    elif options.home or options.runner:
        parser.error("--home and options for the runner go with --impl; a bundled loader is scored as it is bundled")
    elif unknown := [name for name in options.names if name not in known and name.partition("@")[0] not in known[1:]]:
        parser.error(f"{unknown[0]!r} is not bundled, so it needs --impl; bundled: {', '.join(known)}")
    options.named, options.names = bool(options.names), list(dict.fromkeys(options.names)) or known
    return options


def measure(name: str, options: argparse.Namespace) -> Json:
    """The whole score, with the field `about`."""
    if options.impl is not None:
        # The command itself is left out: it holds paths of this machine.
        about = {"bundled": False, "ours": False} | ({"home": options.home} if options.home else {})
        return run(options.impl, options.runner, options.subject) | {"about": about}
    if name == REFERENCE:
        call = "ptformat.save(value, path)" if options.writers else "ptformat.load(path)"
        return run(REFERENCE, [], options.subject) | {"about": {"bundled": True, "ours": True, "call": call}}
    described = bundled.description(name, options.subject)
    bundled.command(name, options.subject)  # Here, where a missing toolchain can be told from a failure.
    about = {"bundled": True, "ours": False} | {key: described[key] for key in ABOUT if key in described}
    return run(f"bundled:{name}", [], options.subject) | {"about": about}


def run(impl: str, arguments: Sequence[str], subject: str = "loader") -> Json:
    with tempfile.TemporaryDirectory(prefix="ptformat-results-") as folder:
        target = Path(folder, "score.json")
        quiet = ["-q", "--tb=no", "-rN", "-p", "no:cacheprovider"]
        scored = [f"--writer={impl}", f"--writer-out={folder}"] if subject == "writer" else [f"--impl={impl}"]
        done = subprocess.run(
            [sys.executable, "-c", RUNNER, *scored, f"--score-json={target}", *quiet, *arguments],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            env=os.environ | {"PYTHONHASHSEED": "0"},  # Some loaders' answers depend on the order of a set.
        )
        score: Json | None = read_json(target) if target.exists() else None
    if score is None or score["partial"]:
        said = (done.stdout + done.stderr).decode("utf-8", "replace").strip()
        cause = re.search(r"^(error|ERROR): .*", said, re.MULTILINE | re.DOTALL)
        raise AdapterError(f"a row needs an outcome for every case\n{cause[0][:2000] if cause else said[-2000:]}")
    return score


def refresh(name: str, options: argparse.Namespace) -> tuple[bool, str]:
    """Score one loader, and write or check its row. Return whether that succeeded, and a message."""
    path, unreported = options.folder / f"{name}.json", options.unreported / f"{name}.json"
    notes = []
    try:
        marks = withholding.reported(published_rows.results_folder())
        score = measure(name, options)
        row = published_rows.as_row(name, score, marks)
        changes = _changes(path, row)
        if not options.check:
            if "withheld" in row:
                _require_apart(unreported, options.folder)
                write_atomically(unreported, published_rows.row_text(score))
                notes.append(f"its outcomes on bad files are not to be published, and are in {unreported}")
            write_atomically(path, published_rows.row_text(row))
    except MissingToolchain as error:
        return not options.named, f"{name}: not run: {error}"
    except (AdapterError, BadScore, OSError) as error:
        return False, f"{name}: failed: {error}"
    state = "as published" if not changes else "differs" if options.check else "updated"
    summary = f"{name} {row['impl']['version']}: {Headline(row).one_line()}; {state}"
    return not (options.check and changes), "\n  ".join([summary, *first_lines(changes, DIFFERENCES_SHOWN), *notes])


def _require_apart(unreported: Path, folder: Path) -> None:
    if any(unreported.resolve().is_relative_to(rows.resolve()) for rows in (folder, published_rows.results_folder())):
        raise OSError(f"{unreported} would lie among the published rows: give --unreported a folder outside them")


def _changes(path: Path, row: Json) -> list[str]:
    if not path.exists():
        return ["there was no such row"]
    try:
        return published_rows.differences(read_json(path), row)
    except (ValueError, LookupError, TypeError, AttributeError):
        raise OSError(f"{path} is not a score file: remove it, or give the row another name") from None


def main(arguments: Sequence[str]) -> int:
    options = parse(arguments)
    failed = False
    pool = ThreadPoolExecutor(options.jobs)
    try:
        for well, message in pool.map(lambda name: refresh(name, options), options.names):
            print(plain(message), flush=True)
            failed |= not well
    except KeyboardInterrupt:
        return 130
    finally:
        pool.shutdown(cancel_futures=True)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
