"""Does a loader's `published` score predict its share of real weight files? `python -m trials.published FOLDER`.

FOLDER has each `held` file of published_survey.tsv at SOURCE/FILE: from that commit on GitHub, or that wheel on PyPI.
"""

import csv
import subprocess
import sys
import tempfile
from pathlib import Path

from ptformat_conformance.model.corpus import frozen_corpus, read_json

LOADERS = ("netron", "torch-weights-only", "candle", "tinygrad", "gopickle", "ztensor", "ptloader", "pt-safe-loader")


def held_back(folder: Path) -> list[Path]:
    with Path(__file__).with_name("published_survey.tsv").open(encoding="utf-8", newline="") as table:
        rows = list(csv.DictReader(table, delimiter="\t"))
    return [folder / row["source"] / row["file"] for row in rows if row["part"] == "held"]


def passed(name: str, *options: str) -> int:
    with tempfile.TemporaryDirectory() as folder:
        score = Path(folder, "score.json")
        command = [sys.executable, "-m", "pytest", "conformance", f"--impl=bundled:{name}", f"--score-json={score}"]
        run = subprocess.run([*command, *options], capture_output=True, text=True)
        if not score.exists():
            sys.exit(f"{name} could not be scored:\n{run.stdout}{run.stderr}")
        return int(read_json(score)["total"]["passed"])


def main(folder: str, *names: str) -> None:
    files = held_back(Path(folder).resolve())
    if missing := [str(file) for file in files if not file.is_file()]:
        sys.exit(f"these files of the survey are missing: {', '.join(missing)}")
    cases = sum(case.profile == "published" for case in frozen_corpus().cases())
    print("| Loader | `published` | Held back | Difference |\n|---|---|---|---|")
    for name in names or LOADERS:
        # A file that was skipped, or kept from a loader that runs code, counts as not read.
        score = round(100 * passed(name, "--profile=published") / cases)
        real = round(100 * passed(name, *(f"--files={file}" for file in files)) / len(files))
        print(f"| {name} | {score}% | {real}% | {real - score:+} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:] or sys.exit(__doc__))
