"""`python -m corpus_coverage [--missing]`: the branches of the reference's reading code that the corpus takes.

Each frozen case is read just as the reference's adapter reads it, at both levels. Nothing else runs.
"""

import argparse
import importlib.util
import sys
import tempfile
from pathlib import Path

import coverage

from ptformat_conformance.model.corpus import Json, frozen_corpus, read_json

TARGET = 95
WRITER = ("writing/*",)


def reference_folder() -> Path:
    """Found without importing the package."""
    spec = importlib.util.find_spec("ptformat")
    if spec is None or spec.origin is None:
        sys.exit("ptformat is not installed")
    return Path(spec.origin).parent


def read_corpus() -> None:
    # Imported here, so that the branches taken on import are measured too.
    from ptformat_conformance.drivers.python_worker import reference

    for case in frozen_corpus().cases():
        for level in ("tensors", "values") if "value" in case.expect or not case.expect else ("tensors",):
            try:
                reference.ptformat_answer(reference.load(case.entry, resource=case.resource), level)
            except reference.PTFORMAT_REFUSALS as refusal:
                str(refusal)  # The worker sends the message.


def measure() -> Json:
    package = reference_folder()
    omit = [str(package / name) for name in WRITER]
    measured = coverage.Coverage(data_file=None, config_file=False, branch=True, source=[str(package)], omit=omit)
    with measured.collect():
        read_corpus()
    with tempfile.TemporaryDirectory() as folder:
        measured.json_report(outfile=f"{folder}/report.json")
        return dict(read_json(Path(folder, "report.json")))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--missing", action="store_true", help="list each branch that no case takes")
    options = parser.parse_args()
    report = measure()
    for name, file in report["files"].items() if options.missing else ():
        lines = Path(name).read_text(encoding="utf-8").splitlines()
        for start, end in file["missing_branches"]:
            print(f"{name}:{start}: {lines[start - 1].strip()[:70]} -> {end if end > 0 else 'exit'}")
    totals = report["totals"]
    taken, branches = totals["covered_branches"], totals["num_branches"]
    print(
        f"{len(frozen_corpus().ids)} cases take {taken} of {branches} branches ({100 * taken / branches:.1f}%) "
        f"and run {totals['covered_lines']} of {totals['num_statements']} statements; the target is {TARGET}%"
    )
    return bool(100 * taken < TARGET * branches)


if __name__ == "__main__":
    sys.exit(main())
