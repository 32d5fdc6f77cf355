"""`python -m recipes.records RELEASE` writes what that torch does with each case to corpus/torch-releases.

Each case has one line, with an outcome for each mode. After a refusal come a colon and the gist of torch's message.
The mode `default` is `torch.load(path)` with no other argument, on a machine with no GPU. No framework is installed,
so a case that one wrote is put only to `default` and `weights_only`, which import nothing.
"""

import json
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from ptformat_conformance.judge.results import Result
from ptformat_conformance.model.corpus import Case, frozen_corpus, read_json
from ptformat_inspector.atomic_write import write_atomically
from recipes import crosscheck, frameworks, releases

Record = dict[str, dict[str, str]]
"""By case id, then by mode."""
LONGEST_GIST = 240
STOPPED = ("crash", "timeout")
# In order. torch wraps the cause of a refusal in advice, which is the same for every file. The driver takes out paths.
TRIMMINGS = (
    (r"(Weights only load failed\.) .*?(?=WeightsUnpickler error:)", r"\1 … "),
    (r"(Weights only load failed\.) In PyTorch 2\.6, .*? trusted source\.", r"\1 …"),
    (r" (In PyTorch 2\.6, we changed|Check the documentation of|Please use `torch|Exception raised from) ?.*", ""),
    (r" (This is an internal miniz error|If the file is from a trusted source)\b.*", ""),
    (r"(CheckpointException) .* (\w+Error: )", r"\1 … \2"),
    (r"(CheckpointException) ranks:.*", r"\1 …"),
    (r"\b0x[0-9a-f]{9,}", "0x…"),
)


class Change(NamedTuple):
    mode: str
    before: str
    after: str
    """With the message of a refusal."""


def path_of(release: str) -> Path:
    return releases.RECORDS / f"{release}.json"


def read(release: str) -> Record:
    record: Record = read_json(path_of(release))["cases"]
    return record


def modes(case: Case) -> tuple[str, ...]:
    own = tuple(mode for mode in crosscheck.modes(case) if mode == "weights_only" or not frameworks.wrote(case))
    return own if case.resource or case.entry.is_dir() else ("default", *own)


def gist(message: str) -> str:
    text = " ".join(re.sub(r"\x1b\[\d*m", "", message).split())
    for pattern, replacement in TRIMMINGS:
        text = re.sub(pattern, replacement, text)
    return text if len(text) <= LONGEST_GIST else text[: LONGEST_GIST - 1] + "…"


def entry(result: Result, earlier: str | None = None) -> str:
    """Whether a runaway load runs out of time or of memory first depends on the machine, so the earlier word stays."""
    if earlier and earlier in STOPPED and result.outcome in STOPPED:
        return earlier
    return f"refused: {gist(result.detail)}" if result.outcome == "refused" else result.outcome


def outcome(recorded: str) -> str:
    return recorded.partition(":")[0]


def differing(before: Record, after: Record) -> Iterator[tuple[str, Change]]:
    """Other words for a refusal are no change, and nor is a case that only one of the two has."""
    for case, own in after.items():
        for mode, now in own.items():
            was = outcome(before.get(case, {}).get(mode, now))
            if was != outcome(now) and not (was in STOPPED and now in STOPPED):
                yield case, Change(mode, was, now)


def write(release: str) -> None:
    corpus = frozen_corpus()
    cases = [case for case in corpus.cases() if case.profile in corpus.default_profiles and modes(case)]
    work: dict[str, list[Case]] = {}
    for case in cases:
        for mode in modes(case):
            work.setdefault(mode, []).append(case)
    os.environ.update(releases.environment())
    observed = crosscheck.run(work, release=release)
    nearest = [name for name in releases.recorded() if releases.numbers(name) <= releases.numbers(release)][-1:]
    earlier = read(nearest[0]) if nearest else {}
    lines = []
    for case in cases:
        own = {mode: entry(observed[case.id][mode], earlier.get(case.id, {}).get(mode)) for mode in modes(case)}
        lines.append(f"{json.dumps(case.id)}: {json.dumps(own)}")
    head = f'{{"format": 1, "release": "{release}", "corpus": {corpus.version}, "cases": {{\n'
    write_atomically(path_of(release), head + ",\n".join(lines) + "\n}}\n")
    print(f"{len(cases)} cases, {sum(map(len, work.values()))} loads by torch {release}")


if __name__ == "__main__":
    write(sys.argv[1])
