"""`python -m writer_mutants`: score each planted bug and each bundled writer, with real torch reading every file too.

It fails if a bug survives, or if real torch does not bear the judge out on some file.
"""

import sys
from collections import Counter
from contextlib import closing

from ptformat_conformance.diagnosis.written_files import REFUSED_BY_TORCH
from ptformat_conformance.drivers import bundled
from ptformat_conformance.plugin.writer_judge import DISAGREES, start_torch
from writer_mutants.bugs import BLIND, BUGS, ONLY_AT_SCALE
from writer_mutants.campaign import LARGE, said, scored

MUTANT = "writer_mutants.writer"


def main() -> int:
    writers = {"no bug": MUTANT, **{bug: f"{MUTANT}:{bug}" for bug in BUGS}, "reference": "reference"}
    writers |= {name: f"bundled:{name}" for name in bundled.names("writer")}
    counts, errors = Counter[str](), []
    usual: dict[str, set[str]] = {}  # What is said of the writer with no bug, which comes first.
    with closing(start_torch("bundled", LARGE)) as torch:
        for name, writer in writers.items():
            results = scored(writer, torch, at_scale=name in ONLY_AT_SCALE)
            usual = usual or {case: said(result) for case, result in results.items()}
            caught = [case for case in results if BUGS.get(name) in said(results[case]) - usual.get(case, set())]
            words = ", ".join(sorted(set().union(*map(said, results.values()))))
            print(f"{name:28} {len(caught) if name in BUGS else '':3}  {words}", flush=True)
            if name in BUGS:
                counts["bugs planted"] += 1
                counts["caught"] += bool(caught)
                counts["of the blind twenty caught"] += bool(caught) and name in BLIND
                if not caught:
                    errors.append(f"no case says {BUGS[name]} of {name}")
            if name == "no bug" and words != "writer.location":
                errors.append("the writer fails with no bug")
            for case, result in results.items():
                counts["files read by real torch"] += result.outcome in ("pass", "wrong", "dropped", "invalid")
                counts["of them refused by default, the judge says"] += REFUSED_BY_TORCH in result.detail
                counts["of them left open, for an unusual call"] += "writer.calls" in said(result)
                doubts = [f"{name}, {case}: {warning}" for warning in result.warnings if warning.startswith(DISAGREES)]
                counts["on which torch disagrees with the judge"] += bool(doubts)
                errors += doubts
    print("", *(f"{count:5} {what}" for what, count in counts.items()), *(f"error: {e}" for e in errors), sep="\n")
    return bool(errors)


sys.exit(main())
