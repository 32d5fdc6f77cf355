"""Where the data that ships with the suite lies."""

from pathlib import Path

PACKAGE = Path(__file__).resolve().parents[1]


def shipped_folder(in_checkout: str) -> Path:
    """A wheel has the folder inside the package, under the last part of its name."""
    in_wheel = PACKAGE / Path(in_checkout).name
    return in_wheel if in_wheel.is_dir() else PACKAGE.parents[1] / in_checkout
