"""Keys and persistent ids for the storages of one file."""

from typing import Any

from ptformat_conformance.generator.encoding import USUAL, Style
from ptformat_conformance.generator.model import Persistent, Storage
from ptformat_conformance.generator.reductions import storage_class
from ptformat_conformance.model.dtypes import STORAGE_CLASSES

WORDS = ("weight", "bias", "b", "a.b", "data.pkl", "k 1", "version")


def spell_key(spelling: str, number: int) -> str | int:
    """The key of the storage that is mentioned `number`th."""
    keys: dict[str, str | int] = {
        USUAL: str(number),
        "integers": number,
        # Neither rising nor falling, like a heap's.
        "addresses": str(94_000_000_000_000 + (number ^ 5) * 4112),
        "descending": str(1_000_000 - number * 7),
        "words": WORDS[number % len(WORDS)] + "_" * (number // len(WORDS)),
        "paths": f"{number}/0",
        "zeros": "0" * number + "1",
    }
    return keys[spelling]


def stored_count(storage: Storage) -> int:
    """A storage with no class of its own is counted in bytes."""
    return storage.count if storage.dtype in STORAGE_CLASSES else len(storage.data)


class StorageIds:
    """Stands in for each storage with its id. `keys` has the storages in the order of their first mention."""

    def __init__(self, style: Style, spelling: str = USUAL, sixth_item: bool = False) -> None:
        self.style, self.spelling, self.sixth_item = style, spelling, sixth_item
        self.keys: dict[Storage, str | int] = {}
        self.windows: dict[Storage, str] = {}

    def key(self, storage: Storage) -> str | int:
        if storage not in self.keys:
            self.keys[storage] = spell_key(self.spelling, len(self.keys)) if storage.key is None else storage.key
        return self.keys[storage]

    def __call__(self, value: Any) -> Persistent | None:
        if not isinstance(value, Storage):
            return None
        root, window = value, None
        if value.window_on and self.style.container == "legacy":
            root, start = value.window_on
            window = self.windows.setdefault(value, f"view{len(self.windows)}"), start, value.count
        kind, key = storage_class(root.dtype), self.key(root)
        rest = key, root.location, stored_count(root), *([window] if self.sixth_item else [])
        if self.style.wish("protocol") == "0" and isinstance(key, str) and not window:
            self.style.used.add("printed-id")
            return Persistent(f"('storage', <class '{kind.module}.{kind.name}'>, {', '.join(map(repr, rest))})")
        return Persistent(("storage", kind, *rest))
