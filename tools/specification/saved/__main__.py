"""`python -m specification.saved --seed N --files N RELEASE...` checks fresh state dicts from those releases."""

import argparse
import sys

from recipes import releases
from specification.saved.fresh import mismatches

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("releases", nargs="*", default=[releases.BASE])
parser.add_argument("--seed", type=int, default=1)
parser.add_argument("--files", type=int, default=3000)
options = parser.parse_args()
failed = False
for release in options.releases:
    found = mismatches(str(releases.python_with(release)), release, options.seed, options.files)
    print(*found, f"torch {release}: {options.files - len(found)} of {options.files} match", sep="\n")
    failed |= bool(found)
sys.exit(failed)
