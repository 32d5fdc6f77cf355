"""The commands that remake the expensive things, and the figures in their output."""

import os
import re
import subprocess
import sys
from pathlib import Path

from derived.things import CannotDerive
from ptformat_conformance.model.corpus import Json, frozen_corpus
from ptformat_conformance.reports import published_rows

PROJECT = Path(__file__).resolve().parents[2]
LINES_SHOWN = 40


def run(module: str, *arguments: str, may_fail: bool = False) -> str:
    path = os.pathsep.join(
        str(PROJECT / folder) for folder in ("reference", "inspector", "conformance", "corpus", "tools")
    )
    done = subprocess.run(
        [sys.executable, "-m", module, *arguments],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        env=os.environ | {"PYTHONPATH": path, "PYTHONIOENCODING": "utf-8"},
        encoding="utf-8",
    )
    if done.returncode and not may_fail:
        said = [f"`python -m {' '.join([module, *arguments])}` failed", *done.stdout.splitlines()[-LINES_SHOWN:]]
        raise CannotDerive("\n  ".join(said))
    return done.stdout


def record_torch() -> None:
    print(run("recipes.crosscheck", "--record"), end="")


def record_release(release: str) -> None:
    print(run("recipes.records", release), end="")


def score_row(name: str, *options: str) -> None:
    """A loader that is asked for by name fails if its toolchain is missing."""
    print(run("ptformat_conformance.results", name, *options), end="")
    if "@" in name:  # Of the releases after the base, only the newest is published.
        for path in published_rows.results_folder().glob(f"{name.partition('@')[0]}@*.json"):
            if path.stem != name:
                path.unlink()


def measure_coverage() -> Json:
    output = run("corpus_coverage", may_fail=True)  # A missed target is a figure.
    return {"corpus": frozen_corpus().version} | coverage_figures(output)


def coverage_figures(output: str) -> Json:
    if not (found := re.search(r"take (\d+) of (\d+) branches \(([\d.]+)%\)", output)):
        raise CannotDerive("the output of `make coverage` does not say how many branches are taken")
    return {"taken": int(found[1]), "branches": int(found[2]), "percent": found[3]}
