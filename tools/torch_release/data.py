"""The data that is kept by release. `python -m torch_release.data RELEASE...` adds those to `releases.json`."""

import json
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from ptformat.tensors.special import SPARSE_PARTS
from ptformat_conformance.model.corpus import Json, cases_folder
from ptformat_inspector.atomic_write import write_atomically
from ptformat_inspector.spec_data import FOLDER, facts
from recipes import releases
from specification.history import saved_layouts

PROBES = Path(__file__).parents[1] / "specification" / "probes"
PROBE_OF = {
    "releases": [PROBES / "release.py", cases_folder()],
    "weights-only": [PROBES / "weights_only.py"],
}
LAYOUTS = {"strided", "jagged", *SPARSE_PARTS}


def add_entry(name: str, python: Path, release: str) -> Json:
    """Ask that torch for its entry in a file of `spec/data`, and put it there in order."""
    done = subprocess.run([python, "-I", *PROBE_OF[name]], capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{PROBE_OF[name][0].name} has to be mended for torch {release}:\n{done.stderr[-2000:]}")
    entry: Json = json.loads(done.stdout)
    if entry["release"] != release:
        sys.exit(f"{python} has torch {entry['release']}, not {release}")
    entries = {each["release"]: each for each in [*facts(name)["releases"], entry]}
    ordered = [entries[key] for key in sorted(entries, key=releases.numbers)]
    write_atomically(FOLDER / f"{name}.json", json.dumps(facts(name) | {"releases": ordered}, indent=2) + "\n")
    facts.cache_clear()
    return entry


def unknown_and_gone(entry: Json) -> Iterator[str]:
    """An entry of `releases.json` against the rest of the data."""
    release = releases.numbers(entry["release"])
    dtypes = [row for row in facts("dtypes")["dtypes"] if releases.numbers(row["since"] or "0") <= release]
    for what, ours, theirs in (
        ("dtype", {row["name"] for row in dtypes}, {*entry["dtypes"]}),
        ("storage class", {row["storage_class"] for row in dtypes} - {None}, {*entry["storage_classes"]}),
        ("layout", LAYOUTS, {*saved_layouts(entry)}),
    ):
        yield from (f"the data lacks the {what} {name}" for name in sorted(theirs - ours))
        yield from (f"torch has no {what} {name}" for name in sorted(ours - theirs))


if __name__ == "__main__":
    for wanted in sys.argv[1:]:
        add_entry("releases", releases.python_with(wanted), wanted)
