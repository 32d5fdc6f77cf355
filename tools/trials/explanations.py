"""Is `explain` right about plain torch.load in each release, and does its remedy work?

`python -m trials.explanations [--torch=VERSION]... [PATH...]`. Real torch loads a copy of each case, or of each path,
and then runs the remedy. Before the releases that `explain` answers for on faults, only `load` cases are tried.
"""

import argparse
import json
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import redirect_stderr, redirect_stdout
from functools import cache
from io import StringIO
from pathlib import Path

from ptformat import WriteError
from ptformat_conformance.cli.main import main as ptformat
from ptformat_conformance.model.corpus import Json, frozen_corpus
from ptformat_inspector.explanation import examine, torch_load
from ptformat_inspector.plain_load import FIRST_TRIED_ON_FAULTS
from ptformat_inspector.release_rules import for_release
from ptformat_inspector.tolerant_reading import read_tolerantly
from ptformat_inspector.torch_releases import NEWEST, RELEASES, Torch, torch_release
from recipes import frameworks, releases

IN_TORCH = Path(__file__).with_name("in_torch.py")
LAST_STATEMENT = re.compile(r"(?s)(.*?); (\w+ = (?:safetensors\.)?torch\.[\w.]*load.*)")


def outcomes_of(lines: Iterable[str], torch: Torch, python: Path | None = None) -> dict[str, Json]:
    groups: dict[str, list[str]] = defaultdict(list)
    for found in filter(None, map(LAST_STATEMENT.fullmatch, dict.fromkeys(lines))):
        groups[found[1]].append(found[2])
    command = [str(python or releases.python_with(torch.release)), "-W", "ignore", str(IN_TORCH)]
    environment = frameworks.environment() if python else releases.environment()
    printed = subprocess.check_output(command, input=json.dumps(groups), text=True, env=environment)
    return {
        f"{prelude}; {line}": outcome
        for prelude, outcomes in json.loads(printed).items()
        for line, outcome in zip(groups[prelude], outcomes, strict=True)
    }


def copied(path: Path, folder: Path) -> Path:
    """The remedy writes beside its input. An index needs the files beside it."""
    folder.mkdir()
    if path.is_dir():
        return Path(shutil.copytree(path, folder / path.name))
    if path.suffix in (".json", "") or path.name == "data.pkl":
        return Path(shutil.copytree(path.parent, folder / path.parent.name)) / path.name
    return Path(shutil.copy(path, folder))


def prediction(answer: Json, error: str | None) -> str:
    words = answer["error"].split(" ... ") if answer["error"] else []
    if not answer["certain"]:
        return "not certain"
    if answer["loads"] != (error is None) or not all(part in (error or "") for part in words):
        return f"WRONG: {answer['error'] or answer['loads']!r}, and torch gave {(error or '')[-700:]!r}"
    if answer["loads"]:
        return "loads"
    return "fails with the error given" if words else "fails, and no error was given"


@cache
def writes(line: str) -> bool:
    """Run a line of ptformat's own, for a shell or for Python."""
    with redirect_stdout(StringIO()), redirect_stderr(StringIO()):
        if line.startswith("ptformat convert"):
            return ptformat(shlex.split(line)[1:]) == 0
        try:
            exec(line, {})
        except WriteError:
            return False
        return True


def lines_of(answer: Json) -> tuple[list[str], list[str]]:
    """The remedy's lines for ptformat, and for torch. One with `weights_only=False` would run the file's code."""
    lines = [step["line"] for step in answer["remedy"] if step["line"] and "weights_only=False" not in step["line"]]
    ours = [line for line in lines if line.startswith(("ptformat convert", "import ptformat"))]
    return ours, list(filter(LAST_STATEMENT.fullmatch, lines))


def script_line(answer: Json) -> str | None:
    line: str = (answer["if_trusted"] or {}).get("line") or ""
    return line if "torch.jit.load" in line else None


def plain_line(path: str) -> str:
    return f"import torch; value = torch.load({path!r})"


def results(path: str, answer: Json, outcomes: dict[str, Json]) -> Iterator[str]:
    yield prediction(answer, outcomes[plain_line(path)]["error"])
    ours, torchs = lines_of(answer)
    faults = [line for line in ours if not writes(line)] or [outcomes[line]["error"] for line in torchs]
    faults = list(filter(None, faults))
    missing = re.match(r"ModuleNotFoundError: No module named '(\w+\.\w+)", faults[0]) if faults else None
    if missing and any(f"no module {missing[1]}:" in step["text"] for step in answer["remedy"]):
        yield "the remedy needs a newer Python or NumPy, and says so"
    elif faults:
        yield f"WRONG remedy: {faults[0][-700:]!r}"
    elif ours or torchs:
        yield "the remedy works"
    elif not answer["loads"]:
        yield "no safe line to load it"
    if script := outcomes.get(script_line(answer) or ""):
        is_gone = (script["error"] or "").startswith("AttributeError: module")
        yield "WRONG: no torch.jit.load" if is_gone else f"torch.jit.load {'fails' if script['error'] else 'works'}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--torch", type=torch_release, action="append", metavar="VERSION")
    parser.add_argument("paths", type=Path, nargs="*", metavar="PATH")
    options = parser.parse_args()
    cases = [] if options.paths else frozen_corpus().cases()
    paths = options.paths or list(dict.fromkeys(Path(case.entry) for case in cases))
    faulty = {Path(case.entry) for case in cases} - {Path(case.entry) for case in cases if case.verdict == "load"}
    answers: dict[Torch, dict[str, Json]] = {torch: {} for torch in options.torch or [NEWEST]}
    originals, is_wrong = {}, False
    with tempfile.TemporaryDirectory() as scratch:
        for number, path in enumerate(paths):
            originals[copy := str(copied(path, Path(scratch, str(number))))] = path
            findings, _ = examine(found := read_tolerantly(copy))
            for torch, by_path in answers.items():
                if path not in faulty or RELEASES.index(torch) >= FIRST_TRIED_ON_FAULTS:
                    by_path[copy] = torch_load(found, for_release(found, findings, torch), torch)
        for torch, by_path in answers.items():
            lines = list(map(plain_line, by_path))
            for ours, torchs in map(lines_of, by_path.values()):
                lines += torchs if all(map(writes, ours)) else []
            if cases:  # It runs a file's code, and only a case is known to be harmless.
                lines += filter(None, map(script_line, by_path.values()))
            python = frameworks.python() if torch.release == releases.BASE else None
            outcomes, counts = outcomes_of(lines, torch, python), Counter[str]()
            for copy, answer in by_path.items():
                for result in results(copy, answer, outcomes):
                    counts[result.partition(":")[0]] += 1
                    is_wrong |= result.startswith("WRONG")
                    if result.startswith("WRONG") or options.paths:
                        print(f"{torch.release}: {originals[copy]}: {result}")
            print(f"torch {torch.release}, {len(by_path)} files: {dict(counts)}", flush=True)
    return int(is_wrong)


if __name__ == "__main__":
    sys.exit(main())
