"""`python -m differential --seed N --files N`: fails on any disagreement with torch that spec/departures.md lacks."""

import argparse
import os
import re
import sys
from collections import Counter, defaultdict
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

from differential.comparison import Verdict
from differential.search import searched
from ptformat.errors import printable
from recipes import releases


def share(release: str, seed: int, out: Path, numbers: range) -> list[tuple[int, str, Verdict]]:
    return list(searched(release, seed, numbers, out))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, required=True)
    parser.add_argument("--torch", default=releases.BASE, metavar="RELEASE")
    parser.add_argument("--files", type=int, default=200_000)
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument("--out", type=Path, default=Path("build/differential"), help="where faulty files are kept")
    options = parser.parse_args()
    releases.python_with(options.torch)
    shares = [range(job, options.files, options.jobs) for job in range(options.jobs)]
    with ProcessPoolExecutor(options.jobs) as pool:
        search = partial(share, options.torch, options.seed, options.out)
        results = sorted(one for done in pool.map(search, shares) for one in done)
    faults: defaultdict[str, list[str]] = defaultdict(list)
    for number, change, verdict in results:
        if verdict.fault:
            gist = re.sub(r"-?\d+", "N", " ".join(verdict.fault.split()))[:110]
            faults[f"{verdict.kind}: {verdict.rule} {printable(gist)}"].append(
                f"{options.seed}-{number}.pt, by {change}"
            )
    for (kind, rule), count in sorted(Counter((v.kind, v.rule) for _, _, v in results if not v.fault).items()):
        print(f"{count:7} {kind}: {rule}" if rule else f"{count:7} {kind}")
    for fault, files in sorted(faults.items()):
        print(f"{len(files):7} FAULT {fault} ({files[0]})")
    unstated = sum(map(len, faults.values()))
    print(f"{len(results)} files with seed {options.seed}, against torch {options.torch}: {unstated} faults")
    if unstated:
        print(f"They are kept in {options.out}")
    return bool(unstated)


if __name__ == "__main__":
    sys.exit(main())
