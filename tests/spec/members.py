"""The members of a case that is an archive or a folder: taken out, held to a chapter's table, and put back changed."""

import io
import json
import pickle
import re
import tarfile
import tempfile
import warnings
import zipfile
from functools import cache
from pathlib import Path

import ptformat
from ptformat_conformance.model.corpus import frozen_corpus
from tests.spec.chapter import codes

RECIPES = Path(__file__).parents[2] / "corpus" / "recipes"
ZIP = b"PK\3\4"


def case(identifier):
    return frozen_corpus().case(identifier)


@cache
def members(identifier):
    """By name, without a zip's folder or a tar's `./`."""
    path = case(identifier).path
    if path.is_dir():
        return {file.relative_to(path).as_posix(): file.read_bytes() for file in path.rglob("*") if file.is_file()}
    if path.suffix != ".nemo":
        return unzipped(path.read_bytes())
    with tarfile.open(path) as tar:
        return {entry.name.removeprefix("./"): tar.extractfile(entry).read() for entry in tar if entry.isfile()}


def unzipped(data):
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return {name.split("/", 1)[-1]: archive.read(name) for name in archive.namelist()}


def zipped(files):
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as archive:
        for name, data in files.items():
            archive.writestr(f"archive/{name}", data)
    return stream.getvalue()


def without(files, *names):
    assert files.keys() >= set(names)
    return {name: data for name, data in files.items() if name not in names}


def saved(value):
    ptformat.save(value, stream := io.BytesIO())
    return stream.getvalue()


def read(source, resource=None):
    """The reference's value, or the rule by which it refuses. A dict stands for a folder."""
    if isinstance(source, dict):
        with tempfile.TemporaryDirectory() as folder:
            for name, data in source.items():
                Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
                Path(folder, name).write_bytes(data)
            return read(folder, resource)
    try:
        with warnings.catch_warnings(action="ignore"):
            return ptformat.load(source, resource=resource)
    except ptformat.FormatError as error:
        return error.rule


def matching(pattern, files):
    """In a chapter, `<x>` and `*` stand for part of a name, `**` for a path, and a final `/` for all that is below."""
    wildcards = {"**": ".+", "*": "[^/]+"}
    parts = re.split(r"(\*\*?|<[^>]+>)", pattern + "**" if pattern.endswith("/") else pattern)
    regex = "".join("[^/]+" if part[:1] == "<" else wildcards.get(part, re.escape(part)) for part in parts)
    return {name: data for name, data in files.items() if re.fullmatch(regex, name)}


def documents(pattern, identifiers):
    return [json.loads(data) for one in identifiers for data in matching(pattern, members(one)).values()]


def check_table(rows, archives, contents, unlisted=()):
    """Each name in the table is in some archive, and each member has a row, the first that fits.

    `contents` has a test for each row, under words of the row's second cell. It is given each such member's bytes.
    """
    left = [{name: data for name, data in files.items() if name not in unlisted} for files in archives]
    assert len(rows) == len(contents)
    for words, test in contents.items():
        (row,) = (row for row in rows if words in row[1])
        for pattern in codes(row[0]) if row[0].startswith("`") else ["**"]:
            found = [matching(pattern, files) for files in left]
            assert any(found), pattern
            assert all(test(data) for files in found for data in files.values()), pattern
            left = [without(files, *taken) for files, taken in zip(left, found, strict=True)]
    assert not any(left)


def is_checkpoint(data):
    return data.startswith(ZIP) and "data.pkl" in unzipped(data)


def is_raw(data):
    return not data.startswith((ZIP, b"\x80\2", b'{"', b"class ", b"def "))


def is_byte_order(data):
    return data in (b"little", b"big")


def made_with(identifier, *calls):
    """Whether the recipe that real torch ran for the case has this code, with any module before a name."""
    source = (RECIPES / case(identifier).data["provenance"]["recipe"]).read_text("utf-8")
    return all(re.search(rf"\b{re.escape(call)}(?!\w)", source) for call in calls)


class Inert:
    name = state = None

    def __new__(cls, *args):
        made = super().__new__(cls)
        made.args = args
        return made

    def __setitem__(self, key, value):
        self.args += ((key, value),)

    def __setstate__(self, state):
        self.state = state


class InertUnpickler(pickle.Unpickler):
    def find_class(self, module, name):
        return type(name, (Inert,), {"name": f"{module}.{name}"})

    def persistent_load(self, identifier):
        self.ids.append(identifier)
        return identifier


def unpickled(data):
    """The value as Python's own unpickler reads it, with nothing imported; and its persistent ids."""
    unpickler = InertUnpickler(io.BytesIO(data))
    unpickler.ids = []
    return unpickler.load(), unpickler.ids


def calls(value):
    """Each inert object in an unpickled value."""
    if isinstance(value, Inert):
        yield value
        value = (value.args, value.state)
    if isinstance(value, dict):
        value = list(value.items())
    for part in value if isinstance(value, list | tuple) else ():
        yield from calls(part)
