"""Does `reduce` warn of every file that torch can no longer load? `python -m trials.reduced_files`.

With `--no-anonymous`, names are kept.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import ptformat
from ptformat_conformance.model.corpus import frozen_corpus
from ptformat_inspector.reduction import Unreducible
from ptformat_inspector.reduction.reducer import Reducer
from recipes import frameworks

LOADS = """
import json, sys, torch
def loads(path):
    try:
        torch.load(path, weights_only=False, map_location="cpu")
    except Exception:
        return False
    return True
print(json.dumps([loads(path) for path in sys.argv[1:]]))
"""


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--anonymous", action=argparse.BooleanOptionalAction, default=True)
    anonymous = parser.parse_args().anonymous
    warned: dict[str, bool] = {}
    refused: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as folder:
        paths: list[Path] = []
        for case in frozen_corpus().cases():
            is_real = case.profile == "ecosystem" or "synthesised" not in case.data["provenance"]
            if is_real and case.verdict in ("load", "either"):
                try:
                    reducer = Reducer(case.entry, ptformat.Limits(), anonymous)
                    small = reducer.reduced(reducer.usual_plan)
                except Unreducible as reason:
                    refused[str(reason)] += 1
                    continue
                paths += [case.entry, Path(folder, f"{len(paths)}.pt")]
                paths[-1].write_bytes(small.data)
                warned[case.id] = bool(small.changed_objects)
        command = [str(frameworks.python()), "-W", "ignore", "-c", LOADS, *map(str, paths)]
        output = subprocess.check_output(command, cwd=folder, env=frameworks.environment(), stderr=subprocess.DEVNULL)
    print(f"{len(warned):4} are reduced")
    for why, count in refused.most_common():
        print(f"{count:4} are refused: {why}")
    loads = json.loads(output.splitlines()[-1])
    still = {case: after for case, before, after in zip(warned, loads[::2], loads[1::2], strict=True) if before}
    for (loaded, was_warned), count in sorted(Counter((still[case], warned[case]) for case in still).items()):
        print(
            f"{count:4} {'load' if loaded else 'do not load'} once reduced, with {'a' if was_warned else 'no'} warning"
        )
    silent = [case for case in still if not (still[case] or warned[case])]
    print(*silent, sep="\n")
    return bool(silent)


if __name__ == "__main__":
    sys.exit(main())
