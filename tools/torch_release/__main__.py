"""`python -m torch_release RELEASE` installs that torch, records what it does, and reports what has changed."""

import argparse
import sys

from derived import catalogue, runs
from derived.things import CannotDerive
from ptformat_inspector.atomic_write import write_atomically
from recipes import records, releases
from specification import crosscheck
from specification.history import bullets
from torch_release import data, remaking, report

COMPARISONS = "dtypes", "reconstructors", "containers", "opcodes", "module_names", "torch_save"
"""Those of `specification.outside` that depend on the release of torch, and not on an entry that is made here."""


def follow(release: str) -> str:
    python = releases.python_with(release)
    print("Comparing with the specification", file=sys.stderr)
    entry, lists = (data.add_entry(name, python, release) for name in ("releases", "weights-only"))
    outside = crosscheck.differences(release, COMPARISONS)
    sections = {
        "Where torch and the specification differ": bullets([*data.unknown_and_gone(entry), *outside]),
        "What it writes and reads": report.since_the_last("releases", entry),
        "The lists of weights_only": report.since_the_last("weights-only", lists),
    }
    print("Running the recipes", file=sys.stderr)
    sections["Recipes"] = report.recipes(remaking.remade(python, release))
    record = catalogue.release_record(release)
    if not record.is_current():
        print("Loading every case", file=sys.stderr)
        record.remake()
    sections["Outcomes"] = outcomes(release)
    print(runs.run("derived", "chapters"), end="", file=sys.stderr)
    return f"# torch {release}\n" + "".join(f"\n## {title}\n\n{text}\n" for title, text in sections.items())


def outcomes(release: str) -> str:
    earlier = [name for name in releases.recorded() if releases.numbers(name) < releases.numbers(release)]
    if not earlier:
        return "No earlier release has a record."
    text = report.outcomes(earlier[-1], records.read(earlier[-1]), records.read(release))
    if not catalogue.release_record(earlier[-1]).is_current():
        text += f"\n\nThe record of {earlier[-1]} is stale: `make derived ONLY=torch/{earlier[-1]}` remakes it."
    return text


def main() -> None:
    parser = argparse.ArgumentParser(prog="make torch-release V=RELEASE", usage="%(prog)s", description=__doc__)
    parser.add_argument("release", metavar="RELEASE")
    release = releases.checked(parser.parse_args().release)
    if releases.numbers(release) < releases.numbers(releases.BASE):
        parser.error(f"the records begin with {releases.BASE}; `python -m torch_release.data` takes earlier releases")
    try:
        text = follow(release)
    except CannotDerive as error:
        sys.exit(str(error))
    path = releases.PROJECT / "build" / f"torch-{release}.md"
    write_atomically(path, text)
    print(f"{text}\nThis report is in build/{path.name}. Review what was recorded with `git diff`.")


main()
