"""`make bench`: the reference beside torch and ztensor. Each figure is the best of several, taken in turn."""

import compileall
import pickle
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

import ptformat
import ptformat_conformance
import ptformat_inspector
from ptformat_conformance.drivers import bundled
from recipes import releases

ROUNDS = 5
PEAK = "import re; print(int(re.search(r'VmHWM:\\s+(\\d+)', open('/proc/self/status').read())[1]) / 1024)"
SUM = "sum(int(array.reshape(-1).view('u8').sum()) for array in arrays)"

Measure = Callable[[], float]


class Row(NamedTuple):
    work: str
    measured: str
    figure: float
    relation: str = ""
    target: float | None = None

    @property
    def missed(self) -> bool:
        if self.target is None:
            return False
        return self.figure < self.target if self.relation == ">=" else self.figure > self.target

    def __str__(self) -> str:
        verdict = f"{self.relation} {self.target!s:<5} {'MISSED' if self.missed else 'ok'}"
        return f"{self.work:42} {self.measured:42} {self.figure:6.2f}  {verdict if self.target else 'no target'}"


def process(python: str | Path, script: str, *arguments: str | Path) -> Measure:
    """The seconds that the whole process takes, when the same one has just run."""

    def measure() -> float:
        for _ in range(2):
            start = time.perf_counter()
            subprocess.run([python, "-c", script, *arguments], check=True, stdout=subprocess.DEVNULL)
        return time.perf_counter() - start

    return measure


def printed(python: str | Path, script: str, *arguments: Path) -> Measure:
    """The number that the process prints last."""
    return lambda: float(subprocess.check_output([python, "-c", script, *arguments]).split()[-1])


def timing(setup: str, work: str) -> str:
    return f"import sys, time; {setup}; start = time.perf_counter(); kept = {work}; print(time.perf_counter() - start)"


def described(opener: str) -> str:
    """Every tensor's name, dtype and shape. What was opened is kept, so that freeing it is not timed."""
    return f"(opened := {opener}(sys.argv[1])), [(name, t.dtype, t.shape) for name, t in opened.items()]"


def best(*measures: Measure, rounds: int = ROUNDS) -> list[float]:
    return [min(column) for column in zip(*([measure() for measure in measures] for _ in range(rounds)), strict=True)]


def growth(small: Path, large: Path) -> tuple[float, float]:
    """How many times the time, and the memory beyond the interpreter's own, the larger file takes."""
    setup = "import ptformat; limits = ptformat.Limits(nesting=10**6)"
    work = "ptformat.listing(ptformat.load(sys.argv[1]), limits)"
    traced = f"import sys, tracemalloc; {setup}; tracemalloc.start(); {work}; print(tracemalloc.get_traced_memory()[1])"
    seconds = best(*(printed(sys.executable, timing(setup, work), file) for file in (small, large)))
    memory = [printed(sys.executable, traced, file)() for file in (small, large)]
    return seconds[1] / seconds[0], memory[1] / memory[0]


def nested(depth: int) -> bytes:
    vector = pickle.dumps(np.ones(1), 2)[2:-1]
    return b"]" * depth + vector + b"a" * depth + b"."


def rows(folder: Path) -> Iterator[Row]:
    ours, torch = sys.executable, releases.python_with(releases.BASE)
    large, many, fewer, out = (folder / name for name in ("large.pt", "many.pt", "fewer.pt", "out.pt"))
    weights = "{f'layers.{n}.weight': torch.rand(%s) for n in range(%d)}"
    for file, value in (
        (large, weights % ("1024, 1024", 256)),
        (many, weights % ("4, 4", 50_000)),
        (fewer, weights % ("4, 4", 5_000)),
    ):
        subprocess.run([torch, "-c", f"import sys, torch; torch.save({value}, sys.argv[1])", file], check=True)

    ls = "import sys; from ptformat_conformance.cli.main import main; main(['ls', sys.argv[1]])"
    a, b = best(
        process(ours, ls, large), process(torch, "import sys, torch; torch.load(sys.argv[1], mmap=True)", large)
    )
    yield Row("ls on 1 GiB, whole process", f"{a:.3f} s; torch.load(mmap=True) {b:.2f} s", b / a, ">=", 15)
    yield Row("ls on 1 GiB, peak memory", "MiB", printed(ours, f"{ls}; {PEAK}", large)(), "<=", 40)

    command = "import sys; from ptformat_conformance.cli.main import main; sys.exit(main([%r, *sys.argv[1:]]))"
    listed, explained, reduced = best(
        process(ours, command % "ls", many),
        process(ours, command % "explain", many),
        process(ours, command % "reduce", many, "-o", out),
        rounds=2,
    )
    for name, seconds, most in (("explain", explained, 3), ("reduce", reduced, 8)):
        measured = f"{seconds:.2f} s; ls {listed:.2f} s"
        yield Row(f"{name} on 50,000 tensors, whole process", measured, seconds / listed, "<=", most)

    # This is all the interpreter's work, so both get the same one.
    reference = f"sys.path.insert(0, {str(Path(ptformat.__file__).parents[1])!r}); import ptformat"
    a, b = best(
        printed(torch, timing(reference, "ptformat.load(sys.argv[1])"), many),
        printed(torch, timing("import torch", "torch.load(sys.argv[1], weights_only=True)"), many),
    )
    yield Row("open 50,000 tensors, in process", f"{a:.2f} s; weights_only=True {b:.2f} s", b / a, ">=", 3.5)

    ztensor = bundled.command("ztensor")[0]  # Its interpreter, which again both get.
    a, b = best(
        printed(ztensor, timing(reference, described("ptformat.load")), many),
        printed(ztensor, timing("import ztensor", described("ztensor.open")), many),
    )
    yield Row("describe 50,000 tensors, in process", f"{a:.2f} s; ztensor {b:.3f} s", a / b)

    summed = "import sys, {0}; arrays = [t.numpy() for t in {0}.load(sys.argv[1]).values()]; " + SUM
    a, b = best(process(ours, summed.format("ptformat"), large), process(torch, summed.format("torch"), large))
    yield Row("read 1 GiB with CRCs, whole process", f"{a:.2f} s; torch.load {b:.2f} s", a / b, "<=", 1)

    every_array = "[t.numpy() for t in ptformat.load(sys.argv[1]).values()]"
    a, b = best(
        printed(ours, timing("import numpy, ptformat", every_array), large),
        printed(torch, timing("import torch", "torch.load(sys.argv[1])"), large),
    )
    yield Row("read 1 GiB with CRCs, in process", f"{a:.2f} s; torch.load {b:.2f} s", a / b)

    fresh = "import pathlib; pathlib.Path(sys.argv[2]).unlink(missing_ok=True)"
    arrays = "import ptformat; value = {k: t.numpy().copy() for k, t in ptformat.load(sys.argv[1]).items()}"
    a, b = best(
        printed(ours, timing(f"{arrays}; {fresh}", "ptformat.save(value, sys.argv[2])"), large, out),
        printed(
            torch,
            timing(f"import torch; value = torch.load(sys.argv[1]); {fresh}", "torch.save(value, sys.argv[2])"),
            large,
            out,
        ),
    )
    yield Row("write 1 GiB, in process", f"{a:.2f} s; torch.save {b:.2f} s", a / b, "<=", 1.25)

    shallow, deep = folder / "shallow.pkl", folder / "deep.pkl"
    shallow.write_bytes(nested(5_000))
    deep.write_bytes(nested(50_000))
    for what, files in (("5,000 to 50,000 tensors", (fewer, many)), ("nesting of 5,000 to 50,000", (shallow, deep))):
        seconds, memory = growth(*files)
        yield Row(f"list, from {what}", "growth in time", seconds, "<=", 13)
        yield Row(f"list, from {what}", "growth in memory", memory, "<=", 13)


def main() -> int:
    missed = 0
    # As installing does, and as torch is: a checkout may have no bytecode.
    for package in (ptformat, ptformat_inspector, ptformat_conformance):
        compileall.compile_dir(package.__path__[0], quiet=1)
    with tempfile.TemporaryDirectory() as folder:
        print(f"ptformat {ptformat.__version__}, torch {releases.BASE}, best of {ROUNDS}")
        for row in rows(Path(folder)):
            missed += row.missed
            print(row, flush=True)
    return bool(missed)


if __name__ == "__main__":
    sys.exit(main())
