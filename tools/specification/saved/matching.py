"""Whether a file is as torch-save.md describes it."""

import re
import zipfile

from ptformat_inspector.spec_data import facts
from recipes.releases import numbers
from specification.grammar import Grammar
from specification.saved.agreement import numbers_agree
from specification.saved.archive import ARCHIVE, RECORDS, Archive, Records
from specification.saved.opcodes import Token, terminals, tokens_of

ELEMENT_SIZES = {f"torch.{dtype['storage_class']}": dtype["size"] for dtype in facts("dtypes")["dtypes"]}


class Description:
    """The chapter's grammars, with the rules that its table of releases puts in their place for `release`."""

    def __init__(self, chapter: str, release: str) -> None:
        rows = re.findall(r"(?m)^\| ([\d.]+) \| `(.*?)` \|", chapter)
        changes = "".join(f"{rule}\n" for last, rule in rows if numbers(release) <= numbers(last))
        blocks = {text.split()[0]: text for text in re.findall(r"(?ms)^```text\n(.*?)^```$", chapter)}
        self.archive = Grammar(blocks["file"], ARCHIVE)
        self.records = Grammar(blocks["records"] + changes, RECORDS)
        self.pickle = Grammar(blocks["pickle"] + changes, terminals(blocks["pickle"]))

    def mismatch(self, content: bytes) -> str | None:
        """The first of `archive`, `records` and `pickle` that the file does not match."""
        try:
            archive = Archive(content)
        except (zipfile.BadZipFile, NotImplementedError, ValueError):
            return "archive"
        if not (archive.members and self.archive.matches("file", archive)):
            return "archive"
        folder = archive.names[0].partition(b"/")[0] + b"/"
        if not all(name.startswith(folder) for name in archive.names):
            return "archive"
        starts = archive.starts[: len(archive.members)]
        records = [(archive.name(at).removeprefix(folder), archive.data(at)) for at in starts]
        data = records[0][1]
        try:
            tokens = tokens_of(data)
        except (ValueError, IndexError):
            return "pickle"
        sizes = storage_sizes(tokens)
        storages = sum(name.startswith(b"data/") for name, _ in records)
        if storages != len(sizes) or not self.records.matches("records", Records.of(records, sizes)):
            return "records"
        return None if self.pickle.matches("pickle", tokens) and numbers_agree(data, tokens) else "pickle"


def storage_sizes(tokens: list[Token]) -> dict[str, int]:
    """The bytes of each storage, by key. An id ends in class, key, location, length, TUPLE, a put and BINPERSID."""
    ids = [tokens[at - 6 : at - 2] for at, token in enumerate(tokens) if token.kind == "BINPERSID" and at >= 6]
    return {
        str(key.value): length.value * ELEMENT_SIZES.get(storage_class.value, 1)
        for storage_class, key, _, length in ids
        if isinstance(length.value, int)
    }
