"""One process's share of the search: making each file, and giving it to the reference and to torch."""

import json
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path
from random import Random

from differential import container_changes, pickle_changes
from differential.comparison import CRASHED, Verdict, compared, our_reading
from ptformat_conformance.drivers.process import Caps, OutOfMemory, OutOfTime, Process
from ptformat_conformance.generator.containers.checkpoint import checkpoint
from ptformat_conformance.generator.containers.legacy import legacy
from ptformat_conformance.generator.model import tensor
from ptformat_conformance.model.containers import LOAD_MODES
from ptformat_conformance.model.corpus import Json
from ptformat_inspector.torch_releases import torch_release
from recipes import releases

CAPS = Caps(case_seconds=10, memory_mib=1024)


class Torch:
    """It is started again whenever a file ends it."""

    def __init__(self, release: str) -> None:
        self.python = releases.python_with(release)
        self.start()

    def start(self) -> None:
        script = Path(__file__).with_name("torch_side.py")
        self.process = Process([str(self.python), "-P", "-W", "ignore", str(script)], releases.environment(), CAPS)
        self.process.allow(CAPS.start_seconds)
        if not (line := self.process.receive()):
            raise RuntimeError(f"torch did not start: {self.process.take_stderr()}")
        self.names: dict[str, list[str]] = json.loads(line)

    def load(self, path: Path, with_tensors: bool) -> dict[str, Json]:
        self.process.allow(CAPS.case_seconds)
        self.process.send(json.dumps([str(path), with_tensors]).encode() + b"\n")
        try:
            line = self.process.receive()
        except (OutOfTime, OutOfMemory):
            line = b""
        if line:
            return dict(json.loads(line))
        self.close()
        self.start()
        return {mode: {"refused": CRASHED} for mode in LOAD_MODES}

    def close(self) -> None:
        self.process.close()


def changed_file(seed: int, number: int, names: dict[str, list[str]]) -> tuple[str, bytes]:
    """The kind of change, and the file."""
    dice = Random(f"{seed} {number}")
    if dice.random() < 0.4:
        of_container = dice.choice(container_changes.CHANGES)
        return of_container.__name__, of_container(container_changes.Containers(dice))
    change = dice.choice(pickle_changes.CHANGES)
    value = {"first": tensor(first=61), "subject": change(pickle_changes.Pickles(dice, **names))}
    return change.__name__, (legacy if dice.random() < 0.2 else checkpoint)(value).tobytes()


def searched(release: str, seed: int, numbers: Iterable[int], out: Path) -> Iterator[tuple[int, str, Verdict]]:
    """A file with a fault of ours is kept in `out`."""
    with closing(Torch(release)) as torch, tempfile.TemporaryDirectory() as folder:
        for number in numbers:
            change, content = changed_file(seed, number, torch.names)
            # A name of its own, since torch may still have an earlier file mapped.
            (path := Path(folder, f"{number}.pt")).write_bytes(content)
            ours = our_reading(content, torch_release(release))
            verdict = compared(ours, torch.load(path, with_tensors=not ours.errors))
            path.unlink()
            if verdict.fault:
                out.mkdir(parents=True, exist_ok=True)
                (out / f"{seed}-{number}.pt").write_bytes(content)
            yield number, change, verdict
