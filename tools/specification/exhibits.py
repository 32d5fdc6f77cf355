"""A case made ready to show: its annotated bytes, and its expectation in a readable form."""

from dataclasses import dataclass
from functools import cached_property
from math import prod

from ptformat_conformance.model.corpus import VALID, Case, Json
from ptformat_conformance.model.dtypes import DTYPES
from ptformat_conformance.model.elements import decode
from ptformat_inspector.json_text import readable_json
from specification.annotated_bytes import Listing, listings

MOST_ELEMENTS = 12
MOST_CHARACTERS = 12_000


@dataclass
class Exhibit:
    case: Case

    @property
    def download(self) -> str:
        """A folder is offered as a zip archive."""
        name = self.case.path.name + ".zip" * self.case.path.is_dir()
        return f"files/{self.case.folder.name}/{name}"

    @cached_property
    def sections(self) -> list[Listing]:
        path, is_valid = self.case.path, self.case.verdict in VALID
        if not path.is_dir():
            return listings(path.read_bytes(), is_valid)
        return [
            section._replace(title=f"{file.relative_to(path).as_posix()}: {section.title}")
            for file in sorted(filter(lambda file: file.is_file(), path.rglob("*")))
            for section in listings(file.read_bytes(), is_valid)
        ]

    @property
    def value(self) -> str:
        text = readable_json(self.case.expect["value"])
        return text if len(text) <= MOST_CHARACTERS else text[:MOST_CHARACTERS] + "\n…"

    @staticmethod
    def elements(row: Json) -> str:
        if "view" in row:
            return f"too many to list: a view with the strides {row['view']['strides']}"
        if row["data"] is None:
            return "no data"
        first = bytes.fromhex(row["data"][: 2 * MOST_ELEMENTS * DTYPES[row["dtype"]].size])
        shown = ", ".join(map(str, decode(row["dtype"], first)))
        return shown + (", …" if prod(row["shape"]) > MOST_ELEMENTS else "")
