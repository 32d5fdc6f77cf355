"""`python -m benchmarks.bundled_runs [NAME...]`: each bundled loader's whole run, against the reference's.

Runs are whole processes, one at a time, and building is not timed. A run whose outcomes are not the published ones
fails the benchmark, since it did other work.
"""

import argparse
import statistics
import sys
import time

from ptformat_conformance import results
from ptformat_conformance.drivers import bundled
from ptformat_conformance.model.corpus import Json
from ptformat_conformance.model.protocol import AdapterError
from ptformat_conformance.reports import published_rows

LARGEST_RATIO = 5
REFERENCE_ROUNDS = 3


def timed(impl: str) -> tuple[float, Json]:
    start = time.perf_counter()
    score = results.run(impl, [])
    return time.perf_counter() - start, score


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help="default: every bundled loader")
    names, rows = parser.parse_args().names or bundled.names(), published_rows.rows()
    for name in names:
        bundled.command(name)
    reference = statistics.median(timed(results.REFERENCE)[0] for _ in range(REFERENCE_ROUNDS))
    print(f"{'reference':20} {reference:5.1f} s", flush=True)
    times, changed = [], False
    for name in names:
        seconds, score = timed(f"bundled:{name}")
        times.append(seconds)
        hangs = score["total"]["outcomes"]["timeout"]
        differences = published_rows.differences(rows[name], score | {"about": rows[name]["about"]})
        changed |= bool(differences)
        notes = [f"hangs on {hangs}"] * bool(hangs) + [f"NOT AS PUBLISHED: {first}" for first in differences[:1]]
        print(f"{name:20} {seconds:5.1f} s {seconds / reference:5.1f} times  {'; '.join(notes)}".rstrip(), flush=True)
    median = statistics.median(times)
    print(f"the median is {median:.1f} s, {median / reference:.1f} times the reference's; the limit is {LARGEST_RATIO}")
    return changed or median / reference > LARGEST_RATIO


if __name__ == "__main__":
    try:
        sys.exit(main())
    except AdapterError as error:
        sys.exit(str(error))
