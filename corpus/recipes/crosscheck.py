"""`python -m recipes.crosscheck [--record] [--frameworks] [ID-PREFIX...]`: every case through real torch.

It compares what torch does with what the case records, and has torch read what our writer makes of the case.
"""

import argparse
import contextlib
import os
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import ptformat
from ptformat_conformance.drivers import implementations
from ptformat_conformance.drivers.process import Caps
from ptformat_conformance.judge.outcomes import judge
from ptformat_conformance.judge.results import Result
from ptformat_conformance.model.containers import CONTAINERS, LOAD_MODES
from ptformat_conformance.model.corpus import Case, Json, frozen_corpus, read_json
from ptformat_conformance.model.protocol import Loader, Reply, Request
from ptformat_inspector.atomic_write import write_atomically
from ptformat_inspector.json_text import readable_json
from recipes import frameworks, releases

Outcomes = dict[str, dict[str, Result]]
"""By case id, then by mode."""


def modes(case: Case) -> tuple[str, ...]:
    if case.resource and case.data["container"] != "package":
        return ()
    container = CONTAINERS.get(case.data["container"])  # What is in no container is put to torch.load.
    return (container.torch_modes if container else LOAD_MODES) + ("cpp",) * ("cpp-pickle" in case.data["tags"])


class Torch:
    """Real torch in one mode."""

    def __init__(self, mode: str, with_frameworks: bool = False, release: str = releases.BASE) -> None:
        python = frameworks.python() if with_frameworks else releases.python_with(release)
        caps = Caps(case_seconds=300 if with_frameworks else 20)  # A load may have to import one.
        command = f"cmd:'{python}' -P -m {implementations.PYTHON_WORKER} recipes.torch_loader:{mode}"
        level = "values" if mode in (*LOAD_MODES, "default", "cpython", "package") else "tensors"
        self.loader: Loader = implementations.start(command, frozen_corpus(), caps, {"level": level})
        self.declaration = self.loader.declaration
        self.close = self.loader.close

    def ask(self, request: Request) -> Reply:
        self.reply = self.loader.ask(request)
        return self.reply

    def outcome(self, case: Case) -> Result:
        """What torch did, not how it scores: a refusal is `refused`, whatever the verdict."""
        self.reply = Reply("unasked", "")
        twin = frozen_corpus().case(case.data["twin"]) if "twin" in case.data else None
        # Its twin's outcome is recorded with the twin.
        result = judge(case, _FirstRequestOnly(self), lambda _: twin or case)
        if result.outcome != "accepted" and self.reply.kind == "refused":
            return Result("refused", self.reply.body)
        return result


class _FirstRequestOnly:
    def __init__(self, loader: Loader) -> None:
        self.loader, self.declaration, self.close, self.asked = loader, loader.declaration, loader.close, False

    def ask(self, request: Request) -> Reply:
        asked, self.asked = self.asked, True
        return Reply("refused", "") if asked else self.loader.ask(request)


def run(work: dict[str, list[Case]], with_frameworks: bool = False, release: str = releases.BASE) -> Outcomes:
    def in_mode(mode: str) -> list[Result]:
        with contextlib.closing(Torch(mode, with_frameworks, release)) as torch:
            return [torch.outcome(case) for case in work[mode]]

    outcomes: Outcomes = {}
    with ThreadPoolExecutor(2) as pool:
        for mode, results in zip(work, pool.map(in_mode, work), strict=True):
            for case, result in zip(work[mode], results, strict=True):
                outcomes.setdefault(case.id, {})[mode] = result
    return outcomes


def _recorded(case: Case, mode: str) -> str | None:
    outcome: str | None = case.data.get("torch", {}).get("outcomes", {}).get(mode)
    return outcome


def _as_recorded(case: Case, mode: str, result: Result) -> str | None:
    """Whether a runaway load runs out of time or of memory first depends on the machine."""
    return _recorded(case, mode) if {result.outcome, _recorded(case, mode)} == {"crash", "timeout"} else result.outcome


def record(case: Case, observed: dict[str, Result]) -> None:
    path = frozen_corpus().root / f"{case.id}.json"
    data: Json = read_json(path)
    expect = {"expect": data.pop("expect")} if "expect" in data else {}
    outcomes = {mode: _as_recorded(case, mode, observed[mode]) for mode in modes(case)}
    data["torch"] = case.data["torch"] = {"release": releases.BASE, "outcomes": outcomes}
    write_atomically(path, readable_json(data | expect) + "\n")


def disagreements(case: Case, observed: dict[str, Result]) -> Iterator[str]:
    for mode, result in observed.items():
        if _as_recorded(case, mode, result) != _recorded(case, mode):
            yield f"{mode} is recorded as {_recorded(case, mode)}, but gave {result.outcome}: {result.detail}"
    read = any(result.outcome == "pass" for result in observed.values())
    if case.verdict == "load" and not read and "read_by" not in case.data["provenance"]:
        why = next((f" ({result.outcome}: {result.detail})" for result in observed.values()), "")
        yield f"torch {releases.BASE} does not read this load case, and it does not say who does{why}"


def rewritten(cases: list[Case], observed: Outcomes, folder: Path) -> dict[str, list[Case]]:
    """Wherever torch reads a case, it has to read the same value from our writer's copy of it."""
    work: dict[str, list[Case]] = {}
    for number, case in enumerate(cases):
        container = case.data["container"]
        passed = [mode for mode, result in observed.get(case.id, {}).items() if result.outcome == "pass"]
        if case.verdict != "load" or container not in ("checkpoint", "legacy", "package") or set(passed) <= {"cpp"}:
            continue
        if "script-module" in case.data["tags"] or "package.case" in case.data["rules"]:
            continue  # The writer refuses these: it writes no code, and no names that torch would confuse.
        target = folder / f"{number}.pt"
        ptformat.save(ptformat.load(case.entry), target, container=container)
        copy = replace(case, data=case.data | {"input": case.data["input"] | {"path": target.name}}, folder=folder)
        for mode in passed:
            work.setdefault(mode, []).append(copy)
    return work


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--record", action="store_true", help="write torch's behaviour into the cases")
    parser.add_argument("--frameworks", action="store_true", help="take the cases that frameworks wrote, and no others")
    parser.add_argument("prefixes", nargs="*", metavar="ID-PREFIX")
    options = parser.parse_args()
    corpus = frozen_corpus()
    frozen = (case for case in corpus.cases() if case.profile in corpus.default_profiles)
    wanted = [case for case in frozen if case.id.startswith(tuple(options.prefixes) or "")]
    cases = [case for case in wanted if frameworks.wrote(case) == options.frameworks]
    if not options.frameworks and (left := len(wanted) - len(cases)):
        print(f"{left} cases are left out, since torch needs the frameworks that wrote them: --frameworks takes those")
    os.environ.update(frameworks.environment() if options.frameworks else releases.environment())
    work: dict[str, list[Case]] = {}
    for case in cases:
        for mode in modes(case):
            work.setdefault(mode, []).append(case)
    observed, problems = run(work, options.frameworks), []
    for case in cases:
        if options.record and case.id in observed:
            record(case, observed[case.id])
        problems += [f"{case.id}: {problem}" for problem in disagreements(case, observed.get(case.id, {}))]
    report = f"{len(cases)} cases, {sum(map(len, work.values()))} loads by torch {releases.BASE}"
    if not options.record:
        with tempfile.TemporaryDirectory() as folder:
            copies = run(rewritten(cases, observed, Path(folder)), options.frameworks)
        for identifier, results in copies.items():
            failed = {mode: result for mode, result in results.items() if result.outcome != "pass"}
            problems += [f"{identifier}, as we write it: {m}: {r.outcome}: {r.detail}" for m, r in failed.items()]
        report += f"; {len(copies)} of them rewritten by ptformat.save and loaded again"
    for problem in problems:
        print(" ".join(problem.split())[:300])
    print(f"{report}: {len(problems)} problems")
    return bool(problems) or not cases


if __name__ == "__main__":
    sys.exit(main())
