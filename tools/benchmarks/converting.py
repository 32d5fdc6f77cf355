"""`ptformat convert` on 4 GiB, beside `torch.load` and safetensors' `save_file`. It needs 8 GiB of disk."""

import argparse
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import safetensors

from benchmarks.speed import PEAK, ROUNDS, Row
from recipes import releases

# As a language model has them: one large embedding, which is larger than the memory allowed, and many layers.
WEIGHTS = "{'embedding': torch.rand(32768, 4096)} | {f'layers.{n}.weight': torch.rand(2048, 2048) for n in range(224)}"
CONVERT = "from ptformat_conformance.cli.main import main; assert not main(['convert', sys.argv[1], '-o', sys.argv[2]])"
BY_TORCH = "import torch, safetensors.torch; safetensors.torch.save_file(torch.load(sys.argv[1]), sys.argv[2])"
SAME = (
    "import sys, torch, safetensors; saved = torch.load(sys.argv[1], mmap=True); "
    "out = safetensors.safe_open(sys.argv[2], 'pt'); "
    "assert set(out.keys()) == set(saved) and all(out.get_tensor(name).equal(saved[name]) for name in saved)"
)


def rows(folder: Path, rounds: int) -> Iterator[Row]:
    torch = releases.python_with(releases.BASE)
    large, out, library = folder / "large.pt", folder / "out.safetensors", folder / "library"
    # torch's environment borrows our safetensors, whose build suits any Python.
    library.mkdir()
    (library / "safetensors").symlink_to(Path(safetensors.__file__).parent)
    borrowing = f"import sys; sys.path.append({str(library)!r})"
    subprocess.run([torch, "-c", f"import sys, torch; torch.save({WEIGHTS}, sys.argv[1])", large], check=True)

    def run(python: str | Path, script: str) -> tuple[float, float]:
        """The seconds of the whole process, and its peak in MiB."""
        out.unlink(missing_ok=True)
        start = time.perf_counter()
        printed = subprocess.check_output([python, "-c", f"{script}; {PEAK}", large, out])
        return time.perf_counter() - start, float(printed.split()[-1])

    runs = [
        (run(torch, f"{borrowing}; {BY_TORCH}"), run(sys.executable, f"import sys; {CONVERT}")) for _ in range(rounds)
    ]
    subprocess.run([torch, "-c", f"{borrowing}; {SAME}", large, out], check=True)
    theirs, ours = (min(seconds for seconds, _ in side) for side in zip(*runs, strict=True))
    their_peak, our_peak = (max(peak for _, peak in side) for side in zip(*runs, strict=True))
    yield Row(
        "convert 4 GiB, whole process", f"{ours:.2f} s; load and save_file {theirs:.2f} s", ours / theirs, "<=", 1
    )
    yield Row("convert 4 GiB, peak memory", f"MiB; load and save_file {their_peak:.0f}", our_peak, "<=", 300)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=ROUNDS)
    rounds, missed = parser.parse_args().rounds, 0
    with tempfile.TemporaryDirectory() as folder:
        for row in rows(Path(folder), rounds):
            missed += row.missed
            print(row, flush=True)
    return bool(missed)


if __name__ == "__main__":
    sys.exit(main())
