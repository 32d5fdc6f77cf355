"""`python -m mutants reference|go`: how many of a seed's mutants the corpus kills, and the fuzzer.

A survivor that labels.json does not class counts as a gap.
"""

import argparse
import sys
from collections import Counter
from collections.abc import Iterator
from functools import partial
from itertools import islice
from pathlib import Path

from mutants.operators import Mutant
from mutants.subjects import SOURCES, all_mutants
from mutants.trials import STILLBORN, Trials, fuzzed, in_processes
from ptformat_conformance.model.corpus import frozen_corpus, read_json

LABELS = Path(__file__).with_name("labels.json")
TARGETS = {"reference": 97, "go": 95}
FUZZ_TARGET, FUZZ_FILES = 70, 1000
EXCUSED = ("equivalent", "allowed", "unclaimed")
"""The last shows only on files of a profile that the loader does not claim."""


def verdicts(trials: Trials, mutants: list[Mutant]) -> Iterator[tuple[Mutant, str]]:
    labels = read_json(LABELS)[trials.subject]
    for mutant, killer in zip(mutants, in_processes(trials.killer, mutants), strict=True):
        if killer != STILLBORN:
            yield mutant, "killed" if killer else labels.get(mutant.name, ["unlabelled"])[0]


def share(part: int, whole: int, what: str, target: int) -> bool:
    print(f"{what} {part} of {whole} ({100 * part / max(whole, 1):.1f}%); the target is {target}%")
    return 100 * part >= target * whole


def fuzz(trials: Trials, mutants: list[Mutant], count: int) -> bool:
    in_core = in_processes(partial(trials.killer, wanted=lambda case: case.profile == "core"), mutants)
    sample = list(islice((mutant for mutant, killer in zip(mutants, in_core, strict=True) if not killer), count))
    finds = list(in_processes(partial(fuzzed, trials.subject, files=FUZZ_FILES), sample))
    for mutant, find in zip(sample, finds, strict=True):
        print(f"{find or 'not found':12} {mutant.name}")
    return share(sum(map(bool, finds)), len(sample), f"Of those that core misses, {FUZZ_FILES} files find", FUZZ_TARGET)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("subject", choices=SOURCES)
    parser.add_argument("--seed", type=int, default=8, help="picks the sample")
    parser.add_argument("--count", type=int, default=300, help="mutants that compile")
    parser.add_argument("--fuzz", type=int, default=0, metavar="N", help="also fuzz N mutants that core does not kill")
    options = parser.parse_args()
    trials = Trials(options.subject, {case.id: case for case in frozen_corpus().cases()})
    mutants = all_mutants(options.subject, options.seed)
    found = dict(islice(verdicts(trials, mutants), options.count))
    for mutant, verdict in found.items():
        if verdict != "killed":
            print(f"{verdict:12} {mutant.name}")
    counts = Counter(found.values())
    print(f"{len(found)} mutants of seed {options.seed}:", ", ".join(f"{n} {word}" for word, n in counts.most_common()))
    real = [mutant for mutant, verdict in found.items() if verdict not in EXCUSED]
    met = share(counts["killed"], len(real), "Of the real bugs, the corpus kills", TARGETS[options.subject])
    return not all([met, not options.fuzz or fuzz(trials, real, options.fuzz)])


if __name__ == "__main__":
    sys.exit(main())
