"""`python -m recipes [NAME...]` remakes the corpus, or the recipes whose names begin with a NAME."""

import importlib
import subprocess
import sys
from pathlib import Path

from recipes import releases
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


def main(wanted: list[str]) -> int:
    names = chosen(wanted)
    need_torch = [] if "--here" in sys.argv else [name for name in names if name.startswith("by_torch.")]
    if need_torch:
        python = releases.python_with(releases.CURRENT)
        if status := subprocess.call(
            [python, "-W", "ignore", "-m", "recipes", "--here", *need_torch], env=releases.environment()
        ):
            return status
    for name in names:
        if name not in need_torch:
            count = freeze(f"{name.replace('.', '/')}.py", importlib.import_module(f"recipes.{name}").cases())
            print(f"{name}: {count} cases", flush=True)
    return 0


try:
    sys.exit(main([argument for argument in sys.argv[1:] if argument != "--here"]))
except Locked as error:
    sys.exit(str(error))
