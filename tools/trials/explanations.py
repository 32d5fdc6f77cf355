"""Is `explain` right about plain torch.load, and does its remedy work? `python -m trials.explanations [PATH...]`.

Real torch, beside the frameworks, loads a copy of each `ecosystem` case, or of each path. Then it runs the remedy.
"""

import json
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from contextlib import redirect_stderr, redirect_stdout
from io import StringIO
from pathlib import Path

from ptformat_conformance.cli.main import main as ptformat
from ptformat_conformance.model.corpus import Json, frozen_corpus
from ptformat_inspector.explanation import examine, explain
from ptformat_inspector.tolerant_reading import read_tolerantly
from recipes import frameworks

# Each line runs in a fork, since what one allows or imports would change what the next one does.
IN_TORCH = """
import json, os, sys, torch
for line in json.load(sys.stdin):
    if os.fork() == 0:
        error = None
        try:
            exec(line, {})
        except BaseException as raised:
            error = f"{type(raised).__name__}: {raised}"
        print(json.dumps(error), flush=True)
        os._exit(0)
    if os.wait()[1]:
        print(json.dumps("a crash"), flush=True)
"""


def errors_of(lines: list[str]) -> dict[str, str | None]:
    command = [str(frameworks.python()), "-W", "ignore", "-c", IN_TORCH]
    printed = subprocess.check_output(command, input=json.dumps(lines), text=True, env=frameworks.environment())
    return dict(zip(lines, map(json.loads, printed.splitlines()), strict=True))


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
        return "WRONG"
    if answer["loads"]:
        return "loads"
    return "fails with the error given" if words else "fails, and no error was given"


def converts(line: str) -> bool:
    with redirect_stdout(StringIO()), redirect_stderr(StringIO()):
        return ptformat(shlex.split(line)[1:]) == 0


def main() -> int:
    cases = (Path(case.entry) for case in frozen_corpus().cases() if case.profile == "ecosystem")
    paths = list(map(Path, sys.argv[1:])) or list(cases)
    trials, counts = [], Counter[str]()
    with tempfile.TemporaryDirectory() as scratch:
        for number, path in enumerate(paths):
            copy = str(copied(path, Path(scratch, str(number))))
            found = read_tolerantly(copy)
            answer = explain(found, *examine(found))["torch_load"]
            lines = {step["language"]: step["line"] for step in answer["remedy"]}
            if "weights_only=False" in lines.get("python", ""):  # It would run the file's code, and is only a try.
                del lines["python"]
            converted = not lines.get("shell", "").startswith("ptformat convert") or converts(lines["shell"])
            trials.append((path, answer, f"import torch; torch.load({copy!r})", lines.get("python"), converted))
        errors = errors_of([line for _, _, *lines_of_one, _ in trials for line in lines_of_one if line])
    for path, answer, plain, remedy, converted in trials:
        results = [prediction(answer, errors[plain])]
        if remedy:
            results.append("the remedy works" if converted and not errors[remedy] else "WRONG remedy")
        elif not answer["loads"]:
            results.append("no safe line to load it")
        counts.update(results)
        if results not in (["loads"], ["fails with the error given", "the remedy works"]):
            print(f"{path}: {'; '.join(results)}")
    print(f"{len(paths)} files: {dict(counts)}")
    return int(any(result.startswith("WRONG") for result in counts))


if __name__ == "__main__":
    sys.exit(main())
