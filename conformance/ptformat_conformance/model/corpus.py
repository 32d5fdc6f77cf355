"""The frozen cases, read from their JSON files."""

import copy
import json
from collections.abc import Container, Iterable
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from ptformat_conformance.model.package_data import shipped_folder

Json = dict[str, Any]

REALISTIC = ("ecosystem", "published")
"""The profiles whose files mix features as real ones do."""
EVERYDAY = ("core", *REALISTIC)
"""The profiles of the files that people really have. Every other valid file is rare."""
USER_FILES = "files"
"""The profile of the cases that `--files` makes."""
VALID = ("load", "either")
"""The verdicts of files that are neither damaged nor hostile."""


@dataclass(frozen=True)
class Case:
    """`data` follows schemas/case.json. The input lies in `folder`."""

    data: Json
    folder: Path

    @property
    def id(self) -> str:
        return str(self.data["id"])

    @property
    def profile(self) -> str:
        return str(self.data["profile"])

    @property
    def verdict(self) -> str:
        return str(self.data["verdict"])

    @cached_property
    def path(self) -> Path:
        """The input: a file, or a folder."""
        return self.folder / str(self.data["input"]["path"])

    @property
    def entry(self) -> Path:
        """What a loader is pointed at."""
        return self.path / str(self.data["input"].get("entry", "."))

    @property
    def members(self) -> list[Path]:
        """Where a user's folder holds other things too: the files in it that make up the input."""
        return [Path(name) for name in self.data["input"].get("members", ())]

    @property
    def hash_above(self) -> int | None:
        """For a user's large file: the bytes of a tensor above which an answer has to give its hash."""
        above: int | None = self.data["input"].get("hash_above")
        return above

    @property
    def resource(self) -> str | None:
        resource: str | None = self.data["input"].get("resource")
        return resource

    @property
    def expect(self) -> Json:
        expect: Json = self.data.get("expect", {})
        return expect


class Corpus:
    subject = "loader"
    """What its cases are put to: a loader, or a writer."""

    def __init__(self, root: Path) -> None:
        self.root = root
        index = read_json(root / "corpus.json")
        self.version: int = index["version"]
        self.profiles: dict[str, Json] = index["profiles"]
        files = (path for path in root.glob("*/*.json") if path.parent.name != "schemas")
        self.ids = sorted(f"{path.parent.name}/{path.stem}" for path in files)
        self.withdrawn: dict[str, str] = index["withdrawn"]
        self._cases: dict[str, Case] = {}

    @property
    def default_profiles(self) -> tuple[str, ...]:
        return tuple(name for name, profile in self.profiles.items() if profile["default"])

    @cached_property
    def rules(self) -> dict[str, Json]:
        rules: dict[str, Json] = read_json(self.root / "rules.json")["rules"]
        return rules

    def case(self, identifier: str) -> Case:
        if identifier not in self._cases:
            path = self.root / f"{identifier}.json"
            self._cases[identifier] = Case(read_json(path), path.parent)
        return self._cases[identifier]

    def with_cases(self, cases: Iterable[Case]) -> "Corpus":
        """A copy that also has these cases, which are not frozen."""
        added, corpus = {case.id: case for case in cases}, copy.copy(self)
        corpus.ids, corpus._cases = sorted({*self.ids, *added}), self._cases | added
        if any(case.profile == USER_FILES for case in added.values()):
            corpus.profiles = self.profiles | {USER_FILES: {"description": "Your own files.", "default": False}}
        return corpus

    def cases(self, among: Container[str] | None = None) -> list[Case]:
        """Return every case, or read only those `among` some ids. They go by profile, in the order of corpus.json."""
        order = list(self.profiles)
        cases = (self.case(identifier) for identifier in self.ids if among is None or identifier in among)
        return sorted(cases, key=lambda case: order.index(case.profile))


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def cases_folder() -> Path:
    return shipped_folder("corpus/cases")


@cache
def frozen_corpus() -> Corpus:
    return Corpus(cases_folder())
