"""Having real torch save state dicts, and matching each."""

import subprocess
import tempfile
from pathlib import Path

from specification.rules import read_chapters
from specification.saved.matching import Description

SCRIPT = Path(__file__).parents[1] / "probes" / "state_dicts.py"


def mismatches(python: str, release: str, seed: int, count: int) -> list[str]:
    description = Description(read_chapters()["torch-save"], release)
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([python, str(SCRIPT), folder, str(seed), str(count)], check=True)
        parts = {int(path.stem.rstrip("-")): description.mismatch(path.read_bytes()) for path in Path(folder).iterdir()}
    return [
        f"state dict {index} of seed {seed} differs in its {parts[index]}" for index in range(count) if parts[index]
    ]
