"""The recipes for real torch, run on another release and compared with their cases. Nothing is written to the corpus.

`python -m torch_release.remaking LOG RECIPE...` is the half that runs under that release.
"""

import json
import re
import subprocess
import sys
import tempfile
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

from ptformat_conformance.model.corpus import frozen_corpus
from recipes import releases
from recipes.lock import content_at
from specification.crosscheck import environment


class Remade(NamedTuple):
    recipe: str
    written_by: str
    """The release that its cases name, and on which `make corpus` runs it."""
    changed: list[str]
    """The cases with other bytes. Where torch's output varies, only another expectation counts."""
    error: str | None


def writers() -> dict[str, str]:
    """Each recipe for real torch, and the latest release that its cases name."""
    named: dict[str, list[str]] = {}
    for provenance in (case.data["provenance"] for case in frozen_corpus().cases()):
        if provenance["recipe"].startswith("by_torch/"):
            recipe = provenance["recipe"].removesuffix(".py").replace("/", ".")
            named.setdefault(recipe, [releases.BASE]).extend(
                re.findall(r"^torch ([\d.]+)", provenance.get("writer", ""))
            )
    return {recipe: max(own, key=releases.numbers) for recipe, own in sorted(named.items())}


def remade(python: Path, release: str) -> list[Remade]:
    """A recipe that is written for a later release is left out."""
    written_by = writers()
    waiting = [name for name in written_by if releases.numbers(written_by[name]) <= releases.numbers(release)]
    found: list[Remade] = []
    with tempfile.TemporaryDirectory() as folder:
        while waiting:  # They share a process, as in `make corpus`, until one of them ends it.
            (log := Path(folder, "log")).write_text("")
            command = [str(python), "-W", "ignore", "-m", __name__, str(log), *waiting]
            done = subprocess.run(command, env=environment(), cwd=folder, capture_output=True, text=True)
            results = [json.loads(line) for line in log.read_text().splitlines()]
            if len(results) < len(waiting):
                last_words = "".join(done.stderr.splitlines()[-1:])
                results.append([[], f"Python ended with status {done.returncode}. {last_words}"])
            found += [Remade(name, written_by[name], *result) for name, result in zip(waiting, results, strict=False)]
            waiting = waiting[len(results) :]
    return found


def run_here(recipe: str) -> tuple[list[str], str | None]:
    corpus, changed = frozen_corpus(), []
    try:
        for draft in import_module(f"recipes.{recipe}").cases():
            case = corpus.case(draft.id) if draft.id in corpus.ids else None
            is_same = case and (
                json.loads(json.dumps(draft.expect)) == case.data.get("expect")
                if draft.varies
                else draft.content == content_at(case.path)
            )
            if not is_same:
                changed.append(draft.id)
    except Exception as error:
        return changed, f"{type(error).__name__}: {error}"
    return changed, None


if __name__ == "__main__":
    for name in sys.argv[2:]:
        line = json.dumps(run_here(name))
        with open(sys.argv[1], "a", encoding="utf-8") as file:
            print(line, file=file)
