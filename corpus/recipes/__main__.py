"""`python -m recipes [NAME...]` remakes the corpus, or the recipes whose names begin with a NAME."""

import importlib
import re
import subprocess
import sys
from pathlib import Path

from ptformat_conformance.model.corpus import Corpus, cases_folder
from recipes import frameworks, releases
from recipes.drafts import freeze
from recipes.lock import Locked

HERE = Path(__file__).parent


def chosen(wanted: list[str]) -> list[str]:
    """A recipe is a module, one folder down, that defines `cases`."""
    paths = (path for path in sorted(HERE.glob("*/*.py")) if "\ndef cases(" in path.read_text(encoding="utf-8"))
    names = [f"{path.parent.name}.{path.stem}" for path in paths]
    for prefix in wanted:
        if not any(name.startswith(prefix) for name in names):
            sys.exit(f"no recipe is called {prefix}; there are: {', '.join(names)}")
    return [name for name in names if not wanted or name.startswith(tuple(wanted))]


def release_of(name: str) -> str:
    """A recipe in `by_torch` runs on the base release, unless it has a line `RELEASE = "..."`."""
    source = (HERE / f"{name.replace('.', '/')}.py").read_text(encoding="utf-8")
    named = re.search(r'^RELEASE = "(.+)"$', source, re.MULTILINE)
    return named[1] if named else releases.BASE


def make(name: str) -> None:
    count = freeze(f"{name.replace('.', '/')}.py", importlib.import_module(f"recipes.{name}").cases())
    print(f"{name}: {count} cases", flush=True)


def make_with(python: Path, environment: dict[str, str], *names: str) -> None:
    if status := subprocess.call([python, "-W", "ignore", "-m", "recipes", "--here", *names], env=environment):
        sys.exit(status)


def main(wanted: list[str]) -> int:
    if "--here" in sys.argv:
        for name in wanted:
            make(name)
        return 0
    names = chosen(wanted)
    need_torch = [name for name in names if name.startswith("by_torch.")]
    need_frameworks = [name for name in names if name.startswith("by_framework.")]
    for release in sorted({*map(release_of, need_torch)}):
        together = [name for name in need_torch if release_of(name) == release]
        make_with(releases.python_with(release), releases.environment(), *together)
    for name in names:
        if name in need_frameworks:  # Each in a process of its own, because frameworks patch torch and each other.
            make_with(frameworks.python(), frameworks.environment(), name)
        elif name not in need_torch:
            make(name)
    recipes = {f"{name.replace('.', '/')}.py" for name in need_frameworks}
    made = [case.id for case in Corpus(cases_folder()).cases() if case.data["provenance"]["recipe"] in recipes]
    # Nothing else records what torch does with these, since nothing else needs the frameworks.
    record = [sys.executable, "-m", "recipes.crosscheck", "--frameworks", "--record", *made]
    return subprocess.call(record) if made else 0


try:
    sys.exit(main([argument for argument in sys.argv[1:] if argument != "--here"]))
except Locked as error:
    sys.exit(str(error))
