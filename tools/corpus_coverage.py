"""`python -m corpus_coverage [--missing]`: the branches of the reference's reading code that the corpus takes.

Each frozen case is read just as the reference's adapter reads it, at both levels. Nothing else runs. A call of
`require` is an `if` and a `raise` in one line, so it counts as the two branches that those would be.
"""

import argparse
import ast
import importlib.util
import os
import sys
import tempfile
from pathlib import Path
from types import FrameType

import coverage

from ptformat_conformance.model.corpus import Json, frozen_corpus, read_json

TARGET = 95
WRITER = ("writing/*",)
CHECKS = ("require", "_require", "require_resource")
Check = tuple[str, int, bool]
"""A file, the first line of a check in it, and whether the check holds."""


def reference_folder() -> Path:
    """Found without importing the package."""
    spec = importlib.util.find_spec("ptformat")
    if spec is None or spec.origin is None:
        sys.exit("ptformat is not installed")
    return Path(spec.origin).parent


def read_corpus() -> None:
    # Imported here, so that the branches taken on import are measured too.
    from ptformat_conformance.drivers.python_worker import laziness, reference

    for case in frozen_corpus().cases():
        for level in ("tensors", "values") if "value" in case.expect or not case.expect else ("tensors",):
            try:
                answer = reference.ptformat_answer(reference.load(case.entry, resource=case.resource), level)
                if level == "tensors":
                    list(answer)  # It is lazy.
            except (*reference.PTFORMAT_REFUSALS, laziness.RaisedByLoader) as refusal:
                str(refusal.__cause__ or refusal)  # The worker sends the message.


def checks_in(file: str) -> set[Check]:
    """But for those inside `require` itself, and one that always fails."""
    functions = (node for node in ast.walk(ast.parse(Path(file).read_bytes())) if isinstance(node, ast.FunctionDef))
    calls = (node for f in functions if f.name not in CHECKS for node in ast.walk(f) if isinstance(node, ast.Call))
    checks = (call for call in calls if getattr(call.func, "attr", getattr(call.func, "id", "")) in CHECKS)
    lines = (check.lineno for check in checks if not isinstance(check.args[0], ast.Constant))
    return {(os.path.abspath(file), line, holds) for line in lines for holds in (True, False)}


def measure(met: set[Check]) -> Json:
    def note_check(frame: FrameType, event: str, _: object) -> None:
        if event == "call" and frame.f_code.co_name in CHECKS and (caller := frame.f_back):
            holds = frame.f_locals.get("condition", frame.f_locals.get("present"))
            met.add((caller.f_code.co_filename, caller.f_lineno, bool(holds)))

    package = reference_folder()
    omit = [str(package / name) for name in WRITER]
    measured = coverage.Coverage(data_file=None, config_file=False, branch=True, source=[str(package)], omit=omit)
    with measured.collect():
        sys.setprofile(note_check)
        read_corpus()
        sys.setprofile(None)
    with tempfile.TemporaryDirectory() as folder:
        measured.json_report(outfile=f"{folder}/report.json")
        return dict(read_json(Path(folder, "report.json")))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--missing", action="store_true", help="list each branch that no case takes")
    options = parser.parse_args()
    met: set[Check] = set()
    report = measure(met)
    checks = {check for name in report["files"] for check in checks_in(name)}
    for name, file in report["files"].items() if options.missing else ():
        lines = Path(name).read_text(encoding="utf-8").splitlines()
        for start, end in file["missing_branches"]:
            print(f"{name}:{start}: {lines[start - 1].strip()[:70]} -> {end if end > 0 else 'exit'}")
    for name, line, holds in sorted(checks - met) if options.missing else ():
        print(f"{os.path.relpath(name)}:{line}: this check never {'holds' if holds else 'fails'}")
    totals = report["totals"]
    taken, branches = totals["covered_branches"] + len(checks & met), totals["num_branches"] + len(checks)
    print(
        f"{len(frozen_corpus().ids)} cases take {taken} of {branches} branches ({100 * taken / branches:.1f}%) "
        f"and run {totals['covered_lines']} of {totals['num_statements']} statements; the target is {TARGET}%"
    )
    return bool(100 * taken < TARGET * branches)


if __name__ == "__main__":
    sys.exit(main())
