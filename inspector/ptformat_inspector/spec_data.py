"""The specification's facts, from the JSON files in `spec/data`. The Python worker imports this, on Python 3.9 too."""

import json
from functools import cache
from pathlib import Path
from typing import Any

PACKAGE = Path(__file__).resolve().parent
FOLDER = PACKAGE / "data" if (PACKAGE / "data").is_dir() else PACKAGE.parents[1] / "spec" / "data"
"""A wheel has it inside the package."""


@cache
def facts(name: str) -> Any:
    return json.loads((FOLDER / f"{name}.json").read_bytes())
